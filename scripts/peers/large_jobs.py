#!/usr/bin/env python3
"""Time large jobs as whole processes, on FP16 rows that PyTorch makes on the GPU.

jobs:
  streaming  10,000 queries over 1M, 10M and 100M x 384 under --memory 16G; it takes 77 GB of --scratch
  disk       one query on the CPU over 10M x 384 on --disk, with a quarter of that as budget, beside dd
  graph      hrxdb-graph -k 10 over 1M x 768
  dedup      hrxdb-graph --dedup over 10M x 384, with 5% noisy copies and 100,000 copies of one row
  rotated    hrxdb-graph --dedup, and then an index and its 10-NN graph at a recall of 0.9, over --copies of
             the real rows in --rows, each copy rotated at random. That keeps the pairs within a copy, and
             makes none between copies. It takes 90 GB of --scratch

Searches are checked against the CPU on their first queries, and dedup against what was planted. The first
rotated copy is checked against a job on it alone, without cells. The rotated graph's recall is measured
against PyTorch, on rows from every copy.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

MILLION = 1_000_000
DIMS = 384
CHECKED_QUERIES = 8
RECALL_ROWS = 500


def gaussian(rows: int, dims: int, seed: int) -> torch.Tensor:
    generator = torch.Generator("cuda").manual_seed(seed)
    return torch.randn(rows, dims, device="cuda", dtype=torch.float16, generator=generator).mul_(dims**-0.5)


def save(path: Path, rows: torch.Tensor) -> Path:
    np.save(path, torch.empty_like(rows, device="cpu", pin_memory=len(rows) <= MILLION).copy_(rows).numpy())
    return path


def timed(*command: object) -> tuple[float, Any]:
    """The seconds of the whole process, and its --stats."""
    torch.cuda.empty_cache()
    start = time.perf_counter()
    done = subprocess.run([*map(str, command), "--stats"], stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, json.loads(done.stderr.splitlines()[-1])


def check_on_cpu(output: Path, *command: object) -> None:
    options = ["--device", "cpu", "--query-rows", f"0:{CHECKED_QUERIES}"]
    expected = subprocess.check_output([*map(str, command), *options])
    with output.open("rb") as file:
        if not expected or file.read(len(expected)) != expected:
            sys.exit("the hits differ from the CPU's")


def streaming(args: argparse.Namespace, folder: Path) -> None:
    with ThreadPoolExecutor(8) as pool:
        shards = list(pool.map(lambda i: save(folder / f"{i}.npy", gaussian(MILLION, DIMS, i)), range(100)))
    queries, output = save(folder / "q.npy", gaussian(10_000, DIMS, 100)), folder / "out.jsonl"
    for count in 100, 100, 10, 1:  # The first reading of new pages is slower.
        search = [args.bin / "hrxdb-batch", *shards[:count], "-q", queries]
        seconds, stats = timed(*search, "--device", "gpu", "--memory", "16G", "-o", output)
        rate = count * MILLION * DIMS * 2 / (stats["seconds"]["total"] - stats["seconds"]["start"])
        held = sum(stats["bytes"].values())
        print(f"streaming {count}M: {seconds:.2f} s, {rate / 1e9:.1f} GB/s, {held / 1e9:.1f} GB held")
        check_on_cpu(output, *search)


def disk(args: argparse.Namespace, folder: Path) -> None:
    query = save(folder / "q.npy", gaussian(1, DIMS, 1))
    with tempfile.TemporaryDirectory(dir=args.disk) as name:
        corpus = save(Path(name, "docs.npy"), gaussian(10 * MILLION, DIMS, 0))
        size = corpus.stat().st_size
        with corpus.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        subprocess.check_call(["dd", f"if={corpus}", "of=/dev/null", "bs=64M", "iflag=direct", "status=none"])
        control = time.perf_counter() - start
        search = [args.bin / "hrxdb-batch", corpus, "-q", query]
        seconds, _ = timed(*search, "--device", "cpu", "--memory", size // 4, "-o", folder / "out.jsonl")
        check_on_cpu(folder / "out.jsonl", *search)
    print(f"disk: {size / seconds / 1e9:.2f} GB/s; dd {size / control / 1e9:.2f} GB/s")


def graph(args: argparse.Namespace, folder: Path) -> None:
    job = [args.bin / "hrxdb-graph", save(folder / "docs.npy", gaussian(MILLION, 768, 0)), "-k", 10]
    seconds, stats = timed(*job, "--device", "gpu", "-o", folder / "out.jsonl")
    check_on_cpu(folder / "out.jsonl", *job)
    print(f"graph: {seconds:.2f} s; by phase {stats['seconds']}")


def dedup(args: argparse.Namespace, folder: Path) -> None:
    rows = gaussian(10 * MILLION, DIMS, 0)
    order = np.random.default_rng(1).permutation(len(rows))
    sources, copies, crowd, _ = np.split(order, [500_000, 1_000_000, 1_100_000])
    rows[copies] = rows[sources] + 0.1 * gaussian(len(copies), DIMS, 1)
    rows[crowd] = rows[crowd[0]].clone()
    corpus, output = save(folder / "docs.npy", rows), folder / "out.tsv"
    seconds, _ = timed(args.bin / "hrxdb-graph", corpus, "--dedup", "--min-score", 0.95, "-o", output)

    twins = np.arange(len(rows))
    twins[np.maximum(sources, copies)] = np.minimum(sources, copies)
    twins[crowd] = crowd.min()
    printed = subprocess.check_output(["awk", "-F\t", '{ print $3 == "true" ? $1 : $4 }', output])
    if not np.array_equal(np.fromstring(printed, np.int64, sep=" "), twins):
        sys.exit("the twins are not those that were planted")
    print(f"dedup: {seconds:.1f} s")


def rotated(args: argparse.Namespace, folder: Path) -> None:
    rows = torch.nn.functional.normalize(torch.from_numpy(np.load(args.rows)).cuda().float())
    dims = rows.shape[1]

    def save_copy(seed: int) -> Path:
        rotation = torch.linalg.qr(gaussian(dims, dims, seed).float()).Q
        return save(folder / f"{seed}.npy", (rows @ rotation).half())

    with ThreadPoolExecutor(8) as pool:
        shards = [save_copy(0), *pool.map(save_copy, range(1, args.copies))]
    rows = rows[:0].clone()
    rotated_dedup(args, folder, shards)
    rotated_graph(args, folder, shards)


def rotated_dedup(args: argparse.Namespace, folder: Path, shards: list[Path]) -> None:
    job = [args.bin / "hrxdb-graph", "--dedup", "--min-score", 0.95, "--device", "gpu"]
    timed(*job, shards[0], "--schedule", "cells=0", "-o", folder / "first.tsv")
    expected = (folder / "first.tsv").read_bytes()
    for count in sorted({-(-args.copies // 10), args.copies}):
        seconds, stats = timed(*job, *shards[:count], "-o", folder / "out.tsv")
        with (folder / "out.tsv").open("rb") as file:
            if file.read(len(expected)) != expected:
                sys.exit("the first copy's twins differ from those of a job without cells")
        print(f"dedup of {count} rotated copies: {seconds:.1f} s; by phase {stats['seconds']}", flush=True)
    (folder / "out.tsv").unlink()


def true_neighbours(shards: list[Path], sample: NDArray[Any]) -> NDArray[Any]:
    """The ten nearest other rows of each row in `sample`. The shards have unit rows, and are of one size."""
    mapped = [np.load(shard, mmap_mode="c") for shard in shards]
    size = len(mapped[0])
    queries = torch.from_numpy(np.stack([mapped[row // size][row % size] for row in sample])).cuda().float()
    found = [(queries @ torch.from_numpy(rows).cuda().float().T).topk(11) for rows in mapped]
    rows = torch.cat([each.indices + i * size for i, each in enumerate(found)], 1)
    scores = torch.cat([each.values for each in found], 1)
    scores[rows == torch.from_numpy(sample).cuda()[:, None]] = -2
    return np.asarray(rows.gather(1, scores.topk(10).indices).cpu().numpy())


def rotated_graph(args: argparse.Namespace, folder: Path, shards: list[Path]) -> None:
    index, output = folder / "rows.hrxi", folder / "graph.npy"
    building, _ = timed(args.bin / "hrxdb-index", *shards, "--device", "gpu", "-o", index)
    job = [args.bin / "hrxdb-graph", *shards, "-k", 10, "--index", index, "--recall", 0.9, "--device", "gpu"]
    seconds, stats = timed(*job, "-o", output)
    print(
        f"rotated graph: {building:.1f} s for the index, {seconds:.1f} s; by phase {stats['seconds']}",
        flush=True,
    )

    lists = np.load(output, mmap_mode="r")
    sample = np.random.default_rng(0).integers(len(lists), size=RECALL_ROWS)
    found = lists[sample][:, :, None] == true_neighbours(shards, sample)[:, None]
    print(f"rotated graph: recall {found.any(1).mean():.3f}")


def main() -> None:
    jobs = {job.__name__: job for job in (streaming, disk, graph, dedup, rotated)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the folder of the tools")
    parser.add_argument("--scratch", default="/dev/shm", help="a folder in memory")
    parser.add_argument("--disk", default="/var/tmp", help="a folder on the disk to be read")
    parser.add_argument("--rows", type=Path, help="an .npy file of real embeddings")
    parser.add_argument("--copies", type=int, default=29)
    args = parser.parse_args()
    for name in args.jobs:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            jobs[name](args, Path(folder))


if __name__ == "__main__":
    main()
