"""--metric maxsim: every source of documents gives the answers that NumPy does."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import exact_maxsim, gaussian, json_lines, refused, run, write_lines

DIMS = 12
LENGTHS = [3, 1, 40, 7, 2, 300, 5, 5, 1, 9] * 3
QUERY_LENGTHS = [4, 1, 35, 2]
DOCS = np.split(gaussian(sum(LENGTHS), DIMS, seed=1), np.cumsum(LENGTHS)[:-1])
QUERIES = np.split(gaussian(sum(QUERY_LENGTHS), DIMS, seed=2), np.cumsum(QUERY_LENGTHS)[:-1])
IDS = [f"d{row}" for row in range(len(DOCS))]
SCORES = exact_maxsim(DOCS, QUERIES)
MAXSIM = ["--metric", "maxsim"]
MATRIX = ["vectors.npy", "--lengths", "lengths.txt"]
ASK = ["-q", "queries.jsonl"]


def padded(documents):
    longest = max(map(len, documents))
    return np.stack([np.pad(vectors, [(0, longest - len(vectors)), (0, 0)]) for vectors in documents])


def best(scores=SCORES, k=10, rows=None):
    """For each query, the (row, score) of its hits among these rows."""
    rows = range(scores.shape[1]) if rows is None else rows
    return [sorted(((row, own[row]) for row in rows), key=lambda hit: -hit[1])[:k] for own in scores]


def hits(*arguments, tool="batch", **options):
    records = run(tool, *arguments, **options).records
    return [[(hit["row"], np.float32(hit["score"])) for hit in record.get("hits", [])] for record in records]


@pytest.fixture(autouse=True)
def _files(_in_empty_folder):
    np.save("vectors.npy", np.concatenate(DOCS))
    write_lines("lengths.txt", LENGTHS)
    records = ({"id": IDS[row], "year": row % 3, "embedding": vectors} for row, vectors in enumerate(DOCS))
    Path("docs.jsonl").write_text(json_lines(records))
    Path("queries.jsonl").write_text(json_lines(QUERIES))


def test_arrays_and_json_give_the_same_hits():
    np.save("cube.npy", padded(DOCS))
    np.save("fortran.npy", np.asfortranarray(padded(DOCS), np.float64))
    np.savez_compressed("cube.npz", embeddings=padded(DOCS), ids=IDS)
    Path("bare.jsonl").write_text(json_lines(DOCS))
    Path("nested.json").write_text(json.dumps([vectors.tolist() for vectors in DOCS], indent=1))
    for name in ["cube.npy", "fortran.npy", "cube.npz", "docs.jsonl", "bare.jsonl", "nested.json"]:
        assert hits(name, *MAXSIM, *ASK) == best(), name
    assert hits(*MATRIX, *ASK) == best()

    Path("shards").mkdir()
    np.save("shards/0.npy", np.concatenate(DOCS[:4]))
    np.save("shards/1.npy", np.concatenate(DOCS[4:], dtype=np.float32))
    Path("shards/doclens.json").write_text(json.dumps(LENGTHS))
    assert hits("shards", "--lengths", "shards/doclens.json", *ASK) == best()


def test_every_source_of_queries_gives_the_same_hits():
    np.save("cube.npy", padded(QUERIES))
    np.save("flat.npy", np.concatenate(QUERIES))
    np.save("lengths.npy", QUERY_LENGTHS)
    assert hits(*MATRIX, "-q", "cube.npy") == best()
    assert hits(*MATRIX, "-q", "cube.npy", "--query-rows", "2:") == best()[2:]
    assert hits(*MATRIX, "-q", "flat.npy", "--query-lengths", "lengths.npy") == best()
    assert hits(*MATRIX, tool="query", stdin=json_lines([*QUERIES, QUERIES[1][0]])) == [*best(), best()[1]]
    others = [row for row in range(len(DOCS)) if row != 2]
    assert hits(*MATRIX, "--by", "row", stdin="2\n") == best(exact_maxsim(DOCS, [DOCS[2]]), rows=others)
    refused("batch", *MATRIX, "-q", "flat.npy", status=1, saying=["flat.npy", "--query-lengths"])


def test_tables_hold_documents_beside_their_columns(pa):
    def lists(documents, item):
        return pa.array([list(vectors) for vectors in documents], pa.list_(item))

    columns = {"id": IDS, "year": [row % 3 for row in range(len(DOCS))]}
    halves = pa.table({**columns, "embedding": lists(DOCS, pa.list_(pa.float16(), DIMS))})
    pa.parquet.write_table(halves, "docs.parquet", row_group_size=7)
    tensors = pa.table({**columns, "embedding": pa.FixedShapeTensorArray.from_numpy_ndarray(padded(DOCS))})
    with pa.ipc.new_file("docs.arrow", tensors.schema) as file:
        file.write_table(tensors)
    queries = lists([np.float32(vectors) for vectors in QUERIES], pa.list_(pa.float32()))
    pa.parquet.write_table(pa.table({"embedding": queries, "k": [2] * 4}), "queries.parquet")

    expected = best(k=2, rows=range(1, len(DOCS), 3))
    for name in ["docs.parquet", "docs.arrow"]:
        search = [name, *MAXSIM, "-q", "queries.parquet", "--where", "year = 1"]
        assert hits(*search) == expected
    run("batch", *search, "--show", "year", "-o", "hits.parquet")
    assert pa.parquet.read_table("hits.parquet")["id"].to_pylist() == [
        IDS[row] for own in expected for row, _ in own
    ]
    run("ingest", "docs.parquet", "--documents", "-o", "docs.hrx")
    assert hits("docs.hrx", *ASK) == best()
    refused("batch", "docs.parquet", *ASK, status=1, saying=["row 0 holds 3 vectors", "maxsim"])

    ragged = pa.table({"embedding": [[[1.0, 2.0]], [[1.0, 2.0], [3.0]]]})
    pa.parquet.write_table(ragged, "ragged.parquet")
    refused("batch", "ragged.parquet", *MAXSIM, *ASK, status=1, saying=["row 1 has 1 value in vector 1"])


def test_an_hrx_file_stores_documents():
    write_lines("ids.txt", IDS)
    run("ingest", *MATRIX, "--ids", "ids.txt", "-o", "docs.hrx")
    (info,) = run("info", "--verify", "docs.hrx").records
    assert (info["rows"], info["vectors"], info["dtype"]) == (len(DOCS), sum(LENGTHS), "f16")
    # A reader that does not know a required section refuses the file.
    assert {"name": "documents.ends", "required": True}.items() <= next(
        section for section in info["sections"] if section["name"].startswith("documents")
    ).items()
    assert hits("docs.hrx", *ASK) == best()

    # The new document needs FP32, and replaces one in the middle.
    new = gaussian(6, DIMS, seed=3, dtype=np.float32)
    Path("new.jsonl").write_text(json_lines([{"id": "d5", "embedding": new}]))
    run("ingest", "docs.hrx", "new.jsonl", "--documents", "--duplicates", "last", "-o", "docs.hrx")
    assert hits("docs.hrx", *ASK) == best(exact_maxsim([*DOCS[:5], *DOCS[6:], new], QUERIES))

    run("ingest", "docs.jsonl", "--documents", "--keep", "year", "--where", "year > 0", "-o", "some.hrx")
    kept = [row for row in range(len(DOCS)) if row % 3]
    assert hits("some.hrx", *ASK, "--where", "year = 2") == best(SCORES[:, kept], rows=range(1, len(kept), 2))


def test_rules_and_outputs_are_those_of_documents():
    corpus = ["docs.jsonl", *MAXSIM]
    threshold = best()[0][4][1]
    assert hits(*corpus, *ASK, "--min-score", threshold)[0] == best(k=5)[0]
    assert hits(*corpus, *ASK, "--rows", "7:20") == best(rows=range(7, 20))
    assert hits(*corpus, *ASK, "--prefix", 5) == best(
        exact_maxsim([vectors[:, :5] for vectors in DOCS], [vectors[:, :5] for vectors in QUERIES])
    )
    run("batch", *corpus, *ASK, "--dense", "-o", "scores.npy")
    assert np.array_equal(np.load("scores.npy"), SCORES)
    trec = run("batch", *corpus, *ASK, "-k", 1, "--format", "trec").text.splitlines()
    assert [line.split()[2] for line in trec] == [IDS[own[0][0]] for own in best()]

    positive, score = best()[2][3]
    negatives = json_lines([{"vector": QUERIES[2], "positive_rows": [positive]}])
    lower = [row for row in range(len(DOCS)) if SCORES[2, row] <= 0.9 * score]
    assert hits(*corpus, "--relative-margin", 0.1, stdin=negatives) == [best(rows=lower)[2]]


def test_listed_candidates_are_ranked_without_a_scan():
    queries = json_lines({"vector": vectors, "only_ids": ["d9", "d2", "d4"]} for vectors in QUERIES)
    assert hits("docs.jsonl", *MAXSIM, stdin=queries) == best(rows=[2, 4, 9])
    stats = json.loads(run("batch", "docs.jsonl", *MAXSIM, "--stats", stdin=queries).stderr)
    assert (stats["rows_rescored"], stats["seconds"]["scan"]) == (12, 0)


def test_each_device_gives_the_same_bytes(device):
    lengths = [1] * 900 + [150] * 40
    np.save("skewed.npy", gaussian(sum(lengths), DIMS))
    write_lines("skewed.txt", lengths)
    search = ["batch", "skewed.npy", "--lengths", "skewed.txt", *ASK]
    for options in [["-k", 3], ["--rows", "890:905", "--dense"]]:
        assert run(*search, *options, "--device", device).stdout == run(*search, *options).stdout


@pytest.mark.parametrize("is_padded", [False, True])
def test_a_gpu_s_windows_keep_within_the_budget_if_the_long_documents_are_together(is_padded):
    lengths = [100] * 100 + [1] * 900
    vectors = gaussian(sum(lengths), 32, dtype=np.float32)
    np.save("skewed.npy", padded(np.split(vectors, np.cumsum(lengths)[:-1])) if is_padded else vectors)
    write_lines("skewed.txt", lengths)
    search = ["batch", "skewed.npy", *(MAXSIM if is_padded else ["--lengths", "skewed.txt"]), "--stats"]
    query = json_lines([gaussian(2, 32)])
    limited = run(*search, "--device", "emulator32", "--memory", "1M", stdin=query)
    assert limited.stdout == run(*search, stdin=query).stdout
    assert sum(json.loads(limited.stderr)["bytes"].values()) <= 1 << 20


def test_a_small_budget_and_shards_change_no_hit():
    np.save("many.npy", np.tile(np.concatenate(DOCS), (100, 1)))
    write_lines("many.txt", LENGTHS * 100)
    search = ["many.npy", "--lengths", "many.txt", *ASK, "-k", 150]
    expected = best(np.tile(SCORES, 100), k=150)
    assert hits(*search) == expected
    assert hits(*search, "--memory", "2M") == expected
    assert hits(*search, "--device", "cpu,cpu") == expected
    for name, rows in [("a.jsonl", ":1000"), ("b.jsonl", "1000:")]:
        run("batch", *search, "--rows", rows, "-o", name)
    assert hits("a.jsonl", "b.jsonl", tool="merge") == expected


@pytest.mark.parametrize(
    ("lengths", "saying"),
    [
        (LENGTHS[:-1], "row 29 has none, but vectors.npy has 9 vectors left"),
        ([*LENGTHS, 2], "row 30 needs 2 vectors, but vectors.npy has 0 left"),
        ([3, 0, *LENGTHS[1:]], "row 1 has no vectors"),
        ([3, -1], "the length of row 1"),
        (["[", "3, null]"], "the length of row 1 is null"),
        ([3, 65537], "the length of row 1"),
    ],
)
def test_wrong_lengths_name_the_row(lengths, saying):
    write_lines("lengths.txt", lengths)
    refused("batch", *MATRIX, *ASK, status=1, saying=[saying])


def test_lengths_for_what_are_documents_already():
    write_lines("docs.jsonl", ['{"id": "a", "vector": [[1, 0], [0, 1]]}', '{"id": "b", "vector": [1, 1]}'])
    write_lines("lengths.txt", [2, 1])
    asked = ["-q", "docs.jsonl", "--query-lengths", "lengths.txt"]
    refused("batch", "docs.jsonl", *MAXSIM, *asked, status=1, saying=["documents already"])


def test_the_columns_of_single_vectors_are_not_those_of_documents():
    write_lines("tokens.jsonl", (f'{{"vector": [1, {token}], "page": 1}}' for token in range(3)))
    write_lines("lengths.txt", [2, 1])
    tokens, where = ["tokens.jsonl", "--lengths", "lengths.txt"], ["--where", "page = 1"]
    refused("batch", *tokens, *where, stdin="[[0, 1]]\n", status=2, saying=["single vectors", "--column"])
    write_lines("pages.txt", [1, 2])
    run("ingest", *tokens, "--column", "page=pages.txt", "-o", "docs.hrx")
    assert hits("docs.hrx", *where, stdin="[[0, 1]]\n") == [[(0, 1)]]


@pytest.mark.parametrize(
    ("document", "saying"),
    [
        ("[]", "has no vectors"),
        ("[[1, 2], [3]]", "has 1 value in vector 1, but 2 in vector 0"),
        ("[[1, 2, 3]]", "has vectors of 3 values, but 2 are expected"),
        ("[[1, 2], null]", "has a vector, number 1, that is null"),
        ("[[1, 2], [3, NaN]]", "holds NaN"),
    ],
)
def test_a_bad_document_is_named_or_skipped(document, saying):
    write_lines(
        "bad.jsonl", (f'{{"embedding": {text}}}' for text in ["[[1, 0], [0, 1]]", document, "[2, 2]"])
    )
    query = "[[1, 0], [0, 2]]\n"
    refused("batch", "bad.jsonl", *MAXSIM, stdin=query, status=1, saying=[f"row 1 {saying}"])
    refused("ingest", "bad.jsonl", "--documents", "-o", "bad.hrx", status=1, saying=[f"row 1 {saying}"])
    run("ingest", "bad.jsonl", "--documents", "--skip-bad", "-o", "bad.hrx")
    for corpus in [["bad.jsonl", "--skip-bad"], ["bad.hrx"]]:
        assert hits(*corpus, *MAXSIM, stdin=query) == [[(2, 6), (0, 3)]]
    assert hits("bad.hrx", stdin=f"{document}\n{query}", status=1) == [[], [(2, 6), (0, 3)]]


def test_an_id_for_each_vector_is_not_dropped_silently():
    write_lines("batch.json", ['{"ids": ["a", "b"], "embeddings": [[1, 0], [0, 1]]}'])
    write_lines("tokens.json", ['{"id": "d", "ids": [101, 7], "embeddings": [[1, 0], [0, 1]]}'])
    query = "[[1, 0], [0, 2]]\n"
    refused("batch", "batch.json", *MAXSIM, stdin=query, status=1, saying=["one document or several"])
    assert hits("batch.json", *MAXSIM, "--id-field", "none", stdin=query) == [[(0, 3)]]
    assert hits("tokens.json", *MAXSIM, stdin=query) == [[(0, 3)]]


def test_info_says_why_it_counts_documents_as_bad():
    assert "--documents" in run("info", "docs.jsonl").stderr
    assert run("info", "docs.jsonl", "--documents").stderr == ""


def test_documents_and_plain_rows_are_never_taken_for_each_other():
    run("ingest", *MATRIX, "-o", "docs.hrx")
    np.save("cube.npy", padded(DOCS))
    refused(
        "batch", "docs.hrx", *ASK, "--metric", "ip", status=2, saying=["row 0 is a document of 3 vectors"]
    )
    refused("batch", "docs.jsonl", *ASK, status=1, saying=["row 0 holds 3 vectors"])
    refused("batch", "cube.npy", *ASK, status=1, saying=["--metric maxsim"])
    refused("batch", "vectors.npy", *MAXSIM, *ASK, status=1, saying=["--lengths"])
    refused("batch", "vectors.npy", "-q", "docs.hrx", status=1, saying=["query 0 is a document"])
    refused("batch", "docs.hrx", "vectors.npy", *ASK, status=1, saying=["vectors.npy: row 0"])
    refused("ingest", "docs.hrx", "vectors.npy", "-o", "both.hrx", status=1, saying=["vectors.npy: row 0"])
    refused("index", "vectors.npy", *MAXSIM, "-o", "i.hrxi", status=2, saying=["no index"])
    refused("graph", "vectors.npy", *MAXSIM, status=2, saying=["maxsim"])


@pytest.mark.parametrize(
    "line",
    [
        "graph docs.hrx",
        "graph docs.hrx --dedup --min-score 1 --kept-out kept.jsonl",
        "graph docs.hrx --dedup --min-score 1 --prefer id",
        "graph vectors.npy --match --against docs.hrx",
        "graph vectors.npy --pairs --min-score 1 --against docs.hrx",
        "vote docs.hrx -q queries.jsonl --min-score 1",
        "kmeans docs.hrx -k 2 -o centroids.npy",
        "index docs.hrx -o i.hrxi",
        "gather docs.hrx --all",
        "bench docs.hrx",
        "column topk docs.hrx -k 1",
    ],
)
def test_other_jobs_refuse_documents(line):
    run("ingest", "docs.jsonl", "--documents", "-o", "docs.hrx")
    outcome = run(*line.split(), status=None)
    assert outcome.status in {1, 2}
    assert "document" in outcome.stderr
    assert outcome.stdout == b""
    assert not Path("kept.jsonl").exists()
