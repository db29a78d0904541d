"""No value, row, column or earlier result is lost under the default options."""

import os
import stat
import subprocess
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import (
    PATIENCE_SECONDS,
    command,
    contents,
    exported,
    gaussian,
    json_lines,
    run,
    started,
    wait_for,
    write_lines,
)


@pytest.mark.parametrize(
    ("parts", "dtype"),
    [
        ([np.float32([[0.5, 2048]])], "f16"),
        ([np.float32([[0.1, 1]])], "f32"),
        ([np.float32([[2049, 1]])], "f32"),
        ([np.float32([[1e-9, 1e9]])], "f32"),
        ([np.uint8([[255, 1]])], "u8"),
        ([np.uint8([[255, 1]]), np.int8([[-1, 1]])], "f16"),
        ([np.float16([[0.5, 1]]).repeat(70_000, axis=0), np.float32([[0.1, 1]])], "f32"),
    ],
)
def test_ingest_takes_the_narrowest_type_that_keeps_every_value(parts, dtype):
    for number, part in enumerate(parts):
        np.save(f"{number}.npy", part)
    (summary,) = run("ingest", *sorted(Path().glob("*.npy")), "-o", "all.hrx").records
    assert (summary["dtype"], summary["max_rounding_error"]) == (dtype, 0)
    assert np.array_equal(hrx_spec.read("all.hrx").vectors, np.concatenate(parts, dtype=np.float32))


def test_an_append_keeps_old_values_and_goes_on_filling_the_columns():
    old = {"id": "a", "vector": [0.1, 1], "meta": {"year": 1999}}
    run("ingest", "-", "--keep", "year=meta.year", "-o", "a.hrx", stdin=json_lines([old]))
    new = {"id": "b", "vector": [0.5, 1], "meta": {"year": 2001}}
    assert run("ingest", "a.hrx", "-", "-o", "a.hrx", stdin=json_lines([new])).stderr == ""
    assert exported("a.hrx") == [("a", [0.1, 1]), ("b", [0.5, 1])]
    assert hrx_spec.read("a.hrx").columns == {"year": [1999, 2001]}


def test_appends_at_the_same_time_all_arrive():
    np.save("0.npy", gaussian(20_000, 8))
    run("ingest", "0.npy", "-o", "a.hrx")
    jobs = []
    for number in range(1, 7):
        np.save(f"{number}.npy", np.full((1, 8), number, np.float16))
        line = command("ingest", "a.hrx", f"{number}.npy", "-o", "a.hrx")
        jobs.append(subprocess.Popen(line, stdout=subprocess.DEVNULL))
    assert [job.wait(PATIENCE_SECONDS) for job in jobs] == [0] * 6
    assert sorted(hrx_spec.read("a.hrx").vectors[20_000:, 0]) == [1, 2, 3, 4, 5, 6]


def test_rows_are_dropped_by_number_where_ids_repeat():
    rows = [{"id": "doc", "vector": vector} for vector in ([1, 0], [2, 0], [0, 1])]
    Path("a.jsonl").write_text(json_lines(rows))
    marks = run("graph", "a.jsonl", "--dedup", "--min-score", 0.99).records
    write_lines("drop.txt", (mark["row"] for mark in marks if not mark["keep"]))
    assert hrx_spec.ingested("a.jsonl", "--exclude-rows", "drop.txt").vectors.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        ("batch docs.npy -o out.jsonl", "[1,2]\n[3,4]\n"),
        ("batch docs.npy -o out.jsonl", ""),
        ("query docs.npy -o out.jsonl", "[1,2]\n"),
        ("batch docs.npy -o out.npy --scores-out scores.npy", "[1,2]\n"),
        ("batch docs.npy --dense -o out.npy", "[1,2]\n"),
        ("gather docs.npy -o out.npy", "0\n999\n"),
        ("gather docs.npy -o out.npy", ""),
        ("ingest docs.npy - -o out.hrx", "[1,2]\n"),
    ],
)
@pytest.mark.usefixtures("docs")
def test_a_run_that_fails_or_answers_nothing_leaves_the_earlier_output(arguments, stdin):
    for name in "out.jsonl", "out.npy", "scores.npy":
        Path(name).write_text("earlier")
    run("ingest", "docs.npy", "-o", "out.hrx")
    before = contents()
    run(*arguments.split(), stdin=stdin, status=None)
    assert contents() == before


@pytest.mark.usefixtures("docs")
def test_an_ingest_that_cannot_report_changes_nothing():
    with open("/dev/full", "w") as full:
        assert run("ingest", "docs.npy", "-o", "out.hrx", stdout=full, status=None).status != 0
    assert not Path("out.hrx").exists()


def test_a_few_bad_queries_spoil_no_others(docs):
    run("batch", "docs.npy", "-o", "out.jsonl", stdin=json_lines([[1, 2], docs[5]]), status=1)
    assert '"hits":[{"row":5,' in Path("out.jsonl").read_text().splitlines()[1]


def test_working_files_are_as_private_as_the_output(docs):
    Path("out.jsonl").touch(mode=0o600)
    job = ["docs.npy", "-o", "out.jsonl", "--device", "cpu", "--schedule", "pass_queries=8"]
    with started("batch", *job, env=os.environ | {"HRXDB_CHECKPOINT_SECONDS": "0.002"}, umask=0) as process:
        process.stdin.write(json_lines(docs[:32]).encode())
        wait_for(Path("out.jsonl.hrxdb-checkpoint").exists)
        for name in "out.jsonl.hrxdb-checkpoint", "out.jsonl.hrxdb-partial":
            assert stat.S_IMODE(os.stat(name).st_mode) == 0o600
        process.stdin.close()
        assert process.wait(PATIENCE_SECONDS) == 0
    assert stat.S_IMODE(os.stat("out.jsonl").st_mode) == 0o600
