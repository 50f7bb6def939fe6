"""The main job on real posts: from a file, through a broker, and through TLS."""

import contextlib
import random
import select
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import polars
import pyarrow
import pytest
from checker import TABLES, Output, synthetic_post
from conftest import program
from servers import Tansu

WINDOW = ["--kind", "posts", "--set", "window.size=30m", "--set", "window.slide=5m"]


@pytest.fixture(scope="module")
def posts(data):
    return data / "posts/boxing-night.jsonl"


@pytest.fixture(scope="module")
def from_file(fitstream, posts, tmp_path_factory):
    output = Output(tmp_path_factory.mktemp("file") / "out")
    fitstream("run", *WINDOW, "--input", posts, "--output", output.path)
    return output


def test_duckdb_polars_and_pyarrow_read_every_table(from_file, tables, fitstream):
    database = tables(from_file.path)
    for table in TABLES:
        count = database.sql(f"select count(*) from {table}").fetchall()[0][0]
        assert count == len(from_file.rows(table)) == polars.read_parquet(f"{from_file.path}/{table}").height
        assert (count == 0) == (table == "rejects")
    assert database.sql("select count(*) from members where first_seen").fetchall()[0][0] == 12_118
    assert "mayweather" in fitstream("show", from_file.path).lower()


def test_a_shuffled_file_on_one_thread_gives_the_same(from_file, fitstream, posts, tmp_path):
    lines = posts.read_bytes().splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    fitstream(
        "run", *WINDOW, "--input", "-", "--output", tmp_path / "out", "--threads", 1, input=b"".join(lines).decode()
    )
    Output(tmp_path / "out").assert_same_as(from_file)


def test_three_partitions_give_the_same_and_pyarrow_reads_the_messages(from_file, fitstream, posts, tansu, tmp_path):
    tansu.create("posts", 3)
    tansu.create("clusters", 1)
    fitstream("produce", posts, "--kind", "posts", "--brokers", tansu.address, "--topic", "posts")
    kafka = [
        "--set",
        f"source.brokers={tansu.address}",
        "--set",
        "source.topic=posts",
        "--set",
        "output.topic=clusters",
    ]
    fitstream("run", *WINDOW, *kafka, "--output", tmp_path / "out", "--until-end", "--flush")

    output = Output(tmp_path / "out")
    output.assert_same_as(from_file)
    assert sorted(row["source_partition"] for row in output.rows("intake")) == [0, 1, 2]
    messages = pyarrow.concat_tables(
        pyarrow.ipc.open_stream(it.value()).read_all() for it in tansu.messages("clusters")
    )
    assert messages.to_pylist() == [
        {name: row[name] for name in messages.column_names} for row in output.rows("clusters")
    ]


def relay(client, port, context):
    with contextlib.suppress(OSError), context.wrap_socket(client, server_side=True) as outer:
        with socket.create_connection(("127.0.0.1", port)) as inner:
            while True:
                for end in [outer] if outer.pending() else select.select([outer, inner], [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    (inner if end is outer else outer).sendall(data)


def test_tls_works_and_an_untrusted_certificate_ends_the_run(binary, fitstream, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    (tmp_path / "in.jsonl").write_text("\n".join(map(synthetic_post, range(100))))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with Tansu(program("tansu"), tmp_path, advertised_port=port) as tansu:

            def accept():
                with contextlib.suppress(OSError):
                    while True:
                        threading.Thread(
                            target=relay, args=(listener.accept()[0], tansu.port, context), daemon=True
                        ).start()

            threading.Thread(target=accept, daemon=True).start()
            tls = ["--set", f"source.brokers=127.0.0.1:{port}", "--set", "source.topic=posts"]
            tls += ["--set", "source.kafka.security.protocol=SSL", "--set", "metrics.listen=off"]
            trusted = [*tls, "--set", f"source.kafka.ssl.ca.location={certificate}"]
            fitstream("produce", tmp_path / "in.jsonl", "--kind", "posts", *trusted)
            fitstream("run", *WINDOW, *trusted, "--output", tmp_path / "out", "--until-end", "--flush")
            assert Output(tmp_path / "out").counts()["accepted"] == 100

            live = [binary, "run", *WINDOW, *tls, "--output", tmp_path / "out"]
            refused = subprocess.run(live, capture_output=True, text=True, timeout=60)
            assert refused.returncode == 1 and "certificate verify failed" in refused.stderr, refused.stderr


def test_the_compose_file_is_valid():
    root = Path(__file__).parents[2]
    listed = subprocess.run(
        [program("docker-compose"), "config", "--services"], cwd=root, capture_output=True, text=True
    )
    assert sorted(listed.stdout.split()) == ["feeder", "fitstream", "kafka", "topics"], listed.stderr
