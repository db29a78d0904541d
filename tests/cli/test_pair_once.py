"""k-NN graphs that score each pair once, which must print the very bytes of those that score it twice."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from graph_oracle import Oracle, clustered, graph, saved
from harness import blobs, gaussian, started, wait_for, write_lines

ONCE, TWICE = ["--schedule", "pair_once=1"], ["--schedule", "pair_once=1000000000"]


def uneven(count, dims=16):
    """Clusters of very different densities, for which no one guess will do."""
    spread = np.geomspace(0.02, 1, 12)[np.arange(count) % 12, None]
    return np.float16(gaussian(12, dims, 3)[np.arange(count) % 12] + spread * gaussian(count, dims, 4))


def assert_same(*arguments, searched_again=0.2):
    """Also checks that the pairs gave most of the lists: all rows were queries once, and few twice."""
    once, twice = graph(*arguments, *ONCE, "--stats"), graph(*arguments, *TWICE)
    *warnings, stats = once.stderr.splitlines(keepends=True)
    assert (once.stdout, "".join(warnings)) == (twice.stdout, twice.stderr)
    rows = len(twice.stdout.splitlines())
    assert 256 < json.loads(stats)["queries"] - 0.8 * rows < 256 + (0.2 + searched_again) * rows


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2"])
def test_one_guess_serves_rows_that_are_all_alike(metric, device):
    rows = gaussian(600, 64, dtype=np.float32)
    saved(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    assert_same("-k", 5, "--metric", metric, "--device", device)


@pytest.mark.parametrize("metric", ["cosine-distance", "l2sq"])
def test_uneven_rows_get_guesses_from_their_clusters(metric):
    saved(uneven(5000))
    assert_same("-k", 7, "--metric", metric, "--device", "cpu")


@pytest.mark.parametrize(("metric", "dtype"), [("cosine", np.float16), ("l2", np.float32)])
def test_a_gpu_puts_the_rows_in_order_itself(accelerator, metric, dtype):
    rows = uneven(1200).astype(dtype)
    rows[9] = 0
    saved(rows)
    job = ["-k", 3, "--metric", metric]
    once = graph(*job, "--device", accelerator, *ONCE, "--stats")
    assert "score_pairs" in json.loads(once.stderr.splitlines()[-1])["seconds"]
    assert once.stdout == graph(*job, "--device", "cpu", *TWICE).stdout


def test_ties_go_to_the_lower_row_whatever_the_order_of_the_guesses():
    rows = saved(clustered(600))
    assert graph("-k", 4, "--device", "cpu", *ONCE).records == Oracle(rows).neighbours(4)


def test_copies_filters_and_rows_that_cannot_match():
    rows = uneven(5000)
    rows[1000:1500] = rows[7]
    rows[[3, 4000]] = np.nan
    rows[9] = 0
    saved(rows)
    write_lines("out.txt", range(0, 5000, 50))
    assert_same("-k", 6, "--skip-bad", "--exclude-rows", "out.txt", "--device", "cpu")


def test_a_score_that_overflows_is_reported_as_ever():
    rows = gaussian(600, 32, dtype=np.float32)
    rows[[100, 500]] = 1e20
    saved(rows)
    once, twice = (graph("--metric", "ip", "-k", 3, *way, status=1) for way in (ONCE, TWICE))
    assert once == twice


def test_a_job_that_is_killed_goes_on_from_the_pairs_that_it_has_scored():
    saved(blobs(12000, 32, 60))
    job = ["-o", "out.jsonl", "--device", "cpu", "--threads", 1, "--schedule", "pair_once=1,pass_queries=128"]
    whole = json.loads(graph(*job, "--stats").stderr)
    expected = Path("out.jsonl").read_bytes()
    os.remove("out.jsonl")
    with started("graph", "rows.npy", *job, env=os.environ | {"HRXDB_CHECKPOINT_SECONDS": "0.00001"}):
        wait_for(lambda: any(Path().glob("out.jsonl.hrxdb-*/" + "[0-9a-f]" * 16)))
    resumed = json.loads(graph(*job, "--resume", "--stats").stderr)
    assert Path("out.jsonl").read_bytes() == expected
    assert resumed["queries"] < whole["queries"]


def test_two_searchers_that_share_a_gpu_keep_the_rows_in_order(gpu):
    saved(uneven(300_000))
    job = ["-k", 3, "--self", "first", "--format", "tsv", "--device", gpu]
    assert graph(*job, "--threads", 4).stdout == graph(*job, "--threads", 1).stdout
