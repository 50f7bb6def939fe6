"""Prices on the S&P 500, against results computed with SciPy."""

import csv
import gzip
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet


def sim(these, those):
    return sum(max(2 * len(a & b) / (len(a) + len(b)) for b in those) for a in these) / len(these)


def groups(pairs):
    found = defaultdict(set)
    for ticker, group in pairs:
        found[group].add(ticker)
    return list(found.values())


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file))


def test_every_pipeline_gives_the_expected_similarities(fitstream, data, tmp_path):
    labels = {row["ticker"]: row for row in rows(data / "prices/sp500-labels.csv")}

    def error(numbered):
        number, row = numbered
        settings = {
            "window.size": "all",
            "series.representation": row["representation"],
            "series.normalisation": row["normalisation"],
            "series.reduction": "none" if row["reduction"] == "none" else f"{row['reduction']}:{row['param']}",
            "cluster.linkage": row["linkage"],
            "cluster.count": row["k"],
        }
        options = [f"--set={key}={value}" for key, value in settings.items()]
        output = tmp_path / str(number)
        fitstream("run", "--kind", "prices", "-i", data / "prices/sp500-2016.csv.gz", "-o", output, *options)
        members = pyarrow.parquet.read_table(output / "members", columns=["id", "cluster_id"]).to_pylist()
        found = groups((member["id"], member["cluster_id"]) for member in members)
        truth = groups((member["id"], labels[member["id"]][row["truth"]]) for member in members)
        errors = sim(truth, found) - float(row["sim_truth_found"]), sim(found, truth) - float(row["sim_found_truth"])
        return max(map(abs, errors))

    expected = rows(data / "prices/sp500-2016-expected.csv")
    assert len(expected) == 168
    with ThreadPoolExecutor(2) as pool:
        errors = list(pool.map(error, enumerate(expected)))
    assert [row for row, error in zip(expected, errors, strict=True) if error > 0.001] == []


def test_a_ticker_is_clustered_when_it_has_four_fifths_of_the_days(fitstream, tables, data, tmp_path):
    prices = data / "prices/sp500-2015-2016-all.csv.gz"
    fitstream("run", "--kind", "prices", "-i", prices, "-o", tmp_path)
    verdicts = tables(tmp_path).sql(f"""
        with held as (from windows join '{prices}' on date >= window_start and date < window_end and open > 0),
        days as (select window_end, count(distinct date) as days from held group by all),
        own as (select window_end, ticker as id, count(*) as own from held group by all)
        select distinct 5 * own >= 4 * days, cluster_id is not null, reason
        from own join days using (window_end) full join members using (window_end, id)
    """)
    assert set(verdicts.fetchall()) == {(True, True, None), (False, False, "too_little_data")}
