"""Fixtures for all command-line tests. Each test runs in an empty folder of its own."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

from harness import gaussian, needs, run  # noqa: E402

os.environ["HRXDB_PROFILES"] = "none"  # No test may read or write the user's own.


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def docs():
    """300 x 24 FP16 rows, saved as docs.npy."""
    rows = gaussian(300, 24, seed=1)
    np.save("docs.npy", rows)
    return rows


@pytest.fixture
def queries():
    """7 FP32 queries for `docs`, saved as queries.npy."""
    vectors = gaussian(7, 24, seed=2, dtype=np.float32)
    np.save("queries.npy", vectors)
    return vectors


@pytest.fixture
def pa():
    arrow = needs("arrow", "pyarrow")
    __import__("pyarrow.parquet")
    return arrow


@pytest.fixture
def h5py():
    return needs("hdf5", "h5py")


@pytest.fixture(scope="session")
def data(request):
    """The folder of published data sets."""
    folder = os.environ.get("HRXDB_TEST_DATA")
    if not folder:
        pytest.skip("HRXDB_TEST_DATA is not set")
    return Path(request.config.invocation_params.dir, folder)


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    """The name of a working GPU, for --device."""
    required = re.search("cuda|hip", os.environ.get("HRXDB_TEST_REQUIRE", ""))
    name = required[0] if required else "gpu"
    corpus = tmp_path_factory.mktemp("probe") / "row.npy"
    np.save(corpus, gaussian(1, 2))
    probe = run("query", corpus, "--device", name, stdin="[1,0]\n", status=None)
    if probe.status == 3 and not required:
        pytest.skip("no GPU")
    assert probe.status == 0, probe.stderr
    return name


@pytest.fixture(params=["cpu", "emulator32", "emulator64", "gpu"])
def device(request):
    """Each device that this machine has, in turn."""
    return request.getfixturevalue("gpu") if request.param == "gpu" else request.param


@pytest.fixture(params=["emulator64", "gpu"])
def accelerator(request):
    """An emulated GPU, and then any real one."""
    return request.getfixturevalue("gpu") if request.param == "gpu" else request.param
