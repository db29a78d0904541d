"""What the calls return."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hrxdb._options import Array
from hrxdb._tensors import to_host

if TYPE_CHECKING:
    import pyarrow

    from hrxdb._native import OpenCorpus
    from hrxdb._tensors import Place


class Pairs(NamedTuple):
    """Pairs of rows, in order of `a` and then of `b`."""

    a: Array
    b: Array
    score: Array


class Matches(NamedTuple):
    """Rows of two corpora that are each other's best, in order of `a`. The score is their cosine."""

    a: Array
    b: Array
    score: Array
    margin: Array


class Duplicates(NamedTuple):
    """Whether to keep each row. One that is dropped has a twin and a score, and the rest -1 and NaN."""

    keep: Array
    twin: Array
    score: Array
    against: Array
    """Whether the twin is a row of the other corpus."""


class Clusters(NamedTuple):
    """The centroids, and each row's nearest one, or -1 if it took no part."""

    centroids: Array
    labels: Array


class Recall(NamedTuple):
    """What tuning for `recall=` measured, and the settings that it chose. Pass those to skip the tuning."""

    recall: float
    probes: int
    rerank: int


class Hits:
    """The hits of each query, best first. It unpacks as `scores, rows`.

    Both have a row for each query, and k columns. A list that is shorter ends in NaN and -1.

    >>> import hrxdb
    >>> hits = hrxdb.search([[1, 0], [0, 1]], [[3, 4], [1, 0]], min_score=0.5, ids=["east", "north"])
    >>> hits.rows
    array([[ 1,  0],
           [ 0, -1]])
    >>> hits.ids.tolist()
    [['north', 'east'], ['east', None]]
    """

    __slots__ = (
        "_corpus",
        "_counts",
        "_group_by",
        "_is_single",
        "_k",
        "_place",
        "_queries",
        "_rows",
        "_scores",
        "recall",
    )

    def __init__(
        self,
        lists: Sequence[Any],
        corpus: OpenCorpus | None,
        queries: OpenCorpus | None = None,
        place: Place | None = None,
        is_single: bool = False,
        group_by: str | None = None,
    ) -> None:
        # Lists of uneven lengths stay end to end until a matrix is asked for, as that may be far larger.
        self._scores, self._rows, self._counts, self._k, recall = lists
        self._corpus, self._queries, self._place, self._is_single = corpus, queries, place, is_single
        self._group_by = group_by
        self.recall: Recall | None = recall and Recall(*recall)

    @property
    def scores(self) -> Array:
        """The exact scores, as FP32."""
        self._scores = self._matrix(self._scores, np.nan)
        return self._scores[0] if self._is_single else self._scores

    @property
    def rows(self) -> Array:
        """The row numbers, as int64."""
        self._rows = self._matrix(self._rows, -1)
        return self._rows[0] if self._is_single else self._rows

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many hits each query has."""
        return np.asarray(to_host(self._counts))

    @property
    def ids(self) -> NDArray[np.object_]:
        """The rows' ids, as strings. None stands for no hit, or no id."""
        rows = np.asarray(to_host(self.rows))
        return np.array(self._ids_of(self._corpus, rows.ravel()), object).reshape(rows.shape)

    @property
    def groups(self) -> NDArray[np.object_]:
        """The rows' values of the column `group_by`. None stands for no hit, or no group."""
        rows = np.asarray(to_host(self.rows))
        return np.array(self._groups_of(rows.ravel()), object).reshape(rows.shape)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.scores, self.rows))

    def __getitem__(self, index: int) -> Array:
        return (self.scores, self.rows)[index]

    def __repr__(self) -> str:
        return f"<hrxdb.Hits: {self.counts.sum():,} for {len(self.counts):,} queries>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the numbers. The ids stay with the corpus."""
        lists = (self._listed(self._scores), self._listed(self._rows), self.counts, self._k, self.recall)
        return Hits, (lists, None, None, None, self._is_single)

    def to_arrow(self, show: str | Sequence[str] = ()) -> pyarrow.Table:
        """A pyarrow table with a line for each hit, as the tools write. `show` adds columns of the corpus."""
        import pyarrow as pa

        queries, ranks, rows, scores = self._lines()
        table = {"query": queries}
        if self._queries and self._queries.has_ids:
            table["query_id"] = pa.array(self._ids_of(self._queries, queries), pa.string())
        table |= {"rank": ranks, "row": rows}
        if self._corpus and self._corpus.has_ids:
            table["id"] = pa.array(self._ids_of(self._corpus, rows), pa.string())
        table["score"] = scores
        if self._group_by:
            table["group"] = self._shown(rows, [self._group_by])[self._group_by]
        if show:
            show = show.split(",") if isinstance(show, str) else show
            for name, column in self._shown(rows, show).items():
                table[f"fields_{name}" if name in table and name != "id" else name] = column
        return pa.table(table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _lines(self) -> tuple[NDArray[Any], ...]:
        """The query, rank, row and score of each hit."""
        counts = self.counts
        queries = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(1, len(queries) + 1) - (np.cumsum(counts) - counts)[queries]
        return queries, ranks, self._listed(self._rows), self._listed(self._scores)

    def _listed(self, values: Array) -> NDArray[Any]:
        array = np.asarray(to_host(values))
        return array if array.ndim == 1 else array[np.arange(array.shape[1]) < self.counts[:, None]]

    def _matrix(self, values: Array, filler: float) -> Array:
        if values.ndim == 1:
            width = self._k or self.counts.max(initial=0)
            matrix = np.full((len(self.counts), width), filler, values.dtype)
            matrix[np.arange(width) < self.counts[:, None]] = values
            values = matrix
        return self._place.put(values) if self._place and isinstance(values, np.ndarray) else values

    @staticmethod
    def _ids_of(corpus: OpenCorpus | None, rows: NDArray[Any]) -> list[str | None]:
        return corpus.ids_of(rows) if corpus else [None] * len(rows)

    def _groups_of(self, rows: NDArray[Any]) -> list[object]:
        return (
            self._corpus.values_of(self._group_by, rows)
            if self._corpus and self._group_by
            else [None] * len(rows)
        )

    def _shown(self, rows: NDArray[Any], show: Sequence[str]) -> dict[str, Any]:
        """The library writes the rows that were hit as a table, so that their columns keep their types."""
        import pyarrow as pa

        if self._corpus is None:
            raise ValueError("these hits have no corpus with columns to show")
        wanted, places = np.unique(rows, return_inverse=True)
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "rows.arrow")
            self._corpus.gather({"output": path, "only_rows": wanted, "show": show, "without_values": True})
            with pa.OSFile(path) as file:
                table = pa.ipc.open_file(file).read_all()
        own = {"row"} if "id" in show else {"row", "id"}
        return {name: table[name].take(places) for name in table.column_names if name not in own}
