"""hrxdb-info, and the checks that guard an .hrx file."""

import gzip
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import gaussian, refused, run, write_lines

ROWS = gaussian(5, 3)


@pytest.fixture
def packed():
    """The bytes of docs.hrx, which has ids."""
    np.save("docs.npy", ROWS)
    write_lines("ids.txt", "abcde")
    run("ingest", "docs.npy", "--ids", "ids.txt", "-o", "docs.hrx")
    return Path("docs.hrx").read_bytes()


def test_each_file_gets_a_line(packed):
    Path("docs.hrx.gz").write_bytes(gzip.compress(packed))
    Path("docs.jsonl").write_text("[1,2]\n[0,0]\n[3]\n")
    npy, hrx, zipped, text = run("info", "docs.npy", "docs.hrx", "docs.hrx.gz", "docs.jsonl").records
    assert npy["bytes"] == {"vectors": 30}
    for record in npy, hrx, zipped, text:
        del record["bytes"], record["gpu_bytes"]
    shape = {"rows": 5, "dims": 3, "dtype": "f16"}
    assert npy == {"file": "docs.npy", "format": "npy", **shape, "ids": False, "in_place": True}
    assert hrx.items() >= {"format": "hrx", **shape, "ids": True, "in_place": True, "version": 1}.items()
    assert [(s["name"], s["bytes"]) for s in hrx["sections"]] == [
        ("vectors", 30),
        ("ids.ends", 40),
        ("ids.bytes", 5),
        ("ids.slots", 16 * (8 + 63)),
        ("ids.repeats", 0),
        ("ids.report", 48),
        ("vectors.checksum", 8),
        ("pages", 8 * 6),
    ]
    assert zipped == hrx | {"file": "docs.hrx.gz", "in_place": False}
    assert text.items() >= {"rows": 3, "dims": 2, "in_place": False, "bad_rows": 1, "zero_rows": 1}.items()


@pytest.mark.usefixtures("packed")
def test_a_bad_file_spares_the_others():
    outcome = run("info", "missing.npy", "docs.npy", status=1)
    assert [record["file"] for record in outcome.records] == ["docs.npy"]
    assert "missing.npy" in outcome.stderr
    refused("info", "docs.npy", "docs.hrx", "--ids", "ids.txt", status=1, saying=["5 ids", "10 rows"])


def test_without_files_it_lists_the_devices():
    cpu, *others = run("info").records
    assert (cpu["device"], cpu["usable"]) == ("cpu", True)
    assert all(device["usable"] != ("problem" in device) for device in others)
    refused("info", "--verify", status=2)


def test_only_verify_reads_the_rows():
    np.save("rows.npy", np.float16([[1], [0], [np.inf]]))
    assert "bad_rows" not in run("info", "rows.npy").records[0]
    refused("info", "--verify", "rows.npy", status=1, saying=["row 2"])
    (record,) = run("info", "--verify", "--skip-bad", "rows.npy").records
    assert record.items() >= {"bad_rows": 1, "zero_rows": 1, "verified": True}.items()


def test_damage_is_named(packed):
    (report,) = (s for s in run("info", "docs.hrx").records[0]["sections"] if s["name"] == "ids.report")
    Path("changed.hrx").write_bytes(packed[: report["offset"]] + b"\xff" + packed[report["offset"] + 1 :])
    refused("info", "--verify", "changed.hrx", status=1, saying=["ids.report", "checksum"])
    Path("cut.hrx").write_bytes(packed[:63])
    refused("info", "cut.hrx", status=1, saying=["found 63 bytes", "cut short"])
    Path("cut.hrxi").touch()
    refused("info", "cut.hrxi", status=1, saying=["an .hrxi file", "is empty"])


def test_a_section_from_the_future_is_skipped_if_it_may_be():
    hrx_spec.write("new.hrx", ROWS, [("novelty", 0b10, b"data")])
    assert np.array_equal(hrx_spec.ingested("new.hrx").vectors, ROWS)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"extra": [("novelty", 1, b"data")]}, ["newer hrxdb", "'novelty'"]),
        ({"dtype": "f8"}, ["newer hrxdb", "'f8'"]),
        ({"rows": 5 + (1 << 63)}, ["damaged", "shape"]),
        ({"extra": [("ids.ends", 1, bytes(8)), ("ids.bytes", 1, b"")]}, ["damaged", "one id for each row"]),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(changes, words):
    hrx_spec.write("new.hrx", ROWS, **changes)
    refused("info", "new.hrx", status=1, saying=words)
