"""cuVS's approximate search of a graph, CAGRA, on FP16 and with its default settings.

It uses the Euclidean distance, which ranks rows of unit length as the cosine does.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cuvs_peer
import torch
from cuvs.neighbors import cagra

VERSION = cuvs_peer.VERSION
DEFAULT_CANDIDATES = 64
CANDIDATE_STEP = 32


class Index(cuvs_peer.Index):
    ROW_NUMBERS = "uint32"

    def build(self, rows: torch.Tensor) -> object:
        start = time.perf_counter()
        index = cagra.build(cagra.IndexParams(metric="sqeuclidean"), rows, resources=self.resources)
        self.resources.sync()
        self.build_seconds = time.perf_counter() - start
        return index

    def searcher(self, k: int) -> Callable[..., Any]:
        # It must keep at least k candidates.
        candidates = max(DEFAULT_CANDIDATES, -(-k // CANDIDATE_STEP) * CANDIDATE_STEP)
        return partial(cagra.search, cagra.SearchParams(itopk_size=candidates))
