"""Explained clusters of posts, meter readings, prices and records.

- `Topics` finds the topics of some texts, with scikit-learn's conventions.
- `cluster` clusters a table of any kind.
- `Stream` keeps sliding windows over tables that keep coming.
- `open` reads the history that the `fitstream` command has written.
- `spark.cluster_windows` spreads a backfill over a Spark cluster.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__

if TYPE_CHECKING:
    from . import spark as spark
    from ._history import History, open
    from ._job import InputWarning
    from ._result import Result, cluster
    from ._stream import Stream
    from ._topics import Topics

__all__ = ["History", "InputWarning", "Result", "Stream", "Topics", "__version__", "cluster", "open"]

# The command is in this package too, and must not wait for pyarrow to load.
_HOMES = {
    "History": "_history",
    "open": "_history",
    "InputWarning": "_job",
    "Result": "_result",
    "cluster": "_result",
    "Stream": "_stream",
    "Topics": "_topics",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "spark":
            return import_module(".spark", __name__)
        if name in _HOMES:
            return getattr(import_module(f".{_HOMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "spark"]
