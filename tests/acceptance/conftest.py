"""Checks of a built binary from outside, on real data and real servers. See docs/development.md."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import duckdb
import pytest
from brokers import Kafka
from deltalake import DeltaTable
from playwright.sync_api import sync_playwright
from servers import Minio
from visitors import Visitor

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def required_path(variable):
    if not os.environ.get(variable) or not Path(os.environ[variable]).exists():
        pytest.fail(f"{variable} must name an existing path")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data():
    return required_path("FITSTREAM_DATA")


@pytest.fixture(scope="session")
def binary():
    return required_path("FITSTREAM_BIN")


@pytest.fixture(scope="session")
def fitstream(binary):
    """Runs the command, asserts that it succeeds, and returns its standard output."""

    def run(*arguments, **options):
        done = subprocess.run([binary, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def tables():
    """Opens an output in DuckDB, with a view for each table."""

    def connect(output):
        database = duckdb.connect()
        database.sql("set timezone = 'UTC'")
        for table in ("windows", "clusters", "members", "features", "intake", "rejects"):
            database.sql(f"create view {table} as from '{output}/{table}/*/*.parquet'")
        return database

    return connect


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executor processes. Its tests are in one group, since it takes long to start."""
    import pyspark.sql

    folder = tmp_path_factory.mktemp("spark")
    os.environ.update(SPARK_HOME=pyspark.__path__[0], SPARK_SCALA_VERSION="2.13", SPARK_LOCAL_IP="127.0.0.1")
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_WORKER_DIR=str(folder))
    options = {
        "spark.jars": ",".join(map(str, required_path("FITSTREAM_DELTA").glob("*.jar"))),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    with (
        pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate() as session
    ):
        yield session


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} must be on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def visitor(browser):
    """Makes visitors of an explorer, and afterwards asserts that their browsers had nothing to complain of."""
    made = []

    def make(explorer, way="mouse"):
        made.append(Visitor(browser, explorer.url, way))
        return made[-1]

    yield make
    for each in made:
        each.context.close()
    assert [complaint for each in made for complaint in each.complaints] == []


@pytest.fixture(scope="session")
def history():
    """Asks DuckDB about the history tables of an output."""

    def ask(output, query):
        database = duckdb.connect()
        database.sql("set timezone = 'UTC'")
        for table in (output / "history").iterdir():
            if re.search(rf"\b(from|join) {table.name}\b", query):
                database.read_parquet(DeltaTable(table).file_uris()).create_view(table.name)
        return database.sql(query).fetchall()

    return ask


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker that tests share. One that kills or reconfigures its broker starts its own."""
    required_path("FITSTREAM_KAFKA")
    quick = {"log.retention.check.interval.ms": 500, "log.initial.task.delay.ms": 0, "log.cleaner.backoff.ms": 200}
    quick |= {"group.consumer.min.session.timeout.ms": 6000, "group.consumer.session.timeout.ms": 6000}
    quick |= {"group.consumer.min.heartbeat.interval.ms": 1000, "group.consumer.heartbeat.interval.ms": 1000}
    with Kafka(tmp_path_factory.mktemp("kafka"), settings=quick) as cluster:
        yield cluster


@pytest.fixture
def topic():
    """A name that no other test has."""
    return f"posts-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def minio(tmp_path):
    with Minio(program("minio"), tmp_path) as server:
        yield server
