"""Parquet, Arrow and HDF5, whose readers are modules."""

import gzip
import os
import uuid
from pathlib import Path

import numpy as np
import pytest
from harness import assert_memory_under, gaussian, refused, run, run_measured
from hrx_spec import ingested, values

ROWS = gaussian(700, 6, dtype=np.float32)
IDS = [f"doc {row}" for row in range(len(ROWS))]


@pytest.fixture(params=["parquet", "file", "stream"])
def save(request, pa):
    """Writes columns, in several batches, to a file whose name says nothing."""

    def write(**columns):
        table = pa.table(columns)
        if request.param == "parquet":
            pa.parquet.write_table(table, "table", row_group_size=300)
        else:
            is_file = request.param == "file"
            options = pa.ipc.IpcWriteOptions(compression="lz4" if is_file else None)
            new = pa.ipc.new_file if is_file else pa.ipc.new_stream
            with new("table", table.schema, options=options) as writer:
                writer.write_table(table, max_chunksize=300)
        return "table"

    return write


def test_a_table_is_a_corpus_ingest_input_and_queries(save):
    name = save(tokens=[[1, 2]] * len(ROWS), text=IDS[::-1], embedding=list(ROWS), id=IDS)
    content = Path(name).read_bytes()
    for source, stdin in (name, b""), ("-", content), ("-", gzip.compress(content)):
        stored = ingested(source, "--store", "f32", stdin=stdin)
        assert np.array_equal(stored.vectors, ROWS)
        assert stored.ids == IDS
    answers = run("batch", name, "-q", name, "-k", 1).records
    assert [(answer["query_id"], answer["hits"][0]["id"]) for answer in answers] == list(
        zip(IDS, IDS, strict=True)
    )


@pytest.mark.parametrize(
    ("dtype", "read_as"), [("f2", "f16"), ("f8", "f32"), ("i1", "i8"), ("u1", "u8"), ("i4", "f32")]
)
def test_value_types(save, pa, dtype, read_as):
    rows = np.int64(ROWS * 20).astype(dtype)
    name = save(x=pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), 6))
    assert run("info", name).records[0]["dtype"] == read_as
    assert np.array_equal(values(name), rows)


def test_other_shapes_of_vector(save, pa):
    for columns in (
        {"x": pa.array(list(ROWS), pa.large_list(pa.float32()))},
        {"x": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS)},
        {"score": ROWS[:, 0]} | {f"e{i + 7}": ROWS[:, i] for i in (3, 4, 5, 0, 1, 2)},
    ):
        assert np.array_equal(values(save(**columns)), ROWS)


def test_types_of_id(save, pa):
    numbers = np.arange(len(ROWS)) - (1 << 60)
    assert ingested(save(doc_id=numbers, x=list(ROWS))).ids == list(map(str, numbers))
    for ids in (
        pa.array(IDS).dictionary_encode(),
        pa.array(IDS, pa.large_string()),
        pa.array(IDS, pa.string_view()),
    ):
        assert ingested(save(x=list(ROWS), name=ids)).ids == IDS
    refused("info", save(x=list(ROWS), id=ROWS[:, 0]), status=1, saying=["float", "not a whole number"])
    counts = [str(row) for row in range(len(ROWS))]
    for ids in np.arange(len(ROWS), dtype=float), pa.array(range(len(ROWS)), pa.decimal128(20, 0)):
        assert ingested(save(x=list(ROWS), id=ids)).ids == counts
    uuids = [uuid.UUID(int=row * 2**100 + 7) for row in range(len(ROWS))]
    assert ingested(save(x=list(ROWS), id=pa.array([u.bytes for u in uuids], pa.uuid()))).ids == list(
        map(str, uuids)
    )


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("bad", "reason"), [(None, "is null"), ([1, None], "holds a null"), ([1], "has 1 value")]
)
def test_bad_rows(save, pa, dtype, bad, reason):
    name = save(x=pa.array([[1, 2], bad, [3, 4]], pa.list_(pa.type_for_alias(dtype))), id=["a", "b", None])
    refused("ingest", name, "-o", "out.hrx", status=1, saying=[f"row 1 {reason}", "--skip-bad"])
    stored = ingested(name, "--skip-bad")
    assert np.array_equal(stored.vectors, [[1, 2], [np.nan, np.nan], [3, 4]], equal_nan=True)
    assert stored.ids == ["a", "b", ""]


def test_an_open_choice_of_column_is_refused(save):
    name = save(a=list(ROWS), b=list(ROWS + 1), text=IDS)
    refused("info", name, status=1, saying=['"a"', '"b"', "--vector-field"])
    assert np.array_equal(values(name, "--vector-field", 2), ROWS + 1)
    refused("query", name, "--vector-field", "text", status=1, saying=["row 0"])
    refused("info", save(text=IDS), status=1, saying=["no vectors", '"text"'])


def test_a_cut_table_is_refused(save):
    content = Path(save(x=list(ROWS))).read_bytes()
    Path("cut").write_bytes(content[:-100])
    refused("info", "cut", status=1, saying=["cut: "])
    refused("info", "-", stdin=content[:-100], status=1, saying=["stdin: "])


@pytest.mark.parametrize("storage", [{}, {"chunks": (64, 4), "compression": "gzip"}])
@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8", "i1"])
def test_ann_benchmarks_train_is_the_corpus_and_test_the_queries(h5py, storage, dtype):
    rows = (ROWS * 20).astype(dtype)
    with h5py.File("set.hdf5", "w") as file:
        file.create_dataset("train", data=rows, **storage)
        file["test"] = rows[[5, 600]]
        file["neighbors"] = [[5], [600]]
        file["distances"] = [[0.0], [0.0]]
    assert run("info", "set.hdf5").records[0]["in_place"] == (not storage and dtype != ">f8")
    assert np.array_equal(values("set.hdf5"), rows)
    assert np.array_equal(values("-", stdin=Path("set.hdf5").read_bytes()), rows)
    assert run("batch", "set.hdf5", "-q", "set.hdf5", "-k", 1, "--metric", "l2").rows == [[5], [600]]


def test_hdf5_groups_ids_and_slabs(h5py):
    rows = gaussian(700, 500)
    for ids in IDS, np.array(IDS, "S"), np.arange(700):
        with h5py.File("a.h5", "w", userblock_size=512) as file:
            file.create_dataset("docs/vectors", data=rows, chunks=None if ids is IDS else (100, 500))
            file["ids"] = ids
        stored = ingested("a.h5")
        assert np.array_equal(stored.vectors, rows)
        assert stored.ids == list(np.array(ids, str))


def test_a_cut_hdf5_file_is_refused(h5py):
    with h5py.File("a.h5", "w") as file:
        file["x"] = ROWS
    os.truncate("a.h5", os.path.getsize("a.h5") - 1)
    refused("info", "a.h5", status=1, saying=["a.h5", "cut short"])


@pytest.mark.parametrize(("compression", "piped"), [("lz4", False), ("zstd", True), (None, True)])
def test_a_large_record_batch_stays_out_of_memory(pa, compression, piped):
    rows = np.tile(gaussian(1000, 1024), (40, 1))
    column = pa.FixedSizeListArray.from_arrays(rows.astype(np.float64).ravel(), 1024)  # 328 MB.
    batch = pa.record_batch({"vector": column})
    new_writer = pa.ipc.new_stream if piped else pa.ipc.new_file
    with new_writer(
        "large.arrow", batch.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write(batch)

    source, stdin = ("-", Path("large.arrow").read_bytes()) if piped else ("large.arrow", None)
    _, peak_kb = run_measured("ingest", source, "-o", "large.hrx", "--no-sketch", stdin=stdin)
    run("gather", "large.hrx", "--all", "-o", "back.npy")
    assert np.array_equal(np.load("back.npy"), rows)
    for name in ("large.arrow", "large.hrx", "back.npy"):
        os.remove(name)
    assert_memory_under(peak_kb, 256_000)


def test_fields_are_kept_as_columns(pa, save):
    def repeated(*pair, kind=None):
        return pa.array([*pair] * (len(ROWS) // 2), kind)

    save(
        meta=repeated({"a": {"year": 2**53 + 1}, "ok": False}, None),
        id=IDS,
        embedding=list(ROWS),
        price=repeated(0.1, float("nan"), kind=pa.float32()),
        lang=repeated("007", None).dictionary_encode(),
        day=repeated(0, 365, kind=pa.date32()),
        cost=repeated(2, None, kind=pa.decimal128(5, 2)),
    )
    columns = ingested("table", "--keep", "price,year=meta.a.year,id,meta.ok,lang,day,cost").columns
    assert columns.pop("id") == IDS
    assert {name: values[-2:] for name, values in columns.items()} == {
        "price": [0.1, None],
        "year": [2**53 + 1, None],
        "meta.ok": [False, None],
        "lang": ["007", None],
        "day": ["1970-01-01", "1971-01-01"],
        "cost": [2.0, None],
    }
    refused("ingest", "table", "--keep", "meta.b", "-o", "out.hrx", status=1, saying=['"meta.a"'])
    run("ingest", "table", "--keep", "meta", "-o", "out.hrx")
    (record,) = run("gather", "out.hrx", "--show", "meta", stdin="0\n").records
    assert record["fields"] == {"meta": {"a": {"year": 2**53 + 1}, "ok": False}}
