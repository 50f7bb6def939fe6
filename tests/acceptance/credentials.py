"""What a company would issue: certificates, and OAuth tokens from a stand-in endpoint on loopback."""

import base64
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

SIGNING = """
[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
unique_subject = no
copy_extensions = copy
policy = names
[names]
commonName = supplied
"""
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


def openssl(folder, *arguments):
    done = subprocess.run(["openssl", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.certificate, self.turn = folder, folder / "ca.pem", threading.Lock()
        for name, text in {"signing": SIGNING, "index": "", "serial": "01"}.items():
            (folder / name).write_text(text)
        openssl(folder, "req", "-x509", *NEW_KEY, "-subj", f"/CN={folder.name}", "-keyout", "ca.key", "-out", "ca.pem")

    def issue(self, name, host="IP:127.0.0.1", expired=False):
        """A file that holds a new key and its certificate."""
        request = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={host}", "-keyout", "key", "-out", "request"]
        dates = ["-startdate", "20200101000000Z", "-enddate", "20210101000000Z" if expired else "20990101000000Z"]
        signing = ["-config", "signing", "-cert", "ca.pem", "-keyfile", "ca.key", "-in", "request", "-out", "signed"]
        file = self.folder / f"{name}.pem"
        with self.turn:
            openssl(self.folder, "req", *NEW_KEY, *request)
            openssl(self.folder, "ca", "-batch", "-notext", *signing, *dates)
            file.write_text((self.folder / "key").read_text() + (self.folder / "signed").read_text())
        return file


class TokenEndpoint(ThreadingHTTPServer):
    """Grants client credentials over HTTPS. Its tokens are unsigned JWTs, whose scope and expiry the broker checks."""

    def __init__(self, identity, secret, lifetime=3600):
        super().__init__(("127.0.0.1", 0), TokenRequest)
        self.secret, self.lifetime, self.away, self.tokens = secret, lifetime, False, []
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(identity)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/token"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def outlive_the_tokens(self):
        """Returns once all tokens that have been granted so far have expired."""
        time.sleep(self.lifetime)

    def answer(self, client, secret, form):
        if self.away:
            return 503, {}
        if secret != self.secret or form["grant_type"] != ["client_credentials"]:
            # A careless endpoint quotes what it was sent.
            return 401, {"error": "invalid_client", "error_description": f"{secret} is not the secret"}
        now = int(time.time())
        claims = {
            "sub": client,
            "iat": now,
            "exp": now + self.lifetime,
            "scope": form.get("scope", ["none"])[0].split(),
        }
        parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims)]
        self.tokens.append("".join(part.rstrip("=") + "." for part in parts))
        return 200, {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self.lifetime}


class TokenRequest(BaseHTTPRequestHandler):
    def do_POST(self):
        client, secret = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().split(":", 1)
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        status, answer = self.server.answer(client, secret, form)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
