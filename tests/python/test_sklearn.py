"""NeighborsTransformer behaves as scikit-learn's own transformer does."""

import numpy as np
import pytest
from hrxdb.sklearn import NeighborsTransformer
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks([NeighborsTransformer()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["minkowski", "sqeuclidean", "cosine"])
def test_the_graph_is_scikit_learns(x, q, mode, metric):
    own, theirs = (
        kind(mode=mode, metric=metric).fit(np.float64(x))
        for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    for rows in [np.float64(x), np.float64(q)]:
        assert np.array_equal(own.transform(rows).indices, theirs.transform(rows).indices)
        assert own.transform(rows).data == pytest.approx(theirs.transform(rows).data, rel=1e-6, abs=1e-6)
    assert np.array_equal(own.kneighbors()[1], theirs.kneighbors()[1])


def test_dbscan(x):
    pipeline = make_pipeline(NeighborsTransformer(n_neighbors=40), DBSCAN(4.2, metric="precomputed"))
    labels = pipeline.fit_predict(x)
    assert len(set(labels)) > 10
    assert np.array_equal(labels, DBSCAN(4.2).fit_predict(np.float64(x)))


def test_tsne(x):
    rows = x[np.arange(600) % 30 < 8]
    tsne = TSNE(perplexity=10, metric="precomputed", init="random", random_state=0, max_iter=300)
    assert (
        trustworthiness(
            np.float64(rows), make_pipeline(NeighborsTransformer(n_neighbors=31), tsne).fit_transform(rows)
        )
        > 0.9
    )
