"""History from outside: other programs read it, writers share it, and posts leave it."""

import itertools
import json
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import duckdb
import polars
import pytest
from checker import Output, synthetic_post
from deltalake import DeltaTable
from runs import WINDOW, Live
from servers import settings, wait_until

TABLES = ("rows", "timeline", "topics", "windows")


def through_duckdb(path):
    return duckdb.connect().read_parquet(DeltaTable(path).file_uris()).to_arrow_table()


def compactions(table):
    return {commit["version"] for commit in table.history() if commit["operation"] == "OPTIMIZE"}


@pytest.mark.xdist_group("spark")
def test_four_readers_see_each_row_once_while_a_run_compacts(binary, spark, tmp_path):
    readers = {
        "deltalake": lambda path: DeltaTable(path).to_pyarrow_table(engine="datafusion"),
        "Polars": lambda path: polars.read_delta(path).to_arrow(),
        "DuckDB": through_duckdb,
        "Spark": lambda path: spark.read.format("delta").load(path).toArrow(),
    }
    output, is_enough = Output(tmp_path / "out"), threading.Event()
    rows = f"{output.path}/history/rows"
    command = [binary, "run", "--quiet", *WINDOW, "--input", "-", "--follow", "--output", output.path]

    def feed():
        with subprocess.Popen(command + settings(metrics__listen="off"), stdin=subprocess.PIPE, text=True) as run:
            for slide in itertools.count():
                run.stdin.writelines(f"{synthetic_post(300 * slide + second)}\n" for second in range(0, 300, 5))
                run.stdin.flush()
                if is_enough.wait(0.15):
                    break
        assert run.returncode == 0
        return 300 * (slide + 1)

    def is_whole(table):
        ids = sorted(map(int, table["id"].to_pylist()))
        return ids == list(range(0, 5 * len(ids), 5))

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            wait_until("a first window", lambda: output.listing("history/windows/_delta_log"))
            for name, read in readers.items():
                before, deadline = compactions(output.delta("rows")), time.monotonic() + 240
                # Reads follow each other without a pause, so each compaction falls into one.
                for count in itertools.count(1):
                    assert is_whole(read(rows)) and time.monotonic() < deadline, name
                    if count % 3 == 0 and len(compactions(output.delta("rows")) - before) >= 2:
                        break
        finally:
            is_enough.set()
        seconds = feeding.result()

    assert any(path.endswith(".checkpoint.parquet") for path in output.listing("history/rows/_delta_log"))
    assert len(output.history("rows")) == seconds // 5
    for table, (name, read) in itertools.product(TABLES, readers.items()):
        ours, theirs = output.delta(table).to_pyarrow_table(engine="datafusion"), read(f"{output.path}/history/{table}")
        assert theirs.column_names == ours.column_names, (name, table)
        for column in {"id", "label", "size", "row_count", "features", "last_window"} & set(ours.column_names):
            assert Counter(map(repr, without_zones(theirs[column]))) == Counter(map(repr, without_zones(ours[column])))


def without_zones(column):
    """Readers name UTC in their own ways."""
    return [value.timestamp() if hasattr(value, "timestamp") else value for value in column.to_pylist()]


def traces(output, *words):
    """The files that have one of the words, once they are decoded. The checkpoints' turn is in `cargo test`."""
    texts = {
        path: str(output.parquet(path).to_pylist()) if path.endswith(".parquet") else str(output.read(path))
        for path in output.listing("")
    }
    return {path for path, text in texts.items() if any(word in text for word in words)}


def test_three_writers_on_s3_are_killed_while_a_post_is_forgotten(binary, fitstream, kafka, topic, minio, tmp_path):
    kafka.create(topic, 3, {"retention.ms": -1})
    output, chance, sent = Output("results/run", minio), random.Random(1), []
    command = [binary, "run", *WINDOW, "--output", output.address]
    command += settings(source__brokers=kafka.address, source__topic=topic, source__shard="partition", group_by="town")
    command += settings(window__idle="1h", metrics__listen="off", output__checkpoint_every="100ms")
    secret = json.loads(synthetic_post(7, town=1)) | {"id": "private-post"}
    secret["text"] += " zanzibar"
    kafka.send(topic, [(1, json.dumps(secret))])

    def feed(slides):
        for _ in range(slides):
            seconds = range(len(sent) // 3 * 10, len(sent) // 3 * 10 + 300, 10)
            sent.extend((town, synthetic_post(second, town=town)) for second in seconds for town in range(3))
            kafka.send(topic, sent[-90:])
            time.sleep(chance.uniform(0, 0.3))

    with ExitStack() as stack:
        members = [stack.enter_context(Live(command, tmp_path, f"run-{at}", output, minio.keys)) for at in range(3)]
        wait_until("a stream for each", lambda: all("working on" in member.log() for member in members))
        feed(4)
        members[0].until_windows(3)
        members[0].until(lambda: secret["text"] in (row["text"] for row in output.history("rows")))
        with ThreadPoolExecutor(1) as pool:
            forgetting = pool.submit(fitstream, "forget", output.address, "--id", secret["id"], env=minio.keys)
            for member in members:
                feed(8)
                member.kill()
                member.start()
                member.until_logged("working on")
        assert "Erased     1 row" in forgetting.result()
        members[0].until_counted(len(sent) + 1)
        for member in members:
            member.stop()
    fitstream(*command[1:], "--until-end", "--flush", env=minio.keys)

    stored = Counter((row["group_key"], row["id"]) for row in output.history("rows"))
    assert stored == Counter((str(town), str(json.loads(value)["id"])) for town, value in sent)
    assert len(output.history("windows")) == len(output.rows("windows")) == 3 * 28
    by_cluster = Counter(row["cluster_id"] for row in output.history("rows") if row["cluster_id"] is not None)
    assert by_cluster == +Counter({row["cluster_id"]: row["row_count"] for row in output.history("topics")})
    assert not traces(output, "zanzibar", secret["id"])
    shown = json.loads(fitstream("show", output.address, "--from", "2024-03-01", "--json", env=minio.keys))
    assert sum(cluster["row_count"] for cluster in shown["clusters"]) == by_cluster.total()


def test_the_biggest_story_of_a_week_counts_its_distinct_posts(fitstream, tables, data, tmp_path):
    fitstream("run", *WINDOW, "--input", data / "posts/crisis-chatter.jsonl", "--output", tmp_path / "out")
    week = ["--from", "2013-04-15", "--to", "2013-04-22"]
    last = "from members qualify window_end = max(window_end) over (partition by id)"
    query = f"select cluster_id, count(*) from ({last}) where cluster_id not null and event_time < '2013-04-22'"
    counts = tables(tmp_path / "out").sql(f"{query} group by all order by 2 desc, 1").fetchall()
    shown = json.loads(fitstream("show", tmp_path / "out", *week, "--json"))["clusters"]
    assert sorted((it["cluster_id"], it["row_count"]) for it in shown) == sorted(counts)
    peak = tables(tmp_path / "out").sql(f"select max(size) from clusters where cluster_id = {counts[0][0]}")
    assert counts[0][1] > 5 * peak.fetchall()[0][0]
    assert f"{counts[0][1]:,}" in fitstream("report", tmp_path / "out", *week, "--html", "-")


@pytest.mark.parametrize("name", ["twitter-v1", "mastodon", "bluesky"])
def test_a_platforms_own_notice_erases_a_real_post_and_no_other(name, fitstream, data, tmp_path):
    output, messages = Output(tmp_path / "out"), data / f"wire/{name}.jsonl"
    run = ["run", "--kind", "posts", "--output", output.path, *settings(window__size="1d", window__slide="1d")]
    fitstream(*run, "--input", messages)
    before = output.history("rows")
    gone = max(before, key=lambda row: len(row["text"] or ""))["id"]
    author, _, key = gone.removeprefix("at://").partition("/app.bsky.feed.post/")
    commit = {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": key}
    notices = {
        "twitter-v1": {"delete": {"status": {"id_str": gone}, "timestamp_ms": "1461780484731"}},
        "mastodon": {"event": "delete", "payload": gone},
        "bluesky": {"did": author, "time_us": 1783175888112407, "kind": "commit", "commit": commit},
    }
    assert traces(output, gone)
    (tmp_path / "notice.jsonl").write_text(json.dumps(notices[name]))
    fitstream(*run, "--input", tmp_path / "notice.jsonl")
    assert output.history("rows") == [row for row in before if row["id"] != gone]
    assert not traces(output, gone)
