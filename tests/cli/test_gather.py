"""hrxdb-gather."""

from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, read_xvecs, refused, run, write_lines


def test_order_repeats_ids_and_stored_values_are_kept(docs):
    write_lines("ids.txt", [f"doc {row}" for row in range(300)])
    records = run("gather", "docs.npy", "--ids", "ids.txt", stdin="299\r\n\n7\n7\n0").records
    assert [(record["row"], record["id"]) for record in records] == [
        (row, f"doc {row}") for row in (299, 7, 7, 0)
    ]
    np.testing.assert_array_equal(np.float32([record["vector"] for record in records]), docs[[299, 7, 7, 0]])


def test_it_pipes_into_a_search(docs):
    write_lines("ids.txt", [f"d{row}" for row in range(300)])
    rows = run("gather", "docs.npy", "--ids", "ids.txt", stdin="12\n").stdout
    found = run("query", "docs.npy", "-k", 1, stdin=rows)
    assert found.text == '{"query":0,"query_id":"d12","hits":[{"row":12,"score":1}]}\n'
    assert found.stderr == ""


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
def test_all_exports_the_corpus_as_it_is(dtype):
    rows = (gaussian(9000, 33, dtype=np.float32) * 20).astype(dtype)
    np.save("a.npy", rows[:5000])
    np.save("b.npy", rows[5000:])
    export = ["gather", "a.npy", "b.npy", "--all"]
    for name in ("all.npy", "all.fvecs", "all.fbin"):
        run(*export, "-o", name)
    np.testing.assert_array_equal(np.load("all.npy"), rows, strict=True)
    np.testing.assert_array_equal(read_xvecs("all.fvecs", np.float32), rows)
    assert Path("all.fbin").read_bytes() == np.int32(rows.shape).tobytes() + np.float32(rows).tobytes()
    assert run(*export, "--format", "raw").stdout == rows.tobytes()


def test_a_raw_file_has_the_type_that_its_suffix_names(docs):
    for suffix in "bf16", "f64", "u8", "i8":
        refused(
            "gather", "docs.npy", "--all", "--format", "raw", "-o", f"x.{suffix}", status=2, saying=[suffix]
        )
    rows = np.int8([[1, -2], [3, 4]])
    np.save("bytes.npy", rows)
    for suffix, dtype in ("i8", np.int8), ("f16", np.float16), ("f32", np.float32):
        run("gather", "bytes.npy", "--all", "-o", f"x.{suffix}")
        assert Path(f"x.{suffix}").read_bytes() == rows.astype(dtype).tobytes()


def test_no_rows_make_an_empty_matrix(docs):
    run("gather", "docs.npy", "-o", "none.npy")
    assert np.load("none.npy").shape == (0, 24)


def test_normalize_gives_unit_fp32_rows_at_any_magnitude():
    np.save(
        "docs.npy",
        np.float32([[3, 4], [0, 0], [3 * 2.0**125, -4 * 2.0**125], [3 * 2.0**-149, 4 * 2.0**-149]]),
    )
    done = run("gather", "docs.npy", "--all", "--normalize", "-o", "unit.npy")
    np.testing.assert_array_equal(
        np.load("unit.npy"), np.float32([[0.6, 0.8], [0, 0], [0.6, -0.8], [0.6, 0.8]]), strict=True
    )
    assert "1 row of zeros" in done.stderr


def test_normalize_widens_fp16(docs):
    run("gather", "docs.npy", "--all", "--normalize", "-o", "unit.npy")
    wide = np.float64(docs)
    np.testing.assert_array_equal(
        np.load("unit.npy"), np.float32(wide / np.linalg.norm(wide, axis=1, keepdims=True)), strict=True
    )


def test_a_row_out_of_range_is_named_and_leaves_no_file(docs):
    refused(
        "gather", "docs.npy", "-o", "rows.npy", stdin="1\n300\n", status=1, saying=["stdin:2", "300 rows"]
    )
    assert not Path("rows.npy").exists()


def test_a_bad_row_is_named_or_keeps_its_place(docs):
    docs[7, 0] = np.inf
    np.save("docs.npy", docs)
    refused("gather", "docs.npy", "--all", status=1, saying=["row 7", "--skip-bad"])
    done = run("gather", "docs.npy", "--skip-bad", stdin="6\n7\n8\n")
    assert [record["row"] for record in done.records] == [6, 7, 8]
    assert b"Infinity" not in done.stdout
    assert "1 row with NaN or infinity" in done.stderr


def test_filters_choose_what_all_exports(docs):
    write_lines("year.txt", (2000 + row % 30 for row in range(300)))
    write_lines("gone.txt", [1029])
    run("ingest", "docs.npy", "--column", "year=year.txt", "-o", "docs.hrx")
    options = ["--all", "--where", "year > 2027", "--exclude-rows", "gone.txt", "--row-offset", 1000]
    records = run("gather", "docs.hrx", *options, "--rows", ":1060").records
    assert [record["row"] for record in records] == [1028, 1058, 1059]
    np.testing.assert_array_equal(np.float32([record["vector"] for record in records]), docs[[28, 58, 59]])


def test_a_shard_takes_and_prints_the_numbers_of_the_whole(docs):
    (record,) = run("gather", "docs.npy", "--row-offset", 500, stdin="507\n").records
    assert (record["row"], np.float32(record["vector"]).tolist()) == (507, docs[7].tolist())
    for row in 499, 800:
        words = [f"found row {row}", "rows count from 500"]
        refused("gather", "docs.npy", "--row-offset", 500, stdin=f"{row}\n", status=1, saying=words)
