"""The presets for the FITS paper's two experiments. The classrooms are synthetic."""

import datetime
import itertools
import random
from pathlib import Path

import pytest

CONFIG = Path(__file__).parents[2] / "config"


def test_the_tweets_preset_narrows_to_a_core_and_clusters_only_that(fitstream, tables, data, tmp_path):
    with open(data / "posts/crisis-events.jsonl", "rb") as posts:
        (tmp_path / "tweets.jsonl").write_bytes(b"".join(itertools.islice(posts, 24142)))
    fitstream("run", CONFIG / "paper-tweets.toml", "-i", tmp_path / "tweets.jsonl", "-o", tmp_path / "out")
    database = tables(tmp_path / "out")
    (first, second, third), clusters = database.sql("select rounds, cluster_count from windows").fetchall()[0]
    assert [first["columns"], second["rows"], third["columns"]] == pytest.approx([1240, 10738, 793], rel=0.2)
    assert 100 <= clusters <= 600
    places = database.sql("select distinct role, reason, x is not null and y is not null from members").fetchall()
    assert {("core", None, True), ("unassigned", "outside_core", False)} <= set(places)
    assert "assigned" not in {role for role, *_ in places}


@pytest.mark.parametrize(("seed", "noise"), [(1, 0.02), (2, 0.05), (3, 0.08)])
def test_the_classrooms_preset_keeps_a_few_slots_and_finds_three_habits(fitstream, tables, tmp_path, seed, noise):
    draw = random.Random(seed)
    first_on = {"always on": 0, "off (base load)": 19, "on 10:30–18:30": 3}
    lines = ["room,date,habit," + ",".join(f"{9 + slot // 2:02}:{slot % 2 * 30:02}" for slot in range(19))]
    for room, day in itertools.product(range(62), range(61)):
        habit = draw.choices(list(first_on), [0.35, 0.3, 0.35])[0]
        states = [(slot >= first_on[habit]) != (draw.random() < noise) for slot in range(19)]
        kwh = ",".join(f"{draw.uniform(0.8, 1.2) * (1.5 if on else 0.1):.3f}" for on in states)
        lines.append(f"r{room},{datetime.date(2019, 6, 1) + datetime.timedelta(day)},{habit},{kwh}")
    (tmp_path / "rooms.csv").write_text("\n".join(lines))
    preset = CONFIG / "paper-classrooms.toml"
    fitstream("run", preset, "-i", tmp_path / "rooms.csv", "-o", tmp_path / "out", "--set", "output.keep=habit")

    database = tables(tmp_path / "out")
    rows, rounds = database.sql("select row_count, rounds from windows").fetchall()[0]
    assert rows == 3782 and 2 <= rounds[0]["columns"] <= 6
    named = (
        "select avg((label is not distinct from kept['habit'])::int) from members left join clusters using (cluster_id)"
    )
    assert database.sql(named).fetchall()[0][0] >= 1 - 3 * noise
    largest = database.sql("select label from clusters order by size desc limit 3").fetchall()
    assert {label for (label,) in largest} == set(first_on)
