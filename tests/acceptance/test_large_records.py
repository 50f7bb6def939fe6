"""Records near the limit of 16 MiB take memory near their size, whatever their shape. The records are synthetic."""

import json
import subprocess
import time

import numpy
import pyarrow
import pyarrow.parquet
import pytest
from servers import status_of

MEGABYTE = 1_000_000
RECORDS, SIZE = 6, 15 * MEGABYTE
TIME = "2024-03-01T10:00:00Z"


def filled(opening, item, closing):
    return opening + ",".join([item] * (SIZE // (len(item) + 1))) + closing


SHAPES = {
    "numbers": lambda: '"text":"ferry","extra":' + filled("[", "0", "]"),
    "small lists": lambda: '"body":"ferry","data":' + filled("[", "[[0]]", "]"),
    "fields": lambda: '"text":"ferry","extra":' + filled('{"inner":{', '"a":{}', "}}"),
    "to be mended": lambda: '"text":"ferry","extra":' + filled("[", "NaN", "]"),
    "words": lambda: '"text":' + filled('"', "a", '"'),
}


def records(shape):
    fields = SHAPES[shape]()
    return [f'{{"id":{number},"time":"{TIME}",{fields}}}' for number in range(RECORDS)]


def command(binary, tmp_path, *options):
    return [binary, "run", "--kind=posts", "--threads=2", f"--output={tmp_path / 'out'}", *options]


def check_file(binary, tables, tmp_path, times_their_size):
    peak = 0  # `wait4` would also count the memory of the test that started the process.
    with subprocess.Popen(command(binary, tmp_path, f"--input={tmp_path / 'input'}")) as process:
        while process.poll() is None:
            peak = max(peak, 1024 * status_of(process, "VmHWM"))
            time.sleep(0.005)
    print(f"{peak // MEGABYTE} MB")
    assert process.returncode == 0
    assert tables(tmp_path / "out").sql("select sum(accepted) from intake").fetchall() == [(RECORDS,)]
    assert SIZE < peak < times_their_size * RECORDS * SIZE


@pytest.mark.parametrize("shape", SHAPES)
def test_in_json_lines(binary, tables, tmp_path, shape):
    (tmp_path / "input").write_text("\n".join(records(shape)))
    # A text is in use, so the window and its checkpoint hold it too.
    check_file(binary, tables, tmp_path, 6 if shape == "words" else 3)


def test_in_parquet(binary, tables, tmp_path):
    zeros = numpy.zeros(SIZE // 2, numpy.int8)
    table = pyarrow.table({"id": range(RECORDS), "text": ["ferry"] * RECORDS, "extra": [zeros] * RECORDS})
    pyarrow.parquet.write_table(table, tmp_path / "input")
    # The Parquet reader unpacks a whole row, at about ten bytes for each of these two-byte values.
    check_file(binary, tables, tmp_path, 6)


def test_from_kafka_in_a_live_run(binary, kafka, topic, tmp_path):
    kafka.create(topic, 1, {"max.message.bytes": str(2 * SIZE)})
    producer = kafka.producer(**{"message.max.bytes": 2 * SIZE})
    # The last one closes the window of the others.
    for message in [*records("numbers"), json.dumps({"time": "2024-03-01T11:00:00Z", "text": "ferry"})]:
        producer.produce(topic, message)
    assert producer.flush(120) == 0
    settings = [f"source.brokers={kafka.address}", f"source.topic={topic}", "window.size=10m", "window.slide=10m"]
    settings += ["metrics.listen=127.0.0.1:0"]
    with subprocess.Popen(command(binary, tmp_path, *[f"--set={setting}" for setting in settings])) as process:
        try:
            deadline = time.monotonic() + 300
            while not (members := list(tmp_path.glob("out/members/*/2024*.parquet"))):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            peak = 1024 * status_of(process, "VmHWM")
        finally:
            process.terminate()
    print(f"{peak // MEGABYTE} MB")
    assert pyarrow.parquet.read_metadata(min(members)).num_rows == RECORDS
    assert SIZE < peak < 4 * RECORDS * SIZE
