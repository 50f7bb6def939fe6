"""What happens to a topic's log on Apache Kafka: expiry, compaction, truncation, recreation and restores."""

import shutil
import signal

import pytest
from brokers import Kafka
from checker import only, synthetic_post
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec
from runs import Job
from servers import wait_until


def posts(seconds):
    return [(0, synthetic_post(second)) for second in seconds]


def offset(kafka, topic, which):
    [answer] = kafka.admin.list_offsets({TopicPartition(topic, 0): which}).values()
    return answer.result(60).offset


def configure(kafka, topic, name, value):
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    [answer] = kafka.admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values()
    answer.result(60)


def expire_everything(kafka, topic):
    end = offset(kafka, topic, OffsetSpec.latest())
    configure(kafka, topic, "retention.ms", "1")
    wait_until("the expiry", lambda: offset(kafka, topic, OffsetSpec.earliest()) == end)
    configure(kafka, topic, "retention.ms", "-1")


def transact(kafka, topic, messages, commit=True):
    producer = kafka.open_transaction(topic, messages)
    producer.commit_transaction(60) if commit else producer.abort_transaction(60)


def gaps(output):
    return [row["gap"] for row in output.rows("intake") if row["gap"]]


@pytest.fixture
def job(binary, tmp_path, kafka, topic):
    kafka.create(topic, 1)
    return Job(binary, tmp_path, kafka, topic)


def test_records_that_expired_unread_stop_the_run_unless_the_loss_is_accepted(job, kafka, topic):
    kafka.send(topic, posts(range(100)))
    job.to_end()
    kafka.send(topic, posts(range(100, 130)))
    expire_everything(kafka, topic)
    kafka.send(topic, posts(range(130, 200)))

    assert "offsets 100 to 129 expired" in job.to_end(status=1).stderr
    with job.live() as run:
        assert "source.on_gap=skip" in run.fails()
    job.to_end(source__on_gap="skip")
    assert job.output.counts() == only(accepted=170)
    assert sum(row["lost"] for row in job.output.rows("intake")) == 30


@pytest.mark.parametrize("commit", [True, False], ids=["commit", "abort"])
def test_a_marker_at_the_end_that_expires_is_no_loss(commit, job, kafka, topic):
    transact(kafka, topic, posts(range(100)))
    transact(kafka, topic, posts(range(100, 110)), commit)
    wait_until("the marker", lambda: offset(kafka, topic, OffsetSpec.latest()) == 112)
    job.to_end()
    expire_everything(kafka, topic)
    kafka.send(topic, posts(range(110, 120)))
    job.to_end()
    assert (job.output.counts(), gaps(job.output)) == (only(accepted=120 if commit else 110), [])


def test_compaction_is_no_gap_though_it_removes_the_last_record_read(binary, tmp_path, kafka, topic):
    kafka.create(topic, 1, {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    job = Job(binary, tmp_path, kafka, topic)
    kafka.send(topic, posts(range(50)), key="replaced")
    job.to_end()
    kafka.send(topic, posts(range(50, 100)), key="replaced")
    kafka.send(topic, posts([100]), key="last")
    wait_until("the compaction", lambda: len(kafka.messages(topic)) == 2, pause=0.3)

    with job.live(window__idle="300ms") as run:
        run.until_counted(52)
        run.until(lambda: run.metric("partition_lag") == 0 and "working" in run.get("readyz"))
        run.stop()
    assert (job.output.counts(), gaps(job.output)) == (only(accepted=52), [])


def recreate(kafka, topic):
    kafka.delete(topic)
    kafka.create(topic, 1)


@pytest.mark.parametrize("before", ["records", "a start at the end", "a marker in the last record's place"])
def test_a_topic_that_is_recreated_and_refilled_is_a_gap(before, job, kafka, topic):
    kafka.send(topic, posts(range(100)))
    job.to_end(source__start="latest" if before == "a start at the end" else "earliest")
    read = sum(job.output.counts().values())
    recreate(kafka, topic)
    transact(kafka, topic, posts(range(100, 199))) if "marker" in before else kafka.send(topic, posts(range(100, 199)))
    kafka.send(topic, posts(range(199, 700)))

    assert "recreated" in job.command("check", "--connect", status=1).stderr
    assert "recreated" in job.to_end(status=1).stderr
    job.to_end(source__on_gap="skip")
    assert job.output.counts() == only(accepted=read + 600) and len(gaps(job.output)) == 1


@pytest.mark.parametrize("on_gap", ["stop", "skip"])
def test_a_topic_that_is_recreated_under_a_live_run_is_a_gap(on_gap, job, kafka, topic):
    kafka.send(topic, posts(range(100)))
    with job.live(source__on_gap=on_gap) as run:
        run.until_counted(100)
        # So the run finds the new topic full, and never missing or short.
        run.child.send_signal(signal.SIGSTOP)
        recreate(kafka, topic)
        kafka.send(topic, posts(range(100, 700)))
        run.child.send_signal(signal.SIGCONT)
        if on_gap == "stop":
            assert "recreated" in run.fails()
            assert job.output.counts() == only(accepted=100)
        else:
            run.until_counted(700)
            run.stop()
            assert job.output.counts() == only(accepted=700) and len(gaps(job.output)) == 1


def test_an_older_copy_of_the_broker_that_has_grown_again_is_a_gap(binary, tmp_path):
    with Kafka(tmp_path) as kafka:
        [broker] = kafka.brokers
        kafka.create("posts", 1)
        stopping, skipping = (
            Job(binary, tmp_path, kafka, "posts", name, source__on_gap=name) for name in ("stop", "skip")
        )
        kafka.send("posts", posts(range(500)))
        broker.child.send_signal(signal.SIGSTOP)
        shutil.copytree(broker.data, tmp_path / "copy")
        broker.child.send_signal(signal.SIGCONT)
        kafka.send("posts", posts(range(500, 600)))

        with stopping.live() as stopper, skipping.live() as skipper:
            for run in (stopper, skipper):
                run.until_counted(600)
                run.child.send_signal(signal.SIGSTOP)
            broker.kill()
            shutil.rmtree(broker.data)
            (tmp_path / "copy").rename(broker.data)
            broker.start()
            # Its marker takes the place of the last record that was read.
            transact(kafka, "posts", posts(range(600, 699)))
            kafka.send("posts", posts(range(699, 900)))
            for run in (stopper, skipper):
                run.child.send_signal(signal.SIGCONT)
            assert "no longer holds what was read before offset 600" in stopper.fails()
            skipper.until_counted(900)
            skipper.stop()
    assert stopping.output.counts() == only(accepted=600)
    assert skipping.output.counts() == only(accepted=900) and len(gaps(skipping.output)) == 1


def test_after_an_unclean_election_each_record_counts_once(binary, tmp_path):
    # The controller gives up on a broker at once when it shuts down, and must then elect whoever is left.
    with Kafka(tmp_path, brokers=2, settings={"unclean.leader.election.interval.ms": 200}) as kafka:
        leader, follower = kafka.brokers
        refills = {"shorter": 0, "partly-refilled": 3, "longer": 20}
        for topic in refills:
            unclean = {"unclean.leader.election.enable": "true", "min.insync.replicas": 1}
            kafka.create(topic, 1, unclean, replica_assignment=[[leader.id, follower.id]])
            kafka.send(topic, posts(range(100)))
        follower.kill()
        wait_until("one replica", lambda: all(kafka.partitions(topic)[0].isrs == [leader.id] for topic in refills))
        jobs = {topic: Job(binary, tmp_path, kafka, topic, topic) for topic in refills}
        for topic, job in jobs.items():
            kafka.send(topic, posts(range(100, 105)))
            job.to_end()
        leader.kill()
        follower.start()
        wait_until("the election", lambda: all(kafka.partitions(topic)[0].leader == follower.id for topic in refills))

        for topic, refill in refills.items():
            kafka.send(topic, posts(range(105, 105 + refill)))
            assert "truncated" in jobs[topic].to_end(status=1).stderr
            assert "going on from offset 100" in jobs[topic].to_end(source__on_gap="skip").stderr
            kafka.send(topic, posts(range(200, 210)))
            jobs[topic].to_end()
            assert jobs[topic].output.counts() == only(accepted=115 + refill), topic
            assert len(gaps(jobs[topic].output)) == 1


def test_a_batch_that_unpacks_past_the_clients_limit_is_rejected_and_reading_goes_on(job, kafka, topic):
    kafka.send(topic, posts(range(10)))
    packer = kafka.producer(compression_type="zstd", message_max_bytes=200 << 20, batch_size=200 << 20, linger_ms=5000)
    for _ in range(11):
        packer.produce(topic, b" " * (10 << 20))
    assert packer.flush(60) == 0
    kafka.send(topic, posts(range(10, 20)))

    with job.live() as run:
        run.until_counted(31)
        run.stop()
    assert job.output.counts() == only(accepted=20, rejected=11)
    assert [row["source_offset"] for row in job.output.rows("rejects")] == list(range(10, 21))
