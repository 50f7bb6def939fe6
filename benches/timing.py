"""What a job costs, and jobs that take turns."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

BINARY = os.environ.get("FITSTREAM_BIN", "target/release/fitstream")
ENOUGH_SECONDS = 30


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    printed: str

    @property
    def stages(self) -> dict[str, float]:
        """Of a run with -v."""
        return {name: float(spent) for name, spent in re.findall(r"(\w+)=(\d+\.\d+)", self.printed)}

    def __str__(self) -> str:
        return f"{float(f'{self.seconds:.3g}'):,g} s in {self.megabytes:,.0f} MB"


Job = Callable[[], Cost]


def data() -> Path:
    return Path(os.environ["FITSTREAM_DATA"]).resolve()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def process(*command: object, piped: Path = Path(os.devnull)) -> Cost:
    """From its start to its exit."""
    with tempfile.NamedTemporaryFile("r") as usage, piped.open("rb") as lines:
        # A child of this process would inherit its peak memory, so a small program starts the command.
        timed = ["/usr/bin/time", "--format", "%M", "--output", usage.name, *map(str, command)]
        started = time.perf_counter()
        done = subprocess.run(timed, stdin=lines, capture_output=True, text=True)
        spent = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr}")
        return Cost(spent, int(usage.read()) * 1024 / 1e6, done.stdout + done.stderr)


def run(output: Path, *arguments: object, binary: str = BINARY, piped: Path = Path(os.devnull)) -> Cost:
    """A whole `fitstream run` on a fresh output, which stays."""
    shutil.rmtree(output, ignore_errors=True)
    os.sync()
    return process(binary, "run", "-v", "--output", output, *arguments, piped=piped)


def script(name: str, *arguments: object, with_imports: bool = False) -> Cost:
    """A function of `scripts.py`, in a process of its own."""
    cost = process(sys.executable, Path(__file__).with_name("scripts.py"), name, *arguments)
    return cost if with_imports else replace(cost, seconds=float(cost.printed.split()[0]))


def in_turn(*jobs: Job, rounds: int = 3) -> list[Cost]:
    """The median of each job, or the worse of two. One that has taken half a minute in all is not run again."""
    costs: list[list[Cost]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, costs, strict=True):
            if sum(cost.seconds for cost in own) < ENOUGH_SECONDS:
                own.append(job())
    return [sorted(own, key=lambda cost: cost.seconds)[len(own) // 2] for own in costs]


def windows(size: str, slide: str) -> tuple[str, ...]:
    return f"--set=window.size={size}", f"--set=window.slide={slide}"
