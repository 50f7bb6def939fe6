"""Peak memory for each post and for each meter reading. See docs/methods/performance.md."""

import os
import tempfile
from pathlib import Path

from timing import run
from volume import write_meters, write_posts

POSTS = 1_000_000
METERS, DAYS = 10_000, 28
READINGS = METERS * DAYS * 24
ONE_WINDOW = ("window.size=all",)
# The posts span 14 hours, so one window has them all, and they stay for the next.
SLIDING = ("window.size=2d", "window.slide=1d")


def peak_bytes(binary: Path, kind: str, file: Path, settings: tuple[str, ...] = ()) -> int:
    """The most resident memory of a whole run. Its output stays beside `file`, as `out`."""
    arguments = ("--kind", kind, "--input", file, *(f"--set={setting}" for setting in settings))
    return round(1e6 * run(file.with_name("out"), *arguments, binary=str(binary)).megabytes)


def main() -> None:
    binary, data = Path(os.environ.get("FITSTREAM_BIN", "target/release/fitstream")), Path(os.environ["FITSTREAM_DATA"])

    def measure(name: str, count: int, kind: str, file: Path, settings: tuple[str, ...] = ()) -> None:
        low, median, high = sorted(peak_bytes(binary, kind, file, settings) / count for _ in range(3))
        print(f"{name}: {median:.1f} bytes each ({low:.1f} to {high:.1f})", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "input"
        for name, distinct in (("distinct posts", True), ("repeated posts", False)):
            write_posts(file, data, POSTS, distinct)
            measure(f"{name} as one window", POSTS, "posts", file, ONE_WINDOW)
            measure(f"{name} in a sliding window", POSTS, "posts", file, SLIDING)
        for name, by_time in (("readings in order of time", True), ("readings meter by meter", False)):
            write_meters(file, data, METERS, DAYS, by_time)
            measure(name, READINGS, "meters", file)
        write_meters(file, data, METERS, DAYS, by_time=True, decimals=6)
        measure("readings with six decimals", READINGS, "meters", file)


if __name__ == "__main__":
    main()
