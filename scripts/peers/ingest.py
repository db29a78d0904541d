#!/usr/bin/env python3
"""Time hrxdb-ingest beside cp, and beside NumPy or pandas making the same conversion to FP16.

Each is a whole process, with its input in the page cache. Ingest always flushes its output to disk, so
the peers do too; cp is shown with and without that. A peer that is not installed is skipped.

With --scaling, ingest runs alone instead, on each input and on a tenth of it, and its peak memory is shown.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DIMS = 384
BLOCK_ROWS = 2000

# Each peer's program leaves `rows`, which SAVE writes out.
SAVE = """
with open(sys.argv[2], "wb") as out:
    numpy.save(out, rows.astype(numpy.float16, copy=False))
    out.flush()
    os.fsync(out.fileno())
"""
LOAD_NPY = "rows = numpy.load(sys.argv[1], mmap_mode='r')"
LOAD_FVECS = (
    f"rows = numpy.memmap(sys.argv[1], numpy.float32, 'r').reshape(-1, {DIMS + 1})[:, 1:].astype('f2')"
)
LOAD_JSONL = "rows = numpy.array(pandas.read_json(sys.argv[1], lines=True)['embedding'].tolist(), 'f4')"

Block = NDArray[np.float32]


def make_block() -> Block:
    return np.random.default_rng(0).standard_normal((BLOCK_ROWS, DIMS), np.float32) / np.float32(DIMS**0.5)


def as_fvecs(block: Block) -> bytes:
    return np.insert(block.view(np.int32), 0, DIMS, axis=1).tobytes()


def as_jsonl(block: Block) -> bytes:
    """With the shortest decimals that give the FP32 values back, as embedding services print them."""
    return "".join(
        f'{{"id":"@{i}","embedding":[{",".join(map(str, row))}]}}\n' for i, row in enumerate(block)
    ).encode()


@dataclass
class Case:
    name: str
    encode: Callable[[Block], bytes]
    peer: str
    load: str
    npy_type: str | None = None

    def generate(self, path: Path, block: Block, megabytes: int) -> int:
        """Writes the block over and over, each time with new ids, and returns how often."""
        content = self.encode(block)
        repeats = max(1, megabytes * 10**6 // len(content))
        with path.open("wb") as file:
            if self.npy_type:
                header = {
                    "descr": self.npy_type,
                    "fortran_order": False,
                    "shape": (repeats * len(block), DIMS),
                }
                np.lib.format.write_array_header_1_0(file, header)
            for repeat in range(repeats):
                file.write(content.replace(b"@", b"%d-" % repeat) if path.suffix == ".jsonl" else content)
        return repeats


CASES = [
    Case("f16.npy", lambda block: block.astype(np.float16).tobytes(), "numpy", LOAD_NPY, "<f2"),
    Case("f32.npy", lambda block: block.tobytes(), "numpy", LOAD_NPY, "<f4"),
    Case("f32.fvecs", as_fvecs, "numpy", LOAD_FVECS),
    Case("text.jsonl", as_jsonl, "pandas", LOAD_JSONL),
]


def run_once(command: Sequence[str | Path], output: Path) -> tuple[float, float]:
    """Seconds on the clock, and on the CPU."""
    output.unlink(missing_ok=True)
    os.sync()
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    return (
        seconds,
        after.children_user + after.children_system - before.children_user - before.children_system,
    )


# A child's peak memory starts at its parent's, so the parent is a new and small process.
MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


def measure(command: Sequence[str | Path], output: Path) -> tuple[float, float]:
    """Seconds on the clock, and peak memory in MB."""
    output.unlink(missing_ok=True)
    *_, seconds, peak_kib = subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split()
    return float(seconds), int(peak_kib) * 1024 / 1e6


def check(tools: Path, packed: Path, block: Block, repeats: int) -> None:
    info = json.loads(subprocess.check_output([tools / "hrxdb-info", "--verify", packed]))
    stored = np.memmap(packed, np.float16, "r", info["sections"][0]["offset"], (repeats, *block.shape))
    expected = block.astype(np.float16)
    if info["rows"] != repeats * len(block) or not all(np.array_equal(part, expected) for part in stored):
        sys.exit("hrxdb-ingest stored other values than NumPy gives")


def compare(case: Case, arguments: argparse.Namespace, folder: Path) -> None:
    source, output = folder / case.name, folder / "output"
    block = make_block()
    repeats = case.generate(source, block, arguments.megabytes)
    commands: dict[str, list[str | Path]] = {
        "cp": ["cp", "--reflink=never", source, output],
        "cp, sync": ["sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', source, output],
    }
    if importlib.util.find_spec(case.peer):
        program = f"import os, sys, numpy, {case.peer}\n{case.load}{SAVE}"
        commands[case.peer] = [sys.executable, "-c", program, source, output]
    options = ["--no-sketch", "--store", "f16", *arguments.options]  # The peers only convert.
    commands["hrxdb-ingest"] = [arguments.bin / "hrxdb-ingest", source, "-o", output, *options]

    # In turns, so that a slow spell of the machine falls on all alike.
    rounds = [[run_once(command, output) for command in commands.values()] for _ in range(arguments.samples)]
    check(arguments.bin, output, block, repeats)
    megabytes = source.stat().st_size / 1e6
    for name, samples in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, cpu_seconds = (statistics.median(column) for column in zip(*samples, strict=True))
        figures = f"{megabytes:8.0f}{seconds:9.3f}{cpu_seconds:9.2f}{megabytes / seconds:9.0f}"
        print(f"{case.name:12}{name:14}{figures}", flush=True)
    source.unlink()


def scale(case: Case, arguments: argparse.Namespace, folder: Path) -> None:
    source, output, block = folder / case.name, folder / "output", make_block()
    command = [arguments.bin / "hrxdb-ingest", source, "--store", "f16", "-o", output, *arguments.options]
    for megabytes in arguments.megabytes // 10, arguments.megabytes:
        repeats = case.generate(source, block, megabytes)
        samples = [measure(command, output) for _ in range(arguments.samples)]
        check(arguments.bin, output, block, repeats)
        seconds, peak = (statistics.median(column) for column in zip(*samples, strict=True))
        rows = repeats * len(block)
        figures = f"{source.stat().st_size / 1e6:8.0f}{seconds:9.3f}{1e6 * seconds / rows:9.2f}{peak:9.0f}"
        print(f"{case.name:12}{rows:14}{figures}", flush=True)
    source.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("options", nargs="*", metavar="OPTION", help="for hrxdb-ingest, after --")
    add("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="hrxdb's tools (build/bin)")
    add("--megabytes", type=int, default=1000, help="the size of each input (1000)")
    add("--samples", type=int, default=3, help="for each median (3)")
    add("--scratch", type=Path, help="the folder for the files, whose disk is part of what is timed (TMPDIR)")
    add("--scaling", action="store_true", help="time two sizes, instead of the peers")
    add("--input", action="append", choices=[case.name for case in CASES], help="only these (all)")
    arguments = parser.parse_args()

    if arguments.scaling:
        print(f"{'input':12}{'rows':>14}{'MB':>8}{'seconds':>9}{'us/row':>9}{'peak MB':>9}")
    else:
        print(f"{'input':12}{'program':14}{'MB':>8}{'seconds':>9}{'CPU s':>9}{'MB/s':>9}")
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        for case in CASES:
            if not arguments.input or case.name in arguments.input:
                (scale if arguments.scaling else compare)(case, arguments, Path(folder))


if __name__ == "__main__":
    main()
