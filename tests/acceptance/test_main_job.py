"""The main job on real data: from a file, and through Apache Kafka."""

import random
import subprocess
from pathlib import Path

import polars
import pyarrow
import pytest
from checker import TABLES, Output
from conftest import program
from runs import WINDOW, Live
from servers import settings

METERS = ["--kind", "meters"]


@pytest.fixture(scope="module")
def posts(data):
    return data / "posts/boxing-night.jsonl"


@pytest.fixture(scope="module")
def from_file(fitstream, posts, tmp_path_factory):
    output = Output(tmp_path_factory.mktemp("file") / "out")
    fitstream("run", *WINDOW, "--input", posts, "--output", output.path)
    return output


def test_duckdb_polars_and_pyarrow_read_every_table(from_file, tables, fitstream):
    database = tables(from_file.path)
    for table in TABLES:
        count = database.sql(f"select count(*) from {table}").fetchall()[0][0]
        assert count == len(from_file.rows(table)) == polars.read_parquet(f"{from_file.path}/{table}").height
        assert (count == 0) == (table == "rejects")
    assert database.sql("select count(*) from members where first_seen").fetchall()[0][0] == 12_118
    assert "mayweather" in fitstream("show", from_file.path).lower()


def test_a_shuffled_file_on_one_thread_gives_the_same(from_file, fitstream, posts, tmp_path):
    lines = posts.read_bytes().splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    fitstream(
        "run", *WINDOW, "--input", "-", "--output", tmp_path / "out", "--threads", 1, input=b"".join(lines).decode()
    )
    Output(tmp_path / "out").assert_same_as(from_file)


@pytest.mark.parametrize(
    ("name", "job"), [("posts/boxing-night.jsonl", WINDOW), ("meters/campus-spring-2020.csv.gz", METERS)]
)
def test_three_partitions_give_what_the_file_gives(name, job, binary, fitstream, data, kafka, topic, tmp_path):
    from_file, bounded, live = (Output(tmp_path / folder) for folder in ("file", "bounded", "live"))
    fitstream("run", *job, "--input", data / name, "--output", from_file.path)
    fitstream("produce", data / name, *job, "--brokers", kafka.address, "--topic", topic)
    job = ["run", *job, *settings(source__brokers=kafka.address, source__topic=topic)]

    fitstream(*job, "--output", bounded.path, "--until-end", "--flush", *settings(output__topic=f"{topic}-clusters"))
    with Live([binary, *job, "--output", live.path, *settings(metrics__listen=0)], tmp_path, "live", live) as run:
        run.until(lambda: run.metric("records_read_total") == sum(from_file.counts().values()))
        run.until_windows(len(from_file.rows("windows")) - 3)
        run.stop()
    fitstream(*job, "--output", live.path, "--until-end", "--flush")

    for output in (bounded, live):
        output.assert_same_as(from_file)
        assert output.counts() == from_file.counts()
        assert {row["source_partition"] for row in output.rows("intake")} == {0, 1, 2}
    sent = pyarrow.concat_tables(
        pyarrow.ipc.open_stream(it.value()).read_all() for it in kafka.messages(f"{topic}-clusters")
    )
    assert sent.to_pylist() == [{name: row[name] for name in sent.column_names} for row in bounded.rows("clusters")]


def test_the_compose_file_is_valid():
    root = Path(__file__).parents[2]
    listed = subprocess.run(
        [program("docker-compose"), "config", "--services"], cwd=root, capture_output=True, text=True
    )
    assert sorted(listed.stdout.split()) == ["feeder", "fitstream", "kafka", "topics"], listed.stderr
