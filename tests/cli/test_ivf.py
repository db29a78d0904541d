"""IVF indexes: what they hold, what a search through one finds, and that no device changes either."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import (
    METRICS,
    blobs,
    exact_hits,
    exact_scores,
    gaussian,
    index_section,
    json_lines,
    read_xvecs,
    recall_of,
    refused,
    run,
    write_lines,
)

TYPES = ["ivf-pq", "ivf-flat"]


@pytest.fixture
def rows():
    """900 x 22 clustered rows of unequal lengths as rows.npy, and 12 queries as q.npy."""
    values = blobs(900, 22, 12) * np.linspace(0.5, 2, 900, dtype=np.float16)[:, None]
    np.save("rows.npy", values)
    np.save("q.npy", np.float32(blobs(12, 22, 12, seed=1)))
    return values


def build(*args, corpus="rows.npy", output="i.hrxi"):
    (summary,) = run("index", corpus, "-o", output, *args).records
    return summary


def search(*args, **options):
    return run("batch", "rows.npy", "-q", "q.npy", "--index", "i.hrxi", *args, **options)


def exact(*args):
    return run("batch", "rows.npy", "-q", "q.npy", *args)


@pytest.mark.parametrize(
    ("kind", "effort", "warns"),
    [("ivf-flat", "--rerank", True), ("ivf-flat", "--probes", False), ("ivf-pq", "--rerank", False)],
)
def test_only_a_setting_that_the_index_uses_ends_the_warning_of_missed_hits(rows, kind, effort, warns):
    build("--type", kind)
    assert ("may miss hits" in search(effort, 10).stderr) == warns


def decode(dims):
    """The centroids, and each place's list, row and vector, read as hrxdb(5) says."""
    lists, code_bytes = index_section("ivf.shape", "<u4").tolist()
    centroids = index_section("ivf.centroids", "<f4").reshape(lists, dims)
    list_of = np.repeat(np.arange(lists), np.diff(index_section("ivf.starts", "<u4")))
    vectors = np.float64(centroids[list_of])
    if code_bytes:
        codebook = index_section("pq.codebook", "<f4").reshape(dims, 256)
        codes = (
            index_section("pq.codes", "u1")
            .reshape(-1, code_bytes, 64)
            .transpose(0, 2, 1)
            .reshape(-1, code_bytes)
        )
        for subspace in range(code_bytes):
            span = slice(subspace * dims // code_bytes, (subspace + 1) * dims // code_bytes)
            vectors[:, span] += codebook[span, codes[: len(list_of), subspace]].T
    return centroids, list_of, index_section("ivf.rows", "<u4"), vectors


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.usefixtures("rows")
def test_every_list_with_a_full_rerank_is_the_exact_search(kind, metric):
    build("--type", kind, "--metric", metric)
    everything = ["--probes", "all", *(["--rerank", "all"] if kind == "ivf-pq" else [])]
    assert search(*everything).stdout == exact("--metric", metric).stdout


@pytest.mark.parametrize("metric", ["cosine", "l2sq", "ip"])
def test_the_hits_are_the_rows_whose_codes_are_nearest_in_the_nearest_lists(rows, metric):
    build("--metric", metric, "--lists", 9, "--code-bytes", 5)
    centroids, list_of, row_of, vectors = decode(22)
    nearest = exact_scores(centroids, rows, "cosine-distance" if metric == "cosine" else "l2sq").argmin(
        axis=1
    )
    assert row_of.tolist() == np.argsort(nearest, kind="stable").tolist()

    queries = np.load("q.npy")
    points = queries / np.linalg.norm(queries, axis=1, keepdims=True) if metric == "cosine" else queries
    costs = -points @ vectors.T if metric == "ip" else exact_scores(vectors, points, "l2sq")
    # The product with a row's residual is taken from whole numbers, up to 80 for subspaces of 5.
    residuals = vectors - centroids[list_of]
    steps = (
        np.abs(points).max(axis=1, keepdims=True) / 80,
        np.abs(index_section("pq.codebook", "<f4")).max() / 80,
    )
    rounded = [np.rint(values / step) * step for values, step in zip((points, residuals), steps, strict=True)]
    costs += (points @ residuals.T - rounded[0] @ rounded[1].T) * (1 if metric == "ip" else 2)
    expected = []
    for cost, probed in zip(costs, exact_hits(centroids, queries, 2, metric), strict=True):
        places = np.flatnonzero(np.isin(list_of, [number for number, _ in probed]))
        expected.append(row_of[places[np.argsort(cost[places])[:15]]].tolist())
    found = search("--probes", 2, "--rerank", 15, "-k", 15)
    assert recall_of(found.rows, expected) == 1

    scores = exact_scores(rows, queries, metric)
    for number, record in enumerate(found.records):
        assert [np.float32(hit["score"]) for hit in record["hits"]] == scores[
            number, found.rows[number]
        ].tolist()


def test_a_flat_index_searches_its_lists_exactly(rows):
    assert build("--type", "ivf-flat", "--lists", 20)["bytes"] < 900 * 4 + 20 * 22 * 4 + 10 * 4096
    centroids, list_of, row_of, _ = decode(22)
    queries = np.load("q.npy")
    for query, probed, found in zip(
        queries, exact_hits(centroids, queries, 3), search("--probes", 3).rows, strict=True
    ):
        others = row_of[~np.isin(list_of, [number for number, _ in probed])]
        assert found == [row for row, _ in exact_hits(rows, [query], excluded=others)[0]]


@pytest.mark.parametrize("metric", ["cosine", "l2", "ip"])
def test_neither_the_scale_nor_the_type_of_the_values_changes_the_hits(metric):
    values = np.clip(blobs(300, 12, 6) * 30 + 128, 0, 255).astype(np.uint8)
    answers = []
    for scaled in (values, np.float32(values) * 2.0**-45, np.float32(values) * 2.0**45):
        np.save("rows.npy", scaled[20:])
        np.save("q.npy", scaled[:20])
        build("--metric", metric)
        answers.append(search("--probes", 2, "--rerank", 10).rows)
    assert answers[0] == answers[1] == answers[2]


SEARCHES = [
    "--probes 3 --rerank 12",
    "--probes all --rerank 30 -k 20 --exclude-rows odd.txt --rows 7:880",
    "--probes 1 --only-rows few.txt -k 4",
    "--probes 2 --max-score 0.6 -k 3",
]


@pytest.mark.parametrize(
    ("index", "where"),
    [
        ("--type ivf-pq", "--threads 3"),
        ("--type ivf-pq --metric ip --code-bytes 22", ""),
        ("--type ivf-pq --metric l2 --code-bytes 3 --lists 2", ""),
        ("--type ivf-flat", ""),
    ],
)
def test_a_seed_fixes_the_index_and_the_hits_on_any_device(rows, device, index, where):
    rows[100:160] = rows[99]
    rows[5], rows[6, 0] = 0, np.nan
    np.save("rows.npy", rows)
    np.save("q.npy", np.float32(rows[[99, 3, 700]]))
    write_lines("odd.txt", range(1, 900, 2))
    write_lines("few.txt", range(0, 900, 100))
    build(*index.split(), "--skip-bad", "--device", "cpu", "--threads", 1)
    for options in SEARCHES:
        words = ["--skip-bad", *options.split()]
        if "flat" in index and "--rerank" in words:
            del words[3:5]
        assert (
            search(*words, "--device", device, *where.split()).stdout
            == search(*words, "--device", "cpu").stdout
        )


def test_the_bytes_of_an_index_are_the_same_on_any_device(device):
    np.save("rows.npy", blobs(70, 9, 3))
    build("--lists", 3, "--device", "cpu", "--threads", 1, "--schedule", "isa=portable")
    build("--lists", 3, "--device", device, output="other.hrxi")
    assert Path("other.hrxi").read_bytes() == Path("i.hrxi").read_bytes()
    build("--lists", 3, "--seed", 1, output="other.hrxi")
    assert index_section("ivf.centroids", "u1").tobytes() not in Path("other.hrxi").read_bytes()


@pytest.mark.parametrize("isa", ["avx512", "avx2", "neon"])
@pytest.mark.usefixtures("rows")
def test_every_instruction_set_gives_the_same(isa):
    if run("query", "rows.npy", "--device", "cpu", "--schedule", f"isa={isa}", status=None).status:
        pytest.skip(f"this CPU has no {isa}")
    answers = []
    for name in ("portable", isa):
        where = ["--device", "cpu", "--schedule", f"isa={name}"]
        build(*where)
        answers.append((Path("i.hrxi").read_bytes(), search("--probes", 5, "--rerank", 10, *where).stdout))
    assert answers[0] == answers[1]


def test_only_the_index_need_be_on_the_gpu():
    np.save("rows.npy", np.float32(blobs(1500, 420, 5)))
    np.save("q.npy", blobs(2, 420, 5, seed=1))
    build("--lists", 4, "--code-bytes", 105, "--metric", "l2")
    effort = ["--probes", 3, "--rerank", 14]
    found = search(*effort, "--device", "emulator64", "--memory", "4M", "--stats")
    assert json.loads(found.stderr)["bytes"]["norms"] == 0  # A GPU keeps those beside the rows.
    assert found.stdout == search(*effort, "--device", "cpu").stdout
    too_small = ["--index", "i.hrxi", "--device", "emulator64", "--memory", "500K"]
    refused("batch", "rows.npy", "-q", "q.npy", *too_small, status=2, saying=["the index needs"])


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_a_gpu_needs_only_the_sketch_of_a_flat_index(accelerator, metric):
    values = np.float32(blobs(1500, 420, 5))
    values[100:400] = values[7]  # More equal rows than the first search lists.
    np.save("rows.npy", values)
    # Under cosine, there are enough queries for each of the two threads to take its own.
    np.save("q.npy", values[[7, *range(500, 640 if metric == "cosine" else 502)]])
    build("--lists", 4, "--metric", metric)
    found = search("--probes", 2, "--device", accelerator, "--memory", "4M", "--threads", 2, "--stats")
    stats = json.loads(found.stderr)
    assert stats["bytes"]["sketch"] > 0
    assert "upload" not in stats["seconds"]
    assert found.stdout == search("--probes", 2, "--device", "cpu").stdout


@pytest.mark.parametrize("kind", TYPES)
def test_candidates_that_do_not_fit_change_no_hit(rows, accelerator, kind):
    rows[100:400] = rows[99]
    np.save("rows.npy", rows)
    np.save("q.npy", np.float32(rows[[3, 99, 700, 99]]))
    build("--type", kind, "--lists", 5)
    effort = ["--probes", 3, "--rerank", 12]
    cramped = search(*effort, "--device", accelerator, "--schedule", "candidate_slots=64")
    assert cramped.stdout == search(*effort, "--device", "cpu").stdout


@pytest.mark.parametrize("metric", ["cosine", "l2", "ip"])
def test_centroids_that_are_nearly_tied_are_chosen_alike_on_any_device(accelerator, metric):
    """The rows differ by less than FP16 can tell, so only exact scores can rank their lists."""
    values = 1 + 0.002 * gaussian(400, 16, dtype=np.float32)
    np.save("rows.npy", values)
    np.save("q.npy", 1 + 0.002 * gaussian(6, 16, seed=1, dtype=np.float32))
    build("--lists", 40, "--metric", metric)
    on_cpu = search("--probes", 3, "-k", 5, "--device", "cpu").stdout
    assert on_cpu != exact("--metric", metric, "-k", 5).stdout
    assert search("--probes", 3, "-k", 5, "--device", accelerator).stdout == on_cpu


@pytest.mark.parametrize("options", ["", "--self first", "--schedule head=32"])
@pytest.mark.usefixtures("rows")
def test_a_graph_through_a_flat_index_is_the_same_on_any_device(accelerator, options):
    build("--lists", 6)
    job = [
        "rows.npy",
        "-k",
        3,
        "--index",
        "i.hrxi",
        "--probes",
        2,
        "--query-rows",
        "300:450",
        *options.split(),
    ]
    assert run("graph", *job, "--device", accelerator).stdout == run("graph", *job, "--device", "cpu").stdout


def test_an_answer_does_not_depend_on_the_other_queries(rows):
    build("--code-bytes", 1, "--lists", 2)
    lines = [{"vector": rows[i], "k": 1 + 7 * (i % 5), "exclude_rows": list(range(i))} for i in range(12)]
    lines += [{"vector": rows[i], "min_score": 0.5 + i / 30} for i in range(12)]
    common = ["rows.npy", "--index", "i.hrxi", "--probes", 1, "--rerank", 1]
    together = run("batch", *common, stdin=json_lines(lines)).rows
    assert together == [run("query", *common, stdin=json_lines([line])).rows[0] for line in lines]


@pytest.mark.parametrize(
    "job", [["-k", 5], ["--dedup", "--min-score", 0.82], ["--pairs", "--min-score", 0.82]]
)
@pytest.mark.usefixtures("rows")
def test_graphs(job):
    build()
    truth = run("graph", "rows.npy", *job).stdout
    assert (
        run("graph", "rows.npy", *job, "--index", "i.hrxi", "--probes", "all", "--rerank", "all").stdout
        == truth
    )
    tuned = run("graph", "rows.npy", *job, "--index", "i.hrxi", "--recall", 0.9)
    assert json.loads(tuned.stderr.splitlines()[0])["recall"] > 0.85


def test_published_sift(data):
    base, queries = (data / f"truth/siftsmall/siftsmall_{name}.fvecs" for name in ("base", "query"))
    build("--metric", "l2", "--lists", 100, "--code-bytes", 8, corpus=base)
    truth = read_xvecs(data / "truth/siftsmall/siftsmall_groundtruth.ivecs", np.int32)[:, :10]
    found = run("batch", base, "-q", queries, "--index", "i.hrxi", "--probes", 16, "--rerank", 100).rows
    assert recall_of(found, truth.tolist()) > 0.97


def test_a_recall_that_needs_most_of_the_lists_is_reached_by_an_exact_search():
    np.save("rows.npy", gaussian(66_000, 256))
    np.save("queries.npy", gaussian(200, 256, seed=1))
    assert run("index", "rows.npy", "--lists", 8, "-o", "i.hrxi").records[0]["type"] == "ivf-flat"
    job = ["rows.npy", "-q", "queries.npy", "--device", "cpu"]
    tuned = run("batch", *job, "--index", "i.hrxi", "--recall", 0.7)
    assert "the index would be slower" in tuned.stderr
    assert tuned.stdout == run("batch", *job).stdout
