#!/usr/bin/env python3
"""Time hrxdb beside PyTorch, FlashLib, cuVS, Faiss and NumPy, on the same data in one run.

workloads:
  real    on the rows and queries of --set, which real_embeddings.py makes. Its half real-gpu is real-one,
          real-64 and real-bulk, 1, 64 and 10,000 queries at k = 10, and real-deep, 10,000 at k = 1,000,
          against torch, flashlib, cuvs and cagra, which is cuVS's approximate search. Its half real-cpu is
          real-cpu-one and real-cpu-bulk, 1 and 1,000 queries at k = 10, against faiss and numpy
  gpu     one, one-deep, sixty, page, bulk, bulk-100, bulk-deep, narrow and graph, as in hrxdb-bench(1),
          against torch, flashlib and cuvs; bulk-job is bulk as a whole process, against a PyTorch script
  cpu     cpu-one and cpu-bulk, 1 and 1,000 queries over 1M x 384, against faiss and numpy; one-job is
          cpu-one as a whole process, on an .npy and on an .hrx file, and tiny-job the same on the bundled
          sample, against a NumPy script
  bits    hamming, as in hrxdb-bench(1), and cpu-hamming-one and cpu-hamming, 1 and 500 queries over 1M x 384
          bits, against faiss; rows that tie at the k-th place may cost it some recall
  top-k   top-100 and top-1000 of each row of a matrix, against torch; both start and end on the device
  columns sort, scan, compact, sum and join of 100M values, against torch, which joins by sort and search
  cliffs  1 to 1,024 queries at 96 to 3,072 dimensions, over 7.68 GB each, against torch; it has a table of
          its own, five samples a figure, and no recall, since torch makes its own rows

Only the real workloads have real embeddings; the others have random data.

hrxdb's times run from queries on the host to exact, checked hits on the host. A peer's leave out both
copies, and its recall is measured against those hits. A peer that is not installed is skipped.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cliffs
import real_set
from figures import Case, Figure, Ledger, Patience, table
from jobs import Jobs
from worker import time_peer

GPU_SEARCHES = ["one", "one-deep", "page", "bulk", "bulk-100", "bulk-deep", "sixty", "narrow", "graph"]
CPU_SEARCHES = {"cpu-one": ["--workload", "one"], "cpu-bulk": ["--workload", "bulk", "--batch", "1000"]}
BIT_SEARCHES = {
    "hamming": [],
    "cpu-hamming-one": ["--generate", "1M", "--batch", "1"],
    "cpu-hamming": ["--generate", "1M"],
}
SELECTIONS = ["top-100", "top-1000"]
PRIMITIVES = ["sort", "scan", "compact", "sum", "join"]
GROUPS = {
    "real": list(real_set.SEARCHES),
    "real-gpu": list(real_set.GPU_SEARCHES),
    "real-cpu": list(real_set.CPU_SEARCHES),
    "gpu": [*GPU_SEARCHES, "bulk-job"],
    "cpu": [*CPU_SEARCHES, "one-job", "tiny-job"],
    "bits": list(BIT_SEARCHES),
    "top-k": SELECTIONS,
    "columns": PRIMITIVES,
}
GPU_PEERS = ["torch", "flashlib", "cuvs"]
CPU_PEERS = ["faiss", "numpy"]
APPROXIMATE_PEERS = ["cagra"]  # Only for real rows: Gaussian ones have no structure for an index to use.
PEERS = GPU_PEERS + APPROXIMATE_PEERS + CPU_PEERS
SCRATCH_BYTES = 14 * 10**9


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "workloads",
        nargs="+",
        metavar="WORKLOAD",
        choices=[*GROUPS, *dict.fromkeys(name for names in GROUPS.values() for name in names), "cliffs"],
    )
    add("--set", metavar="PREFIX", help="for the real workloads: PREFIX.npy and PREFIX-queries.npy")
    add("--peers", type=lambda text: text.split(","), default=PEERS, help="a comma list (all)")
    add("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="hrxdb's tools (build/bin)")
    add("--json", type=Path, help="also write each figure there as a line of JSON, with its samples")
    add("--samples", type=int, help="for each figure (those of hrxdb-bench; at most 30 for a peer)")
    add(
        "--seconds",
        type=float,
        default=1,
        help="start no further sample of a peer or job after this long (1)",
    )
    add(
        "--limit",
        type=int,
        default=60,
        help="stop a peer or job after this many seconds on one workload (60)",
    )
    add("--device", choices=["gpu", "cpu"], default="gpu", help="where the gpu workloads run (gpu)")
    add("--rows", help="generate this many rows for every workload, for a quick trial")
    add("--scratch", type=Path, help="the folder for up to 14 GB of data (/dev/shm, if it has room)")
    arguments = parser.parse_args()

    arguments.workloads = [name for word in arguments.workloads for name in GROUPS.get(word, [word])]
    if unknown := set(arguments.peers) - set(PEERS):
        parser.error(f"no peer is named {min(unknown)}; choose from {', '.join(PEERS)}")
    if any(name in real_set.SEARCHES for name in arguments.workloads) != bool(arguments.set):
        parser.error("the real workloads need --set, and no others use it")
    if arguments.set:
        if arguments.rows:
            parser.error("--rows generates rows, so it does not go with --set")
        try:
            arguments.set = real_set.RealSet(arguments.set)
        except (OSError, ValueError) as error:
            parser.error(f"--set: {error}")
    if not (arguments.bin / "hrxdb-bench").exists():
        parser.error(f"{arguments.bin} has no hrxdb-bench; build it, or name its folder with --bin")
    if (
        not arguments.scratch
        and os.path.isdir("/dev/shm")
        and shutil.disk_usage("/dev/shm").free > SCRATCH_BYTES
    ):
        arguments.scratch = Path("/dev/shm")
    return arguments


class Comparison:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        self.patience = Patience(arguments.samples or 30, arguments.seconds, arguments.limit)
        self.jobs = Jobs(arguments.bin, scratch, self.patience, arguments.peers)
        self.torch_device = "cuda" if arguments.device == "gpu" else "cpu"
        self.cases: dict[str, Case] = {}

    def on_real_set(self) -> Iterator[Figure]:
        for searches, device, peers, peer_device in (
            (real_set.GPU_SEARCHES, self.arguments.device, GPU_PEERS + APPROXIMATE_PEERS, self.torch_device),
            (real_set.CPU_SEARCHES, "cpu", CPU_PEERS, "cpu"),
        ):
            for name in filter(self._wants, searches):
                yield from self._bench([name], name, [*self.arguments.set.options(name), "--device", device])
                if name in self.cases:
                    self.cases[name].rows_path = self.arguments.set.rows_path
            yield from self._time_peers(peers, peer_device, list(searches))

    def on_gpu(self) -> Iterator[Figure]:
        device = self.arguments.device
        names = [
            name for name in GPU_SEARCHES if self._wants(name) or (name == "bulk" and self._wants("bulk-job"))
        ]
        if names:
            yield from self._bench(names, "gpu", ["--workload", ",".join(names), "--device", device])
        yield from self._time_peers(GPU_PEERS, self.torch_device, GPU_SEARCHES)
        if self._wants("bulk-job") and "bulk" in self.cases:
            yield from self.jobs.bulk(self.cases["bulk"], device, self.torch_device)

    def on_cpu(self) -> Iterator[Figure]:
        for name, options in CPU_SEARCHES.items():
            if self._wants(name) or (name == "cpu-one" and self._wants("one-job")):
                yield from self._bench([name], "cpu", [*options, "--generate", "1M", "--device", "cpu"])
        yield from self._time_peers(CPU_PEERS, "cpu", list(CPU_SEARCHES))
        if self._wants("one-job") and "cpu-one" in self.cases:
            yield from self.jobs.one(self.cases["cpu-one"])
        if self._wants("tiny-job"):
            yield from self.jobs.tiny()

    def on_bits(self) -> Iterator[Figure]:
        for name in filter(self._wants, BIT_SEARCHES):
            on_cpu = name.startswith("cpu")
            device = ["--device", "cpu" if on_cpu else self.arguments.device]
            yield from self._bench([name], name, ["--workload", "hamming", *BIT_SEARCHES[name], *device])
            yield from self._time_peers(["faiss"], "cpu" if on_cpu else self.torch_device, [name])

    def on_columns(self) -> Iterator[Figure]:
        if names := [name for name in SELECTIONS + PRIMITIVES if self._wants(name)]:
            options = ["--workload", ",".join(names), "--device", self.arguments.device]
            yield from self._time_hrxdb("hrxdb-bench", names, options)
            yield from self._time_peers(["torch"], self.torch_device, names)

    def on_grid(self) -> Iterator[Figure]:
        if not self._wants("cliffs"):
            return
        cases = []
        for dims in cliffs.DIMS:
            names = [cliffs.name_of(dims, batch) for batch in cliffs.BATCHES]
            options = [*cliffs.sweep_options(dims), "--device", self.arguments.device]
            yield from self._time_hrxdb("hrxdb-sweep", names, options)
            cases += [self.cases[name] for name in names if name in self.cases]
        if "torch" in self.arguments.peers:
            patience = replace(self.patience, samples=self.arguments.samples or cliffs.SAMPLES)
            yield from time_peer("torch", self.torch_device, cases, patience)

    def _wants(self, name: str) -> bool:
        return name in self.arguments.workloads

    def _bench(self, names: list[str], folder: str, options: list[str]) -> Iterator[Figure]:
        return self._time_hrxdb("hrxdb-bench", names, [*options, "--save-data", str(self.scratch / folder)])

    def _time_hrxdb(self, tool: str, names: list[str], options: list[str]) -> Iterator[Figure]:
        """Runs the tool, and notes as a case each workload whose answers pass its check."""
        command = [self.arguments.bin / tool, *options]
        if self.arguments.rows:
            command += ["--generate", self.arguments.rows]
        if self.arguments.samples:
            command += ["--samples", str(self.arguments.samples)]

        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            for name in names:
                report = json.loads(process.stdout.readline() or "{}")
                if not report:
                    yield Figure(name, "hrxdb", problem=f"{tool} failed with status {process.wait()}")
                elif not report["check"]["passed"]:
                    yield Figure(name, "hrxdb", problem=f"wrong answers in {name}", details=report)
                else:
                    shape = {
                        key: report[key] for key in ("rows", "dims", "batch", "k", "metric") if key in report
                    }
                    paths = {f"{part}_path": path for part, path in report.get("saved", {}).items()}
                    self.cases[name] = Case(name, **shape, **paths)
                    yield Figure(name, "hrxdb", report["search"]["samples_ms"], details=report)

    def _time_peers(self, peers: list[str], device: str, names: list[str]) -> Iterator[Figure]:
        cases = [self.cases[name] for name in names if self._wants(name) and name in self.cases]
        for peer in peers:
            if peer in self.arguments.peers:
                yield from time_peer(peer, device, cases, self.patience)


def main() -> int:
    arguments = parse_arguments()
    # These would tie the peers' BLAS to a kernel or cache size that may not be this machine's.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)

    ledger = Ledger(arguments.json)
    with tempfile.TemporaryDirectory(prefix="hrxdb-peers-", dir=arguments.scratch) as scratch:
        comparison = Comparison(arguments, Path(scratch))
        for part in (
            comparison.on_real_set,
            comparison.on_gpu,
            comparison.on_cpu,
            comparison.on_bits,
            comparison.on_columns,
            comparison.on_grid,
        ):
            for figure in part():
                ledger.add(figure)
    grid = [figure for figure in ledger.figures if figure.workload.startswith("cliffs")]
    if others := [figure for figure in ledger.figures if figure not in grid]:
        print(table(others))
    if grid:
        print(cliffs.table(grid))
    return int(any(figure.problem for figure in ledger.figures if figure.program == "hrxdb"))


if __name__ == "__main__":
    sys.exit(main())
