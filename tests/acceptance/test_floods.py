"""Whatever a producer sends, a live run on Apache Kafka goes on within 1 GB. All messages are synthetic."""

import itertools
import json
import random
from dataclasses import dataclass

import pytest
from servers import Process, settings, wait_until

CAP = 1_000_000_000
START = 1_709_251_200
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
TOPICS = ["harbour storm ferry pier", "orchard apple cider frost", "comet telescope orbit lens"]
ROWS_OF_A_SLIDE = 24
SLIDES_OF_A_WINDOW = 3
FLOODED, LAST = 4, 14
EVENTS = "sum(accepted + delayed + duplicate + skipped + rejected) from intake"


def unseen_words():
    return ("".join(syllables) for syllables in itertools.product(SYLLABLES, repeat=5))


@dataclass
class Stream:
    """A topic of ordinary records, and a run over it in windows of three slides."""

    kind: str
    kafka: object
    topic: str
    partitions: int = 1
    sent: int = 0

    @property
    def slide(self):
        return 600 if self.kind in ("posts", "records") else 86_400

    def ordinary(self, slides):
        for slide, row in itertools.product(slides, range(ROWS_OF_A_SLIDE)):
            time = START + self.slide * slide + self.slide // ROWS_OF_A_SLIDE * row
            name = f"ordinary-{slide}-{row}" if self.kind in ("posts", "records") else "ordinary"
            record = {"id": name, "time": time, "text": TOPICS[row % 3], "value": 1 + row % 5, "town": "home"}
            yield from [record] * self.partitions

    def flood(self, fields):
        return ({"id": f"flood-{at}", "time": START + self.slide * FLOODED, **own} for at, own in enumerate(fields))

    def send(self, messages):
        """Deals them out to the partitions in turn."""
        encoded = [it if isinstance(it, bytes) else json.dumps(it).encode() for it in messages]
        self.kafka.send(self.topic, zip(itertools.cycle(range(self.partitions)), encoded))
        self.sent += len(encoded)

    def survives(self, trouble, binary, folder, tables, **more):
        """Sends the trouble, kills the run while it holds it, and returns the tables once all is normal again."""
        self.kafka.create(self.topic, self.partitions)
        source = settings(source__brokers=self.kafka.address, source__topic=self.topic, source__elect="false")
        window = settings(window__size=f"{SLIDES_OF_A_WINDOW * self.slide}s", window__slide=f"{self.slide}s")
        rest = settings(window__lateness="0s", window__idle="1h", output__checkpoint_every="1s", metrics__listen="off")
        command = [binary, "run", "--kind", self.kind, *source, *window, *rest, *settings(**more)]

        def has_counted_all():
            assert run.child.poll() is None, run.log()
            has_tables = any((folder / "out/rejects").glob("*/*.parquet"))
            return has_tables and one(tables(folder / "out"), EVENTS) == self.sent

        with Process(["prlimit", f"--data={CAP}", *command], folder, "fitstream") as run:
            self.send(itertools.chain(self.ordinary(range(FLOODED)), trouble))
            wait_until(run.log, has_counted_all, seconds=500, pause=0.3)
            run.kill()
            run.start()
            self.send(self.ordinary(range(FLOODED + 1, LAST + 1)))
            wait_until(run.log, has_counted_all, seconds=500, pause=0.3)
            # Reports are made beside the stream, and a signal does not wait for them.
            wait_until(run.log, lambda: "report" not in more or has_an_incomplete_report(folder), pause=0.3)
            run.stop()

        out = tables(folder / "out")
        assert one(out, EVENTS) == self.sent
        places = one(out, "count(distinct (source_partition, source_offset)) from rejects")
        assert places == one(out, "sum(rejected) from intake")
        assert one(out, "count(*) from rejects where reason in ('over_limit', 'late') and raw like '%ordinary%'") == 0
        rows = {"meters": SLIDES_OF_A_WINDOW, "prices": 1}.get(self.kind, SLIDES_OF_A_WINDOW * ROWS_OF_A_SLIDE)
        later = f"from windows where epoch(window_start) > {START + self.slide * FLOODED}"
        normal = out.sql(f"select row_count, excess_count {later}").fetchall()
        assert len(normal) >= 4 and set(normal) == {(rows, 0)}
        return out


def has_an_incomplete_report(folder):
    return any("Incomplete" in page.read_text() for page in folder.glob("out/reports/*.html"))


def one(database, query):
    return database.sql(f"select {query}").fetchall()[0][0]


def assert_marked(out, setting):
    excess = one(out, f"count(*) from rejects where reason = 'over_limit' and detail like '{setting}%'")
    marks = out.sql("select distinct window_end, excess_count from windows where excess_count > 0").fetchall()
    assert excess > 0 and [mark for _, mark in marks] == [excess] * SLIDES_OF_A_WINDOW


def flood_of(kind):
    """More than the windows have room for under the cap."""
    words = unseen_words()
    if kind == "posts":
        return ({"text": " ".join(itertools.islice(words, 200))} for _ in range(20_000))
    if kind == "records":
        return ({f"field{at}": next(words) for at in range(200)} for _ in range(8_000))
    if kind == "meters":
        return ({"value": 1} for _ in range(100_000))
    return ({"value": 1} for _ in range(350_000))


@pytest.mark.parametrize("kind", ["posts", "records", "meters", "prices"])
def test_the_excess_of_a_flood_is_rejected_and_later_windows_are_whole(kind, binary, kafka, topic, tmp_path, tables):
    stream, more = Stream(kind, kafka, topic), {"meters__slot": "5m"} if kind == "meters" else {}
    out = stream.survives(stream.flood(flood_of(kind)), binary, tmp_path, tables, **more)
    assert_marked(out, "window.max_memory")
    assert one(out, "max(row_count) from windows") > 2_000


def test_long_posts_and_a_scheduled_report_fit_too(binary, kafka, topic, tmp_path, tables):
    stream, chance = Stream("posts", kafka, topic), random.Random(1)
    long = ({"text": f"{TOPICS[0]} https://example.org/{chance.randbytes(450_000).hex()}"} for _ in range(600))
    out = stream.survives(stream.flood(long), binary, tmp_path, tables, report='[{schedule = "@hourly"}]')
    assert_marked(out, "window.max_memory")
    assert has_an_incomplete_report(tmp_path)


def test_tickers_with_very_long_names_fit_too(binary, kafka, topic, tmp_path, tables):
    stream = Stream("prices", kafka, topic)
    long = ({"id": f"{at:016000}x", "value": 1} for at in range(30_000))
    assert_marked(stream.survives(stream.flood(long), binary, tmp_path, tables), "window.max_memory")


def test_messages_that_pack_a_thousand_to_one_are_not_all_unpacked_at_once(binary, kafka, topic, tmp_path):
    kafka.create(topic, 1)
    producer = kafka.producer(compression_type="gzip")
    for at in range(1300):
        producer.produce(topic, json.dumps({"id": at, "time": START + at, "text": TOPICS[0], "pad": " " * 900_000}))
        if at % 100 == 99:
            assert producer.flush(120) == 0
    source = settings(source__brokers=kafka.address, source__topic=topic, window__size="30m")
    command = ["prlimit", f"--data={CAP}", binary, "run", "--kind", "posts", *source, "--until-end"]
    with Process(command, tmp_path, "fitstream") as run:
        assert run.child.wait(240) == 0 and "1,300 accepted" in run.log(), run.log()


def test_the_streams_of_a_sharded_topic_share_the_limit(binary, kafka, topic, tmp_path, tables):
    stream = Stream("posts", kafka, topic, partitions=50)
    out = stream.survives(stream.flood(flood_of("posts")), binary, tmp_path, tables, source__shard="partition")
    assert one(out, "count(distinct group_key) from windows where excess_count > 0") > 1


def test_100_000_groups_leave_room_for_the_one_that_was_there(binary, kafka, topic, tmp_path, tables):
    stream = Stream("posts", kafka, topic)
    towns = stream.flood({"text": TOPICS[0], "town": town} for town in range(100_000))
    out = stream.survives(towns, binary, tmp_path, tables, group_by="town")
    assert_marked(out, "window.max_groups")
    assert one(out, "max(groups) from (select count(*) as groups from windows group by window_end)") == 10_000


@pytest.mark.parametrize("kind", ["posts", "records", "meters", "prices"])
def test_random_bytes_among_good_messages_are_rejected_one_by_one(kind, binary, kafka, topic, tmp_path, tables):
    stream, chance = Stream(kind, kafka, topic), random.Random(1)
    starts = [b"", b"\x00", b"{", b'{"id": "', b"[" * 200, b"\x1f\x8b", b"PAR1", b"\xef\xbb\xbf"]
    lengths = [chance.choice([1, 4, 40, 400]) for _ in range(4_800)] + [900_000] * 24
    noise = [chance.choice(starts) + chance.randbytes(length) for length in lengths]
    chance.shuffle(noise)
    good = enumerate(stream.ordinary([FLOODED]))
    mixed = [it for at, record in good for it in [record, *noise[at::ROWS_OF_A_SLIDE]]]
    out = stream.survives(mixed, binary, tmp_path, tables)
    assert one(out, "sum(accepted) from intake") == (LAST + 1) * ROWS_OF_A_SLIDE
    assert one(out, "sum(rejected + skipped) from intake") == len(noise)
