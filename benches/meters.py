"""Times fitstream beside pandas with scikit-learn's KMeans, on the same 28-day windows of hourly readings.

    python benches/meters.py BINARY READINGS.csv.gz

The file has the columns meter_id, timestamp and kwh. Each side runs in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

WINDOW_DAYS = 28
CLUSTERS = 10


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def baseline(readings: Path) -> None:
    """The quickest fair script: one pivot, one threshold for each meter, one KMeans start, nothing written."""
    import pandas
    from sklearn.cluster import KMeans

    frame = pandas.read_csv(readings, parse_dates=["timestamp"])
    frame["day"], frame["hour"] = frame.timestamp.dt.normalize(), frame.timestamp.dt.hour
    by_meter = frame.groupby("meter_id").kwh
    base, peak = by_meter.transform("quantile", 0.05), by_meter.transform("quantile", 0.95)
    frame["on"] = (frame.kwh > base + 0.35 * (peak - base)).astype(float)
    days = frame.pivot(index=["day", "meter_id"], columns="hour", values="on").fillna(0).sort_index()
    for last in days.index.unique("day"):
        window = days.loc[last - pandas.Timedelta(days=WINDOW_DAYS - 1) : last].to_numpy()
        KMeans(min(CLUSTERS, len(window)), n_init=1, random_state=0).fit(window)


def measure(command: list[str]) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("readings", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="the quickest round of each side counts")
    parser.add_argument("--baseline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.baseline:
        return baseline(arguments.readings)

    costs: dict[str, list[Cost]] = {"fitstream": [], "pandas + KMeans": []}
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as output:
            run = [arguments.binary, "run", "--kind=meters", "--input", str(arguments.readings), "--output", output]
            costs["fitstream"].append(measure(run))
        costs["pandas + KMeans"].append(measure([sys.executable, *sys.argv, "--baseline"]))
    best = {name: min(rounds, key=lambda cost: cost.seconds) for name, rounds in costs.items()}
    for name, cost in best.items():
        print(f"{name:16}{cost.seconds:7.2f} s{cost.cpu_seconds:7.2f} s of CPU{cost.megabytes:6.0f} MB")
    ours, theirs = best.values()
    print(f"fitstream is {theirs.seconds / ours.seconds:.2f} times as fast")
    if ours.seconds >= theirs.seconds or ours.megabytes > 500:
        sys.exit("fitstream must be the faster, and stay within 500 MB")


if __name__ == "__main__":
    main()
