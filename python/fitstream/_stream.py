"""Sliding windows over tables that keep coming."""

import warnings
from collections.abc import Callable
from os import PathLike
from threading import Lock
from typing import Any

import pyarrow as pa

from . import _job, _native, _settings
from ._input import as_table, zone_of
from ._result import Result
from ._settings import Kind, Settings, When


class Stream:
    """Sliding windows whose clusters keep their ids, as in a live run. It lives in memory only.

    Args:
        kind: What the rows are. Posts, unless `settings` says otherwise.
        settings: Those of the command, such as `{"window.size": "30m"}`, or the path of a settings file.
        model: For posts by meaning: a model's name on the Hugging Face hub, or its folder.
        progress: Whether work of over two seconds shows its progress on standard error.

    Attributes:
        rejects: The `row`, `reason` and `detail` of each row of the last `push` that could not be used.
    """

    rejects: pa.Table

    def __init__(
        self,
        kind: Kind | None = None,
        settings: Settings = None,
        *,
        model: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        loaded = _settings.load(settings, {"kind": kind, "meaning.model": model})
        self.kind, self._progress, self._turn = loaded.kind, progress, Lock()
        self._lacks_a_timezone = _settings.lacks_a_timezone(loaded)
        self._job, self._ended_by = _native.Job.live(loaded), ""
        self.rejects = _job.rejects_of(self._answer(self._job.describe))

    def _answer(self, ask: Callable[[], None]) -> _native.Answer:
        with self._turn:
            if self._ended_by:
                raise RuntimeError(f"this stream was ended by {self._ended_by}; make a new one")
            try:
                ask()
                return _job.wait(self._job, self._progress)
            except ValueError:
                raise
            except BaseException as interruption:
                self._end(type(interruption).__name__)
                raise

    def _end(self, cause: str) -> None:
        self._ended_by = cause
        self._job.stop()

    def _snapshots(self, answer: _native.Answer) -> list[Result]:
        _job.warn(answer, stacklevel=3)
        return [Result(self.kind, tables | {"rejects": self.rejects.slice(0, 0)}) for tables in answer.results]

    def push(self, data: Any) -> list[Result]:
        """Takes a table as `cluster` does, and returns a snapshot of each window that has closed, oldest first.

        The rows of one table may be in any order. Time has come as far as the median of the last hundred rows, less
        `window.lateness`. A table that raises a `ValueError` has changed nothing.
        """
        table = as_table(data)
        if self._lacks_a_timezone and (zone := zone_of(table)):
            advice = f"the times are in {zone}, but this stream's days are in UTC; make it with the setting timezone"
            warnings.warn(advice, _job.InputWarning, stacklevel=2)
        answer = self._answer(lambda: self._job.push(table))
        self.rejects = _job.rejects_of(answer)
        return self._snapshots(answer)

    def advance(self, time: When) -> list[Result]:
        """Closes the windows that end by `time`, as after a silence. Rows that only those would hold are then late."""
        return self._snapshots(self._answer(lambda: self._job.advance(_settings.spelled(time) or "")))

    def finish(self) -> list[Result]:
        """Closes the windows up to the first that holds the newest row, and ends the stream."""
        answer = self._answer(self._job.finish)
        self._end("finish()")
        return self._snapshots(answer)

    def __repr__(self) -> str:
        rows, windows = self._job.progress()
        return f"<fitstream.Stream of {self.kind}: {rows:,} rows read, {windows:,} windows closed>"
