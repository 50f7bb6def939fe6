"""Reading what the command has written."""

from os import PathLike, fspath

import pyarrow as pa

from . import _native
from ._settings import When, spelled


class History:
    """The history of an output, which has each thing once. Every call reads it as it then stands.

    `start` and `end` are datetimes, dates or texts such as "2024-06-01 18:30". The output's zone is the default.
    `rows` goes by each row's own time. The others go by the end of a window: after `start`, and up to `end`.

    Attributes:
        kind: What the output holds.
    """

    def __init__(self, location: str | PathLike[str], *, ambient_credentials: bool = False) -> None:
        self._location = fspath(location)
        self._output = _native.Output(self._location, ambient_credentials)
        self.kind = self._output.kind()

    def rows(
        self,
        start: When | None = None,
        end: When | None = None,
        *,
        group: str | None = None,
        story: int | None = None,
        cluster: int | None = None,
        words: str | None = None,
        meter: str | None = None,
    ) -> pa.Table:
        """Each post, record, meter-day or ticker from `start` up to but without `end`, in no set order.

        `words` must all be in a row, as for `fitstream search`.
        """
        rows = self._output.read("rows", [spelled(start), spelled(end), group, words, meter], [story, cluster])
        return pa.table(rows).drop_columns("reading_log")

    def _read(self, table: str, start: When | None, end: When | None, group: str | None) -> pa.Table:
        return pa.table(self._output.read(table, [spelled(start), spelled(end), group, None, None], [None, None]))

    def timeline(self, start: When | None = None, end: When | None = None, *, group: str | None = None) -> pa.Table:
        """Each cluster in each window."""
        return self._read("timeline", start, end, group)

    def alerts(self, start: When | None = None, end: When | None = None, *, group: str | None = None) -> pa.Table:
        """Each burst or change that was announced."""
        return self._read("alerts", start, end, group)

    def windows(self, start: When | None = None, end: When | None = None, *, group: str | None = None) -> pa.Table:
        """Each window and group."""
        return self._read("windows", start, end, group)

    def topics(self, *, group: str | None = None) -> pa.Table:
        """Each cluster over its whole life."""
        return self._read("topics", None, None, group)

    def stories(self, *, group: str | None = None) -> pa.Table:
        """Each story over its whole life."""
        return self._read("stories", None, None, group)

    def meters(self, *, group: str | None = None) -> pa.Table:
        """Each meter, with its segment and loads."""
        return self._read("meters", None, None, group)

    def changes(self, *, group: str | None = None) -> pa.Table:
        """Each lasting change of a meter or a fleet."""
        return self._read("changes", None, None, group)

    def __repr__(self) -> str:
        return f"<fitstream.History of {self.kind} in {self._location!r}>"


def open(location: str | PathLike[str], *, ambient_credentials: bool = False) -> History:
    """Opens an output in a folder or at `s3://bucket/prefix`. A run may still be writing to it.

    With `ambient_credentials`, S3 may use the role of the machine when the environment has no keys.
    """
    return History(location, ambient_credentials=ambient_credentials)
