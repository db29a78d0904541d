"""The examples of the manual, and tests/gpu: programs that nvcc or hipcc has built on hrxdb/gpu.h."""

import os
import subprocess

import numpy as np
import pytest
from harness import BIN, exact_hits, exact_scores, gaussian

PROGRAMS = BIN.parent / "programs"


@pytest.fixture
def rows():
    vectors = gaussian(1001, 50, seed=1)
    np.save("rows.npy", vectors)
    return vectors


@pytest.fixture
def output_of(gpu):
    def run(name, *args):
        vendors = [gpu] if gpu != "gpu" else ["cuda", "hip"]
        programs = [path for vendor in vendors if (path := PROGRAMS / vendor / name).exists()]
        runs = [subprocess.run([program, *args], capture_output=True, text=True) for program in programs]
        done = [one for one in runs if one.returncode == 0]
        assert done, [one.stderr for one in runs]
        return [line.split() for line in done[0].stdout.splitlines()]

    return run


def hits_in(lines):
    return [(int(query), int(row), np.float32(score)) for query, row, score in lines]


def expected_hits(rows, queries, k):
    lists = exact_hits(rows, queries, k)
    return [(query, row, np.float32(score)) for query, hits in enumerate(lists) for row, score in hits]


def test_search(output_of, rows):
    queries = (np.arange(150, dtype=np.float32) % 7 - 3).reshape(3, 50)
    assert hits_in(output_of("search", "rows.npy")) == expected_hits(rows, queries, 5)


@pytest.mark.parametrize("count", [1001, 5])
def test_walk(output_of, rows, count):
    np.save("rows.npy", rows[:count])
    path = [0]
    while len(path) < min(count, 21):
        path.append(exact_hits(rows[:count], rows[path[-1:]], 1, excluded=path)[0][0][0])
    assert [int(row) for (row,) in output_of("walk", "rows.npy")] == path


def test_albums(output_of, rows):
    scores = exact_scores(rows, rows[:1], "cosine")[0]
    best = np.maximum.reduceat(scores, range(0, len(rows), 12))
    _, albums, found = zip(*hits_in(output_of("albums", "rows.npy")), strict=True)
    assert list(albums) == list(np.argsort(-best)[:5])
    assert found == pytest.approx(best[list(albums)], abs=1e-5)


def test_subsets(output_of, rows):
    assert hits_in(output_of("subsets", "rows.npy")) == expected_hits(rows[1::2], rows[::2], 1)


def test_work_is_queued_in_order_without_a_wait(output_of):
    assert output_of("streams") == []


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*/search")), ids=lambda path: path.parent.name)
def test_an_example_without_a_gpu_says_so(program, rows):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    done = subprocess.run([program, "rows.npy"], capture_output=True, text=True, env=os.environ | hidden)
    assert (done.returncode, done.stdout) == (3, "")
    assert f"cannot use {program.parent.name}" in done.stderr
