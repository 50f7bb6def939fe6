"""Posts from files and pipes, beside their peers and beside each other."""

import gzip
import json
import os
import statistics
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from timing import Cost, data, in_turn, run, seconds, windows
from zipf import write_posts

ONE_WINDOW = "--set=window.size=all"


def median(scratch: Path, file: Path, *more: str, rounds: int = 9) -> Cost:
    return in_turn(partial(run, scratch / "out", "--kind=posts", "--input", file, *more), rounds=rounds)[0]


def lines_of(name: str) -> list[bytes]:
    content = (data() / "posts" / name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).splitlines(keepends=True)


def file_of(scratch: Path, lines: Sequence[bytes]) -> Path:
    (scratch / "posts.jsonl").write_bytes(b"".join(lines))
    return scratch / "posts.jsonl"


def synthetic(scratch: Path, count: int, per_second: float, shuffled: bool = False) -> Path:
    write_posts(scratch / "posts.jsonl", count, per_second, shuffled)
    return scratch / "posts.jsonl"


def by_stage(cost: Cost) -> str:
    return ", ".join(f"{name} {1000 * spent:.0f}" for name, spent in cost.stages.items()) + " ms"


def beside(scratch: Path, name: str, peer: Callable[[list[str]], object], rounds: int, *ways: Sequence[str]) -> None:
    texts = [json.loads(line)["text"] for line in lines_of("trec-topics.jsonl")]
    ours = [median(scratch, data() / "posts/trec-topics.jsonl", ONE_WINDOW, *more) for more in ways]
    theirs = statistics.median(seconds(lambda: peer(texts)) for _ in range(rounds))
    for own, more in zip(ours, ways, strict=True):
        print("fitstream", *more, f"{own}; {name} {theirs:.3g} s: {theirs / own.seconds:.0f} times as fast")
        print(f"  {by_stage(own)}")


def kmeans(scratch: Path) -> None:
    import peers

    beside(scratch, "TF-IDF and KMeans", lambda texts: peers.tfidf_kmeans(texts, 269), 3, [])


def bertopic(scratch: Path) -> None:
    import peers

    peers.download_model()
    beside(scratch, "BERTopic", peers.bertopic, 1, [], ["--model", peers.MODEL])


def decoding(scratch: Path) -> None:
    """The parse is on one thread. With no window set, all is decoded before any other stage starts."""
    file = data() / "posts/crisis-events.jsonl"
    command = ["cargo", "bench", "--quiet", "--bench", "parse", "--", str(file)]
    floor = statistics.median(float(subprocess.check_output(command, cwd=Path(__file__).parent)) for _ in range(9))
    print(f"parse {1000 * floor:.1f} ms")
    for threads in ("2", "1"):
        ours = median(scratch, file, "--threads", threads).stages["decode"]
        print(f"decode and tokenise with --threads {threads} {1000 * ours:.1f} ms: {ours / floor:.1f} times as long")


def fits(scratch: Path) -> None:
    cost = median(scratch, file_of(scratch, lines_of("crisis-events.jsonl")[:24_142]), ONE_WINDOW)
    print(f"{cost}: {by_stage(cost)}; FITS takes {cost.stages['fits'] / cost.seconds:.1%}")


def step(scratch: Path) -> None:
    """A step is what each further window adds to a run, reading and writing included."""

    def timed(panes: list[list[bytes]], *more: str) -> tuple[float, int]:
        cost = median(scratch, file_of(scratch, [line for pane in panes for line in pane]), *more, rounds=5)
        return cost.seconds, len(list(scratch.glob("out/windows/*/2*.parquet")))

    streams = [("trec-stream.jsonl.gz", "6d", "1d", len("2011-01-23")), ("boxing-night.jsonl", "6m", "1m", 16)]
    for name, size, slide, prefix in streams:
        by_time: dict[str, list[bytes]] = {}
        for line in lines_of(name):
            by_time.setdefault(json.loads(line)["created_at"][:prefix], []).append(line)
        panes = [by_time[key] for key in sorted(by_time)][:16]
        (filled, few), (whole, many) = (timed(some, *windows(size, slide)) for some in (panes[:6], panes))
        cost = (whole - filled) / (many - few)
        afresh = statistics.mean(timed(panes[end - 6 : end], ONE_WINDOW)[0] for end in range(7, len(panes) + 1))
        print(f"{name} at {size} / {slide}: a step {cost:.3f} s, its window afresh {afresh:.3f} s: {cost / afresh:.2f}")


def scaling(scratch: Path) -> None:
    def compare(name: str, rows: int, write: Callable[[int], Path]) -> None:
        small, large = (median(scratch, write(count), ONE_WINDOW, rounds=5) for count in (rows // 10, rows))
        print(f"{name}: {small} for a tenth, {large} for {rows:,}: {large.seconds / small.seconds:.1f} times as long")
        print(f"  {by_stage(large)}")

    lines = lines_of("trec-stream.jsonl.gz")
    compare("trec-stream", len(lines), lambda count: file_of(scratch, lines[:count]))
    compare("synthetic", 1_000_000, lambda count: synthetic(scratch, count, per_second=1000))


def spill(scratch: Path) -> None:
    file = synthetic(scratch, 20_000_000, per_second=10, shuffled=True)
    print(f"20,000,000 shuffled posts: {median(scratch, file, *windows('10m', '10m'), rounds=1)}")


def rate(scratch: Path) -> None:
    """Live, with checkpoints. A rate is kept up with while a minute of it takes less than a minute."""
    per_second = int(os.environ.get("POSTS_PER_SECOND", 5_000))
    live = ["--kind=posts", "--input=-", "--follow", *windows("5m", "1m"), "--set=metrics.listen=off"]
    live += ["--model", os.environ["MODEL"]] if "MODEL" in os.environ else []
    filled, longer = (
        run(scratch / "out", *live, piped=synthetic(scratch, minutes * 60 * per_second, per_second))
        for minutes in (5, 7)
    )
    minute = (longer.seconds - filled.seconds) / 2
    print(f"{per_second:,} posts a second at 5m / 1m: a minute takes {minute:.1f} s, in {longer.megabytes:.0f} MB")
