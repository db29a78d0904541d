"""Sketches: what hrxdb-ingest stores, and that no choice of one changes a byte of output."""

import json
import os
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import METRICS, exact_output, gaussian, refused, run

DIMS = 70
LENGTH = 96


@pytest.fixture
def rows():
    values = gaussian(3001, DIMS, seed=1) + np.float16(0.5)
    np.save("rows.npy", values)
    np.save("queries.npy", gaussian(9, DIMS, seed=2, dtype=np.float32))
    run("ingest", "rows.npy", "-o", "rows.hrx")
    return values


def search(*args, **options):
    return run("batch", *args, "-q", "queries.npy", "--device", "cpu", **options)


def stats_of(*args):
    return json.loads(search(*args, "--stats").stderr.splitlines()[-1])


def rotate(vectors):
    """As hrxdb(5) describes it."""
    mixed = np.arange(1, LENGTH + 1, dtype=np.uint32) * np.uint32(0x9E3779B9)
    mixed = (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
    vectors = np.pad(vectors, [(0, 0), (0, LENGTH - DIMS)]) * np.where(mixed >> 31, -1, 1)
    for _ in range(7):
        a, b = np.split(vectors, 2, axis=1)
        vectors = np.stack([a + b, a - b], axis=2).reshape(-1, LENGTH) / np.sqrt(2)
    return vectors


def levels_of(codes, bits):
    lines = np.frombuffer(codes, np.uint8).reshape(-1, LENGTH * bits // 32, 16, 4).swapaxes(1, 2).astype(int)
    levels = lines - 128 if bits == 8 else 16 * np.concatenate([lines % 16, lines // 16], axis=3) - 120
    return levels.reshape(-1, LENGTH)


@pytest.mark.parametrize("bits", [4, 8])
def test_the_sections_are_as_the_manual_says(rows, bits):
    sections = hrx_spec.read("rows.hrx").sections
    axis = np.frombuffer(sections["sketch.axis"], "<f4").astype(float)
    norm, along, step, error = np.frombuffer(sections[f"sketch{bits}.rows"], "<f4").reshape(-1, 4).T
    coded = step[:, None] * levels_of(sections[f"sketch{bits}.codes"], bits)[: len(rows)]

    lengths = np.linalg.norm(rows.astype(float), axis=1)
    units = rows / lengths[:, None]
    assert np.allclose(norm, lengths)
    assert np.allclose(along, units @ axis)
    assert along.mean() > 0.4
    residual = np.linalg.norm(rotate(units - np.outer(units @ axis, axis)) - coded, axis=1)
    assert residual.mean() < {4: 0.11, 8: 0.007}[bits]
    query_error = np.sqrt(2 * 7 / LENGTH) / 127 * (np.sqrt(LENGTH / 12) + 0.2) * (1 + 2**-8)
    least = residual + np.linalg.norm(coded, axis=1) * query_error + 2**-14
    assert (least <= error).all()
    assert (error < 1.01 * least).all()


@pytest.mark.parametrize("metric", METRICS)
def test_the_output_is_the_same_with_any_sketch_or_none(rows, metric):
    np.save("part.npy", rows[1000:2000])
    for name, part in [("first", rows[:1000]), ("last", rows[2000:])]:
        np.save(f"{name}.npy", part)
        run("ingest", f"{name}.npy", "-o", f"{name}.hrx")
    expected = exact_output(rows, np.load("queries.npy"), metric=metric)
    for corpus in (["rows.npy"], ["rows.hrx"], ["first.hrx", "part.npy", "last.hrx"]):
        for sketch in ("auto", "none", "4", "8"):
            assert search(*corpus, "--metric", metric, "--sketch", sketch).text == expected


@pytest.mark.usefixtures("rows")
def test_only_a_missing_sketch_is_built():
    stored, built = (stats_of(corpus, "--sketch", 8) for corpus in ("rows.hrx", "rows.npy"))
    assert stored["kernel"].startswith("sketch8")
    assert stored["bytes"]["sketch"] == 0
    assert built["bytes"]["sketch"] >= 3001 * (LENGTH + 16)


@pytest.mark.usefixtures("rows")
def test_info_shows_the_sketches_unless_ingest_left_them_out():
    run("ingest", "rows.hrx", "--no-sketch", "-o", "bare.hrx")
    full, bare = run("info", "--verify", "rows.hrx", "bare.hrx").records
    assert (full["sketches"], bare["sketches"]) == ([4, 8], [])
    assert [section["name"] for section in full["sections"] if section["required"]] == ["vectors"]
    assert [section["name"] for section in bare["sections"]] == ["vectors", "vectors.checksum", "pages"]


def test_the_file_is_the_same_from_a_pipe_to_a_pipe_on_one_cpu():
    np.save("rows.npy", gaussian(5001, 1000, dtype=np.float32))  # Several batches, which are rounded first.
    run("ingest", "rows.npy", "-o", "rows.hrx")
    one_cpu = {min(os.sched_getaffinity(0))}
    source = Path("rows.npy").read_bytes()
    piped = run("ingest", "-", "-o", "-", stdin=source, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert piped.stdout == Path("rows.hrx").read_bytes()
    assert run("ingest", "rows.hrx", "-o", "-").stdout == piped.stdout

    np.save("queries.npy", gaussian(3, 1000, seed=2))
    assert len({search("rows.hrx", "--sketch", sketch).text for sketch in ("none", "4", "8")}) == 1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("sketch4.codes", b"short", "'sketch4.codes'"),
        ("sketch.axis", b"\xff" * 4 * DIMS, "not a unit vector"),
    ],
)
def test_a_sketch_that_cannot_be_right_is_refused(rows, name, content, words):
    sections = hrx_spec.read("rows.hrx").sections | {name: content}
    del sections["vectors"], sections["pages"]
    hrx_spec.write("bad.hrx", rows, [(key, 0, data) for key, data in sections.items()])
    refused("batch", "bad.hrx", "-q", "queries.npy", status=1, saying=["damaged", words])
