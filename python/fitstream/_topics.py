"""The topics of some texts, with scikit-learn's conventions. It needs no scikit-learn."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from . import _job, _native, _settings
from ._display import Display, counted
from ._input import as_table
from ._result import Result, result_of
from ._settings import VECTOR_COLUMN, Settings

Labels = NDArray[np.int64]

_PARAMETERS = ("count", "model", "settings", "progress")
_ROW_COLUMN = "fitstream_row"
_ONE_WINDOW: dict[str, Any] = {"kind": "posts", "window.size": "all"}


def _posts(data: Any, vectors: ArrayLike | None) -> tuple[pa.Table, bool]:
    """Each row is a post of its own, whatever id it has. Also says whether they are texts and nothing else."""
    table = as_table(data, vectors)
    if are_bare := table.num_columns == 1 + (vectors is not None):
        table = table.rename_columns(["text", *table.column_names[1:]])
    return table.append_column(_ROW_COLUMN, pa.array(np.arange(table.num_rows))), are_bare


def _dimensions(posts: pa.Table) -> int:
    return int(posts[VECTOR_COLUMN].type.list_size) if VECTOR_COLUMN in posts.column_names else 0


class Topics:
    """Finds the topics of some texts, and places new texts in them.

    Args:
        count: The number of topics. Without it, the texts decide.
        model: To go by meaning too: a model's name on the Hugging Face hub, or its folder.
        settings: Those of the command, such as `{"words.stop": ["today"]}`, or the path of a settings file.
        progress: Whether work of over two seconds shows its progress on standard error.

    Attributes:
        labels_: Each text's topic. Topic 0 is the largest, and -1 is unassigned.
        story_labels_: Each text's story, numbered in the same way. A story joins the topics that are about one thing.
        scores_: How well each text fits its topic, up to 1. It is no probability, and NaN without a topic.
        topics_: A pyarrow table with each `topic`, and its `size`, `label`, `story`, `words` and `examples`.
        result_: All tables, as `cluster` gives them.
    """

    labels_: Labels
    story_labels_: Labels
    scores_: NDArray[np.float64]
    topics_: pa.Table
    result_: Result

    def __init__(
        self,
        count: int | None = None,
        *,
        model: str | PathLike[str] | None = None,
        settings: Settings = None,
        progress: bool = True,
    ) -> None:
        self.count, self.model, self.settings, self.progress = count, model, settings, progress

    def _load(self, posts: pa.Table, are_bare: bool) -> _native.Settings:
        own, settings = _ONE_WINDOW | {"cluster.count": self.count, "fields.id": _ROW_COLUMN}, self.settings
        if are_bare:
            # Settings about a table's columns would reject every text.
            own |= {"fields": {"text": "text"}, "source": {}}
            if isinstance(settings, Mapping):
                settings = {key: it for key, it in settings.items() if not key.startswith(("fields.", "source."))}
        loaded = _settings.load(settings, own | _settings.of_meaning(self.model, _dimensions(posts) > 0))
        if loaded.has_groups:
            raise ValueError("group_by: Topics has no groups; use fitstream.cluster")
        return loaded

    def fit(self, X: Any, y: object = None, vectors: ArrayLike | None = None) -> "Topics":
        """Finds the topics of `X`, which is a list of texts or a table as `cluster` takes it. `y` is ignored.

        `vectors` is an array with a vector for each text, to go by meaning without a `model`.
        """
        if len(getattr(y, "shape", ())) == 2 and np.asarray(y).dtype.kind == "f" and vectors is None:
            raise TypeError("the second argument is y, as in scikit-learn; give embeddings as vectors=")
        posts, are_bare = _posts(X, vectors)
        job = _native.Job.bounded(self._load(posts, are_bare), 0)
        if posts.num_rows == 0:
            raise ValueError("there are no texts to fit")
        job.cluster(posts, True)
        answer = _job.finish(job, self.progress, stacklevel=2)
        self.result_, self._topic_model = result_of("posts", answer), answer.model
        self._dimensions = _dimensions(posts)
        members, rows = (pa.table(answer.results[0][name]) for name in ("members", "places"))
        clusters = self.result_.clusters
        stories = self.result_.stories.sort_by([("row_count", "descending"), ("story_id", "ascending")])["story_id"]
        self.labels_ = _by_row(_places(members["cluster_id"], clusters["cluster_id"]), rows, posts.num_rows, -1)
        self.story_labels_ = _by_row(_places(members["story_id"], stories), rows, posts.num_rows, -1)
        self.scores_ = _by_row(members["score"], rows, posts.num_rows, np.nan)
        features = clusters["features"].combine_chunks()
        self.topics_ = pa.table(
            {
                "topic": np.arange(clusters.num_rows),
                "size": clusters["size"],
                "label": clusters["label"],
                "story": _places(clusters["story_id"], stories),
                "words": pa.ListArray.from_arrays(features.offsets, features.values.field("name")),
                "examples": clusters["examples"],
            }
        )
        return self

    def fit_predict(self, X: Any, y: object = None, vectors: ArrayLike | None = None) -> Labels:
        """Fits, and returns `labels_`."""
        return self.fit(X, y, vectors).labels_

    def predict(self, X: Any, vectors: ArrayLike | None = None) -> Labels:
        """Each new text's topic, or -1. The topics do not change.

        It goes by the words that each topic had, and by `vectors` if those are given here and were at `fit`.
        """
        if not self.__sklearn_is_fitted__():
            raise _not_fitted()
        posts, are_bare = _posts(X, vectors)
        if _dimensions(posts) not in (0, self._dimensions):
            raise ValueError(
                f"vectors have {_dimensions(posts)} dimensions, and fit had {self._dimensions or 'no vectors'}"
            )
        job = _native.Job.reading(self._load(posts, are_bare))
        assert self._topic_model is not None
        job.predict(posts, self._topic_model)
        answer = _job.finish(job, self.progress, stacklevel=2)
        if not are_bare and 0 < posts.num_rows == len(answer.rejects):
            raise ValueError(f"nothing could be read; row 0: {_job.rejects_of(answer)['detail'][0]}")
        members, rows = (pa.table(answer.results[0][name]) for name in ("members", "places"))
        return _by_row(_places(members["cluster_id"], self.result_.clusters["cluster_id"]), rows, posts.num_rows, -1)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that it was made with."""
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **parameters: Any) -> "Topics":
        """Changes arguments, for the next `fit`."""
        for name, value in parameters.items():
            if name not in _PARAMETERS:
                raise ValueError(f"Topics has no parameter {name!r}; it has {', '.join(_PARAMETERS)}")
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "topics_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        texts = InputTags(one_d_array=True, two_d_array=False, string=True)
        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False), input_tags=texts)

    def __repr__(self) -> str:
        usual = Topics().get_params()
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not usual[name])
        return f"Topics({', '.join(given)})"

    def _repr_html_(self) -> str | None:
        if not self.__sklearn_is_fitted__():
            return None
        topics, unassigned = counted(self.topics_.num_rows, "topic"), np.count_nonzero(self.labels_ < 0)
        heading = f"{counted(len(self.labels_), 'text')}: {topics}, and {unassigned:,} unassigned"
        return Display(heading, self.topics_.drop_columns("words")).as_html()


def _places(ids: pa.ChunkedArray, among: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.index_in(ids, value_set=among.combine_chunks()).cast(pa.int64())


def _by_row(values: pa.ChunkedArray, places: pa.Table, count: int, missing: float) -> NDArray[Any]:
    by_row = np.full(count, missing)
    by_row[places["row"].to_numpy()] = values.fill_null(missing).to_numpy()
    return by_row


def _not_fitted() -> Exception:
    message = "these Topics are not fitted yet; call fit first"
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        return ValueError(message)
    error: Exception = NotFittedError(message)
    return error
