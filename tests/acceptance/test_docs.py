"""Every page's shell commands run as written, in order, in an empty folder."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Builds, installs, tests and benchmarks. `.ci/run` and `.ci/install` cover the first three.
FOR_DEVELOPERS = re.compile(r"(\w+=\S+ )*(cargo|pip|pytest|\.ci/|\S*python3? (-m venv|benches/))")


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return "\n".join(line for line in lines if not FOR_DEVELOPERS.match(line))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page).strip()], ids=lambda page: page.name)
def test_the_commands_run(page, binary, data, tmp_path, request):
    script = commands(page)
    (tmp_path / "config").symlink_to(ROOT / "config")
    environment = {"PATH": f"{binary.parent}:{os.environ['PATH']}", "FITSTREAM_DATA": str(data)}
    # The pages name Kafka's usual port. Here it leads to the tests' own broker.
    if "localhost:9092" in script:
        environment["FITSTREAM_SOURCE__BROKERS"] = address = request.getfixturevalue("kafka").address
        script = script.replace("localhost:9092", address)
    shell = ["bash", "-euxo", "pipefail", "-c", script]
    done = subprocess.run(shell, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("config", sorted(ROOT.glob("config/*.toml")), ids=lambda config: config.name)
def test_the_ready_configurations_are_valid(config, fitstream):
    assert "valid" in fitstream("check", config)
