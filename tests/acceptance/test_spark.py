"""Backfills on PySpark with two executor processes, beside one process."""

import json

import duckdb
import fitstream as package
import pages
import pyarrow.dataset
import pytest
from checker import synthetic_post
from pyspark.sql.pandas.types import from_arrow_schema

pytestmark = pytest.mark.xdist_group("spark")
TABLES = ("windows", "clusters", "members", "features")


def differences(ours, theirs, columns):
    """The rows that only one of two tables has."""
    both = [f"select {columns} from {it}" for it in ("ours", "theirs")]
    database = duckdb.connect()
    database.register("ours", ours)
    database.register("theirs", theirs)
    return database.sql(
        f"({' except all '.join(both)}) union all ({' except all '.join(both[::-1])}) limit 5"
    ).fetchall()


def one_process(fitstream, file, folder, kind, settings):
    fitstream(
        "run",
        f"--kind={kind}",
        "-i",
        file,
        "-o",
        folder / "out",
        *(f"--set={key}={it}" for key, it in settings.items()),
    )
    return {name: pyarrow.dataset.dataset(folder / "out" / name).to_table() for name in TABLES}


def test_stretches_of_time_have_the_rows_of_one_process_under_ids_of_their_own(spark, fitstream, data, tmp_path):
    file, settings = data / "posts/trec-stream.jsonl.gz", {"window.size": "6h", "window.slide": "3h"}
    theirs = one_process(fitstream, file, tmp_path, "posts", settings)
    result = package.spark.cluster_windows(
        spark.read.schema("id string, created_at string, text string").json(str(file)), "posts", settings
    )
    for name in TABLES:
        assert getattr(result, name).schema.simpleString() == from_arrow_schema(theirs[name].schema).simpleString()
    members, clusters = result.members.drop("features").toArrow(), result.clusters.toArrow()
    assert differences(members, theirs["members"], "window_start, window_end, id, event_time, first_seen") == []
    assert differences(result.windows.toArrow(), theirs["windows"], "window_end, row_count, closed_by, partial") == []

    # An id that two tasks had both used would be in windows that do not follow each other.
    is_unbroken = "epoch(max(window_end) - min(window_end)) / 10800 + 1 = count(*)"
    lives = duckdb.sql(f"select cluster_id // 1e12::bigint, {is_unbroken} from clusters group by cluster_id").fetchall()
    assert all(unbroken for _, unbroken in lives)
    assert len({task for task, _ in lives}) > 3 and clusters.num_rows > 1000
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 1 + 2


def test_groups_have_the_clusters_of_one_process(spark, fitstream, data, tmp_path):
    campus = f"select *, 'site ' || meter_id[2:]::int % 3 as site from '{data}/meters/campus-spring-2020.csv.gz'"
    duckdb.sql(campus).write_parquet(str(file := tmp_path / "campus.parquet"))
    settings = {"group_by": "site", "window.slide": "7d"}
    theirs = one_process(fitstream, file, tmp_path, "meters", settings)
    result = package.spark.cluster_windows(spark.read.parquet(str(file)).repartition(3), "meters", settings)
    assert differences(result.windows.toArrow(), theirs["windows"], "*") == []
    assert differences(result.clusters.toArrow(), theirs["clusters"], "* exclude (cluster_id, parents)") == []
    # A cluster is known by the first of all the rows that it ever had.
    named = "* exclude (cluster_id), min((window_end, id)) over (partition by group_key, cluster_id)"
    assert differences(result.members.toArrow(), theirs["members"], named) == []


def test_the_guides_backfill_sets_bad_rows_aside_and_honours_a_delete_notice(spark, tmp_path, monkeypatch):
    posts = [json.loads(synthetic_post(second)) for second in range(0, 3600, 10)]
    lines = [*posts, {"id": 9999, "text": "no time"}, {"delete": {"status": {"id_str": str(posts[7]["id"])}}}]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    [code] = [it for it in pages.blocks((pages.ROOT / "docs/guides/python.md").read_text(), "python") if "spark" in it]
    names = {"spark": spark, "fitstream": package}
    with pytest.warns(package.InputWarning, match="rejected: 1. One says: the record has no time"):
        exec(
            code.replace('"posts.jsonl"', repr(str(tmp_path / "posts.jsonl"))).replace('"backfill/', f'"{tmp_path}/'),
            names,
        )
    assert [row.id for row in names["backfill"].rejects.collect()] == [9999]
    ids = duckdb.sql(f"select distinct id::int from '{tmp_path}/members/*.parquet' order by 1").fetchall()
    assert ids == [(post["id"],) for post in posts if post is not posts[7]]
