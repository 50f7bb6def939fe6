"""Meters on the Cambridge campus archive, and on exports as utilities hand them out."""

import re
import statistics
import sys
from pathlib import Path

import duckdb
import pytest
from deltalake import DeltaTable
from sklearn.metrics import adjusted_rand_score

sys.path.append(str(Path(__file__).parents[2] / "benches"))
import energy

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


def history(output):
    database = duckdb.connect()
    database.sql("set timezone = 'UTC'")
    for table in ("rows", "meters", "changes", "alerts"):
        database.register(table, DeltaTable(f"{output}/history/{table}").to_pyarrow_table(engine="datafusion"))
    return database


@pytest.mark.parametrize("name", ["campus-spring-2020", "campus-2019-2020"])
def test_the_lockdown_is_one_finding_and_makes_few_days_unusual(fitstream, data, tmp_path, name):
    fitstream("run", "--kind", "meters", "--input", data / f"meters/{name}.csv.gz", "--output", tmp_path)
    database, its_weeks = history(tmp_path), "between '2020-03-09' and '2020-04-05'"
    falls = database.sql(f"select kind from changes where amount_per_week < 0 and since {its_weeks}").fetchall()
    assert falls == [("fleet",)]
    assert one(database, f"select count(*) from alerts where entity is null and started_at {its_weeks}") == 1
    assert one(database, f"select avg(unusual::int) from rows where local_date {its_weeks}") < 0.1


@pytest.fixture(scope="module")
def campus(binary, data):
    return energy.Campus.read(binary, data / "meters/campus-2019-2020.csv.gz")


@pytest.mark.xdist_group("campus")
def test_planted_faults_are_listed_in_time_and_stay_listed(campus):
    faults = energy.planted_faults(campus, seed=101)
    assert faults.found.mean() >= 0.85
    assert faults[faults.found].open_nine_weeks.mean() >= 0.9


@pytest.mark.xdist_group("campus")
def test_untouched_buildings_have_few_changes_and_a_day_of_double_use_is_found(campus):
    assert energy.untouched_changes(campus).mean() <= 1.5
    assert energy.doubled_days(campus, seed=101).unusual.mean() >= 0.9


def test_homes_have_few_unusual_days_some_segments_and_one_implausible_meter(fitstream, data, tmp_path):
    fitstream("run", "--kind", "meters", "--input", data / "meters/swiss-homes.csv.gz", "--output", tmp_path)
    database = history(tmp_path)
    assert one(database, "select avg(unusual::int) from rows") <= 0.05
    assert 3 <= one(database, "select count(distinct segment_id) from meters") <= 12
    page = fitstream("report", tmp_path, "--html", "-")
    largest = one(database, "select arg_max(entity, total) from rows")
    assert re.findall(r"<bdi>(\w+)</bdi> is implausible", page) == [largest]
    assert "Use per meter rose 47%" in page
    assert f"<dd>{one(database, 'select sum(base) from rows') / 1000:.0f}\xa0MWh</dd><dt>base load" in page


def test_two_segments_follow_the_heating_and_use_out_of_hours_is_that_of_the_readings(fitstream, data, tmp_path):
    # The homes' times are in UTC. Clocks in Sao Paulo went forward at midnight on 4 November 2018.
    readings, zone = data / "meters/swiss-homes.csv.gz", "America/Sao_Paulo"
    for name, setting in (("two", "meters.segments=2"), ("zoned", f"timezone={zone}")):
        options = ["--set", setting, "--set", "meters.open=Mon-Sat 07:30-18:15"]
        fitstream("run", "--kind", "meters", "--input", readings, "--output", tmp_path / name, *options)
    heating = f"read_csv('{data}/meters/swiss-heating.csv', all_varchar = true)"
    pairs = history(tmp_path / "two").sql(f"select label, segment_id from meters join {heating} on meter_id = entity")
    assert adjusted_rand_score(*zip(*pairs.fetchall(), strict=True)) >= 0.35

    database = history(tmp_path / "zoned")
    database.sql(f"""
        create table expected as
        with local as (select meter_id::text as entity, timezone('{zone}', time) as at_, kwh from '{readings}')
        select entity, at_::date as local_date, sum(if(
            isodow(at_) < 7 and at_::time >= '07:30' and at_::time < '18:15', 0, greatest(kwh, 0)
        )) as closed from local group by all
    """)
    joined = "from rows full join expected using (entity, local_date)"
    assert one(database, f"select count(*) {joined} where abs(out_of_hours - closed) < 1e-5") == one(
        database, f"select count(*) {joined}"
    )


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


@pytest.mark.parametrize(
    ("name", "options", "amounts", "label"),
    [
        ("sdge-solar", [], [("kWh", 69.3, 98)], "on 18:00–22:00, exporting 09:00–16:00"),
        ("gas", [], [("m³", 159.6, 0)], "on 08:00–18:00"),
        ("gas-and-power", [], [("kWh", 159.6, 0), ("m³", 159.6, 0)], "on 08:00–18:00"),
        ("ha-power-on-change", ["--set", "meters.unit=W"], [("kWh", 28, 0)], "on 02:00–06:00"),
    ],
)
def test_solar_gas_and_logged_power(fitstream, tables, data, tmp_path, name, options, amounts, label):
    fitstream("run", "--kind", "meters", "-i", data.parent / f"inputs/{name}.csv", "-o", tmp_path, *options)
    query = "select unit, round(sum(imported), 3), round(sum(exported), 3) from rows group by unit order by unit"
    assert history(tmp_path).sql(query).fetchall() == amounts
    assert tables(tmp_path).sql("select distinct label from clusters").fetchall() == [(label,)]
