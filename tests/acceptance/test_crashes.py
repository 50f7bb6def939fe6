"""Killing and pausing fitstream, the broker and the store. FITSTREAM_KILLS=50 gives the long version."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pyarrow
import pytest
from checker import TABLES, Output, synthetic_post
from servers import Process, wait_until

KILLS = int(os.environ.get("FITSTREAM_KILLS", 12))
WINDOW = ["--kind", "posts", "--set", "window.size=30m", "--set", "window.slide=5m"]


def settings(**values):
    return [part for key, value in values.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]


def from_topic(tansu):
    return [*WINDOW, *settings(source__brokers=tansu.address, source__topic="posts", metrics__listen=0)]


def unbroken_run(fitstream, folder, values, *more):
    (folder / "all.jsonl").write_text("\n".join(values))
    fitstream("run", *WINDOW, "--input", folder / "all.jsonl", "--output", folder / "unbroken", *more)
    return Output(folder / "unbroken")


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_kills_at_random_moments_leave_the_output_of_an_unbroken_run(
    store, request, binary, fitstream, tansu, tmp_path
):
    minio = request.getfixturevalue("minio") if store == "s3" else None
    output = Output("results/run", minio.files) if minio else Output(tmp_path / "out")
    keys = minio.keys if minio else {}
    tansu.create("posts", 3)
    tansu.create("clusters", 1)
    command = [binary, "run", *from_topic(tansu), "--output", f"s3://{output.path}" if minio else output.path]
    command += settings(output__topic="clusters", output__checkpoint_every="50ms")
    # A member that is killed holds up the next for seconds, so most runs join no group.
    alone = command + settings(source__elect="false")
    chance = random.Random(store)
    broker_rounds = chance.sample(range(1, KILLS), max(2, KILLS // 10))
    sent, interrupted = [], 0

    def staged():
        return any(path.endswith(".staged") for path in output.listing("_state"))

    with Process(alone, tmp_path, "fitstream", keys) as run:
        for turn in range(KILLS):
            values = [synthetic_post(second) for second in range(900 * turn, 900 * (turn + 1), 3)]
            values[chance.randrange(len(values))] = "{broken"
            tansu.send("posts", [(at % 3, value) for at, value in enumerate(values)])
            sent += values
            outages = [tansu] * (turn in broker_rounds) + [minio] * bool(minio and turn == KILLS // 2)
            for server in outages:
                time.sleep(chance.uniform(0, 0.3))
                server.kill()
                time.sleep(chance.uniform(0, 1))
                server.start()
            # Some kills are aimed into a commit, which is too short for chance alone to hit.
            if turn % 3 == 0 and not outages:
                deadline = time.monotonic() + 5
                wait_until("a commit", lambda: staged() or time.monotonic() > deadline, pause=0)  # noqa: B023
                time.sleep(chance.uniform(0, 0.01))
            else:
                time.sleep(chance.uniform(0, 1.5))
            run.kill()
            interrupted += staged()
            output.assert_nothing_changed()
            run.command = alone if turn < KILLS - 4 else command
            run.start()
        wait_until(run.log, lambda: sum(output.counts().values()) == len(sent), pause=0.5)
        run.stop()
    last = subprocess.run([*command, "--until-end", "--flush"], env=keys, capture_output=True, text=True)
    assert last.returncode == 0, last.stderr

    print(f"{run.kills} kills, {interrupted} of them in a commit, and {tansu.kills} of the broker")
    assert (run.kills, tansu.kills) == (KILLS, len(broker_rounds)) and interrupted > 0
    assert not minio or minio.kills == 1
    output.assert_nothing_changed()
    output.assert_same_as(unbroken_run(fitstream, tmp_path, sent), ("windows", "clusters", "members", "features"))
    output.assert_offsets_counted_once(dict.fromkeys(range(3), len(sent) // 3))
    assert output.counts() == {
        "accepted": len(sent) - KILLS,
        "rejected": KILLS,
        "delayed": 0,
        "duplicate": 0,
        "skipped": 0,
    }
    assert len(output.rows("rejects")) == KILLS and not staged()

    by_key = {message.key(): message.value() for message in tansu.messages("clusters")}
    received = [row for key in sorted(by_key) for row in pyarrow.ipc.open_stream(by_key[key]).read_all().to_pylist()]
    assert received == [{k: v for k, v in row.items() if k != "window_date"} for row in output.rows("clusters")]


def owned_streams(member):
    address = wait_until(member.log, lambda: re.search(r"http://127\.0\.0\.1:\d+/", member.log()))[0]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}metrics", timeout=30) as answer:
        return float(re.search(r"^fitstream_streams (\S+)", answer.read().decode(), re.MULTILINE)[1])


def test_three_members_on_six_shards_publish_each_window_once(binary, fitstream, tansu, tmp_path):
    tansu.create("posts", 6)
    output, sent = Output(tmp_path / "out"), []
    sharded = [*from_topic(tansu), "--output", output.path, *settings(source__shard="partition", group_by="town")]
    sharded += settings(output__checkpoint_every="100ms", window__idle="1h")

    def feed(members):
        first = len(sent) // 6 * 10
        batch = [(town, synthetic_post(s, town=town)) for s in range(first, first + 1800, 10) for town in range(6)]
        tansu.send("posts", batch)
        sent.extend(value for _, value in batch)
        share = 6 / len(members)
        logs = lambda: "\n".join(member.log() for member in members)  # noqa: E731
        wait_until(logs, lambda: all(owned_streams(member) == share for member in members), pause=0.3)
        wait_until(logs, lambda: sum(output.counts().values()) == len(sent), pause=0.3)
        output.assert_nothing_changed()

    with ExitStack() as stack:
        steady, sleeper, victim = (
            stack.enter_context(Process([binary, "run", *sharded], tmp_path, name)) for name in ("a", "b", "c")
        )
        feed([steady, sleeper, victim])
        victim.kill()
        feed([steady, sleeper])
        sleeper.child.send_signal(signal.SIGSTOP)
        feed([steady])
        sleeper.child.send_signal(signal.SIGCONT)
        feed([steady, sleeper])
        steady.stop()
        sleeper.stop()
    fitstream("run", *sharded, "--until-end", "--flush")

    output.assert_offsets_counted_once(dict.fromkeys(range(6), len(sent) // 6))
    unbroken = unbroken_run(fitstream, tmp_path, sent, *settings(group_by="town"))
    windows = Counter((row["window_end"], row["group_key"]) for row in output.rows("windows"))
    assert windows == Counter((row["window_end"], row["group_key"]) for row in unbroken.rows("windows"))
    assert set(windows.values()) == {1} and len(windows) == 6 * 24

    def topics(rows):
        return sorted((row["window_end"], row["group_key"], row["label"], row["size"], row["status"]) for row in rows)

    assert topics(output.rows("clusters")) == topics(unbroken.rows("clusters"))


@pytest.mark.parametrize("overflow", [signal.SIG_DFL, signal.SIG_IGN], ids=["kill", "full disk"])
def test_p1_a_write_that_is_cut_short_leaves_every_table_readable(overflow, binary, fitstream, tmp_path):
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


def test_memory_and_state_stay_flat_over_2000_windows(binary, tansu, tmp_path):
    tansu.create("posts", 1)
    output, readings = Output(tmp_path / "out"), []
    command = [binary, "run", *from_topic(tansu), "--output", output.path]
    with Process(command + settings(window__idle="1h", source__elect="false"), tmp_path, "fitstream") as run:
        for phase in range(8):
            seconds = range(phase * 251 * 300, (phase + 1) * 251 * 300, 10)
            tansu.send("posts", [(0, synthetic_post(second, vocabulary=second // 600)) for second in seconds])
            wait_until(run.log, lambda: len(output.listing("windows")) > (phase + 1) * 251 - 5, pause=0.3)  # noqa: B023
            wait_until("the clean-up", lambda: not any(".staged" in path for path in output.listing("_state")))
            with open(f"/proc/{run.child.pid}/status") as status:
                memory = int(re.search(r"RssAnon:\s+(\d+)", status.read())[1])
            state = output.listing("_state")
            newest = max(path for path in state if path.endswith(".json"))
            listed = json.loads(output.read(newest))["state"]["segments"]
            readings.append(
                (memory, sum(size for path, size in state.items() if not path.endswith(".json")), len(state))
            )
            assert len(listed) < 8
        run.stop()

    print("KiB of memory, bytes of events and memories, and files in _state:", readings)
    assert len(output.listing("windows")) > 2000 and sum(output.counts().values()) == 8 * 251 * 30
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


def test_the_survivor_of_members_that_died_in_quick_succession_gets_the_work(binary, tansu, tmp_path):
    tansu.create("posts", 3)

    def survives(number):
        chance = random.Random(number)
        command = [binary, "run", *from_topic(tansu), "--output", f"out{number}"]
        with Process(command, tmp_path, f"member{number}") as member:
            for _ in range(chance.randint(4, 7)):
                time.sleep(chance.uniform(0.05, 3))
                member.kill()
                member.start()
            return wait_until(member.log, lambda: "working on" in member.log(), pause=0.3)

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(survives, range(12)))
