#!/usr/bin/env python3
"""Time hrxdb-batch --mpi with more and more single-threaded CPU ranks on this machine.

Each time is of the whole of mpirun, with Gaussian FP16 rows in the page cache. Every output must be the
same as that of a plain run. The last column leaves out starting MPI and opening the corpus.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from figures import align

SHARDS = 16


def save_gaussian(path: Path, rows: int, dims: int, seed: int) -> None:
    np.save(path, np.random.default_rng(seed).standard_normal((rows, dims), np.float32).astype(np.float16))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the folder of the tools")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dims", type=int, default=384)
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        shards, queries, output = (Path(scratch, name) for name in ("shards", "q.npy", "out.jsonl"))
        shards.mkdir()
        save_gaussian(queries, args.queries, args.dims, SHARDS)
        with ThreadPoolExecutor() as pool:
            rows = args.rows // SHARDS
            list(pool.map(lambda i: save_gaussian(shards / f"{i}.npy", rows, args.dims, i), range(SHARDS)))
        search = [str(args.bin / "hrxdb-batch"), str(shards), "-q", str(queries), "--device", "cpu"]
        expected = subprocess.check_output(search)

        times: list[tuple[int, float, float]] = []
        for ranks in args.ranks:
            launch = ["mpirun", "-n", str(ranks), "--oversubscribe", "--bind-to", "none"]
            start = time.perf_counter()
            done = subprocess.run(
                [*launch, *search, "--mpi", "--threads", "1", "--stats", "-o", str(output)],
                capture_output=True,
                text=True,
                check=False,
            )
            seconds = time.perf_counter() - start
            if done.returncode != 0 or output.read_bytes() != expected:
                sys.exit(f"{ranks} ranks did not give the plain run's output\n{done.stderr}")
            stats = next(line for line in done.stderr.splitlines() if line.startswith("{"))
            phases = json.loads(stats)["seconds"]
            times.append((ranks, seconds, phases["total"] - phases["open_corpus"]))

    _, first, first_search = times[0]
    lines = [
        [str(n), f"{job:.2f}", f"{first / job:.1f}x", f"{first_search / own:.1f}x"] for n, job, own in times
    ]
    print("\n".join(align([["ranks", "seconds", "speed-up", "of the search"], *lines])))


if __name__ == "__main__":
    main()
