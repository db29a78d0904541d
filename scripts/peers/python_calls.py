#!/usr/bin/env python3
"""Time hrxdb.search on arrays beside faiss.knn and sentence-transformers' semantic_search, on the CPU.

Each call starts from FP32 arrays and finds the top 10 by cosine. Nothing is kept between calls. Faiss gets
rows of unit length and takes inner products, which spares it the norms. It needs hrxdb's Python package,
faiss-cpu and sentence-transformers.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import hrxdb
import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers.util import semantic_search

K = 10

Rows = NDArray[np.float32]


def unit_rows(count: int, dims: int, seed: int) -> Rows:
    rows = np.random.default_rng(seed).standard_normal((count, dims), np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def median_seconds(call: Callable[[], object], budget: float) -> float:
    """Leaves out the first call, unless it takes the whole budget."""
    time.sleep(0.2)  # The threads of the last library spin for a while.
    samples: list[float] = []
    while sum(samples) < budget:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:] or samples)


def compare(x: Rows, q: Rows, budget: float) -> list[float]:
    found: dict[str, Any] = {}
    tensors = torch.from_numpy(q), torch.from_numpy(x)
    calls = [
        lambda: found.update(hrxdb=hrxdb.search(x, q, K, device="cpu", progress=False).scores),
        lambda: found.update(faiss=faiss.knn(q, x, K, faiss.METRIC_INNER_PRODUCT)[0]),
        lambda: found.update(semantic=semantic_search(*tensors, top_k=K)),
    ]
    seconds = [median_seconds(call, budget) for call in calls]
    semantic = [[hit["score"] for hit in hits] for hits in found["semantic"]]
    for scores in [found["faiss"], semantic]:
        np.testing.assert_allclose(found["hrxdb"], scores, atol=1e-5)
    return seconds


def added_microseconds(bench: Path, dims: int, budget: float) -> tuple[float, float]:
    """One query on a small resident corpus: from C++, and from Python."""
    x, q = unit_rows(100, dims, 1), unit_rows(1000, dims, 2)
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        np.save(f"{folder}/q.npy", q)
        command = [str(bench), f"{folder}/x.npy", "-q", f"{folder}/q.npy", "--batch", "1", "--samples", "500"]
        native = json.loads(subprocess.check_output([*command, "--device", "cpu"]))["search"]["median_ms"]
    corpus, query = hrxdb.Corpus(x, device="cpu"), q[:1]
    return native * 1e3, median_seconds(lambda: tuple(corpus.search(query, K)), budget) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--queries", type=int, nargs="+", default=[1, 100, 10_000])
    parser.add_argument("--dims", type=int, default=384)
    parser.add_argument("--seconds", type=float, default=1, help="for each library and size")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    args = parser.parse_args()

    print("| rows | queries | hrxdb | faiss.knn | semantic\\_search |\n|---|---|---|---|---|")
    for rows in args.rows:
        x = unit_rows(rows, args.dims, 1)
        for queries in args.queries:
            times = [seconds * 1e3 for seconds in compare(x, unit_rows(queries, args.dims, 2), args.seconds)]
            cells = " | ".join(f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}" for ms in times)
            print(f"| {rows:,} | {queries:,} | {cells} |", flush=True)
    native, python = added_microseconds(args.bin / "hrxdb-bench", args.dims, args.seconds)
    print(f"\nOne query on 100 resident rows takes {native:.1f} us from C++ and {python:.1f} us from Python.")


if __name__ == "__main__":
    main()
