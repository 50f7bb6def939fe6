"""Reports of real data, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

RUNS = {
    "boxing": ("posts", "posts/boxing-night.jsonl", "--set", "window.size=10m", "--set", "window.slide=2m"),
    "headlines": ("posts", "posts/ja-headlines.jsonl", "--set", "window.size=all"),
    "campus": ("meters", "meters/campus-spring-2020.csv.gz"),
    "prices": ("prices", "prices/sp500-2015-2016-all.csv.gz"),
}
DESKTOP, PHONE = 1280, 360

OVERLAPPING_LABELS = """() => [...document.querySelectorAll('.plot, .lanes > .x-axis, .map')].flatMap(chart => {
    const labels = [...chart.querySelectorAll('b, .unit, .tag')].filter(label => label.checkVisibility());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return labels.flatMap((a, at) => labels.slice(at + 1)
        .filter(b => meet(a.getBoundingClientRect(), b.getBoundingClientRect()))
        .map(b => [a.textContent, b.textContent]));
})"""
# For each link to a cluster that is drawn in a colour: that colour, and the colour of the card that it leads to.
LINK_COLOURS = """() => [...document.querySelectorAll('a[href^="#cluster-"]')].map(link =>
    [link.querySelector('path') ?? link, document.querySelector(link.getAttribute('href'))]
        .map(element => getComputedStyle(element).getPropertyValue('--c'))).filter(([own]) => own)"""


@pytest.fixture(scope="module")
def reports(fitstream, data, tmp_path_factory):
    """Each run's page. Its output is the folder of the same name."""
    folder = tmp_path_factory.mktemp("reports")
    for name, (kind, file, *more) in RUNS.items():
        fitstream("run", "--kind", kind, "--input", data / file, "--output", folder / name, *more)
        fitstream("report", folder / name, "--html", folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in RUNS}


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards asserts that it logged nothing and asked for nothing else."""
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def open_file(path, width=DESKTOP):
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert not complaints


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("name", RUNS)
def test_a_click_leads_from_the_first_screen_to_a_cluster(reports, visit, name, width):
    page = visit(reports[name], width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(OVERLAPPING_LABELS) == []
    colours = page.evaluate(LINK_COLOURS)
    assert len(colours) > 10 and all(own == card for own, card in colours)

    link = page.locator("a.cluster[href]").first
    if name == "campus":
        expect(page.get_by_role("heading", name="What to mend first")).to_be_in_viewport()
        link.scroll_into_view_if_needed()
    expect(link).to_be_in_viewport()
    card = page.locator(link.get_attribute("href"))
    expect(card).not_to_be_in_viewport()
    link.click()
    expect(card).to_be_in_viewport()
    assert card.locator("h3").inner_text() == link.inner_text()


def test_the_calendar_switches_from_schedules_to_energy(reports, visit):
    page = visit(reports["campus"])
    expect(page.get_by_label("Each day's energy")).to_be_hidden()
    page.get_by_label("energy against").check()
    expect(page.get_by_label("Each day's energy")).to_be_visible()
    expect(page.get_by_label("Each day's schedule")).to_be_hidden()


def test_totals_are_those_of_the_input(reports, visit, tables, data):
    database = tables(reports["campus"].with_suffix(""))
    (kwh,) = database.sql(f"select sum(kwh) from '{data / RUNS['campus'][1]}'").fetchall()[0]
    figures = visit(reports["campus"]).locator("article > .figures").inner_text().split()
    assert figures[:2] == [f"{kwh / 1e3:,.0f}", "MWh"] and f"{60 * 112:,}" in figures
    assert "<dd>12,118</dd>" in reports["boxing"].read_text()


def test_a_script_in_a_post_is_shown_and_not_run(fitstream, visit, tmp_path):
    hostile = "=1+1 </style><script>alert(1)</script><img src=missing.png onerror=alert(2)>"
    texts = [f"ferry harbour storm {hostile}", "comet telescope orbit"] * 20
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    fitstream("run", "--kind", "posts", "--input", "in.jsonl", "--set", "window.size=all", cwd=tmp_path)
    fitstream("report", "out", "--html", "report.html", cwd=tmp_path)
    page = visit(tmp_path / "report.html")
    expect(page.locator("blockquote", has_text=hostile)).to_be_visible()
    assert page.locator("script, img").count() == 0


def test_a_thousand_windows_stay_under_5_mb_and_say_what_is_left_out(fitstream, data, tables, visit, tmp_path):
    output, report = tmp_path / "out", tmp_path / "report.html"
    window = ("--set", "window.size=1m", "--set", "window.slide=4s")
    fitstream("run", "--kind", "posts", "--input", data / RUNS["boxing"][1], "--output", output, *window)
    (windows,) = tables(output).sql("select count(*) from windows").fetchall()[0]
    fitstream("report", output, "--html", report)
    assert windows >= 1000 and report.stat().st_size < 5_000_000
    left_out = visit(report).locator("#left-out").inner_text()
    assert f"of {windows:,} windows" in left_out and "topics of the period" in left_out
