"""fitstream beside its peers and beside itself, as ratios in one run. See docs/methods/performance.md."""

import argparse
import gzip
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from zipf import write_posts

ONE_WINDOW = ("--set", "window.size=all")


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    stages: dict[str, float]
    windows: int


@dataclass(frozen=True)
class Bench:
    binary: Path
    posts: Path
    scratch: Path

    def once(self, file: Path, *more: str) -> Run:
        """The whole process, from its start to its exit, with a fresh output."""
        output, usage = self.scratch / "out", self.scratch / "usage"
        command = [str(self.binary), "run", "-v", "--kind", "posts", "--output", str(output), *more]
        command += ["--input", "-" if "--follow" in more else str(file)]
        with file.open("rb") as piped:
            started = time.perf_counter()
            # A child of this process would inherit its peak memory, so a small program starts the command.
            timed = ["/usr/bin/time", "--format", "%M", "--output", str(usage), *command]
            done = subprocess.run(timed, stdin=piped, capture_output=True, text=True, check=True)
            seconds = time.perf_counter() - started
        windows = len(list(output.glob("windows/*/2*.parquet")))
        shutil.rmtree(output)
        stages = {name: float(spent) for name, spent in re.findall(r"(\w+)=(\d+\.\d+)", done.stderr)}
        return Run(seconds, int(usage.read_text()) * 1024 / 1e6, stages, windows)

    def median(self, file: Path, *more: str, repeats: int = 9) -> Run:
        os.sync()
        return sorted((self.once(file, *more) for _ in range(repeats)), key=lambda run: run.seconds)[repeats // 2]

    def file_of(self, lines: Sequence[bytes]) -> Path:
        path = self.scratch / f"{len(lines)}.jsonl"
        path.write_bytes(b"".join(lines))
        return path

    def lines(self, name: str) -> list[bytes]:
        data = (self.posts / name).read_bytes()
        return (gzip.decompress(data) if name.endswith(".gz") else data).splitlines(keepends=True)

    def synthetic(self, count: int, per_second: float, shuffled: bool = False) -> Path:
        path = self.scratch / "synthetic.jsonl"
        write_posts(path, count, per_second, shuffled)
        return path


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def by_stage(run: Run) -> str:
    return ", ".join(f"{name} {1000 * spent:.1f}" for name, spent in run.stages.items()) + " ms"


def beside_a_peer(bench: Bench, name: str, peer: Callable[[list[str]], object], repeats: int, *more: str) -> None:
    file = bench.posts / "trec-topics.jsonl"
    texts = [json.loads(line)["text"] for line in bench.lines(file.name)]
    ours = bench.median(file, *ONE_WINDOW, *more)
    theirs = statistics.median(seconds_of(lambda: peer(texts)) for _ in range(repeats))
    print(f"fitstream {ours.seconds:.3f} s in {ours.megabytes:.0f} MB: {by_stage(ours)}")
    print(f"{name} {theirs:.2f} s: {theirs / ours.seconds:.1f} times as long")


def kmeans(bench: Bench) -> None:
    import peers

    beside_a_peer(bench, "TF-IDF and KMeans", lambda texts: peers.tfidf_kmeans(texts, 269), repeats=3)


def bertopic(bench: Bench) -> None:
    import peers

    peers.download_model()
    beside_a_peer(bench, "BERTopic", peers.bertopic, repeats=1)


def meaning(bench: Bench) -> None:
    import peers

    peers.download_model()
    beside_a_peer(bench, "BERTopic", peers.bertopic, 1, "--model", peers.MODEL)


def decoding(bench: Bench) -> None:
    """The parse is on one thread. With no window set, all is decoded before any other stage starts."""
    file = bench.posts / "crisis-events.jsonl"
    command = ["cargo", "bench", "--quiet", "--bench", "parse", "--", str(file)]
    floor = statistics.median(float(subprocess.check_output(command, cwd=Path(__file__).parent)) for _ in range(9))
    print(f"parse {1000 * floor:.1f} ms")
    for threads in ("2", "1"):
        ours = statistics.median(bench.once(file, "--threads", threads).stages["decode"] for _ in range(9))
        print(f"decode and tokenise with --threads {threads} {1000 * ours:.1f} ms: {ours / floor:.1f} times as long")


def fits(bench: Bench) -> None:
    run = bench.median(bench.file_of(bench.lines("crisis-events.jsonl")[:24_142]), *ONE_WINDOW)
    print(f"{run.seconds:.3f} s: {by_stage(run)}; FITS takes {run.stages['fits'] / run.seconds:.1%}")


def step(bench: Bench) -> None:
    """A step is what each further window adds to a run, reading and writing included."""
    streams = [("trec-stream.jsonl.gz", "6d", "1d", len("2011-01-23")), ("boxing-night.jsonl", "6m", "1m", 16)]
    for name, size, slide, prefix in streams:
        panes: dict[str, list[bytes]] = {}
        for line in bench.lines(name):
            panes.setdefault(json.loads(line)["created_at"][:prefix], []).append(line)
        ordered = [panes[key] for key in sorted(panes)][:16]
        sliding = ("--set", f"window.size={size}", "--set", f"window.slide={slide}")

        def run(first: int, end: int, *more: str, ordered: list[list[bytes]] = ordered) -> Run:
            return bench.median(bench.file_of([line for pane in ordered[first:end] for line in pane]), *more, repeats=5)

        filled, whole = run(0, 6, *sliding), run(0, len(ordered), *sliding)
        cost = (whole.seconds - filled.seconds) / (whole.windows - filled.windows)
        afresh = statistics.mean(run(end - 6, end, *ONE_WINDOW).seconds for end in range(7, len(ordered) + 1))
        print(f"{name} at {size} / {slide}: a step {cost:.3f} s, its window afresh {afresh:.3f} s: {cost / afresh:.2f}")


def scaling(bench: Bench) -> None:
    def compare(name: str, rows: int, file_of: Callable[[int], Path]) -> None:
        small, large = (bench.median(file_of(count), *ONE_WINDOW, repeats=5) for count in (rows // 10, rows))
        ratio = large.seconds / small.seconds
        print(f"{name}: {small.seconds:.2f} s for a tenth, {large.seconds:.2f} s for {rows:,}: {ratio:.1f} times")
        print(f"  {small.megabytes:.0f} and {large.megabytes:.0f} MB; {by_stage(large)}")

    lines = bench.lines("trec-stream.jsonl.gz")
    compare("trec-stream", len(lines), lambda count: bench.file_of(lines[:count]))
    compare("synthetic", 1_000_000, lambda count: bench.synthetic(count, per_second=1000))


def spill(bench: Bench) -> None:
    file = bench.synthetic(20_000_000, per_second=10, shuffled=True)
    run = bench.once(file, "--set", "window.size=10m", "--set", "window.slide=10m")
    print(f"20,000,000 shuffled posts, {run.windows:,} windows: {run.seconds:.0f} s in {run.megabytes:.0f} MB")


def rate(bench: Bench) -> None:
    """Live, with checkpoints. A rate is kept up with while a minute of it takes less than a minute."""
    per_second = int(os.environ.get("POSTS_PER_SECOND", 5_000))
    live: tuple[str, ...] = (
        "--follow",
        "--set",
        "window.size=5m",
        "--set",
        "window.slide=1m",
        "--set",
        "metrics.listen=off",
    )
    live += ("--model", os.environ["MODEL"]) if "MODEL" in os.environ else ()
    filled, longer = (bench.once(bench.synthetic(minutes * 60 * per_second, per_second), *live) for minutes in (5, 7))
    minute = (longer.seconds - filled.seconds) / 2
    print(f"{per_second:,} posts a second at 5m / 1m: a minute takes {minute:.1f} s, in {longer.megabytes:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (kmeans, bertopic, meaning, decoding, fits, step, scaling, spill, rate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    names = parser.parse_args().parts or list(parts)
    binary = Path(os.environ.get("FITSTREAM_BIN", "target/release/fitstream"))
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(binary, Path(os.environ["FITSTREAM_DATA"]).resolve() / "posts", Path(scratch))
        for name in names:
            print(f"== {name}", flush=True)
            parts[name](bench)


if __name__ == "__main__":
    main()
