"""An Apache Kafka for the benchmarks, started as the acceptance tests start theirs."""

import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import BINARY, process


@contextmanager
def broker() -> Iterator[str]:
    """Its address."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "acceptance"))
    from brokers import Kafka

    with tempfile.TemporaryDirectory() as folder, Kafka(Path(folder)) as kafka:
        yield kafka.address


def fill(brokers: str, kind: str, file: Path, *more: str) -> str:
    """A new topic with the file's records, on three partitions unless `more` says otherwise."""
    topic = f"benchmark-{uuid.uuid4().hex[:8]}"
    process(BINARY, "produce", file, "--kind", kind, "--brokers", brokers, "--topic", topic, *more)
    return topic


def source(brokers: str, topic: str) -> tuple[str, ...]:
    return f"--set=source.brokers={brokers}", f"--set=source.topic={topic}"


def to_the_end(brokers: str, topic: str) -> tuple[str, ...]:
    return *source(brokers, topic), "--until-end", "--flush"
