"""Times a peer in a process of its own, so that its crash, hang or threads touch no other figure.

A peer is a module NAME_peer with a VERSION and a class Index(rows, metric, device). One that works on
plain columns also has prepare_top_k(case, device) and prepare_primitive(case, device). An Index that is
approximate has build_seconds, once it has prepared a search.
"""

import importlib
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, Protocol

from figures import Case, Figure, Patience
from numpy.typing import NDArray

# A longer batch warms a peer up no better, and can take many seconds.
WARMUP_QUERIES = 100_000


class Index(Protocol):
    def prepare(self, row_count: int, queries: NDArray[Any], k: int) -> Callable[[], Any]:
        """Puts the queries on the device, and returns the search to time.

        That finds their hits among the first `row_count` rows, and leaves those on the device.
        """


def last_words(status: int, stderr: str) -> str:
    if status == -signal.SIGALRM:
        return "stopped at the time limit"
    lines = stderr.strip().splitlines()
    return f"failed: {lines[-1][:200]}" if lines else f"failed with status {status}"


def time_peer(peer: str, device: str, cases: list[Case], patience: Patience) -> Iterator[Figure]:
    """Yields a figure for each case. After a failure, a new process takes the cases that remain."""
    waiting = sorted(cases, key=lambda case: (case.rows_path, case.metric))
    while waiting:
        order = {
            "peer": peer,
            "device": device,
            "patience": asdict(patience),
            "cases": list(map(asdict, waiting)),
        }
        command = [sys.executable, __file__, json.dumps(order)]
        with tempfile.TemporaryFile("w+") as stderr:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
                for line in process.stdout or []:
                    waiting.pop(0)
                    yield Figure(**json.loads(line))
            if waiting:
                stderr.seek(0)
                yield Figure(waiting.pop(0).name, peer, problem=last_words(process.returncode, stderr.read()))


def time_case(index: Index, case: Case, patience: Patience) -> tuple[list[float], float | None]:
    queries = case.load_queries()
    found = index.prepare(case.rows, queries[:WARMUP_QUERIES], case.k)()
    samples_ms = patience.sample(index.prepare(case.rows, queries, case.k))
    if hasattr(found, "copy_to_host"):
        found = found.copy_to_host()
    return samples_ms, case.recall(found.cpu() if hasattr(found, "cpu") else found)


def work(peer: str, device: str, cases: list[Case], patience: Patience) -> Iterator[Figure]:
    try:
        module = importlib.import_module(f"{peer}_peer")
    except ModuleNotFoundError as error:
        yield from (
            Figure(case.name, peer, problem=f"skipped: {error.name} is not installed") for case in cases
        )
        return

    indexes: dict[tuple[str, int, str], Index] = {}
    for case in cases:
        signal.alarm(patience.limit_seconds)  # With no handler it ends the process, even inside a kernel.
        corpus = (case.rows_path, case.dims, case.metric)
        details = {"version": module.VERSION, "device": device}
        if case.dims == 0:
            prepare = module.prepare_top_k if case.k else module.prepare_primitive
            samples_ms, recall = patience.sample(prepare(case, device)), None
        else:
            if corpus not in indexes:
                indexes.clear()  # Frees the device's memory first.
                indexes[corpus] = module.Index(case.load_rows(), case.metric, device)
            samples_ms, recall = time_case(indexes[corpus], case, patience)
            if build_seconds := getattr(indexes[corpus], "build_seconds", None):
                details |= {"approximate": True, "build_seconds": build_seconds}
        yield Figure(case.name, peer, samples_ms, recall, details=details)


def main() -> None:
    order = json.loads(sys.argv[1])
    cases = [Case(**case) for case in order["cases"]]
    figures_out, sys.stdout = sys.stdout, sys.stderr  # What a peer prints is no figure.
    for figure in work(order["peer"], order["device"], cases, Patience(**order["patience"])):
        print(figure.to_json(), file=figures_out, flush=True)


if __name__ == "__main__":
    main()
