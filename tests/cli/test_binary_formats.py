"""Each binary format, as a file, a pipe and compressed, and its ways of being wrong."""

import gzip
import io
import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, refused, run
from hrx_spec import ingested, values

FLOATS = gaussian(40, 5, dtype=np.float32)
BYTES = np.arange(200, dtype=np.uint8).reshape(40, 5)
BFLOATS = (FLOATS.view(np.uint32) >> 16).astype(np.uint16)
BFLOAT_VALUES = (BFLOATS.astype(np.uint32) << 16).view(np.float32)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def npy_with_header(header):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode()


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def xvecs(array):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in array)


def xbin(array, header="<II"):
    return struct.pack(header, *array.shape) + array.tobytes()


def safetensors(**tensors):
    """Each tensor is (dtype, array)."""
    header, data = {"__metadata__": {"format": "np"}}, b""
    for name, (dtype, array) in tensors.items():
        span = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def npy_case(array, version=None, in_place=False):
    return npy(array, version), np.reshape(array, (-1, 5)), in_place


# For each name: the content, its values, and whether a search maps it.
GOOD = {
    "v1.npy": npy_case(FLOATS, (1, 0), in_place=True),
    "v2.npy": npy_case(FLOATS, (2, 0), in_place=True),
    "v3.npy": npy_case(FLOATS, (3, 0), in_place=True),
    "one-row.npy": npy_case(FLOATS[0], in_place=True),
    "unit-axis.npy": npy_case(FLOATS[:, None], in_place=True),
    "f2.npy": npy_case(FLOATS.astype("<f2"), in_place=True),
    "i1.npy": npy_case(BYTES.view(np.int8), in_place=True),
    "big-f2.npy": npy_case(FLOATS.astype(">f2")),
    "big-f4.npy": npy_case(FLOATS.astype(">f4")),
    "big-f8.npy": npy_case(FLOATS.astype(">f8") / 3),
    "big-i2.npy": npy_case(BYTES.view(np.int8).astype(">i2")),
    "i8.npy": npy_case(BYTES.astype(np.int64) * -(1 << 40)),
    "fortran.npy": npy_case(np.asfortranarray(FLOATS)),
    "fortran-u1.npy": npy_case(np.asfortranarray(BYTES)),
    "misnamed.fvecs": npy_case(FLOATS, in_place=True),
    "stored.npz": (npz(labels=BYTES, x=FLOATS), FLOATS, True),
    "deflated.npz": (npz(np.savez_compressed, x=FLOATS), FLOATS, False),
    "a.fvecs": (xvecs(FLOATS), FLOATS, True),
    "nameless-fvecs": (xvecs(FLOATS), FLOATS, True),
    "a.bvecs": (xvecs(BYTES), BYTES, True),
    "a.ivecs": (xvecs(BYTES.astype(np.int32)), BYTES, False),
    "a.fbin": (xbin(FLOATS), FLOATS, True),
    "wide.fbin": (xbin(FLOATS, "<QQ"), FLOATS, True),
    "a.F16BIN": (xbin(FLOATS.astype(np.float16)), FLOATS.astype(np.float16), True),
    "a.u8bin": (xbin(BYTES), BYTES, True),
    "a.i8bin": (xbin(BYTES), BYTES.view(np.int8), True),
    "a.ibin": (xbin(BYTES.astype(np.int32)), BYTES, False),
    "bf16.safetensors": (safetensors(x=("BF16", BFLOATS)), BFLOAT_VALUES, True),
    "f64.safetensors": (safetensors(x=("F64", np.float64(FLOATS))), FLOATS, False),
    "first.safetensors": (safetensors(x=("F32", FLOATS), bias=("F32", FLOATS[0])), FLOATS, True),
    "last.safetensors": (safetensors(odd=("U8", BYTES[0]), x=("F32", FLOATS)), FLOATS, True),
}


def written(name, content):
    Path(name).write_bytes(content)
    return name


@pytest.mark.parametrize("name", GOOD)
def test_a_file_reads_the_same_mapped_streamed_and_compressed(name):
    content, expected, in_place = GOOD[name]
    expected = np.float32(expected)
    (record,) = run("info", written(name, content)).records
    assert record["in_place"] == in_place
    assert np.array_equal(values(name), expected)
    assert np.array_equal(values(written(name + ".gz", gzip.compress(content))), expected)
    assert np.array_equal(values("-", "--input-format", record["format"], stdin=content), expected)

    run("gather", name, "--all", "-o", "gathered.npy")
    assert np.array_equal(np.load("gathered.npy"), expected)
    hits = run("query", name, "-q", name, "-k", 1, "--metric", "l2").rows
    assert hits == [[row] for row in range(len(expected))]


@pytest.mark.parametrize("name", GOOD)
def test_a_file_one_byte_short_or_long_is_refused(name):
    content = GOOD[name][0]
    for wrong in [content[:-7]] if name.endswith("npz") else [content[:-1], content + b"\0"]:
        refused("info", written(name, wrong), status=1, saying=[name])
        refused("info", written(name + ".gz", gzip.compress(wrong)), status=1, saying=[name])


@pytest.mark.parametrize("order", "CF")
def test_rows_that_are_matrices_are_flattened_only_on_request(order):
    cube = np.asarray(FLOATS.reshape(2, 4, 5, 5), order=order)
    refused("info", written("cube.npy", npy(cube)), status=1, saying=["(2, 4, 5, 5)", "--dims 100"])
    assert np.array_equal(values("cube.npy", "--dims", 100), cube.reshape(2, 100))
    wrapped = np.asarray(cube.reshape(2, 1, 100), order=order)
    assert np.array_equal(values(written("wrapped.npy", npy(wrapped))), cube.reshape(2, 100))


def test_a_column_major_array_of_several_chunks():
    rows = np.asfortranarray(gaussian(9000, 1000))
    assert np.array_equal(ingested(written("tall.npy", npy(rows))).vectors, rows)


def test_options_describe_what_a_file_does_not():
    assert np.array_equal(values(written("a.f32", FLOATS.tobytes()), "--dims", 5), FLOATS)
    refused("info", "a.f32", status=2, saying=["--dims"])
    refused("info", "a.f32", "--dims", 7, status=1, saying=["800 bytes", "812"])
    for name in "a.dat", "a.bin":
        assert np.array_equal(
            values(written(name, BFLOATS.tobytes()), "--dims", 5, "--dtype", "bf16"), BFLOAT_VALUES
        )
        refused("info", name, status=1, saying=["--input-format", "--dtype"])

    refused("info", written("b.bin", xbin(BYTES)), status=2, saying=["40 x 5", "--dtype u8 or i8"])
    assert np.array_equal(values("b.bin", "--dtype", "u8"), BYTES)
    refused("info", written("c.npy", npy(BFLOATS.view("V2"))), status=1, saying=["--dtype bf16"])
    assert np.array_equal(values("c.npy", "--dtype", "bf16"), BFLOAT_VALUES)
    refused("info", "c.npy", "--input-format", "nope", status=2, saying=["'nope'", "safetensors"])


def zip_of(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def with_byte_flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


BAD = {
    "empty.npy": (b"", "is empty"),
    "objects.npy": (npy(np.array([[1.0], [1.0, 2.0]], object)), "never loaded"),
    "pickle.npy": (pickle.dumps([[1.0]]), "never loaded"),
    "torch.pt": (zip_of("archive/data.pkl", b""), "never loaded"),
    "lfs.npy": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "complex.npy": (npy(np.ones((2, 2), np.complex64)), "<c8"),
    "records.npy": (npy(np.zeros(2, "f4,i4")), "structured"),
    "wide.npy": (npy(np.zeros((1, 65537), np.uint8)), "65536"),
    "hollow.npy": (npy(np.zeros((3, 0))), "0 values"),
    "inexact.npy": (npy([[1], [(1 << 24) + 1]]), "row 1 holds an integer"),
    "huge.npy": (npy_with_header(f"{{'descr':'<f4','shape':({1 << 62},4)}}"), f"{1 << 62} x 4"),
    "negative.npy": (npy_with_header("{'descr':'<f4','shape':(-1,4)}"), "damaged"),
    "long-header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "limit"),
    "future.npy": (b"\x93NUMPY\4\0", "version 4"),
    "two.npz": (npz(a=FLOATS, b=FLOATS), "--vector-field"),
    "none.npz": (npz(a=np.array(["x"])), "no vectors"),
    "flipped.npz": (with_byte_flipped(npz(np.savez_compressed, x=FLOATS), 500), "flipped.npz[x.npy]"),
    "ragged.fvecs": (
        xvecs([FLOATS[0], FLOATS[1, :4], FLOATS[2].repeat(2)[:6]]),
        "row 1 gives its length as 4",
    ),
    "huge.fbin": (struct.pack("<II", 0xFFFFFFFF, 65536), "4294967295 x 65536"),
    "halves.fbin": (xbin(FLOATS.astype(np.float16)), "16-bit"),
    "truth.ibin": (xbin(BYTES.astype(np.int32)) + FLOATS.tobytes(), "ground truth"),
    "lying.safetensors": (safetensors(x=("F64", FLOATS)), "does not suit"),
    "long-header.safetensors": (struct.pack("<Q", 1 << 31) + b'{"', "limit"),
    "broken.safetensors": (struct.pack("<Q", 7) + b'{"x":1}', "damaged"),
}


@pytest.mark.parametrize("name", BAD)
def test_refusals_give_their_reason(name):
    content, reason = BAD[name]
    refused("ingest", written(name, content), "-o", "out.hrx", status=1, saying=[name, reason])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["<U9", ">U9", "S9"])
def test_ids_come_out_of_an_npz(save, dtype):
    ids = ["007", "café 😀"[: 3 if dtype == "S9" else None], "x"]
    content = npz(save, names=np.array(ids, dtype), x=FLOATS[:3], other=np.array(["too", "few"]))
    assert ingested(written("a.npz", content)).ids == ids
    refused("info", "a.npz", "--id-field", "other", status=1, saying=["'other'", "3 strings"])


def test_arrays_are_chosen_by_name():
    ids = np.arange(40) + (1 << 60)
    written("a.npz", npz(a=FLOATS, b=FLOATS + 1, doc_ids=ids))
    written("a.safetensors", safetensors(a=("F32", FLOATS), b=("F32", FLOATS + 1), ids=("I64", ids)))
    for name in "a.npz", "a.safetensors":
        stored = ingested("-", "--vector-field", "B", "--store", "f32", stdin=Path(name).read_bytes())
        assert np.array_equal(stored.vectors, FLOATS + 1)
        assert stored.ids == list(map(str, ids))
        refused("info", name, "--vector-field", "c", status=1, saying=['"a"', '"b"'])


def test_ids_that_cannot_be_used_are_not_dropped_unasked():
    for ids, words in (np.array(["a"], object), "pickled"), (np.array(["a", "b"]), "ids"):
        written("a.npz", npz(x=FLOATS[:1], ids=ids))
        refused("info", "a.npz", status=1, saying=[words, "--id-field none"])
        assert not run("info", "a.npz", "--id-field", "none").records[0]["ids"]


def test_zip64(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    content = npz(labels=BYTES, x=FLOATS)
    assert b"PK\6\6" in content
    assert np.array_equal(values(written("a.npz", content)), FLOATS)
