"""Settings as Python has them, on their way to the reader that the command uses."""

import json
from collections.abc import Mapping
from datetime import date, timedelta, tzinfo
from os import PathLike, fspath
from typing import Any, Literal

from . import _native

Kind = Literal["posts", "meters", "prices", "records"]
#: Dotted keys or sections, as in a settings file. Or the path of such a file.
Settings = Mapping[str, Any] | str | PathLike[str] | None
#: A time without a zone is in the `timezone` of the settings or the output.
When = str | date

VECTOR_COLUMN = "fitstream_vector"


def _plain(value: object) -> object:
    match value:
        case timedelta():
            return f"{value // timedelta(milliseconds=1)}ms"
        case PathLike():
            return fspath(value)
        case tzinfo() | date():
            return str(value)
        case Mapping():
            return dict(value)
        case set() | frozenset():
            return sorted(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"settings: a value of the type {type(value).__name__} is no setting")


def _without_none(settings: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in settings.items() if value is not None}
    return {key: _without_none(value) if isinstance(value, Mapping) else value for key, value in given.items()}


def load(settings: Settings, overrides: Mapping[str, Any]) -> _native.Settings:
    """An override that is None is not set."""
    if not isinstance(settings, Mapping | str | PathLike | None):
        raise TypeError(f"settings must be a dict or the path of a settings file, and not {type(settings).__name__}")
    file, given = (None, settings) if isinstance(settings, Mapping) else (settings, {})
    merged = _without_none(given) | _without_none(overrides)
    if file is None:
        merged.setdefault("kind", "posts")
    return _native.Settings(file, json.dumps(merged, default=_plain, allow_nan=False))


def of_meaning(model: str | PathLike[str] | None, has_vectors: bool) -> dict[str, Any]:
    if model is not None and has_vectors:
        raise ValueError("give a model or vectors, and not both")
    return {"meaning.model": model, "fields.vector": VECTOR_COLUMN if has_vectors else None}


def spelled(time: When | None) -> str | None:
    return None if time is None else time.isoformat() if isinstance(time, date) else str(time)


def lacks_a_timezone(loaded: _native.Settings) -> bool:
    """Whether days and hours would be those of UTC, although they are what is clustered."""
    return loaded.kind in ("meters", "prices") and not loaded.has_a_timezone
