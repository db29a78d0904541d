"""hrxdb-column topk, against a stable sort in NumPy."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, refused, run


def hard_scores(width):
    """Gaussian, ascending, descending, tied, strewn with odd values, equal, absent, and tiny."""
    random = np.random.default_rng(width)
    scores = gaussian(10, width, seed=width, dtype=np.float32)
    scores[1].sort()
    scores[2] = -np.sort(scores[2])
    scores[3] = scores[3].round()
    odd = random.random(width) < 0.5
    scores[4, odd] = random.choice([np.nan, -np.nan, np.inf, -np.inf], odd.sum())
    scores[5] = random.choice([0.0, -0.0], width)
    scores[6] = random.choice([np.nan, -np.inf], width)
    scores[7] = np.sort(scores[3])
    scores[8] = random.choice([-1e-45, -0.0, 0.0, 1e-45], width, p=[0.9, 0.049, 0.049, 0.002])
    scores[9] = random.choice([-np.inf, np.finfo(np.float32).min], width)
    return scores


def assert_best(scores, k, *options, path="scores.npy", **more):
    run("column", "topk", path, "-k", k, "-o", "columns.npy", "--scores-out", "best.npy", *options, **more)
    for row, columns, best in zip(
        np.float32(scores), np.load("columns.npy"), np.load("best.npy"), strict=True
    ):
        present = np.flatnonzero(row > -np.inf)
        expected = present[np.argsort(-row[present], kind="stable")[:k]]
        assert columns.tolist() == expected.tolist() + [-1] * (k - len(expected))
        assert best[: len(expected)].tobytes() == (row[expected] + np.float32(0)).tobytes()


@pytest.mark.parametrize(
    ("width", "k"),
    [(1, 1), (3, 2), (3, 5), (1000, 1), (1000, 999), (1000, 1200), (70_001, 100), (70_001, 2500)],
)
def test_hard_rows(device, width, k):
    np.save("scores.npy", hard_scores(width))
    assert_best(hard_scores(width), k, "--device", device)


@pytest.mark.parametrize(
    "schedule", ["threads=64,slots=1", "threads=128,slots=150", "threads=512,slots=4100"]
)
def test_a_schedule_changes_nothing(device, schedule):
    scores = hard_scores(300 if schedule.endswith("=1") else 9000)
    np.save("scores.npy", scores)
    assert_best(
        scores, 20, "--device", device, "--schedule", schedule.split(",")[1] if device == "cpu" else schedule
    )


def test_the_text_of_odd_values(device):
    np.save("scores.npy", np.float32([[-0.0, np.nan, np.inf, 0, -np.inf, 0.5], [np.nan] * 6]))
    assert run("column", "topk", "scores.npy", "-k", "all", "--device", device).text == (
        '{"query":0,"hits":[{"row":2,"score":1e999},{"row":5,"score":0.5},{"row":0,"score":0},{"row":3,"score":0}]}\n'
        '{"query":1,"hits":[]}\n'
    )


@pytest.mark.parametrize(
    ("dtype", "order"), [("f2", "C"), ("f8", "C"), ("i1", "C"), (">f4", "C"), ("f4", "F")]
)
def test_wide_rows_of_any_type(dtype, order):
    scores = np.array(gaussian(3, 70_001) * 20, dtype, order=order)
    np.save("scores.npy", scores)
    assert_best(scores, 7)


def test_wide_rows_in_a_compressed_stream():
    np.save("scores.npy", hard_scores(70_001))
    assert_best(hard_scores(70_001), 7, path="-", stdin=gzip.compress(Path("scores.npy").read_bytes(), 1))


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_keep_their_numbers_across_batches(threads):
    scores = gaussian(2000, 700)
    np.save("scores.npy", scores)
    run("column", "topk", "scores.npy", "-k", 700, "--threads", threads, "-o", "columns.npy")
    assert (np.load("columns.npy") == np.argsort(-scores, kind="stable")).all()
    np.save("scores.npy", scores.astype(np.float64))
    found = run("column", "topk", "scores.npy", "-k", 1, "--threads", threads).records
    assert [(each["query"], each["hits"][0]["row"]) for each in found] == list(
        enumerate(scores.argmax(axis=1))
    )


def test_text_with_ids():
    found = run("column", "topk", "-", "-k", 1, stdin='{"id":"a","vector":[1,3,2]}\n')
    assert found.records == [{"query": 0, "query_id": "a", "hits": [{"row": 1, "score": 3}]}]


@pytest.mark.parametrize("shape", [(0, 5), (0, 0)])
def test_no_rows(shape):
    np.save("scores.npy", np.zeros(shape, np.float32))
    assert run("column", "topk", "scores.npy").text == ""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "is missing"),
        ("docs.npy", 2, "no operation named 'docs.npy'"),
        ("topk docs.npy docs.npy", 2, "one file"),
        ("topk docs.npy -o docs.npy", 2, "would replace the input"),
        ("topk docs.npy -k all -o best.npy", 2, "-k must be a number"),
        ("topk docs.npy --device emulator32 --schedule threads=96", 2, "threads=96"),
        ("topk nothing.npy", 1, "nothing.npy"),
        ("topk ragged.jsonl", 1, "ragged.jsonl:2: row 1 has 1 value"),
    ],
)
def test_mistakes(arguments, status, message, docs):
    Path("ragged.jsonl").write_text("[1,2]\n[3]\n")
    refused("column", *arguments.split(), status=status, saying=[message])


@pytest.mark.parametrize("order", ["given", "ascending"])
def test_the_benchmark_checks_its_answers(device, order):
    options = ["--generate", 5001, "--batch", 3, "--samples", 2, "--warmups", 0, "--order", order]
    reports = run("bench", "--workload", "top-100,top-1000", *options, "--device", device).records
    assert [(report["check"]["hits"], report["check"]["passed"]) for report in reports] == [
        (300, True),
        (3000, True),
    ]
    assert all(
        len(report[part]["samples_ms"]) == 2 for report in reports for part in ("search", "read_control")
    )


def test_the_benchmark_checks_each_primitive(device):
    names = ["sort", "scan", "compact", "sum", "join"]
    options = ["--generate", 3001, "--samples", 2, "--warmups", 1, "--device", device]
    reports = run("bench", "--workload", ",".join(names), *options).records
    assert [(report["workload"], report["check"]["passed"]) for report in reports] == [
        (n, True) for n in names
    ]
    assert all(len(report["search"]["samples_ms"]) == 2 for report in reports)


def test_the_options_of_a_search_do_not_go_with_a_selection(docs):
    refused(
        "bench", "--workload", "top-100", "docs.npy", status=2, saying=["CORPUS does not go with top-100"]
    )
    refused("sweep", "--workload", "top-100", status=2, saying=["top-100 is no search"])
    refused("bench", "--workload", "sort", "-k", 3, status=2, saying=["-k does not go with sort"])
    refused("sweep", "--workload", "join", status=2, saying=["join is no search"])
    refused("sweep", "--generate", 2000, "--metric", "maxsim", status=2, saying=["--metric maxsim"])
