"""Servers and fitstream processes that a test starts, on loopback, and may kill."""

import os
import signal
import socket
import subprocess
import time

import minio
import pyarrow.fs
import urllib3

PORTS_GIVEN = set()


def free_port():
    """The system may offer a port again before its server has started, so each is given only once."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in PORTS_GIVEN:
            PORTS_GIVEN.add(port)
            return port


def settings(**values):
    """Arguments of the command, with `__` for the dots of a setting's name."""
    return [part for key, value in values.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]


def wait_until(what, done, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := done()):
        assert time.monotonic() < deadline, f"waited in vain for {what() if callable(what) else what}"
        time.sleep(pause)
    return result


def status_of(child, field):
    """A figure of Linux's for a running process, with memory in KiB. One that has just ended has none, and gives 0."""
    with open(f"/proc/{child.pid}/status") as status:
        return max((int(line.split()[1]) for line in status if line.startswith(f"{field}:")), default=0)


class Process:
    def __init__(self, command, folder, name, environment=None, stdin=None):
        self.command, self.folder, self.stdin = [str(part) for part in command], folder, stdin
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **(environment or {})}
        self.log_path = folder / f"{name}.log"
        self.kills = 0
        self.start()

    def start(self):
        with self.log_path.open("w") as log:
            self.child = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdin=self.stdin, stdout=log, stderr=log
            )

    def log(self):
        return self.log_path.read_text()

    def until(self, done, pause=0.2):
        """Fails if the process ends first."""

        def checked():
            assert self.child.poll() is None, self.log()
            return done()

        return wait_until(self.log, checked, pause=pause)

    def until_logged(self, words):
        self.until(lambda: words in self.log())

    def status(self, field):
        assert self.child.poll() is None, self.log()
        return status_of(self.child, field)

    def kill(self):
        """A kill counts only if the process was alive to receive it."""
        self.child.kill()
        assert self.child.wait() == -signal.SIGKILL, self.log()
        self.kills += 1

    def stop(self):
        self.child.terminate()
        assert self.child.wait(60) == 0, self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()


class Server(Process):
    def start(self):
        super().start()
        try:
            wait_until(self.log, self.listens)
        except AssertionError:
            self.__exit__()
            raise

    def listens(self):
        assert self.child.poll() is None, self.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Minio(Server):
    KEY, SECRET = "testkey", "testsecret"

    def __init__(self, program, folder):
        self.port = free_port()
        address = f"127.0.0.1:{self.port}"
        settings = {"MINIO_ROOT_USER": self.KEY, "MINIO_ROOT_PASSWORD": self.SECRET}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        super().__init__([program, "server", folder / "minio", "--address", address], folder, "minio", settings)
        self.keys = {"AWS_ACCESS_KEY_ID": self.KEY, "AWS_SECRET_ACCESS_KEY": self.SECRET}
        self.keys["AWS_ENDPOINT_URL"] = f"http://{address}"
        # The AWS SDK would otherwise ask the machine's metadata service for a region.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.files = pyarrow.fs.S3FileSystem(
            access_key=self.KEY,
            secret_key=self.SECRET,
            endpoint_override=f"http://{address}",
            region="us-east-1",
            allow_bucket_creation=True,
            retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(max_attempts=12),
        )
        self.files.create_dir("results")
        self.client = minio.Minio(
            address, access_key=self.KEY, secret_key=self.SECRET, secure=False, region="us-east-1"
        )

    def read(self, path):
        """In one request. pyarrow asks for the size first, and so may tear a file that is being replaced."""
        try:
            return self.client.get_object(*path.split("/", 1)).data
        except urllib3.exceptions.ProtocolError:
            # A test has killed the server in the middle of its answer. The client waits for it to come back.
            return self.client.get_object(*path.split("/", 1)).data
