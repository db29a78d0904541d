"""The binary index: its file is what hrxdb(5) says, and a search finds what its definition does."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import blobs, exact_hits, index_section, json_lines, recall_of, refused, run, write_lines

SEED = 3


@pytest.fixture
def rows():
    """900 x 40 clustered rows as rows.npy, indexed with 40 bytes a code, and 60 queries as q.npy."""
    values = blobs(900, 40, 12)
    np.save("rows.npy", values)
    np.save("q.npy", np.float32(blobs(60, 40, 12, seed=1)))
    build("--code-bytes", 40, "--seed", SEED)
    return values


def build(*args, corpus=("rows.npy",), output="i.hrxi"):
    (summary,) = run("index", *corpus, "--type", "binary", "-o", output, *args).records
    return summary


def search(*args, **options):
    return run("batch", "rows.npy", "-q", "q.npy", "--index", "i.hrxi", *args, **options)


def rotate(vectors):
    """The 320 values of which a code holds the signs."""
    axis = index_section("binary.axis", "<f4")
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rest = np.pad(units - np.outer(units @ axis, axis), ((0, 0), (0, 24)))
    h = SEED + np.arange(1, 321, dtype=np.uint64) * 0x9E3779B97F4A7C15
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9
    h = (h ^ h >> 27) * 0x94D049BB133111EB
    values = (np.tile(rest, 5) * np.where((h ^ h >> 31) % 2, -1, 1)).reshape(-1, 64)
    for _ in range(6):
        low, high = np.hsplit(values, 2)
        values = np.stack([low + high, low - high], axis=2).reshape(-1, 64) / np.sqrt(2)
    return values.reshape(-1, 320)


def stored_bits():
    tiers = [index_section(f"binary.tier{tier}", np.uint8).reshape(900, -1) for tier in range(4)]
    assert [tier.shape[1] for tier in tiers] == [8, 8, 16, 8]
    return np.unpackbits(np.hstack(tiers), axis=1, bitorder="little")


def test_the_codes_are_the_signs_of_the_rotated_rows(rows):
    values = rotate(np.float64(rows))
    assert ((values > 0) == stored_bits())[abs(values) > 1e-6].all()


def test_the_hits_are_the_best_of_the_eligible_rows_of_least_tiered_distance(rows):
    queries, eligible = np.load("q.npy"), np.arange(0, 900, 3)
    write_lines("only.txt", eligible)
    found = search("--rerank", 15, "--only-rows", "only.txt").rows
    for query, signs, hits in zip(queries, rotate(np.float64(queries)) > 0, found, strict=True):
        differing = np.cumsum(stored_bits()[eligible] != signs, axis=1)
        forecasts = [
            differing[:, b - 1] * 320 // b - int(np.sqrt(320 * (320 - b) / b)) for b in (64, 128, 256, 320)
        ]
        candidates = np.sort(eligible[np.argsort(np.max(forecasts, axis=0), kind="stable")[:15]])
        assert hits == [candidates[place] for place, _ in exact_hits(rows[candidates], [query])[0]]


def test_only_the_seed_changes_the_file(rows):
    np.save("a.npy", rows[:333])
    np.save("b.npy", rows[333:])
    build("--code-bytes", 40, "--seed", SEED, "--threads", 1, corpus=["a.npy", "b.npy"], output="same.hrxi")
    assert Path("same.hrxi").read_bytes() == Path("i.hrxi").read_bytes()
    before = stored_bits()
    build("--code-bytes", 40)
    assert (stored_bits() != before).mean() == pytest.approx(0.5, abs=0.1)


def test_neither_the_batch_nor_the_devices_change_a_hit(rows):
    expected = search("--rerank", 12).text
    for options in ["--device", "cpu,cpu"], ["--device", "emulator32"], ["--memory", "1M"]:
        assert search("--rerank", 12, *options).text == expected
    alone = run(
        "query", "rows.npy", "--index", "i.hrxi", "--rerank", 12, stdin=json_lines(np.load("q.npy")[:1])
    )
    assert alone.text == expected.splitlines(keepends=True)[0]


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2"])
def test_recall_rises_to_the_exact_answer(rows, metric):
    summary = build("--metric", metric)
    assert (summary["code_bytes"], summary["tiers"], summary["rerank"]) == (32, 3, 109)
    np.save("q.npy", np.float32(blobs(200, 40, 12, seed=1)))  # Enough to show that recall.
    exact = run("batch", "rows.npy", "-q", "q.npy", "--metric", metric)
    assert search("--rerank", "all").text == exact.text
    tuned = search("--recall", 0.9)
    assert 10 < json.loads(tuned.stderr.splitlines()[0])["rerank"] < 300
    assert recall_of(search("--rerank", 10).rows, exact.rows) < 0.85 < recall_of(tuned.rows, exact.rows)


def test_what_it_has_no_use_for_is_refused(rows):
    index = ["rows.npy", "--type", "binary", "-o", "j.hrxi"]
    refused("index", *index, "--lists", 4, status=2, saying=["no lists"])
    refused("index", *index, "--code-bytes", 12, status=2, saying=["multiple of 8"])
    refused("index", *index, "--metric", "hamming", status=2, saying=["hamming"])
    refused(
        "batch", "rows.npy", "-q", "q.npy", "--index", "i.hrxi", "--probes", 2, status=2, saying=["no lists"]
    )
