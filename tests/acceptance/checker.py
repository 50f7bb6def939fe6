"""Reading an output from outside, and synthetic posts to fill one with."""

import json
import random
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet
from deltalake import DeltaTable

TABLES = ("windows", "clusters", "members", "features", "intake", "rejects")
GROWING = ("intake", "rejects")
HISTORY_ORDER = ("group_key", "id", "event_time", "window_end", "cluster_id", "story_id")
OUTCOMES = ("accepted", "delayed", "duplicate", "skipped", "rejected")
START = datetime(2024, 3, 1, tzinfo=UTC)


def only(**counts):
    """What `Output.counts` gives if no event had another outcome."""
    return dict.fromkeys(OUTCOMES, 0) | counts


def word(number):
    return "".join("bdfgklmnprtvz"[int(digit)] + "o" for digit in f"{number:03d}")


def synthetic_post(second, vocabulary=0, **fields):
    """A post on one of four topics. Each `vocabulary` has words of its own."""
    chance = random.Random(f"{second}{fields}")
    topic = 4 * vocabulary + chance.randrange(4)
    text = " ".join(word(10 * topic + chance.randrange(8)) for _ in range(5))
    time = START + timedelta(seconds=second)
    return json.dumps({"id": second, "created_at": time.isoformat(), "text": text, **fields})


class Output:
    def __init__(self, path, minio=None):
        self.path, self.files = str(path), minio.files if minio else pyarrow.fs.LocalFileSystem()
        self.address = f"s3://{path}" if minio else self.path
        self.options = minio.keys | {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"} if minio else None
        self.read = minio.read if minio else lambda path: Path(path).read_bytes()
        self.seen, self.seen_rows = {}, {}

    def listing(self, folder):
        try:
            found = self.files.get_file_info(pyarrow.fs.FileSelector(f"{self.path}/{folder}", True, True))
        except FileNotFoundError:
            return self.listing(folder)
        return {info.path: info.size for info in found if info.is_file}

    def rows(self, table):
        """Reads the table as a folder, so that a torn or stray file fails the test."""
        if not self.listing(table):
            return []
        if table in GROWING:
            return [row for path in sorted(self.listing(table)) for row in self.parquet(path).to_pylist()]
        folder = pyarrow.dataset.dataset(f"{self.path}/{table}", filesystem=self.files, partitioning="hive")
        return folder.to_table().to_pylist()

    def parquet(self, path):
        return pyarrow.parquet.read_table(pyarrow.BufferReader(self.read(path)))

    def delta(self, table):
        return DeltaTable(f"{self.address}/history/{table}", storage_options=self.options)

    def history(self, table):
        rows = self.delta(table).to_pyarrow_table(engine="datafusion").to_pylist()
        return sorted(rows, key=lambda row: [str(row.get(name)) for name in HISTORY_ORDER])

    def counts(self):
        intake = self.rows("intake")
        return {outcome: sum(row[outcome] for row in intake) for outcome in OUTCOMES}

    def assert_nothing_changed(self):
        """Every window's file and every other row that was ever visible is still there, and each new file is whole."""
        for table in GROWING:
            earlier, self.seen_rows[table] = self.seen_rows.get(table, set()), set(map(str, self.rows(table)))
            assert earlier <= self.seen_rows[table]
        now = {path: size for table in TABLES if table not in GROWING for path, size in self.listing(table).items()}
        assert {path: now.get(path) for path in self.seen} == {path: len(data) for path, data in self.seen.items()}
        for path in now.keys() - self.seen.keys():
            self.seen[path] = self.read(path)
            assert path.endswith(".parquet") and self.seen[path].endswith(b"PAR1"), path

    def assert_same_as(self, other, tables=("clusters", "members", "features")):
        assert all(self.read(path) == data for path, data in self.seen.items())
        for table in tables:
            ours, theirs = self.rows(table), other.rows(table)
            assert len(ours) == len(theirs) > 0, table
            assert all(a == b for a, b in zip(ours, theirs, strict=True)), table
        for table in ("rows", "timeline", "topics", "stories", "alerts"):
            assert all(a == b for a, b in zip(self.history(table), other.history(table), strict=True)), table
        assert len(self.history("windows")) == len(self.rows("windows"))

    def assert_offsets_counted_once(self, committed):
        """No ranges in `intake` overlap, and each counts the `committed` offsets that it spans."""
        reached, counted = dict.fromkeys(committed, 0), dict.fromkeys(committed, 0)
        for row in sorted(self.rows("intake"), key=lambda row: row["first_offset"]):
            partition, offsets = row["source_partition"], committed[row["source_partition"]]
            spanned = bisect_right(offsets, row["last_offset"]) - bisect_left(offsets, row["first_offset"])
            assert row["first_offset"] >= reached[partition] and not row["gap"], row
            assert sum(row[outcome] for outcome in OUTCOMES) == spanned, row
            reached[partition], counted[partition] = row["last_offset"] + 1, counted[partition] + spanned
        assert counted == {partition: len(offsets) for partition, offsets in committed.items()}
