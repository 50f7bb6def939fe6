"""Clustering a table, and the tables that come of it."""

from collections.abc import Mapping
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from . import _job, _native, _settings
from ._display import Display, counted
from ._input import as_table, zone_of
from ._settings import Kind, Settings

if TYPE_CHECKING:
    import pandas
    import polars

TableName = Literal["members", "clusters", "stories", "windows", "features", "alerts", "meters", "changes", "rejects"]
_NOUNS = {
    "posts": ("post", "topic"),
    "meters": ("meter-day", "schedule"),
    "prices": ("ticker", "cluster"),
    "records": ("record", "cluster"),
}


class Result:
    """One window or several, as pyarrow tables with the columns that the command writes."""

    def __init__(self, kind: str, tables: Mapping[str, _native.Table | pa.Table]) -> None:
        self.kind = kind
        self._tables = dict(tables)

    def _table(self, name: str) -> pa.Table:
        if not isinstance(self._tables[name], pa.Table):
            self._tables[name] = pa.table(self._tables[name])
        return self._tables[name]

    @property
    def members(self) -> pa.Table:
        """Each post, record, meter-day or ticker, with its `cluster_id`, or the `reason` that it has none.

        One window of everything has them in the order of the input. There, `row` is the place in the input of a post or
        record, or of the first reading of a meter or ticker. Sliding windows come in order of time.
        """
        if "places" in self._tables:
            places = pa.table(self._tables.pop("places"))["row"]
            self._tables["members"] = self._table("members").append_column("row", places).take(pc.sort_indices(places))
        return self._table("members")

    @property
    def clusters(self) -> pa.Table:
        """Each cluster with its `label`, `size`, defining `features` and `examples`. The largest come first."""
        return self._table("clusters")

    @property
    def stories(self) -> pa.Table:
        """For posts and records: each window's stories, which join the clusters that are about one thing."""
        return self._table("stories")

    @property
    def windows(self) -> pa.Table:
        """Each window and group, with its times and counts."""
        return self._table("windows")

    @property
    def features(self) -> pa.Table:
        """The feature values that FITS selected."""
        return self._table("features")

    @property
    def alerts(self) -> pa.Table:
        """The stories that have burst, and the meters that have changed."""
        return self._table("alerts")

    @property
    def meters(self) -> pa.Table:
        """The meters of the last window, with their segments and loads."""
        return self._table("meters")

    @property
    def changes(self) -> pa.Table:
        """The meters' changes that last or have just ended, as of the last window."""
        return self._table("changes")

    @property
    def rejects(self) -> pa.Table:
        """The `row`, `reason` and `detail` of each row that could not be used. A stream has its own."""
        return self._table("rejects")

    @property
    def window_end(self) -> datetime | None:
        """The end of the last window, in UTC."""
        end: datetime | None = pc.max(self.windows["window_end"]).as_py()
        return end

    def _named(self, table: TableName) -> pa.Table:
        if table not in self._tables or table == "places":  # type: ignore[comparison-overlap]
            raise ValueError(
                f"there is no table {table!r}; there are {', '.join(sorted(self._tables.keys() - {'places'}))}"
            )
        return getattr(self, table)

    def to_pandas(self, table: TableName = "members") -> "pandas.DataFrame":
        """One of the tables. Whole numbers stay whole where some are missing."""
        import pandas

        return self._named(table).to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)

    def to_polars(self, table: TableName = "members") -> "polars.DataFrame":
        """One of the tables."""
        import polars

        return polars.DataFrame(self._named(table))

    def _display(self) -> Display:
        (row, cluster), end = _NOUNS[self.kind], self.window_end
        windows, clusters = (
            it.filter(pc.field("window_end") == pa.scalar(end, it["window_end"].type))
            for it in (self.windows, self.clusters)
        )
        rows, assigned = (pc.sum(windows[name]).as_py() or 0 for name in ("row_count", "assigned_count"))
        heading = f"{counted(rows, row)}: {counted(clusters.num_rows, cluster)}, and {rows - assigned:,} unassigned"
        if "places" not in self._tables and "row" not in self.members.column_names and end:
            count = pc.count_distinct(self.windows["window_end"]).as_py()
            heading += (
                f", in the {'window' if count == 1 else f'last of {count:,} windows'} up to {end:%Y-%m-%d %H:%M} UTC"
            )
        columns = ["group_key"] * (windows.num_rows > 1) + ["cluster_id", "size", "label"]
        return Display(heading, clusters.select(columns + ["examples"] * (self.kind == "posts")))

    def __repr__(self) -> str:
        return self._display().as_text()

    def _repr_html_(self) -> str:
        return self._display().as_html()

    def __reduce__(self) -> tuple[type["Result"], tuple[str, dict[str, pa.Table]]]:
        return Result, (self.kind, {name: self._table(name) for name in list(self._tables)})


def result_of(kind: str, answer: _native.Answer) -> Result:
    return Result(kind, answer.results[0] | {"rejects": _job.rejects_of(answer)})


def cluster(
    data: Any,
    kind: Kind | None = None,
    settings: Settings = None,
    *,
    model: str | PathLike[str] | None = None,
    vectors: ArrayLike | None = None,
    progress: bool = True,
) -> Result:
    """Clusters all rows as one window, or in sliding windows if `settings` has `window.size`.

    Args:
        data: A list of texts or of dicts, or a pandas, Polars, pyarrow or DuckDB table. Columns are found by their
            usual names, as in a file.
        kind: What the rows are. Posts, unless `settings` says otherwise.
        settings: Those of the command, such as `{"cluster.count": 20}`, or the path of a settings file.
        model: For posts by meaning: a model's name on the Hugging Face hub, or its folder.
        vectors: Or else an array with a vector for each post.
        progress: Whether work of over two seconds shows its progress on standard error.

    Raises:
        ValueError: A setting is wrong, or no row can be read. If only some cannot, there is an `InputWarning`.
    """
    overrides = {"kind": kind, **_settings.of_meaning(model, vectors is not None)}
    loaded, table = _settings.load(settings, overrides), as_table(data, vectors)
    # DuckDB puts every time in the zone of the machine, which says nothing of the data.
    if _settings.lacks_a_timezone(loaded) and "duckdb" not in type(data).__module__:
        loaded = _settings.load(settings, overrides | {"timezone": zone_of(table)})
    job = _native.Job.bounded(loaded.or_one_window(), 0)
    job.cluster(table, False)
    try:
        return result_of(loaded.kind, _job.finish(job, progress, stacklevel=2))
    except ValueError as error:
        # Posts are only the default, so a table without a text is likelier to be of another kind.
        if kind is None and "fields.text" in str(error):
            raise ValueError(f'{error}. If these are not posts, give kind="meters", "prices" or "records"') from None
        raise
