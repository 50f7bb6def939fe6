"""The explorer as time passes and things go wrong. The data is synthetic."""

import json
import subprocess

import pytest
from checker import synthetic_post
from playwright.sync_api import expect
from runs import WINDOW
from servers import free_port
from visitors import WAYS, Explorer, serve

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>{a|b}\"'&amp;"
TOKEN = "0123456789abcdef"


def write_posts(path, minutes):
    path.write_text("".join(synthetic_post(second) + "\n" for second in range(60 * minutes[0], 60 * minutes[1], 3)))


def without_failed_requests(user):
    """Chromium itself logs each request that is refused."""
    assert user.complaints
    user.complaints[:] = [it for it in user.complaints if not it.startswith("Failed to load resource")]


def test_a_new_story_and_its_alert_arrive_in_the_live_demo_and_move_nothing_that_is_read(binary, visitor, tmp_path):
    with Explorer([binary, "demo", "--live", "--listen", "0"], tmp_path, "demo") as demo:
        watcher, reader = visitor(demo), visitor(demo, "phone")
        for user in (watcher, reader):
            user.open()
            expect(user.page.locator(".ranking")).to_contain_text("storm")
        page = watcher.page
        page.evaluate("window.isTheSamePage = true")
        expect(page.get_by_role("region", name="Health")).to_contain_text("Live")
        expect(page.get_by_role("region", name="Health")).to_contain_text("Lag ")
        assert "comet" not in page.locator("main").inner_text().lower()
        reader.page.locator(".ranking").scroll_into_view_if_needed()
        read = reader.page.locator("main").inner_text(), reader.page.locator(".ranking").bounding_box()

        expect(watcher.section("Breaking").get_by_role("link", name="comet")).to_be_visible(timeout=120_000)
        expect(page.locator(".ranking").get_by_role("link", name="comet").first).to_be_visible()
        assert page.title().startswith("(!)") and page.evaluate("window.isTheSamePage")

        alert = reader.page.get_by_role("link", name="New alert").filter(has_text="comet")
        expect(alert).to_be_in_viewport()
        assert (reader.page.locator("main").inner_text(), reader.page.locator(".ranking").bounding_box()) == read
        reader.use(reader.page.get_by_role("button", name="Show new results"))
        expect(reader.page.locator(".ranking")).to_contain_text("comet")
        reader.use(alert)
        expect(reader.section("Posts")).to_contain_text("comet", ignore_case=True)
        for user in (watcher, reader):
            user.page.close()
        demo.stop()


@pytest.mark.parametrize("way", WAYS)
def test_a_run_without_a_window_says_so_and_then_shows_its_first_and_its_rejects(binary, visitor, tmp_path, way):
    command = [binary, "run", *WINDOW, "--input=-", "--follow", "--set=metrics.listen=0", "--set=window.idle=1s"]
    with Explorer(command, tmp_path, "run", stdin=subprocess.PIPE) as run:
        user = visitor(run, way)
        user.open()
        assert user.title() == "Waiting for the first window"
        write_posts(tmp_path / "in.jsonl", (0, 40))
        run.child.stdin.write((tmp_path / "in.jsonl").read_bytes() + b'{"text": \n')
        run.child.stdin.flush()
        expect(user.page.locator(".ranking li").first).to_be_visible()
        health = user.section("Health")
        expect(health).to_contain_text("Last window 1 Mar 2024")
        user.use(health.get_by_role("button", name="1 rejected"))
        expect(health.get_by_role("listitem")).to_contain_text("1 malformed, such as: ")
        user.page.close()


def test_a_page_outlasts_its_server_and_a_pause_holds_it(binary, fitstream, visitor, tmp_path):
    def add(minutes):
        write_posts(tmp_path / f"{minutes[0]}.jsonl", minutes)
        fitstream("run", *WINDOW, "--input", f"{minutes[0]}.jsonl", cwd=tmp_path)

    add((0, 60))
    with serve(binary, tmp_path / "out", free_port()) as server:
        user = visitor(server)
        page = user.open("?view=stories")
        server.kill()
        expect(user.section("Health")).to_contain_text("Disconnected, trying again")
        assert "1,200 posts" in user.lede()
        user.follow("Topics")
        assert user.title() == "This view could not be loaded"
        server.start()
        expect(page.locator("h1")).to_have_text("Topics")

        user.use(page.get_by_role("button", name="Pause"))
        add((120, 150))
        expect(page.get_by_role("button", name="Show new results")).to_be_visible()
        assert "1,200 posts" in user.lede()
        user.use(page.get_by_role("button", name="Resume"))
        expect(page.locator(".lede")).to_contain_text("1,800 posts")

        held = []
        page.route("**/api/stories*", lambda route: held.append(route))
        page.get_by_role("link", name="Now").click()
        expect(page.get_by_text("Loading…", exact=True)).to_be_visible()
        page.unroute("**/api/stories*")
        for query, words in {
            "?story=999": "this output has no story 999",
            "?view=fleet": 'an output of posts has no view "fleet"',
            "?view=stories&from=soon": "from and to must be dates or times",
            "?view=stories&from=2024-03-01T01:10&to=2024-03-01T01:20": "This period has no posts",
        }.items():
            expect(user.open(query).locator("main")).to_contain_text(words, ignore_case=True)
        page.close()
    without_failed_requests(user)


def test_a_token_is_asked_for_once_and_the_shared_address_then_opens(binary, fitstream, visitor, tmp_path):
    write_posts(tmp_path / "in.jsonl", (0, 30))
    fitstream("run", *WINDOW, "--input", "in.jsonl", cwd=tmp_path)
    with serve(binary, tmp_path / "out", environment={"FITSTREAM_EXPLORER__TOKEN": TOKEN}) as server:
        user = visitor(server, "keyboard")
        field = user.open("?story=1").get_by_label("Token", exact=True)
        user.enter(field, "wröng token")
        expect(field).to_have_js_property("validationMessage", "That is not the token.")
        field.fill(TOKEN)
        field.press("Enter")
        expect(user.page.locator(".lede")).to_have_text("Story 1")
        assert (
            user.page.evaluate("document.cookie") == ""
            and len(user.export("Its posts of the period as CSV").read_text()) > 1000
        )
        user.page.close()
    without_failed_requests(user)


def marked_up(kind):
    """Records with markup wherever a user's text can be, and the views that show it."""
    if kind == "posts":
        texts = [f"ferry harbour storm {MARKUP}", "comet telescope orbit"]
        more = [{"id": f"{MARKUP}{n}", "text": texts[n % 2]} for n in range(40)]
        return more, ["", "?story=1", "?topic=1", "?story=2", "?topic=2", "?view=search&words=ferry <img"]
    if kind == "records":
        more = [{"id": n, MARKUP: f"{n % 2}{MARKUP}", "colour": f"c{n % 2}", "size": f"s{n % 2}"} for n in range(40)]
        return more, ["", "?story=1", "?topic=1"]
    days = [f"2024-03-{day:02}" for day in range(1, 15)]
    if kind == "meters":
        hours = [(f"{day}T{hour:02}:00:00Z", 1 + 4 * (8 <= hour < 21)) for day in days for hour in range(24)]
        more = [{"meter": f"{MARKUP}{n}", "time": time, "kwh": kwh} for time, kwh in hours for n in range(4)]
        return more, ["", "?view=meters", "?view=schedules", "td a"]
    swings = [(day, n, (at * 7 % 5 - 2) * (1 if n % 2 else -1)) for at, day in enumerate(days) for n in range(20)]
    return [{"ticker": f"{MARKUP}{n}", "date": day, "price": 100 + swing} for day, n, swing in swings], ["", "td a"]


@pytest.mark.parametrize("kind", ["posts", "records", "meters", "prices"])
def test_markup_stays_text_under_a_strict_policy(binary, fitstream, visitor, tmp_path, kind):
    records, views = marked_up(kind)
    groups = [json.dumps(record | {"desk": f"{desk}{MARKUP}"}) for record in records for desk in "ab"]
    (tmp_path / "in.jsonl").write_text("\n".join(groups))
    fitstream("run", f"--kind={kind}", "--input=in.jsonl", "--set=window.size=all", "--set=group_by=desk", cwd=tmp_path)
    with serve(binary, tmp_path / "out") as server:
        user = visitor(server, "phone")
        for view in views:
            if view == "td a":
                user.use(user.open().locator(view).first)
            else:
                user.open(view)
            expect(user.page.locator("main")).to_contain_text(MARKUP)
            expect(user.page.locator("body img, body script")).to_have_count(0)
        user.page.get_by_label("Group").select_option(f"b{MARKUP}")
        user.enter(user.page.get_by_role("searchbox"), MARKUP)
        expect(user.page.locator("main")).to_contain_text(MARKUP)
        assert user.complaints == []
        attempt = "() => { try { document.body.innerHTML = '<b>'; } catch (error) { return error.name; } }"
        assert user.page.evaluate(attempt) == "TypeError"
        user.page.close()
    user.complaints[:] = [it for it in user.complaints if "TrustedHTML" not in it]


def test_periods_keep_their_hours_when_the_clocks_go_back(binary, fitstream, visitor, tmp_path):
    posts = (json.loads(synthetic_post(n)) | {"created_at": 1730505600 + 120 * n} for n in range(4 * 720))
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, posts)))
    settings = ["--set=timezone=America/New_York", "--set=window.size=6h", "--set=window.slide=6h"]
    fitstream("run", "--kind=posts", "--input=in.jsonl", *settings, cwd=tmp_path)
    with serve(binary, tmp_path / "out") as server:
        user = visitor(server)
        user.open("?view=stories&from=2024-11-04&to=2024-11-05")
        user.follow("Earlier")
        assert user.lede().startswith("3 Nov 2024: 750 posts")
        user.open("?view=stories&from=2024-11-03T05:30:00Z&to=2024-11-03T06:30:00Z")
        user.use(user.page.get_by_text("Dates", exact=True))
        user.use(user.page.get_by_role("button", name="Show", exact=True))
        assert user.lede().startswith("3 Nov 2024, 01:30 to 01:30, across a change of the clocks: 30 posts")
        user.open("?view=compare&from=2024-11-03T12:00&to=2024-11-03T18:00&before=1d")
        expect(user.page.locator("main")).to_contain_text("Then is 2 Nov 2024, 12:00 to 18:00")
        user.page.close()
