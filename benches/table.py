"""Each kind through each interface, and each command, on a small input and on one of ten times its size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import volume
from broker import broker, fill, to_the_end
from timing import BINARY, Cost, Job, data, in_turn, process, run, script, windows

TIMES = (1, 10)


@dataclass(frozen=True)
class Workload:
    kind: str
    alternative: str
    window: tuple[str, str]
    small: int
    suffix: str
    write: Callable[[Path, int], None]

    def files(self, scratch: Path, small: int | None = None) -> Iterator[Path]:
        for times in TIMES:
            file = scratch / f"{self.kind}-{times}.{self.suffix}"
            self.write(file, times * (small or self.small))
            yield file

    def run(self, output: Path, *source: object) -> Cost:
        return run(output, "--kind", self.kind, *windows(*self.window), *source)


def posts(file: Path, size: int) -> None:
    volume.write_posts(file, data(), size, distinct=True)


def meters(file: Path, size: int) -> None:
    volume.write_meters(file, data(), size, days=56, by_time=True)


def prices(file: Path, size: int) -> None:
    volume.write_prices(file, data(), size)


POSTS = Workload("posts", "TF-IDF, KMeans", ("10m", "5m"), 30_000, "jsonl", posts)
METERS = Workload("meters", "pandas, KMeans", ("28d", "1d"), 100, "csv", meters)
PRICES = Workload("prices", "SciPy's Ward", ("365d", "7d"), 200, "csv", prices)
RECORDS = Workload("records", "One-hot, KMeans", ("10m", "5m"), 30_000, "csv", volume.write_records)


def print_row(name: str, ours: Sequence[Cost], alternative: str, theirs: Sequence[Cost]) -> None:
    small, large = ours
    growth = f"{large.seconds / small.seconds:.1f}; {large.megabytes / small.megabytes:.1f}"
    ratios = "; ".join(f"{other.seconds / own.seconds:.2f}" for own, other in zip(ours, theirs, strict=True))
    print(f"| {name} | {small.seconds:.3g} s | {large} | {growth} | {alternative} | {ratios} |", flush=True)


def interfaces(load: Workload, scratch: Path, brokers: str) -> None:
    def jobs(file: Path) -> list[Job]:
        topic, output = fill(brokers, load.kind, file), scratch / "out"
        return [
            partial(load.run, output, "--input", file),
            partial(load.run, output, *to_the_end(brokers, topic)),
            partial(script, "package", load.kind, file, *load.window),
            partial(script, load.kind, file, *load.window),
            partial(script, "consume", brokers, topic),
        ]

    files, kafka, python, theirs, fetch = zip(*(in_turn(*jobs(file)) for file in load.files(scratch)), strict=True)
    print_row(f"{load.kind.title()}, file", files, load.alternative, theirs)
    print_row(f"{load.kind.title()}, Kafka", kafka, "Only fetching", fetch)
    print_row(f"{load.kind.title()}, Python", python, load.alternative, theirs)


def questions(load: Workload, output: Path) -> dict[str, tuple[Job, Job]]:
    """Each command, and DuckDB on the same files of history."""
    rows, written = f"'{output}/history/rows/**/*.parquet'", output.with_name("written")
    ids = (str(volume.FIRST_ID + at) if load is POSTS else f"meter-{at:05d}/{volume.START.date()}" for at in count())
    first = next(ids)
    by_cluster = "cluster_id, count(*), sum(total), max(score)"
    with_the_word = f"from {rows} where contains(lower(text), 'police')"
    pairs = {
        "show": (["--from", "2020-01-01"], f"select {by_cluster} from {rows} group by all"),
        "search": (["police"], f"select {by_cluster} {with_the_word} group by all"),
        "export": (["--file", f"{written}.csv"], f"copy (from {rows}) to '{written}.csv'"),
        "explain": ([first], f"from {rows} where id = '{first}'"),
        "report": (["--html", f"{written}.html"], f"select sum(hash(columns(*))) from {rows}"),
    }
    jobs: dict[str, tuple[Job, Job]] = {
        verb: (partial(process, BINARY, verb, output, *arguments), partial(script, "sql", query))
        for verb, (arguments, query) in pairs.items()
        if load is POSTS or verb != "search"
    }
    rewrite = partial(script, "sql", f"copy (from {rows} where id <> '{first}') to '{written}.parquet'")
    return jobs | {"forget": (lambda: process(BINARY, "forget", output, "--id", next(ids)), rewrite)}


def commands(load: Workload, small: int, scratch: Path) -> None:
    costs, output = [], scratch / "out"
    for file in load.files(scratch, small):
        load.run(output, "--input", file)
        costs.append({verb: in_turn(*jobs, rounds=5) for verb, jobs in questions(load, output).items()})
    for verb in costs[0]:
        ours, theirs = zip(*(of_a_size[verb] for of_a_size in costs), strict=True)
        alternative = {"report": "Only reading", "forget": "Only rewriting"}.get(verb, "DuckDB")
        print_row(f"`{verb}`, {load.kind}", ours, alternative, theirs)


def kinds(scratch: Path) -> None:
    print_heading()
    with broker() as brokers:
        for load in (POSTS, METERS, PRICES, RECORDS):
            interfaces(load, scratch, brokers)


def queries(scratch: Path) -> None:
    print_heading()
    commands(POSTS, 100_000, scratch)
    commands(METERS, 500, scratch)


def print_heading() -> None:
    print("| Job | Small | Large | Growth of time; of memory | Beside | Times as fast, small; large |")
    print("|---|---|---|---|---|---|")
