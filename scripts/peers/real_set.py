"""The searches that compare.py times on a set from real_embeddings.py."""

import sys
from typing import NamedTuple

import numpy as np


class Search(NamedTuple):
    preset: str  # Of hrxdb-bench. It gives the numbers of warm-ups and samples.
    batch: int
    k: int


GPU_SEARCHES = {
    "real-one": Search("one", 1, 10),
    "real-64": Search("page", 64, 10),
    "real-bulk": Search("bulk", 10_000, 10),
    "real-deep": Search("bulk-deep", 10_000, 1000),
}
CPU_SEARCHES = {"real-cpu-one": Search("one", 1, 10), "real-cpu-bulk": Search("bulk", 1000, 10)}
SEARCHES = GPU_SEARCHES | CPU_SEARCHES


def shape_of(path: str) -> tuple[int, int]:
    try:
        vectors = np.load(path, mmap_mode="r")
    except (EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a whole .npy file") from error
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"{path} holds no matrix of vectors")
    return len(vectors), vectors.shape[1]


class RealSet:
    def __init__(self, prefix: str) -> None:
        self.rows_path, self.queries_path = f"{prefix}.npy", f"{prefix}-queries.npy"
        self.rows, dims = shape_of(self.rows_path)
        self.queries, query_dims = shape_of(self.queries_path)
        if dims != query_dims:
            raise ValueError(f"the rows have {dims} dimensions, but the queries have {query_dims}")

    def options(self, name: str) -> list[str]:
        """The arguments with which hrxdb-bench times that search."""
        preset, batch, k = SEARCHES[name]
        if batch > self.queries:
            print(f"{name}: the set's {self.queries:,} queries repeat to make {batch:,}", file=sys.stderr)
        files = [self.rows_path, "--queries", self.queries_path]
        return [*files, "--workload", preset, "--batch", str(batch), "-k", str(min(k, self.rows))]
