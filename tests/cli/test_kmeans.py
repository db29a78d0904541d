"""hrxdb-kmeans: Lloyd's algorithm as NumPy runs it, with the same bytes on every device."""

import os
from itertools import pairwise

import numpy as np
import pytest
from harness import assert_memory_under, blobs, contents, exact_scores, gaussian, refused, run, run_measured

SCORE = {"l2": "l2sq", "cosine": "cosine-distance"}


def kmeans(rows, *args):
    """The centroids, the labels and the lines."""
    np.save("rows.npy", rows)
    lines = run("kmeans", "rows.npy", "-o", "c.npy", "--labels-out", "l.npy", *args).records
    return np.load("c.npy"), np.load("l.npy"), lines


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("metric", SCORE)
def test_each_round_is_one_of_lloyds(metric):
    rows = gaussian(600, 19)
    options = ["-k", 7, "--metric", metric]
    before, old_labels, _ = kmeans(rows, *options, "--rounds", 2)
    after, labels, lines = kmeans(rows, *options, "--rounds", 3)
    assert (after.dtype, labels.dtype, labels.shape) == (np.float32, np.int32, (600,))

    values = unit(np.float64(rows)) if metric == "cosine" else np.float64(rows)
    means = np.array([values[old_labels == cluster].mean(axis=0) for cluster in range(7)])
    np.testing.assert_allclose(after, unit(means) if metric == "cosine" else means, atol=2e-7)
    assert not np.array_equal(before, after)

    scores = exact_scores(after, rows, SCORE[metric])
    assert labels.tolist() == scores.argmin(axis=1).tolist()
    objective = pytest.approx(np.float64(scores.min(axis=1)).sum(), rel=1e-9)
    assert lines[-1] == {
        "round": 3,
        "objective": objective,
        "moved": (labels != old_labels).sum(),
        "empty": 0,
    }
    assert [line["round"] for line in lines] == [0, 1, 2, 3]
    assert all(a["objective"] > b["objective"] for a, b in pairwise(lines))


def test_plus_plus_finds_small_far_clusters_and_then_stops():
    rows = gaussian(2000, 4, dtype=np.float32)
    rows[:5] += 1e4 * np.arange(1, 6)[:, None]
    _, labels, lines = kmeans(rows, "-k", 6)
    assert sorted(np.bincount(labels)) == [1, 1, 1, 1, 1, 1995]
    assert [line["moved"] for line in lines] == [2000, 0]


def test_plus_plus_draws_no_row_twice_between_passes():
    _, _, lines = kmeans(gaussian(300, 3), "-k", 300, "--rounds", 0)
    assert lines == [{"round": 0, "objective": 0, "moved": 300, "empty": 0}]


def test_empty_clusters_are_repaired():
    rows = np.concatenate([np.ones((500, 8), np.float16), gaussian(20, 8)])
    _, labels, lines = kmeans(rows, "-k", 10, "--starts", "sample")
    assert lines[0]["empty"] > 5
    assert lines[-1]["empty"] == 0
    assert len(set(labels)) == 10


@pytest.mark.parametrize("starts", ["kmeans++", "sample"])
def test_fewer_distinct_rows_than_centroids(starts):
    _, labels, lines = kmeans(np.tile(np.float32([[1, 2], [3, 4]]), (10, 1)), "-k", 4, "--starts", starts)
    assert (lines[-1]["objective"], lines[-1]["empty"], len(set(labels))) == (0, 2, 2)


def test_bad_and_zero_rows():
    rows = gaussian(50, 5)
    rows[3] = 0
    rows[7, 1] = np.nan
    np.save("rows.npy", rows)
    refused("kmeans", "rows.npy", "-k", 2, "-o", "c.npy", status=1, saying=["row 7", "--skip-bad"])
    for metric, left_out in [("l2", [7]), ("cosine", [3, 7])]:
        centroids, labels, _ = kmeans(rows, "-k", 4, "--skip-bad", "--metric", metric)
        assert np.flatnonzero(labels == -1).tolist() == left_out
        assert np.isfinite(centroids).all()
    refused(
        "kmeans",
        "rows.npy",
        "-k",
        50,
        "--quiet",
        "--skip-bad",
        "-o",
        "c.npy",
        status=1,
        saying=["49 rows", "50"],
    )


def test_refusals():
    np.save("rows.npy", np.float32([[1e30], [-1e30], [0]]))
    refused("kmeans", "rows.npy", "-k", 1, "-o", "c.npy", status=1, saying=["too large for FP32"])
    refused("kmeans", "rows.npy", "-k", 1, "-o", "-", status=2, saying=["stdout"])
    refused("kmeans", "rows.npy", "-k", 1, "-o", "c.trec", status=2, saying=[".npy"])
    refused("kmeans", "rows.npy", "-k", 1, "-o", "rows.npy", status=2, saying=["would replace"])


def awkward(dtype):
    """Clusters, with copies, near-copies, a zero row, a bad row and rows of very different lengths."""
    rows = blobs(420, 70, 9).astype(dtype)
    rows[100:140] = rows[99]
    rows[120:140, 0] += np.linspace(0, 0.01, 20)
    rows[200:230] *= 1e-4
    rows[230:240] *= 1e3 if dtype == np.float16 else 1e13
    rows[5] = 0
    rows[6, 3] = np.inf
    return rows


@pytest.mark.parametrize(
    ("dtype", "options", "where"),
    [
        (np.float16, "-k 70 --starts sample", "--threads 3"),
        (np.float16, "-k 9 --metric cosine", "--memory 2M"),
        (np.float32, "-k 130 --starts sample --rounds 1", ""),
        (np.float32, "-k 66 --metric cosine --starts sample", "--sketch 8"),
    ],
)
def test_a_seed_fixes_the_result_on_any_device(device, dtype, options, where):
    common = ["--skip-bad", "--rounds", 2, *options.split()]
    expected = kmeans(awkward(dtype), *common, "--device", "cpu", "--threads", 1)
    np.testing.assert_equal(kmeans(awkward(dtype), *common, "--device", device, *where.split()), expected)
    assert kmeans(awkward(dtype), *common, "--seed", 1)[2] != expected[2]


def test_rows_past_the_budget_pass_through_in_windows():
    device = "emulator64"
    rows = np.float32(blobs(1600, 64, 5))
    common = ["-k", 5, "--starts", "sample", "--rounds", 1]
    found = kmeans(rows, *common, "--device", device, "--memory", "850K", "--schedule", "scan=plain")
    np.testing.assert_equal(found, kmeans(rows, *common, "--device", "cpu"))


@pytest.mark.parametrize(
    ("suffix", "options"), [("parquet", "-k 2"), ("npy", "-k 2 --starts sample --rows 5: --metric cosine")]
)
def test_the_cpu_keeps_within_a_tenth_of_the_rows(suffix, options, request):
    rows = np.float32(blobs(2000, 1024, 5))
    os.mkdir("set")
    if suffix == "npy":
        np.save("set/0.npy", rows)
    else:
        pa = request.getfixturevalue("pa")
        pa.parquet.write_table(pa.table({"v": list(rows)}), "set/0.parquet", use_dictionary=False)
    for number in range(1, 30):
        os.link(f"set/0.{suffix}", f"set/{number}.{suffix}")

    def cluster(folder, *budget):
        os.mkdir(folder)
        outputs = ["-o", f"{folder}/c.npy", "--labels-out", f"{folder}/l.npy"]
        job = ["kmeans", "set", *options.split(), "--rounds", 1, "--device", "cpu", "--threads", 2]
        lines, peak_kb = run_measured(*job, *outputs, *budget)
        return (lines, {path.name: data for path, data in contents(folder).items()}), peak_kb

    expected, _ = cluster("whole")
    found, peak_kb = cluster("streamed", "--memory", "24M")
    assert found == expected
    assert len(found[1]) == 2
    assert_memory_under(peak_kb, 160_000)  # The rows take 246 MB.
