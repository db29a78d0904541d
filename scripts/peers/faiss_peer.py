"""The search of Faiss's flat indexes: over FP32 rows on the CPU, and over packed bits on either device."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray
from numpy_peer import as_float32

VERSION = faiss.__version__


class Index:
    def __init__(self, rows: NDArray[Any], metric: str, device: str) -> None:
        self.metric = metric
        if metric == "hamming":
            self.bits = faiss.IndexBinaryFlat(8 * rows.shape[1])
            self.bits.add(rows)
            if device != "cpu":
                if faiss.get_num_gpus() == 0:
                    raise ValueError("this Faiss has no GPU")
                self.resources = faiss.StandardGpuResources()
                self.bits = faiss.GpuIndexBinaryFlat(self.resources, self.bits)
        elif device == "cpu":
            self.rows = as_float32(rows, metric)
        else:
            raise ValueError("only the CPU is implemented")

    def prepare(self, row_count: int, queries: NDArray[Any], k: int) -> Callable[[], Any]:
        if self.metric == "hamming":
            packed = queries.astype(np.uint8)
            return lambda: self.bits.search(packed, k)[1]
        ready = as_float32(queries, self.metric)
        metric = {"cosine": faiss.METRIC_INNER_PRODUCT, "l2sq": faiss.METRIC_L2}[self.metric]
        return lambda: faiss.knn(ready, self.rows[:row_count], k, metric)[1]
