"""Synthetic messages from Confluent's own serializers, through Apache Kafka. The registry is a stand-in."""

import importlib
import json
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from servers import settings

START, FIRST_ID = datetime(2024, 3, 1, tzinfo=UTC), 2**64 - 100
PROTOS = {
    "site.proto": """syntax = "proto3"; package grid;
        message Site { Tariff tariff = 1; map<string, sint64> floors = 2; enum Tariff { FLAT = 0; NIGHT = 1; } }""",
    "reading.proto": """syntax = "proto3"; package grid;
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "site.proto";
        message Unused {}
        message Feed {
          message Reading {
            uint64 meter_id = 1; google.protobuf.Timestamp read_at = 2; double kwh = 3; Site site = 4;
            google.protobuf.FloatValue power_factor = 5;
          }
        }""",
}


class Registry(BaseHTTPRequestHandler):
    """Each subject has one version. Like Confluent's, it takes Protobuf as a descriptor and serves it as text."""

    def do_POST(self):
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if sent.get("schemaType") == "PROTOBUF":
            sent["schema"] = PROTOS.get(subject, PROTOS["reading.proto"])
        number = 100_001 + len(self.server.subjects)
        named = {"subject": subject, "version": 1, "id": number, "guid": str(uuid.UUID(int=number))}
        self.answer(200, self.server.subjects.setdefault(subject, sent | named))

    def do_GET(self):
        for it in self.server.subjects.values():
            paths = f"/schemas/ids/{it['id']}", f"/schemas/guids/{it['guid']}", f"/subjects/{it['subject']}/versions/1"
            if unquote(urlsplit(self.path).path) in paths:
                return self.answer(200, it)
        self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.subjects = {}
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def produce(kafka, topic, make_serializer, records):
    """Every other message has its schema's id in a header."""
    common = {"subject.name.strategy": lambda context, _: f"{context.topic}-value"}
    places = prefix_schema_id_serializer, header_schema_id_serializer
    serializers = [make_serializer(common | {"schema.id.serializer": place}) for place in places]
    kafka.create(topic, 1)
    producer = kafka.producer()
    for at, record in enumerate(records):
        context = SerializationContext(topic, MessageField.VALUE, [])
        producer.produce(topic, serializers[at % 2](record, context), headers=context.headers)
    assert producer.flush(60) == 0
    assert [bool(message.headers()) for message in kafka.messages(topic)[:2]] == [False, True]


def from_topic(kafka, topic, registry, **more):
    source = settings(source__brokers=kafka.address, source__topic=topic, source__registry__url=registry, **more)
    return ["run", "--until-end", "--flush", *source]


def test_avro_with_references_is_read_with_exact_ids(fitstream, tables, kafka, topic, registry, tmp_path):
    def record(name, references=(), **fields):
        fields = [{"name": field, "type": kind} for field, kind in fields.items()]
        text = json.dumps({"type": "record", "name": name, "namespace": "feed", "fields": fields})
        return Schema(text, "AVRO", [SchemaReference(f"feed.{it}", it, 1) for it in references])

    client = SchemaRegistryClient({"url": registry})
    client.register_schema("User", record("User", handle="string"))
    client.register_schema("Mention", record("Mention", ["User"], of="feed.User"))
    post = record(
        "Post",
        ["User", "Mention"],
        id={"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 0},
        created_at={"type": "long", "logicalType": "timestamp-micros"},
        text="string",
        user="feed.User",
        mentions={"type": "array", "items": "feed.Mention"},
    )
    sent = [(str(FIRST_ID + 10 * at), START + timedelta(seconds=at, microseconds=7), f"u{at}") for at in range(20)]
    common = {"text": "storm warning", "user": {"handle": "author"}}
    posts = [
        {"id": Decimal(id), "created_at": at, "mentions": [{"of": {"handle": of}}]} | common for id, at, of in sent
    ]
    produce(kafka, topic, lambda conf: AvroSerializer(client, post, conf=conf), posts)

    more = {"window__size": "all", "output__keep": "mentions.0.of.handle"}
    fitstream(*from_topic(kafka, topic, registry, **more), "--kind", "posts", "--output", tmp_path)
    read = tables(tmp_path).sql("select id, event_time, kept['mentions.0.of.handle'] from members order by 2")
    assert read.fetchall() == sent


def test_protobuf_readings_of_zero_are_readings(fitstream, tables, kafka, topic, registry, tmp_path, monkeypatch):
    for name, text in PROTOS.items():
        (tmp_path / name).write_text(text)
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", *PROTOS], cwd=tmp_path, check=True
    )
    monkeypatch.syspath_prepend(tmp_path)
    reading, client = importlib.import_module("reading_pb2").Feed.Reading, SchemaRegistryClient({"url": registry})
    readings = [
        reading(
            meter_id=FIRST_ID + meter,
            read_at=START + timedelta(hours=hour),
            kwh=2.5 * (8 <= hour < 18),
            site={"tariff": meter, "floors": {"lowest": -meter}},
            power_factor={"value": 0.9 * meter},
        )
        for hour in range(24)
        for meter in (0, 1)
    ]
    produce(kafka, topic, lambda conf: ProtobufSerializer(reading, client, conf), readings)

    more = {"fields__time": "read_at", "output__keep": '["site.tariff", "site.floors.lowest", "power_factor"]'}
    fitstream(*from_topic(kafka, topic, registry, **more), "--kind", "meters", "--output", tmp_path / "out")
    days = tables(tmp_path / "out").sql("select entity, readings, total_kwh, kept from members order by 1").fetchall()
    assert days == [
        (str(FIRST_ID), 24, 25, {"site.tariff": "FLAT", "site.floors.lowest": "0", "power_factor": "0.0"}),
        (str(FIRST_ID + 1), 24, 25, {"site.tariff": "NIGHT", "site.floors.lowest": "-1", "power_factor": "0.9"}),
    ]
