"""When windows close on Apache Kafka, however the partitions and topics behave."""

import json
import signal
import time

import pytest
from checker import only, synthetic_post
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import NewPartitions
from runs import Job
from servers import wait_until

HOUR = 3600
DAY = 24 * HOUR
YEAR = 365 * DAY


def posts(partition, seconds):
    return [(partition, synthetic_post(second)) for second in seconds]


def values(messages):
    return [value for _, value in messages]


@pytest.fixture
def job(binary, tmp_path, kafka, topic):
    # Records with old timestamps would otherwise expire at once.
    kafka.create(topic, 2, {"retention.ms": -1})
    return Job(binary, tmp_path, kafka, topic)


def test_a_partition_behind_an_open_transaction_is_not_idle(job, kafka, topic):
    early, hidden, ahead = (
        posts(1, range(1, 600, 20)),
        posts(1, range(601, 3 * HOUR, 20)),
        posts(0, range(0, 3 * HOUR, 20)),
    )
    kafka.send(topic, early)
    producer = kafka.open_transaction(topic, hidden)
    kafka.send(topic, ahead)

    job.to_end(window__idle="1ms")
    with job.live(window__idle="200ms") as run:
        run.until_logged("partition 1 has an open transaction at offset 30")
        assert len(job.output.rows("windows")) == 1
        producer.commit_transaction(60)
        run.until_windows(30)
        run.stop()
    job.to_end("--flush")
    assert job.output.counts() == only(accepted=1080)
    job.output.assert_same_as(job.from_a_file(values(early + hidden + ahead)))


def test_a_transaction_that_is_all_that_a_partition_has_holds_a_scheduled_run(job, kafka, topic):
    producer = kafka.open_transaction(topic, posts(1, range(1, HOUR, 20)))
    kafka.send(topic, posts(0, range(0, HOUR, 20)))
    assert " 0 published" in job.to_end(window__idle="1ms").stdout
    producer.commit_transaction(60)
    wait_until("the commit", lambda: kafka.messages(topic, 1))
    job.to_end("--flush")
    assert job.output.counts() == only(accepted=360)


def test_a_sparse_partition_in_a_transaction_has_not_gone_back_in_time(job, kafka, topic):
    kafka.send(topic, posts(0, range(0, 6 * HOUR, 20)) + posts(1, range(1, 6 * HOUR, 180)))
    job.to_end()
    producer = kafka.open_transaction(topic, posts(1, range(6 * HOUR + 1, 9 * HOUR, 180)))
    kafka.send(topic, posts(0, range(6 * HOUR, 9 * HOUR, 20)))
    assert "warning" not in job.to_end().stderr
    producer.commit_transaction(60)
    wait_until("the commit", lambda: len(kafka.messages(topic, 1)) == 180)
    job.to_end("--flush")
    assert job.output.counts() == only(accepted=1800)


def test_a_partition_of_daily_records_that_is_years_behind_in_a_backfill_is_waited_for(job, kafka, topic):
    days = lambda partition, first, end: posts(partition, range(first * DAY + partition, end * DAY, DAY))  # noqa: E731
    yearly = {"window__size": "365d", "window__slide": "7d"}
    kafka.send(topic, days(0, 0, 900) + days(1, 0, 300))
    job.to_end(**yearly)
    kafka.send(topic, days(1, 300, 900))
    job.to_end("--flush", **yearly)
    assert job.output.counts() == only(accepted=1800)


@pytest.mark.parametrize(("back", "words"), [(2 * HOUR, "windows wait for it"), (20 * DAY, "windows go on without it")])
def test_a_partition_that_begins_behind_the_open_windows_is_named(back, words, job, kafka, topic):
    kafka.send(topic, posts(0, range(0, HOUR, 20)))
    with job.live(window__idle="300ms") as run:
        run.until_windows(11)
        kafka.send(topic, posts(1, range(-back, 200 - back, 20)))
        run.until_logged(words)
        assert f"topic `{topic}` partition 1" in run.log()


def test_an_aborted_transaction_that_is_slow_to_fetch_is_no_stall(job, binary, kafka, topic, tmp_path):
    kafka.send(topic, posts(0, range(100)))
    producer = kafka.producer(transactional_id=topic, batch_num_messages=1)
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(150):
        producer.produce(topic, "x" * 2000, partition=0)
    producer.flush(60)
    producer.abort_transaction(60)
    kafka.send(topic, posts(0, range(100, 200)))

    # Fetches start at one batch and grow slowly, and each waits a second for more than there is.
    slowly = {"max.partition.fetch.bytes": 1, "fetch.min.bytes": 10_000_000, "fetch.wait.max.ms": 1000}
    slowly = {f"source.kafka.{name}": value for name, value in slowly.items()}
    bounded = Job(binary, tmp_path, kafka, topic, "bounded")
    with job.live(**slowly) as run:
        started = time.monotonic()
        bounded.to_end(source__timeout="6s", **slowly)
        assert time.monotonic() - started > 12, "the fetching must outlast both limits"
        run.until_counted(200)
    assert job.output.counts() == bounded.output.counts() == only(accepted=200)


def test_scheduled_runs_during_a_backfill_with_old_timestamps_make_nothing_late(job, kafka, topic):
    ahead, behind = posts(0, range(0, 8 * HOUR, 20)), posts(1, range(1, 8 * HOUR, 20))
    long_ago = {"timestamp": 1_709_251_200_000}
    kafka.send(topic, ahead[:720] + behind[:180], **long_ago)
    job.to_end()
    assert 0 < len(job.output.rows("windows")) <= 12
    kafka.send(topic, ahead[720:] + behind[180:], **long_ago)
    job.to_end("--flush")
    assert job.output.counts() == only(accepted=2880)


def test_the_brokers_own_timestamps_show_a_partition_that_is_no_longer_written_to(binary, tmp_path, kafka, topic):
    kafka.create(topic, 2, {"message.timestamp.type": "LogAppendTime"})
    kafka.send(topic, posts(0, range(0, HOUR, 20)) + posts(1, [1]))
    time.sleep(1)
    assert " 11 published" in Job(binary, tmp_path, kafka, topic).to_end(window__idle="1s").stdout


@pytest.mark.parametrize("windows_first", [True, False], ids=["after a window", "before any window"])
def test_a_partition_that_goes_back_a_year_holds_up_no_window(windows_first, job, kafka, topic):
    kafka.send(topic, posts(0, range(0, 1200, 10)) + posts(1, range(1, 1200, 10)))
    clock, old = 1200, iter(range(-YEAR, 0))
    if not windows_first:
        kafka.send(topic, posts(1, [next(old) for _ in range(200)]))

    def passed_an_hour_while_both_are_written_to():
        nonlocal clock
        kafka.send(topic, posts(0, range(clock, clock + 300, 10)) + posts(1, [next(old) for _ in range(30)]))
        clock += 300
        return any(row["window_end"].year == 2024 and row["window_end"].hour >= 1 for row in job.output.rows("windows"))

    with job.live(window__idle="1s") as run:
        run.until_windows(3 * windows_first)
        run.until(passed_an_hour_while_both_are_written_to, pause=0.1)
        kafka.send(topic, posts(1, [next(old)]))
        run.until(lambda: job.output.rows("rejects"))
        run.stop()
        assert run.log().count(f"topic `{topic}` partition 1 has gone back in time") == 1
    assert {(row["source_partition"], row["reason"]) for row in job.output.rows("rejects")} == {(1, "late")}


def test_partitions_that_are_added_during_a_fast_replay_make_nothing_late(job, kafka, topic):
    records = [synthetic_post(second) for second in range(0, 10 * HOUR, 18)]
    with job.live(window__idle="1h") as run:
        kafka.send(topic, [(at % 2, value) for at, value in enumerate(records[:1000])])
        run.until_counted(1000)
        # So the replay is over before the run can have heard of the new partitions.
        run.child.send_signal(signal.SIGSTOP)
        kafka.admin.create_partitions([NewPartitions(topic, 5)])[topic].result(60)
        kafka.wait_for_leaders(topic, 5)
        kafka.send(topic, [(at % 5, value) for at, value in enumerate(records[1000:])])
        run.child.send_signal(signal.SIGCONT)
        run.until_counted(2000)
        run.stop()
    job.to_end("--flush")
    assert job.output.counts() == only(accepted=2000)
    job.output.assert_same_as(job.from_a_file(records))


def test_several_topics_are_one_stream(binary, tmp_path, kafka, topic):
    east, west, added = (f"{topic}-{name}" for name in ("east", "west", "added"))
    for name, partitions in [(east, 2), (west, 1), (added, 1)]:
        kafka.create(name, partitions)
    sent = [posts(0, range(0, 2 * HOUR, 30)), posts(1, range(1, 2 * HOUR, 30)), posts(0, range(2, 2 * HOUR, 30))]
    job = Job(binary, tmp_path, kafka, f"{west},{east}", source__group=topic)
    kafka.send(east, sent[0] + sent[1])
    with job.live(window__idle="1h", source__elect="true") as run:
        run.until_counted(480)
        assert not job.output.rows("windows"), "the topic without records holds them back"
        kafka.send(west, [*sent[2], (0, "{broken")])
        run.until_windows(15)
        run.until(lambda: f'partition_lag{{topic="{west}",partition="0"}} 0' in run.get("metrics"))
        run.stop()
    [noted] = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)]).values()
    offsets = {(it.topic, it.partition): it.offset for it in noted.result(60).topic_partitions}
    assert offsets == {(east, 0): 240, (east, 1): 240, (west, 0): 241}
    assert [(row["source"], row["source_offset"]) for row in job.output.rows("rejects")] == [(west, 240)]

    sent.append(posts(0, range(2 * HOUR, 3 * HOUR, 30)))
    kafka.send(added, sent[3])
    three = f"{east},{added},{west}"
    assert "--change-settings" in job.to_end(source__topic=three, status=2).stderr
    job.to_end("--flush", "--change-settings", source__topic=three)
    counted = {}
    for row in job.output.rows("intake"):
        place = (row["source"], row["source_partition"])
        counted[place] = counted.get(place, 0) + row["accepted"]
    assert counted == {(east, 0): 240, (east, 1): 240, (west, 0): 240, (added, 0): 120}
    job.output.assert_same_as(job.from_a_file(values(sum(sent, []))))
    assert (
        f"`{east}` has 2"
        in Job(binary, tmp_path, kafka, three, "sharded").to_end(source__shard="partition", status=2).stderr
    )


def test_two_hundred_shards_share_one_client(binary, tmp_path, kafka, topic):
    kafka.create(topic, 200)
    kafka.send(topic, [(at % 200, synthetic_post(at // 20, town=at % 200, id=at)) for at in range(3000)])
    whole, sharded = (Job(binary, tmp_path, kafka, topic, name, group_by="town") for name in ("whole", "sharded"))
    sharded.arguments += ["--set", "source.shard=partition"]
    cost = {}
    for job in (whole, sharded):
        with job.live() as run:
            run.until(lambda: run.metric("events_total") == 3000)  # noqa: B023
            cost[job] = (run.status("Threads"), run.status("VmHWM"))
            run.stop()
        job.to_end("--flush")
    print("threads and KiB, whole and sharded:", cost[whole], cost[sharded])
    assert cost[sharded][0] <= cost[whole][0] + 40 and cost[sharded][1] <= 3 * cost[whole][1]

    assert len({(row["group_key"], row["id"]) for row in sharded.output.history("rows")}) == 3000
    assert len(sharded.output.history("rows")) == 3000

    def rows(job):
        return sorted(json.dumps([row["group_key"], row["id"]]) for row in job.output.rows("members"))

    assert len(rows(whole)) == 3000 and rows(sharded) == rows(whole)


def test_a_sharded_run_ends_before_it_reads_keys_that_have_moved(job, kafka, topic):
    kafka.send(topic, posts(0, range(10)))
    with job.live(source__shard="partition") as run:
        run.until_counted(10)
        kafka.admin.create_partitions([NewPartitions(topic, 3)])[topic].result(60)
        kafka.wait_for_leaders(topic, 3)
        kafka.send(topic, posts(0, range(10, 20)))
        assert "3 partitions, but the output was sharded over 2" in run.fails(2)
    assert "sharded over 2" in job.command("check", "--connect", source__shard="partition", status=2).stderr
    assert job.output.counts() == only(accepted=10)
