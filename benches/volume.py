"""Inputs of a million posts and of 10,000 meters, made from the real data."""

import csv
import gzip
import json
import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

TWEETS = (
    "trec-stream.jsonl.gz",
    "crisis-events.jsonl",
    "crisis-chatter.jsonl",
    "boxing-night.jsonl",
    "news-burst.jsonl",
)
START = datetime(2020, 2, 3)
FIRST_ID = 10**17
EVERYDAY_WORDS = 500
WORD = re.compile(r"[a-z]+", re.IGNORECASE)


def real_texts(data: Path) -> list[str]:
    files = ((data / "posts" / name).read_bytes() for name in TWEETS)
    plain = (gzip.decompress(file) if name.endswith(".gz") else file for name, file in zip(TWEETS, files, strict=True))
    return [json.loads(line)["text"] for file in plain for line in file.splitlines()]


def write_posts(path: Path, data: Path, count: int, distinct: bool) -> None:
    """The real tweets over and over, 20 a second, with fresh ids.

    Copies would be clustered only once. With `distinct`, each pass therefore shifts the letters of all but the
    everyday words, which gives it its own vocabulary and topics and leaves the lengths as they are.
    """
    texts = real_texts(data)
    uses = Counter(word.lower() for text in texts for word in WORD.findall(text))
    everyday = {word for word, _ in uses.most_common(EVERYDAY_WORDS)}
    lower = "abcdefghijklmnopqrstuvwxyz"
    with path.open("w") as file:
        for first in range(0, count, len(texts)):
            shift = first // len(texts) if distinct else 0
            shifted = lower[shift:] + lower[:shift]
            table = str.maketrans(lower + lower.upper(), shifted + shifted.upper())

            def respell(word: re.Match[str], table: dict[int, int] = table) -> str:
                return word[0] if word[0].lower() in everyday else word[0].translate(table)

            for number, text in zip(range(first, count), texts, strict=False):
                time = f"{START + timedelta(seconds=number // 20):%Y-%m-%dT%H:%M:%SZ}"
                text = WORD.sub(respell, text) if shift else text
                print(json.dumps({"id": str(FIRST_ID + number), "created_at": time, "text": text}), file=file)


def write_meters(path: Path, data: Path, meters: int, days: int, by_time: bool) -> None:
    """Each meter is a stretch of a campus building's hourly readings, scaled by a factor of its own."""
    buildings: dict[str, list[float]] = defaultdict(list)
    with gzip.open(data / "meters" / "campus-spring-2020.csv.gz", "rt") as source:
        for name, _, kwh in list(csv.reader(source))[1:]:
            buildings[name].append(float(kwh))
    loads, hours = list(buildings.values()), 24 * days
    times = [f"{START + timedelta(hours=hour):%Y-%m-%dT%H:%M:%S}" for hour in range(hours)]

    def line(meter: int, hour: int) -> str:
        load, skipped_weeks = loads[meter % len(loads)], meter // len(loads) % 12
        kwh = load[(168 * skipped_weeks + hour) % len(load)] * (1 + meter / meters)
        return f"meter-{meter:05d},{times[hour]},{kwh:.3f}\n"

    with path.open("w") as file:
        file.write("meter_id,timestamp,kwh\n")
        if by_time:
            file.writelines(line(meter, hour) for hour in range(hours) for meter in range(meters))
        else:
            file.writelines(line(meter, hour) for meter in range(meters) for hour in range(hours))
