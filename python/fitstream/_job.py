"""Waiting for a job's thread, and passing on what it has to say."""

import sys
import time
import warnings

import pyarrow as pa

from . import _native

_LOOK_EVERY_MILLISECONDS = 50
_SILENT_SECONDS = 2.0
_REDRAW_EVERY_SECONDS = 0.5


class InputWarning(UserWarning):
    """Some rows were left out, or were not taken as they stand."""


def wait(job: _native.Job, progress: bool = False) -> _native.Answer:
    """Python gets to handle Ctrl-C between two looks."""
    started, drawn = time.monotonic(), 0.0
    try:
        while (answer := job.wait(_LOOK_EVERY_MILLISECONDS)) is None:
            seconds = time.monotonic() - started
            if progress and seconds >= max(_SILENT_SECONDS, drawn + _REDRAW_EVERY_SECONDS):
                (rows, windows), drawn = job.progress(), seconds
                line = f"\rfitstream: {rows:,} rows read, {windows:,} windows closed, {seconds:.0f} s"
                print(line, end="", file=sys.stderr, flush=True)
    finally:
        if drawn:
            print(file=sys.stderr)
    return answer


def rejects_of(answer: _native.Answer) -> pa.Table:
    return (
        pa.table(answer.rejects)
        .select(["source_offset", "reason", "detail"])
        .rename_columns(["row", "reason", "detail"])
    )


def warn(answer: _native.Answer, stacklevel: int) -> None:
    messages = _native.warnings()
    if count := len(answer.rejects):
        [first] = rejects_of(answer).slice(0, 1).to_pylist()
        messages.append(f"rows that were rejected: {count:,}. The first is row {first['row']}: {first['detail']}")
    if answer.duplicates:
        messages.append(f"rows that repeat another's id or reading, and count once: {answer.duplicates:,}")
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=stacklevel + 1)


def finish(job: _native.Job, progress: bool, stacklevel: int) -> _native.Answer:
    """For a job with one request."""
    try:
        answer = wait(job, progress)
    finally:
        job.stop()
    warn(answer, stacklevel + 1)
    return answer
