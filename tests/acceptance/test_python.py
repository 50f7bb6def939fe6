"""The Python package beside the command, on real data."""

import json
import pickle
from datetime import date, datetime

import duckdb
import fitstream as package
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from deltalake import DeltaTable
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

INPUTS = {
    "posts": ("posts/boxing-night.jsonl", {"window.size": "10m", "window.slide": "5m"}),
    "meters": ("meters/campus-spring-2020.csv.gz", {"window.size": "28d", "window.slide": "14d"}),
    "prices": ("prices/sp500-2016.csv.gz", {"window.size": "91d", "window.slide": "91d"}),
    "records": ("prices/sp500-labels.csv", None),
}


def read(path):
    return pl.read_ndjson(path) if path.suffix == ".jsonl" else pl.read_csv(path)


def assert_same(ours, output, name):
    """In every column and type, whatever the order of the rows."""
    theirs = pyarrow.dataset.dataset(output / name).to_table()
    ours = ours.drop_columns(["row"] * ("row" in ours.column_names))
    assert ours.schema.equals(theirs.schema) and ours.num_rows > 0
    order = [
        (it, "ascending") for it in ("window_end", "group_key", "id", "name", "cluster_id") if it in ours.column_names
    ]
    # NaN is in profiles, and is not equal to itself.
    assert repr(ours.sort_by(order).to_pydict()) == repr(theirs.sort_by(order).to_pydict())


@pytest.fixture
def command(fitstream, tmp_path):
    def run(kind, file, settings):
        output = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        fitstream(
            "run", f"--kind={kind}", "-i", file, "-o", output, *(f"--set={key}={it}" for key, it in settings.items())
        )
        return output

    return run


@pytest.mark.parametrize("kind", INPUTS)
def test_one_window_has_the_commands_tables_with_members_in_the_order_of_the_input(kind, command, data):
    file = data / INPUTS[kind][0]
    frame = read(file).sample(fraction=1, shuffle=True, seed=1)
    result, output = package.cluster(frame, kind), command(kind, file, {"window.size": "all"})
    for name in ("windows", "clusters", "members", "features"):
        assert_same(getattr(result, name), output, name)
    if kind in ("meters", "prices"):
        assert (
            list(dict.fromkeys(result.members["entity"].to_pylist()))
            == frame[:, 0].unique(maintain_order=True).to_list()
        )
    else:
        assert result.members["row"].to_pylist() == list(range(len(frame)))
    if kind == "posts":
        assert result.members["id"].to_pylist() == frame["id"].cast(pl.String).to_list()
        assert sum(result.stories["row_count"].to_pylist()) == result.windows["assigned_count"][0].as_py()


@pytest.mark.parametrize("kind", ["posts", "meters", "prices"])
def test_sliding_windows_are_the_commands_at_once_and_as_a_stream(kind, command, data):
    file, settings = data / INPUTS[kind][0], INPUTS[kind][1]
    frame, output = read(file), command(kind, file, settings)
    frame = frame.sort("created_at" if kind == "posts" else frame.columns[1], maintain_order=True)
    stream = package.Stream(kind, settings)
    snapshots = [it for part in frame.iter_slices(len(frame) // 7) for it in stream.push(part)]
    assert len(snapshots) >= 3
    snapshots += stream.finish()
    whole = package.cluster(frame, kind, settings)
    for name in ("clusters", "members"):
        assert_same(getattr(whole, name), output, name)
        assert_same(pa.concat_tables(getattr(it, name) for it in snapshots), output, name)


def test_every_kind_of_table_gives_the_same_topics(data):
    frame = (
        read(data / "posts/boxing-night.jsonl")
        .head(1500)
        .with_columns(pl.col("created_at").str.to_datetime(time_zone="UTC"))
    )
    pandas = frame.to_pandas()
    tables = [frame.lazy(), frame.to_arrow(), frame.to_arrow().to_reader(100), duckdb.from_df(pandas), frame.to_dicts()]
    tables += [
        pandas,
        pandas.set_index("created_at"),
        pandas.astype({"text": "category"}),
        frame.to_dict(as_series=False),
    ]
    expected = package.cluster(frame)
    assert all(package.cluster(table).members.equals(expected.members) for table in tables)
    assert expected.to_pandas()["cluster_id"].dtype == "Int64" and expected.to_polars("clusters").height > 10

    texts = frame["text"]
    columns = [
        texts,
        texts.to_pandas(),
        texts.to_numpy(),
        texts.to_arrow(),
        iter(texts),
        pandas[["text"]].add_prefix("x"),
    ]
    labels = package.Topics().fit_predict(texts.to_list())
    assert all(np.array_equal(package.Topics().fit_predict(it), labels) for it in columns)


def test_topics_that_were_fitted_on_half_predict_the_other_half_as_well_as_a_fit_of_all(data):
    frame = read(data / "posts/trec-topics.jsonl").sample(fraction=1, shuffle=True, seed=0)
    texts, labels, half = frame["text"].to_list(), frame["label"].to_list(), len(frame) // 2
    pipeline = clone(make_pipeline(FunctionTransformer(lambda all: [it.upper() for it in all]), package.Topics()))
    with pytest.raises(NotFittedError):
        pipeline[-1].predict(texts[:5])
    predicted = pipeline.fit(texts[:half]).predict(texts[half:])
    whole = package.Topics().fit(texts)
    assert (
        nmi(labels[half:], predicted)
        >= max(nmi(labels[half:], whole.labels_[half:]), nmi(labels, whole.labels_)) - 0.03
    )

    thawed = pickle.loads(pickle.dumps(whole))
    assert np.array_equal(thawed.predict(texts), whole.predict(texts)) and thawed.topics_.equals(whole.topics_)
    assert np.mean(thawed.predict(texts) == whole.labels_) > 0.95
    assert np.bincount(whole.labels_[whole.labels_ >= 0]).tolist() == whole.topics_["size"].to_pylist()
    assert list(whole.predict(["zanzibar xylophone", ""])) == [-1, -1]
    assert clone(whole).set_params(count=7).fit(texts[:3000]).topics_.num_rows == 7


def test_meaning_comes_from_a_model_or_from_vectors_as_in_the_command(command, data, tmp_path):
    frame = read(data / "posts/banking77.jsonl").gather_every(30).with_row_index("id2").drop("id").rename({"id2": "id"})
    frame.write_parquet(tmp_path / "plain.parquet")
    model = "Xenova/all-MiniLM-L6-v2"
    output = command("posts", tmp_path / "plain.parquet", {"window.size": "all", "meaning.model": model})
    assert_same(package.cluster(frame, model=model).members, output, "members")

    # Synthetic vectors, which tell six classes apart that the words know nothing of.
    classes, chance = np.arange(len(frame)) % 6, np.random.default_rng(0)
    vectors = (np.eye(16)[classes] + chance.normal(0, 0.05, (len(frame), 16))).astype("float32")
    frame.with_columns(embedding=vectors).write_parquet(tmp_path / "vectors.parquet")
    output = command("posts", tmp_path / "vectors.parquet", {"window.size": "all", "fields.vector": "embedding"})
    assert_same(package.cluster(frame, vectors=vectors).members, output, "members")
    topics = package.Topics(6).fit(frame["text"][:300], vectors=vectors[:300])
    assert nmi(classes[300:], topics.predict(frame["text"][300:], vectors=vectors[300:])) > 0.9


def test_history_is_read_as_a_delta_reader_reads_it(command, data, history):
    output = command("posts", data / INPUTS["posts"][0], INPUTS["posts"][1] | {"timezone": "America/New_York"})
    opened = package.open(output)
    for name in ("rows", "timeline", "topics", "stories", "alerts", "windows"):
        assert getattr(opened, name)().num_rows == DeltaTable(output / "history" / name).count() > 0
    period = "event_time >= '2017-08-27 04:30Z' and event_time < '2017-08-27 04:40Z'"
    [(story,)] = history(output, f"select mode(story_id) from rows where {period}")
    for start, end in [
        ("2017-08-27 00:30", datetime(2017, 8, 27, 0, 40)),
        (pd.Timestamp("2017-08-27 04:30Z"), "2017-08-27T04:40Z"),
    ]:
        rows = opened.rows(start=start, end=end, story=story)
        assert (
            sorted((it,) for it in rows["id"].to_pylist())
            == history(output, f"select id from rows where {period} and story_id = {story} order by 1")
            != []
        )
    assert opened.rows(end=date(2017, 1, 1)).schema == opened.rows(words="referee").schema
    assert opened.windows("2017-08-27 00:30", "2017-08-27 00:40").num_rows == 2

    meters = package.open(command("meters", data / INPUTS["meters"][0], INPUTS["meters"][1]))
    days = meters.rows("2020-03-01", "2020-03-08", meter=meters.meters()["entity"][0].as_py())
    assert (days.num_rows, meters.kind) == (7, "meters") and json.dumps(days["slot_amounts"].to_pylist())
