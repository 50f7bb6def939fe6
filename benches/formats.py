"""Times a whole run on each shape and format, beside pandas only reading that file and beside a run on plain input.

    python benches/formats.py BINARY

The files are made from the real data in FITSTREAM_DATA. Times are medians, and the sides take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas

TURNS = 3


class Case(NamedTuple):
    kind: str
    file: Path
    plain: Path
    read: Callable[[Path], object]


def cases(data: Path, folder: Path) -> list[Case]:
    readings = pandas.read_csv(data / "meters/campus-spring-2020.csv.gz", parse_dates=["timestamp"])
    long, lines = folder / "long.csv", folder / "posts.jsonl"
    readings.to_csv(long, index=False)
    readings.to_csv(folder / "long.zip", index=False)
    readings.to_excel(folder / "long.xlsx", index=False)
    readings.pivot(index="timestamp", columns="meter_id", values="kwh").to_csv(folder / "wide.csv")
    posts = pandas.read_json(data / "posts/trec-stream.jsonl.gz", lines=True, dtype=False)
    records = posts[["id", "created_at", "text"]].to_dict("records")
    lines.write_text("".join(json.dumps(post) + "\n" for post in records))
    (folder / "document.json").write_text(json.dumps({"name": "all", "messages": records}, indent=1))
    events = (json.dumps({"op": "c", "before": None, "after": post}) + "\n" for post in records)
    (folder / "debezium.jsonl").write_text("".join(events))

    def of_a_document(file: Path) -> object:
        return pandas.DataFrame(json.loads(file.read_text())["messages"])

    def of_events(file: Path) -> object:
        return pandas.DataFrame(json.loads(line)["after"] for line in file.read_text().splitlines())

    return [
        Case("meters", folder / "long.xlsx", long, pandas.read_excel),
        Case("meters", folder / "long.zip", long, pandas.read_csv),
        Case("meters", folder / "wide.csv", long, lambda file: pandas.read_csv(file).melt("timestamp")),
        Case("posts", folder / "document.json", lines, of_a_document),
        Case("posts", folder / "debezium.jsonl", lines, of_events),
    ]


def seconds_to_run(binary: Path, kind: str, file: Path) -> float:
    with tempfile.TemporaryDirectory() as output:
        command = [str(binary), "run", f"--kind={kind}", f"--input={file}", f"--output={output}"]
        started = time.perf_counter()
        subprocess.run([*command, "--set=window.size=all"], check=True, capture_output=True)
        return time.perf_counter() - started


def seconds_to_read(case: Case) -> float:
    started = time.perf_counter()
    case.read(case.file)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(Path(os.environ["FITSTREAM_DATA"]), Path(folder)):
            turns = [
                [*(seconds_to_run(binary, case.kind, file) for file in (case.file, case.plain)), seconds_to_read(case)]
                for _ in range(TURNS)
            ]
            own, plain, peer = map(statistics.median, zip(*turns, strict=True))
            print(f"{case.file.name:16}{own:6.2f} s  {own / plain:5.2f} of plain  {own / peer:5.2f} of pandas' reading")


if __name__ == "__main__":
    main()
