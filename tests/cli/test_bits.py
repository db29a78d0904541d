"""--metric hamming and hrxdb-vote, against brute force."""

import numpy as np
import pytest
from harness import (
    assert_memory_under,
    exact_output,
    exact_scores,
    gaussian,
    json_lines,
    refused,
    run,
    run_measured,
    write_lines,
)

HAMMING = ["--metric", "hamming"]


def random_bits(rows, width=12, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (rows, width), np.uint8)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_hamming_search_in_every_kind_of_file(dtype):
    rows, queries = random_bits(500).view(dtype), random_bits(9, seed=1).view(dtype)
    np.save("bits.npy", rows)
    np.save("queries.npy", queries)
    rows.tofile("bits.raw")
    run("ingest", "bits.npy", "-o", "bits.hrx")
    expected = exact_output(rows, queries, metric="hamming")
    raw = ["bits.raw", "--dims", 12, "--dtype", np.dtype(dtype).kind + "8"]
    for corpus in ["bits.npy"], ["bits.hrx"], raw:
        assert run("batch", *corpus, *HAMMING, "-q", "queries.npy").text == expected
    assert run("query", "bits.npy", *HAMMING, stdin=json_lines(queries)).text == expected


def test_hamming_with_a_row_as_the_query_and_every_score():
    rows = random_bits(300)
    np.save("bits.npy", rows)
    near = np.flatnonzero(exact_scores(rows, rows[7:8], "hamming")[0] <= 42)
    found = run("query", "bits.npy", *HAMMING, "--by", "row", "--max-score", 42, stdin="7\n").rows[0]
    assert sorted(found) == [row for row in near if row != 7]
    run("batch", "bits.npy", *HAMMING, "-q", "bits.npy", "--dense", "-o", "scores.npy")
    assert (np.load("scores.npy") == exact_scores(rows, rows, "hamming")).all()


def test_hamming_takes_only_bytes():
    np.save("bits.npy", random_bits(5, 2))
    outcome = run("query", "bits.npy", *HAMMING, stdin="[1,2]\n[1,0.5]\n[-1,2]\n", status=1)
    assert ["hits" in record for record in outcome.records] == [True, False, False]
    assert "query has 0.5 at index 1" in outcome.stderr
    np.save("floats.npy", gaussian(5, 2))
    refused("query", "floats.npy", *HAMMING, status=2, saying=["holds f16", "numpy.packbits"])


def election(metric, count=20):
    """Saves a corpus. Returns anchors that each pass a tenth of its rows, and the families of each row."""
    make = random_bits if metric == "hamming" else lambda count, seed=0: gaussian(count, 12, seed)
    rows, vectors = make(400), make(count, seed=1)
    np.save("docs.npy", rows)
    sign, key = (1, "min_score") if metric in ("cosine", "ip") else (-1, "max_score")
    anchors, voters = [], [set() for _ in rows]
    for number, merits in enumerate(sign * exact_scores(rows, vectors, metric)):
        least = np.sort(merits)[-40]
        anchors.append({"vector": vectors[number], "family": f"f{number % 7}", key: float(sign * least)})
        for row in np.flatnonzero(merits >= least):
            voters[row].add(anchors[-1]["family"])
    return json_lines(anchors), [sorted(families) for families in voters]


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2", "hamming"])
def test_votes_are_those_of_brute_force(metric):
    anchors, voters = election(metric)
    for least in 1, 3:
        outcome = run("vote", "docs.npy", "--metric", metric, "--min-votes", least, stdin=anchors)
        assert outcome.stderr == ""
        assert outcome.records == [
            {"row": row, "votes": len(families), "families": families}
            for row, families in enumerate(voters)
            if len(families) >= least
        ]


def test_filters_ids_and_an_offset():
    anchors, voters = election("cosine")
    write_lines("ids.txt", (f"doc\t{row}" for row in range(400)))
    write_lines("odd.txt", range(1001, 1400, 2))
    options = ["--ids", "ids.txt", "--row-offset", 1000, "--rows", "1100:1300", "--exclude-rows", "odd.txt"]
    assert run("vote", "docs.npy", *options, "--format", "tsv", stdin=anchors).text.splitlines() == [
        "\t".join([str(1000 + row), f"doc\\t{row}", str(len(voters[row])), *voters[row]])
        for row in range(100, 300, 2)
        if voters[row]
    ]


def test_a_row_as_an_anchor_votes_for_itself_and_the_bound_may_be_shared():
    np.save("docs.npy", np.float32([[1, 0], [1, 0.1], [0, 1]]))
    write_lines("ids.txt", "abc")
    anchors = [{"like_id": "a", "family": 7}, {"like_row": 2, "family": 'é"', "min_score": 0.05}]
    assert run(
        "vote", "docs.npy", "--ids", "ids.txt", "--min-score", 0.9, stdin=json_lines(anchors)
    ).records == [
        {"row": 0, "id": "a", "votes": 1, "families": ["7"]},
        {"row": 1, "id": "b", "votes": 2, "families": ["7", 'é"']},
        {"row": 2, "id": "c", "votes": 1, "families": ['é"']},
    ]


@pytest.mark.parametrize(
    ("anchor", "message"),
    [
        ({"family": None}, 'has no "family"'),
        ({"family": ["a"]}, "a string or number is expected"),
        ({"family": "one too many"}, "at most 64"),
        ({"min_score": None, "max_score": 0.5}, 'has no "min_score"'),
        ({"vector": [0, 0]}, "all zeros"),
        ({"vector": [1]}, "has 1 value"),
        ({"k": 3}, 'has "k"'),
    ],
)
def test_a_bad_anchor_is_named_and_nothing_is_counted(anchor, message, tmp_path):
    np.save("docs.npy", gaussian(5, 2))
    good = [{"vector": [1, 0], "family": family, "min_score": -1} for family in range(64)]
    assert [record["votes"] for record in run("vote", "docs.npy", stdin=json_lines(good)).records] == [64] * 5
    outcome = run(
        "vote", "docs.npy", "-o", "votes.jsonl", stdin=json_lines([*good, good[0] | anchor]), status=1
    )
    assert outcome.stderr.startswith("hrxdb-vote: stdin:65: ")
    assert message in outcome.stderr
    assert "1 of the 65 anchors" in outcome.stderr
    assert not (tmp_path / "votes.jsonl").exists()


def test_what_cannot_be_meant_is_said():
    anchors, _ = election("cosine")
    assert "of 7 families" in run("vote", "docs.npy", "--min-votes", 8, stdin=anchors).stderr
    assert run("vote", "docs.npy").text == ""
    refused("vote", "docs.npy", "-k", 3, status=2, saying=["unknown option -k"])
    refused("vote", "docs.npy", "-o", "votes.npy", status=2)
    refused("vote", "docs.npy", *HAMMING, stdin=anchors, status=2, saying=["packed bits"])


def test_loose_bounds_take_no_more_memory():
    rows = random_bits(200_000, 8)
    rows[5] = 0
    np.save("bits.npy", rows)
    # Every row has 200 hits, of which a list would take 640 MB. Only one has the second family's vote too.
    anchors = [{"vector": vector, "family": "all", "max_score": 64} for vector in rows[:200]]
    anchors.append({"vector": rows[5], "family": "one", "max_score": 0})
    options = [*HAMMING, "--min-votes", 2, "--device", "cpu"]
    line, peak_kb = run_measured("vote", "bits.npy", *options, stdin=json_lines(anchors).encode())
    assert line == '{"row":5,"votes":2,"families":["all","one"]}'
    assert_memory_under(peak_kb, 64_000)
