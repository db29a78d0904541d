"""What is timed, and what comes of it."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass
class Gaussian:
    """Stands for an array of normal vectors of about unit length, which a peer makes on its device."""

    shape: tuple[int, int]


@dataclass
class Case:
    """One workload, with the files that `hrxdb-bench --save-data` wrote for it, or else Gaussian data."""

    name: str
    rows: int  # The first so many in rows_path.
    batch: int = 0  # The first so many in queries_path.
    k: int = 0  # Without one, the work is the column primitive of this name, on `rows` values.
    dims: int = 0  # Without vectors, the work is top-k of batch x rows given scores.
    metric: str = ""
    rows_path: str = ""
    queries_path: str = ""
    hits_path: str = ""

    def load_rows(self) -> NDArray[Any] | Gaussian:
        return np.load(self.rows_path, mmap_mode="c") if self.rows_path else Gaussian((self.rows, self.dims))

    def load_queries(self) -> NDArray[Any]:
        if not self.queries_path:
            return np.random.default_rng(1).normal(0, self.dims**-0.5, (self.batch, self.dims))
        return np.asarray(np.load(self.queries_path, mmap_mode="c")[: self.batch])

    def recall(self, found: ArrayLike) -> float | None:
        """The share of the exact hits that are in `found`, which has a list of rows for each query."""
        if not self.hits_path:
            return None
        exact = np.load(self.hits_path)
        lists = np.asarray(found)[: len(exact)]
        return float(np.mean([np.isin(wanted, got) for wanted, got in zip(exact, lists, strict=True)]))


@dataclass
class Figure:
    """One program on one workload: its times, or else why there are none."""

    workload: str
    program: str
    samples_ms: list[float] = field(default_factory=list)
    recall: float | None = None
    problem: str = ""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def median_ms(self) -> float:
        return statistics.median(self.samples_ms)

    @property
    def approximate(self) -> bool:
        return bool(self.details.get("approximate"))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass
class Patience:
    """How long to spend on one figure."""

    samples: int  # At most.
    seconds: float  # No further sample starts after this long.
    limit_seconds: int  # A program is stopped after this long.

    def sample(self, work: Callable[[], object]) -> list[float]:
        """Times `work` at least once, in milliseconds."""
        samples_ms: list[float] = []
        while not samples_ms or (len(samples_ms) < self.samples and sum(samples_ms) < self.seconds * 1e3):
            start = time.perf_counter()
            work()
            samples_ms.append((time.perf_counter() - start) * 1e3)
        return samples_ms


def format_ms(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"


class Ledger:
    """Records each figure the moment it is known, so that a run that is cut short loses none."""

    def __init__(self, json_path: Path | None) -> None:
        self.figures: list[Figure] = []
        self.json_path = json_path
        if json_path:
            json_path.write_text("")

    def add(self, figure: Figure) -> None:
        self.figures.append(figure)
        outcome = figure.problem or f"{format_ms(figure.median_ms)} ms"
        print(f"{figure.workload}: {figure.program}: {outcome}", file=sys.stderr, flush=True)
        if self.json_path:
            with self.json_path.open("a") as out:
                print(figure.to_json(), file=out)


def align(lines: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]


def notes(figures: list[Figure]) -> list[str]:
    """Each problem, once, and each approximate peer."""
    problems = dict.fromkeys(f"{each.program}: {each.problem}" for each in figures if each.problem)
    builds = {each.program: each.details["build_seconds"] for each in figures if each.approximate}
    return [
        *problems,
        *(
            f"{program}: approximate, so never the best peer; its index took {seconds:.1f} s to build"
            for program, seconds in builds.items()
        ),
    ]


def table(figures: list[Figure]) -> str:
    programs = list(dict.fromkeys(figure.program for figure in figures))
    lines = [["median ms (recall)", *programs, "best peer / hrxdb"]]
    for workload in dict.fromkeys(figure.workload for figure in figures):
        row = {figure.program: figure for figure in figures if figure.workload == workload}
        lines.append([workload, *(_cell(row.get(program)) for program in programs), _lead(row)])
    return "\n".join([*align(lines), *notes(figures)])


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure.problem:
        return "-"
    return format_ms(figure.median_ms) + ("" if figure.recall is None else f" ({figure.recall:.3f})")


def _lead(row: dict[str, Figure]) -> str:
    times = {name: each.median_ms for name, each in row.items() if not (each.problem or each.approximate)}
    ours = times.pop("hrxdb", None)
    return f"{min(times.values()) / ours:.2f}" if ours and times else ""
