"""Consumer groups on Apache Kafka: standbys, shards, and groups or quotas that get in the way."""

import itertools
import os
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest
from brokers import Kafka, java
from checker import only, synthetic_post
from runs import Job
from servers import wait_until

protocols = pytest.mark.parametrize("protocol", ["classic", "consumer"])


def member(job, protocol):
    return job.live(source__elect="true", source__kafka__group__protocol=protocol, window__idle="1h")


@protocols
def test_a_standby_takes_over_after_a_kill(protocol, binary, tmp_path, kafka, topic):
    kafka.create(topic, 1)
    job, records = Job(binary, tmp_path, kafka, topic), [synthetic_post(second) for second in range(0, 7200, 10)]
    kafka.send(topic, [(0, value) for value in records[:360]])
    with member(job, protocol) as first, member(job, protocol) as second:
        first.until(lambda: {first.get("readyz"), second.get("readyz")} == {"working\n", "standing by\n"})
        first.until_counted(360)
        worker, standby = (first, second) if first.get("readyz") == "working\n" else (second, first)
        worker.kill()
        kafka.send(topic, [(0, value) for value in records[360:]])
        standby.until_counted(720)
        standby.stop()
    job.to_end("--flush", source__kafka__group__protocol=protocol)
    job.output.assert_same_as(job.from_a_file(records))
    job.output.assert_offsets_counted_once({0: range(720)})


@protocols
def test_three_members_on_six_shards_publish_each_window_once(protocol, binary, tmp_path, kafka, topic):
    kafka.create(topic, 6)
    job, sent = Job(binary, tmp_path, kafka, topic, source__shard="partition", group_by="town", source__group=topic), []

    def feed(members):
        first = len(sent) // 6 * 10
        batch = [(town, synthetic_post(s, town=town)) for s in range(first, first + 1800, 10) for town in range(6)]
        kafka.send(topic, batch)
        sent.extend(value for _, value in batch)
        logs = lambda: "\n".join(member.log() for member in members)  # noqa: E731
        wait_until(logs, lambda: all(member.metric("streams") == 6 / len(members) for member in members), pause=0.3)
        members[0].until_counted(len(sent))
        job.output.assert_nothing_changed()

    with ExitStack() as stack:
        steady, sleeper, victim = (stack.enter_context(member(job, protocol)) for _ in range(3))
        feed([steady, sleeper, victim])
        victim.kill()
        feed([steady, sleeper])
        sleeper.child.send_signal(signal.SIGSTOP)
        feed([steady])
        sleeper.child.send_signal(signal.SIGCONT)
        feed([steady, sleeper])
        steady.stop()
        sleeper.stop()
    job.to_end("--flush")

    job.output.assert_offsets_counted_once(dict.fromkeys(range(6), range(len(sent) // 6)))
    unbroken = job.from_a_file(sent, group_by="town")
    windows = Counter((row["window_end"], row["group_key"]) for row in job.output.rows("windows"))
    assert windows == Counter((row["window_end"], row["group_key"]) for row in unbroken.rows("windows"))
    assert set(windows.values()) == {1} and len(windows) == 6 * 24

    def topics(rows):
        return sorted((row["window_end"], row["group_key"], row["label"], row["size"], row["status"]) for row in rows)

    assert topics(job.output.rows("clusters")) == topics(unbroken.rows("clusters"))
    assert topics(job.output.history("timeline")) == topics(unbroken.rows("clusters"))
    assert len({(row["group_key"], row["id"]) for row in job.output.history("rows")}) == len(sent)
    assert len(job.output.history("rows")) == len(sent)


@protocols
def test_a_second_output_cannot_take_the_first_ones_group(protocol, binary, tmp_path, kafka, topic):
    kafka.create(topic, 3)
    first, second = (Job(binary, tmp_path, kafka, topic, name, source__group=topic) for name in ("first", "second"))
    with member(first, protocol) as worker:
        worker.until_logged("working on")
        assert "another output" in second.command("check", "--connect", status=1).stderr
        assert "can be joined" in first.command("check", "--connect").stdout
        with member(second, "classic") as intruder:
            assert f"group `{topic}`: a run with another output uses it" in intruder.fails()
        kafka.send(topic, [(0, synthetic_post(0))])
        worker.until_counted(1)
        assert "moved" not in worker.log()
        worker.kill()
    with member(second, protocol) as heir:
        heir.until_counted(1)


def test_a_member_that_stands_by_for_a_copy_of_its_output_ends(binary, tmp_path, kafka, topic):
    kafka.create(topic, 1)
    original, copy = (Job(binary, tmp_path, kafka, topic, name) for name in ("original", "copy"))
    original.to_end()
    shutil.copytree(original.output.path, copy.output.path)
    seconds = itertools.count()
    with member(original, "classic") as first, member(copy, "classic") as second:

        def ended():
            kafka.send(topic, [(0, synthetic_post(next(seconds)))])
            return [run for run in (first, second) if run.child.poll() is not None]

        [loser] = wait_until(lambda: first.log() + second.log(), ended, pause=0.5)
        assert "a copy of this output" in loser.fails()


def test_a_broker_that_wants_longer_sessions_gets_them(binary, tmp_path):
    with Kafka(tmp_path, settings={"group.min.session.timeout.ms": 12_000}) as kafka:
        kafka.create("posts", 1)
        kafka.send("posts", [(0, synthetic_post(0))])
        job = Job(binary, tmp_path, kafka, "posts", source__elect="true")
        with member(job, "classic") as run:
            run.until_counted(1)
            run.stop()
        with job.live(source__elect="true", source__kafka__session__timeout__ms=7000) as run:
            assert "source.kafka.session.timeout.ms" in run.fails()

        # This protocol's session is 45 seconds, and a signal does not wait for it to run out.
        with job.live(
            source__elect="true", source__kafka__group__protocol="consumer", output__checkpoint_every="1h"
        ) as run:
            run.until_logged("working on")
            kafka.send("posts", [(0, synthetic_post(1))])
            run.until(lambda: run.metric("records_read_total") == 1)
            kafka.brokers[0].kill()
            run.child.terminate()
            assert run.child.wait(30) == 0


def test_a_quota_that_lets_nothing_through_is_named_once(binary, tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, [(0, synthetic_post(0, padding=os.urandom(200_000).hex()))])
    client = ["--bootstrap-server", kafka.address, "--alter", "--entity-type", "clients", "--entity-name", topic]
    quota = java("org.apache.kafka.tools.ConfigCommand", *client, "--add-config", "consumer_byte_rate=1000")
    subprocess.run(quota, check=True, capture_output=True)
    live, bounded = (Job(binary, tmp_path, kafka, topic, name, source__kafka__client__id=topic) for name in "ab")

    with live.live() as run:
        assert "quota" in bounded.to_end(source__timeout="8s", status=1).stderr
        run.until(lambda: run.get("readyz").startswith("503") and "quota" in run.log())
        run.stop()
        assert run.log().count("warning") == 1
    assert live.output.counts() == only()
