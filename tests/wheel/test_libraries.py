"""The libraries that hrxdb brings along work beside those of other packages, whichever loads first."""

import importlib.util
import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

OWN = """
import hrxdb
for name in "a.parquet", "a.h5":
    assert hrxdb.search(name, [0, 1], k=1).rows == [1]
"""
OTHERS = {
    "pyarrow": "import pyarrow.parquet as p, hrxdb; assert len(hrxdb.Corpus(p.read_table('a.parquet'))) == 2",
    "h5py": "import h5py; assert h5py.File('a.h5')['vectors'][1, 1] == 1",
    "torch": "import torch; assert (torch.eye(2) @ torch.eye(2)).sum() == 2",
}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("other", OTHERS)
def test_either_order(tmp_path, other, is_first):
    if not importlib.util.find_spec(other):
        pytest.skip(f"no {other}")
    pq.write_table(pa.table({"vector": [[1.0, 0.0], [0.0, 1.0]]}), tmp_path / "a.parquet")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["vectors"] = np.eye(2)
    program = "\n".join([OWN if is_first else "", OTHERS[other], OWN, OTHERS[other]])
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
