"""The commands of a page of the docs, and a way to run them and compare what they print.

An `sh` block is only run. In a `console` block, `$ ` starts a command and the lines below it are all that it prints,
on standard output and standard error together. A line of `...` stands for any lines. A command must fail if it is
shown to print an `error:`, and must succeed otherwise.
"""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
# Builds, installs, tests and benchmarks. `.ci/run` and `.ci/install` cover the first three.
FOR_DEVELOPERS = re.compile(r"(\w+=\S+ )*(cargo|pip|pytest|\.ci/|\S*python3? (-m venv|benches/))")
# All that may differ between a page and a run: the run's duration, and the random ids of outputs and checkpoint files.
VARYING = re.compile(r"(?<= in )[\d.]+[mµ]?s(?=:)|(?<=-)[0-9a-f]{16}\b")


class Step(NamedTuple):
    command: str
    prints: str | None = None

    def should_fail(self):
        return bool(re.search("^error: ", self.prints or "", re.MULTILINE))


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def script(block):
    """The steps of an `sh` block: one, unless it has nothing for users."""
    lines = re.sub(r"\\\n *", "", block).splitlines()
    kept = "\n".join(line for line in lines if not FOR_DEVELOPERS.match(line))
    return [Step(kept)] if kept else []


def steps(text):
    found = []
    for language, block in blocks(text, "(sh|console)"):
        if language == "sh":
            found += script(block)
        else:
            before, *parts = re.split(r"^\$ ", re.sub(r"\\\n *", "", block), flags=re.MULTILINE)
            assert not before, f"no command prints {before}"
            found += [Step(*part.split("\n", 1)) for part in parts]
    return found


def matches(shown, printed):
    shown, printed = ([line.rstrip() for line in VARYING.sub("*", text).splitlines()] for text in (shown, printed))
    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown)
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in printed)))


def run(steps, folder, environment, stand_ins=None):
    """Runs the steps in one shell, in a new folder `work`, and returns what each printed.

    `stand_ins` maps text in the commands to what the test has in its place, such as the address of its own broker.
    """
    lines = []
    for at, step in enumerate(steps):
        command = step.command
        for documented, own in (stand_ins or {}).items():
            command = command.replace(documented, own)
        if step.should_fail():
            command = f"if {command}; then echo 'but it succeeded'; exit 1; fi"
        lines.append(f"{{ {command}\n}} > ../{at}.printed 2>&1")
    (folder / "work").mkdir(exist_ok=True)
    bash = ["bash", "-euo", "pipefail", "-c", "\n".join(lines)]
    shell = subprocess.Popen(bash, cwd=folder / "work", env=environment, stdin=subprocess.DEVNULL, process_group=0)
    try:
        status = shell.wait(600)
    finally:
        # A page that fails half way may leave a run in the background.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = [file.read_text() for at in range(len(steps)) if (file := folder / f"{at}.printed").exists()]
    assert status == 0, f"$ {steps[len(printed) - 1].command}\n{printed[-1][-2000:]}" if printed else "no valid shell"
    return printed


def compare(steps, printed):
    for step, text in zip(steps, printed, strict=True):
        if step.prints is not None:
            assert matches(step.prints, text), f"$ {step.command}\nThe page shows:\n{step.prints}It prints:\n{text}"
