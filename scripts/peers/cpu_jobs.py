#!/usr/bin/env python3
"""Time whole jobs on the CPU beside other libraries, on the unit rows of an .npy file.

jobs:
  dedup   hrxdb-graph --dedup, against Faiss's exact range search over half of the pairs, and against semhash.
          It also gives the share of the true pairs that each library finds.
  kmeans  hrxdb-kmeans from sampled starts, against Faiss and SuperKMeans. All use every row in every round,
          and an exact search judges each set of centroids.

hrxdb's times are those of a whole process. The others start from FP32 rows in memory. It needs faiss-cpu,
semhash and superkmeans.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

BLOCK_ROWS = 8192

Rows = NDArray[np.float32]
Pairs = set[tuple[int, int]]
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def hrxdb(args: argparse.Namespace, tool: str, *words: object) -> tuple[float, list[Any]]:
    command = [args.bin / f"hrxdb-{tool}", *words, "--device", "cpu"]
    seconds, output = timed(lambda: subprocess.check_output(list(map(str, command))))
    return seconds, [json.loads(line) for line in output.splitlines()]


def faiss_pairs(rows: Rows, threshold: float) -> Pairs:
    import faiss

    index, pairs = faiss.IndexFlatIP(rows.shape[1]), set()
    for first in range(0, len(rows), BLOCK_ROWS):
        block = rows[first : first + BLOCK_ROWS]
        index.add(block)
        starts, _, found = index.range_search(block, threshold)
        later = np.repeat(np.arange(first, first + len(block)), np.diff(starts).astype(int))
        pairs |= {(a, b) for a, b in zip(found.tolist(), later.tolist(), strict=True) if a < b}
    return pairs


def semhash_pairs(rows: Rows, threshold: float) -> Pairs:
    """The neighbours from which its self_deduplicate() decides."""
    from semhash import SemHash

    index = SemHash.from_embeddings(rows, [str(row) for row in range(len(rows))], model=None).index
    lists = index.query_threshold(index.vectors, threshold=threshold)
    return {(min(a, b), max(a, b)) for a, (near, _) in enumerate(lists) for b in near.tolist() if a != b}


def dedup(args: argparse.Namespace, rows: Rows, _: Path) -> None:
    job = [args.rows, "--min-score", args.min_score]
    true = {(pair["a"], pair["b"]) for pair in hrxdb(args, "graph", *job, "--pairs")[1]}
    print(f"hrxdb: {hrxdb(args, 'graph', *job, '--dedup')[0]:.1f} s, of {len(true):,} pairs", flush=True)
    for name, find in {"Faiss": faiss_pairs, "semhash": semhash_pairs}.items():
        seconds, found = timed(lambda: find(rows, args.min_score))  # noqa: B023
        print(f"{name}: {seconds:.1f} s, {len(found & true) / len(true):.2%} of the pairs", flush=True)


def faiss_centroids(rows: Rows, k: int, rounds: int) -> Rows:
    import faiss

    kmeans = faiss.Kmeans(rows.shape[1], k, niter=rounds, max_points_per_centroid=len(rows))
    kmeans.train(rows)
    return np.asarray(kmeans.centroids)


def superkmeans_centroids(rows: Rows, k: int, rounds: int) -> Rows:
    from superkmeans import SuperKMeans

    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows), "early_termination": False}
    return np.asarray(SuperKMeans(k, rows.shape[1], hierarchical=False, iters=rounds, **whole).train(rows))


def kmeans(args: argparse.Namespace, rows: Rows, scratch: Path) -> None:
    path = scratch / "centroids.npy"

    def report(name: str, seconds: float) -> None:
        nearest = hrxdb(args, "batch", path, "-q", args.rows, "-k", 1, "--metric", "l2sq")[1]
        print(
            f"{name}: {seconds:.1f} s, objective {sum(line['hits'][0]['score'] for line in nearest):,.0f}",
            flush=True,
        )

    options = ["-k", args.k, "--rounds", args.rounds, "--starts", "sample", "--metric", "l2sq"]
    report("hrxdb", hrxdb(args, "kmeans", args.rows, *options, "-o", path)[0])
    for name, train in {"Faiss": faiss_centroids, "SuperKMeans": superkmeans_centroids}.items():
        seconds, centroids = timed(lambda: train(rows, args.k, args.rounds))  # noqa: B023
        np.save(path, centroids)
        report(name, seconds)


def main() -> None:
    jobs = {"dedup": dedup, "kmeans": kmeans}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--min-score", type=float, default=0.95)
    parser.add_argument("-k", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    args = parser.parse_args()
    rows = np.load(args.rows).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.jobs:
            jobs[name](args, rows, Path(scratch))


if __name__ == "__main__":
    main()
