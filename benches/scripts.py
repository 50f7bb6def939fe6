"""What a user would write instead of running fitstream, and calls of its Python package.

`python scripts.py NAME ARGUMENTS` prints the seconds that one takes. Each function here imports what it needs, and
returns the work that is timed.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from timing import seconds

Work = Callable[[], object]


def sliding(frame: Any, time: str, size: str, slide: str) -> Iterator[Any]:
    """The rows of each window of a pandas table that is in time order."""
    import pandas

    times, (length, step) = frame[time], (pandas.Timedelta(span.replace("d", "D")) for span in (size, slide))
    for end in pandas.date_range(times.iloc[0].floor(step) + step, times.iloc[-1] + step, freq=step):
        yield frame.iloc[times.searchsorted(end - length) : times.searchsorted(end)]


def posts(file: str, size: str, slide: str) -> Work:
    import pandas
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    def work() -> None:
        for window in sliding(pandas.read_json(file, lines=True), "created_at", size, slide):
            KMeans(50, n_init=1, random_state=0).fit(TfidfVectorizer(stop_words="english").fit_transform(window.text))

    return work


def meters(file: str, size: str, _slide: str) -> Work:
    """The quickest fair script: one pivot, one threshold for each meter, one start of KMeans, nothing written."""
    import pandas
    from sklearn.cluster import KMeans

    def work() -> None:
        frame = pandas.read_csv(file, parse_dates=["timestamp"])
        frame["day"], frame["hour"] = frame.timestamp.dt.normalize(), frame.timestamp.dt.hour
        by_meter = frame.groupby("meter_id").kwh
        base, peak = by_meter.transform("quantile", 0.05), by_meter.transform("quantile", 0.95)
        frame["on"] = (frame.kwh > base + 0.35 * (peak - base)).astype(float)
        days = frame.pivot(index=["day", "meter_id"], columns="hour", values="on").fillna(0).sort_index()
        for last in days.index.unique("day"):
            window = days.loc[last - pandas.Timedelta(days=int(size.removesuffix("d")) - 1) : last].to_numpy()
            KMeans(min(10, len(window)), n_init=1, random_state=0).fit(window)

    return work


def prices(file: str, size: str, slide: str) -> Work:
    """Ward on each ticker's standardised changes, cut at a given count."""
    import numpy as np
    import pandas
    from scipy.cluster.hierarchy import fcluster, linkage

    def work() -> None:
        wide = pandas.read_csv(file, parse_dates=["date"]).pivot(index="date", columns="ticker", values="price")
        for window in sliding(wide.reset_index(), "date", size, slide):
            changes = np.diff(window.drop(columns="date").to_numpy(), axis=0)
            if len(changes) > 1:
                standardised = (changes - changes.mean(axis=0)) / (changes.std(axis=0) + 1e-12)
                fcluster(linkage(np.ascontiguousarray(standardised.T), "ward"), 11, "maxclust")

    return work


def records(file: str, size: str, slide: str) -> Work:
    import pandas
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import OneHotEncoder

    def work() -> None:
        for window in sliding(pandas.read_csv(file, parse_dates=["time"]), "time", size, slide):
            KMeans(40, n_init=1, random_state=0).fit(OneHotEncoder().fit_transform(window.filter(like="field")))

    return work


def sql(query: str) -> Work:
    import duckdb

    return lambda: duckdb.connect().execute(query).fetchall()


def consume(brokers: str, topic: str) -> Work:
    """Only fetches the messages of three partitions."""
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    def work() -> None:
        consumer = Consumer({"bootstrap.servers": brokers, "group.id": "floor", "fetch.queue.backoff.ms": 1})
        partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(3)]
        left = sum(consumer.get_watermark_offsets(partition)[1] for partition in partitions)
        consumer.assign(partitions)
        while left > 0:
            left -= len(consumer.consume(min(left, 10_000), 1))

    return work


def package(kind: Any, file: str, size: str, slide: str) -> Work:
    """It starts with the rows in a table."""
    import fitstream
    import polars

    table = polars.read_ndjson(file) if file.endswith(".jsonl") else polars.read_csv(file, try_parse_dates=True)
    settings = {"window.size": size, "window.slide": slide}
    return lambda: fitstream.cluster(table, kind, settings, progress=False).members


if __name__ == "__main__":
    print(seconds(globals()[sys.argv[1]](*sys.argv[2:])))
