#!/usr/bin/env python3
"""Time hrxdb-batch --metric maxsim beside maxsim-cpu, on one thread, and compare their hits.

The times are CPU-seconds. hrxdb's is that of a whole process, from .npy files to the top 10. maxsim-cpu has
its arrays in memory, and its time leaves out the selection. It needs maxsim-cpu.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

K = 10
DIMS = 128
QUERY_VECTORS = 32

Vectors = NDArray[np.float32]


def unit_vectors(count: int, seed: int) -> Vectors:
    vectors = np.random.default_rng(seed).standard_normal((count, DIMS), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def run_hrxdb(tool: Path, folder: str) -> tuple[float, list[list[int]]]:
    def seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    options = f"vectors.npy --lengths lengths.npy -q queries.npy -k {K} --threads 1".split()
    start = seconds()
    lines = subprocess.check_output([tool.resolve(), *options], cwd=folder).splitlines()
    return seconds() - start, [[hit["row"] for hit in json.loads(line)["hits"]] for line in lines]


def run_peer(vectors: Vectors, lengths: NDArray[np.int64], queries: Vectors) -> tuple[float, list[list[int]]]:
    os.environ["RAYON_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import maxsim_cpu

    documents: Vectors | list[Vectors]
    if lengths.min() == lengths.max():
        score, documents = maxsim_cpu.maxsim_scores, vectors.reshape(len(lengths), -1, DIMS)
    else:
        score, documents = maxsim_cpu.maxsim_scores_variable, np.split(vectors, np.cumsum(lengths)[:-1])
    start = time.process_time()
    scores = [score(query, documents) for query in queries]
    return time.process_time() - start, [np.argsort(-own)[:K].tolist() for own in scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=Path("build/bin/hrxdb-batch"))
    parser.add_argument("--documents", type=int, default=5000)
    parser.add_argument("--queries", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--runs", type=int, default=3, help="the best of so many counts")
    args = parser.parse_args()

    uneven = np.random.default_rng(0).integers(16, 241, args.documents)
    for name, lengths in [("128", np.full(args.documents, 128)), ("16 to 240", uneven)]:
        vectors = unit_vectors(lengths.sum(), 1)
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/vectors.npy", vectors)
            np.save(f"{folder}/lengths.npy", lengths)
            for count in args.queries:
                queries = unit_vectors(count * QUERY_VECTORS, 2).reshape(count, QUERY_VECTORS, DIMS)
                np.save(f"{folder}/queries.npy", queries)
                ours, our_rows = min(run_hrxdb(args.tool, folder) for _ in range(args.runs))
                theirs, their_rows = min(run_peer(vectors, lengths, queries) for _ in range(args.runs))
                figures = {
                    "hrxdb": round(ours, 3),
                    "maxsim-cpu": round(theirs, 3),
                    "ratio": round(theirs / ours, 2),
                }
                same = sum(a == b for a, b in zip(our_rows, their_rows, strict=True))
                print(
                    json.dumps({"lengths": name, "queries": count, **figures, "same_lists": same}), flush=True
                )


if __name__ == "__main__":
    main()
