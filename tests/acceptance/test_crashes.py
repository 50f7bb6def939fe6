"""Killing fitstream, the brokers and the store. FITSTREAM_KILLS=1000 gives the long version."""

import json
import os
import random
import resource
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
from brokers import Kafka
from checker import TABLES, Output, only, synthetic_post
from confluent_kafka import KafkaException
from runs import WINDOW, Job, Live
from servers import settings, wait_until

KILLS = int(os.environ.get("FITSTREAM_KILLS", 20))
PARTITIONS = 3
RESULTS = ("windows", "clusters", "members", "features")


def unbroken_run(fitstream, folder, values):
    (folder / "all.jsonl").write_text("\n".join(values))
    fitstream("run", *WINDOW, "--input", folder / "all.jsonl", "--output", folder / "unbroken")
    return Output(folder / "unbroken")


class Feeder:
    """Writes five minutes of posts in each transaction, and aborts some, whose posts would show in any window."""

    def __init__(self, kafka, topic):
        self.topic, self.chance, self.done = topic, random.Random(1), threading.Event()
        self.producer = kafka.producer(transactional_id=topic, transaction_timeout_ms=300_000)
        self.committed, self.aborted = [], 0

    def write(self, values, commit):
        self.producer.begin_transaction()
        for at, value in enumerate(values):
            self.producer.produce(self.topic, value, partition=at % PARTITIONS)
        self.producer.flush(240)
        time.sleep(self.chance.uniform(0, 0.3))
        while True:
            try:
                self.producer.commit_transaction(60) if commit else self.producer.abort_transaction(60)
                return commit
            except KafkaException as failure:
                if failure.args[0].txn_requires_abort():
                    commit = False
                elif not failure.args[0].retriable():
                    raise

    def run(self):
        self.producer.init_transactions(240)
        while not self.done.wait(0.2):
            seconds = range(len(self.committed) * 5, len(self.committed) * 5 + 300, 5)
            if self.aborted == 0 or self.chance.random() < 0.2:
                self.write([synthetic_post(second, vocabulary=9, id=f"aborted-{second}") for second in seconds], False)
                self.aborted += 1
            values = [synthetic_post(second) for second in seconds]
            values[self.chance.randrange(len(values))] = "{broken"
            self.committed += values * self.write(values, True)


def kill_brokers(kafka, topic, is_due, count):
    """Each broker is back in every partition before the next dies. Returns how many of them led a partition."""
    chance, leaders_killed = random.Random(2), 0
    for turn in range(count):
        wait_until("the next turn", lambda: is_due(turn), seconds=3600)  # noqa: B023
        leaders = sorted({partition.leader for partition in kafka.partitions(topic).values()})
        aimed_at = leaders if turn % 2 == 0 else [broker.id for broker in kafka.brokers]
        victim = chance.choice([broker for broker in kafka.brokers if broker.id in aimed_at])
        victim.kill()
        wait_until("a failover", lambda: all(victim.id not in it.isrs for it in kafka.partitions(topic).values()))  # noqa: B023
        leaders_killed += victim.id in leaders
        victim.start()
        wait_until("all replicas", lambda: kafka.is_in_sync(), pause=0.5)
    return leaders_killed


def kill_at_random(run, output, is_enough):
    """Returns how many kills fell where. Each is seen to have hit a living process, and to have changed no file."""
    chance, fell = random.Random(3), Counter()

    def staged():
        return any(path.endswith(".staged") for path in output.listing("_state"))

    while not is_enough():
        # Some kills are aimed into a commit, which is too short for chance alone to hit.
        if run.kills % 3 == 0:
            deadline = time.monotonic() + 2
            while time.monotonic() < deadline and not ("working on" in run.log() and staged()):
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.01))
        else:
            time.sleep(chance.uniform(0, 1))
        run.kill()
        fell["starting" if "working on" not in run.log() else "in a commit" if staged() else "at work"] += 1
        if run.kills < 50 or run.kills % 20 == 0:
            output.assert_nothing_changed()
        run.start()
    return fell


def survives(binary, fitstream, folder, kafka, topic, output, kills, outages, environment=None):
    """Kills a live run while `outages` do their worst, and compares the end with an unbroken run."""
    clusters = f"{topic}-clusters"
    kafka.create(topic, PARTITIONS, {"min.insync.replicas": min(kafka.replicas, 2)})
    kafka.create(clusters, 1)
    command = [binary, "run", *WINDOW, "--output", output.address]
    command += settings(source__brokers=kafka.address, source__topic=topic, output__topic=clusters)
    command += settings(output__checkpoint_every="50ms", metrics__listen="off")
    feeder = Feeder(kafka, topic)
    # A member that is killed holds up the next for seconds, so most runs join no group.
    alone = command + settings(source__elect="false")
    with Live(alone, folder, "fitstream", output, environment) as run, ThreadPoolExecutor(2) as pool:
        feeding, failing = pool.submit(feeder.run), pool.submit(outages, run)
        try:
            fell = kill_at_random(run, output, lambda: run.kills >= kills and failing.done() or feeding.done())
        finally:
            feeder.done.set()
            run.has_ended = True
        feeding.result()
        run.command = [str(part) for part in command]
        for _ in range(2):
            run.kill()
            run.start()
            run.until_logged("working on")
        run.until_counted(len(feeder.committed))
        run.stop()
    fitstream(*command[1:], "--until-end", "--flush", env=environment)

    transactions = len(feeder.committed) // 60
    print(f"{run.kills} kills: {dict(fell)}; {transactions} transactions committed, and {feeder.aborted} aborted")
    assert run.kills >= kills and fell["in a commit"] > 0 and fell["at work"] > 0 and feeder.aborted > 0
    log = {partition: kafka.messages(topic, partition) for partition in range(PARTITIONS)}
    assert Counter(it.value().decode() for messages in log.values() for it in messages) == Counter(feeder.committed)
    # Only aborted records take more offsets than a marker for each transaction does.
    assert log[0][-1].offset() >= len(log[0]) + transactions + 19

    output.assert_nothing_changed()
    output.assert_same_as(unbroken_run(fitstream, folder, feeder.committed), RESULTS)
    output.assert_offsets_counted_once({number: [it.offset() for it in messages] for number, messages in log.items()})
    assert output.counts() == only(accepted=len(feeder.committed) - transactions, rejected=transactions)
    assert len(output.rows("rejects")) == transactions
    assert not any(path.endswith(".staged") for path in output.listing("_state"))

    by_key = {message.key(): message.value() for message in kafka.messages(clusters)}
    received = [row for key in sorted(by_key) for row in pyarrow.ipc.open_stream(by_key[key]).read_all().to_pylist()]
    assert received == [{k: v for k, v in row.items() if k != "window_date"} for row in output.rows("clusters")]
    return failing.result()


def test_kills_of_the_run_and_of_three_brokers_leave_the_output_of_an_unbroken_run(binary, fitstream, tmp_path):
    broker_kills = max(2, KILLS // 50)
    with Kafka(tmp_path, brokers=3) as kafka:

        def outages(run):
            def is_due(turn):
                return run.kills > turn * KILLS / broker_kills + 2 or run.has_ended

            return kill_brokers(kafka, "posts", is_due, broker_kills)

        leaders = survives(binary, fitstream, tmp_path, kafka, "posts", Output(tmp_path / "out"), KILLS, outages)
        print(f"{broker_kills} kills of brokers, {leaders} of them leaders")
        assert sum(broker.kills for broker in kafka.brokers) == broker_kills and 2 * leaders >= broker_kills


def test_kills_of_the_run_and_of_s3_leave_the_output_of_an_unbroken_run(
    binary, fitstream, kafka, topic, minio, tmp_path
):
    def outage(run):
        wait_until("some kills", lambda: run.kills > 4 or run.has_ended)
        minio.kill()
        time.sleep(1)
        minio.start()

    output = Output("results/run", minio)
    survives(binary, fitstream, tmp_path, kafka, topic, output, max(12, KILLS // 20), outage, minio.keys)
    assert minio.kills == 1


@pytest.mark.parametrize("overflow", [signal.SIG_DFL, signal.SIG_IGN], ids=["kill", "full disk"])
def test_a_write_that_is_cut_short_leaves_every_table_readable(overflow, binary, fitstream, tmp_path):
    values = [synthetic_post(second) for second in range(7200)]
    (tmp_path / "first.jsonl").write_text("\n".join(values[:3600]))
    (tmp_path / "second.jsonl").write_text("\n".join(values[3600:]))
    output = Output(tmp_path / "out")
    fitstream("run", *WINDOW, "--output", output.path, "--input", tmp_path / "first.jsonl")
    before = {table: output.rows(table) for table in TABLES}

    def limit_files():
        signal.signal(signal.SIGXFSZ, overflow)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    second = ["run", *WINDOW, "--output", output.path, "--input", tmp_path / "second.jsonl"]
    cut = subprocess.run([binary, *second], preexec_fn=limit_files, restore_signals=False, capture_output=True)
    assert cut.returncode == (-signal.SIGXFSZ if overflow == signal.SIG_DFL else 1), cut.stderr
    assert {table: output.rows(table) for table in TABLES} == before

    fitstream(*second)
    output.assert_same_as(unbroken_run(fitstream, tmp_path, values))
    assert not any(path.endswith((".draft", ".staged")) for path in output.listing("_state"))


def test_memory_and_state_stay_flat_over_5000_windows(binary, kafka, topic, tmp_path):
    # Otherwise the allocator's spare huge pages would be measured too, and they come and go by the 20 MB.
    frugal = {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_ALLOW_THP": "0"}
    kafka.create(topic, 1)
    job, readings, phases = Job(binary, tmp_path, kafka, topic), [], 0
    output = job.output

    def has_compacted():
        log = (path for path in output.listing("history/rows/_delta_log") if path.endswith(".json"))
        return any(b'"dataChange":false' in output.read(path) for path in log)

    with job.live(frugal, window__idle="1h", output__checkpoint_every="30s") as run:
        while len(readings) < 8:
            assert phases < 24, "history is never compacted"
            seconds = range(phases * 626 * 300, (phases + 1) * 626 * 300, 10)
            # Each new word stays in a cache, which would reach its limit only after many times these windows.
            kafka.send(topic, [(0, synthetic_post(second, vocabulary=second // 1800)) for second in seconds])
            phases += 1
            wait_until(run.log, lambda: len(output.listing("windows")) > phases * 626 - 5, pause=0.3)  # noqa: B023
            wait_until("the clean-up", lambda: not any(".staged" in path for path in output.listing("_state")))
            # A run has reached its size once it has done each of its jobs, and compaction comes last.
            if readings or has_compacted():
                state = output.listing("_state")
                newest = max(path for path in state if path.endswith(".json"))
                assert len(json.loads(output.read(newest))["state"]["segments"]) < 8
                stored = sum(size for path, size in state.items() if not path.endswith(".json"))
                readings.append((run.status("RssAnon"), stored, len(state)))
        run.until(lambda: run.metric("records_read_total") == phases * 626 * 30)
        run.stop()

    print("KiB of memory, bytes of events and memories, and files in _state:", readings)
    assert len(output.listing("windows")) > 5000 and sum(output.counts().values()) == phases * 626 * 30
    for early, late, slack in zip(map(max, *readings[:4]), map(min, *readings[-2:]), (1.15, 1.5, 1.5), strict=True):
        assert late <= slack * early, readings


def test_a_store_that_refuses_ends_the_run_and_names_the_cause(binary, minio, tmp_path):
    (tmp_path / "in.jsonl").write_text(synthetic_post(0))
    wrong = {**minio.keys, "AWS_SECRET_ACCESS_KEY": "wrongsecret"}
    for keys, bucket, cause in [(wrong, "results", "SignatureDoesNotMatch"), (minio.keys, "absent", "NoSuchBucket")]:
        command = [binary, "run", "-v", *WINDOW, "--input", "-", "--follow", "--output", f"s3://{bucket}/run"]
        done = subprocess.run(
            command + settings(metrics__listen="off"), env=keys, input="", capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 1 and cause in done.stderr and "secret" not in done.stderr, done.stderr
