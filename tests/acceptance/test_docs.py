"""Every page's commands run as written, in order, in an empty folder, and print what the page shows."""

import os
import re
import tomllib

import pages
import pytest
from pages import ROOT
from servers import free_port

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", ROOT / "CHANGELOG.md", *MANUAL]
# The `sh` blocks of each page of the release, and its ready configurations.
RELEASED = ROOT / "tests/stored/docs-0.1.0"


def name(path):
    return str(path.relative_to(ROOT))


@pytest.fixture
def follow(binary, tmp_path, topic, request):
    """Runs steps beside the `config` folder of `home`, and compares what they print."""

    def run(steps, home):
        commands = "\n".join(step.command for step in steps)
        (tmp_path / "work").mkdir()
        (tmp_path / "work/config").symlink_to(home / "config")
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/fitstream").symlink_to(binary)
        environment = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
        if "--model" in commands:
            # The hub's cache, and the way to the hub.
            environment = {key: it for key, it in os.environ.items() if not key.startswith("FITSTREAM")} | environment
        if "$FITSTREAM_DATA" in commands:
            environment["FITSTREAM_DATA"] = str(request.getfixturevalue("data"))
        # The pages name the usual ports. Here they lead to the tests' own broker, and to a free port.
        stand_ins = {"127.0.0.1:9464": f"127.0.0.1:{free_port()}"}
        if "localhost:9092" in commands:
            address = request.getfixturevalue("kafka").address
            environment |= {"FITSTREAM_SOURCE__BROKERS": address, "FITSTREAM_SOURCE__TOPIC": topic}
            stand_ins |= {"localhost:9092": address, "--topic posts": f"--topic {topic}"}
        printed = pages.run(steps, tmp_path, environment, stand_ins)
        pages.compare(steps, [text.replace(topic, "posts") for text in printed])

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if pages.steps(page.read_text())], ids=name)
def test_the_commands_print_what_the_page_shows(page, follow):
    follow(pages.steps(page.read_text()), ROOT)


def is_run_by_a_page(script):
    """Whether the test above runs the very same commands, with the same settings in any file that they name."""
    steps = pages.script(script.read_text())
    configs = re.findall(r"config/\S+", script.read_text())
    return any(steps == pages.steps(page.read_text()) for page in PAGES) and all(
        tomllib.loads((RELEASED / config).read_text()) == tomllib.loads((ROOT / config).read_text())
        for config in configs
    )


@pytest.mark.parametrize("script", [it for it in sorted(RELEASED.glob("*.sh")) if not is_run_by_a_page(it)], ids=name)
def test_the_commands_of_the_released_docs_still_work(script, follow):
    steps = pages.script(script.read_text())
    assert steps
    follow(steps, RELEASED)


@pytest.mark.parametrize("config", sorted([*ROOT.glob("config/*.toml"), *RELEASED.glob("config/*.toml")]), ids=name)
def test_the_ready_configurations_are_valid(config, fitstream):
    assert "valid" in fitstream("check", config)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("$ echo 12 posts\n13 posts", "The page shows"),
        ("$ echo 12 posts", "The page shows"),
        ("$ echo warning >&2", "The page shows"),
        ("$ seq 3\n1\n3", "The page shows"),
        ("$ seq 3\n...\n2", "The page shows"),
        ("$ seq 3\n...\n3\n...\n1\n...", "The page shows"),
        ("$ echo 'Events 7 in 2.5s: 6 accepted'\nEvents 7 in 80.1ms: 7 accepted", "The page shows"),
        ("$ echo 'error: no'\nerror: no", "but it succeeded"),
        ("$ fitstream show nowhere\n...", "nowhere"),
        ("$ false | cat", "false"),
    ],
)
def test_a_page_that_is_wrong_is_caught(block, complaint, follow):
    with pytest.raises(AssertionError, match=complaint):
        follow(pages.steps(f"```console\n{block}\n```"), ROOT)


def links(page):
    """Each link's file and anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    for linked, anchor in links(page):
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_table_of_contents_has_every_page():
    contents = ROOT / "docs/README.md"
    assert {page.resolve() for page in MANUAL if page != contents} <= {linked for linked, _ in links(contents)}


def test_the_pages_that_the_code_names_exist():
    folders = ("src", "crates", "config", "schemas", "benches", "tests/acceptance", "tests/cli")
    files = [it for folder in folders for it in (ROOT / folder).rglob("*") if it.suffix in (".rs", ".py", ".toml")]
    named = {page for file in files for page in re.findall(r"docs/[\w/]+\.md", file.read_text())}
    assert named and not {page for page in named if not (ROOT / page).exists()}
