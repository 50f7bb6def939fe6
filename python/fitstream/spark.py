"""Backfills on Spark. Each group, or each stretch of time, is one task that runs this package.

A first pass reads every row's group and time as a run would. A second sends the rows to their tasks, and clusters them.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from . import _job, _native, _settings
from ._settings import Kind

__all__ = ["Backfill", "cluster_windows"]

_TABLES = ("windows", "clusters", "members", "features")
_MICROSECOND = timedelta(microseconds=1)
_HOUR, _DAY = timedelta(hours=1) // _MICROSECOND, timedelta(days=1) // _MICROSECOND
_ALL_TIME = (-(2**62), 2**62)
#: The windows that lead up to a stretch are clustered twice, so it is much longer than a window.
_WINDOWS_OF_A_STRETCH = 48
#: Each task has a million million ids, in 63 bits.
_MOST_TASKS = 9_000_000
#: What the first pass adds to a row, in one column of this name.
_PLACE = "fitstream_place"
_PLACE_TYPE = pa.struct(
    {
        "group_key": pa.string(),
        "first": pa.int64(),
        "last": pa.int64(),
        "reason": pa.string(),
        "detail": pa.string(),
        "deleted": pa.list_(pa.string()),
    }
)
_ORDER, _TASK, _STRETCH = "fitstream_order", "fitstream_task", "fitstream_stretch"


@dataclass(frozen=True)
class Backfill:
    """The tables of all windows, with the columns that the command writes. They share one cached computation.

    Attributes:
        rejects: The rows of the input that could not be used, each with a `reject` that has its reason and detail.
    """

    windows: DataFrame
    clusters: DataFrame
    members: DataFrame
    features: DataFrame
    rejects: DataFrame
    _cached: DataFrame

    def unpersist(self) -> None:
        """Frees the cache. A table that is read after this is computed again."""
        self._cached.unpersist()


@dataclass(frozen=True)
class _Plan:
    """What every task is told."""

    settings: Mapping[str, Any]
    overrides: Mapping[str, Any]
    stretch: int | None = None
    times: tuple[int, int] = (0, 0)
    deleted: tuple[str, ...] = ()

    def load(self) -> _native.Settings:
        return _settings.load(self.settings, self.overrides)


def _places(count: int, **given: pa.Array) -> pa.StructArray:
    columns = [given.get(it.name, pa.nulls(count, it.type)) for it in _PLACE_TYPE]
    return pa.StructArray.from_arrays(columns, fields=list(_PLACE_TYPE))


def _locate(plan: _Plan, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Repeats a row for each of its groups and rejects. A batch's delete notices get a row between them."""
    job = _native.Job.reading(plan.load())
    for batch in batches:
        rows = pa.table(batch)
        job.locate(rows.drop_columns(_ORDER))
        answer = _job.wait(job)
        located, rejects = pa.table(answer.results[0]["rows"]), _job.rejects_of(answer)
        notices = [pa.table({"row": [0], "deleted": [answer.deleted]})] if answer.deleted else []
        for part in (located, rejects, *notices):
            places = _places(part.num_rows, **{name: part[name].combine_chunks() for name in part.column_names[1:]})
            yield from rows.take(part["row"]).append_column(_PLACE, places).to_batches()


def _schema_of_a_task() -> pa.Schema:
    """Spark takes one table from a task. So each batch is one row, with a list in its table's column."""
    job = _native.Job.bounded(_settings.load(None, {}).or_one_window(), 0)
    job.cluster(pa.table({}), False)
    [empty] = _job.wait(job).results
    return pa.schema([(name, pa.list_(pa.struct(pa.table(empty[name]).schema))) for name in _TABLES])


def _as_a_row(name: str, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    own = pa.ListArray.from_arrays([0, batch.num_rows], batch.to_struct_array(), schema.field(name).type)
    return pa.record_batch([own if it.name == name else pa.nulls(1, it.type) for it in schema], schema=schema)


def _cluster(plan: _Plan, schema: pa.Schema, key: tuple[pa.Scalar, ...], rows: pa.Table) -> pa.Table:
    task, stretch = (it.as_py() for it in key)
    ends = (stretch * plan.stretch, (stretch + 1) * plan.stretch) if plan.stretch else _ALL_TIME
    group = rows[_PLACE][0]["group_key"]
    # Of a reading and its correction, the later one stands.
    rows = rows.drop_columns([_PLACE, _TASK, _STRETCH]).sort_by(_ORDER).drop_columns(_ORDER)
    job = _native.Job.bounded(plan.load(), task)
    job.backfill(rows, ends, plan.times, list(plan.deleted))
    [result] = _job.wait(job).results
    # A row that has several groups brings the others along.
    tables = {name: pa.table(result[name]).filter(pc.field("group_key") == group) for name in _TABLES}
    batches = (_as_a_row(name, batch, schema) for name, table in tables.items() for batch in table.to_batches())
    return pa.Table.from_batches(batches, schema)


def _stretch_of(loaded: _native.Settings, size: int | None, stretch: timedelta | None) -> int | None:
    if stretch is None:
        is_split = loaded.kind in ("posts", "records") and not loaded.has_groups
        return max(_DAY, _WINDOWS_OF_A_STRETCH * size) if size and is_split else None
    if not isinstance(stretch, timedelta):
        raise TypeError(f"stretch must be a timedelta, and not {type(stretch).__name__}")
    if size is None or stretch // _MICROSECOND < size:
        raise ValueError("stretch must be at least as long as window.size")
    return stretch // _MICROSECOND


def _check(df: DataFrame, place: Column) -> tuple[list[str], tuple[int, int], tuple[str, ...]]:
    """The groups, the first and last time, and what delete notices name."""
    parts = df.groupBy(place.group_key.alias("group_key")).agg(
        sql.min(place["first"]).alias("first"),
        sql.max(place["last"]).alias("last"),
        sql.count(place.reason).alias("rejected"),
        sql.min(place.detail).alias("detail"),
        sql.flatten(sql.collect_list(place.deleted)).alias("deleted"),
    )
    groups = {row.group_key: row for row in parts.collect()}
    rest = groups.pop(None, None)
    rejected = f"rows that were rejected: {rest.rejected:,}. One says: {rest.detail}" if rest and rest.rejected else ""
    if not groups:
        raise ValueError(f"nothing could be read; {rejected or 'there are no rows'}")
    if rejected:
        warnings.warn(rejected, _job.InputWarning, stacklevel=3)
    times = [time for row in groups.values() for time in (row["first"], row["last"]) if time is not None] or [0]
    return sorted(groups), (min(times), max(times)), tuple(rest.deleted if rest else ())


def cluster_windows(
    df: DataFrame,
    kind: Kind | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    stretch: timedelta | None = None,
    model: str | PathLike[str] | None = None,
) -> Backfill:
    """Clusters every sliding window of `df`. The package must be installed on the executors.

    Each value of `group_by` is a task, and gives the clusters that one process would. Posts and records without groups
    are cut into stretches of time. Each window then still has all its rows, but at a stretch's edge, every cluster and
    story gets a new id. No id is used twice.

    Args:
        df: The rows, with columns as `fitstream.cluster` finds them. It is read twice, and must not change meanwhile.
        kind: What the rows are. Posts, unless `settings` says otherwise.
        settings: Those of the command. Without `window.size`, the window is the kind's default.
        stretch: The time that one task covers, for any kind and also within groups. One task must fit an executor.
        model: For posts by meaning: a name on the Hugging Face hub, or a folder that all executors have.
    """
    if not isinstance(settings, Mapping | None):
        raise TypeError("settings must be a dict, since executors cannot read the driver's files")
    plan = _Plan(dict(settings or {}), {"kind": kind, "meaning.model": model})
    job = _native.Job.reading(loaded := plan.load())
    job.describe()
    size = _job.wait(job).window_size
    length = _stretch_of(loaded, size, stretch)

    numbered = df.withColumn(_ORDER, sql.monotonically_increasing_id())
    with_places = StructType([*numbered.schema, *from_arrow_schema(pa.schema([(_PLACE, _PLACE_TYPE)]))])
    located, place = numbered.mapInArrow(partial(_locate, plan), with_places), sql.col(_PLACE)
    groups, times, deleted = _check(located, place)
    plan = _Plan(plan.settings, plan.overrides, length, times, deleted)

    first, last = (time // length for time in (times[0], times[1] + (size or 0) + _HOUR)) if length else (0, 0)
    if (tasks := len(groups) * (last - first + 1)) > _MOST_TASKS:
        raise ValueError(f"{tasks:,} groups and stretches are over the limit of {_MOST_TASKS:,}; use a longer stretch")
    stretches = sql.array(sql.lit(0).cast("long"))
    if length and size:
        # A window of whole days is an hour longer when the clocks go back.
        reach = place["last"] + size + (_HOUR if size >= _DAY else 0)
        floors = ((time - sql.pmod(time, sql.lit(length))) / length for time in (place["first"], reach))
        stretches = sql.sequence(*(sql.round(it).cast("long") for it in floors))
    numbers = df.sparkSession.createDataFrame(list(enumerate(groups)), f"{_TASK} long, fitstream_group string")
    shared_out = (
        located.join(sql.broadcast(numbers), place.group_key == numbers.fitstream_group)
        .withColumn(_STRETCH, sql.explode(stretches))
        .withColumn(_TASK, sql.col(_TASK) * (last - first + 1) + sql.col(_STRETCH) - first)
        .drop("fitstream_group")
    )
    # Left to itself, Spark would put small inputs into one partition, however long they take to cluster.
    partitions = min(tasks, int(df.sparkSession.conf.get("spark.sql.shuffle.partitions") or tasks))
    schema = _schema_of_a_task()
    work = partial(_cluster, plan, schema)
    by_task = shared_out.repartition(partitions, _TASK).groupBy(_TASK, _STRETCH)
    cached = by_task.applyInArrow(lambda key, rows: work(key, rows), from_arrow_schema(schema)).persist()
    rejects = located.where(place.reason.isNotNull()).withColumn(
        "reject", sql.struct(place.reason.alias("reason"), place.detail.alias("detail"))
    )
    tables = {name: cached.select(sql.inline(name)) for name in _TABLES}
    return Backfill(**tables, rejects=rejects.drop(_PLACE, _ORDER), _cached=cached)
