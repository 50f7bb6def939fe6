"""Meters on the Cambridge campus archive, and on exports as utilities hand them out."""

import statistics

import pytest

WORKING_DAY = r"^on 0[6-9]:00–(1[6-9]|20):00$"


@pytest.fixture(scope="module")
def spring(fitstream, tables, data, tmp_path_factory):
    output = tmp_path_factory.mktemp("spring")
    fitstream("run", "--kind", "meters", "--input", data / "meters/campus-spring-2020.csv.gz", "--output", output)
    database = tables(output)
    database.sql("create view days as from members left join clusters using (window_end, cluster_id)")
    return database


def one(database, query):
    return database.sql(query).fetchall()[0][0]


def test_february_has_a_working_day_and_is_off_at_weekends(spring):
    labels = "from clusters where window_end = '2020-02-17'"
    assert one(spring, f"select count(*) {labels}") <= 12
    assert one(spring, f"select count(*) {labels} and regexp_matches(label, '{WORKING_DAY}')") >= 1
    off = "from days where window_end = '2020-02-17' and label = 'off (base load)'"
    assert one(spring, f"select avg((isodow(local_date) > 5)::int) {off}") >= 0.85


def test_the_lockdown_is_off(spring):
    query = "select count_if(label = 'off (base load)') / count(*) from days where window_end = '2020-05-04'"
    assert one(spring, query) >= 0.75


def test_days_keep_their_cluster_from_one_window_to_the_next(spring):
    shares = spring.sql("""
        select avg((a.cluster_id is not distinct from b.cluster_id)::int) from members a
        join members b on a.id = b.id and b.window_end = a.window_end + interval 1 day group by a.window_end
    """).fetchall()
    assert statistics.median(share for (share,) in shares) >= 0.95


def test_unusual_days_are_rare_in_february_and_common_as_the_lockdown_starts(spring):
    unusual = "select count_if(unusual) / count(*) from members where first_seen and local_date between "
    assert one(spring, unusual + "'2020-02-01' and '2020-02-29'") < 0.05
    assert one(spring, unusual + "'2020-03-23' and '2020-03-29'") > 0.5


def test_the_wide_file_gives_the_same_tables(spring, fitstream, data, tmp_path):
    fitstream("run", "--kind", "meters", "--input", data / "meters/campus-spring-2020-wide.csv", "--output", tmp_path)
    for table in ("windows", "clusters", "members", "features"):
        wide = f"'{tmp_path}/{table}/*/*.parquet'"
        assert one(spring, f"select count(*) from {wide}") == one(spring, f"select count(*) from {table}") > 0
        assert one(spring, f"select count(*) from (from {wide} except from {table})") == 0


@pytest.mark.parametrize(
    ("name", "settings", "kwh", "unknown"),
    [
        ("enedis_fr", ["timezone=Europe/Paris", "meters.unit=W", "meters.stamp=end"], 5830.467, False),
        (
            "fluvius_be",
            ["timezone=Europe/Brussels", "source.filter.Register=Offtake Day,Offtake Night"],
            1462.321,
            False,
        ),
        ("enel_it_wide", ["timezone=Europe/Rome"], 269.281, False),
        ("home_assistant", ["timezone=Europe/Amsterdam", "meters.cumulative=true"], 235.871, True),
    ],
)
def test_an_export_adds_up(fitstream, tables, data, tmp_path, name, settings, kwh, unknown):
    options = [part for setting in settings for part in ("--set", setting)]
    fitstream("run", "--kind", "meters", "-i", data / f"meters/exports/{name}.csv", "-o", tmp_path, *options)
    query = "select sum(total_kwh), sum(unknown_kwh) from members where first_seen"
    placed, unplaced = tables(tmp_path).sql(query).fetchall()[0]
    assert (unplaced > 0) == unknown
    assert placed + unplaced == pytest.approx(kwh, abs=0.001)
