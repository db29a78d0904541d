"""--prefix: every tool prints what it would for files that were cut to that width."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from harness import (
    METRICS,
    blobs,
    contents,
    exact_output,
    exported,
    gaussian,
    json_lines,
    refused,
    run,
    write_lines,
)

N = 10
PREFIX = ["--prefix", N]
SEARCH = ["batch", "docs.npy", "-q", "queries.npy"]


def save_as(name, rows, request):
    """Saves FP32 rows in the format of the name's suffix."""
    rows, suffix = np.float32(rows), Path(name).suffix
    if suffix == ".npy":
        np.save(name, np.asfortranarray(np.float64(rows)))  # Which cannot be used in place.
    elif suffix == ".fvecs":
        np.insert(rows.view(np.int32), 0, rows.shape[1], axis=1).tofile(name)
    elif suffix == ".jsonl":
        Path(name).write_text(json_lines(rows))
    elif suffix == ".csv":
        np.savetxt(name, rows, "%.9g", ",")
    elif suffix == ".hrx":
        run("ingest", "-", "-o", name, stdin=json_lines(rows))
    else:
        pa = request.getfixturevalue("pa")
        pa.parquet.write_table(pa.table({"v": list(rows)}), name, row_group_size=128)
    return name


def test_a_search_on_every_device(device, docs, queries):
    for metric in METRICS:
        found = run(*SEARCH, *PREFIX, "--metric", metric, "--device", device).text
        assert found == exact_output(docs[:, :N], queries[:, :N], metric=metric)


def test_packed_bits(device):
    rows = np.random.default_rng(0).integers(256, size=(300, 48), dtype=np.uint8)
    np.save("docs.npy", rows)
    np.save("queries.npy", rows[:9])
    for width in 5, 32:
        found = run(*SEARCH, "--prefix", width, "--metric", "hamming", "--device", device).text
        assert found == exact_output(rows[:, :width], rows[:9, :width], metric="hamming")


@pytest.mark.parametrize("suffix", ["npy", "fvecs", "jsonl", "csv", "hrx", "parquet"])
def test_every_kind_of_file_as_corpus_and_as_queries(suffix, docs, queries, request):
    docs[:, N:] = docs[:, N:] * 100
    docs[4, N] = np.inf if suffix in ("npy", "fvecs", "parquet") else 0
    corpus = save_as(f"rows.{suffix}", docs, request)
    expected = exact_output(docs[:, :N], queries[:, :N])
    for width in 24, 17, N:
        assert (
            run("batch", corpus, "-q", save_as(f"q.{suffix}", queries[:, :width], request), *PREFIX).text
            == expected
        )
    assert np.array_equal([np.float16(vector) for _, vector in exported(corpus, *PREFIX)], docs[:, :N])
    refused(
        "batch",
        corpus,
        "-q",
        "queries.npy",
        "--prefix",
        25,
        status=1,
        saying=["rows have 24 values, but --prefix is 25"],
    )


@pytest.mark.parametrize(
    "job",
    [
        "batch docs.npy -q queries.npy --dense -o out.npy",
        "batch docs.npy --by row -q rows.txt",
        "query docs.npy -q queries.npy --sketch 4",
        "vote docs.npy -q anchors.jsonl --min-score 0.3",
        "graph docs.npy -k 3",
        "graph docs.npy --dedup --min-score 0.8 --schedule cells=4",
        "graph docs.npy --pairs --min-score 0.5 --against queries.npy",
        "kmeans docs.npy -k 5 --rows 10: -o out.npy",
        "gather docs.npy --all --normalize -o out.npy",
        "ingest docs.npy queries.npy -o out.hrx",
        "ingest docs.npy queries.npy --only-rows rows.txt --dims {} -o out.hrx",
        "index docs.npy -o out.hrxi",
        "index docs.npy --type binary -o out.hrxi",
        "info docs.npy --verify",
        "column fwht docs.npy",
        "column topk docs.npy -k 3",
    ],
)
def test_every_tool_does_what_it_would_with_cut_files(job, docs, queries):
    def outcome(width, *options):
        np.save("docs.npy", docs[:, :width])
        np.save("queries.npy", queries[:, :width])
        anchors = ({"vector": query[:width], "family": str(i)} for i, query in enumerate(queries))
        Path("anchors.jsonl").write_text(json_lines(anchors))
        text = run(*job.format(width).split(), *options).text
        files = {path: path.read_bytes() for path in Path().glob("out.*")}
        for path in files:
            path.unlink()
        return files or text

    write_lines("rows.txt", [3, 4, 200])
    assert outcome(24, "--prefix", 16) == outcome(16) != ""


def test_queries_on_a_pipe_may_have_any_length_from_the_prefix_up(docs, queries):
    lines = json_lines([queries[0], queries[1][:N], queries[2][: N - 1]])
    found = run("query", "docs.npy", *PREFIX, stdin=lines, status=1)
    assert found.text.startswith(exact_output(docs[:, :N], queries[:2, :N]))
    assert "query has 9 values, but the prefix is 10" in found.stderr
    np.save("queries.npy", queries[:, :9])
    refused(*SEARCH, *PREFIX, status=1, saying=["queries.npy: rows have 9 values, but --prefix is 10"])


def test_raw_files_are_described_by_their_whole_width(docs, queries):
    docs.tofile("docs.f16")
    queries.tofile("queries.f32")
    found = run("batch", "docs.f16", "--dims", 24, "-q", "queries.f32", *PREFIX)
    assert found.text == exact_output(docs[:, :N], queries[:, :N])


def test_named_columns_are_lined_up_before_they_are_cut():
    Path("songs.csv").write_text("tempo,energy,mood\n1.5,0.5,9.5\n0.5,1.5,7.5\n")
    Path("q.csv").write_text("mood,energy,tempo\n9.5,1.5,0.5\n")
    run("ingest", "songs.csv", "--prefix", 2, "-o", "short.hrx")
    for corpus in "songs.csv", "short.hrx":
        (answer,) = run("batch", corpus, "-q", "q.csv", "--prefix", 2, "--metric", "l2", "-k", 1).records
        assert answer["hits"] == [{"row": 1, "score": 0}]


@pytest.mark.parametrize("sketch", ["auto", "4", "8"])
def test_the_stored_sketches_of_whole_rows_are_not_used(sketch):
    docs, queries = blobs(5000, 256, 20), blobs(20, 256, 20, seed=1)
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    run("ingest", "docs.npy", "-o", "docs.hrx")
    found = run("batch", "docs.hrx", "-q", "queries.npy", "--prefix", 128, "--sketch", sketch)
    assert found.text == exact_output(docs[:, :128], queries[:, :128])


def test_an_index_serves_only_its_own_width(docs, queries):
    run("ingest", "docs.npy", "-o", "docs.hrx")
    run("index", "docs.hrx", *PREFIX, "-o", "short.hrxi")
    run("index", "docs.hrx", "-o", "whole.hrxi")
    search = ["batch", "docs.hrx", "-q", "queries.npy", "--probes", "all", "--index"]
    assert run(*search, "short.hrxi", *PREFIX).text == exact_output(docs[:, :N], queries[:, :N])
    refused(*search, "whole.hrxi", *PREFIX, status=1, saying=["of 24 values", "the same --prefix"])
    refused(*search, "short.hrxi", status=1, saying=["of 10 values", "the same --prefix"])


@pytest.mark.parametrize("name", ["rows.fvecs", "rows.parquet"])
@pytest.mark.parametrize("device", ["cpu", "emulator32"])
def test_rows_that_exceed_the_budget_are_streamed_with_no_copy(name, device, request):
    docs, queries = gaussian(9000, 160), gaussian(2, 160, seed=1)
    save_as(name, docs, request)
    np.save("queries.npy", queries)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))  # noqa: E731
    options = ["--prefix", 128, "--memory", "4M", "--device", device]
    found = run("batch", name, "-q", "queries.npy", *options, preexec_fn=limit)
    assert found.text == exact_output(docs[:, :128], queries[:, :128])


def test_the_kept_rows_stay_whole(docs):
    docs[9, :N] = docs[2, :N]
    docs[4, N] = np.nan
    os.mkdir("set")
    np.save("set/docs.npy", docs)
    job = ["graph", "set", "--dedup", "--min-score", 0.9999, *PREFIX, "--kept-out"]
    run(*job, "kept")
    assert np.array_equal(np.load("kept/docs.npy"), np.delete(docs, 9, axis=0), equal_nan=True)
    before = contents()
    refused(*job, "kept.jsonl", status=2, saying=["with --prefix", "name a folder"])
    assert contents() == before


def test_parts_of_two_widths_are_not_merged(docs, queries):
    run(*SEARCH, "--rows", "0:100", "-o", "low.jsonl", *PREFIX)
    run(*SEARCH, "--rows", "100:", "-o", "high.jsonl", *PREFIX)
    merged = run("merge", "low.jsonl", "high.jsonl").records
    expected = map(json.loads, exact_output(docs[:, :N], queries[:, :N]).splitlines())
    assert [answer["hits"] for answer in merged] == [answer["hits"] for answer in expected]
    run(*SEARCH, "--rows", "100:", "-o", "high.jsonl")
    refused("merge", "low.jsonl", "high.jsonl", status=1, saying=["high.jsonl"])
