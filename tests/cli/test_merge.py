"""hrxdb-merge prints what one run over all the rows would have."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, json_lines, refused, run, write_lines

CUTS = [0, 1, 70, 70, 133, 200]
RANGES = list(itertools.pairwise(CUTS))
PARTS = [f"part{i}.jsonl" for i in range(len(RANGES))]
SEARCH = ["docs.npy", "--ids", "ids.txt", "-q", "queries.jsonl"]
IDS = [f'"é"/{row % 190}' for row in range(200)]


@pytest.fixture
def rows():
    """Each row has copies beyond the cuts, and every inner product with a query is negative."""
    values = np.tile(np.abs(gaussian(50, 6, 1)), (4, 1))
    np.save("docs.npy", values)
    write_lines("ids.txt", IDS)
    Path("queries.jsonl").write_text(json_lines(-np.abs(gaussian(5, 6, 2, np.float32))))
    return values


def make_parts(*options, tool="batch", status=0):
    for name, (begin, end) in zip(PARTS, RANGES, strict=True):
        run(tool, *options, "--rows", f"{begin}:{end}", "-o", name, status=status)


@pytest.mark.parametrize(
    "options",
    ["-k 7", "-k 300 --metric ip", "-k all --metric l2", "--min-score -0.7", "--metric l2sq --min-score 12"],
)
def test_parts_in_any_order_give_the_bytes_of_one_run(options, rows):
    make_parts(*SEARCH, *options.split())
    merged = run("merge", *reversed(PARTS))
    assert (merged.stdout, merged.stderr) == (run("batch", *SEARCH, *options.split()).stdout, "")


@pytest.mark.parametrize("name", ["jsonl", "tsv", "trec", "npy", "ivecs", "ibin", "bigann"])
def test_a_smaller_k_in_any_format(name, rows):
    make_parts(*SEARCH, "--metric", "l2")
    expected = run("batch", *SEARCH, "--metric", "l2", "-k", 6, "--format", name).stdout
    assert run("merge", *PARTS, "-k", 6, "--format", name).stdout == expected


def test_shards_with_each_query_s_own_rules(rows):
    vector = -rows[3].astype(float)
    queries = [
        {"id": "a", "vector": vector, "k": 25, "exclude_ids": [IDS[3]], "exclude_rows": [53]},
        {"vector": vector, "score_rows": [199, 0, 100, 0], "only_rows": [5, 150]},
        {"vector": vector, "score_ids": [IDS[140], "nobody", IDS[5], IDS[71]], "score_rows": [2]},
        {"vector": vector[:2]},
        {"vector": vector, "k": "all", "max_score": -0.8},
        {"vector": vector},
    ]
    Path("queries.jsonl").write_text(json_lines(queries))
    whole = run("batch", *SEARCH, "-k", 4, status=1).stdout
    make_parts(*SEARCH, status=1)
    assert refused("merge", *PARTS, "-k", 4, status=1, saying=["part0.jsonl:4: query has 2"]).stdout == whole

    shards = [(begin, end) for begin, end in RANGES if begin < end]
    for begin, end in shards:
        np.save("docs.npy", rows[begin:end])
        write_lines("ids.txt", IDS[begin:end])
        run("batch", *SEARCH, "--row-offset", begin, "-o", f"{begin}.jsonl", status=1)
    assert run("merge", *(f"{begin}.jsonl" for begin, _ in shards), "-k", 4, status=1).stdout == whole


def test_one_hit_is_kept_for_each_group(rows):
    write_lines("album.txt", (f"a\\{row % 9}" if row % 7 else "" for row in range(200)))
    write_lines("weight.txt", (row / 8 for row in range(200)))
    columns = ["--column", "album=album.txt", "--column", "weight=weight.txt"]
    run("ingest", "docs.npy", *columns, "-o", "docs.hrx")
    options = ["docs.hrx", "-k", 6, "--group-by", "album", "--show", "weight,album"]
    make_parts(*options, "-q", "queries.jsonl")
    assert run("merge", *PARTS).stdout == run("batch", *options, "-q", "queries.jsonl").stdout


@pytest.mark.parametrize("place", ["exclude", "first"])
def test_parts_of_a_graph(place, rows):
    options = ["docs.npy", "--self", place, "--metric", "ip", "-k", 5]
    make_parts(*options, tool="graph")
    assert run("merge", *PARTS).stdout == run("graph", *options).stdout


def test_parts_must_leave_no_gap_in_the_rows_that_are_asked_for(rows):
    make_parts(*SEARCH)
    for missing, gap in (0, "0:1"), (3, "70:133"), (4, "133:200"):
        refused(
            "merge", *PARTS[:missing], *PARTS[missing + 1 :], status=1, saying=[f"no part has rows {gap}"]
        )
    assert run("merge", *PARTS[1:4], "--rows", "1:133").rows == run("batch", *SEARCH, "--rows", "1:133").rows


def test_parts_of_another_corpus_are_refused(rows):
    make_parts(*SEARCH)
    np.save("docs.npy", rows + 1)
    run("batch", *SEARCH, "--rows", "133:", "-o", PARTS[-1])
    refused("merge", *PARTS, status=1, saying=["part4.jsonl", "corpus"])


def test_a_corpus_may_grow_between_two_parts(rows):
    write_lines("gone.txt", [3])
    options = ["-q", "queries.jsonl", "--exclude-rows", "gone.txt"]
    run("batch", "docs.npy", *options, "--rows", ":", "-o", "old.jsonl")
    run("batch", "docs.npy", "docs.npy", *options, "--rows", "200:", "-o", "new.jsonl")
    assert (
        run("merge", "old.jsonl", "new.jsonl").stdout == run("batch", "docs.npy", "docs.npy", *options).stdout
    )


def test_shards_with_other_conditions_are_refused(rows):
    write_lines("year.txt", range(200))
    run("ingest", "docs.npy", "--column", "year=year.txt", "-o", "docs.hrx")
    for first in 0, 200:
        options = ["--row-offset", first, "--where", f"year < {first}"]
        run("batch", "docs.hrx", "-q", "queries.jsonl", *options, "-o", f"{first}.jsonl")
    assert "--where" in run("merge", "0.jsonl", "200.jsonl", status=1).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rows 90:", "first.jsonl and other.jsonl overlap: both have rows 90:100"),
        ("--rows 100: --metric ip", "the metric is ip, but in first.jsonl:1 it is cosine"),
        ("--rows 100: -k 9", "k is 9, but in first.jsonl:1 it is 10"),
        ("--rows 100: --max-score 0", "query 0 has another vector, rule"),
        ("--rows 100: --query-rows 1:", "the query is 1, but in first.jsonl:1 it is 0"),
        ("--rows 100: --query-rows :4", "first.jsonl:5: query 4 is not in other.jsonl"),
        ("--rows 100: --query-ids names.txt", 'the query\'s id is "a", but in first.jsonl:1 it is none'),
        ("--rows 100: --only-ids ids.txt", "other.jsonl was made with other filters than first.jsonl"),
        ("", 'there is no "part"'),
    ],
)
def test_parts_that_do_not_belong_together_are_refused(options, words, rows):
    write_lines("names.txt", "abcde")
    run("batch", *SEARCH, "--rows", ":100", "-o", "first.jsonl")
    run("batch", *SEARCH, *options.split(), "-o", "other.jsonl")
    refused("merge", "first.jsonl", "other.jsonl", "-o", "all.jsonl", status=1, saying=[words])
    assert not Path("all.jsonl").exists()


def test_other_faults_are_refused(rows):
    make_parts(*SEARCH)
    refused("merge", *PARTS, "-k", 11, status=1, saying=["-k is 11, but the parts were made with 10"])
    refused("merge", *PARTS, "-o", PARTS[0], status=2, saying=["would replace a part"])

    Path("joined.jsonl").write_text(Path(PARTS[0]).read_text() + Path(PARTS[1]).read_text())
    joined = run("merge", "joined.jsonl", "--rows", ":1", status=1)
    assert "joined.jsonl:6: the rows or the metric are not" in joined.stderr
    line = json.loads(Path(PARTS[1]).read_text().splitlines()[0])
    Path("upset.jsonl").write_text(json_lines([line | {"hits": line["hits"][::-1]}]))
    refused("merge", "upset.jsonl", "--rows", "1:70", status=1, saying=["best first"])

    Path("queries.jsonl").write_text(json_lines(gaussian(5, 6, 3, np.float32)))
    run("batch", *SEARCH, "--rows", "133:", "-o", PARTS[-1])
    refused("merge", *PARTS, status=1, saying=["part4.jsonl:1: query 0 has another vector"])


def test_a_group_is_one_whether_a_shard_holds_it_as_an_integer_or_a_float():
    shards = {"a": [0, 1, 10**18, 7], "b": [-0.0, 1.0, 1e18, 7.5]}
    for i, (name, groups) in enumerate(shards.items()):
        lines = json_lines({"vector": [9, 2 * row + i], "g": group} for row, group in enumerate(groups))
        run("ingest", "-", "--keep", "g", "-o", f"{name}.hrx", stdin=lines)
        run("batch", f"{name}.hrx", "--row-offset", 4 * i, "--group-by", "g", "-o", PARTS[i], stdin="[1,0]")
    merged = run("merge", *PARTS[:2])
    assert merged.rows == [[0, 1, 2, 3, 7]]
    assert merged.stdout == run("batch", "a.hrx", "b.hrx", "--group-by", "g", stdin="[1,0]").stdout


def test_k_caps_a_list_that_only_its_bound_left_open(rows):
    queries = [{"vector": rows[0], "min_score": 0}, {"vector": rows[0], "min_score": 0, "k": "all"}]
    Path("queries.jsonl").write_text(json_lines(queries))
    make_parts(*SEARCH)
    for cap in [], ["-k", 3]:
        assert run("merge", *PARTS, *cap).stdout == run("batch", *SEARCH, *cap).stdout


def test_a_query_with_its_own_k_may_be_bad_in_one_shard():
    queries = json_lines([{"like_id": "a", "k": 2}, [1, 0]])
    for i, name in enumerate("ab"):
        Path("shard.jsonl").write_text(json_lines([{"id": name, "vector": [1, i]}]))
        run("batch", "shard.jsonl", "--row-offset", i, "-o", PARTS[i], stdin=queries, status=i)
    bad, good = run("merge", *PARTS[:2], status=1).records
    assert "error" in bad
    assert [hit["id"] for hit in good["hits"]] == ["a", "b"]
