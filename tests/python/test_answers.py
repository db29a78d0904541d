"""The module's answers are the tools', bit for bit."""

import json
import pickle
from pathlib import Path

import hrxdb
import numpy as np
import pytest
from harness import BIN, METRICS, needs, run, write_lines


def flags(options):
    for name, value in options.items():
        yield "-k" if name == "k" else "--" + name.replace("_", "-")
        if value is not True:
            yield f"{value.start}:{value.stop}" if isinstance(value, range) else value


def assert_same_hits(hits, outcome):
    lists = {record["query"]: record["hits"] for record in outcome.records}
    assert any(lists.values())
    for query, (scores, rows, count) in enumerate(zip(*hits, hits.counts, strict=True)):
        expected = lists.get(query, [])
        assert count == len(expected)
        assert rows[:count].tolist() == [hit["row"] for hit in expected]
        assert scores[:count].tobytes() == np.float32([hit["score"] for hit in expected]).tobytes()
        assert (rows[count:] == -1).all()
        assert np.isnan(scores[count:]).all()


def column(outcome, key, missing=-1):
    return [missing if record.get(key) is None else record[key] for record in outcome.records]


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": metric} for metric in METRICS),
        {"k": 700},
        {"k": "all"},
        {"min_score": 0.6},
        {"min_score": 0.6, "k": 15},
        {"metric": "l2", "max_score": 4.5},
        {"rows": range(100, 105)},
        {"skip": 3, "k": 4},
        {"prefix": 7},
        {"prefix": 7, "skip": 1},
        {"device": "emulator32", "sketch": 8},
        {"memory": "1M", "threads": 1},
    ],
    ids=str,
)
def test_search(x, q, options):
    if options.get("device") == "emulator32" and not any(BIN.parent.glob("lib/hrxdb/emulator32.so")):
        pytest.skip("the emulator is never installed")
    expected = run("batch", "x.npy", "-q", "q.npy", *flags(options))
    assert_same_hits(hrxdb.search(x, q, **options), expected)
    assert_same_hits(hrxdb.search("x.npy", Path("q.npy"), **options), expected)


def test_the_shapes(x, q):
    scores, rows = hrxdb.search(x, q, k=700)
    assert (scores.shape, scores.dtype, rows.shape, rows.dtype) == ((9, 700), np.float32, (9, 700), np.int64)
    assert np.array_equal(hrxdb.search(x, q[3], k=700).rows, rows[3])
    assert hrxdb.search(x, q[:0]).rows.shape == (0, 10)
    assert hrxdb.search(x[:0], q, k=2).rows.tolist() == [[-1, -1]] * 9


def test_packed_bits(x, q):
    np.save("bits.npy", np.packbits(x > 0, axis=1))
    np.save("asked.npy", np.packbits(q > 0, axis=1))
    hits = hrxdb.search(np.load("bits.npy"), np.load("asked.npy"), metric="hamming")
    assert_same_hits(hits, run("batch", "bits.npy", "-q", "asked.npy", "--metric", "hamming"))


def test_one_corpus_under_changing_rules(table, q):
    docs = hrxdb.Corpus(table)
    write_lines("rows.txt", range(0, 600, 2))
    write_lines("ids.txt", [f"doc-{row}" for row in range(40)])
    for options in [
        {"where": "lang = 'en'"},
        {"where": "lang = 'en'", "metric": "l2"},
        {"where": "lang = 'en'", "only_rows": "rows.txt"},
        {"where": "lang = 'en'", "group_by": "day"},
        {"where": "'b' in tags and day > '2024-01-20'"},
        {"exclude_ids": "ids.txt"},
        {},
    ]:
        assert_same_hits(
            docs.search(q, **options), run("batch", "docs.parquet", "-q", "q.npy", *flags(options))
        )
    for keyword, values, file in [
        ("only_rows", range(0, 600, 2), "rows.txt"),
        ("exclude_rows", np.arange(600) % 2 == 0, "rows.txt"),
        ("only_ids", table["id"][:40], "ids.txt"),
        ("exclude_ids", {f"doc-{row}" for row in range(40)}, "ids.txt"),
    ]:
        assert np.array_equal(
            docs.search(q, **{keyword: values}).rows, docs.search(q, **{keyword: file}).rows
        )
    assert not docs.search(q, only_rows=[]).counts.any()


def test_hard_negatives(x, q):
    positives = hrxdb.search(x, q, k=3).rows[:, 1:]
    lines = [
        json.dumps({"vector": v.tolist(), "positive_rows": p.tolist()})
        for v, p in zip(q, positives, strict=True)
    ]
    expected = run("batch", "x.npy", "--relative-margin", 0.05, stdin="\n".join(lines))
    assert_same_hits(hrxdb.search(x, q, positive_rows=positives, relative_margin=0.05), expected)


def test_a_table_of_hits(table):
    import pyarrow as pa

    show = "lang,day,score,tags"
    run("batch", "docs.parquet", "-q", "docs.parquet", "--min-score", 0.8, "--show", show, "-o", "hits.arrow")
    expected = pa.ipc.open_file("hits.arrow").read_all()
    hits = hrxdb.search(table, table, min_score=0.8)
    assert hits.to_arrow(show.split(",")).equals(expected)
    assert pa.table(hits).equals(expected.select(range(6)))
    assert hits.ids[:, 0].tolist() == table["id"].to_pylist()


@pytest.mark.parametrize(
    "options", [{"k": 15}, {"self": "first", "metric": "l2"}, {"rows": range(20, 90)}], ids=str
)
def test_graph(x, options):
    assert_same_hits(hrxdb.graph(x, **options), run("graph", "x.npy", *flags(options)))


def test_pairs_duplicates_and_components(x):
    np.save("old.npy", x[::50])
    for against in [{}, {"against": "old.npy"}]:
        expected = run("graph", "x.npy", "--pairs", "--min-score", 0.8, *flags(against))
        a, b, score = hrxdb.pairs(x, min_score=0.8, **against)
        assert len(a) > 10
        assert (a.tolist(), b.tolist()) == (column(expected, "a"), column(expected, "b"))
        assert np.array_equal(score, np.float32(column(expected, "score")))

        expected = run("graph", "x.npy", "--dedup", "--min-score", 0.8, *flags(against))
        found = hrxdb.dedup(x, min_score=0.8, **against)
        assert (found.keep.tolist(), found.twin.tolist()) == (
            column(expected, "keep"),
            column(expected, "twin"),
        )
        assert np.array_equal(found.score, np.float32(column(expected, "score", np.nan)), equal_nan=True)
        assert found.against.tolist() == column(expected, "against", False)
    expected = run("graph", "x.npy", "--components", "--min-score", 0.8, "--rows", "0:500")
    assert (
        hrxdb.components(x, min_score=0.8, rows=(0, 500)).tolist()
        == column(expected, "component") + [-1] * 100
    )


@pytest.mark.parametrize("options", [{}, {"k": 2, "min_margin": 1.02, "prefix": 16}], ids=str)
def test_match(x, q, options):
    expected = run("graph", "x.npy", "--against", "q.npy", "--match", *flags(options))
    assert expected.records
    for key, found in hrxdb.match(x, q, **options)._asdict().items():
        assert np.array_equal(found, np.array(column(expected, key), found.dtype))


def test_the_kept_rows_of_a_table(table):
    import pyarrow.parquet as pq

    keep = hrxdb.dedup(table, min_score=0.8, prefer="score:desc", kept_out="kept.parquet").keep
    assert keep.tolist() == column(
        run("graph", "docs.parquet", "--dedup", "--min-score", 0.8, "--prefer", "score:desc"), "keep"
    )
    assert pq.read_table("kept.parquet")["id"] == table.filter(keep)["id"]


def test_kmeans(x):
    options = {"k": 12, "metric": "cosine", "seed": 3, "rounds": 4, "rows": range(0, 500)}
    run("kmeans", "x.npy", *flags(options), "-o", "c.npy", "--labels-out", "l.npy")
    centroids, labels = hrxdb.kmeans(x, **options)
    assert centroids.tobytes() == np.load("c.npy").tobytes()
    assert np.array_equal(labels, np.load("l.npy"))


def test_an_index_and_its_recall(x):
    docs = hrxdb.Corpus(x)
    for lists in [30, 8]:  # The second replaces the file, which the corpus must notice.
        (expected,) = run("index", "x.npy", "-o", "tool.hrxi", "--lists", lists).records
        built = docs.build_index("own.hrxi", lists=lists)
        assert built == pytest.approx({key: expected[key] for key in expected if key != "seconds"}, abs=1e-3)
        assert Path("own.hrxi").read_bytes() == Path("tool.hrxi").read_bytes()
        for options in [{"probes": 1, "k": 40}, {"probes": 3, "k": 40}, {"recall": 0.8}]:
            hits = docs.search(x, index="own.hrxi", **options)
            assert_same_hits(
                hits, run("batch", "x.npy", "-q", "x.npy", "--index", "own.hrxi", *flags(options))
            )
        assert hits.recall.recall >= 0.8
    assert_same_hits(docs.search(x, k=40), run("batch", "x.npy", "-q", "x.npy", "-k", 40))


def test_ingest(x, table):
    for source, file, options in [
        (x, "x.npy", {"normalize": True}),
        (table, "docs.parquet", {"keep": "lang"}),
    ]:
        (expected,) = run("ingest", file, "-o", "tool.hrx", *flags(options)).records
        for given in [source, file]:
            summary = hrxdb.ingest(given, "own.hrx", **options)
            assert Path("own.hrx").read_bytes() == Path("tool.hrx").read_bytes()
            assert (summary["rows"], summary["columns"]) == (expected["rows"], expected["columns"])
    hrxdb.ingest(x[:2], "own.hrx", ids=[7, 8], columns={"year": [1999, None]})
    assert hrxdb.search("own.hrx", x[1], where="year < 2000").ids[:2].tolist() == ["7", None]


def test_evaluate(x, q):
    run("batch", "x.npy", "-q", "q.npy", "-o", "truth.jsonl")
    run("batch", "x.npy", "-q", "q.npy", "--metric", "l2", "-o", "other.jsonl")
    run("batch", "x.npy", "-q", "q.npy", "--metric", "l2", "-o", "other.npy")
    (expected,) = run("eval", "other.npy", "--truth", "truth.jsonl").records
    assert 0 < expected["recall"] < 1
    assert (
        hrxdb.evaluate(hrxdb.search(x, q, metric="l2").rows, hrxdb.search(x, q))["recall"]
        == expected["recall"]
    )

    hits = hrxdb.search(x, q, ids=[f"d{row}" for row in range(600)], query_ids=list("abcdefghi"))
    write_lines("qrels.txt", [f"a 0 {hits.ids[0, 1]} 1", f"b 0 {hits.ids[1, 3]} 1"])
    assert hrxdb.evaluate(hits, qrels="qrels.txt")["mrr"] == (1 / 2 + 1 / 4) / 2


def test_pickles(x, q):
    for source in [x, "x.npy"]:
        hits = pickle.loads(pickle.dumps(hrxdb.Corpus(source))).search(q, min_score=0.6)
        assert_same_hits(
            pickle.loads(pickle.dumps(hits)), run("batch", "x.npy", "-q", "q.npy", "--min-score", 0.6)
        )


def test_grouped_hits_are_judged_by_their_groups():
    needs("arrow", "pyarrow")
    docs = hrxdb.Corpus([[1, 0], [9, 1], [0, 1]], ids=["c0", "c1", "c2"], columns={"doc": ["a", "a", "b"]})
    hits = docs.search([[1, 0]], k=3, group_by="doc")
    assert hits.groups.tolist() == [["a", "b", None]]
    assert hits.to_arrow()["group"].to_pylist() == ["a", "b"]
    write_lines("qrels.txt", ["0 0 b 1"])
    assert hrxdb.evaluate(hits, qrels="qrels.txt", k=2)["mrr"] == 0.5
