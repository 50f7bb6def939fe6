"""Runs of fitstream on a broker, and what tests ask of them."""

import re
import subprocess
import urllib.error
import urllib.request

from checker import Output
from servers import Process, settings, wait_until

WINDOW = ["--kind", "posts", "--set", "window.size=30m", "--set", "window.slide=5m"]


class Job:
    """One output and the topics that feed it. Keyword arguments are settings, as `settings` takes them."""

    def __init__(self, binary, folder, kafka, topic, name="out", **values):
        self.binary, self.folder, self.output = binary, folder, Output(folder / name)
        own = settings(source__brokers=kafka.address, source__topic=topic, metrics__listen=0, **values)
        self.arguments = [*WINDOW, "--output", self.output.path, *own]
        self.started = 0

    def command(self, verb, *flags, status=0, **values):
        command = [self.binary, verb, *self.arguments, *flags, *settings(**values)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done

    def to_end(self, *flags, **values):
        return self.command("run", "--until-end", *flags, **values)

    def live(self, environment=None, **values):
        """It joins no group and commits often, unless `values` say otherwise."""
        quick = settings(**{"source__elect": "false", "output__checkpoint_every": "200ms", **values})
        self.started += 1
        name = f"{self.output.path.rsplit('/', 1)[1]}-{self.started}"
        return Live([self.binary, "run", *self.arguments, *quick], self.folder, name, self.output, environment)

    def from_a_file(self, values, **more):
        """The output of an unbroken run over the same records."""
        file, output = self.folder / "all.jsonl", Output(self.folder / "unbroken")
        file.write_text("\n".join(values))
        command = [self.binary, "run", *WINDOW, "--input", file, "--output", output.path, *settings(**more)]
        subprocess.run(command, check=True, capture_output=True)
        return output


class Live(Process):
    def __init__(self, command, folder, name, output, environment=None):
        self.output, self.has_ended = output, False
        super().__init__(command, folder, name, environment)

    def until_counted(self, events):
        self.until(lambda: sum(self.output.counts().values()) >= events)

    def until_windows(self, count):
        self.until(lambda: len(self.output.rows("windows")) >= count)

    def fails(self, status=1):
        """Waits for the run to end by itself, and returns its last words."""
        wait_until(self.log, lambda: self.child.poll() is not None)
        assert self.child.returncode == status, f"status {self.child.returncode}: {self.log()}"
        return self.log().splitlines()[-1]

    def get(self, path):
        address = self.until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", self.log()))[0]
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                address + path, timeout=30
            ) as answer:
                return answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return f"{refusal.code} {refusal.read().decode()}"

    def metric(self, name):
        """The sum over its labels."""
        return sum(map(float, re.findall(rf"^fitstream_{name}(?:{{.*}})? (\S+)", self.get("metrics"), re.MULTILINE)))
