"""Head sketches in .hrx files and in whole jobs, on rows that keep their length in a few directions."""

import json
import os
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import METRICS, exact_output, gaussian, refused, run

DIMS = 256
ROWS = 20_000


def structured(count, seed):
    directions = gaussian(17, DIMS, seed=100, dtype=np.float32)
    factors = gaussian(count, 16, seed, np.float32)
    return np.float16(2 * directions[16] + factors @ directions[:16] + gaussian(count, DIMS, seed + 50))


@pytest.fixture
def rows():
    values = structured(ROWS, 1)
    np.save("rows.npy", values)
    np.save("queries.npy", structured(40, 2))
    run("ingest", "rows.npy", "-o", "rows.hrx")
    return values


def search(*args):
    outcome = run("batch", *args, "-q", "queries.npy", "--stats")
    return outcome.text, json.loads(outcome.stderr.splitlines()[-1])


def head_of(path):
    return run("info", "--verify", path).records[0].get("head")


def test_only_rows_with_structure_get_a_head_and_it_makes_no_file_larger(rows):
    np.save("noise.npy", gaussian(ROWS, DIMS))
    run("ingest", "noise.npy", "-o", "noise.hrx")
    assert head_of("noise.hrx") is None
    assert head_of("rows.hrx") in (32, 64)
    assert Path("rows.hrx").stat().st_size <= Path("noise.hrx").stat().st_size


def test_the_basis_is_as_the_manual_says(rows):
    length = head_of("rows.hrx")
    sections = hrx_spec.read("rows.hrx").sections
    panels, axis, (tail, _) = np.split(
        np.frombuffer(sections[f"head{length}.basis"], "<f4"), [length * DIMS, -2]
    )
    directions = panels.reshape(-1, DIMS, 32).swapaxes(1, 2).reshape(length, DIMS)[:-1].astype(float)
    assert 0.99 < np.linalg.norm(directions, 2) <= 1

    norms = np.linalg.norm(rows.astype(float), axis=1)
    heads = rows / norms[:, None] @ directions.T
    tails = np.sqrt(1 - (heads**2).sum(axis=1) + 5 * (DIMS + 3) * 1.01 * 2**-24 * np.sqrt(length))
    assert (tails**2).mean() == pytest.approx(tail, rel=0.2)
    assert tail < 0.06  # The noise is a twenty-first of the squared length.
    norm, along, _, _ = np.frombuffer(sections[f"head{length}.rows"], "<f4").reshape(-1, 4).T
    assert np.allclose(norm, norms)
    assert np.allclose(along, np.column_stack([heads, tails]) @ axis, atol=1e-5)


@pytest.mark.parametrize("metric", METRICS)
def test_a_stored_head_is_scanned_and_changes_no_byte(rows, metric):
    text, stats = search("rows.hrx", "--metric", metric, "--device", "cpu")
    assert text == exact_output(rows, np.load("queries.npy"), metric=metric)
    assert stats["kernel"].startswith("head")
    assert stats["bytes"]["sketch"] == 0


def test_files_with_heads_of_their_own_streaming_and_several_devices(rows):
    more = structured(ROWS, 3)[:, ::-1]  # So that its basis is another.
    np.save("more.npy", more)
    run("ingest", "more.npy", "-o", "more.hrx")
    np.save("queries.npy", np.concatenate([structured(20, 2), structured(20, 2)[:, ::-1]]))
    expected = exact_output(np.concatenate([rows, more]), np.load("queries.npy"))
    forced = ["--schedule", "head=64"]
    for options in (
        ["cpu"],
        ["cpu,cpu"],
        ["cpu", "--memory", "8M"],
        ["cpu", "--memory", "16M", *forced],
        ["cpu,cpu", *forced],
    ):
        assert search("rows.hrx", "more.hrx", "--device", *options)[0] == expected
        assert search("rows.npy", "more.hrx", "--device", *options)[0] == expected


def test_the_file_is_the_same_on_one_cpu(rows):
    one_cpu = {min(os.sched_getaffinity(0))}
    run("ingest", "rows.npy", "-o", "again.hrx", preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert Path("again.hrx").read_bytes() == Path("rows.hrx").read_bytes()


@pytest.mark.parametrize("part", ["basis", "codes", "rows"])
def test_a_changed_byte_of_a_head_is_noticed(rows, part):
    name = f"head{head_of('rows.hrx')}.{part}"
    (section,) = (entry for entry in run("info", "rows.hrx").records[0]["sections"] if entry["name"] == name)
    content = bytearray(Path("rows.hrx").read_bytes())
    content[section["offset"] + section["bytes"] // 2] ^= 1
    Path("rows.hrx").write_bytes(content)
    refused("batch", "rows.hrx", "-q", "queries.npy", "--device", "cpu", status=1, saying=["damaged"])


def test_a_basis_that_cannot_be_right_is_refused(rows):
    name = f"head{head_of('rows.hrx')}.basis"
    sections = hrx_spec.read("rows.hrx").sections
    sections[name] = np.float32(np.nan).tobytes() + sections[name][4:]
    del sections["vectors"], sections["pages"]
    hrx_spec.write("bad.hrx", rows, [(key, 0, data) for key, data in sections.items()])
    refused("batch", "bad.hrx", "-q", "queries.npy", status=1, saying=["damaged", "head"])
