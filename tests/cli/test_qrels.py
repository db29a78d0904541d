"""hrxdb-eval --qrels gives the figures of trec_eval, which pytrec_eval wraps."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, json_lines, refused, run, write_lines

pytrec_eval = pytest.importorskip("pytrec_eval")

MEASURES = {"ndcg": "ndcg_cut", "map": "map_cut", "recall": "recall", "precision": "P"}


def trec_eval(judgements, scores, k):
    """The means over the judged queries of the run, as `trec_eval -M k` prints them."""
    cut = {
        query: dict(sorted(docs.items(), key=lambda hit: (hit[1], hit[0]), reverse=True)[:k])
        for query, docs in scores.items()
    }
    names = {ours: f"{theirs}_{k}" for ours, theirs in MEASURES.items()} | {"mrr": "recip_rank"}
    figures = pytrec_eval.RelevanceEvaluator(judgements, set(names.values())).evaluate(cut).values()
    means = {ours: np.mean([query[theirs] for query in figures]) for ours, theirs in names.items()}
    return pytest.approx({"k": k, "queries": len(figures)} | means, abs=1e-6)


def write_qrels(judgements):
    write_lines(
        "qrels", [f"{q} 0 {d} {grade}" for q, docs in judgements.items() for d, grade in docs.items()]
    )


@pytest.fixture
def judgements():
    """Graded, with a query that has nothing relevant and one that no run has."""
    random = np.random.default_rng(1)
    grades = {
        f"q{n}": {f"d{d}": int(random.integers(-1, 4)) for d in random.choice(30, 12, replace=False)}
        for n in range(8)
    }
    grades |= {"q0": {"d1": 0}, "absent": {"d1": 1}}
    write_qrels(grades)
    return grades


@pytest.fixture
def scores():
    """Full of ties, in no order, and with a query that was not judged."""
    random = np.random.default_rng(2)
    hits = {
        f"q{n}": {f"d{d}": float(random.integers(4)) for d in random.choice(30, 20, replace=False)}
        for n in range(9)
    }
    write_lines("run.trec", [f"{q} Q0 {d} 1 {s} x" for q, docs in hits.items() for d, s in docs.items()])
    return hits


@pytest.mark.parametrize("k", [1, 10, 25])
def test_the_figures_are_those_of_trec_eval_ties_included(judgements, scores, k):
    assert run("eval", "run.trec", "--qrels", "qrels", "-k", k).records == [trec_eval(judgements, scores, k)]


@pytest.mark.parametrize("name", ["beir.tsv", "beir.csv", "beir.jsonl", "beir.parquet"])
def test_judgements_in_the_forms_of_beir(request, judgements, scores, name):
    names = ["query-id", "corpus-id", "score"]
    lines = [(q, d, grade) for q, docs in judgements.items() for d, grade in docs.items()]
    records = [dict(zip(names, line, strict=True)) for line in lines]
    if name.endswith("parquet"):
        pa = request.getfixturevalue("pa")
        pa.parquet.write_table(pa.Table.from_pylist(records), name)
    elif name.endswith("jsonl"):
        Path(name).write_text(json_lines(records))
    else:
        write_lines(
            name, [("\t" if name.endswith("tsv") else ",").join(map(str, line)) for line in [names, *lines]]
        )
    assert run("eval", "run.trec", "--qrels", name).records == [trec_eval(judgements, scores, 10)]


@pytest.mark.parametrize("output", ["run.trec", "run.jsonl", "run.parquet", "run.csv"])
def test_chunks_of_a_document_count_as_one_hit(request, judgements, output):
    if output.endswith("parquet"):
        request.getfixturevalue("pa")
    chunks = [{"id": f"c{n}", "doc": f"d{n % 30}", "vector": v} for n, v in enumerate(gaussian(90, 8))]
    Path("chunks.jsonl").write_text(json_lines(chunks))
    Path("q.jsonl").write_text(
        json_lines({"id": f"q{n}", "vector": v} for n, v in enumerate(gaussian(8, 8, 1)))
    )
    search = ["batch", "chunks.jsonl", "-q", "q.jsonl", "--group-by", "doc"]
    scores = {r["query_id"]: {h["group"]: h["score"] for h in r["hits"]} for r in run(*search).records}
    run(*search, "-o", output)
    assert run("eval", output, "--qrels", "qrels").records == [trec_eval(judgements, scores, 10)]


def test_distances_rank_the_smallest_first():
    write_qrels({"q": {"near": 1}})
    hits = [{"row": 0, "id": "near", "score": 0.5}, {"row": 1, "id": "far", "score": 2}]
    write_lines("run.jsonl", [json.dumps({"query": 0, "query_id": "q", "hits": hits})])
    assert run("eval", "run.jsonl", "--qrels", "qrels").records[0]["mrr"] == 1


def test_judgements_of_other_queries_are_refused(scores):
    write_qrels({"other": {"d1": 1}})
    refused("eval", "run.trec", "--qrels", "qrels", status=1, saying=["qrels", "run.trec"])
