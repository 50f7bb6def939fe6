"""The recipes of docs/guides/querying.md, run as the page has them."""

import json
import os
import random
from collections import Counter
from datetime import timedelta
from zoneinfo import ZoneInfo

import duckdb
import pages
import pytest
from checker import START, synthetic_post
from runs import WINDOW

PAGE = (pages.ROOT / "docs/guides/querying.md").read_text()
ZONE = ZoneInfo("Europe/Zurich")


def recipes():
    """Each recipe's language and code, and what the block after it says that it prints."""
    blocks = pages.blocks(PAGE, r"(\w+)")
    return [(*block, blocks[at + 1][1]) for at, block in enumerate(blocks) if block[0] in ("sql", "python")]


def follow(language, code):
    """Prints what a user would see. Returns the rows of a query, or the variables of a program."""
    if language == "sql":
        print(str(duckdb.sql(code)).strip())
        return duckdb.sql(code).fetchall()
    exec(code, scope := {})
    return scope


def test_each_recipe_prints_what_the_page_shows(binary, tmp_path, monkeypatch, capsys):
    (tmp_path / "fitstream").symlink_to(binary)
    pages.run(pages.steps(PAGE), tmp_path, {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})
    monkeypatch.chdir(tmp_path / "work")
    for language, code, shown in recipes():
        follow(language, code)
        printed = capsys.readouterr().out
        assert pages.matches(shown, printed), printed


def load_meters(fitstream, chance, folder):
    """Forty days of files with cut days, late meters, repeats and corrections. Returns each hour's last value."""
    given, sent_until = {}, dict.fromkeys(("office", "school", "gym", "annexe"), 0)
    for day in range(1, 41):
        cut, lines = 24 * day - chance.choice((0, 0, 0, 12, 5)), {}
        for meter, sent in sent_until.items():
            if meter == "office" or chance.random() < 0.7 and (meter != "annexe" or day > 35):
                hours = range(max(0, sent - chance.choice((0, 0, 30, 900))), cut)
                lines |= {(meter, hour): given.get((meter, hour), chance.randrange(1, 40)) for hour in hours}
                sent_until[meter] = cut
        lines |= {key: chance.randrange(1, 40) for key in chance.sample(sorted(given), min(len(given), 2))}
        rows = [f"{meter},{START + timedelta(hours=hour)},{kwh}" for (meter, hour), kwh in lines.items()]
        (folder / "day.csv").write_text("\n".join(["meter,time,kwh", *rows]))
        fitstream("run", "--kind", "meters", "-i", "day.csv", "-o", "meters-out", "--set", f"timezone={ZONE}")
        given |= lines
    return given


def load_posts(fitstream, chance, folder):
    """Files that end inside a window and repeat the end of the one before. Returns each post's second."""
    seconds, until = sorted(chance.sample(range(4 * 3600), 3000)), 0
    files = []
    while until < len(seconds):
        first, until = max(0, until - chance.choice((0, 40))), until + chance.randrange(200, 600)
        files.append([*map(synthetic_post, seconds[first:until]), json.dumps({"id": f"no-text-{until}"})])
    for lines in files:
        (folder / "part.jsonl").write_text("\n".join(lines))
        fitstream("run", *WINDOW, "-i", "part.jsonl", "-o", "posts-out")
    return seconds, len(files)


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_daily_files_each_recipe_gives_the_inputs_own_sums(seed, fitstream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, by_meter, by_day, at_night = random.Random(seed), Counter(), Counter(), Counter()
    for (meter, hour), kwh in load_meters(fitstream, chance, tmp_path).items():
        by_meter[meter] += kwh
        at_night[meter] += kwh * ((START + timedelta(hours=hour)).astimezone(ZONE).hour < 6)
        by_day[(START + timedelta(hours=hour)).astimezone(ZONE).date()] += kwh
    seconds, broken = load_posts(fitstream, chance, tmp_path)

    _, largest, quarters, meters, nights, rejects, daily, words, energy = (follow(*recipe[:2]) for recipe in recipes())
    assert [posts for _, posts, _ in quarters] == list(Counter(second // 900 for second in seconds).values())
    counted = dict(duckdb.sql("select cluster_id, count(*) from posts where cluster_id not null group by 1").fetchall())
    assert [(id, rows) for id, _, rows, _ in largest] == sorted(counted.items(), key=lambda it: (-it[1], it[0]))[:5]
    assert set(words["words"]["cluster_id"]) >= counted.keys()
    assert [(reason, events) for reason, events, _ in rejects] == [("missing_field", broken)]
    assert {meter: kwh for meter, kwh, _, _ in meters} == by_meter
    assert {meter: kwh for meter, _, kwh in nights} == at_night
    assert dict(daily["daily"].select("local_date", "kwh").rows()) == pytest.approx(by_day)
    assert {row["entity"]: row["total_sum"] for row in energy["energy"].to_pylist()} == pytest.approx(by_meter)
