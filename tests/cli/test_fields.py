"""The same table has the same reading in every format, and what a file says about itself counts."""

import base64
import csv
import datetime
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import exact_hits, exported, gaussian, json_lines, refused, run

VECTORS = [[0.5, -1.25, 2.0], [1.5, 0.25, -4.0], [3.0, 0.75, 0.125]]
OTHER = [[9.5, 8.5, 7.5]] * 3
TOKENS = [[101, 7, 102]] * 3


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def save(request):
    """Writes columns as a table, and returns its name."""

    def write(name="table", **columns):
        name = f"{name}.{request.param}"
        records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if request.param == "jsonl":
            Path(name).write_text(json_lines(records))
        elif request.param == "csv":
            with open(name, "w", newline="") as file:
                csv.writer(file).writerows([columns, *(record.values() for record in records)])
        else:
            pa = request.getfixturevalue("pa")
            pa.parquet.write_table(pa.table(columns), name)
        return name

    return write


def packed(vector):
    return base64.b64encode(np.float32(vector).tobytes() + bytes(4)).decode()


@pytest.mark.parametrize(
    "columns",
    [
        {"input_ids": TOKENS, "bbox": OTHER, "features": VECTORS},
        {"weights": OTHER, "text_embedding": VECTORS},
        {"weights": OTHER, "Embedding": [json.dumps(vector) for vector in VECTORS]},
        {"price": [1.5, 2.5, 3.5], "emb": [[vector] for vector in VECTORS]},
    ],
)
def test_the_vector_is_the_field_that_is_named_so(save, columns):
    assert exported(save(id=list("abc"), **columns)) == list(zip("abc", VECTORS, strict=True))


def test_a_vector_may_be_of_integers_or_packed(save):
    assert exported(save(weights=OTHER, embedding=[[1, -2]] * 3)) == [(None, [1, -2])] * 3
    assert exported(save(weights=OTHER, embedding=list(map(packed, VECTORS)))) == [
        (None, [*v, 0]) for v in VECTORS
    ]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"weights": OTHER, "embedding": ["to do"] * 3}, '"embedding"'),
        ({"weights": OTHER, "embedding": [None] * 3}, "null"),
        ({"id": list("abc"), "input_ids": TOKENS}, "input_ids"),
        ({"id": list("abc"), "bbox": OTHER}, "bbox"),
        ({"title_embedding": OTHER, "body_embedding": VECTORS}, "--vector-field"),
        ({"id": list("abc"), "embedding": ["{1:0.5,7:2}/30"] * 3}, "sparse"),
    ],
)
def test_nothing_stands_in_for_the_vector(save, columns, words):
    refused("gather", save(**columns), "--all", status=1, saying=[words])


def test_an_id_is_that_of_the_row_and_not_of_its_document(save):
    corpus = save(doc_id=list("xxy"), chunk_id=["x0", "x1", "y0"], embedding=VECTORS)
    queries = save("queries", doc_id=list("xyy"), query_id=["q0", "q1", "q2"], embedding=VECTORS)
    found = run("batch", corpus, "-q", queries, "-k", 1).records
    assert [(line["query_id"], line["hits"][0]["id"]) for line in found] == [
        ("q0", "x0"),
        ("q1", "x1"),
        ("q2", "y0"),
    ]


def test_the_rules_of_a_query_apply_from_any_table(save):
    corpus = save(id=list("abc"), embedding=VECTORS)
    queries = save("queries", embedding=VECTORS, k=[1, 2, 3], exclude_ids=[["a"], ["b", "c"], []])
    lines = json_lines(
        {"vector": vector, "k": k, "exclude_ids": ids}
        for vector, k, ids in zip(VECTORS, [1, 2, 3], [["a"], ["b", "c"], []], strict=True)
    )
    expected = run("batch", corpus, stdin=lines).rows
    assert [len(rows) for rows in expected] == [1, 1, 3]
    assert run("batch", corpus, "-q", queries).rows == expected

    misspelt = run("batch", corpus, "-q", save("queries", embedding=VECTORS, min_scor=[0.5] * 3), status=1)
    assert '"min_score"' in misspelt.stderr
    assert b"hits" not in misspelt.stdout


def test_named_columns_are_matched_by_name_between_files():
    Path("a.csv").write_text("id,tempo,energy\na,0.5,2.5\n")
    Path("b.csv").write_text("id,energy,tempo\nb,2.5,0.5\n")
    assert exported("a.csv", "b.csv") == [("a", [0.5, 2.5]), ("b", [0.5, 2.5])]
    run("ingest", "a.csv", "-o", "a.hrx")
    assert run("query", "a.hrx", "-q", "b.csv").records[0]["hits"][0]["score"] == 1


def test_a_vector_may_lie_in_a_struct_unless_it_is_sparse(pa):
    dense = [{"type": 1, "size": None, "indices": None, "values": vector} for vector in VECTORS]
    pa.parquet.write_table(pa.table({"features": dense}), "dense.parquet")
    assert [vector for _, vector in exported("dense.parquet")] == VECTORS
    sparse = [{"type": 0, "size": 9, "indices": [1, 4, 6], "values": vector} for vector in VECTORS]
    pa.parquet.write_table(pa.table({"features": sparse}), "sparse.parquet")
    refused("gather", "sparse.parquet", "--all", status=1, saying=["sparse"])


def test_the_index_of_a_data_frame_gives_the_ids(pa):
    table = pa.table({"embedding": VECTORS, "__index_level_0__": [7, 3, 5]})
    metadata = {"pandas": json.dumps({"index_columns": ["__index_level_0__"]})}
    pa.parquet.write_table(table.replace_schema_metadata(metadata), "frame.parquet")
    assert [name for name, _ in exported("frame.parquet")] == ["7", "3", "5"]


def test_a_missing_id_is_not_filled_with_a_number_that_is_another_rows_id():
    Path("rows.jsonl").write_text(json_lines([{"id": 1, "vector": [0, 1]}, {"vector": [1, 0]}]))
    search = ["query", "rows.jsonl", "-k", 1, "--format"]
    assert run(*search, "tsv", stdin="[1,0]\n").text.split("\t")[3:5] == ["1", ""]
    refused(*search, "trec", stdin="[1,0]\n", status=1, saying=["only some rows have an id"])


def test_no_trailing_part_of_a_file_is_dropped(pa):
    np.save("a.npy", np.float32(VECTORS))
    np.savez("a.npz", x=np.float32(VECTORS))
    table = pa.table({"embedding": VECTORS})
    pa.parquet.write_table(table, "a.parquet")
    with pa.ipc.new_stream("a.arrows", table.schema) as writer:
        writer.write_table(table)
    for path in Path().glob("a.*"):
        path.write_bytes(path.read_bytes() * 2)
        refused("gather", path, "--all", "-o", "out.jsonl", status=1, saying=[path.name])


@pytest.mark.parametrize(("stated", "metric"), [("euclidean", "l2"), ("angular", "cosine"), ("dot", "ip")])
def test_the_metric_that_an_hdf5_file_states_is_the_default(h5py, stated, metric):
    rows, queries = gaussian(50, 4, 1, np.float32), gaussian(3, 4, 2, np.float32)
    with h5py.File("set.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = rows, queries, stated
    run("ingest", "set.hdf5", "-o", "set.hrx")
    for options, used in ([], metric), (["--metric", "l2sq"], "l2sq"):
        expected = [[row for row, _ in hits] for hits in exact_hits(rows, queries, metric=used)]
        for corpus in "set.hdf5", "set.hrx":
            assert run("batch", corpus, "-q", "set.hdf5", *options).rows == expected


def test_a_stated_metric_that_we_lack_is_not_replaced_unasked(h5py):
    with h5py.File("set.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = VECTORS, VECTORS, "jaccard"
    assert "jaccard" in run("batch", "set.hdf5", "-q", "set.hdf5", status=None).stderr
    assert len(run("batch", "set.hdf5", "-q", "set.hdf5", "--metric", "ip").rows) == 3


def faiss_header(kind, metric):
    return struct.pack("<4siqqq?i", kind, 3, 3, 1 << 20, 1 << 20, True, metric)


def test_a_flat_index_of_faiss_gives_its_rows_ids_and_metric():
    values = struct.pack("<Q", 9) + np.float32(VECTORS).tobytes()
    Path("flat.faiss").write_bytes(faiss_header(b"IxFI", 0) + values)
    assert exported("flat.faiss") == [(None, vector) for vector in VECTORS]
    assert run("query", "flat.faiss", stdin="[1,0,0]\n").records[0]["hits"][0] == {"row": 2, "score": 3}

    ids = struct.pack("<Q3q", 3, 70, 30, 2**40)
    Path("mapped").write_bytes(faiss_header(b"IxMp", 1) + faiss_header(b"IxF2", 1) + values + ids)
    assert exported("mapped") == list(zip(["70", "30", str(2**40)], VECTORS, strict=True))
    assert run("query", "mapped", stdin="[1.5,0.25,-2]\n").records[0]["hits"][0]["score"] == 4

    Path("graph.faiss").write_bytes(faiss_header(b"IHNf", 1) + bytes(99))
    refused("info", "graph.faiss", status=1, saying=["flat"])


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("at >= '2024-03-01'", [1, 2]),
        ("at <= '2024-03-01'", [0, 1]),
        ("at = '2024-03-01T00:00:00Z'", [1]),
        ("at > '2024-03-01T09:00:00'", [2]),
        ("at < '2024-03-01 12:00+03:00'", [0, 1]),
        ("day = '2024-03-01 00:00:00'", [1, 2]),
        ("zoned >= '2024-03-01T00:00:00Z'", [1, 2]),
    ],
)
def test_dates_and_times_compare_as_such(pa, condition, rows):
    times = [
        datetime.datetime(2024, 2, 29, 23),
        datetime.datetime(2024, 3, 1),
        datetime.datetime(2024, 3, 1, 10),
    ]
    zoned = pa.array(times, pa.timestamp("ms", "America/New_York"))
    table = pa.table({"embedding": VECTORS, "at": times, "day": [t.date() for t in times], "zoned": zoned})
    pa.parquet.write_table(table, "a.parquet")
    run("ingest", "a.parquet", "--keep", "at,day,zoned", "-o", "a.hrx")
    assert sorted(run("query", "a.hrx", "--where", condition, stdin="[1,1,1]\n").rows[0]) == rows
