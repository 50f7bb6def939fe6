"""The recipes of docs/guides/querying.md, run as the page has them."""

import os

import duckdb
import pages
import pytest

PAGE = (pages.ROOT / "docs/guides/querying.md").read_text()


def recipes(language):
    """Each recipe, and what the block after it says that it prints."""
    blocks = pages.blocks(PAGE, r"(\w+)")
    return [(code, blocks[at + 1][1]) for at, (its_language, code) in enumerate(blocks) if its_language == language]


@pytest.fixture(scope="module")
def folder(binary, tmp_path_factory):
    folder, commands = tmp_path_factory.mktemp("recipes"), tmp_path_factory.mktemp("bin")
    (commands / "fitstream").symlink_to(binary)
    pages.run(pages.steps(PAGE), folder, {"PATH": f"{commands}{os.pathsep}{os.environ['PATH']}"})
    return folder / "work"


@pytest.fixture
def truth(folder, tables, monkeypatch):
    """Figures that are reached without `first_seen`."""
    monkeypatch.chdir(folder)
    posts, meters = tables("posts-out"), tables("meters-out")
    days = "select distinct entity, local_date, total_kwh from members"
    latest = "select cluster_id, len(features) from clusters where window_end = (select max(window_end) from windows)"
    truth = {
        "posts": posts.sql("select sum(accepted) from intake").fetchall()[0][0],
        "rejected": posts.sql("select sum(rejected) from intake").fetchall()[0][0],
        "words": dict(posts.sql(f"{latest} order by size desc, cluster_id").fetchall()),
        "kwh": dict(meters.sql(f"select entity, sum(total_kwh) from ({days}) group by 1").fetchall()),
    }
    assert meters.sql("select sum(total_kwh) from members").fetchall()[0][0] > 10 * sum(truth["kwh"].values())
    return truth


def test_the_duckdb_recipes(truth):
    database = duckdb.connect()
    for query, shown in recipes("sql"):
        assert pages.matches(shown, str(database.sql(query)).strip()), database.sql(query)
    largest, quarters, energy, rejects = (database.sql(query).fetchall() for query, _ in recipes("sql"))
    assert [row[0] for row in largest] == list(truth["words"])[:5]
    assert sum(posts for _, posts, _ in quarters) == truth["posts"]
    assert {meter: kwh for meter, kwh, _ in energy} == pytest.approx(truth["kwh"], abs=0.5)
    assert sum(events for _, events, _ in rejects) == truth["rejected"] > 0


def test_the_polars_and_pyarrow_recipes(truth, capsys):
    daily, words, energy = scopes = [{} for _ in recipes("python")]
    for (recipe, shown), scope in zip(recipes("python"), scopes, strict=True):
        exec(recipe, scope)
        printed = capsys.readouterr().out
        assert pages.matches(shown, printed), printed
    assert daily["daily"]["kwh"].sum() == pytest.approx(sum(truth["kwh"].values()))
    assert dict(words["words"]["cluster_id"].value_counts().rows()) == truth["words"]
    by_meter = {row["entity"]: row["total_kwh_sum"] for row in energy["energy"].to_pylist()}
    assert by_meter == pytest.approx(truth["kwh"])
