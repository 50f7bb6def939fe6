"""S3 as the output: the documented policy and a repair on MinIO, and a store with a certificate of its own."""

import json
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from minio import MinioAdmin
from minio.credentials import StaticProvider

PAGE = Path(__file__).parents[2] / "docs/reference/storage.md"
RUN = "--kind posts --input in.jsonl --output s3://results/posts --set window.size=10m"


def command(binary, folder, environment, arguments):
    (folder / "in.jsonl").write_text(json.dumps({"id": 1, "created_at": "2024-03-01T10:00:00Z", "text": "storm"}))
    return subprocess.run([binary, *arguments.split()], cwd=folder, env=environment, capture_output=True, text=True)


def test_the_documented_policy_is_enough_and_each_of_its_rights_is_needed(binary, minio, tmp_path):
    address = f"127.0.0.1:{minio.port}"
    admin = MinioAdmin(endpoint=address, credentials=StaticProvider(minio.KEY, minio.SECRET), secure=False)
    documented = re.search(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    admin.user_add("writer", "writersecret")
    keys = minio.keys | {"AWS_ACCESS_KEY_ID": "writer", "AWS_SECRET_ACCESS_KEY": "writersecret"}

    def allow(policy):
        admin.policy_add("output", policy=json.loads(policy))
        admin.policy_set("output", user="writer")

    rights = re.findall(r'"(s3:\w+)"', documented)
    assert len(rights) == 4
    for right in rights:
        allow(documented.replace(right, "s3:GetBucketLocation" if "Bucket" in right else "s3:GetObjectTagging"))
        for arguments in (f"check --connect {RUN}", f"run {RUN}"):
            done = command(binary, tmp_path, keys, arguments)
            assert done.returncode == 1 and right in done.stderr and "try again" not in done.stderr, done.stderr
    allow(documented)
    for arguments in (f"check --connect {RUN}", f"run {RUN}"):
        done = command(binary, tmp_path, keys, arguments)
        assert done.returncode == 0, done.stderr


def test_a_checkpoint_in_a_bucket_is_repaired(binary, minio, tmp_path):
    assert command(binary, tmp_path, minio.keys, f"run {RUN}").returncode == 0
    minio.files.delete_file("results/posts/_state/stream-0/0000000001-checkpoint.json")
    refused = command(binary, tmp_path, minio.keys, f"run {RUN}")
    advice = re.search(r"`fitstream (repair .*?)`", refused.stderr)[1]
    assert "Lost      nothing" in command(binary, tmp_path, minio.keys, advice).stdout
    assert "in this output already" in command(binary, tmp_path, minio.keys, f"run {RUN}").stderr


def test_an_untrusted_certificate_is_no_outage_and_can_be_trusted(binary, tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=store"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
        keys["AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{server.server_port}"
        untrusted = command(binary, tmp_path, keys, f"run {RUN}").stderr
        trusted = command(binary, tmp_path, keys | {"SSL_CERT_FILE": "ca.pem"}, f"run {RUN}").stderr
        server.shutdown()
    assert "SSL_CERT_FILE" in untrusted and "try again" not in untrusted
    assert "501 Not Implemented" in trusted and "try again" not in trusted
