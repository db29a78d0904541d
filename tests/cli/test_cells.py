"""Joins by cells, which must print the very bytes of a job without them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from graph_oracle import JOBS, Oracle, clustered, graph, saved
from harness import blobs, gaussian, json_lines, refused, run, started, wait_for, write_lines

BOUNDS = {
    "cosine": ["--min-score", 0.9],
    "cosine-distance": ["--max-score", 0.1, "--min-score", 0.01],
    "l2": ["--max-score", 3],
    "l2sq": ["--max-score", 0],
}


def joined(*arguments, schedule="cells=12", device="cpu"):
    """The outcome of a job that has used cells, and its statistics."""
    outcome = graph(*arguments, "--device", device, "--schedule", schedule, "--stats")
    *warnings, stats = outcome.stderr.splitlines(keepends=True)
    outcome.stderr = "".join(warnings)
    assert "join_cells" in json.loads(stats)["seconds"]
    return outcome, json.loads(stats)


def assert_same_with_cells(*arguments, **options):
    expected = graph(*arguments, "--device", "cpu", "--schedule", "cells=0")
    assert expected.stdout
    outcome, stats = joined(*arguments, **options)
    assert outcome == expected
    return stats


@pytest.mark.parametrize("metric", BOUNDS)
def test_pairs_are_those_of_the_definition(metric, device):
    rows = saved(clustered())
    limits = dict(zip(BOUNDS[metric][::2], BOUNDS[metric][1::2], strict=True))
    oracle = Oracle(rows, metric, limits.get("--min-score", -np.inf), limits.get("--max-score", np.inf))
    outcome, _ = joined("--pairs", "--metric", metric, *BOUNDS[metric], device=device)
    assert outcome.records == oracle.pairs()


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("schedule", ["cells=1", "cells=40,crowd=8", "cells=9,crowd=16,head=32,tile_rows=16"])
def test_each_job_is_the_same_whatever_the_cells_and_the_crowded_rows(job, schedule):
    saved(clustered(600))
    assert_same_with_cells(job, "--min-score", 0.88, schedule=schedule)


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_rows_on_the_walls_and_exactly_at_the_threshold_are_found(metric, device):
    """Evenly spaced rows have a wall between or through two neighbours, whose score is the threshold."""
    steps = np.arange(360.0)
    angles = np.radians(steps)
    rows = np.float32([np.cos(angles), np.sin(angles)] if metric == "cosine" else [steps % 18, steps // 18]).T
    saved(np.ascontiguousarray(rows))
    scores = Oracle(rows, metric).scores
    bound = (
        ["--min-score", repr(float(np.diagonal(scores, 2).min()))]
        if metric == "cosine"
        else ["--max-score", 1]
    )
    stats = assert_same_with_cells("--pairs", "--metric", metric, *bound, schedule="cells=30", device=device)
    assert stats["rows_rescored"] < len(rows) ** 2 / 2


@pytest.mark.parametrize("scale", [1e-30, 1e-19, 1e6])
def test_the_scale_of_the_rows_does_not_matter(scale, device):
    saved(np.float32(clustered(160)) * np.float32(scale) + np.float32(20 * scale))
    assert_same_with_cells("--pairs", "--metric", "l2", "--max-score", 3 * scale, device=device)


@pytest.mark.parametrize("metric", BOUNDS)
@pytest.mark.parametrize("budget", [[], ["--memory", "6500K"]])
def test_a_gpu_finds_the_same_pairs_with_a_head(metric, budget, accelerator):
    """Under the budget, the visitors come in windows and need codes of their own."""
    rows = np.float32(blobs(1500 if budget else 400, 512, 10))
    rows[::7] *= 1.2
    rows[[3, 4]] = 0
    rows[5] = rows[6]
    saved(rows)
    scores = np.sort(Oracle(rows[7:107], metric).scores[np.triu_indices(100, 1)])
    bound = ["--min-score", scores[-50]] if metric == "cosine" else ["--max-score", scores[50]]
    job = ["--pairs", "--metric", metric, *bound, *budget]
    stats = assert_same_with_cells(*job, schedule="cells=10,head=128", device=accelerator)
    assert stats["kernel"] == "cells-head128"


@pytest.mark.parametrize(
    ("threshold", "sketch", "kernel"),
    [(0.97, "auto", "cells-head128"), (0.6, "auto", "cells-8"), (0.97, "8", "cells-8")],
)
def test_a_gpu_changes_to_a_head_midway_and_back_if_it_is_too_loose(threshold, sketch, kernel, accelerator):
    """The rows share a few directions, but keep half of their squared length outside any head."""
    rows = gaussian(1000, 8, 1, np.float32) @ gaussian(8, 768, 2, np.float32) + 3 * gaussian(1000, 768, 3)
    rows[500::9] = rows[:500:9] + 0.3 * gaussian(56, 768, 4)
    saved(rows)
    schedule = "cells=3,free_heads=1,chunk_rows=128"
    job = ["--pairs", "--min-score", threshold, "--sketch", sketch]
    assert assert_same_with_cells(*job, schedule=schedule, device=accelerator)["kernel"] == kernel


def test_rows_too_long_for_cells_are_joined_without():
    rows = np.float32(clustered())
    rows[7] = 1e15
    saved(rows)
    job = ["--pairs", "--metric", "l2", "--max-score", 3]
    outcome = graph(*job, "--schedule", "cells=2", "--stats")
    assert "join_cells" not in outcome.stderr
    assert outcome.stdout == graph(*job).stdout


def test_one_huge_cell_and_many_empty_ones(device):
    """The centroids are copies of three rows, so the rest have no member. A GPU's list overflows."""
    saved(np.repeat(gaussian(3, 8), [300, 5, 5], axis=0))
    schedule = "cells=20" if device == "cpu" else "cells=20,candidate_slots=64,chunk_rows=256"
    assert_same_with_cells("--pairs", "--min-score", 0.999, schedule=schedule, device=device)


@pytest.mark.parametrize("job", ["--dedup", "--components"])
def test_a_million_copies_of_a_row_are_not_compared_with_each_other(job):
    rows = saved(np.concatenate([clustered(600), np.tile(gaussian(1, 8, seed=5), (1_000_000, 1))]))
    stats = assert_same_with_cells(job, "--min-score", 0.97, "--format", "tsv")
    assert stats["rows_rescored"] < 20 * len(rows)


@pytest.mark.parametrize("job", JOBS)
def test_filters_ids_and_rows_that_cannot_match(job):
    rows = clustered(400)
    rows[[3, 250]] = np.nan
    rows[[9, 10]] = 0
    saved(rows)
    write_lines("ids.txt", (f"d{row % 150}" for row in range(400)))
    write_lines("out.txt", range(0, 400, 7))
    job = [job, "--min-score", 0.88, "--ids", "ids.txt", "--exclude-query-id", "--exclude-rows", "out.txt"]
    assert_same_with_cells(*job, "--skip-bad", schedule="cells=12,crowd=8")
    refused("graph", "rows.npy", *job[:3], "--schedule", "cells=12", status=1, saying=["row 3"])


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu,cpu", "emulator32", "emulator64,cpu"])
def test_a_small_budget_and_several_devices_take_the_cells_in_parts(devices):
    """With 300 pairs for each row, the CPU's are spilled too."""
    on_cpu = "emulator" not in devices
    saved(np.float32(blobs(3000 if on_cpu else 1500, 512, 10)))
    arguments = ["--dedup", "--min-score", 0.66 if on_cpu else 0.72, "--memory", "4M" if on_cpu else "6500K"]
    stats = assert_same_with_cells(*arguments, schedule="cells=10,crowd=100000", device=devices)
    assert stats["device"].count(",") == devices.count(",")


def test_a_join_that_is_killed_goes_on_from_the_cells_that_it_has_done():
    saved(blobs(12000, 32, 60))
    job = ["--pairs", "--min-score", 0.85, "-o", "out.jsonl", "--threads", 1]
    _, whole = joined(*job, schedule="cells=60")
    expected = Path("out.jsonl").read_bytes()
    os.remove("out.jsonl")

    often = os.environ | {"HRXDB_CHECKPOINT_SECONDS": "0.00001"}
    with started("graph", "rows.npy", *job, "--device", "cpu", "--schedule", "cells=60", env=often):
        wait_for(lambda: len(list(Path().glob("out.jsonl.hrxdb-*/[0-9a-f]*"))) > 3)
    outcome, resumed = joined(*job, "--resume", schedule="cells=60")
    assert outcome.stderr == ""
    assert Path("out.jsonl").read_bytes() == expected
    assert resumed["rows_rescored"] < whole["rows_rescored"]
    assert not list(Path().glob("*.hrxdb-*"))


def test_cells_are_used_unasked_only_where_they_pay():
    def uses_cells(rows, threshold):
        saved(rows)
        return "join_cells" in graph("--dedup", "--min-score", threshold, "--device", "cpu", "--stats").stderr

    assert uses_cells(blobs(60000, 32, 400), 0.95)
    assert not uses_cells(gaussian(60000, 32), 0.7)


def save_two_sides():
    """Both have rows of each cluster, a row of zeros, and many copies of one row."""
    rows = clustered(700)
    rows[[5, 500]] = 0
    rows[7::9] = rows[1]
    np.save("old.npy", rows[300:])
    return saved(rows[:300])


@pytest.mark.parametrize("job", ["--pairs", "--dedup"])
@pytest.mark.parametrize("schedule", ["cells=12", "cells=30,crowd=16"])
def test_a_join_against_another_corpus(job, schedule, device):
    save_two_sides()
    write_lines("left-out.txt", [1, 2, 299])
    arguments = [job, "--against", "old.npy", "--min-score", 0.9, "--exclude-rows", "left-out.txt"]
    assert_same_with_cells(*arguments, schedule=schedule, device=device)


def test_a_bad_row_that_a_join_of_two_corpora_leaves_out_is_no_error():
    rows = save_two_sides()
    rows[2, 0] = np.nan
    saved(rows)
    write_lines("left-out.txt", [2])
    arguments = ["--pairs", "--against", "old.npy", "--min-score", 0.9, "--exclude-rows", "left-out.txt"]
    assert graph(*arguments, "--schedule", "cells=9") == graph(*arguments, "--schedule", "cells=0")


@pytest.mark.parametrize("schedule", ["cells=12", "cells=30,crowd=16"])
@pytest.mark.parametrize(
    "options",
    [
        "--min-score 0.9",
        "--min-score 0.9 --max-score 0.95 -k 2 --query-rows 3:250 --exclude-rows left-out.txt",
        "--metric l2 --max-score 3",
    ],
)
def test_a_threshold_search_keeps_each_query_s_own_rules(options, schedule, device):
    queries = [{"vector": row} for row in save_two_sides()]
    write_lines("left-out.txt", range(0, 400, 3))
    is_distance = "l2" in options
    queries[10] |= {"max_score": 9} if is_distance else {"min_score": 0.1}
    queries[11] |= {"min_score": 1} if is_distance else {"max_score": 1}
    queries[12] |= {"only_rows": list(range(50)), "score_rows": [3]}
    queries[13] |= {"exclude_rows": list(range(200)), "k": 1}
    queries[14] = {"vector": [1]}
    Path("queries.jsonl").write_text(json_lines(queries))
    search = ["batch", "old.npy", "-q", "queries.jsonl", *options.split(), "--stats", "--schedule"]
    plain = run(*search, "cells=0", status=1)
    found = run(*search, schedule, "--device", device, status=1)
    assert found.stdout == plain.stdout
    (*messages, stats), (*expected, _) = (lines_and_stats(outcome) for outcome in (found, plain))
    assert sorted(messages) == sorted(expected)
    assert "join_cells" in json.loads(stats)["seconds"]


def test_a_threshold_search_leaves_a_pipe_of_query_ids_to_the_search():
    np.save("queries.npy", np.float16(save_two_sides()[10:110]))
    search = [
        "batch",
        "old.npy",
        "-q",
        "queries.npy",
        "--min-score",
        0.9,
        "--query-ids",
        "/dev/stdin",
        "--stats",
    ]
    ids = "".join(f"q{number}\n" for number in range(100))
    found = run(*search, "--schedule", "cells=9", stdin=ids)
    assert found.stdout == run(*search, "--schedule", "cells=0", stdin=ids).stdout
    assert "join_cells" in lines_and_stats(found)[-1]


def lines_and_stats(outcome):
    return sorted(outcome.stderr.splitlines(), key=lambda line: line.startswith("{"))
