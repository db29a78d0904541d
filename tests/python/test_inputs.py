"""Arrays of every layout give the same answer, and a mistake raises an exception that names it."""

import gc
import re
import weakref

import hrxdb
import numpy as np
import pytest


class OnlyDlpack:
    def __init__(self, array):
        self.array, self.ndim = array, array.ndim

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def field_of_records(rows):
    records = np.zeros(len(rows), [("flag", "u1"), ("vector", "f4", rows.shape[1])])
    records["vector"] = rows
    return records["vector"]


def column_of_vectors(rows):
    column = np.empty(len(rows), object)
    column[:] = list(rows)
    return column


LAYOUTS = {
    "f32": np.float32,
    "f64": np.float64,
    "fortran": np.asfortranarray,
    "big-endian": lambda rows: rows.astype(">f4"),
    "gaps between rows": lambda rows: np.repeat(rows, 2, axis=0)[::2],
    "gaps between values": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "backwards": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda rows: np.frombuffer(b"x" + np.float32(rows).tobytes(), "f4", offset=1).reshape(
        rows.shape
    ),
    "records": field_of_records,
    "objects": column_of_vectors,
    "lists": np.ndarray.tolist,
    "buffer": lambda rows: memoryview(np.float32(rows)),
    "dlpack": OnlyDlpack,
    "unmasked": np.ma.masked_invalid,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(x, layout):
    expected = hrxdb.search(x, x[:20])
    hits = hrxdb.Corpus(LAYOUTS[layout](x)).search(LAYOUTS[layout](x[:20]))
    assert np.array_equal(hits.rows, expected.rows)
    assert hits.scores.tobytes() == expected.scores.tobytes()


def test_a_broadcast_row_and_integers():
    assert hrxdb.search(
        np.broadcast_to([3, 4], (5, 2)), np.int8([3, 0]), k=2, metric="ip"
    ).scores.tolist() == [9, 9]


def test_an_array_is_used_in_place_and_is_read_only_meanwhile(x, q):
    owner = x.copy()
    view = owner[100:]
    whole, part = hrxdb.Corpus(owner), hrxdb.Corpus(view)
    for array in [owner, view]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    del part
    assert not view.flags.writeable
    del whole
    assert owner.flags.writeable
    assert view.flags.writeable

    hits = hrxdb.search(owner, q)
    assert owner.flags.writeable
    docs, alive = hrxdb.Corpus(owner), weakref.ref(owner)
    expected = hits.rows
    del owner, view, array, hits
    assert np.array_equal(docs.search(q).rows, expected)
    assert alive() is not None
    del docs
    assert alive() is None


def test_an_array_that_could_not_be_made_writable_again_is_copied(x):
    rows = np.lib.stride_tricks.as_strided(x.copy())
    docs = hrxdb.Corpus(rows)
    rows[:] = 1
    assert docs.search(x[0], k=1, metric="l2").scores == [0]


def test_results_outlive_all_else(x, q):
    docs = hrxdb.Corpus(x.copy(), ids=range(600))
    hits = docs.search(q)
    part, expected = hits.rows[2:4], hits.rows.copy()
    docs.search(-q)
    del docs
    gc.collect()
    assert hits.ids.tolist() == expected.astype(str).tolist()
    del hits
    assert np.array_equal(part, expected[2:4])


def test_a_file_that_is_written_to_under_a_corpus(x, q):
    docs = hrxdb.Corpus("x.npy")
    docs.search(q)
    np.save("x.npy", x[:1])
    with pytest.raises(ValueError, match=r"x.npy: the file has been written to"):
        docs.search(q)


def spoilt(rows, value):
    rows = np.float64(rows)
    rows[4] = value
    return rows


MISTAKES = [
    (lambda x: hrxdb.search(x, x[:, :5]), ValueError, "have 5 values, but the corpus has 24"),
    (lambda x: hrxdb.search(x, x[:, :5], skip=1), ValueError, "have 5 values, but the corpus has 24"),
    (lambda x: hrxdb.search(x[0], x), ValueError, r"shape is \(24,\)"),
    (lambda x: hrxdb.search(x, x[None]), ValueError, r"queries: the shape is \(1, 600, 24\)"),
    (lambda x: hrxdb.search(x[:, :0], x), ValueError, "rows have 0 values"),
    (lambda x: hrxdb.search(None, x), ValueError, "found NoneType"),
    (lambda x: hrxdb.search(x, None), ValueError, "found NoneType"),
    (lambda x: hrxdb.search(x, 3), ValueError, r"shape is \(\)"),
    (lambda x: hrxdb.search(x > 0, x), ValueError, "array of bool"),
    (lambda x: hrxdb.search(x * 1j, x), ValueError, "array of complex"),
    (lambda x: hrxdb.search([[1, 2], [3]], x), ValueError, "differ in length"),
    (lambda x: hrxdb.search([[2**24 + 1]], [1]), ValueError, "cannot hold these integers"),
    (lambda x: hrxdb.search(np.ma.masked_less(x, 0), x), ValueError, "masked"),
    (lambda x: hrxdb.search(spoilt(x, np.nan), x), ValueError, "(?s)row 4.*skip_bad="),
    (lambda x: hrxdb.search(spoilt(x, 1e300), x), ValueError, "row 4"),
    (lambda x: hrxdb.search(x, spoilt(x, np.nan)), ValueError, "row 4: query has NaN"),
    (lambda x: hrxdb.search(x, spoilt(x, 0), skip=1), ValueError, "4.*all zeros"),
    (lambda x: hrxdb.search("missing.npy", x), FileNotFoundError, "missing.npy"),
    (lambda x: hrxdb.search("a\0b", x), ValueError, "a path"),
    (lambda x: hrxdb.search(x, x, k=0), ValueError, "k is 0"),
    (lambda x: hrxdb.search(x, x, k=-1), ValueError, "k is -1"),
    (lambda x: hrxdb.search(x, x, k=2**70), ValueError, "whole number"),
    (lambda x: hrxdb.search(x, x, k=2.5), TypeError, "whole number"),
    (lambda x: hrxdb.search(x, x, top_k=3), TypeError, "'top_k'; did you mean \"k\""),
    (lambda x: hrxdb.pairs(x, threshold=0.9), TypeError, "min_score"),
    (lambda x: hrxdb.search(x, x, metrc="l2"), TypeError, "metric"),
    (lambda x: hrxdb.search(x, x, metric="manhattan"), ValueError, "l2sq"),
    (lambda x: hrxdb.search(x, x, metric="hamming"), ValueError, "packed bits"),
    (lambda x: hrxdb.search(x, x, min_score=np.nan), ValueError, "min_score is nan"),
    (lambda x: hrxdb.search(x, x, min_score=1, max_score=0), ValueError, "min_score= is 1"),
    (lambda x: hrxdb.search(x, x, device="tpu"), ValueError, "tpu"),
    (lambda x: hrxdb.search(x, x, device="cuda:99"), RuntimeError, "cuda"),
    (lambda x: hrxdb.search(x, x, memory="lots"), ValueError, "512M"),
    (lambda x: hrxdb.search(x, x, where="year > 1"), ValueError, "year"),
    (lambda x: hrxdb.search(x, x, only_rows=[600]), ValueError, "row 600"),
    (lambda x: hrxdb.search(x, x, exclude_rows=[-1]), ValueError, "row -1"),
    (lambda x: hrxdb.search(x, x, only_rows=[True]), ValueError, "mask"),
    (lambda x: hrxdb.search(x, x, only_ids=["a"]), ValueError, "needs ids"),
    (lambda x: hrxdb.search(x, x, rows=range(0, 9, 2)), ValueError, "step"),
    (lambda x: hrxdb.search(x, x, ids=["a"]), ValueError, "600 rows, but 1 ids"),
    (lambda x: hrxdb.search(x, x, columns={"a": [1, "x"] * 300}), ValueError, "changes its type"),
    (lambda x: hrxdb.search(x, x, positive_rows=[[1]]), ValueError, "600 queries"),
    (lambda x: hrxdb.search(x, x, probes=2), ValueError, "probes= needs index="),
    (lambda x: hrxdb.search(hrxdb.Corpus(x), x, device="cpu"), TypeError, "open already"),
    (lambda x: hrxdb.search(x, x[:, :4], prefix=5), ValueError, "4 values, but prefix= is 5"),
    (lambda x: hrxdb.dedup(x), ValueError, "dedup needs min_score="),
    (lambda x: hrxdb.dedup("x.npy", min_score=0.9, kept_out="x.npy"), ValueError, "x.npy"),
    (lambda x: hrxdb.pairs(x, min_score=0.9, against=x[:, :3]), ValueError, "3"),
    (lambda x: hrxdb.kmeans(x, 601), ValueError, "600"),
    (lambda x: hrxdb.build_index("x.npy", "x.npy"), ValueError, "x.npy"),
    (lambda x: hrxdb.ingest(x, "missing/a.hrx"), FileNotFoundError, "missing"),
    (lambda x: hrxdb.evaluate([[1]]), ValueError, "either"),
]


@pytest.mark.parametrize(("call", "error", "words"), MISTAKES, ids=[words for *_, words in MISTAKES])
def test_mistakes(x, call, error, words):
    with pytest.raises(error, match=words) as raised:
        call(x)
    assert not re.search(r"`\w+`|--\w", str(raised.value))


def test_a_stream_that_fails_or_has_no_vectors(table):
    import pyarrow as pa

    def batches():
        yield from table.to_batches()
        raise OSError("the source broke")

    with pytest.raises(ValueError, match="the source broke"):
        hrxdb.Corpus(pa.RecordBatchReader.from_batches(table.schema, batches()))
    with pytest.raises(ValueError, match="the table"):
        hrxdb.Corpus(table.select(["id", "lang"]))


def test_a_warning_names_the_callers_line(x, q):
    with pytest.warns(hrxdb.HrxdbWarning, match="row 4") as caught:
        hits = hrxdb.search(spoilt(x, np.nan), q, k="all", skip_bad=True)
    assert caught[0].filename == __file__
    assert set(hits.counts) == {599}
