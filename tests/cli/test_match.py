"""hrxdb-graph --match: the definition of the margin, as NumPy applies it to a whole matrix of cosines."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from graph_oracle import clustered, exact_matches
from harness import TIGHT, assert_memory_under, gaussian, json_lines, refused, run, run_measured, write_lines

MATCH = ["graph", "a.npy", "--against", "b.npy", "--match"]


def save_sides(a, b):
    np.save("a.npy", a)
    np.save("b.npy", b)
    return a, b


@pytest.fixture
def sides():
    """Rows whose cosines tie, with copies within and across the sides, and a row of zeros on each."""
    rows = clustered(400)
    rows[300] = 0
    return save_sides(rows[:230], np.float32(rows[230:]))


def test_every_device_gives_the_matches_of_the_definition(sides, device):
    expected = exact_matches(*sides)
    assert len(expected) > 50
    found = run(*MATCH, "--device", device)
    assert found.records == expected
    assert "a.npy: 1 row of all zeros" in found.stderr
    assert "b.npy: 1 row of all zeros" in found.stderr


@pytest.mark.parametrize("k", [1, 7, 200, "all"])
def test_any_k(k, sides):
    assert run(*MATCH, "-k", k).records == exact_matches(*sides, k=None if k == "all" else k)


def test_the_margin_passes_over_a_row_that_is_close_to_everything():
    # Row 0 of b is the nearest to both rows of a, but row 1 is close only to row 1.
    save_sides(np.float32([[1, 0, 0], [0, 1, 0]]), np.float32([[5, 4, 0], [0, 3, 4]]))
    near, far, other = 5 / 41**0.5, 4 / 41**0.5, 3 / 5
    first, second = run(*MATCH, "-k", 2).records
    assert [first["a"], first["b"], second["a"], second["b"]] == [0, 0, 1, 1]
    assert first["margin"] == pytest.approx(near / ((near + 0 + near + far) / 4))
    assert second["margin"] == pytest.approx(other / ((far + other + other + 0) / 4))


def test_rows_that_point_away_from_each_other_have_no_margin():
    save_sides(np.abs(gaussian(9, 4)), -np.abs(gaussian(9, 4, seed=1)))
    assert run(*MATCH).text == ""


def test_thresholds_only_leave_matches_out(sides):
    everything = exact_matches(*sides)
    margin, score = (sorted(match[key] for match in everything)[40] for key in ("margin", "score"))
    assert run(*MATCH, "--min-margin", margin).records == [m for m in everything if m["margin"] >= margin]
    assert run(*MATCH, "--min-score", score).records == [m for m in everything if m["score"] >= score]
    assert run(*MATCH, "--max-score", score).records == [m for m in everything if m["score"] <= score]


def test_filtered_rows_take_no_part(sides):
    write_lines("not.txt", range(1000, 1230, 3))
    expected = exact_matches(*sides, left_out=[*range(0, 230, 3), *range(20), *range(200, 230)])
    found = run(*MATCH, "--exclude-rows", "not.txt", "--rows", "1020:1200", "--row-offset", 1000)
    assert found.records == [match | {"a": match["a"] + 1000} for match in expected]
    assert run(*MATCH, "--rows", "0:0").text == ""


@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_row_is_named_or_skipped(side, sides):
    sides[side][5, 2] = np.nan
    save_sides(*sides)
    assert f"{'ab'[side]}.npy: row 5" in run(*MATCH, status=1).stderr
    assert run(*MATCH, "--skip-bad").records == exact_matches(*sides)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (1, 1), (2, 9)])
def test_sides_with_fewer_rows_than_k(shape):
    a, b = save_sides(*(np.abs(gaussian(rows, 6, seed)) for seed, rows in enumerate(shape)))
    assert run(*MATCH).records == (exact_matches(a, b) if all(shape) else [])


def test_ids_and_columns_in_every_format(pa):
    a, b = gaussian(30, 5, dtype=np.float32), gaussian(40, 5, seed=1, dtype=np.float32)
    for name, rows in ("a", a), ("b", b):
        records = ({"id": f"{name}{i}", "vector": row, "text": f"{name} {i}"} for i, row in enumerate(rows))
        Path(f"{name}.jsonl").write_text(json_lines(records))
    job = ["graph", "a.jsonl", "--against", "b.jsonl", "--match", "--show", "text"]
    names = ["a", "a_id", "b", "b_id", "score", "margin", "a_text", "b_text"]
    lines = [
        [i, f"a{i}", j, f"b{j}", score, margin, f"a {i}", f"b {j}"]
        for i, j, score, margin in map(dict.values, exact_matches(a, b))
    ]
    for suffix, delimiter, options in ("tsv", "\t", ["--output-header"]), ("csv", ",", []):
        run(*job, "-o", f"out.{suffix}", *options)
        found = csv.reader(Path(f"out.{suffix}").read_text().splitlines(), delimiter=delimiter)
        assert list(found) == [names, *([str(cell) for cell in line] for line in lines)]
    for suffix, read in (
        ("parquet", pa.parquet.read_table),
        ("arrow", lambda p: pa.ipc.open_file(p).read_all()),
    ):
        run(*job, "-o", f"out.{suffix}")
        table = read(f"out.{suffix}")
        assert table.column_names == names
        assert table["margin"].to_pylist() == [np.float32(line[5]) for line in lines]
    assert [record["b_fields"]["text"] for record in run(*job).records] == [line[7] for line in lines]


def test_rows_with_one_id_can_be_kept_apart():
    rows = [{"id": name, "vector": vector} for name, vector in [("x", [1, 0]), ("y", [1, 1])]]
    Path("a.jsonl").write_text(json_lines(rows))
    job = ["graph", "a.jsonl", "--against", "a.jsonl", "--match"]
    assert [match["b_id"] for match in run(*job).records] == ["x", "y"]
    assert [match["b_id"] for match in run(*job, "--exclude-query-id").records] == ["y", "x"]


@pytest.mark.parametrize("where", [f"cpu {TIGHT}", "cpu,cpu,cpu", f"cpu,cpu {TIGHT}"])
def test_sides_that_exceed_the_budget(where):
    save_sides(gaussian(2500, 256), gaussian(2600, 256, seed=1))
    plain = run(*MATCH, "--device", "cpu").stdout
    assert plain
    assert run(*MATCH, "--device", *where.split()).stdout == plain


@pytest.mark.parametrize("order", [1, -1])
def test_a_large_side_does_not_stay_in_memory(order):
    os.mkdir("large")
    np.save("large/0.npy", gaussian(1000, 4096, dtype=np.float32))
    for number in range(1, 25):
        os.link("large/0.npy", f"large/{number}.npy")
    np.save("small.npy", np.load("large/0.npy")[7:8])
    a, b = ["large", "small.npy"][::order]
    line, peak_kb = run_measured(
        "graph", a, "--against", b, "--match", "--memory", "32M", "--device", "cpu", "--threads", 2
    )
    assert [json.loads(line)[key] for key in "ab"[::order]] == [7, 0]
    assert_memory_under(peak_kb, 200_000)  # The large side takes 410 MB.


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--match", "--match needs --against"),
        ("--min-margin 1", "--min-margin goes with --match"),
        ("--against b.npy --match --metric l2", "--metric l2 does not go with --match"),
        ("--against b.npy --match --pairs", "--match does not go with --pairs"),
        ("--against b.npy --match --query-rows 0:5", "--query-rows does not go with --match"),
        ("--against b.npy --match --group-by x", "--group-by does not go with --match"),
        ("--against b.npy --match --kept-out new", "--kept-out goes with --dedup"),
    ],
)
def test_options_that_do_not_apply(options, words, sides):
    refused("graph", "a.npy", *options.split(), status=2, saying=[words])


def test_sides_of_two_widths_need_a_prefix():
    a, b = save_sides(gaussian(50, 12), gaussian(60, 8, seed=1))
    refused(*MATCH, status=1, saying=["b.npy: rows have 8 values, but those of a.npy have 12"])
    assert run(*MATCH, "--prefix", 6).records == exact_matches(a[:, :6], b[:, :6])
