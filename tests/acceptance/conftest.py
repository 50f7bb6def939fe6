"""Checks of a built binary from outside, on real data and real servers. See docs/development.md."""

import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest
from servers import Minio, Tansu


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


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} must be on PATH")


@pytest.fixture
def tansu(tmp_path):
    with Tansu(program("tansu"), tmp_path) as server:
        yield server


@pytest.fixture
def minio(tmp_path):
    with Minio(program("minio"), tmp_path) as server:
        yield server
