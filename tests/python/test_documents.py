"""MaxSim from Python: each way to hold documents gives the scores that NumPy does."""

import pickle

import hrxdb
import numpy as np
import pytest
from harness import exact_maxsim, gaussian, needs, write_lines

LENGTHS = [3, 1, 40, 7, 2]
DOCS = np.split(gaussian(sum(LENGTHS), 8, seed=1), np.cumsum(LENGTHS)[:-1])
QUERIES = np.split(gaussian(9, 8, seed=2), [4, 5])
SCORES = exact_maxsim(DOCS, QUERIES)


def padded(documents):
    return np.stack([np.pad(vectors, [(0, 40 - len(vectors)), (0, 0)]) for vectors in documents])


def table(documents):
    return needs("arrow", "pyarrow").table({"embedding": [vectors.tolist() for vectors in documents]})


def column(documents):
    """As pandas reads it from Parquet: objects that are arrays of arrays."""
    return table(documents)["embedding"].to_numpy()


def assert_right(hits, scores=SCORES):
    assert np.array_equal(hits.rows, np.argsort(-scores)[..., :3])
    assert np.array_equal(hits.scores, -np.sort(-scores)[..., :3])


@pytest.mark.parametrize(
    "form",
    [list, padded, table, column, lambda documents: [vectors.tolist() for vectors in documents]],
    ids=["list", "padded", "table", "column", "plain lists"],
)
def test_each_form_of_documents_and_queries(form):
    assert_right(hrxdb.search(form(DOCS), form(QUERIES), k=3, metric="maxsim"))


def test_a_matrix_with_lengths_in_memory_or_in_files():
    vectors, asked = np.concatenate(DOCS), np.concatenate(QUERIES)
    assert_right(hrxdb.search(vectors, asked, k=3, lengths=np.array(LENGTHS), query_lengths=[4, 1, 4]))
    np.save("vectors.npy", vectors)
    write_lines("lengths.txt", LENGTHS)
    assert_right(hrxdb.search("vectors.npy", QUERIES, k=3, lengths="lengths.txt"))


def test_a_corpus_of_documents_has_their_ids_and_takes_one_matrix_as_one_query():
    docs = pickle.loads(pickle.dumps(hrxdb.Corpus(padded(DOCS), ids=list("abcde"))))
    assert (len(docs), docs.dims) == (5, 8)
    assert_right(docs.search(QUERIES[0], k=3), SCORES[0])
    assert set(docs.search(QUERIES[0], only_ids=["b", "e"]).ids[:2]) == {"b", "e"}


def test_hits_show_the_columns_and_groups_of_documents(table):
    docs = hrxdb.Corpus(DOCS, columns={"year": [5, 6, 7, 8, 9]})
    shown = docs.search(QUERIES[0], k=3, group_by="year").to_arrow("year").to_pydict()
    assert shown["year"] == shown["group"] == [5 + row for row in np.argsort(-SCORES[0])[:3]]


def test_documents_are_ingested_from_files():
    with pytest.raises(ValueError, match="holds documents"):
        hrxdb.ingest(DOCS, "docs.hrx")
    np.save("docs.npy", padded(DOCS))
    hrxdb.ingest("docs.npy", "docs.hrx", documents=True, store="f32")
    assert_right(hrxdb.search("docs.hrx", QUERIES, k=3))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([DOCS[0], DOCS[2][:, :5]], {}, "row 1 has the shape"),
        ([DOCS[0], []], {}, "row 1"),
        ([[], DOCS[0].tolist()], {}, "row 0.* no vectors"),
        (DOCS, {"lengths": LENGTHS}, "one matrix"),
        (DOCS, {"metric": "cosine"}, "row 0 is a document of 3 vectors"),
        (DOCS[2], {"lengths": [30, 11]}, "row 1"),
        (DOCS[2], {"lengths": [41, -1]}, "a length"),
    ],
)
def test_mistakes_name_the_row(source, options, message):
    with pytest.raises(ValueError, match=message):
        hrxdb.search(source, QUERIES, **options)
