"""Reading from Kafka beside reading a file, and shards beside one stream. See docs/methods/performance.md."""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

BINARY = os.environ.get("FITSTREAM_BIN", "target/release/fitstream")
POSTS = Path(os.environ["FITSTREAM_DATA"]) / "posts"


def seconds(scratch: Path, *arguments: str) -> float:
    """The median of five runs of the whole process, each with a fresh output."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        command = [BINARY, "run", "--kind", "posts", "--output", str(scratch / "out"), *arguments]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
        shutil.rmtree(scratch / "out")
    return statistics.median(times)


def produce(brokers: str, file: Path, partitions: int, *more: str) -> list[str]:
    """Fills a new topic, and returns the arguments that read it to its end."""
    topic = f"fitstream-benchmark-{uuid.uuid4().hex[:8]}"
    destination = ["--brokers", brokers, "--topic", topic, "--partitions", str(partitions)]
    subprocess.run([BINARY, "produce", str(file), "--kind", "posts", *destination, *more], check=True)
    return [f"--set=source.brokers={brokers}", f"--set=source.topic={topic}", "--until-end", "--flush"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers", help="host:port of a broker on which topics may be left behind")
    brokers = parser.parse_args().brokers
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        large = scratch / "trec-stream.jsonl"
        large.write_bytes(gzip.decompress((POSTS / "trec-stream.jsonl.gz").read_bytes()))
        for file, size in [(POSTS / "boxing-night.jsonl", "30m"), (large, "1d")]:
            window = [f"--set=window.size={size}", f"--set=window.slide={size}"]
            from_kafka = seconds(scratch, *window, *produce(brokers, file, 3))
            from_file = seconds(scratch, *window, "--input", str(file))
            print(f"{file.name}: {from_kafka:.2f} s from Kafka, {from_kafka / from_file:.1f} times the file's time")

        lines = (POSTS / "boxing-night.jsonl").read_text().splitlines()[:3000]
        keyed = scratch / "keyed.jsonl"
        keyed.write_text("".join(json.dumps(json.loads(it) | {"key": at % 1000}) + "\n" for at, it in enumerate(lines)))
        job = ["--set=group_by=key", "--set=window.size=1d", "--set=window.slide=1d"]
        job += produce(brokers, keyed, 200, "--set=group_by=key")
        whole, sharded = seconds(scratch, *job), seconds(scratch, *job, "--set=source.shard=partition")
        print(f"200 shards: {sharded:.2f} s, {sharded / whole:.1f} times the time of one stream")


if __name__ == "__main__":
    main()
