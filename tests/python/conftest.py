"""The Python module's tests. Each runs in an empty folder of its own.

To run them:  PYTHONPATH=$PWD/build/python tests/cli/run tests/python
"""

import os

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

from harness import blobs, needs  # noqa: E402

os.environ["HRXDB_PROFILES"] = "none"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def x():
    """600 x 24 FP16 rows in clusters, saved as x.npy."""
    rows = blobs(600, 24, 30)
    np.save("x.npy", rows)
    return rows


@pytest.fixture
def q():
    """9 FP32 queries for `x`, saved as q.npy."""
    rows = np.float32(blobs(9, 24, 30, seed=5)) / 3
    np.save("q.npy", rows)
    return rows


@pytest.fixture
def table(x):
    """The rows of `x` with ids and columns, saved as docs.parquet."""
    pa = needs("arrow", "pyarrow")
    import pyarrow.parquet as pq

    rows = np.arange(len(x))
    made = pa.table(
        {
            "id": [f"doc-{row}" for row in rows],
            "lang": np.array(["en", "de", "fr"])[rows % 3],
            "day": np.datetime64("2024-01-01") + rows % 50,
            "score": rows % 7,
            "tags": [["a", "b"][: row % 3] for row in rows],
            "embedding": list(np.float32(x)),
        }
    )
    pq.write_table(made, "docs.parquet")
    return made
