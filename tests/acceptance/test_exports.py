"""Files in the shapes of real exports, each run with its kind and no other setting unless it needs one."""

from datetime import datetime

import duckdb
import pytest

WORKING_DAY = "0" * 8 + "1" * 10 + "0" * 6


@pytest.fixture
def run(fitstream, tables, data, tmp_path):
    def run(kind, name, *settings):
        options = [f"--set={setting}" for setting in settings]
        output = tmp_path / f"out-{name}"
        fitstream("run", "--kind", kind, "--input", data.parent / "inputs" / name, "--output", output, *options)
        found = tables(output)
        found.sql("create view last as from members where window_end = (select max(window_end) from members)")
        assert found.sql("select detail from rejects").fetchall() == []
        return found

    return run


@pytest.mark.parametrize(
    ("name", "settings", "first_id"),
    [
        ("reddit-submissions.jsonl", [], "s0"),
        ("reddit-removed.jsonl", [], "c0000"),
        ("reddit-long31.zst", [], "c0000"),
        ("x-archive-tweets.js", [], "1790000000000000000"),
        ("telegram-result.json", [], "1"),
        ("telegram-messages.jsonl", [], "1"),
        ("connect-posts.jsonl", [], "0"),
        ("connect-posts.jsonl", ["fields.text=payload.after.text"], "0"),
        ("connect-posts.jsonl", ["fields.text=payload.after.text", "source.layout=none"], "0"),
        ("twarc-newlines.csv", [], "1790000000000000000"),
        ("mastodon-markup.jsonl", [], "0"),
        ("korean.jsonl", [], "0"),
        ("turkish.jsonl", [], "0"),
        ("no-header.txt", ["source.columns=id,time,text"], "1000"),
    ],
)
def test_posts_make_three_topics_with_their_own_ids_and_times(run, name, settings, first_id):
    found = run("posts", name, *settings, "fits.rounds=[]")
    assert found.sql("select count(*) from last where cluster_id > 0 group by cluster_id").fetchall() == [(20,)] * 3
    first = found.sql("select id, event_time::timestamp from last where cluster_id > 0 order by 2 limit 1").fetchall()
    assert first == [(first_id, datetime(2024, 5, 14, 10))]
    words = dict(found.sql("select word, count(*) from (select unnest(features) word from last) group by 1").fetchall())
    assert not {"ndawn", "nwaves", "span", "href", "deleted", "removed", "kayisi"} & words.keys()
    assert words.get("kayısı") == (19 if name == "turkish.jsonl" else None)


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("esb-hdf-kw.csv", [22.8]),
        ("datadis.json", [22.8]),
        ("p1-two-tariffs.csv", [22.8]),
        ("nem12.csv", [22.8]),
        ("workbook.xlsx", [22.8]),
        ("lone-number.csv", [22.8]),
        ("column-per-meter.csv", [22.8, 45.6, 68.4]),
    ],
)
def test_meters_have_seven_working_days(run, name, totals):
    days = "select round(total_kwh, 6), slots, count(*), min(local_date)::varchar from last group by all order by all"
    assert run("meters", name).sql(days).fetchall() == [(total, WORKING_DAY, 7, "2024-05-13") for total in totals]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("yfinance-multi.csv", []),
        ("yfinance-single", []),
        ("yfinance-close-wide.csv", []),
        ("yahoo-per-ticker", []),
        ("prices-local-midnight.csv", []),
        ("stooq-intraday.txt", ["window.size=1d", "window.slide=1d"]),
        ("price-100x.csv", []),
    ],
)
def test_prices_make_the_two_clusters_and_the_index_of_the_plain_file(run, name, settings):
    found = run("prices", name, *settings)
    tickers = found.sql("select string_agg(entity[:3], ' ' order by entity) from last group by cluster_id order by 1")
    assert tickers.fetchall() == [("AAA AAB AAC AAD",), ("BBA BBB BBC BBD",)]
    assert found.sql("select sum(accepted) from intake").fetchall() == [(480,)]
    if not settings:
        index = "select profile[-1] from clusters where label like 'AA%' order by window_end desc limit 1"
        assert found.sql(index).fetchall() == [(pytest.approx(104.9, abs=0.1),)]
    flaws = found.sql("select entity, flaws from last where flaws is not null").fetchall()
    assert flaws == ([("AAB", "bad tick at 2024-02-22")] if name == "price-100x.csv" else [])


@pytest.mark.parametrize(
    ("name", "zone", "kwh"),
    [("fluvius_be", "Europe/Brussels", 1462.321), ("enedis_fr", "Europe/Paris", 5830.467)],
)
def test_a_utilitys_export_needs_only_its_time_zone(fitstream, data, tmp_path, name, zone, kwh):
    file = data / f"meters/exports/{name}.csv"
    fitstream("run", "--kind=meters", "--input", file, "--output", tmp_path, f"--set=timezone={zone}")
    fitstream("export", tmp_path, "--file", tmp_path / "days.parquet")
    assert duckdb.sql(f"select sum(imported) from '{tmp_path}/days.parquet'").fetchall() == [(pytest.approx(kwh),)]
