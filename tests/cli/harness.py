"""Runs the built tools as a user would, and works out with NumPy what they should print."""

import json
import os
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("HRXDB_BUILD", ROOT / "build")).resolve() / "bin"
LIB = next(BIN.parent.glob("lib*/**/libhrxdb.so"), BIN).parent
TOOLS = sorted(path.name.removeprefix("hrxdb-") for path in BIN.glob("hrxdb-*"))
METRICS = ["cosine", "cosine-distance", "ip", "l2", "l2sq"]
# Only a hung tool takes this long.
PATIENCE_SECONDS = 120
# A small budget for the CPU, with tiles that fit it whichever instructions the machine has.
TIGHT = "--memory 1200K --schedule tile_rows=32"


def needs(module, package):
    """The package that writes the module's files. HRXDB_TEST_MODULES=all makes a missing one a failure."""
    if os.environ.get("HRXDB_TEST_MODULES") == "all":
        return __import__(package)
    if not (LIB / "hrxdb" / f"{module}.so").exists():
        pytest.skip(f"this build has no {module} module")
    return pytest.importorskip(package)


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self):
        return self.stdout.decode()

    @property
    def records(self):
        """The JSON lines on stdout."""
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def rows(self):
        """For each query, the rows of its hits."""
        return [[hit["row"] for hit in record["hits"]] for record in self.records]


def command(tool, *args):
    return [str(BIN / f"hrxdb-{tool}"), *map(str, args)]


def run(tool, *args, stdin=b"", status=0, env=None, **options):
    """Runs hrxdb-TOOL to its end, and checks its exit status unless `status` is None."""
    done = subprocess.run(
        command(tool, *args),
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env=os.environ | (env or {}),
        timeout=PATIENCE_SECONDS,
        check=False,
        **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options),
    )
    outcome = Outcome(done.returncode, done.stdout or b"", (done.stderr or b"").decode(errors="replace"))
    assert status is None or outcome.status == status, outcome.stderr
    return outcome


def refused(tool, *args, status, saying=(), **options):
    """Checks that the tool fails with one line that says all of `saying`, then at most a hint."""
    outcome = run(tool, *args, status=status, **options)
    error, *hint = outcome.stderr.splitlines()
    assert error.startswith(f"hrxdb-{tool}: ")
    assert len(hint) <= 1
    assert all(line.startswith("hint: ") for line in hint)
    for words in saying:
        assert words in outcome.stderr
    return outcome


def options_in_help(tool):
    entries = re.findall(r"^ {2,6}(-\w)?(?:, )?(--[\w-]+)?", run(tool, "--help").text, re.MULTILINE)
    return {name for entry in entries for name in entry if name}


@contextmanager
def started(tool, *args, **options):
    """A running tool with unbuffered pipes, which is killed if the test leaves it running."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command(tool, *args), bufsize=0, **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, ending=b"\n"):
    """Reads no further than `ending`, and fails instead of waiting for ever."""
    text = b""
    while not text.endswith(ending):
        assert select.select([stream], [], [], PATIENCE_SECONDS)[0], f"stalled after {text!r}"
        byte = stream.read(1)
        assert byte, f"ended after {text!r}"
        text += byte
    return text


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def gaussian(rows, dims, seed=0, dtype=np.float16):
    return np.random.default_rng(seed).standard_normal((rows, dims), np.float32).astype(dtype)


def blobs(rows, dims, clusters, seed=0):
    """FP16 rows around Gaussian centres, which are the same for every seed."""
    centres = gaussian(clusters, dims, seed=1000, dtype=np.float32)
    return np.float16(centres[np.arange(rows) % clusters] + 0.7 * gaussian(rows, dims, seed, np.float32))


def json_lines(values):
    """A line for each vector or object."""
    return "".join(json.dumps(value, default=np.ndarray.tolist) + "\n" for value in values)


def write_lines(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def contents(folder="."):
    """Every file under the folder, hidden ones too, with its bytes."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def exported(*arguments):
    """The id, or None, and the values of each row, as the tools read them."""
    outcome = run("gather", *arguments, "--all")
    assert outcome.stderr == ""
    return [(record.get("id"), record["vector"]) for record in outcome.records]


def read_xvecs(path, dtype):
    """A .fvecs or .ivecs file."""
    words = np.fromfile(path, np.int32)
    return words.reshape(-1, words[0] + 1)[:, 1:].view(dtype)


def exact_scores(rows, queries, metric):
    """Queries x rows, computed in FP64 and rounded once."""
    if metric == "hamming":
        x, q = (np.unpackbits(np.int64(values).astype(np.uint8), axis=1) for values in (rows, queries))
        return np.float32([(x != query).sum(axis=1) for query in q])
    x, q = np.asarray(rows, np.float64), np.asarray(queries, np.float64)
    if metric in ("l2", "l2sq"):
        squares = np.array([((x - query) ** 2).sum(axis=1) for query in q])
        return np.float32(np.sqrt(squares) if metric == "l2" else squares)
    if metric == "ip":
        return np.float32(q @ x.T)
    cosines = q @ x.T / np.sqrt(np.outer((q * q).sum(axis=1), (x * x).sum(axis=1)))
    return np.float32(cosines if metric == "cosine" else 1 - cosines)


def exact_maxsim(documents, queries):
    """Queries x documents, each of which is a matrix of vectors."""
    return np.float32(
        [[(np.float64(q) @ np.float64(x).T).max(axis=1).sum() for x in documents] for q in queries]
    )


def exact_hits(rows, queries, k=10, metric="cosine", excluded=()):
    """For each query, the (row, score) of its hits."""
    eligible = np.setdiff1d(np.arange(len(rows)), excluded)
    lists = []
    for scores in exact_scores(rows, queries, metric):
        costs = -scores if metric in ("cosine", "ip") else scores
        best = eligible[np.argsort(costs[eligible], kind="stable")[:k]]
        lists.append([(int(row), scores[row]) for row in best])
    return lists


def recall_of(found, truth):
    return np.mean([len(set(a) & set(b)) / len(b) for a, b in zip(found, truth, strict=True)])


def exact_output(rows, queries, **options):
    """The very text that a search without ids prints."""
    lines = []
    for number, hits in enumerate(exact_hits(rows, queries, **options)):
        texts = [f'{{"row":{row},"score":{np.format_float_positional(s, trim="-")}}}' for row, s in hits]
        lines.append(f'{{"query":{number},"hits":[{",".join(texts)}]}}\n')
    return "".join(lines)


def run_measured(*arguments, stdin=None):
    """A tool's one line of output, if any, and its peak memory in kB."""
    # A child's peak starts at its parent's, so the parent is a new and small process.
    measure = (
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    *line, peak_kb = subprocess.check_output(
        [sys.executable, "-c", measure, *command(*arguments)], input=stdin
    ).split()
    return b"".join(line).decode(), int(peak_kb)


def assert_memory_under(peak, limit):
    """Ends a test, as it may skip the rest."""
    if os.environ.get("HRXDB_TEST_SANITIZED"):
        pytest.skip("a sanitizer's own memory hides the tool's")
    assert peak < limit


def index_section(name, dtype):
    """Of i.hrxi."""
    (info,) = run("info", "i.hrxi").records
    (found,) = (entry for entry in info["sections"] if entry["name"] == name)
    return np.frombuffer(Path("i.hrxi").read_bytes()[found["offset"] :][: found["bytes"]], dtype)
