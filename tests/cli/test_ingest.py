"""hrxdb-ingest: what it stores, what it refuses, and that a failure costs nothing."""

import os
import resource
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import (
    assert_memory_under,
    gaussian,
    json_lines,
    refused,
    run,
    run_measured,
    started,
    write_lines,
)
from hrx_spec import ingested


def refused_ingest(*args, saying, status=1, **options):
    refused("ingest", *args, "-o", "refused.hrx", status=status, saying=saying, **options)
    assert not Path("refused.hrx").exists()


def rows_with_ids(*pairs):
    return json_lines({"id": name, "vector": [value, 1]} for name, value in pairs)


@pytest.mark.parametrize("dims", [1, 7, 8, 9, 385])
def test_floats_are_rounded_as_numpy_rounds_them(dims):
    rows = gaussian(700, dims, dtype=np.float32) + np.float32(8)
    rows[:4, 0] = [2049, 2051, 65519.996, -2050]  # Two ties, and the largest value that fits.
    np.save("rows.npy", rows)
    (summary,) = run("ingest", "rows.npy", "--store", "f16", "-o", "rows.hrx").records

    halves = rows.astype(np.float16)
    assert hrx_spec.read("rows.hrx").vectors.tobytes() == halves.tobytes()
    moved = np.linalg.norm(np.float64(rows) - halves, axis=1) / np.linalg.norm(np.float64(rows), axis=1)
    assert summary == {
        "rows": 700,
        "dims": dims,
        "dtype": "f16",
        "max_rounding_error": pytest.approx(moved.max(), rel=0.01),
        "ids": False,
        "duplicate_ids": 0,
        "dropped_rows": 0,
        "bad_rows": 0,
        "columns": {},
        "bytes": os.path.getsize("rows.hrx"),
    }


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.int8])
def test_narrow_types_keep_their_bits(dtype):
    rows = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    rows = rows[np.isfinite(rows)].reshape(-1, 64)
    np.save("rows.npy", rows)
    stored = ingested("rows.npy").vectors
    assert stored.dtype == dtype
    assert stored.tobytes() == rows.tobytes()


def test_fp32_is_kept_on_request_and_then_stays():
    rows = gaussian(50, 9, dtype=np.float32) * np.float32(1e20)
    np.save("rows.npy", rows)
    run("ingest", "rows.npy", "--store", "f32", "-o", "wide.hrx")
    assert ingested("wide.hrx").vectors.tobytes() == rows.tobytes()


@pytest.mark.parametrize(
    ("row", "fault"),
    [([1, 65520], "65504"), ([3e38, 1], "65504"), ([1e-6, 2e-6], "2^-10"), ([1e-30, 0], "2^-10")],
)
def test_a_row_that_fp16_would_spoil_is_refused_with_both_cures(row, fault):
    rows = np.float32([[1, 2], [0, 0], row]).repeat(9, axis=1)
    np.save("rows.npy", rows)
    for skip in [], ["--skip-bad"]:
        words = ["rows.npy: row 2", fault, "--store", "--normalize"]
        refused_ingest("rows.npy", "--store", "f16", *skip, saying=words)
    assert np.array_equal(ingested("rows.npy").vectors, rows)

    lengths = np.linalg.norm(np.float64(rows), axis=1, keepdims=True)
    unit = np.float32(rows / np.where(lengths == 0, 1, lengths))
    assert np.array_equal(ingested("rows.npy", "--normalize", "--store", "f16").vectors, np.float16(unit))
    assert np.array_equal(ingested("rows.npy", "--normalize").vectors, unit)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("store", ["f16", "f32"])
def test_bad_rows_are_named_or_keep_their_numbers(dtype, store):
    rows = gaussian(20, 17).astype(dtype)
    rows[7, 16], rows[9, 3] = np.nan, -np.inf
    np.save("rows.npy", rows)
    refused_ingest("rows.npy", "--store", store, saying=["rows.npy: row 7", "--skip-bad"])

    outcome = run("ingest", "rows.npy", "--store", store, "--skip-bad", "-o", "kept.hrx")
    assert outcome.stderr.count("2 bad rows") == 1
    rows[[7, 9]] = np.nan
    again = ingested("kept.hrx")  # The file remembers --skip-bad.
    assert np.array_equal(again.vectors, rows, equal_nan=True)
    assert again.bad_rows == 2


def test_a_bad_line_is_named_and_may_come_first():
    text = json_lines(
        [{"id": "a", "vector": None}, {"id": "b", "vector": [1, 2]}, {"id": "c", "vector": [1]}]
    )
    refused_ingest("-", stdin=text, saying=["stdin:1: row 0", "null"])
    stored = ingested("-", "--skip-bad", stdin=text)
    assert np.array_equal(stored.vectors, [[np.nan] * 2, [1, 2], [np.nan] * 2], equal_nan=True)
    assert stored.ids == ["a", "b", "c"]


def test_a_bad_row_may_open_a_later_file():
    Path("a.jsonl").write_text("[1,2]\n")
    Path("b.jsonl").write_text("[3]\n[5,6]\n")
    expected = [[1, 2], [np.nan, np.nan], [5, 6]]
    assert np.array_equal(ingested("a.jsonl", "b.jsonl", "--skip-bad").vectors, expected, equal_nan=True)
    assert run("query", "a.jsonl", "b.jsonl", "--skip-bad", stdin="[1,2]\n").rows == [[0, 2]]


def test_files_join_in_order_with_or_without_ids(docs):
    np.save("small.npy", np.ones((2, 24), np.uint8))
    Path("named.jsonl").write_text(json_lines([{"id": "x", "vector": docs[0]}]))
    stored = ingested("docs.npy", "named.jsonl", "small.npy")
    assert np.array_equal(stored.vectors, [*docs, docs[0], *np.ones((2, 24))])
    assert stored.ids == [""] * 300 + ["x", "", ""]

    assert np.array_equal(ingested("small.npy", "docs.npy").vectors, [*np.ones((2, 24)), *docs])
    np.save("other.npy", gaussian(1, 25))
    refused_ingest("docs.npy", "other.npy", saying=["other.npy", "25", "docs.npy", "24"])


def test_no_rows_keep_their_shape():
    np.save("none.npy", np.empty((0, 5), np.int8))
    stored = ingested("none.npy").vectors
    assert (stored.shape, stored.dtype) == ((0, 5), np.int8)
    assert ingested("-").vectors.shape == (0, 0)
    assert run("info", "ingested.hrx").records[0]["rows"] == 0


def test_ids_are_stored_unchanged():
    ids = ["9007199254740993", "007", "nan", 'say "hi"', "café", " spaced\tout"]
    np.save("rows.npy", gaussian(6, 3))
    write_lines("ids.txt", ids)
    assert ingested("rows.npy", "--ids", "ids.txt").ids == ids


def test_the_wrong_type_is_caught_by_the_id_count():
    np.ones((6, 4), np.float32).tofile("rows.f16")
    write_lines("ids.txt", "abcdef")
    refused_ingest("rows.f16", "--dims", 4, "--ids", "ids.txt", saying=["6 ids", "12 rows", "--dtype"])


@pytest.mark.parametrize(
    ("rule", "kept"), [("keep", [0, 1, 2, 3, 4, 5, 6]), ("first", [0, 1, 3, 4, 6]), ("last", [2, 3, 4, 5, 6])]
)
def test_duplicates(rule, kept):
    ids = ["a", "b", "b", "", "", "a", "c"]
    np.save("rows.npy", np.arange(7, dtype=np.float16)[:, None])
    write_lines("ids.txt", ids)
    outcome = run("ingest", "rows.npy", "--ids", "ids.txt", "--duplicates", rule, "-o", "out.hrx")
    stored = hrx_spec.read("out.hrx")
    assert stored.vectors.ravel().tolist() == kept
    assert stored.ids == [ids[row] for row in kept]
    assert outcome.records[0]["duplicate_ids"] == 2
    assert ("2 rows repeat" in outcome.stderr) == (rule == "keep")


def test_the_last_duplicate_wins_across_chunks_and_temporary_files():
    rows = gaussian(40_000, 256)
    ids = np.random.default_rng(0).integers(30_000, size=len(rows))
    np.savez("rows.npz", vectors=rows, ids=ids)
    kept = sorted({name: row for row, name in enumerate(ids)}.values())
    stored = ingested("rows.npz", "--duplicates", "last")
    assert np.array_equal(stored.vectors, rows[kept])
    assert stored.ids == list(map(str, ids[kept]))


@pytest.mark.usefixtures("docs")
def test_duplicates_can_be_refused_and_need_ids():
    text = rows_with_ids(("a", 0), ("b", 1), ("b", 2))
    refused_ingest("-", "--duplicates", "error", stdin=text, saying=["stdin: row 2", "'b'", "row 1"])
    refused_ingest("docs.npy", "--duplicates", "last", status=2, saying=["--ids"])


def test_an_update_onto_its_own_input():
    run("ingest", "-", "-o", "docs.hrx", stdin=rows_with_ids(("a", 1), ("b", 2)))
    update = rows_with_ids(("a", 3), ("c", 4))
    run("ingest", "docs.hrx", "-", "--duplicates", "last", "-o", "docs.hrx", stdin=update)
    stored = hrx_spec.read("docs.hrx")
    assert (stored.ids, stored.vectors[:, 0].tolist()) == (["b", "a", "c"], [2, 3, 4])


def test_output_to_a_pipe_moves_the_summary_aside(docs):
    outcome = run("ingest", "docs.npy", "-o", "/dev/stdout")
    assert '"rows":300' in outcome.stderr
    assert np.array_equal(ingested("-", stdin=outcome.stdout).vectors, docs)


class TestTheOldFileSurvives:
    @pytest.fixture(autouse=True)
    def _old_file(self, docs):
        Path("out.hrx").write_bytes(b"old")
        yield
        assert Path("out.hrx").read_bytes() == b"old"
        assert sorted(os.listdir()) == ["docs.npy", "out.hrx"]

    def test_a_kill(self):
        with started("ingest", "-", "--dims", 64, "--dtype", "u8", "-o", "out.hrx") as process:
            process.stdin.write(bytes(8 << 20))  # Far more than a pipe holds, so it is writing.
            process.kill()
            process.wait()

    def test_a_full_disk(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        refused("ingest", "docs.npy", "-o", "out.hrx", status=1, saying=["File too large"], preexec_fn=limit)

    @pytest.mark.parametrize("source", ["docs.npy", "-"])
    def test_an_input_one_byte_short(self, source):
        whole = Path("docs.npy").read_bytes()
        Path("docs.npy").write_bytes(whole[:-1])
        sizes = [str(len(whole) - 1), str(len(whole))]
        refused("ingest", source, "-o", "out.hrx", stdin=whole[:-1], status=1, saying=sizes)


def test_memory_does_not_grow_with_the_input():
    shape = (100_000, 1024)
    np.lib.format.open_memmap("large.npy", "w+", np.float32, shape)  # A hole of 400 MB.
    summary, peak_kb = run_measured("ingest", "large.npy", "-o", "large.hrx")
    os.remove("large.hrx")
    assert '"rows":100000' in summary
    assert_memory_under(peak_kb, 100_000)
