"""Exact nearest neighbours in embeddings, on a CPU or a GPU. See hrxdb-python(3).

>>> import hrxdb
>>> docs = [[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]]
>>> scores, rows = hrxdb.search(docs, [[0.0, 2.0]], k=2)
>>> rows
array([[2, 1]])
>>> scores
array([[1. , 0.8]], dtype=float32)
"""

import os


def _native_folder() -> str:
    """The compiled half lies beside the tools' libraries, under the prefix that holds this package."""
    prefix = os.path.abspath(__file__)
    while prefix != (prefix := os.path.dirname(prefix)):
        for libraries in ("libexec", "lib"):  # As pip installs it, and in a build tree.
            if os.path.isdir(folder := os.path.join(prefix, libraries, "hrxdb", "python")):
                return folder
    raise ImportError(f"no folder above {__file__} has libexec/hrxdb/python; install hrxdb with pip")


__path__.append(_native_folder())

from hrxdb._corpus import Corpus  # noqa: E402
from hrxdb._files import evaluate, ingest  # noqa: E402
from hrxdb._functions import build_index, components, dedup, graph, kmeans, match, pairs, search  # noqa: E402
from hrxdb._messages import HrxdbWarning  # noqa: E402
from hrxdb._native import version as __version__  # noqa: E402
from hrxdb._results import Clusters, Duplicates, Hits, Matches, Pairs, Recall  # noqa: E402

__all__ = [
    "Clusters",
    "Corpus",
    "Duplicates",
    "Hits",
    "HrxdbWarning",
    "Matches",
    "Pairs",
    "Recall",
    "__version__",
    "build_index",
    "components",
    "dedup",
    "evaluate",
    "graph",
    "ingest",
    "kmeans",
    "match",
    "pairs",
    "search",
]
