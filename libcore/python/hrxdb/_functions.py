"""Each job as one call, which opens its corpus and runs the method of the same name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hrxdb._corpus import Corpus
from hrxdb._options import Opening

if TYPE_CHECKING:
    from collections.abc import Mapping

    from typing_extensions import Unpack

    from hrxdb import _options
    from hrxdb._options import Array, Count, Path, Source
    from hrxdb._results import Clusters, Duplicates, Hits, Matches, Pairs

OPENING_KEYWORDS = frozenset(Opening.__annotations__)


def _open(source: Source, options: Mapping[str, Any]) -> tuple[Corpus, dict[str, Any]]:
    """The corpus, and the keywords that are left for the job."""
    left = dict(options)
    opening = {name: left.pop(name) for name in options if name in OPENING_KEYWORDS}
    if not isinstance(source, Corpus):
        if left.get("metric") == "maxsim":
            opening["documents"] = True
        return Corpus._for_one_call(source, opening | {"progress": left.get("progress")}), left
    if opening:
        raise TypeError(f"this corpus is open already, so give {min(opening)}= to hrxdb.Corpus() instead")
    return source, left


def search(
    corpus: Source, queries: Source, k: Count | None = None, **options: Unpack[_options.OpenAndSearch]
) -> Hits:
    """Finds the k best rows for each query. To search the same rows often, make a Corpus of them.

    >>> import hrxdb
    >>> scores, rows = hrxdb.search([[1, 0], [1, 1]], [[2, 3]], k=2, metric="ip")
    >>> scores, rows
    (array([[5., 2.]], dtype=float32), array([[1, 0]]))
    """
    opened, left = _open(corpus, options)
    return opened.search(queries, k, **left)


def graph(corpus: Source, k: Count | None = None, **options: Unpack[_options.OpenAndGraph]) -> Hits:
    """Finds the k nearest other rows of each row. With self="first", each row is its own first hit.

    >>> import hrxdb
    >>> hrxdb.graph([[0], [1], [5]], k=2, metric="l2", self="first").rows.tolist()
    [[0, 1], [1, 0], [2, 1]]
    """
    opened, left = _open(corpus, options)
    return opened.graph(k, **left)


def pairs(corpus: Source, **options: Unpack[_options.OpenAndPair]) -> Pairs:
    """Finds every pair of rows whose score passes `min_score` or `max_score`.

    >>> import hrxdb
    >>> a, b, score = hrxdb.pairs([[1, 0], [0, 1]], against=[[0, 5]], min_score=0.9)
    >>> a, b
    (array([1]), array([0]))
    """
    opened, left = _open(corpus, options)
    return opened.pairs(**left)


def match(
    corpus: Source, against: Source, k: int | None = None, **options: Unpack[_options.OpenAndMatch]
) -> Matches:
    """Pairs the rows of two corpora one to one, by margin, as for mining translations or linking records.

    >>> import hrxdb
    >>> a, b, score, margin = hrxdb.match([[1, 0], [0, 1]], [[0, 3], [2, 0]])
    >>> b, margin
    (array([1, 0]), array([2., 2.], dtype=float32))
    """
    opened, left = _open(corpus, options)
    return opened.match(against, k, **left)


def dedup(corpus: Source, **options: Unpack[_options.OpenAndDedup]) -> Duplicates:
    """Keeps each row unless an earlier one that was kept passes `min_score` or `max_score`.

    >>> import hrxdb
    >>> hrxdb.dedup([[1, 0], [0, 1], [2, 0]], min_score=0.9).keep
    array([ True,  True, False])
    """
    opened, left = _open(corpus, options)
    return opened.dedup(**left)


def components(corpus: Source, **options: Unpack[_options.OpenAndJoin]) -> Array:
    """Labels each row with the lowest row that a chain of close pairs leads to.

    >>> import hrxdb
    >>> hrxdb.components([[1, 0], [0, 1], [2, 0]], min_score=0.9)
    array([0, 1, 0])
    """
    opened, left = _open(corpus, options)
    return opened.components(**left)


def kmeans(corpus: Source, k: int, **options: Unpack[_options.OpenAndCluster]) -> Clusters:
    """Clusters the rows, and returns the centroids and each row's label.

    >>> import hrxdb
    >>> hrxdb.kmeans([[0, 0], [2, 4]], k=1)
    Clusters(centroids=array([[1., 2.]], dtype=float32), labels=array([0, 0], dtype=int32))
    """
    opened, left = _open(corpus, options)
    return opened.kmeans(k, **left)


def build_index(corpus: Source, output: Path, **options: Unpack[_options.OpenAndIndex]) -> dict[str, Any]:
    """Writes an .hrxi file for `index=`, and returns what hrxdb-index(1) prints of it.

    >>> import hrxdb
    >>> hrxdb.build_index([[1, 0], [0, 1]], "docs.hrxi", lists=2)["lists"]
    2
    """
    opened, left = _open(corpus, options)
    return opened.build_index(output, **left)
