"""Reading an output from outside, and synthetic posts to fill one with."""

import json
import random
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta

import pyarrow.dataset
import pyarrow.fs

TABLES = ("windows", "clusters", "members", "features", "intake", "rejects")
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
    def __init__(self, path, files=None):
        self.path, self.files = str(path), files or pyarrow.fs.LocalFileSystem()
        self.seen = {}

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
        folder = pyarrow.dataset.dataset(f"{self.path}/{table}", filesystem=self.files, partitioning="hive")
        return folder.to_table().to_pylist()

    def counts(self):
        intake = self.rows("intake")
        return {outcome: sum(row[outcome] for row in intake) for outcome in OUTCOMES}

    def assert_nothing_changed(self):
        """Every file that was ever visible is still there, as it was, and each new one is whole."""
        now = {path: size for table in TABLES for path, size in self.listing(table).items()}
        assert {path: now.get(path) for path in self.seen} == {path: len(data) for path, data in self.seen.items()}
        for path in now.keys() - self.seen.keys():
            self.seen[path] = self.read(path)
            assert path.endswith(".parquet") and self.seen[path].endswith(b"PAR1"), path

    def read(self, path):
        with self.files.open_input_stream(path) as file:
            return file.read()

    def assert_same_as(self, other, tables=("clusters", "members", "features")):
        assert all(self.read(path) == data for path, data in self.seen.items())
        for table in tables:
            ours, theirs = self.rows(table), other.rows(table)
            assert len(ours) == len(theirs) > 0, table
            assert all(a == b for a, b in zip(ours, theirs, strict=True)), table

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
