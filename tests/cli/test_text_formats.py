"""Text in, through the tools, at sizes past every buffer; and the forms of output."""

import base64
import csv
import gzip
import io
import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from harness import exact_output, gaussian, json_lines, refused, run, write_lines

ROWS = gaussian(700, 200, seed=3, dtype=np.float32)
IDS = [f"é{row}" for row in range(len(ROWS))]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def joined(separator, row):
    return separator.join(map(str, row))


def batch_line(name, row):
    data = [{"index": 0, "embedding": base64.b64encode(row.tobytes()).decode()}]
    return {"id": "theirs", "custom_id": name, "response": {"body": {"data": data}}}


def named():
    return zip(IDS, ROWS, strict=True)


def printed(row):
    """As NumPy prints an array: with no commas, over many lines."""
    return "[" + "\n ".join(joined(" ", line) for line in row.reshape(-1, 5)) + "]"


WRITERS = {
    "jsonl": lambda: json_lines({"id": name, "embedding": row} for name, row in named()),
    "array": lambda: json.dumps([{"_id": name, "v": row.tolist()} for name, row in named()], indent=1),
    "batch": lambda: json_lines(batch_line(name, row) for name, row in named()),
    "wide": lambda: table([["", *range(200)], *([name, *row] for name, row in named())]),
    "repr": lambda: table([["id", "vector"], *([name, printed(row)] for name, row in named())]),
    "copy": lambda: "".join(f"{name}\t[{joined(',', row)}]\n" for name, row in named()),
    "glove": lambda: "".join(f"{name} {joined(' ', row)}\n" for name, row in named()),
    "word2vec": lambda: b"700 200\n" + b"".join(f"{name} ".encode() + row.tobytes() for name, row in named()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_text_is_a_corpus_ingest_input_and_queries(name):
    content = WRITERS[name]()
    content = content.encode() if isinstance(content, str) else content
    Path("rows").write_bytes(content)

    run("ingest", "-", "--store", "f32", "-o", "rows.hrx", stdin=gzip.compress(content, 1))
    for corpus in ("rows", "rows.hrx"):
        run("gather", corpus, "--all", "-o", "back.npy")
        np.testing.assert_array_equal(np.load("back.npy"), ROWS, strict=True)

    answers = run("batch", "rows.hrx", "-q", "rows", "-k", 1).records
    assert [(answer["query_id"], answer["hits"][0]["id"]) for answer in answers] == [(id, id) for id in IDS]


def test_queries_in_a_file_and_on_stdin_get_the_same_answers(docs, queries):
    lines = [joined(" ", queries[0]), json.dumps(queries[1].tolist()), "[1,", joined(",", queries[2])]
    write_lines("queries", lines)
    piped = run("query", "docs.npy", stdin="\n".join(lines), status=1)
    assert piped.text.startswith(exact_output(docs, queries[:2]))
    assert ["error" in record for record in piped.records] == [False, False, True, False]
    assert run("batch", "docs.npy", "-q", "queries", status=1).text == piped.text


def test_queries_may_be_a_directory_of_shards(docs, queries):
    os.mkdir("shards")
    Path("shards/q2.jsonl").write_text(json_lines(queries[:3]))
    Path("shards/q3.jsonl").write_text("")
    Path("shards/q10.jsonl").write_text(json_lines([*queries[3:], [1]]))
    for tool in ("query", "batch"):
        outcome = run(tool, "docs.npy", "-q", "shards", "-o", "out.jsonl", status=1)
        assert "shards/q10.jsonl:5: query has 1 value" in outcome.stderr
        assert Path("out.jsonl").read_text().startswith(exact_output(docs, queries))


def test_too_few_query_ids_are_refused_before_any_answer(docs, queries):
    Path("queries.jsonl").write_text(json_lines(queries))
    write_lines("ids", "abc")
    search = ["query", "docs.npy", "--query-ids", "ids"]
    assert not refused(*search, "-q", "queries.jsonl", status=1, saying=["3 ids", "has 7"]).stdout
    refused(*search, stdin=json_lines(queries), status=1, saying=["3 ids", "has 7"])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ids_and_row_lists_as_people_save_them(ending, encoding):
    np.save("rows.npy", np.eye(3, dtype=np.float16))
    Path("ids").write_bytes(ending.join(["a", "é", "c", " "]).encode(encoding))
    Path("gone").write_bytes(ending.join(["0", "", "2 "]).encode(encoding))
    found = run("query", "rows.npy", "--ids", "ids", "--exclude-rows", "gone", stdin="0 1 0")
    assert found.records == [{"query": 0, "hits": [{"row": 1, "id": "é", "score": 1}]}]


def test_short_lists_and_bad_queries_in_each_form():
    np.save("rows.npy", np.float16([[0], [2]]))
    search = ["query", "rows.npy", "-k", 3, "--metric", "l2"]

    def output(*options):
        return run(*search, *options, stdin='oops\n{"id":"q","vector":[2]}\n', status=1).stdout

    assert output("--format", "tsv") == b"1\tq\t1\t1\t1\t0\n1\tq\t2\t0\t0\t2\n"
    assert output("--format", "trec") == b"q Q0 1 1 0 hrxdb\nq Q0 0 2 -2 hrxdb\n"
    rows, scores = np.int32([[-1, -1, -1], [1, 0, -1]]), np.float32([[np.nan] * 3, [0, 2, np.nan]])
    header = np.int32([2, 3]).tobytes()
    assert output("--format", "bigann") == header + rows.tobytes() + scores.tobytes()
    output("-o", "rows.ibin", "--scores-out", "scores.fbin")
    assert Path("scores.fbin").read_bytes() == header + scores.tobytes()
    output("-o", "rows.ivecs", "--scores-out", "scores.npy")
    np.testing.assert_array_equal(np.load("scores.npy"), scores, strict=True)


def test_hostile_ids_in_each_form():
    Path("rows.csv").write_bytes(b'id,vector\n"a\tb\\\n\xe9",[1]\n')
    search = ["query", "rows.csv"]
    assert run(*search, stdin="1").records[0]["hits"][0]["id"] == "a\tb\\\n\ufffd"
    assert run(*search, "--format", "tsv", stdin="1").stdout == b"0\t0\t1\t0\ta\\tb\\\\\\n\xe9\t1\n"
    refused(*search, "-o", "run.trec", stdin="1", status=1, saying=["white space", "--format tsv"])
    assert not Path("run.trec").exists()


def test_long_lists_print_whole_and_in_order():
    rows = gaussian(30000, 2, seed=4)
    np.save("rows.npy", rows)
    found = run("batch", "rows.npy", "-k", "all", stdin=json_lines(rows[:2]))
    assert found.text == exact_output(rows, rows[:2], k=len(rows))


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["-o", "out.npy.gz"], "compressed"),
        (["-o", "out.npy", "-k", "all"], "-k must be a number"),
        (["--scores-out", "scores.npy"], "matrix output"),
        (["-o", "out.npy", "--scores-out", "./out.npy"], "the same file"),
        (["-o", "run.trec", "--run-name", "my run"], "one word"),
    ],
)
def test_output_options_that_cannot_be_met(options, saying, docs):
    refused("batch", "docs.npy", *options, status=2, saying=[saying])


def test_exports_never_round(docs):
    wide = docs.astype("<f4")
    expected = {
        "raw": docs.tobytes(),
        "f32": wide.tobytes(),
        "fbin": np.int32(docs.shape).tobytes() + wide.tobytes(),
        "fvecs": np.insert(wide.view("<i4"), 0, docs.shape[1], axis=1).tobytes(),
    }
    for suffix, content in expected.items():
        run("gather", "docs.npy", "--all", "-o", f"out.{suffix}")
        assert Path(f"out.{suffix}").read_bytes() == content
    refused("gather", "out.fbin", "--all", "-o", "out.f16", status=2, saying=["f16 would round"])


def test_a_replaced_file_keeps_its_mode_and_its_link(docs):
    Path("real.jsonl").write_text("old")
    os.chmod("real.jsonl", 0o600)
    os.symlink("real.jsonl", "link.jsonl")
    run("gather", "docs.npy", "-o", "link.jsonl", stdin="0")
    assert json.loads(Path("real.jsonl").read_text())["row"] == 0
    assert stat.S_IMODE(os.stat("real.jsonl").st_mode) == 0o600
    assert sorted(os.listdir()) == ["docs.npy", "link.jsonl", "real.jsonl"]
