"""Whatever holds the rows, as an Arrow table."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ._settings import VECTOR_COLUMN

_EXPECTED = "the input must be a list of texts or of dicts, or a pandas, Polars, pyarrow or DuckDB table"


def _holds_text(column: pa.DataType) -> bool:
    plain = column.value_type if pa.types.is_dictionary(column) else column
    return plain in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _of_texts(texts: list[Any]) -> pa.Table:
    try:
        return pa.table({"text": pa.array(texts, pa.string(), from_pandas=True)})
    except (pa.ArrowException, UnicodeError):
        for row, text in enumerate(texts):
            try:
                pa.array([text], pa.string(), from_pandas=True)
            except UnicodeError as error:
                raise ValueError(f"row {row} is no valid text: {error.reason}") from None  # type: ignore[attr-defined]
            except pa.ArrowException:
                raise TypeError(f"row {row} is of the type {type(text).__name__}, and not a text") from None
        raise


def _column(name: str, values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"the column {name!r} is one value, and not a list of them; put a single row in a list")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    # A column of mixed types is read as a CSV file's would be.
    texts = [None if it is None or str(it) in ("nan", "NaT", "<NA>") else str(it) for it in values]
    try:
        return _of_texts(texts)["text"]
    except ValueError as error:
        raise ValueError(f"the column {name!r}: {error}") from None


def _of_columns(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    arrays: dict[str, pa.Array] = {}
    for name, values in columns:
        array = _column(str(name), values)
        # An index may repeat a column.
        if not arrays.setdefault(str(name), array).equals(array):
            raise ValueError(f"two columns have the name {str(name)!r}; rename one")
    return pa.table(arrays)


def _of_a_list(items: list[Any]) -> pa.Table:
    if not (items and all(isinstance(item, Mapping) for item in items)):
        return _of_texts(items)
    names = dict.fromkeys(name for item in items for name in item)
    return _of_columns((name, [item.get(name) for item in items]) for name in names)


def _of_pandas(frame: Any) -> pa.Table:
    # An index counts as columns if it has names or times. What a filter leaves of row numbers does not.
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif len(frame) and re.match(r"\d{4}-\d\d", str(frame.index[0])):
        frame = frame.reset_index(names="time", allow_duplicates=True)
    columns = ((name, frame.iloc[:, at]) for at, name in enumerate(frame.columns))
    return _of_columns(
        (name, it.dt.to_timestamp() if it.dtype.name.startswith("period") else it) for name, it in columns
    )


def _table(data: Any) -> pa.Table:
    if isinstance(data, str | bytes | PathLike):
        raise TypeError(f"{_EXPECTED}, and not one text or a path; read a file with one of those first")
    if isinstance(data, Mapping):
        return _of_columns(data.items())
    if type(data).__name__ == "LazyFrame":
        data = data.collect()
    if hasattr(data, "iloc"):
        if data.ndim == 1 and data.dtype.kind in "iuf" and data.notna().any():
            data = data.to_frame(data.name or "value")
        return _of_pandas(data) if data.ndim == 2 else _of_a_list(data.tolist())
    if isinstance(data, np.ndarray):
        if data.ndim != 1 and data.shape[1:] != (1,):
            raise TypeError(f"{_EXPECTED}, and not an array of the shape {data.shape}; vectors go in `vectors`")
        return _of_a_list(data.ravel().tolist())
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
        if pa.types.is_struct(column.type):
            return pa.table(column.flatten(), names=[field.name for field in column.type])
        if _holds_text(column.type):
            return pa.table({"text": column})
        raise TypeError(f"{_EXPECTED}, and not a column of {column.type}")
    if isinstance(data, Iterable) and not hasattr(data, "shape") and not hasattr(data, "sparkSession"):
        return _of_a_list(list(data))
    raise TypeError(f"{_EXPECTED}, and not {type(data).__name__}")


def as_table(data: Any, vectors: ArrayLike | None = None) -> pa.Table:
    table = _table(data)
    if vectors is None:
        return table
    rows: Any = vectors
    if hasattr(rows, "toarray"):
        raise TypeError("vectors must be a dense array, and not a sparse one")
    # In single precision, each number would be read by way of its decimal spelling.
    matrix = np.ascontiguousarray(rows.to_list() if hasattr(rows, "to_list") else rows, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != table.num_rows or matrix.shape[1] < 2:
        raise ValueError(f"vectors must have the shape ({table.num_rows}, dimensions), and have {matrix.shape}")
    return table.append_column(VECTOR_COLUMN, pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1]))


def zone_of(table: pa.Table) -> str | None:
    """The place whose time zone the table's times carry, such as Asia/Tokyo."""
    zones = {it.tz for it in table.schema.types if pa.types.is_timestamp(it) and "/" in (it.tz or "")} - {"Etc/UTC"}
    return str(zones.pop()) if len(zones) == 1 else None
