"""How many events the windows of a live run take in 1 GB, before they turn any away. See docs/reference/limits.md."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from itertools import count, cycle, islice, product
from pathlib import Path

import duckdb
from timing import BINARY, data, process, windows
from volume import real_texts

START, HOUR, DAY = 1_709_251_200, 3_600, 86_400
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
Record = dict[str, object]


def in_an_hour(records: Iterable[Record], size: int) -> Iterator[Record]:
    for at, record in enumerate(islice(records, size)):
        yield {"id": at, "time": START + HOUR * at // size, **record}


def series(entities: int, steps: int, seconds: int) -> Iterator[Record]:
    for step, entity in product(range(steps), range(entities)):
        yield {"id": f"name-{entity}", "time": START + seconds * step, "value": 20 + (entity + 1) * step % 13}


def measure(name: str, kind: str, window: tuple[str, str], records: Iterable[Record]) -> None:
    """The records all lie in one window, and must be more than fit."""
    with tempfile.TemporaryDirectory() as scratch:
        file, output = Path(scratch) / "input.jsonl", Path(scratch) / "out"
        with file.open("w") as lines:
            lines.writelines(json.dumps(record) + "\n" for record in records)
        live = [f"--kind={kind}", "--input=-", "--follow", *windows(*window), "--set=metrics.listen=off"]
        cost = process("prlimit", "--data=1000000000", BINARY, "run", "--output", output, *live, piped=file)
        excess = f"select min(source_offset) from '{output}/rejects/*/*.parquet' where reason = 'over_limit'"
        [(first,)] = duckdb.connect().execute(excess).fetchall()
        print(f"{name}: line {first:,} is the first to be turned away; {cost}", flush=True)


def main() -> None:
    words, hourly = ("".join(syllables) for syllables in product(SYLLABLES, repeat=5)), ("1h", "1h")
    tweets: Iterator[Record] = ({"text": text} for text in cycle(real_texts(data())))
    strange: Iterator[Record] = ({"text": " ".join(islice(words, 80))} for _ in count())
    wide: Iterator[Record] = ({f"field{field}": next(words) for field in range(50)} for _ in count())
    measure("tweets", "posts", hourly, in_an_hour(tweets, 900_000))
    measure("posts of 80 words of their own", "posts", hourly, in_an_hour(strange, 40_000))
    measure("records of 50 values of their own", "records", hourly, in_an_hour(wide, 60_000))
    measure("hourly readings of 20,000 meters", "meters", ("28d", "1d"), series(20_000, 28 * 24, HOUR))
    measure("meters with one reading each", "meters", ("28d", "1d"), series(400_000, 1, HOUR))
    measure("daily prices of 8,000 tickers", "prices", ("730d", "730d"), series(8_000, 600, DAY))


if __name__ == "__main__":
    main()
