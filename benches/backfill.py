"""Backfills on one and two executor processes, beside the command. See docs/methods/performance.md."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars
import pyspark
from fitstream.spark import cluster_windows
from pyspark.sql import SparkSession
from timing import seconds

DAYS, POSTS_A_DAY = 8, 144_000
SETTINGS = {"window.size": "30m", "window.slide": "5m"}


def session(executors: int, folder: Path) -> SparkSession:
    """Each executor is a process of its own on this machine, with one core."""
    os.environ.update(SPARK_HOME=pyspark.__path__[0], SPARK_SCALA_VERSION="2.13", SPARK_LOCAL_IP="127.0.0.1")
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_WORKER_DIR=str(folder / "work"))
    options: dict[str, str | int | float | bool | None] = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.executor.memory": "2g",
        "spark.executorEnv.RAYON_NUM_THREADS": 1,
        "spark.sql.shuffle.partitions": 8 * executors,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    return SparkSession.builder.master(f"local-cluster[{executors},1,2048]").config(map=options).getOrCreate()


def write_posts(folder: Path) -> None:
    """The texts of `trec-stream` come round again, evenly in time."""
    texts = polars.read_ndjson(Path(os.environ["FITSTREAM_DATA"]) / "posts/trec-stream.jsonl.gz")["text"]
    ids = polars.int_range(DAYS * POSTS_A_DAY, eager=True)
    times = (1_704_067_200_000 + ids * (86_400_000 // POSTS_A_DAY)).cast(polars.Datetime("ms", "UTC"))
    posts = polars.DataFrame({"id": ids, "time": times, "text": texts.gather(ids % len(texts))})
    posts.write_parquet(folder / "posts.parquet")


def backfill(spark: SparkSession, folder: Path, rows: int) -> None:
    result = cluster_windows(spark.read.parquet(str(folder / "posts.parquet")).where(f"id < {rows}"), "posts", SETTINGS)
    for name in ("windows", "clusters", "members", "features"):
        getattr(result, name).write.mode("overwrite").parquet(str(folder / name))
    result.unpersist()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, posts = Path(scratch), DAYS * POSTS_A_DAY
        write_posts(folder)
        command = [
            "fitstream",
            "run",
            "--kind=posts",
            "-i",
            "posts.parquet",
            *(f"--set={key}={it}" for key, it in SETTINGS.items()),
        ]
        took = seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
        print(f"{posts:,} posts. The command, on all cores: {took:.1f} s", flush=True)
        for executors in (1, 2):
            with session(executors, folder) as spark:
                warming, took = (seconds(lambda: backfill(spark, folder, rows)) for rows in (1000, posts))  # noqa: B023
                print(f"{executors} executors: {took:.1f} s, after {warming:.1f} s for a first 1,000 posts", flush=True)


if __name__ == "__main__":
    main()
