"""cuVS's exact search, brute_force, on FP16. PyTorch puts the vectors on the GPU, as for FlashLib."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cuvs
import rmm
import torch
import torch_peer
from cuvs.common import Resources
from cuvs.neighbors import brute_force
from figures import Gaussian
from numpy.typing import NDArray
from pylibraft.common import device_ndarray

VERSION = cuvs.__version__
FIRST_POOL_BYTES = 2**30


@cache
def use_a_pool() -> None:
    """Without one, each search would wait for the driver to allocate its working memory."""
    pool = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), initial_pool_size=FIRST_POOL_BYTES)
    rmm.mr.set_current_device_resource(pool)


class Index:
    ROW_NUMBERS = "int64"

    def __init__(self, rows: NDArray[Any] | Gaussian, metric: str, device: str) -> None:
        if device != "cuda":
            raise ValueError("cuVS runs only on a GPU")
        use_a_pool()
        self.resources = Resources()
        self.metric = metric
        self.rows = self.upload(rows)  # An index of cuVS may only point to them.
        self.built: dict[int, object] = {}

    def upload(self, vectors: NDArray[Any] | Gaussian) -> torch.Tensor:
        return torch_peer.finished(torch_peer.upload(vectors, self.metric, "cuda"))[: vectors.shape[0]]

    def build(self, rows: torch.Tensor) -> object:
        metric = {"cosine": "inner_product", "l2sq": "sqeuclidean"}[self.metric]
        return brute_force.build(rows, metric=metric, resources=self.resources)

    def searcher(self, k: int) -> Callable[..., Any]:
        """A function with the arguments of brute_force.search."""
        search: Callable[..., Any] = brute_force.search
        return search

    def prepare(self, row_count: int, queries: NDArray[Any], k: int) -> Callable[[], Any]:
        if row_count not in self.built:
            self.built[row_count] = self.build(self.rows[:row_count])
            self.resources.sync()
        index, searcher, ready = self.built[row_count], self.searcher(k), self.upload(queries)
        found = device_ndarray.empty((len(queries), k), dtype=self.ROW_NUMBERS)
        scores = device_ndarray.empty((len(queries), k), dtype="float32")

        def search() -> device_ndarray:
            searcher(index, ready, k, neighbors=found, distances=scores, resources=self.resources)
            self.resources.sync()
            return found

        return search
