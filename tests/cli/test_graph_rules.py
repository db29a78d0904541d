"""hrxdb-graph under filters and ranges, and the forms of its output."""

from pathlib import Path

import numpy as np
import pytest
from graph_oracle import JOBS, Oracle, clustered, graph, in_batches_of, saved
from harness import run, write_lines


@pytest.fixture
def rows():
    return saved(clustered())


def test_rows_that_a_filter_leaves_out_take_no_part(rows):
    write_lines("year.txt", (2000 + row % 5 for row in range(len(rows))))
    write_lines("skip.txt", range(0, len(rows), 7))
    run("ingest", "rows.npy", "--column", "year=year.txt", "-o", "rows.hrx")
    oracle = Oracle(rows, low=0.9, left_out=[row for row in range(len(rows)) if row % 5 == 0 or row % 7 == 0])
    rules = ["rows.hrx", "--min-score", 0.9, "--where", "year > 2000", "--exclude-rows", "skip.txt"]
    for job in JOBS:
        assert run("graph", *rules, job, *in_batches_of(30)).records == oracle.of(job)
    assert run("graph", *rules, "-k", 3, "--self", "first").records == oracle.neighbours(3, first=True)


def test_a_range_of_rows_limits_the_hits(rows):
    part = ["--rows", "50:200", "--min-score", 0.9, *in_batches_of(40)]
    inside = Oracle(rows, low=0.9, left_out=[*range(50), *range(200, len(rows))])
    for job in ("--dedup", "--components"):
        assert graph(job, *part).records == inside.of(job)
    assert graph("--pairs", *part, "--query-rows", "50:200").records == inside.pairs()

    whole = Oracle(rows, low=0.9)
    assert graph("--pairs", *part).records == [pair for pair in whole.pairs() if 50 <= pair["b"] < 200]
    lists = [[hit["row"] for hit in record["hits"]] for record in whole.neighbours(None, first=True)]
    assert graph(*part, "--self", "first").rows == [
        [row for row in hits if 50 <= row < 200] for hits in lists
    ]


@pytest.mark.parametrize("job", ["--pairs", "-k3"])
def test_ranges_of_query_rows_concatenate(job, rows):
    parts = [graph(job, "--min-score", 0.9, "--query-rows", part).text for part in ("0:1", "1:99", "99:999")]
    assert "".join(parts) == graph(job, "--min-score", 0.9).text


def test_the_offset_is_added_to_every_row_number(rows):
    def shifted(record):
        return {key: value if key in ("score", "keep") else value + 1000 for key, value in record.items()}

    oracle = Oracle(rows, low=0.9)
    for job in JOBS:
        found = graph(job, "--min-score", 0.9, "--row-offset", 1000)
        assert found.records == [shifted(record) for record in oracle.of(job)]
    (found,) = graph("-k", 2, "--row-offset", 1000, "--query-rows", "1005:1006").records
    assert found["query"] == 1005
    assert found["hits"] == [shifted(hit) for hit in Oracle(rows).neighbours(2)[5]["hits"]]


@pytest.mark.parametrize("first", [False, True])
def test_the_graph_as_matrices(first, rows):
    graph("-k", 5, "--self", "first" if first else "exclude", "-o", "k.npy", "--scores-out", "scores.npy")
    lists = [
        record["hits"] or [{"row": -1, "score": np.nan}] * 5 for record in Oracle(rows).neighbours(5, first)
    ]
    assert np.load("k.npy").tolist() == [[hit["row"] for hit in hits] for hits in lists]
    scores = np.float32([[hit["score"] for hit in hits] for hits in lists])
    assert np.array_equal(np.load("scores.npy"), scores, equal_nan=True)


def test_ids_and_fields_are_on_the_lines():
    Path("rows.jsonl").write_text(
        '{"id":"a\\"","vector":[1,0],"n":1}\n{"vector":[0,1],"n":2}\n{"id":"c\\t","vector":[2,0]}\n'
    )
    run("ingest", "rows.jsonl", "--keep", "n", "-o", "rows.hrx")

    def lines(*arguments):
        return run("graph", "rows.hrx", "--min-score", 0.5, *arguments).text.splitlines()

    assert lines("--pairs") == [r'{"a":0,"a_id":"a\"","b":2,"b_id":"c\t","score":1}']
    assert lines("--dedup")[1:] == [
        '{"row":1,"keep":true}',
        r'{"row":2,"id":"c\t","keep":false,"twin":0,"twin_id":"a\"","score":1}',
    ]
    assert lines("--components")[2] == r'{"row":2,"id":"c\t","component":0,"component_id":"a\""}'
    assert lines()[0] == r'{"query":0,"query_id":"a\"","hits":[{"row":2,"id":"c\t","score":1}]}'
    assert lines("--pairs", "--show", "n") == [
        r'{"a":0,"a_id":"a\"","a_fields":{"n":1},"b":2,"b_id":"c\t","b_fields":{"n":null},"score":1}'
    ]

    tsv = ["--format", "tsv"]
    assert lines("--pairs", *tsv) == ['0\ta"\t2\tc\\t\t1']
    assert lines("--dedup", *tsv)[1:] == ["1\t\ttrue\t\t\t", '2\tc\\t\tfalse\t0\ta"\t1']
    assert lines("--components", *tsv)[1:] == ["1\t\t1\t", '2\tc\\t\t0\ta"']
    assert lines("--self", "first", *tsv)[:2] == ['0\ta"\t1\t0\ta"\t1', '0\ta"\t2\t2\tc\\t\t1']


def test_rows_that_share_an_id_need_not_be_neighbours(rows):
    names = np.arange(len(rows)) % 4
    write_lines("ids.txt", names)
    oracle = Oracle(rows, low=0.9)
    oracle.close &= names[:, None] != names[None]
    for job in JOBS:
        found = graph(job, "--min-score", 0.9, "--ids", "ids.txt", "--exclude-query-id", *in_batches_of(50))
        without_ids = [{key: r[key] for key in r if not key.endswith("id")} for r in found.records]
        assert without_ids == oracle.of(job)


@pytest.mark.parametrize("first", [False, True])
def test_a_list_holds_one_row_of_each_group(first, rows):
    write_lines("album.txt", (row % 9 for row in range(len(rows))))
    run("ingest", "rows.npy", "--column", "album=album.txt", "-o", "rows.hrx")
    expected = []
    for record in Oracle(rows).neighbours(None, first):
        best = {}
        for hit in record["hits"]:
            best.setdefault(hit["row"] % 9, hit["row"])
        expected.append(list(best.values())[:4])
    found = run(
        "graph", "rows.hrx", "-k", 4, "--group-by", "album", "--self", "first" if first else "exclude"
    )
    assert found.rows == expected


@pytest.mark.parametrize("job", JOBS)
def test_what_an_index_misses_does_not_depend_on_the_batch(job, rows):
    run("index", "rows.npy", "--lists", 16, "-o", "rows.hrxi")
    exact = [job, "--min-score", 0.8]
    search = [*exact, "--index", "rows.hrxi", "--probes", 1, "--rerank", 2]
    assert graph(*search, *in_batches_of(7)).stdout == graph(*search).stdout != graph(*exact).stdout
