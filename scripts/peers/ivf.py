#!/usr/bin/env python3
"""Compare hrxdb's IVF index with Faiss's on the CPU or FlashLib's on a GPU, on the same rows in one run.

comparisons:
  recall     recall@10 at each of --probes and --rerank
  speed      the most queries a second among those settings that reach each of several recalls

The indexes are flat, or with --code-bytes IVF-PQ. Faiss then refines its candidates, and PyTorch re-ranks
FlashLib's. The peer gets as many lists as hrxdb has.

hrxdb's times run from queries on the host to hits on the host; FlashLib's leave out both copies. Under the
cosine, the peers get rows and queries of unit length. Faiss refines with FP16 rows if the file has those.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from numpy_peer import as_float32

K = 10
CHECKED_QUERIES = 1000
RECALLS = [0.8, 0.9, 0.95, 0.99]

# Takes the probes and the depth to re-rank, and gives K rows for each query.
Search = Callable[[int, int], Any]


@dataclass
class Point:
    probes: int
    rerank: int
    recall: float
    queries_per_second: float


class Trial:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.seed = 0
        self.rows_path, self.queries_path = self.as_npy(args.rows), self.as_npy(args.queries)
        self.rows = np.load(self.rows_path, mmap_mode="c")
        self.queries = as_float32(np.load(self.queries_path), args.metric)

    def hrxdb(self, tool: str, *words: object) -> list[Any]:
        command = [self.args.bin / f"hrxdb-{tool}", *words]
        return [json.loads(line) for line in subprocess.check_output(list(map(str, command))).splitlines()]

    def on_rows(self, tool: str, *words: object) -> list[Any]:
        return self.hrxdb(
            tool, self.rows_path, "--metric", self.args.metric, "--device", self.args.device, *words
        )

    def as_npy(self, path: Path) -> Path:
        if path.suffix == ".npy":
            return path
        copy = self.scratch / f"{path.name}.npy"
        self.hrxdb("gather", path, "--all", "-o", copy)
        return copy

    def own_points(self) -> list[Point]:
        args = self.args
        index = self.scratch / "index.hrxi"
        kind = ["--type", "ivf-pq", "--code-bytes", args.code_bytes] if args.code_bytes else []
        lists = ["--lists", args.lists] if args.lists else []
        (built,) = self.on_rows("index", "-o", index, "--seed", self.seed, *kind, *lists)
        args.lists = built["lists"]
        print(f"hrxdb builds {args.lists:,} lists in {built['seconds']:.1f} s")
        efforts = ["--probes", ",".join(map(str, args.probes))]
        efforts += ["--rerank", ",".join(map(str, args.rerank))] if args.code_bytes else []
        sizes = ["--batch", len(self.queries), "--check", min(len(self.queries), CHECKED_QUERIES)]
        exact, *lines = self.on_rows(
            "sweep", "-q", self.queries_path, "--index", index, *efforts, *sizes, "--samples", args.samples
        )
        print(f"hrxdb's exact search answers {exact['queries_per_second']:,.0f} queries a second")
        return [
            Point(line["probes"], line.get("rerank", K), line["recall"], line["queries_per_second"])
            for line in lines
        ]

    def peer_points(self, name: str, build: Callable[["Trial"], Search]) -> list[Point]:
        truth_path = self.scratch / "truth.npy"
        self.on_rows(
            "batch", "-q", self.queries_path, "--query-rows", f"0:{CHECKED_QUERIES}", "-o", truth_path
        )
        truth = np.load(truth_path)
        start = time.perf_counter()
        search = build(self)
        print(f"{name} builds in {time.perf_counter() - start:.1f} s", flush=True)

        points = []
        for rerank, probes in itertools.product(self.args.rerank, self.args.probes):
            found = search(probes, rerank)[: len(truth)].tolist()
            hits = sum(len(set(rows) & set(true)) for rows, true in zip(found, truth.tolist(), strict=True))
            seconds = []
            for _ in range(self.args.samples):
                start = time.perf_counter()
                search(probes, rerank)
                seconds.append(time.perf_counter() - start)
            points.append(
                Point(probes, rerank, hits / truth.size, len(self.queries) / statistics.median(seconds))
            )
        return points


def build_faiss(trial: Trial) -> Search:
    import faiss

    rows: NDArray[Any] = as_float32(trial.rows, trial.args.metric)
    if not trial.args.code_bytes:
        flat = faiss.index_factory(rows.shape[1], f"IVF{trial.args.lists},Flat")
        faiss.extract_index_ivf(flat).cp.seed = trial.seed
        flat.train(rows)
        flat.add(rows)
        return lambda probes, _: flat.search(
            trial.queries, K, params=faiss.SearchParametersIVF(nprobe=probes)
        )[1]

    refinement = "Refine(SQfp16)" if trial.rows.dtype == np.float16 else "RFlat"
    index = faiss.index_factory(
        rows.shape[1], f"IVF{trial.args.lists},PQ{trial.args.code_bytes}np,{refinement}"
    )
    lists = faiss.downcast_index(index.base_index)
    lists.cp.seed = lists.pq.cp.seed = trial.seed
    index.train(rows)
    index.add(rows)

    def search(probes: int, rerank: int) -> object:
        faiss.extract_index_ivf(index).nprobe = probes
        index.k_factor = rerank / K
        return index.search(trial.queries, K)[1]

    return search


def build_flashlib(trial: Trial) -> Search:
    import flashlib
    import torch
    import torch_peer

    rows = torch_peer.upload(trial.rows, trial.args.metric, "cuda")[: len(trial.rows)]
    queries = torch_peer.upload(trial.queries, trial.args.metric, "cuda")[: len(trial.queries)]
    if not trial.args.code_bytes:
        flat = flashlib.flash_ivf_flat_build(rows, trial.args.lists, seed=trial.seed)
        torch.cuda.synchronize()
        return lambda probes, _: torch_peer.finished(
            flashlib.flash_ivf_flat_search(flat, queries, K, nprobe=probes)[1]
        )

    index = flashlib.flash_ivf_pq_build(rows, trial.args.lists, m=trial.args.code_bytes, seed=trial.seed)
    torch.cuda.synchronize()

    def search(probes: int, rerank: int) -> object:
        found = flashlib.flash_ivf_pq_search(index, queries, rerank, nprobe=probes)[1].long()
        if rerank > K:
            distances = torch.linalg.vector_norm(rows[found] - queries[:, None], dim=2, dtype=torch.float32)
            found = found.gather(1, distances.topk(K, largest=False).indices)
        return torch_peer.finished(found)

    return search


def average(runs: Sequence[list[Point]]) -> list[Point]:
    return [
        replace(
            same[0],
            recall=statistics.mean(point.recall for point in same),
            queries_per_second=statistics.median(point.queries_per_second for point in same),
        )
        for same in zip(*runs, strict=True)
    ]


def print_recalls(own: list[Point], name: str, theirs: list[Point]) -> None:
    print(f"{'probes':>6} {'rerank':>6} {'hrxdb':>8} {name:>8}  difference")
    for a, b in zip(own, theirs, strict=True):
        print(f"{a.probes:6} {a.rerank:6} {a.recall:8.3f} {b.recall:8.3f}  {a.recall - b.recall:+.3f}")


def fastest(points: list[Point], recall: float) -> str:
    best = max((p for p in points if p.recall >= recall), key=lambda p: p.queries_per_second, default=None)
    if best is None:
        return "not reached"
    return f"{best.queries_per_second:,.0f}/s (probes {best.probes}, rerank {best.rerank}: {best.recall:.3f})"


def parse_args() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return sorted(map(int, text.split(",")))

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("comparisons", nargs="+", choices=["recall", "speed"])
    parser.add_argument("--metric", choices=["cosine", "l2"], default="cosine")
    parser.add_argument("--lists", type=int)
    parser.add_argument("--code-bytes", type=int)
    parser.add_argument("--probes", type=counts, default="8,16,32,48,64,96,128,192,256")
    parser.add_argument("--rerank", type=counts, default="10,40,160")
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1, help="builds to average, as few queries are noisy")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    args = parser.parse_args()
    if not args.code_bytes:
        args.rerank = [K]
    return args


def main() -> None:
    args = parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(args, Path(scratch))
        name, build = ("Faiss", build_faiss) if args.device == "cpu" else ("FlashLib", build_flashlib)
        runs = []
        for seed in range(args.seeds):
            trial.seed = seed
            runs.append((trial.own_points(), trial.peer_points(name, build)))
    own, theirs = (average(side) for side in zip(*runs, strict=True))
    if "recall" in args.comparisons:
        print_recalls(own, name, theirs)
    for recall in RECALLS if "speed" in args.comparisons else []:
        print(f"recall {recall}: hrxdb {fastest(own, recall)}; {name} {fastest(theirs, recall)}")


if __name__ == "__main__":
    main()
