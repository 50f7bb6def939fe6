"""Synthetic inputs of any size, made from the real data."""

import gzip
import json
import re
from collections import Counter
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars

TWEETS = (
    "trec-stream.jsonl.gz",
    "crisis-events.jsonl",
    "crisis-chatter.jsonl",
    "boxing-night.jsonl",
    "news-burst.jsonl",
)
START = datetime(2020, 2, 3)
FIRST_ID = 10**17
EVERYDAY_WORDS = 500
WORD = re.compile(r"[a-z]+", re.IGNORECASE)


def real_texts(data: Path) -> list[str]:
    files = ((data / "posts" / name).read_bytes() for name in TWEETS)
    plain = (gzip.decompress(file) if name.endswith(".gz") else file for name, file in zip(TWEETS, files, strict=True))
    return [json.loads(line)["text"] for file in plain for line in file.splitlines()]


def write_posts(path: Path, data: Path, count: int, distinct: bool) -> None:
    """The real tweets over and over, 20 a second, with fresh ids.

    Copies would be clustered only once. With `distinct`, each pass therefore shifts the letters of all but the
    everyday words, which gives it its own vocabulary and topics and leaves the lengths as they are.
    """
    texts = real_texts(data)
    uses = Counter(word.lower() for text in texts for word in WORD.findall(text))
    everyday = {word for word, _ in uses.most_common(EVERYDAY_WORDS)}
    lower = "abcdefghijklmnopqrstuvwxyz"
    with path.open("w") as file:
        for first in range(0, count, len(texts)):
            shift = first // len(texts) if distinct else 0
            shifted = lower[shift:] + lower[:shift]
            table = str.maketrans(lower + lower.upper(), shifted + shifted.upper())

            def respell(word: re.Match[str], table: dict[int, int] = table) -> str:
                return word[0] if word[0].lower() in everyday else word[0].translate(table)

            for number, text in zip(range(first, count), texts, strict=False):
                time = f"{START + timedelta(seconds=number // 20):%Y-%m-%dT%H:%M:%SZ}"
                text = WORD.sub(respell, text) if shift else text
                print(json.dumps({"id": str(FIRST_ID + number), "created_at": time, "text": text}), file=file)


def write_backlog(path: Path, data: Path, count: int, per_second: int) -> None:
    """The texts of trec-stream over and over, with fresh ids."""
    with gzip.open(data / "posts" / "trec-stream.jsonl.gz", "rt") as source:
        texts = [json.dumps(json.loads(line)["text"]) for line in source]
    with path.open("w") as file:
        for number in range(count):
            time = (START + timedelta(seconds=number // per_second)).isoformat()
            file.write(f'{{"id":"{FIRST_ID + number}","created_at":"{time}Z","text":{texts[number % len(texts)]}}}\n')


def meter_loads(data: Path, meters: range, fleet: int, hours: range, decimals: int = 3) -> np.ndarray:
    """Each meter is a stretch of a campus building's hourly readings, scaled by a factor of its own."""
    real = campus(data)
    meter = np.array(meters)[:, None]
    skipped_weeks = meter // len(real) % 12
    loads = real[meter % len(real), (168 * skipped_weeks + np.array(hours)) % real.shape[1]] * (1 + meter / fleet)
    return np.asarray(loads.round(decimals))


@cache
def campus(data: Path) -> np.ndarray:
    """The readings of each building."""
    table = polars.read_csv(data / "meters" / "campus-spring-2020.csv.gz")
    return np.array(table.group_by("meter_id", maintain_order=True).agg("kwh")["kwh"].to_list())


def meter_names(meters: int) -> polars.Series:
    return polars.Series("meter_id", [f"meter-{meter:05d}" for meter in range(meters)])


def write_meters(path: Path, data: Path, meters: int, days: int, by_time: bool, decimals: int = 3) -> None:
    """A row for each reading."""
    times = [(START + timedelta(hours=hour)).isoformat() for hour in range(24 * days)]
    loads = meter_loads(data, range(meters), meters, range(len(times)), decimals)
    table = (
        meter_names(meters)
        .to_frame()
        .join(polars.DataFrame({"timestamp": times}), how="cross", maintain_order="left_right")
    )
    table = table.with_columns(kwh=loads.ravel())
    (table.sort("timestamp", maintain_order=True) if by_time else table).write_csv(path, float_precision=decimals)


def write_meter_days(path: Path, data: Path, meters: int, days: range) -> None:
    """A row for each meter and day, which takes a fifth of the room."""
    names, hours = meter_names(meters), [f"{hour:02}:00" for hour in range(24)]
    with path.open("wb") as file:
        for day in days:
            loads = polars.DataFrame(meter_loads(data, range(meters), meters, range(24 * day, 24 * day + 24)), hours)
            table = loads.select(names, polars.lit((START + timedelta(days=day)).date()).alias("date"), polars.all())
            table.write_csv(file, include_header=day == days[0], float_precision=3)


def write_prices(path: Path, data: Path, tickers: int) -> None:
    """A year in which each ticker has the daily returns of a real one, and as much noise of its own."""
    real = polars.read_csv(data / "prices" / "sp500-2016.csv.gz")
    wide = real.pivot("ticker", index="date", values="open").sort("date")
    returns = np.diff(np.log(wide.drop("date").to_numpy()), axis=0, prepend=0)
    chance = np.random.default_rng(7)
    own = returns[:, chance.integers(returns.shape[1], size=tickers)]
    own[1:] += chance.normal(0, own[1:].std(axis=0), own[1:].shape)
    names = polars.DataFrame({"ticker": [f"T{number:04}" for number in range(tickers)]})
    table = wide.select("date").join(names, how="cross", maintain_order="left_right")
    table.with_columns(price=np.exp(own.cumsum(axis=0)).ravel()).write_csv(path, float_precision=4)


def write_records(path: Path, count: int) -> None:
    """Twenty a second, each of one of 40 sorts. Three in four of its eight fields have the value of its sort."""
    chance = np.random.default_rng(7)
    values = chance.integers(30, size=(40, 8))[chance.integers(40, size=count)]
    values = np.where(chance.random(values.shape) < 0.75, values, chance.integers(30, size=values.shape))
    fields = {f"field_{at}": np.char.add("value-", column.astype(str)) for at, column in enumerate(values.T)}
    times = [f"{(START + timedelta(seconds=number // 20)).isoformat()}Z" for number in range(count)]
    polars.DataFrame({"id": np.arange(count), "time": times, **fields}).write_csv(path)
