"""The explorer on large outputs, and what ten viewers do to a run. See docs/methods/performance.md.

    python benches/explorer.py FOLDER [posts] [meters] [viewers]

The outputs are made in FOLDER, unless they are there already.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import history
from timing import seconds
from volume import real_texts

ROUNDS, VIEWERS, SLIDES = 11, 10, 40
METERS, METER_DAYS = 10_000, 364
BINARY, DATA = os.environ.get("FITSTREAM_BIN", "target/release/fitstream"), Path(os.environ["FITSTREAM_DATA"])
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# The requests of each view, as its page makes them.
Views = dict[str, list[str]]


def ask(url: str, question: str) -> Any:
    with OPENER.open(f"{url}api/{question}") as answer:
        return json.load(answer)


def view(url: str, questions: list[str]) -> float:
    """The seconds until all have been answered. A browser asks them at once."""
    with ThreadPoolExecutor(len(questions)) as pool:
        return seconds(lambda: list(pool.map(lambda question: ask(url, question), questions)))


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    with tempfile.NamedTemporaryFile("r") as log:
        child = subprocess.Popen([BINARY, *arguments], stdin=subprocess.PIPE, stdout=log, stderr=log)
        try:
            while not (url := re.search(r"http://127\.0\.0\.1:\d+/", Path(log.name).read_text())):
                assert child.poll() is None, Path(log.name).read_text()
                time.sleep(0.01)
            yield url[0], child
        finally:
            child.terminate()
            child.wait()


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def views_of_posts(url: str, chance: random.Random) -> Views:
    """Each call gives other periods, stories and words, so that no answer is asked for twice."""
    output = ask(url, "status")["output"]
    end = datetime.fromisoformat(output["to"]) - timedelta(minutes=5 * chance.randrange(50 * 288))
    hour, day, week, month = (f"from={stamp(end - timedelta(hours=it))}&to={stamp(end)}" for it in (0.5, 24, 168, 720))
    lately, whole = f"from={stamp(end - timedelta(hours=6))}&to={stamp(end)}", f"top={chance.randrange(15, 25)}"
    pool = ask(url, f"topics?{day}&top=50")["ranked"]
    topic, word = chance.choice(pool), re.findall("[a-z]{4,}|$", chance.choice(pool)["label"])[0] or history.WORD

    def page_of(path: str, subject: str) -> list[str]:
        life = ask(url, f"{path}?{subject}")
        own = f"{subject}&from={life['from']}&to={life['to']}"
        return [
            f"{path}?{subject}",
            f"rows?{own}&order=typical",
            *(f"{it}?{own}" for it in ("timeline", "alerts", "topics")),
        ]

    periods = {"a day": day, "a week": week, "30 days": month, "90 days": whole}
    return {
        "now": [f"stories?{hour}", f"timeline?{lately}", f"alerts?{lately}&top=40"],
        **{
            f"stories of {name}": [f"{path}?{it}" for path in ("stories", "timeline", "alerts")]
            for name, it in periods.items()
        },
        "alerts of a week": [f"alerts?{week}&top=30", f"timeline?{week}"],
        "a story": page_of("story", f"story={topic['story_id']}"),
        "a topic": page_of("topic", f"cluster={topic['cluster_id']}"),
        "two days compared": [f"compare?{day}"],
        "two weeks compared": [f"compare?{week}"],
        "search, first results": [f"search?words={word}&quick=true"],
        "search of 90 days": [f"search?words={word}"],
    }


def views_of_meters(url: str, chance: random.Random) -> Views:
    meter, skip = f"m{chance.randrange(METERS):05}", 50 * chance.randrange(10)
    end = datetime.fromisoformat(ask(url, "status")["output"]["to"])
    earlier = end - timedelta(days=chance.randrange(1, 300))
    return {
        "the fleet": [f"fleet?from={stamp(end - timedelta(days=28))}&top=8"],
        "the fleet in another four weeks": [
            f"fleet?from={stamp(earlier - timedelta(days=28))}&to={stamp(earlier)}&top=8"
        ],
        "the fleet's year": ["fleet?top=8"],
        "changes": [f"changes?top=50&skip={skip}"],
        "schedules and segments": ["clusters?top=12", "segments?top=12"],
        "meters, sorted": [
            f"meters?top=50&skip={skip}&sort={chance.choice(['entity', 'peak_load', 'total_per_week'])}"
        ],
        "meters, searched": [f"meters?top=50&words={meter[-3:]}"],
        "a meter's year": [f"meter?meter={meter}"],
    }


def make_meters(output: Path) -> None:
    """Synthetic meters: each is one of the campus's real buildings, times a factor."""
    database, file = duckdb.connect(), output.with_name("readings.parquet")
    campus = f"select meter_id as meter, timestamp as time, kwh from '{DATA}/meters/campus-2019-2020.csv.gz'"
    database.sql(campus).to_table("campus")
    whole = "select meter from campus where year(time) = 2019 group by 1 having count(*) = 8760"
    database.sql(
        f"create table buildings as select meter, row_number() over (order by meter) - 1 as place from ({whole})"
    )
    for first in range(0, METER_DAYS, 28):
        readings = f"""select printf('m%05d', n) as meter, time, round(kwh * (0.5 + n / {METERS}), 2) as kwh
            from range({METERS}) numbers(n) join buildings on place = n % (select count(*) from buildings)
            join campus using (meter) where dayofyear(time) - {first} between 1 and 28 and year(time) = 2019"""
        database.sql(readings).write_parquet(str(file))
        command = [
            BINARY,
            "run",
            "--kind=meters",
            "--input",
            str(file),
            "--output",
            str(output),
            "--set=window.slide=7d",
        ]
        subprocess.run([*command, "--set=meters.price=0.24"], check=True, capture_output=True)
    file.unlink()


def time_views(output: Path, views_of: Callable[[str, random.Random], Views]) -> None:
    """The questions are chosen with one server, and timed on another, which has been asked nothing."""
    command = ("serve", str(output), "--listen=0")
    with serving(*command) as (url, _):
        rounds = [views_of(url, random.Random(at)) for at in range(ROUNDS)]
    print(f"{output.name}: the first answer of a new server, and the median and the slowest of {ROUNDS}")
    with serving(*command) as (url, _):
        times = [{name: 1000 * view(url, questions) for name, questions in views.items()} for views in rounds]
    for name, questions in rounds[0].items():
        with serving(*command) as (url, _):
            first, own = 1000 * view(url, questions), [it[name] for it in times]
        print(f"  {name:32} {first:6.0f} ms {statistics.median(own):6.0f} ms {max(own):6.0f} ms", flush=True)


def time_windows(output: Path, viewers: int) -> list[float]:
    """A run carries on a copy of the 90 days. Each second it gets a slide of posts, which closes a window.

    Each viewer opens a view, and the next after a second.
    """
    texts, stop, delays = real_texts(DATA), threading.Event(), []
    start, step = history.START + timedelta(days=history.DAYS + 1), timedelta(days=1) / history.POSTS_A_DAY
    posts = history.POSTS_A_DAY // 288
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        shutil.copytree(output, Path(scratch) / "out", copy_function=os.link)
        settings = (*history.SETTINGS, "metrics.listen=0", "window.idle=1h", "window.lateness=0s")
        command = ("run", "--kind=posts", "--input=-", "--follow", f"--output={scratch}/out")
        with serving(*command, *(f"--set={it}" for it in settings)) as (url, run), ThreadPoolExecutor(VIEWERS) as pool:

            def published() -> float:
                metrics = OPENER.open(f"{url}metrics").read().decode()
                return float([0, *re.findall(r"^fitstream_latest_window_end_seconds (\S+)", metrics, re.MULTILINE)][-1])

            def browse(chance: random.Random) -> None:
                while not stop.is_set():
                    for questions in chance.sample(list(views_of_posts(url, chance).values()), 6):
                        if not stop.wait(1):
                            view(url, ["status", *questions])

            browsing = [pool.submit(browse, random.Random(at)) for at in range(viewers)]
            try:
                for slide in range(SLIDES):
                    # A run's clock is the median of its last hundred posts.
                    numbers = range(slide * posts + 100, (slide + 1) * posts + 100)
                    lines = (
                        json.dumps({"id": f"new-{n}", "time": stamp(start + n * step), "text": texts[n]})
                        for n in numbers
                    )
                    batch, end = "".join(f"{line}\n" for line in lines).encode(), start + (slide + 1) * posts * step
                    assert run.stdin
                    sent = time.perf_counter()
                    run.stdin.write(batch)
                    run.stdin.flush()
                    while published() < end.timestamp():
                        assert time.perf_counter() - sent < 60, "no window has come"
                        time.sleep(0.002)
                    delays.append(time.perf_counter() - sent)
                    time.sleep(max(1 - delays[-1], 0))
            finally:
                stop.set()
            for viewer in browsing:
                viewer.result()
    # The first waits for the run to start.
    return delays[1:]


def main() -> None:
    folder, parts = Path(sys.argv[1]), sys.argv[2:] or ["posts", "meters", "viewers"]
    folder.mkdir(exist_ok=True)
    if not (folder / "posts").exists() and parts != ["meters"]:
        history.feed(BINARY, DATA, folder / "posts", is_live=False)
    if "posts" in parts:
        time_views(folder / "posts", views_of_posts)
    if "meters" in parts:
        if not (folder / "meters").exists():
            make_meters(folder / "meters")
        time_views(folder / "meters", views_of_meters)
    for viewers in (0, VIEWERS) if "viewers" in parts else ():
        delays = [1000 * it for it in time_windows(folder / "posts", viewers)]
        print(f"{viewers} viewers: a window takes {statistics.median(delays):.0f} ms, and at most {max(delays):.0f} ms")


if __name__ == "__main__":
    main()
