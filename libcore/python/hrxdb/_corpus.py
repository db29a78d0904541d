"""The Corpus, whose methods are the jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hrxdb._documents import flattened
from hrxdb._freezing import frozen
from hrxdb._inputs import as_matrix, is_table, open_source, paths_in, plain
from hrxdb._options import Placing
from hrxdb._results import Clusters, Duplicates, Hits, Matches, Pairs
from hrxdb._tensors import STREAM_KEYWORDS, Place, ResidentTensor, place_of, to_host

if TYPE_CHECKING:
    from collections.abc import Iterable

    from typing_extensions import Unpack

    from hrxdb import _native, _options
    from hrxdb._options import Array, Count, Path, Source

# The keywords that say how to read the queries, and what they are called for a corpus.
QUERY_KEYWORDS = {
    "query_ids": "ids",
    "query_lengths": "lengths",
    "query_field": "vector_field",
    "query_id_field": "id_field",
}


def _version_of(source: Source) -> int | None:
    """PyTorch counts the changes to each tensor that can be changed."""
    return source._version if hasattr(source, "is_inference") and not source.is_inference() else None


class Corpus:
    """Rows to search. It keeps them, and their sketches, on its device from one call to the next.

    The source is a file or folder or a list of them, a matrix or tensor, or an Arrow table or data frame.
    A list of matrices or a 3-D array holds documents, which are searched by MaxSim.
    A NumPy array is not copied, but is read-only for as long as the corpus lives.

    >>> import hrxdb
    >>> docs = hrxdb.Corpus(
    ...     [[1, 0], [3, 4], [0, 1]], ids=["a", "b", "c"], columns={"lang": ["en", "en", "de"]}
    ... )
    >>> docs.search([0, 1], k=2, where="lang = 'en'").ids.tolist()
    ['b', 'a']
    """

    def __init__(self, source: Source, /, **options: Unpack[_options.OpenOptions]) -> None:
        self._open(frozen(source, self) if isinstance(source, np.ndarray) else source, dict(options))

    @classmethod
    def _for_one_call(cls, source: Source, options: dict[str, Any]) -> Corpus:
        corpus = cls.__new__(cls)
        corpus._open(source, options)
        return corpus

    def _open(self, source: Source, options: dict[str, Any]) -> None:
        self._given = source, options
        self._version = None if type(source) is np.ndarray else _version_of(source)
        source, options = flattened(source, options, "the corpus")
        self._source, self._options = source, options
        self._host: _native.OpenCorpus | None = None
        self._resident: ResidentTensor | None = None
        self._place = None if type(source) is np.ndarray else place_of(source)
        if self._place is None:
            self._host = open_source(source, options)
        elif source.ndim != 2:
            raise ValueError(
                f"the corpus: the shape is {tuple(source.shape)}, but (rows, dimensions) is expected"
            )

    def _follow_changes(self) -> None:
        if self._version is not None and self._version != self._given[0]._version:
            self._open(*self._given)

    def _on_host(self) -> _native.OpenCorpus:
        """Jobs take their rows from the host, so a tensor on a GPU is copied there for the first of them."""
        self._follow_changes()
        if self._host is None:
            assert self._place
            self._host = open_source(
                self._source, self._options | {"device": self._device_option(self._place)}
            )
        return self._host

    def _device_option(self, place: Place) -> str:
        device = str(self._options.get("device") or "auto")
        return place.name if device in ("auto", "gpu", "cuda", "hip") else device

    def _placed(self, arrays: Iterable[Array]) -> Iterable[Array]:
        return map(self._place.put, arrays) if self._place else arrays

    def _has_documents(self) -> bool:
        if self._place:
            return any(self._options.get(name) is not None for name in ("lengths", "padded_length"))
        assert self._host
        return self._host.has_documents

    def __len__(self) -> int:
        return len(self._source) if self._place and not self._has_documents() else self._on_host().rows

    def __repr__(self) -> str:
        return f"<hrxdb.Corpus: {len(self):,} rows of {self.dims:,} dimensions>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the source and the options, so one of files holds only their names."""
        return _reopened, self._given

    @property
    def dims(self) -> int:
        """The number of values in each row."""
        return (
            int(self._options.get("prefix") or self._source.shape[1]) if self._place else self._on_host().dims
        )

    @property
    def columns(self) -> list[str]:
        """The names that `where`, `group_by`, `prefer` and `show` can use."""
        return self._on_host().columns

    @property
    def device(self) -> str | None:
        """Where it has last been searched, such as "cpu" or "cuda:0"."""
        if self._resident and self._place:
            return self._place.name
        return (self._host and self._host.device) or None

    def search(
        self, queries: Source, k: Count | None = None, **options: Unpack[_options.SearchOptions]
    ) -> Hits:
        """Finds the k best rows for each query: by default 10, or all that pass a threshold.

        >>> import hrxdb
        >>> scores, rows = hrxdb.Corpus([[0, 0], [3, 4], [9, 9]]).search([[3, 0]], k=2, metric="l2")
        >>> scores, rows
        (array([[3., 4.]], dtype=float32), array([[0, 1]]))
        """
        given: dict[str, Any] = {"k": k, **options}
        has_ids = bool(options) and not QUERY_KEYWORDS.keys().isdisjoint(options)
        is_stored = type(queries) is not np.ndarray and bool(paths_in(queries) or is_table(queries))
        if has_ids or is_stored or self._has_documents():
            return self._search_as_job(queries, given, is_stored)

        matrix, is_single, place = as_matrix(queries)
        if self._place and self._can_search_in_place(self._place, matrix, place, given):
            return self._search_in_place(self._place, matrix, place, given, is_single)
        host = self._on_host()
        return Hits(
            host.search(to_host(matrix) if place else matrix, given),
            host,
            None,
            place or self._place,
            is_single,
            given.get("group_by"),
        )

    def _search_as_job(self, queries: Source, given: dict[str, Any], is_stored: bool) -> Hits:
        """Opens the queries as a corpus of their own."""
        reading = {own: given.pop(name) for name, own in QUERY_KEYWORDS.items() if name in given}
        reading["prefix"] = self._options.get("prefix")
        place, is_single = place_of(queries) or self._place, False
        if self._has_documents():
            queries, reading = flattened(queries, reading | {"documents": True}, "the queries")
            is_single = not is_stored and "padded_length" not in reading and reading.get("lengths") is None
            if is_single:
                queries = as_matrix(queries)[0]
                reading["lengths"] = [len(queries)]
        opened = open_source(queries, reading, "the queries")
        host = self._on_host()
        return Hits(host.search(opened, given), host, opened, place, is_single, given.get("group_by"))

    def _can_search_in_place(
        self, own: Place, queries: Array, place: Place | None, given: dict[str, Any]
    ) -> bool:
        named = {name for name, value in given.items() if value is not None}
        has_cap = given["k"] != "all" and ("k" in named or named.isdisjoint({"min_score", "max_score"}))
        return (
            has_cap
            and named <= STREAM_KEYWORDS
            and given.get("metric") != "hamming"
            and self._options.keys() <= {"progress", *Placing.__annotations__}
            and self._device_option(own) == own.name
            and (place or own).name == own.name
            and queries.ndim == 2
            and min(*queries.shape, *self._source.shape) > 0
        )

    def _search_in_place(
        self, own: Place, queries: Array, place: Place | None, given: dict[str, Any], is_single: bool
    ) -> Hits:
        self._follow_changes()
        if self._resident is None:
            self._resident = ResidentTensor(plain(self._source), own, self._options)
        given = {name: value for name, value in given.items() if value is not None}
        lists = self._resident.search(queries if place else own.put(queries), place or own, given)
        return Hits([*lists, lists[1].shape[1], None], None, is_single=is_single)

    def graph(self, /, k: Count | None = None, **options: Unpack[_options.GraphOptions]) -> Hits:
        """Finds the k nearest other rows of each row.

        >>> import hrxdb
        >>> hrxdb.Corpus([[0], [1], [5]]).graph(k=1, metric="l2").rows.tolist()
        [[1], [0], [1]]
        """
        host = self._on_host()
        return Hits(
            host.graph({"k": k, **options}), host, host, self._place, group_by=options.get("group_by")
        )

    def pairs(self, **options: Unpack[_options.PairOptions]) -> Pairs:
        """Finds every pair of rows whose score passes `min_score` or `max_score`.

        >>> import hrxdb
        >>> hrxdb.Corpus([[1, 0], [0, 1], [2, 0]]).pairs(min_score=0.9)
        Pairs(a=array([0]), b=array([2]), score=array([1.], dtype=float32))
        """
        return Pairs(*self._placed(self._on_host().pairs(self._other(options.pop("against", None)), options)))

    def match(
        self, against: Source, k: int | None = None, **options: Unpack[_options.MatchOptions]
    ) -> Matches:
        """Pairs rows one to one with those of another corpus, by their margin over the k (4) nearest.

        >>> import hrxdb
        >>> hrxdb.Corpus([[9, 1], [1, 9]]).match([[0, 1], [1, 0]]).b
        array([1, 0])
        """
        return Matches(*self._placed(self._on_host().match(self._other(against), {"k": k, **options})))

    def dedup(self, **options: Unpack[_options.DedupOptions]) -> Duplicates:
        """Keeps each row unless an earlier one that was kept passes `min_score` or `max_score`.

        >>> import hrxdb
        >>> hrxdb.Corpus([[1, 0], [0, 1], [2, 0]]).dedup(min_score=0.9).twin
        array([-1, -1,  0])
        """
        return Duplicates(
            *self._placed(self._on_host().dedup(self._other(options.pop("against", None)), options))
        )

    def _other(self, against: Source) -> _native.OpenCorpus | None:
        if against is None:
            return None
        if isinstance(against, Corpus):
            return against._on_host()
        shared = {name: self._options.get(name) for name in ("prefix", "skip_bad")}
        return open_source(against, shared, "against")

    def components(self, **options: Unpack[_options.JoinOptions]) -> Array:
        """Labels each row with the lowest row that a chain of close pairs leads to.

        >>> import hrxdb
        >>> hrxdb.Corpus([[0], [9], [1], [2]]).components(max_score=1, metric="l2")
        array([0, 1, 0, 0])
        """
        (labels,) = self._placed([self._on_host().components(options)])
        return labels

    def kmeans(self, k: int, **options: Unpack[_options.KMeansOptions]) -> Clusters:
        """Clusters the rows. The same rows and `seed` give the same bits on every device.

        >>> import hrxdb
        >>> centroids, labels = hrxdb.Corpus([[0], [1], [10], [11]]).kmeans(2)
        >>> centroids[labels].ravel()
        array([ 0.5,  0.5, 10.5, 10.5], dtype=float32)
        """
        return Clusters(*self._placed(self._on_host().kmeans({"k": k, **options})))

    def build_index(self, output: Path, **options: Unpack[_options.IndexOptions]) -> dict[str, Any]:
        """Writes an .hrxi file for `index=`, and returns what hrxdb-index(1) prints of it.

        >>> import hrxdb
        >>> docs = hrxdb.Corpus([[1, 0], [3, 4], [0, 1]])
        >>> docs.build_index("docs.hrxi")["type"]
        'ivf-flat'
        >>> docs.search([0, 1], k=1, index="docs.hrxi", probes="all").rows
        array([2])
        """
        return self._on_host().build_index({"output": output, **options})


def _reopened(source: Source, options: dict[str, Any]) -> Corpus:
    return Corpus(source, **options)
