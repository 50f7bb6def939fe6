"""Ninety days of posts: the output's files and size, and its queries beside DuckDB. See docs/methods/performance.md."""

import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
from deltalake import DeltaTable
from timing import seconds
from volume import real_texts

DAYS, POSTS_A_DAY = 90, 144_000
START = datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = ("window.size=30m", "window.slide=5m", "output.retain.snapshots=7d")
WORD = "earthquake"
ROUNDS = 7


def days(data: Path) -> Iterator[bytes]:
    """There are too few real posts for 90 days, so they come round again, under ids that rise as Twitter's do."""
    pool = [json.dumps(text, ensure_ascii=False) for text in real_texts(data)]
    clocks = [f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(86_400)]
    for day in range(DAYS):
        date, first = (START + timedelta(days=day)).date(), day * POSTS_A_DAY
        chance = random.Random(day)
        lines = (
            f'{{"id":"{1_700_000_000_000_000_000 + (first + at) * 2_516_582_400 + chance.getrandbits(22)}",'
            f'"created_at":"{date}T{clocks[at * 86_400 // POSTS_A_DAY]}Z","text":{pool[(first + at) % len(pool)]}}}\n'
            for at in range(POSTS_A_DAY)
        )
        yield "".join(lines).encode()


def run_command(binary: str, output: Path) -> list[str]:
    return [binary, "run", "--quiet", "--kind=posts", f"--output={output}", *(f"--set={it}" for it in SETTINGS)]


def feed(binary: str, data: Path, output: Path, is_live: bool) -> tuple[int, str]:
    """Runs on one pipe, or on a file for each day. Returns the size of the gzipped input, and its first id."""
    command = run_command(binary, output)
    follow = [*command, "--input", "-", "--follow", "--set=metrics.listen=off", "--set=window.idle=1h"]
    live = subprocess.Popen(follow, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) if is_live else None
    gzipped, oldest = 0, ""
    for day in days(data):
        gzipped, oldest = gzipped + len(gzip.compress(day, 6)), oldest or json.loads(day[: day.index(b"\n")])["id"]
        if live and live.stdin:
            live.stdin.write(day)
        else:
            output.with_name("day.jsonl").write_bytes(day)
            subprocess.run([*command, "--input", str(output.with_name("day.jsonl"))], check=True, capture_output=True)
    if live:
        live.communicate()
        assert live.returncode == 0
    return gzipped, oldest


def size_of(output: Path, gzipped: int) -> str:
    files = [path for path in output.rglob("*") if path.is_file()]
    history = sum(path.stat().st_size for path in files if path.is_relative_to(output / "history"))
    return f"{len(files)} files; history {history / 1e6:.0f} MB, {history / gzipped:.2f} times the gzip"


def an_hour_later(binary: str, output: Path) -> None:
    """Replaced files wait an hour for their readers. This ages the logs, and lets a run with no new post tidy up."""
    for commit in output.glob("history/*/_delta_log/*"):
        os.utime(commit, (commit.stat().st_mtime - 3600,) * 2)
    subprocess.run([*run_command(binary, output), "--input=-"], input=b"", check=True, capture_output=True)


def compare(binary: str, output: Path, oldest: str) -> None:
    """DuckDB is in this process already, and is told the table's files. Each round has a new connection."""
    rows = f"read_parquet({DeltaTable(output / 'history/rows').file_uris()})"
    week = "event_time >= '2024-02-05 00:00:00Z' and event_time < '2024-02-12 00:00:00Z'"
    has_word = f"contains(lower(text), '{WORD}')"
    questions = {
        "explain of the oldest post": (["explain", oldest], f"from {rows} where id = '{oldest}'"),
        "search": (
            ["search", WORD],
            f"select cluster_id, count(*), max(event_time) from {rows} where {has_word} group by 1",
        ),
        "show of a week": (
            ["show", "--from", "2024-02-05", "--to", "2024-02-12"],
            f"select group_key, cluster_id, reason, count(*), max(score) from {rows} where {week} group by all",
        ),
    }
    for name, ((verb, *arguments), query) in questions.items():
        ours, theirs = [], []
        for _ in range(ROUNDS):
            command, database = [binary, verb, str(output), *arguments], duckdb.connect()
            ours.append(seconds(lambda: subprocess.run(command, check=True, capture_output=True)))  # noqa: B023
            theirs.append(seconds(lambda: database.sql(query).fetchall()))  # noqa: B023
        own, peer = statistics.median(ours), statistics.median(theirs)
        print(f"  {name}: {own:.3f} s, DuckDB {peer:.3f} s, ratio {own / peer:.2f}", flush=True)


def main() -> None:
    binary, data = os.environ.get("FITSTREAM_BIN", "target/release/fitstream"), Path(os.environ["FITSTREAM_DATA"])
    for way in sys.argv[1:] or ["daily", "live"]:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch) / way
            gzipped, oldest = feed(binary, data, output, way == "live")
            assert DeltaTable(output / "history/rows").count() == DAYS * POSTS_A_DAY
            print(f"{way}, at once: {size_of(output, gzipped)}")
            an_hour_later(binary, output)
            print(f"{way}, an hour later: {size_of(output, gzipped)}")
            compare(binary, output, oldest)


if __name__ == "__main__":
    main()
