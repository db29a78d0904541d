#!/usr/bin/env python3
"""Time k-means on a GPU against FlashLib's: 20 rounds from sampled starts, over Gaussian FP16 rows.

Neither time includes starting the GPU or uploading. hrxdb's is from a new process, with its allocations, and
includes one more assignment, for the final labels. FlashLib's follows a warm-up that compiles its kernels.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch_peer
from figures import Gaussian

ROUNDS = 20
PIECE_ROWS = 100_000


def save(rows: torch.Tensor, path: Path) -> None:
    with path.open("wb") as file, ThreadPoolExecutor() as pool:

        def write(first: int) -> int:
            piece = rows[first : first + PIECE_ROWS].cpu().numpy()
            return os.pwrite(file.fileno(), piece.data, first * piece[0].nbytes)

        list(pool.map(write, range(0, len(rows), PIECE_ROWS)))


def own_seconds(args: argparse.Namespace, path: Path) -> float:
    shape = ["--dims", args.dims, "-k", args.k, "--rounds", ROUNDS, "--starts", "sample"]
    command = [
        args.bin / "hrxdb-kmeans",
        path,
        *shape,
        "--device",
        "gpu",
        "--stats",
        "-o",
        path.with_suffix(".npy"),
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    seconds = json.loads(done.stderr)["seconds"]
    print(f"hrxdb clusters in {seconds['cluster']:.3f} s, after {seconds['start']:.1f} s", flush=True)
    return float(seconds["cluster"])


def peer_seconds(rows: torch.Tensor, k: int, rounds: int) -> float:
    import flashlib

    start = time.perf_counter()
    torch_peer.finished(flashlib.flash_kmeans(rows, k, max_iters=rounds, backend="triton")[0])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=8_100_000)
    parser.add_argument("--dims", type=int, default=784)
    parser.add_argument("-k", type=int, default=4096)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--scratch", type=Path, default=Path("/dev/shm"))
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    args = parser.parse_args()

    torch.manual_seed(0)
    rows = torch_peer.upload(Gaussian((args.rows, args.dims)), "l2sq", "cuda")[
        : args.rows, : args.dims
    ].contiguous()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        path = Path(scratch, "rows.f16")
        save(rows, path)
        own = statistics.median(own_seconds(args, path) for _ in range(args.samples))
    print(f"hrxdb: {own:.3f} s", flush=True)
    peer_seconds(rows, args.k, 2)
    theirs = statistics.median(peer_seconds(rows, args.k, ROUNDS) for _ in range(args.samples))
    print(f"FlashLib: {theirs:.3f} s")


if __name__ == "__main__":
    main()
