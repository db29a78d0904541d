"""The jobs that work on files. What is in memory goes by way of a temporary one."""

from __future__ import annotations

import itertools
import json
import os
import tempfile
from typing import TYPE_CHECKING, Any

import numpy as np

from hrxdb import _native
from hrxdb._documents import flattened
from hrxdb._inputs import open_source, paths_in
from hrxdb._options import Reading
from hrxdb._results import Hits

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from hrxdb._options import Array, Count, IngestOptions, Path, Source


def ingest(source: Source, output: Path, **options: Unpack[IngestOptions]) -> dict[str, Any]:
    """Packs rows into an .hrx file, and returns what hrxdb-ingest(1) prints of it.

    >>> import hrxdb
    >>> hrxdb.ingest([[1, 0], [0, 1]], "docs.hrx", ids=["east", "north"])["dtype"]
    'f16'
    >>> hrxdb.search("docs.hrx", [1, 9], k=1).ids.tolist()
    ['north']
    """
    given: dict[str, Any] = {"output": output, **options}
    if paths := paths_in(source):
        return _native.ingest(paths, given)
    reading = {name: given.pop(name) for name in options if name in Reading.__annotations__}
    corpus = open_source(*flattened(source, reading, "the corpus"))
    if corpus.has_documents:
        raise ValueError("the corpus holds documents, which are ingested only from files; save them first")
    if reading.get("columns") is not None:
        given.setdefault("keep", "*")
    has_columns = corpus.has_ids or corpus.columns
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "rows.arrow" if has_columns else "rows.npy")
        corpus.gather({"output": path, "show": "*" if has_columns else None})
        if has_columns:
            given |= {"vector_field": "vector", "id_field": "id" if corpus.has_ids else "none"}
            if given.get("keep") in ("*", ["*"], ("*",)):
                given["keep"] = [name for name in corpus.columns if name != "id"]
        return _native.ingest([path], given | {"skip_bad": reading.get("skip_bad")})


def _saved(results: Hits | Array | Path, path: str) -> Path:
    """Hits become JSON Lines, as hrxdb-batch writes them, and a matrix of rows an .npy file."""
    if isinstance(results, (str, os.PathLike)):
        return results
    if not isinstance(results, Hits):
        np.save(path + ".npy", results)
        return path + ".npy"
    _, _, rows, scores = results._lines()
    hits = zip(
        rows.tolist(),
        results._ids_of(results._corpus, rows),
        scores.tolist(),
        results._groups_of(rows),
        strict=True,
    )
    query_ids = results._ids_of(results._queries, np.arange(len(results.counts)))
    with open(path + ".jsonl", "w", encoding="utf-8") as file:
        for query, (query_id, count) in enumerate(zip(query_ids, results.counts, strict=True)):
            own = [
                _present(row=row, id=id_, score=score, group=group)
                for row, id_, score, group in itertools.islice(hits, count)
            ]
            print(
                json.dumps(_present(query=query, query_id=query_id, hits=own), separators=(",", ":")),
                file=file,
            )
    return path + ".jsonl"


def _present(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def evaluate(
    results: Hits | Array | Path,
    truth: Hits | Array | Path | None = None,
    *,
    qrels: Path | None = None,
    truth_scores: Path | None = None,
    k: Count = 10,
) -> dict[str, Any]:
    """Measures the recall against a truth, or nDCG and more against qrels, as hrxdb-eval(1) does.

    >>> import hrxdb
    >>> hrxdb.evaluate([[4, 7], [1, 2]], truth=[[7, 4], [1, 3]], k=2)["recall"]
    0.75
    """
    with tempfile.TemporaryDirectory() as folder:
        truth_path = None if truth is None else _saved(truth, os.path.join(folder, "truth"))
        given = {"truth": truth_path, "truth_scores": truth_scores, "qrels": qrels, "k": k}
        return _native.evaluate(_saved(results, os.path.join(folder, "results")), given)
