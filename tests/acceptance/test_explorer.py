"""Each job of the explorer on real data, with its figures held against SQL on the history tables."""

import csv
import re
from urllib.parse import parse_qsl, urlsplit

import pyarrow.parquet
import pytest
from playwright.sync_api import expect
from visitors import WAYS, number, serve

pytestmark = [pytest.mark.xdist_group("explorer"), pytest.mark.parametrize("way", WAYS)]

RUNS = {
    "boxing": ("posts", "posts/boxing-night.jsonl", "window.size=10m", "window.slide=2m", "timezone=America/New_York"),
    "campus": (
        "meters",
        "meters/campus-2019-2020.csv.gz",
        "window.slide=14d",
        "meters.price=0.24",
        "meters.currency=£",
    ),
    "market": ("prices", "prices/sp500-2015-2016-all.csv.gz", "window.slide=28d"),
}


@pytest.fixture(scope="module")
def explorers(binary, fitstream, data, tmp_path_factory):
    folder, served = tmp_path_factory.mktemp("explorer"), {}
    for name, (kind, file, *settings) in RUNS.items():
        fitstream("run", f"--kind={kind}", "-i", data / file, "-o", folder / name, *(f"--set={it}" for it in settings))
        served[name] = serve(binary, folder / name)
    yield served
    for explorer in served.values():
        explorer.stop()


@pytest.fixture
def visit(explorers, visitor, history, way):
    """A visitor at a view of an output, and a way to ask SQL of the same."""

    def open_view(name, query=""):
        user = visitor(explorers[name], way)
        user.open(query)
        return user, lambda sql: history(explorers[name].folder / name, sql)

    return open_view


def address(user):
    return dict(parse_qsl(urlsplit(user.page.url).query))


def between(start, end):
    return f"event_time >= '{start}' and event_time < '{end}'"


def largest(column, condition, count):
    counts = f"select {column}, count(*) from rows where {column} not null and {condition} group by 1"
    return f"{counts} order by 2 desc, 1 limit {count}"


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(keepends=True)))


def test_the_first_page_leads_from_a_story_to_a_topic_and_its_posts_and_back(visit):
    user, sql = visit("boxing")
    page, [(start,)] = user.page, sql("select max(window_start) from windows")
    assert user.title() == "Now" and user.ranking() == sql(largest("story_id", f"event_time >= '{start}'", 15))
    expect(page.locator(".ranking li:has(.sparkline):has(.badge)")).to_have_count(15)

    story = user.ranking()[0][0]
    user.use(page.locator(".ranking a").first)
    [(label, rows)] = sql(f"select label, row_count from stories where story_id = {story}")
    assert (user.title(), user.figure("Posts in all")) == (label, rows)
    assert user.ranking() == sql(largest("cluster_id", f"story_id = {story}", 8))

    topic = user.ranking()[0][0]
    user.use(page.locator(".ranking a").first)
    assert [(user.section("What sets it apart").get_by_role("link").all_text_contents(),)] == sql(
        f"select [it.name for it in features] from topics where cluster_id = {topic}"
    )
    user.follow("Earliest")
    user.follow("Show more", user.section("Posts"))
    texts = page.locator(".rows p").all_text_contents()
    stored = sql(f"select event_time, text from rows where cluster_id = {topic} order by 1")
    copies = sum(map(number, page.locator(".rows bdi", has_text=re.compile(r"^and \d+ cop")).all_text_contents()))
    assert len(texts) + copies == min(100, len(stored))
    assert texts[0] in {text for time, text in stored if time == stored[0][0]}
    assert sorted(
        pyarrow.parquet.read_table(user.export("Its posts of the period as Parquet"))["text"].to_pylist()
    ) == sorted(text for _, text in stored)

    shared = page.url
    for _ in range(3):
        page.go_back()
    expect(page.locator("h1")).to_have_text(label)
    assert address(user) == {"story": str(story)}
    page.go_forward()
    expect(page.locator(".lede")).to_contain_text(f"Topic {topic}")
    assert user.open(f"?{urlsplit(shared).query}").locator(".rows p").all_text_contents() == texts


def test_a_period_is_typed_selected_and_scrubbed_and_its_stories_follow(visit, way):
    user, sql = visit("boxing")
    page = user.page

    def chosen():
        condition = between(address(user)["from"], address(user)["to"])
        [(rows,)] = sql(f"select count(*) from rows where {condition}")
        expect(page.locator(".lede")).to_contain_text(f": {rows:,} posts")
        assert user.ranking() == sql(largest("story_id", condition, 20)) != []
        return address(user)["from"], address(user)["to"]

    user.follow("Stories")
    [(alerts, first)] = sql("select count(*), min(window_end) at time zone 'America/New_York' from alerts")
    expect(page.get_by_role("img", name=f"with {alerts} alerts marked")).to_be_visible()
    user.choose_dates(f"{first:%FT%H:%M}", f"{first.replace(minute=59):%FT%H:%M}")
    typed = chosen()
    assert typed[0] == sql("select strftime(min(window_end), '%Y-%m-%dT%H:%M:%SZ') from alerts")[0][0]

    if way == "keyboard":
        user.follow("Zoom in")
    else:
        with user.moving_on():
            user.drag(page.locator(".chart"), 0.4, 0.7)
    selected = chosen()
    assert typed[0] < selected[0] < selected[1] < typed[1]

    user.reach(page.get_by_label("Move through time"))
    with user.moving_on():
        page.keyboard.press("PageUp")
    assert chosen()[0] > selected[0]
    page.go_back()
    assert chosen() == selected

    user.follow("Topics")
    assert user.ranking() == sql(largest("cluster_id", between(*selected), 20))
    assert [
        (int(it["cluster_id"]), int(it["row_count"])) for it in read_csv(user.export("This list as CSV"))
    ] == user.ranking()


def test_an_alert_leads_to_its_story_which_one_viewer_mutes(visit):
    (user, sql), (other, _) = visit("boxing"), visit("boxing", "?view=stories")
    user.follow("Alerts")
    assert f": {sql('select count(*) from alerts')[0][0]} alerts" in user.lede()
    user.use(user.page.locator(".alerts a").first)
    story = int(address(user)["story"])
    assert (story,) in sql("select story_id from alerts where window_end = (select max(window_end) from alerts)")

    user.use(user.page.get_by_role("button", name="Mute"))
    user.open("?view=stories&top=1000")
    assert user.ranking() == sql(largest("story_id", f"story_id != {story}", 1000))
    expect(user.page.locator(f".alerts a[href='?story={story}']")).to_have_count(0)
    assert (
        len(read_csv(user.export("All posts of the period as CSV")))
        == sql(f"select count(*) from rows where story_id is distinct from {story}")[0][0]
    )
    other.open("?view=stories&top=1000")
    user.use(user.page.get_by_text("1 muted story"))
    user.use(user.page.get_by_role("button", name="Unmute"))
    assert user.ranking() == other.ranking() == sql(largest("story_id", "true", 1000))


def test_a_search_finds_posts_and_their_topics(visit):
    user, sql = visit("boxing")
    user.enter(user.page.get_by_role("searchbox"), '"Referee",')
    found = sql(r"select id from rows where regexp_matches(text, '(?i)\breferee\b')")
    assert f": {len(found)} posts found" in user.lede() and len(found) > 3
    assert {it.lower() for it in user.page.locator("mark").all_text_contents()} == {"referee"}
    assert sorted((it["id"],) for it in read_csv(user.export("All posts found as CSV"))) == sorted(found)
    user.use(user.section("Topics").get_by_role("link").first)
    assert "topic" in address(user)
    user.enter(user.page.get_by_role("searchbox"), "zanzibar")
    expect(user.page.get_by_text("No post of this period has all these words")).to_be_visible()


def test_two_periods_are_compared_by_their_shares(visit):
    user, sql = visit("boxing")
    user.follow("Compare")
    user.follow("15 minutes")
    [(end,)] = sql("select max(window_end) from windows")
    now, then = (
        f"count(*) filter (floor((epoch(timestamptz '{end}' - event_time) - 0.5) / 900) = {it})" for it in (0, 1)
    )
    rise = "b / sum(b) over () - a / sum(a) over ()"
    counts = f"select story_id, {then} as a, {now} as b, {rise} as rise from rows group by 1"
    for name, order in (("Rose", "desc"), ("Fell", "asc")):
        expected = sql(f"select a, b from ({counts}) where story_id not null order by rise {order}, story_id limit 3")
        shown = [number(it) for it in user.section(name).locator(".number").all_text_contents()]
        assert shown[:6] == [count for both in expected for count in both]


def test_the_fleet_leads_from_what_to_mend_to_a_meter_and_its_load(visit, way):
    user, sql = visit("campus")
    lately = "local_date > (select max(local_date) - 28 from rows)"
    [(total, avoidable)] = sql(f"select sum(total), sum(avoidable) from rows where {lately}")
    shown = [user.figure(name) for name in ("Used", "Avoidable", "Cost of the avoidable")]
    assert shown == pytest.approx([total, avoidable, 0.24 * avoidable], abs=0.5)
    waste = sql(f"select entity, round(sum(avoidable)) from rows where {lately} group by 1 order by 2 desc limit 3")
    assert [(it["Meter"], number(it["Avoidable"])) for it in user.table(user.section("Most avoidable"))[:3]] == waste
    rises = "select entity, round(amount_per_week) from changes where ended is null and entity not null order by 2 desc"
    worst = user.table(user.section("What to mend first"))[0]
    assert (worst["Meter"], number(worst["A week"])) in sql(f"{rises} limit 3")

    user.follow(worst["Meter"], user.section("What to mend first"))
    user.choose_dates("2020-03-01", "2020-04-30")
    days = f"entity = '{worst['Meter']}' and local_date between '2020-03-01' and '2020-04-30'"
    [(total, peak)] = sql(f"select sum(total), max(list_max(slot_amounts)) from rows where {days}")
    assert [user.figure("Used"), user.figure("Peak")] == pytest.approx([total, peak], abs=0.5)
    curve = user.section("Load curve")
    expect(curve).to_contain_text("17 Apr 2020 to 30 Apr 2020")
    user.follow("Earlier", curve)
    user.follow("Zoom out", curve)
    expect(curve).to_contain_text("27 Mar 2020 to 23 Apr 2020")
    if way != "keyboard":
        user.use(user.section("Heat map").locator(".chart"))
        expect(curve).to_contain_text(re.compile(r"2\d Mar 2020 to \d+ (Mar|Apr) 2020"))
        with user.moving_on():
            user.drag(curve.locator(".chart"), 0.15, 0.3, height=0.94)
        assert re.fullmatch(r"2020-03-0\d_2020-03-\d\d", address(user)["zoom"])
    assert len(read_csv(user.export("Its days of the period as CSV"))) == 61


def test_changes_segments_and_all_meters_are_listed_sorted_and_searched(visit):
    user, sql = visit("campus")
    user.follow("Changes")
    user.follow("Still lasting")
    is_seen = "last_window + interval 28 days > (select max(window_end) from windows)"
    [(lasting, unseen)] = sql(
        f"select count(*) filter ({is_seen}), count(*) filter (not {is_seen}) from changes where ended is null"
    )
    assert f": {lasting} changes" in user.lede() and unseen > 0

    user.follow("Schedules")
    sizes = sql("select size from timeline where window_end = (select max(window_end) from windows) order by 1 desc")
    assert [(number(it),) for it in user.section("Schedules").locator("li small").all_text_contents()] == sizes[:12]
    user.use(user.section("Segments").get_by_role("link").first)
    assert [(number(user.lede()),)] == sql(f"select count(*) from meters where segment_id = {address(user)['segment']}")

    user.follow("Show all")
    user.follow("Peak load")
    by_peak = sql("select entity, peak_load from meters where peak_load not null order by 2 desc, 1")
    user.follow("Next page")
    assert [number(it["Peak load"]) for it in user.table()[:20]] == pytest.approx(
        [it for _, it in by_peak[50:70]], abs=0.05
    )
    assert [it["entity"] for it in read_csv(user.export("This list as CSV"))][: len(by_peak)] == [
        it for it, _ in by_peak
    ]
    user.follow("Peak load")
    assert number(user.table()[0]["Peak load"]) == pytest.approx(by_peak[-1][1], abs=0.05)
    user.enter(user.page.get_by_role("searchbox"), "11")
    assert (
        sorted((it,) for it in user.page.locator("td a").all_text_contents())
        == sql("select entity from meters where entity like '%11%' order by 1")
        != []
    )


def test_a_ticker_is_found_in_its_cluster_and_those_that_moved_are_listed(visit, explorers, tables):
    user, sql = visit("market")
    last = (
        "select size, 100 * (profile[-1] / profile[1] - 1) from timeline qualify window_end = max(window_end) over ()"
    )
    shown = [number(it[name]) for it in user.table() for name in ("Tickers", "Gain")]
    assert shown == pytest.approx([it for both in sql(f"{last} order by 2 desc") for it in both], abs=0.5)

    user.enter(user.page.get_by_role("searchbox"), "xom")
    user.use(user.page.locator("td a").first)
    own = sql("select a.id from rows a join rows b using (cluster_id, last_window) where b.id = 'XOM' order by 1")
    assert sorted((it,) for it in user.section("Tickers").locator("li").all_text_contents()) == own

    user.follow("Who moved")
    user.follow("Earlier window")
    moved = read_csv(user.export("This list as CSV"))
    assert number(user.lede()) == sum(len(it["Tickers"].split(", ")) for it in user.table()) > 0
    ticker, snapshots = user.table()[0]["Tickers"].split(", ")[0], tables(explorers["market"].folder / "market")
    course = snapshots.sql(f"select cluster_id from members where id = '{ticker}' order by window_end desc").fetchall()
    assert [(int(moved[0]["to"]),), (int(moved[0]["from"]),)] == course[1:3]
