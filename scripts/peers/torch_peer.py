"""PyTorch: an FP16 matmul and topk, in chunks of 2^31 scores.

As a script it is the whole job: torch_peer.py ROWS.npy QUERIES.npy K DEVICE prints each query's cosine
hits as JSON.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from figures import Case, Gaussian
from numpy.typing import NDArray
from numpy_peer import print_hits

VERSION = str(torch.__version__)
CHUNK_SCORES = 2**31
UPLOAD_VALUES = 2**27
ALIGNMENT = 8  # The fastest matrix kernels need each vector and row of scores to start on 16 bytes.


def aligned(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT


def fetch(vectors: NDArray[Any] | Gaussian, start: int, end: int, device: str) -> torch.Tensor:
    if isinstance(vectors, Gaussian):
        dims = vectors.shape[1]
        return torch.randn((end - start, dims), device=device).mul_(dims**-0.5)
    return torch.from_numpy(vectors[start:end]).to(device)


def upload(vectors: NDArray[Any] | Gaussian, metric: str, device: str) -> torch.Tensor:
    """FP16 vectors for which the cosine is the inner product, padded with zeros up to the alignment."""
    count, dims = vectors.shape
    result = torch.zeros((aligned(count), aligned(dims)), dtype=torch.float16, device=device)
    step = UPLOAD_VALUES // dims
    for start in range(0, count, step):
        part = fetch(vectors, start, min(start + step, count), device)
        if metric == "cosine":
            part = torch.nn.functional.normalize(part.float())
        result[start : start + len(part), :dims] = part
    return result


def finished(found: torch.Tensor) -> torch.Tensor:
    if found.is_cuda:
        torch.cuda.synchronize()
    return found


class Index:
    def __init__(self, rows: NDArray[Any] | Gaussian, metric: str, device: str) -> None:
        self.metric = metric
        self.device = device
        self.rows = upload(rows, metric, device)
        # The nearest row has the highest q.x - x.x / 2.
        self.bias = (self.rows.float().square().sum(1) / -2).half() if metric == "l2sq" else None

    def top_k(self, row_count: int, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
        rows = self.rows[: aligned(row_count)]
        bias = None if self.bias is None else self.bias[: len(rows)]
        parts = []
        for chunk in queries.split(max(1, CHUNK_SCORES // len(rows))):
            scores = torch.nn.functional.linear(chunk, rows, bias)
            if row_count < len(rows):
                scores[:, row_count:] = -torch.inf
            parts.append(scores.topk(k))
        if len(parts) == 1:
            return parts[0].values, parts[0].indices
        return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])

    def upload_queries(self, queries: NDArray[Any]) -> torch.Tensor:
        return upload(queries, self.metric, self.device)[: len(queries)]

    def prepare(self, row_count: int, queries: NDArray[Any], k: int) -> Callable[[], Any]:
        ready = finished(self.upload_queries(queries))
        return lambda: finished(self.top_k(row_count, ready, k)[1])


def prepare_top_k(case: Case, device: str) -> Callable[[], Any]:
    """Makes Gaussian FP32 scores on the device, warms up, and returns the selection to time."""
    scores = torch.randn((case.batch, case.rows), device=device)

    def select() -> torch.Tensor:
        return finished(scores.topk(case.k).indices)

    select()
    return select


def prepare_join(probe_count: int, device: str) -> Callable[[], torch.Tensor]:
    """PyTorch has no hash table. Half of the probes match."""
    key_count = -(-probe_count // 10)
    drawn = torch.randint(2**62, (2 * key_count,), device=device)
    keys, probes = drawn[:key_count], drawn[torch.randint(len(drawn), (probe_count,), device=device)]

    def join() -> torch.Tensor:
        ordered, rows = keys.sort(stable=True)
        places = torch.searchsorted(ordered, probes).clamp_(max=key_count - 1)
        return torch.where(ordered[places] == probes, rows[places], -1)

    return join


def prepare_primitive(case: Case, device: str) -> Callable[[], Any]:
    """Makes random integers on the device, warms up, and returns the operation to time."""
    values = torch.randint(-(2**31), 2**31, (case.rows,), dtype=torch.int32, device=device)
    operations: dict[str, Callable[[], torch.Tensor]] = {
        "sort": lambda: values.sort(stable=True).indices,
        "scan": lambda: values.cumsum(0, dtype=torch.int32),
        "compact": lambda: values[values < 0],
        "sum": lambda: values.sum(dtype=torch.int32),  # In 64 bits it would first widen every value.
    }
    operation = prepare_join(case.rows, device) if case.name == "join" else operations[case.name]
    finished(operation())
    return lambda: finished(operation())


def main(rows_path: str, queries_path: str, k: str, device: str) -> None:
    rows = np.load(rows_path, mmap_mode="c")
    index = Index(rows, "cosine", device)
    best, found = index.top_k(len(rows), index.upload_queries(np.load(queries_path)), int(k))
    print_hits(best.tolist(), found.tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
