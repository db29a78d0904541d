"""Exact neighbours for scikit-learn's pipelines. This module needs scikit-learn 1.6 or newer."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hrxdb import Corpus

if TYPE_CHECKING:
    from hrxdb._options import Array, Metric

METRICS: dict[str, Metric] = {
    "minkowski": "l2",
    "euclidean": "l2",
    "l2": "l2",
    "sqeuclidean": "l2sq",
    "cosine": "cosine-distance",
}


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for sklearn.neighbors.KNeighborsTransformer, on dense rows.

    The metric is euclidean (also called minkowski or l2), sqeuclidean or cosine. Rows are rounded to FP32.
    `algorithm` and `leaf_size` are ignored, as they change only the speed of scikit-learn's exact search.

    >>> from sklearn.cluster import DBSCAN
    >>> from sklearn.pipeline import make_pipeline
    >>> from hrxdb.sklearn import NeighborsTransformer
    >>> clustering = DBSCAN(eps=1.5, min_samples=2, metric="precomputed")
    >>> make_pipeline(NeighborsTransformer(n_neighbors=2), clustering).fit_predict([[0], [1], [8], [9], [20]])
    array([ 0,  0,  1,  1, -1])
    """

    corpus_: Corpus
    n_samples_fit_: int

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: str = "minkowski",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Array, y: object = None) -> NeighborsTransformer:
        """Keeps a copy of the rows."""
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode is {self.mode!r}, but 'distance' or 'connectivity' is expected")
        if self.metric not in METRICS:
            raise ValueError(f"metric is {self.metric!r}, but one of {', '.join(METRICS)} is expected")
        if self.metric == "minkowski" and self.p != 2:
            raise ValueError(f"p is {self.p!r}, but only 2 is possible")
        if not isinstance(self.n_neighbors, numbers.Integral) or self.n_neighbors < 1:
            raise ValueError(f"n_neighbors is {self.n_neighbors!r}, but a whole number from 1 up is expected")
        rows = validate_data(self, X, dtype=[np.float32, np.float16], order="C", copy=True)
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        self.corpus_ = Corpus(rows, device=self.device, threads=threads)
        self.n_samples_fit_ = self._n_features_out = len(rows)
        return self

    def kneighbors(
        self, X: Array = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Array:
        """The distances and indices of the nearest rows. Without X, those of each fitted row but itself."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(f"{k} neighbours are needed, but n_samples_fit = {self.n_samples_fit_}")
        if X is None:
            hits = self.corpus_.graph(k, metric=METRICS[self.metric])
        else:
            hits = self.corpus_.search(validate_data(self, X, reset=False), k, metric=METRICS[self.metric])
        if (hits.counts < k).any():
            raise ValueError("some rows are all zeros, and so have no cosine")
        return (hits.scores.astype(np.float64), hits.rows) if return_distance else hits.rows

    def kneighbors_graph(
        self, X: Array = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:  # noqa: ANN401
        """The same as a CSR matrix of distances or ones, with each row's nearest first."""
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    def transform(self, X: Array) -> Any:  # noqa: ANN401
        """The graph of X. For distances each row has one more neighbour, as the first is usually itself."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
