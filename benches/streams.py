"""Posts from Kafka: a backlog, the time until a window shows, and shards."""

import json
import os
import statistics
import subprocess
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import volume
from broker import broker, fill, source, to_the_end
from timing import BINARY, data, in_turn, process, run, windows

BACKLOG = 1_711_200
IN_A_SECOND_OF_EVENT_TIME = 100
JOB = ("--kind=posts", *windows("5m", "1m"))


def backlog(scratch: Path) -> None:
    """FITSTREAM_RELEASED may name a binary of the last release, to be timed too."""
    file = scratch / "backlog.jsonl"
    volume.write_backlog(file, data(), BACKLOG, IN_A_SECOND_OF_EVENT_TIME)
    with broker() as brokers:
        topic = fill(brokers, "posts", file)
        tool = ("java", "-cp", f"{os.environ['FITSTREAM_KAFKA']}/*", "org.apache.kafka.tools.ConsumerPerformance")
        fetch = partial(process, *tool, "--bootstrap-server", brokers, "--topic", topic, "--num-records", BACKLOG)
        ours = partial(run, scratch / "out", *JOB, *to_the_end(brokers, topic))
        released = [partial(ours, binary=it) for it in [os.environ.get("FITSTREAM_RELEASED")] if it]
        own, floor, *earlier = in_turn(ours, fetch, *released)
    print(f"fitstream {own}; ConsumerPerformance {floor}: {own.seconds / floor.seconds:.1f} times as long")
    for other in earlier:
        print(f"the last release {other}: {other.seconds / own.seconds:.2f} times as fast")


def latency(scratch: Path) -> None:
    """The backlog's posts come at 10,000 a second. A window closes with the first that is a minute past its end."""
    from confluent_kafka import Producer

    file, output, rate, minute = scratch / "live.jsonl", scratch / "live", 10_000, 60 * IN_A_SECOND_OF_EVENT_TIME
    volume.write_backlog(file, data(), 30 * rate, IN_A_SECOND_OF_EVENT_TIME)
    posts = file.read_bytes().splitlines()
    file.write_bytes(posts[0])
    with broker() as brokers:
        topic, producer = fill(brokers, "posts", file), Producer({"bootstrap.servers": brokers})
        command = [
            BINARY,
            "run",
            "--quiet",
            *JOB,
            *source(brokers, topic),
            "--set=metrics.listen=off",
            "-o",
            str(output),
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as live:
            time.sleep(5)
            started, sent, closed, delays = time.perf_counter(), 1, dict[Path, float](), []
            while sent < len(posts) and live.poll() is None:
                for number in range(sent, sent := min(len(posts), 1 + int((time.perf_counter() - started) * rate))):
                    producer.produce(topic, posts[number], partition=number % 3)
                    if number % minute == 0 and number >= 6 * minute:
                        end = volume.START + timedelta(minutes=number // minute - 1)
                        closed[output / f"windows/window_date={end:%F}/{end:%Y%m%dT%H%M%S}Z-0.parquet"] = (
                            time.perf_counter()
                        )
                producer.poll(0)
                time.sleep(0.005)
                delays += [time.perf_counter() - closed.pop(it) for it in list(closed) if it.exists()]
            producer.flush()
            live.terminate()
    delays += [time.perf_counter() - at for at in closed.values() if at < started + len(posts) / rate - 1]
    print(f"{len(delays)} full windows show after {statistics.median(delays):.2f} s, and at most {max(delays):.2f} s")


def shards(scratch: Path) -> None:
    file, lines = scratch / "keyed.jsonl", (data() / "posts/boxing-night.jsonl").read_text().splitlines()[:3000]
    file.write_text("".join(json.dumps(json.loads(it) | {"key": at % 1000}) + "\n" for at, it in enumerate(lines)))
    with broker() as brokers:
        topic = fill(brokers, "posts", file, "--partitions=200", "--set=group_by=key")
        job = ("--kind=posts", "--set=group_by=key", *windows("1d", "1d"), *to_the_end(brokers, topic))
        one = partial(run, scratch / "out", *job)
        whole, sharded = in_turn(one, partial(one, "--set=source.shard=partition"), rounds=5)
    print(f"200 shards: {sharded}, {sharded.seconds / whole.seconds:.1f} times as long as one stream")
