"""Plants faults in real buildings, and counts how many are found. See docs/methods/quality.md.

python benches/energy.py BINARY campus-2019-2020.csv.gz
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy
import pandas
from deltalake import DeltaTable
from numpy.typing import NDArray

Hours = NDArray[numpy.float64]
"""A building's readings, by day and hour. The archive has 0 where a reading is missing."""

DATES = pandas.date_range("2019-01-01", "2019-12-31")
IS_WEEKEND = numpy.asarray(DATES.day_of_week >= 5)
MOST_MISSING = 0.04
# From 2 March to 27 October, so that a fault has weeks before it and after it.
FIRST_DAYS = range(60, 300)


def last_weekdays(hours: Hours, first: int) -> Hours:
    """The median weekday of the four weeks before."""
    days = hours[first - 28 : first][~IS_WEEKEND[first - 28 : first]]
    return numpy.asarray(numpy.median(days, axis=0))


def base_up(hours: Hours, first: int) -> None:
    hours[first:] += 0.25 * numpy.median(numpy.percentile(hours[first - 28 : first], 10, axis=1))


def on_at_weekends(hours: Hours, first: int) -> None:
    days = first + numpy.flatnonzero(IS_WEEKEND[first:])
    hours[days] = numpy.maximum(hours[days], hours[days - 3])


def starts_at_three(hours: Hours, first: int) -> None:
    days = first + numpy.flatnonzero(~IS_WEEKEND[first:])
    hours[days, 3:9] = numpy.maximum(hours[days, 3:9], hours[days, 10:15].mean(axis=1, keepdims=True))


def never_off(hours: Hours, first: int) -> None:
    hours[first:] = numpy.maximum(hours[first:], last_weekdays(hours, first)[10:15].mean())


FAULTS: list[Callable[[Hours, int], None]] = [base_up, on_at_weekends, starts_at_three, never_off]


@dataclass
class Campus:
    binary: Path
    buildings: dict[str, Hours]

    @classmethod
    def read(cls, binary: Path, readings: Path) -> "Campus":
        frame = pandas.read_csv(readings, parse_dates=["timestamp"])
        table = frame[frame.timestamp.dt.year == 2019].pivot(index="timestamp", columns="meter_id", values="kwh")
        return cls(binary, {name: table[name].to_numpy().reshape(len(DATES), 24) for name in sorted(table)})

    def whole(self) -> list[str]:
        return [name for name, hours in self.buildings.items() if (hours == 0).mean() < MOST_MISSING]

    def run(self, changed: dict[str, Hours], table: str) -> pandas.DataFrame:
        """A table of the history that one run over the year makes."""
        columns = [f"{hour:02}:00" for hour in range(24)]
        frames = [
            pandas.DataFrame(hours, columns=columns).assign(meter=name, date=DATES.strftime("%F"))
            for name, hours in (self.buildings | changed).items()
        ]
        with tempfile.TemporaryDirectory() as folder:
            pandas.concat(frames).to_parquet(f"{folder}/in.parquet", index=False)
            command = [str(self.binary.resolve()), "run", "--kind=meters", "--input=in.parquet", "--output=out"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return DeltaTable(f"{folder}/out/history/{table}").to_pyarrow_table(engine="datafusion").to_pandas()


def planted_faults(campus: Campus, seed: int) -> pandas.DataFrame:
    """Each fault in each whole building, on a day of its own. A run has one in every other building."""
    random, names, outcomes = numpy.random.default_rng(seed), campus.whole(), []
    for turn in range(2 * len(FAULTS)):
        plan = {
            name: (FAULTS[(turn + at) % (2 * len(FAULTS))], int(random.choice(FIRST_DAYS)))
            for at, name in enumerate(names)
            if (turn + at) % (2 * len(FAULTS)) < len(FAULTS)
        }
        changed = {name: campus.buildings[name].copy() for name in plan}
        for name, (fault, first) in plan.items():
            fault(changed[name], first)
            changed[name][campus.buildings[name] == 0] = 0
        changes = campus.run(changed, "changes")
        for name, (fault, first) in plan.items():
            own = changes[(changes.entity == name) & (changes.amount_per_week > 0)]
            is_near = (pandas.to_datetime(own.since) - DATES[first]).dt.days.abs() <= 7
            hits = own[is_near & ((own.first_window.dt.tz_localize(None) - DATES[first]).dt.days <= 21)]
            lasted = (pandas.to_datetime(hits.ended) - DATES[first]).dt.days.fillna(len(DATES))
            outcomes.append((name, fault.__name__, len(hits) > 0, (lasted > 63).any(), hits.ended.isna().any()))
    return pandas.DataFrame(outcomes, columns=["building", "fault", "found", "open_nine_weeks", "open_to_the_end"])


def untouched_changes(campus: Campus) -> "pandas.Series[int]":
    return campus.run({}, "changes").entity.value_counts().reindex(campus.whole(), fill_value=0)


def doubled_days(campus: Campus, seed: int) -> pandas.DataFrame:
    """Whether a day of double use is unusual, for one day of each building in each of ten months."""
    random, changed, planted = numpy.random.default_rng(seed), {}, []
    for name in campus.whole():
        days = [day for day in 45 + 30 * numpy.arange(10) + random.choice(30, 10) if campus.buildings[name][day].all()]
        changed[name] = campus.buildings[name].copy()
        changed[name][days] *= 2
        planted += [(name, f"{name}/{DATES[day]:%F}") for day in days]
    rows = pandas.DataFrame(planted, columns=["building", "id"]).merge(campus.run(changed, "rows")[["id", "unusual"]])
    return rows.assign(unusual=rows.unusual.eq(True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("readings", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104])
    parser.add_argument("--tuning-only", action="store_true", help="leave out the buildings that are kept aside")
    arguments = parser.parse_args()
    campus = Campus.read(arguments.binary, arguments.readings)
    faults = pandas.concat(planted_faults(campus, seed) for seed in arguments.seeds)
    doubled = pandas.concat(doubled_days(campus, seed) for seed in arguments.seeds)
    untouched, halves = untouched_changes(campus), {"tuning": campus.whole()[::2], "kept aside": campus.whole()[1::2]}
    for title, names in list(halves.items())[: 1 if arguments.tuning_only else 2]:
        own = faults[faults.building.isin(names)].drop(columns="building")
        shares = pandas.concat([own, own.assign(fault="all")]).groupby("fault").mean()
        print(f"\n{title}: {len(names)} buildings, {len(own)} faults\n{shares.round(3)}")
        print(f"changes a year, untouched: {untouched[names].mean():.2f}")
        print(f"doubled days found: {doubled[doubled.building.isin(names)].unusual.mean():.3f}")


if __name__ == "__main__":
    main()
