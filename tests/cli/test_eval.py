"""hrxdb-eval, and through it the reader of results."""

import gzip
import itertools
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import exact_hits, exact_scores, gaussian, json_lines, refused, run, write_lines

FORMATS = ["jsonl", "tsv", "trec", "npy", "ivecs", "ibin", "bigann"]
SCORED = {"jsonl", "tsv", "trec", "bigann"}
SEARCH = ["docs.npy", "-q", "queries.npy"]


def recall(results, truth, *options, **keywords):
    return run("eval", results, "--truth", truth, *options, **keywords).records[0]


def save(path, *lists):
    """A line for each list of (row, score)."""
    records = (
        {"query": q, "hits": [{"row": r, "score": s} for r, s in hits]} for q, hits in enumerate(lists)
    )
    Path(path).write_text(json_lines(records))


def test_any_format_is_compared_with_any_other(docs, queries):
    left_out = range(0, 300, 3)
    write_lines("left-out.txt", left_out)
    for name in FORMATS:
        run("batch", *SEARCH, "-k", 20, "--metric", "l2", "-o", f"truth.{name}")
        run(
            "batch",
            *SEARCH,
            "-k",
            12,
            "--metric",
            "l2",
            "--exclude-rows",
            "left-out.txt",
            "-o",
            f"found.{name}",
        )
    found = sum(row not in left_out for hits in exact_hits(docs, queries, metric="l2") for row, _ in hits)
    for results, truth in itertools.product(FORMATS, FORMATS):
        expected = {"k": 10, "queries": 7, "recall": found / 70, "ties": truth in SCORED}
        assert recall(f"found.{results}", f"truth.{truth}") == expected, (results, truth)
    for name in FORMATS:
        packed = gzip.compress(Path(f"found.{name}").read_bytes())
        assert recall("-", "truth.npy", stdin=packed)["recall"] == found / 70, name


def test_the_line(docs, queries):
    run("batch", *SEARCH, "-o", "a.jsonl")
    line = run("eval", "a.jsonl", "--truth", "a.jsonl", "-k", 3).text
    assert line == '{"k":3,"queries":7,"recall":1,"ties":true}\n'


def test_a_repeated_hit_counts_once():
    np.save("truth.npy", [[1, 2, 3, 4]])
    np.save("found.npy", [[2, 2, 2, -1]])
    assert recall("found.npy", "truth.npy", "-k", 4)["recall"] == 0.25


def test_rows_past_the_reach_of_floats_stay_apart():
    rows = np.array([[2**40, 2**40 + 1], [2**40 + 2, 2**40 + 3]])
    np.save("truth.npy", np.asfortranarray(rows.astype(">u8")))
    np.save("found.npy", rows + np.array([0, 1]))
    assert recall("found.npy", "truth.npy", "-k", 2)["recall"] == 0.5


def test_any_member_of_a_tie_counts():
    save("truth.jsonl", [(1, 0.9), (2, 0.5), (3, 0.5), (4, 0.4)])
    np.save("truth.npy", [[1, 2, 3, 4]])
    np.save("scores.npy", [[0.9, 0.5, 0.5, 0.4]])
    np.save("tied.npy", [[1, 3]])
    np.save("worse.npy", [[1, 4]])
    assert recall("tied.npy", "truth.jsonl", "-k", 2)["recall"] == 1
    assert recall("worse.npy", "truth.jsonl", "-k", 2)["recall"] == 0.5
    assert recall("tied.npy", "truth.npy", "-k", 2) == {"k": 2, "queries": 1, "recall": 0.5, "ties": False}
    assert recall("tied.npy", "truth.npy", "-k", 2, "--truth-scores", "scores.npy")["recall"] == 1


def test_a_tie_may_go_on_past_the_end_of_the_truth():
    save("truth.jsonl", [(1, 1), (2, 5)])
    save("tied.jsonl", [(1, 1), (9, 5)])
    save("other-units.jsonl", [(1, 2), (9, 5)])
    Path("tied.trec").write_text("0 Q0 1 1 -1 run\n0 Q0 9 2 -5 run\n")
    assert recall("tied.jsonl", "truth.jsonl", "-k", 2)["recall"] == 1
    assert recall("tied.trec", "truth.jsonl", "-k", 2)["recall"] == 1
    assert recall("other-units.jsonl", "truth.jsonl", "-k", 2)["recall"] == 0.5


def test_a_trec_run_is_matched_by_id_in_any_order(docs, queries):
    write_lines("ids.txt", (f"doc\\{row}" for row in range(300)))
    write_lines("names.txt", (f"Q{query}" for query in range(7)))
    for name in ["jsonl", "tsv", "trec", "npy"]:
        run("batch", *SEARCH, "--ids", "ids.txt", "--query-ids", "names.txt", "-o", f"a.{name}")
    lines = Path("a.trec").read_text().replace(" ", "\t").splitlines()
    write_lines("run.txt", lines[30:] + lines[:30])
    for pair in itertools.permutations(["a.jsonl", "a.tsv", "run.txt"], 2):
        assert recall(*pair) == {"k": 10, "queries": 7, "recall": 1, "ties": True}
    run("batch", *SEARCH, "--ids", "ids.txt", "-o", "b.trec")
    refused("eval", "b.trec", "--truth", "a.npy", status=1, saying=["only ids"])


def test_empty_lists_and_bad_queries(docs, queries):
    queries[2] = 0
    np.save("zero.npy", queries)
    for name in ["jsonl", "tsv", "npy"]:
        run("batch", *SEARCH, "-o", f"whole.{name}")
        run("batch", "docs.npy", "-q", "zero.npy", "-o", f"flawed.{name}", status=1)
    for results, truth in itertools.product(["jsonl", "tsv", "npy"], repeat=2):
        assert recall(f"flawed.{results}", f"whole.{truth}")["recall"] == 6 / 7
        report = recall(f"flawed.{results}", f"flawed.{truth}")
        assert (report["queries"], report["recall"]) == (6, 1)
    assert "no hits for 1 of the 7" in run("eval", "flawed.tsv", "--truth", "whole.npy").stderr


def test_whole_lists():
    save("truth.jsonl", [(1, 0.9), (2, 0.8), (3, 0.7)], [], [(4, 0.9)])
    save("found.jsonl", [(2, 0.8)], [], [(4, 0.9)])
    assert recall("found.jsonl", "truth.jsonl", "-k", "all") == {
        "k": "all",
        "queries": 2,
        "recall": 0.5,
        "ties": True,
    }
    assert (
        "no list in truth.jsonl has more than 3"
        in run("eval", "found.jsonl", "--truth", "truth.jsonl").stderr
    )


def test_a_truth_that_cannot_belong_is_refused(docs, queries):
    def refuses(results, truth, words):
        refused("eval", results, "--truth", truth, status=1, saying=[words])

    np.save("fewer.npy", queries[:5])
    write_lines("best.txt", [hits[1][0] for hits in exact_hits(docs, queries)])
    for name, offset in [("a", 0), ("b", 1)]:
        write_lines(f"{name}.ids", (f"d{row + offset}" for row in range(300)))
        write_lines(f"{name}.names", (f"q{query + offset}" for query in range(7)))
        run("batch", *SEARCH, "--ids", f"{name}.ids", "-o", f"{name}-rows.tsv")
        run("batch", *SEARCH, "--query-ids", f"{name}.names", "-o", f"{name}-queries.jsonl")
    run("batch", *SEARCH, "-o", "all.jsonl")
    run("batch", *SEARCH, "--exclude-rows", "best.txt", "-o", "inexact.jsonl")
    run("batch", "docs.npy", "-q", "fewer.npy", "-o", "fewer.ivecs")
    run("batch", *SEARCH, "-k", 5, "-o", "short.ibin")
    run("batch", *SEARCH, "-k", 5, "-o", "short.tsv")

    refuses("all.jsonl", "fewer.ivecs", "all.jsonl:6: query 5 is not in fewer.ivecs")
    refuses("fewer.ivecs", "all.jsonl", "all.jsonl:6: query 5 is not in fewer.ivecs")
    refuses("all.jsonl", "short.ibin", "stops after 5 hits, but k is 10")
    refuses("all.jsonl", "short.tsv", "stops after 5 hits, but k is 10")
    refuses("a-rows.tsv", "b-rows.tsv", 'but in b-rows.tsv:1 it is "d')
    refuses("a-queries.jsonl", "b-queries.jsonl", 'query 0 is "q0", but in b-queries.jsonl:1 it is "q1"')
    refuses("all.jsonl", "inexact.jsonl", "which beats the")
    refuses("all.jsonl", "docs.npy", "the values are f16, but row numbers are expected")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"query":0,"hits":[{"row":1}', "bad:1: the line is not valid JSON"),
        (b'{"a":1,"b":7}\n', 'expected a whole number as "query"'),
        (b'{"query":0,"hits":[1,2]}\n', 'expected a list of hits as "hits"'),
        (b'{"query":0,"hits":[{"row":-1}]}\n', 'expected a whole number as "row"'),
        (b"0\t0\t1\t5\t5\t0.5\n0\t0\t2\t6\n", "bad:2: found"),
        (b"hello\n", "expected results in jsonl, tsv or trec"),
        (struct.pack("<5i", 2, 7, 8, 2, 9), "found 20 bytes of values, but expected 24"),
        (struct.pack("<6i", 2, 7, 8, 1, 9, 9), "query 1 has 1 columns"),
    ],
)
def test_a_damaged_file_is_refused(content, words):
    np.save("truth.npy", [[1, 2], [3, 4]])
    Path("bad").write_bytes(content)
    refused("eval", "bad", "--truth", "truth.npy", "-k", 2, status=1, saying=[words])


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_an_ann_benchmarks_file(h5py, compression):
    train, test = gaussian(50, 8, 1, np.float32), gaussian(4, 8, 2, np.float32)
    train[25:] = train[:25]
    distances = exact_scores(train, test, "cosine-distance").astype(float)
    neighbors = 49 - np.argsort(distances[:, ::-1], kind="stable")[:, :20]  # Higher rows win its ties.
    with h5py.File("a.hdf5", "w") as file:
        arrays = {"train": train, "test": test, "neighbors": neighbors}
        for name, array in (arrays | {"distances": np.take_along_axis(distances, neighbors, 1)}).items():
            file.create_dataset(name, data=array, compression=compression)
    run("batch", "a.hdf5", "-q", "a.hdf5", "-o", "found.npy")
    assert recall("found.npy", "a.hdf5", "-k", 5) == {"k": 5, "queries": 4, "recall": 1, "ties": True}


def test_published_truths(data):
    sift, anserini = data / "truth/siftsmall", data / "truth/anserini_cosdpr"
    base, query = sift / "siftsmall_base.fvecs", sift / "siftsmall_query.fvecs"
    run("batch", base, "-q", query, "-k", 100, "--metric", "l2", "-o", "sift.jsonl")
    for truth in [sift / "siftsmall_groundtruth.ivecs", *data.glob("written/xbin/siftsmall_gt_*")]:
        expected = {"k": 100, "queries": 100, "recall": 1, "ties": "sqdist" in truth.name}
        assert recall("sift.jsonl", truth, "-k", 100) == expected
    run(
        "batch",
        anserini / "docs.jsonl",
        "-q",
        anserini / "queries.jsonl",
        "--metric",
        "ip",
        "-o",
        "dpr.jsonl",
    )
    assert recall("dpr.jsonl", anserini / "expected.trec", "-k", 5)["recall"] == 1
    for path in data.glob("written/hdf5/annb_*"):
        run("batch", path, "-q", path, "-k", 100, "-o", "glove.ibin")
        assert recall("glove.ibin", path, "-k", 100) == {"k": 100, "queries": 20, "recall": 1, "ties": True}


def test_a_row_that_is_put_first_in_its_own_list_does_not_say_which_scores_are_better():
    def graph(last_row, last_score):
        hits = [(0, 1), (1, 9), (2, 8), (last_row, last_score)]
        return json_lines([{"query": 0, "hits": [{"row": row, "score": score} for row, score in hits]}])

    Path("truth.jsonl").write_text(graph(3, 7))
    assert recall("-", "truth.jsonl", "-k", 4, stdin=graph(4, 6))["recall"] == 0.75
