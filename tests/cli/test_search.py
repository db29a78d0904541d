"""What hrxdb-query and hrxdb-batch answer."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import (
    METRICS,
    exact_hits,
    exact_output,
    exact_scores,
    gaussian,
    json_lines,
    refused,
    run,
    write_lines,
)

both_tools = pytest.mark.parametrize("tool", ["query", "batch"])


@both_tools
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_prints_the_exact_bytes(tool, metric, docs, queries):
    expected = exact_output(docs, queries, metric=metric)
    assert run(tool, "docs.npy", "-q", "queries.npy", "--metric", metric).text == expected
    assert run(tool, "docs.npy", "--metric", metric, stdin=json_lines(queries)).text == expected


@both_tools
@pytest.mark.parametrize(("text", "k"), [("1", 1), ("299", 299), ("5000000000", 300), ("all", 300)])
def test_any_k(tool, text, k, docs, queries):
    assert run(tool, "docs.npy", "-q", "queries.npy", "-k", text).text == exact_output(docs, queries, k=k)


def test_the_split_into_files_and_threads_changes_nothing(docs, queries):
    np.save("a.npy", docs[:7])
    docs[7:150].tofile("b.f16")
    np.save("c.npy", docs[150:].astype(np.float32))
    for threads in (1, 3):
        found = run(
            "batch", "a.npy", "b.f16", "c.npy", "--dims", 24, "-q", "queries.npy", "--threads", threads
        )
        assert found.text == exact_output(docs, queries)


@pytest.mark.parametrize("sketch", ["4", "8", "none"])
def test_the_sketch_changes_nothing(sketch, docs, queries):
    assert run("batch", "docs.npy", "-q", "queries.npy", "--sketch", sketch).text == exact_output(
        docs, queries
    )


@both_tools
def test_excluded_rows_leave_the_lists_full(tool, docs, queries):
    best = [hits[0][0] for hits in exact_hits(docs, queries)]
    write_lines("a.txt", [*best, "", *best])
    Path("b.txt").write_bytes(b"\xef\xbb\xbf299\r\n 0")
    found = run(tool, "docs.npy", "-q", "queries.npy", "--exclude-rows", "a.txt", "--exclude-rows", "b.txt")
    assert found.text == exact_output(docs, queries, excluded=[*best, 0, 299])


@pytest.mark.parametrize("line", ["300", "-1", "7.5", "king", "18446744073709551616"])
def test_an_exclusion_that_is_no_row_is_named(line, docs):
    write_lines("skip.txt", [1, line])
    refused("query", "docs.npy", "--exclude-rows", "skip.txt", status=1, saying=["skip.txt:2", line])


@both_tools
def test_fewer_rows_than_k(tool, queries):
    np.save("three.npy", gaussian(3, 24))
    np.save("none.npy", gaussian(0, 24))
    write_lines("all.txt", range(3))
    assert [len(rows) for rows in run(tool, "three.npy", "-q", "queries.npy").rows] == [3] * 7
    assert run(tool, "none.npy", "-q", "queries.npy").rows == [[]] * 7
    assert run(tool, "three.npy", "-q", "queries.npy", "--exclude-rows", "all.txt").rows == [[]] * 7


@both_tools
def test_no_queries_no_output(tool, docs):
    found = run(tool, "docs.npy")
    assert (found.text, found.stderr) == ("", "")


@both_tools
def test_ids_come_back_unchanged(tool):
    ids = ["9007199254740993", "007", "nan", 'say "hi"', "café"]
    np.save("docs.npy", np.eye(5, dtype=np.float16))
    write_lines("ids.txt", ids)
    lines = json_lines({"id": name, "vector": row} for name, row in zip(ids, np.eye(5), strict=True))
    records = run(tool, "docs.npy", "--ids", "ids.txt", "-k", 1, stdin=lines).records
    assert records == [
        {"query": row, "query_id": name, "hits": [{"row": row, "id": name, "score": 1}]}
        for row, name in enumerate(ids)
    ]


def test_the_wrong_type_is_caught_by_the_id_count(queries):
    gaussian(50, 24, dtype=np.float32).tofile("docs.raw")
    write_lines("ids.txt", range(50))
    search = ["docs.raw", "--dims", 24, "--ids", "ids.txt", "-q", "queries.npy"]
    refused("query", *search, "--dtype", "f16", status=1, saying=["ids.txt", "50", "100"])
    run("query", *search, "--dtype", "f32")


def test_query_options_pick_the_fields_type_and_ids(docs, queries):
    names = [f"q{number}" for number in range(7)]
    write_lines("names.txt", names)
    queries.tofile("queries.raw")
    Path("two.jsonl").write_text(
        json_lines({"id": "no", "name": n, "a": -q, "b": q} for n, q in zip(names, queries, strict=True))
    )
    raw = run("batch", "docs.npy", "-q", "queries.raw", "--query-dtype", "f32", "--query-ids", "names.txt")
    fields = run("batch", "docs.npy", "-q", "two.jsonl", "--query-field", "b", "--query-id-field", "name")
    assert raw.text == fields.text
    assert [record["query_id"] for record in raw.records] == names
    assert raw.rows == run("batch", "docs.npy", "-q", "queries.npy").rows


@both_tools
def test_a_bad_row_is_named_or_skipped(tool, docs, queries):
    damaged = docs.copy()
    damaged[7, 3] = np.nan
    np.save("docs.npy", damaged)
    search = ["docs.npy", "-q", "queries.npy", "-k", "all"]
    assert refused(tool, *search, status=1, saying=["docs.npy", "row 7", "--skip-bad"]).text == ""
    skipped = run(tool, *search, "--skip-bad")
    assert skipped.text == exact_output(docs, queries, k=300, excluded=[7])
    assert skipped.stderr.count("warning") == 1
    assert run(tool, *search, "--skip-bad", "--quiet").stderr == ""


@both_tools
@pytest.mark.parametrize(
    "bad", [json.dumps([0] * 24), "[1,2,3]", '{"vector": [1,2', json.dumps([np.nan] * 24)]
)
def test_a_bad_query_spares_the_others(tool, bad, docs, queries):
    found = run(
        tool, "docs.npy", stdin=json_lines(queries[:1]) + bad + "\n" + json_lines(queries[2:]), status=1
    )
    lines, expected = found.text.splitlines(), exact_output(docs, queries).splitlines()
    assert lines[:1] + lines[2:] == expected[:1] + expected[2:]
    assert list(found.records[1]) == ["query", "error"]
    assert found.stderr.startswith(f"hrxdb-{tool}: stdin:2: ")


def test_a_hint_is_given_once(docs):
    lines = run("query", "docs.npy", stdin="[1,2]\n" * 3, status=1).stderr.splitlines()
    assert [line.split(":")[0] for line in lines] == ["hrxdb-query", "hint", "hrxdb-query", "hrxdb-query"]


@pytest.mark.parametrize("metric", METRICS)
def test_dense_holds_every_score(metric, docs, queries):
    write_lines("skip.txt", [5])
    run(
        "batch",
        "docs.npy",
        "-q",
        "queries.npy",
        "--metric",
        metric,
        "--exclude-rows",
        "skip.txt",
        "--dense",
        "-o",
        "all.npy",
    )
    expected = exact_scores(docs, queries, metric)
    expected[:, 5] = np.nan
    np.testing.assert_array_equal(np.load("all.npy"), expected, strict=True)


def test_every_output_format_holds_the_same_hits(docs, queries):
    search = ["batch", "docs.npy", "-q", "queries.npy", "-k", 4]
    hits = np.array(exact_hits(docs, queries, k=4))
    rows, scores = hits[..., 0].astype(np.int64), hits[..., 1].astype(np.float32)

    run(*search, "-o", "rows.npy", "--scores-out", "scores.npy")
    np.testing.assert_array_equal(np.load("rows.npy"), rows, strict=True)
    np.testing.assert_array_equal(np.load("scores.npy"), scores, strict=True)

    header, table = np.int32([7, 4]).tobytes(), rows.astype(np.int32)
    assert run(*search, "--format", "ibin").stdout == header + table.tobytes()
    assert run(*search, "--format", "bigann").stdout == header + table.tobytes() + scores.tobytes()
    assert run(*search, "--format", "ivecs").stdout == np.insert(table, 0, 4, axis=1).tobytes()

    tsv = np.loadtxt(run(*search, "--format", "tsv").text.splitlines(), np.float32)
    np.testing.assert_array_equal(tsv[:, [3, 5]], hits.reshape(-1, 2))

    run(*search, "-o", "run.trec", "--run-name", "mine")
    trec = np.loadtxt("run.trec", str)
    np.testing.assert_array_equal(trec[:, [2, 4]].astype(np.float32), hits.reshape(-1, 2))
    assert set(trec[:, 5]) == {"mine"}


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_ir_measures_ranks_a_trec_run_as_it_was_written(metric, docs, queries):
    ir_measures = pytest.importorskip("ir_measures")
    write_lines("ids.txt", (f"doc{row}" for row in range(len(docs))))
    run("batch", "docs.npy", "--ids", "ids.txt", "-q", "queries.npy", "--metric", metric, "-o", "run.trec")
    # Only query n's hit at rank n + 1 is relevant. The tool goes by the scores, not by the ranks.
    lists = exact_hits(docs, queries, metric=metric)
    relevant = {str(query): {f"doc{hits[query][0]}": 1} for query, hits in enumerate(lists)}
    measured = ir_measures.iter_calc([ir_measures.RR], relevant, ir_measures.read_trec_run("run.trec"))
    expected = {str(query): 1 / (query + 1) for query in range(len(queries))}
    assert {each.query_id: each.value for each in measured} == pytest.approx(expected)


@both_tools
def test_stats_are_one_json_line_on_stderr(tool, docs, queries):
    found = run(tool, "docs.npy", "-q", "queries.npy", "--stats", "--device", "cpu")
    assert found.text == exact_output(docs, queries)
    stats = json.loads(found.stderr)
    assert (stats["device"], stats["rows"], stats["dims"], stats["queries"]) == ("cpu", 300, 24, 7)
    assert stats["rows_rescored"] >= 70
    assert stats["kernel"]
    assert stats["bytes"]
    assert {"open_corpus", "read_queries", "write_results", "total"} < set(stats["seconds"])
