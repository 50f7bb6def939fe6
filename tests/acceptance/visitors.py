"""The explorer of an output, and people who use it in Chromium: with a mouse, on a phone, or by keyboard."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect
from servers import Process

WAYS = {
    "mouse": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"},
    "keyboard": {"viewport": {"width": 1280, "height": 800}, "timezone_id": "Asia/Tokyo"},
}
MOST_TABS = 300
expect.set_options(timeout=60_000)


class Explorer(Process):
    @property
    def url(self):
        return self.until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", self.log()), pause=0.02)[0]


def serve(binary, output, port=0, environment=None):
    return Explorer([binary, "serve", output, "--listen", port], output.parent, f"serve-{output.name}", environment)


def number(text):
    return float(re.search(r"-?[\d,]*\d(\.\d+)?", text.replace("−", "-"))[0].replace(",", ""))


class Visitor:
    """`complaints` has what the browser has logged, and each request that went anywhere else."""

    def __init__(self, browser, url, way):
        self.url, self.way, self.complaints = url, way, []
        self.context = browser.new_context(**WAYS[way])
        self.page = page = self.context.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("dialog", lambda dialog: (self.complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(url) or self.complaints.append(request.url))

    def open(self, query=""):
        self.page.goto(self.url + query)
        return self.settled()

    def settled(self):
        """The view has come, its charts are drawn, and it is no wider than the screen."""
        expect(self.page.locator("main")).to_have_attribute("aria-busy", "false")
        expect(self.page.locator(".chart:not(:has(canvas))")).to_have_count(0)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WAYS[self.way]["viewport"]["width"]
        return self.page

    @contextmanager
    def moving_on(self):
        """For a drag, which changes the address only once it rests."""
        before = self.page.url
        yield
        expect(self.page).not_to_have_url(before)
        self.settled()

    def reach(self, control):
        """By keyboard, only Tab leads to a control."""
        if self.way != "keyboard":
            return control.focus()
        element = control.element_handle()
        for _ in range(MOST_TABS):
            if element.evaluate("it => it === document.activeElement"):
                return None
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not lead to {control}")

    def use(self, control):
        if self.way == "keyboard":
            self.reach(control)
            self.page.keyboard.press("Enter")
        elif self.way == "phone":
            control.tap()
        else:
            control.click()
        self.settled()

    def follow(self, name, within=None):
        self.use((within or self.page).get_by_role("link", name=name, exact=True).first)

    def enter(self, field, text):
        self.reach(field)
        field.fill(text)
        self.page.keyboard.press("Enter")
        self.settled()

    def choose_dates(self, start, end):
        self.use(self.page.get_by_text("Dates", exact=True))
        self.page.get_by_label("From", exact=True).fill(start)
        self.enter(self.page.get_by_label("To", exact=True), end)

    def drag(self, chart, start, end, height=0.4):
        chart.scroll_into_view_if_needed()
        box = chart.bounding_box()
        self.page.mouse.move(box["x"] + start * box["width"], box["y"] + height * box["height"])
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], box["y"] + height * box["height"], steps=4)
        self.page.mouse.up()

    def export(self, name):
        """The path of the file."""
        self.use(self.page.get_by_role("button", name="Export"))
        with self.page.expect_download() as download:
            self.follow(name)
        return download.value.path()

    def section(self, name):
        return self.page.get_by_role("region", name=name)

    def title(self):
        return self.page.locator("h1").inner_text()

    def lede(self):
        return self.page.locator(".lede").first.inner_text()

    def figure(self, name):
        return number(self.page.locator(".figures div", has_text=name).locator("dd").first.inner_text())

    def table(self, within=None):
        """Each row's cells, by the names of their columns."""
        cells = "row => Object.fromEntries([...row.cells].map(cell => [cell.dataset.name, cell.textContent]))"
        return (within or self.page).locator("tbody tr").evaluate_all(f"rows => rows.map({cells})")

    def ranking(self):
        """The id and the count of each story or topic."""
        parts = "it => [it.querySelector('a').getAttribute('href'), it.querySelector('.count').textContent]"
        listed = self.page.locator(".ranking li").evaluate_all(f"all => all.map({parts})")
        return [(int(re.search(r"(?:story|topic)=(\d+)", link)[1]), number(count)) for link, count in listed]
