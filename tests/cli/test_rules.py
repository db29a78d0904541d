"""Bounds, filters, groups, each query's own rules, and the options that cut a job into parts."""

import io
import os
import re
from pathlib import Path

import numpy as np
import pytest
from harness import (
    exact_hits,
    exact_output,
    exact_scores,
    gaussian,
    json_lines,
    refused,
    run,
    write_lines,
)

IDS = [f"d{row % 200}" for row in range(300)]  # Rows 0 to 99 share theirs with rows 200 to 299.
NAMED = ("docs.npy", "--ids", "ids.txt")
QUERIES = ("-q", "queries.npy")


@pytest.fixture
def ranked(docs, queries):
    """For each query, all rows, best first. Also writes ids.txt."""
    write_lines("ids.txt", IDS)
    return [[row for row, _ in hits] for hits in exact_hits(docs, queries, k=300)]


def both(*args, **options):
    """What hrxdb-query prints, which hrxdb-batch must print too."""
    outcome = run("query", *args, **options)
    assert run("batch", *args, **options).stdout == outcome.stdout
    return outcome


def best(order, passes, k=10):
    return [row for row in order if passes(row)][:k]


@pytest.mark.parametrize(("metric", "worse", "better"), [("ip", "min", "max"), ("l2", "max", "min")])
def test_bounds_are_inclusive_and_the_worse_one_lifts_the_cap(docs, queries, metric, worse, better):
    rows, scores = zip(*exact_hits(docs, queries, k=300, metric=metric)[0], strict=True)
    floor, ceiling = (f"--{worse}-score", scores[250]), (f"--{better}-score", scores[4])

    def first_list(*args):
        return tuple(both("docs.npy", *QUERIES, "--metric", metric, *args).rows[0])

    assert first_list(*floor) == rows[:251]
    assert first_list(*floor, "-k", 20) == rows[:20]
    assert first_list(*ceiling) == rows[4:14]
    assert first_list(*floor, *ceiling) == rows[4:251]


def test_a_query_has_its_own_k_bounds_and_lists(docs, queries, ranked):
    order, scores = ranked[0], exact_scores(docs, queries, "cosine")[0]
    top_ids = [IDS[row] for row in order[:5]]
    cases = [
        ({}, order[:10]),
        ({"k": 3, "only_rows": None}, order[:3]),
        ({"k": "all"}, order),
        ({"min_score": float(scores[order[40]])}, order[:41]),
        ({"k": 2.0, "exclude_rows": [float(order[0])]}, order[1:3]),
        ({"max_score": float(scores[order[40]])}, order[40:50]),
        ({"exclude_rows": order[:150]}, order[150:160]),
        ({"exclude_ids": top_ids}, best(order, lambda r: IDS[r] not in top_ids)),
        ({"only_rows": [5, 299, 5]}, best(order, {5, 299}.__contains__)),
        ({"only_rows": []}, []),
        ({"only_ids": "d7"}, best(order, {7, 207}.__contains__)),
        ({"only_ids": ["d7", "d8"], "only_rows": [8, 9]}, [8]),
    ]
    outcome = both(*NAMED, stdin=json_lines({"vector": queries[0]} | keys for keys, _ in cases))
    assert outcome.rows == [rows for _, rows in cases]
    assert "unknown key" not in outcome.stderr

    capped = json_lines([{"vector": queries[0], "min_score": -1}])
    assert both("docs.npy", "-k", 4, stdin=capped).rows == [order[:4]]


def test_rows_are_scored_whatever_their_rank(docs, queries, ranked):
    query = json_lines([{"vector": queries[0], "score_rows": [9, 3], "score_ids": ["d1", "gone"]}])
    outcome = both(*NAMED, "--min-score", 1, stdin=query)
    [record] = outcome.records
    scores = exact_scores(docs, queries, "cosine")[0]
    assert record["hits"] == []
    assert [(hit["row"], hit["id"], np.float32(hit["score"])) for hit in record["scored"]] == [
        (row, IDS[row], scores[row]) for row in (9, 3, 1, 201)
    ]
    assert 'stdin:1: no row has the id "gone"' in outcome.stderr
    assert "only jsonl" in run("query", *NAMED, "--format", "tsv", stdin=query).stderr


def test_numbers_in_lists_keep_all_their_digits(docs, queries):
    write_lines("ids.txt", range(2**53, 2**53 + 300))
    lists = [{"only_rows": [2**40 + 7]}, {"only_ids": [2**53 + 1, str(2**53 + 1)]}]
    lines = json_lines({"vector": queries[0]} | keys for keys in lists)
    assert both(*NAMED, "--row-offset", 2**40, stdin=lines).rows == [[2**40 + 7], [2**40 + 1]]


def test_a_corpus_row_is_a_query_that_leaves_itself_out(docs, ranked):
    expected = [[row for row, _ in exact_hits(docs, docs[[7]], excluded=[7])[0]]]
    write_lines("like.jsonl", ['{"like_id":"d7","exclude_rows":[7]}'])
    assert both(*NAMED, "-q", "like.jsonl").rows == expected
    assert both(*NAMED, stdin='{"like_row":7}\n').rows == expected
    for by, name in [("row", "7"), ("id", "d7")]:
        outcome = both(*NAMED, "--by", by, stdin=f"\n{name}\r\n")
        assert (outcome.rows, outcome.records[0]["query_id"]) == (expected, "d7")

    [rows] = both(*NAMED, "--by", "id", "--exclude-query-id", "-k", "all", stdin="d7\n").rows
    assert set(range(300)) - set(rows) == {7, 207}


def test_a_query_id_from_a_file_is_excluded(ranked):
    own = [IDS[order[0]] for order in ranked[:-1]] + [""]
    write_lines("own.txt", own)
    outcome = both(*NAMED, *QUERIES, "--query-ids", "own.txt", "--exclude-query-id")
    assert outcome.rows == [best(ranked[i], lambda row, i=i: IDS[row] != own[i]) for i in range(7)]
    assert "has no id" in both(*NAMED, *QUERIES, "--exclude-query-id", status=None).stderr


def test_a_bad_key_spoils_only_its_query(queries, ranked):
    cases = [
        ({"k": 0}, "has 0 as its k"),
        ({"k": [3]}, "has [...] as its k"),
        ({"min_score": "high"}, 'has "high" as its min_score'),
        ({"min_score": 0.9, "max_score": 0.1}, "0.9 as its min_score and 0.1 as its max_score"),
        ({"max_score": float("nan")}, "has NaN as its max_score"),
        ({"exclude_rows": [1, 300]}, "names row 300"),
        ({"score_rows": [-1]}, '"-1" where a row number'),
        ({"only_rows": [1.5]}, '"1.5" where a row number'),
        ({"only_ids": ["a", None]}, "has null in its only_ids"),
        ({"exclude_ids": {}}, "a list is expected"),
        ({"like_row": 1}, "both a vector and a row"),
        ({"vector": None, "like_id": "gone"}, 'no row has the id "gone"'),
        ({"vector": None, "like_id": "d1", "like_row": 1}, "more than one row"),
    ]
    lines = json_lines({"vector": queries[0]} | keys for keys, _ in [*cases, ({}, "")])
    *bad, good = both(*NAMED, stdin=lines, status=1).records
    for record, (_, words) in zip(bad, cases, strict=True):
        assert words in record["error"]
    assert [hit["row"] for hit in good["hits"]] == ranked[0][:10]


def test_lists_in_files_all_apply(ranked):
    write_lines("even.txt", range(0, 300, 2))
    write_lines("odd.txt", [1, 1, 3])
    write_lines("some.txt", ["gone", "", *IDS[:150], "lost"])
    write_lines("not.txt", IDS[40:60])
    lists = ["--only-rows", "even.txt", "--only-rows", "odd.txt", "--only-ids", "some.txt"]
    outcome = both(*NAMED, *QUERIES, *lists, "--exclude-ids", "not.txt", "-k", "all")
    allowed = {r for r in [*range(0, 300, 2), 1, 3] if r % 200 < 150 and not 40 <= r % 200 < 60}
    assert outcome.rows == [best(order, allowed.__contains__, 300) for order in ranked]
    assert 'some.txt: 2 ids are not in docs.npy; the first is "gone"' in outcome.stderr
    assert both("docs.npy", *QUERIES, "--only-rows", os.devnull).rows == [[]] * 7


def test_where_group_by_and_show(ranked):
    albums = ["best" if row in ranked[0][:200] else f"album {row % 20}" for row in range(300)]
    write_lines("album.txt", albums)
    write_lines("year.txt", [2000 + row % 30 for row in range(300)])
    run("ingest", "docs.npy", "--column", "album=album.txt", "--column", "year=year.txt", "-o", "docs.hrx")
    where = ["--where", "year >= 2005", "--where", "year != 2020"]
    outcome = both("docs.hrx", *QUERIES, *where, "--group-by", "album", "--show", "year,album")

    for order, record in zip(ranked, outcome.records, strict=True):
        firsts = {}
        for row in best(order, lambda row: row % 30 >= 5 and row % 30 != 20, 300):
            firsts.setdefault(albums[row], row)
        assert [(hit["group"], hit["row"]) for hit in record["hits"]] == list(firsts.items())[:10]
        for hit in record["hits"]:
            assert hit["fields"] == {"year": 2000 + hit["row"] % 30, "album": hit["group"]}


def test_some_rows_keep_their_numbers_and_a_shard_takes_them_from_an_offset(docs, queries, ranked):
    np.save("shard.npy", docs[100:220])
    write_lines("not.txt", range(0, 300, 3))
    own = [{"exclude_rows": [1, 101, 250], "score_rows": [99, 100, 220]}, {"k": "all"}, {"k": 0}]
    lines = json_lines({"vector": queries[0]} | keys for keys in own)
    part = both("docs.npy", "--rows", "100:220", "--exclude-rows", "not.txt", stdin=lines, status=1)
    shard = both("shard.npy", "--row-offset", 100, "--exclude-rows", "not.txt", stdin=lines, status=1)
    assert shard.text == re.sub(r'"of":300,"first":"\w{8}","corpus":"\w{8}","filter":"\w{8}",', "", part.text)

    first, second, _ = part.records
    assert [hit["row"] for hit in first["hits"]] == best(ranked[0], lambda r: 101 < r < 220 and r % 3)
    assert [hit["score"] is None for hit in first["scored"]] == [True, False, True]
    assert ',"part":{"rows":[100,220],"metric":"cosine","k":10,"check":"' in shard.text.splitlines()[2]
    assert second["part"]["k"] == "all"

    late = ["shard.npy", *QUERIES, "--row-offset", 100, "--rows", "200:1K"]
    expected = [best(order, range(200, 220).__contains__) for order in ranked]
    assert both(*late).records[0]["part"]["rows"] == [200, 220]
    assert np.load(io.BytesIO(both(*late, "--format", "npy").stdout)).tolist() == expected
    assert both(*late, "--format", "tsv").text.split()[3:5] == [str(expected[0][0])] * 2
    assert both("docs.npy", *QUERIES, "--rows", "400:").rows == [[]] * 7


@pytest.mark.parametrize("source", ["queries.npy", "queries.jsonl", "shards", "-"])
def test_runs_over_ranges_of_queries_concatenate(queries, ranked, source):
    lines = json_lines({"vector": query, "k": 1 + i} for i, query in enumerate(queries))
    Path("queries.jsonl").write_text(lines)
    Path("shards").mkdir()
    for i, shard in enumerate(np.array_split(queries, 3)):
        np.save(f"shards/{i}.npy", shard)
    write_lines("names.txt", "abcdefg")

    def output(*args):
        return both("docs.npy", "-q", source, "--query-ids", "names.txt", *args, stdin=lines).text

    parts = [output("--query-rows", numbers) for numbers in (":1", "1:1", "1:4", "4:6", "6:99", "99:")]
    assert [part.count("\n") for part in parts] == [1, 0, 3, 2, 1, 0]
    assert "".join(parts) == output()


def test_dense_scores_are_blank_outside_the_rules(docs, queries):
    lines = json_lines([{"vector": queries[0], "exclude_rows": [11, 12, 13, 14]}])
    run("batch", "docs.npy", "--dense", "--rows", "10:50", "--min-score", 0, "-o", "out.npy", stdin=lines)
    expected = exact_scores(docs, queries[:1], "cosine")
    expected[:, [*range(10), 11, 12, 13, 14, *range(50, 300)]] = np.nan
    expected[expected < 0] = np.nan
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_a_matrix_keeps_its_width_and_drops_no_hit(queries, ranked):
    lines = json_lines([{"vector": queries[0], "k": 1}, {"vector": queries[1], "k": 3}])
    run("batch", "docs.npy", "-k", 3, "-o", "out.npy", stdin=lines)
    refused(
        "batch", "docs.npy", "-k", 2, "-o", "out.npy", stdin=lines, status=1, saying=["query 1 has more hits"]
    )
    assert np.load("out.npy").tolist() == [[ranked[0][0], -1, -1], ranked[1][:3]]


def test_a_list_is_merged_from_ranges_under_a_small_budget():
    rows, queries = gaussian(5000, 3, seed=1), gaussian(2, 3, seed=2)
    np.save("docs.npy", rows)
    np.save("queries.npy", queries)
    outcome = both("docs.npy", *QUERIES, "-k", "all", "--metric", "ip", "--memory", "2M", "--device", "cpu")
    assert outcome.text == exact_output(rows, queries, k=5000, metric="ip")


def test_a_list_goes_on_across_pages():
    count = 2_100_000  # More than a page holds.
    np.save("docs.npy", np.arange(count, dtype=np.float32).reshape(-1, 1))
    np.save("queries.npy", np.float32([[1], [-1]]))
    search = ["docs.npy", *QUERIES, "--metric", "ip", "--device", "cpu"]

    run("batch", *search, "-k", count + 1, "-o", "out.ibin")
    falling, rising = np.fromfile("out.ibin", np.int32, offset=8).reshape(2, -1)
    assert (falling == np.arange(count - 1, -2, -1)).all()
    assert (rising == np.append(np.arange(count), -1)).all()

    text = run("query", *search, "--query-rows", ":1", "--min-score", 0).stdout
    assert text.count(b"},{") == count - 1
    assert text.index(b"]") == len(text) - 3
    assert text.rindex(b'{"query"') == 0
    lines = run("batch", *search, "--query-rows", ":1", "-k", "all", "--format", "tsv").stdout
    assert lines.endswith(f"\n0\t0\t{count}\t0\t0\t0\n".encode())


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--min-score", "nan"], "a number"),
        (["--min-score", 1, "--max-score", -0.5], "no row can match"),
        (["--min-score", 0, "-o", "out.npy"], "give -k N"),
        (["--rows", "5:2"], "a rising range"),
        (["--query-rows", 5], "a rising range"),
        (["--by", "id"], "--by id needs ids"),
        (["--by", "row", "--query-format", "csv"], "does not go with --by"),
        (["--exclude-query-id"], "needs ids"),
        (["--only-ids", "-"], "stdin"),
        (["--show", "year", "--format", "trec"], "jsonl"),
        (["--group-by", "album"], "album"),
        (["--dense", "--group-by", "album"], "does not go with --dense"),
    ],
)
def test_mistakes_in_the_options_are_refused(docs, args, words):
    refused("batch", "docs.npy", *args, status=2, saying=[words])
