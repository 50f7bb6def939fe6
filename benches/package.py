"""The Python package beside the command. See docs/methods/performance.md."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import fitstream
import polars
from history import seconds

BINARY, DATA = os.environ.get("FITSTREAM_BIN", "target/release/fitstream"), Path(os.environ["FITSTREAM_DATA"])
ROUNDS, SMALL_CALLS = 11, 200


def beside_the_command(name: str, kind: str, file: str, call: Callable[[], object]) -> None:
    """They take turns. The command reads the file and writes its tables; Python has the rows, and keeps the tables."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as output:
            command = [BINARY, "run", f"--kind={kind}", "-i", str(DATA / file), "-o", output, "--set=window.size=all"]
            theirs.append(seconds(lambda: subprocess.run(command, check=True, capture_output=True)))  # noqa: B023
        ours.append(seconds(call))
    own, other = statistics.median(ours), statistics.median(theirs)
    print(f"{name}: {1000 * own:.0f} ms, the command {1000 * other:.0f} ms, ratio {own / other:.2f}")


def main() -> None:
    posts, meters, prices = "posts/trec-topics.jsonl", "meters/campus-2019-2020.csv.gz", "prices/sp500-2016.csv.gz"
    texts = [json.loads(line)["text"] for line in (DATA / posts).read_text().splitlines()]
    readings, quotes = (polars.read_csv(DATA / it, try_parse_dates=True) for it in (meters, prices))
    beside_the_command("Topics().fit on trec-topics", "posts", posts, lambda: fitstream.Topics().fit(texts))
    beside_the_command("cluster on the campus", "meters", meters, lambda: fitstream.cluster(readings, "meters").members)
    beside_the_command("cluster on the S&P 500", "prices", prices, lambda: fitstream.cluster(quotes, "prices").members)
    topics = fitstream.Topics().fit(texts)
    print(f"predict on trec-topics, with its learning: {1000 * seconds(lambda: topics.predict(texts)):.0f} ms")
    hundreds = [texts[100 * at : 100 * at + 100] for at in range(SMALL_CALLS)]
    calls: dict[str, Callable[[list[str]], object]] = {
        "fit": fitstream.Topics().fit,
        "predict": topics.predict,
        "cluster": lambda some: fitstream.cluster(some).members,
    }
    for name, call in calls.items():
        times = [seconds(lambda: call(some)) for some in hundreds]  # noqa: B023
        print(f"{name} on 100 texts: {1000 * statistics.median(times):.1f} ms")


if __name__ == "__main__":
    main()
