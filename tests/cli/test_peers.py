"""scripts/peers, with NumPy as the peer: the others are too large to install for a test."""

import json
import subprocess
import sys
from pathlib import Path

from harness import BIN, PATIENCE_SECONDS, ROOT


def compare(*args):
    script = [sys.executable, "-B", ROOT / "scripts/peers/compare.py", "--bin", BIN, "--scratch", "."]
    options = ["--rows", "300", "--samples", "2", "--json", "figures.jsonl"]
    table = subprocess.check_output([*script, *options, *args], text=True, timeout=PATIENCE_SECONDS)
    figures = map(json.loads, Path("figures.jsonl").read_text().splitlines())
    return table, {(figure["workload"], figure["program"]): figure for figure in figures}


def test_numpy_finds_the_same_rows():
    table, figures = compare("cpu", "--peers", "numpy")
    assert [line.split()[0] for line in table.splitlines()[1:]] == [
        "cpu-one",
        "cpu-bulk",
        "one-job",
        "one-job-hrx",
        "tiny-job",
    ]
    assert all(figure["samples_ms"] for figure in figures.values())
    assert figures["one-job", "hrxdb"]["recall"] == figures["one-job-hrx", "hrxdb"]["recall"] == 1
    for workload in ("cpu-one", "cpu-bulk", "one-job"):
        assert figures[workload, "numpy"]["recall"] > 0.99


def test_a_missing_or_broken_peer_costs_no_other_figure(monkeypatch):
    Path("faiss.py").write_text("raise RuntimeError('broken on purpose')")
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    table, figures = compare("one", "cpu-one", "cpu-bulk", "--device", "cpu", "--peers", "torch,faiss,numpy")
    assert "torch: skipped: torch is not installed" in table
    assert "faiss: failed: RuntimeError: broken on purpose" in table
    assert figures["cpu-bulk", "faiss"]["problem"]
    assert figures["cpu-bulk", "numpy"]["samples_ms"]


def test_the_grid_of_cliffs_is_one_table():
    table, figures = compare("cliffs", "--device", "cpu", "--peers", "numpy")
    _, batches, *lines = table.splitlines()
    assert batches.split()[-7:] == ["1", "2", "8", "32", "64", "256", "1024"]
    assert [line.split()[0] for line in lines] == ["96", "100", "384", "768", "1024", "1536", "3072"]
    assert all(len(line.split()) == 8 for line in lines)
    report = figures["cliffs-100-32", "hrxdb"]["details"]
    assert (report["dims"], report["batch"], report["check"]["passed"]) == (100, 32, True)


def test_the_chart_shows_the_manuals_figures():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/peers/chart.py"], text=True)
    assert drawn == (ROOT / "man/speed.svg").read_text()
