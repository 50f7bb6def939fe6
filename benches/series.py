"""Meters and prices beside their aims."""

from functools import partial
from pathlib import Path

import volume
from timing import BINARY, data, in_turn, process, run, script

FLEET = 500_000


def campus(scratch: Path) -> None:
    file = data() / "meters/campus-2019-2020.csv.gz"
    theirs = partial(script, "meters", file, "28d", "1d", with_imports=True)
    own, other = in_turn(partial(run, scratch / "out", "--kind=meters", "--input", file), theirs, rounds=5)
    print(f"fitstream {own}; pandas and KMeans {other}: {other.seconds / own.seconds:.2f} times as fast")


def homes(scratch: Path) -> None:
    file = data() / "meters/swiss-homes.csv.gz"
    query = f"create table hours as select meter_id, date_trunc('hour', time), sum(kwh) from '{file}' group by all"
    ours = partial(run, scratch / "out", "--kind=meters", "--input", file)
    own, other = in_turn(ours, partial(script, "sql", query), rounds=5)
    print(f"fitstream {own}; DuckDB {other}: {own.seconds / other.seconds:.2f} times as long")


def tickers(scratch: Path) -> None:
    file = scratch / "prices.csv"
    volume.write_prices(file, data(), 5_000)
    ours = partial(run, scratch / "out", "--kind=prices", "--input", file)
    own, other = in_turn(ours, partial(script, "prices", file, "365d", "7d"))
    print(f"fitstream {own}; SciPy's Ward {other}: {other.seconds / own.seconds:.2f} times as fast")


def fleet(scratch: Path) -> None:
    """One run fills the window, and another adds a day, as a nightly job would."""
    file, output = scratch / "days.csv", scratch / "out"
    volume.write_meter_days(file, data(), FLEET, range(28))
    print(f"28 days of {FLEET:,} meters: {run(output, '--kind=meters', '--input', file)}", flush=True)
    volume.write_meter_days(file, data(), FLEET, range(28, 29))
    print(f"a further day: {process(BINARY, 'run', '--kind=meters', '--input', file, '--output', output)}")
