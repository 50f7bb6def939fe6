"""Writing to Apache Kafka under a quota, and through answers that get lost. The posts are synthetic."""

import json
import re
import subprocess
import time

from brokers import java
from servers import Process, settings, wait_until


def limit(kafka, client, bytes_a_second):
    quota = [
        "--add-config",
        f"producer_byte_rate={bytes_a_second}",
        "--entity-type",
        "clients",
        "--entity-name",
        client,
    ]
    command = java("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", kafka.address, "--alter", *quota)
    subprocess.run(command, check=True, capture_output=True)


def write_posts(folder, count, text=lambda _: "ferry " * 150):
    posts = ({"id": at, "created_at": 1709287200 + at, "text": text(at)} for at in range(count))
    (folder / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))


def produce(binary, kafka, topic, folder, **more):
    target = ["--brokers", kafka.address, "--topic", topic, "--partitions", 1]
    client = settings(source__kafka__client__id=topic, **more)
    return Process([binary, "produce", "-v", "posts.jsonl", "--kind", "posts", *target, *client], folder, "produce")


def ids(kafka, topic):
    return [int(json.loads(message.value())["id"]) for message in kafka.messages(topic)]


def test_a_replay_waits_out_a_quota_however_short_its_patience(binary, kafka, topic, tmp_path):
    limit(kafka, topic, 50_000)
    write_posts(tmp_path, 1400)
    # The first batch is filled to a megabyte, which earns a pause of ten seconds before the second.
    with produce(binary, kafka, topic, tmp_path, source__timeout="5s", source__kafka__linger__ms=2000) as replay:
        assert replay.child.wait(300) == 0, replay.log()
    assert "a quota on the brokers" in replay.log() and "Sent 1,400 records" in replay.log()
    assert ids(kafka, topic) == list(range(1400))


def test_a_failed_replay_counts_what_the_topic_has(binary, kafka, topic, tmp_path):
    kafka.create(topic, 1, {"max.message.bytes": "50000"})
    write_posts(tmp_path, 3000, lambda at: "ferry " * (20_000 if at == 300 else 10))
    with produce(binary, kafka, topic, tmp_path, source__kafka__batch__size=10_000) as replay:
        assert replay.child.wait(300) == 1, replay.log()
    count = re.search(r"message.max.bytes.*acknowledged ([\d,]+) records$", replay.log())
    assert count and 300 <= int(count[1].replace(",", "")) == len(ids(kafka, topic)), replay.log()


def test_a_live_run_under_a_quota_sends_each_window_once(binary, kafka, topic, tmp_path):
    """The broker stops listening for longer than the client waits for an answer, so requests are sent again."""
    limit(kafka, topic, 400)
    write_posts(tmp_path, 3 * 600, lambda at: f"topic{at % 4} thing{at % 4} " + "." * 900)
    kafka.create(topic, 1)
    kafka.send(topic, [(0, line) for line in (tmp_path / "posts.jsonl").read_text().splitlines()])
    source = settings(source__brokers=kafka.address, source__topic=topic, metrics__listen="off")
    window = settings(window__size="10m", window__slide="10m", window__lateness="0s", window__idle="1s")
    output = settings(output__topic=f"{topic}-out", output__format="json", output__kafka__client__id=topic)
    output += settings(output__kafka__socket__timeout__ms=1000)
    kafka.create(f"{topic}-out", 1)
    with Process([binary, "run", "-v", "--kind", "posts", *source, *window, *output], tmp_path, "run") as run:
        wait_until(run.log, lambda: len({it.key() for it in kafka.messages(f"{topic}-out")}) == 3, pause=0.5)
        wait_until(run.log, lambda: "a quota on the brokers" in run.log())
        run.stop()
    assert "Timed out ProduceRequest in flight" in run.log(), run.log()
    # When its first pause is over, the broker reads the request that the client gave up on.
    time.sleep(int(re.search(r"a pause of (\d+)s", run.log())[1]))
    assert len(kafka.messages(f"{topic}-out")) == 3
