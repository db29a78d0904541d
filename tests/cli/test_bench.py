"""hrxdb-bench. No test looks at how long anything takes."""

import statistics

import numpy as np
import pytest
from harness import METRICS, exact_hits, exact_scores, gaussian, refused, run

SMALL = ["--generate", 700, "--dims", 37]


def bench(*args):
    return run("bench", *args).records


def pick(report, *keys):
    return tuple(report[key] for key in keys)


def test_report_follows_from_its_samples():
    (report,) = bench(*SMALL, "--device", "cpu")  # A GPU's search has no phases.
    assert pick(report, "rows", "dims", "dtype", "batch", "k", "metric") == (700, 37, "f16", 1, 10, "cosine")
    assert len(report["search"]["warmups_ms"]) == 3
    for part in pick(report, "read_control", "scan", "search"):
        assert len(part["samples_ms"]) == 30
        assert part["median_ms"] == pytest.approx(statistics.median(part["samples_ms"]), rel=1e-3)
        assert part["p95_ms"] == sorted(part["samples_ms"])[28]
        assert part["gb_per_s"] == pytest.approx(700 * 37 * 2 / part["median_ms"] / 1e6, rel=1e-3)
    assert report["check"] == {"queries": 16, "hits": 160, "wrong_queries": 0, "passed": True}
    assert report["rows_rescored_per_query"] >= 10
    assert all(pick(report, "kernel", "phases_ms", "workspace_bytes"))
    assert all(pick(report["hardware"], "device", "cpu", "threads", "system"))
    assert "one_by_one" not in report
    assert "fp16_rounding" not in report


@pytest.mark.parametrize("metric", METRICS)
def test_batch_is_checked_and_timed_one_by_one(metric):
    (report,) = bench(*SMALL, "--batch", 50, "--metric", metric, "--samples", 2, "--check", "1K")
    assert pick(report["check"], "queries", "passed") == (100, True)
    search, alone = pick(report, "search", "one_by_one")
    assert search["tflop_per_s"] == pytest.approx(2 * 700 * 37 * 50 / search["median_ms"] / 1e9, rel=1e-3)
    assert len(alone["samples_ms"]) == 32
    assert pick(alone["check"], "queries", "passed") == (32, True)
    assert alone["batch_speedup"] == pytest.approx(50 * alone["median_ms"] / search["median_ms"], rel=1e-3)


@pytest.mark.parametrize(
    ("args", "least", "most"),
    [
        (["--workload", "bulk-threshold"], 70, 130),
        (["--threshold-hits", 100, "--metric", "l2", "-k", 2], 1, 2),
        (["--workload", "bulk-exclude", "--exclude-best", 695], 5, 5),
        (["--filter", "10%", "-k", "all"], 45, 95),
        (["--groups", 7, "--filter", "50%", "--exclude-best", 50], 7, 7),
    ],
)
def test_rules_shape_the_checked_answers(args, least, most):
    (report,) = bench(*SMALL, "--batch", 8, *args)
    check = report["check"]
    assert check["passed"]
    assert report["one_by_one"]["check"]["passed"]
    assert least <= check["hits"] / check["queries"] <= most


def test_no_check_is_not_a_pass():
    (report,) = bench(*SMALL, "--check", 0, "--warmups", 0)
    assert report["check"]["passed"] is None


def test_options_replace_the_values_of_named_workloads():
    reports = bench("--workload", "all", "--generate", 1100, "--batch", 3, "--samples", 1)
    assert [pick(report, "workload", "dims", "k", "metric") for report in reports] == [
        ("one", 384, 10, "cosine"),
        ("one-deep", 384, 1024, "cosine"),
        ("sixty", 384, 5, "cosine"),
        ("page", 384, 10, "cosine"),
        ("bulk", 384, 10, "cosine"),
        ("bulk-100", 384, 100, "cosine"),
        ("bulk-deep", 384, 1024, "cosine"),
        ("narrow", 128, 100, "l2sq"),
        ("graph", 768, 10, "cosine"),
    ]
    assert {pick(report, "rows", "batch", "samples") for report in reports} == {(1100, 3, 1)}


def test_graph_searches_with_every_row():
    sixty, graph = bench("--workload", "sixty,graph", *SMALL, "--samples", 1, "--save-data", "data")
    assert (sixty["batch"], graph["batch"]) == (60, 700)
    assert graph["saved"]["queries"] == graph["saved"]["rows"] == "data/rows-700x37.npy"
    assert np.load(graph["saved"]["hits"])[:, 0].tolist() == list(range(700))


@pytest.mark.parametrize("excluded", [0, 64, 695])
def test_saved_data_is_what_was_searched(excluded):
    (report,) = bench(*SMALL, "--batch", 4, "--exclude-first", excluded, "--save-data", "a/b")
    rows, queries, hits = map(np.load, pick(report["saved"], "rows", "queries", "hits"))
    assert (rows.shape, rows.dtype, queries.shape) == ((700, 37), np.float16, (4, 37))
    expected = [
        [row for row, _ in found] for found in exact_hits(rows, queries, excluded=np.arange(excluded))
    ]
    assert [[row for row in found if row >= 0] for found in hits.tolist()] == expected


def test_saved_data_replaces_no_input():
    np.save("custom-queries.npy", gaussian(9, 37))
    refused(
        "bench", *SMALL, "-q", "custom-queries.npy", "--save-data", ".", status=2, saying=["would replace"]
    )
    assert len(np.load("custom-queries.npy")) == 9


def test_all_may_stand_in_a_list_of_workloads():
    reports = bench(*SMALL, "--workload", "all,one", "--batch", 2, "--samples", 1, "--device", "cpu")
    assert [report["workload"] for report in reports[-2:]] == ["graph", "one"]


def test_rows_that_ingest_let_through_are_not_imitated():
    good = gaussian(50, 4)
    np.save("good.npy", good)
    np.save("bad.npy", np.insert(good, 7, np.nan, axis=0))
    run("ingest", "bad.npy", "--skip-bad", "-o", "bad.hrx")
    for name in "good.npy", "bad.hrx":
        bench("--generate", 30, "--like", name, "--save-data", f"from-{name}")
    assert np.array_equal(np.load("from-bad.hrx/rows-30x4.npy"), np.load("from-good.npy/rows-30x4.npy"))


def test_seed_picks_the_data():
    def rows(seed):
        return np.load(bench(*SMALL, "--seed", seed, "--save-data", seed)[0]["saved"]["rows"])

    assert np.array_equal(rows(5), rows(5))
    assert not np.array_equal(rows(5), rows(6))


@pytest.mark.parametrize("sample_rows", [2000, 5])  # Five rows span too few directions for a plain Cholesky.
def test_generated_data_has_the_mean_and_covariance_of_a_file(sample_rows):
    sample = gaussian(sample_rows, 37, dtype=np.float32) @ gaussian(37, 37, seed=1) + 3 * np.arange(37)
    sample[:, 20] = 7
    np.save("real.npy", np.float32(sample))
    options = [
        "--generate",
        "20K",
        "--batch",
        "20K",
        "--samples",
        1,
        "--warmups",
        0,
        "--exclude-first",
        19990,
    ]
    (report,) = bench("--like", "real.npy", *options, "--save-data", ".")
    rows, queries = (np.load(path).astype(float) for path in pick(report["saved"], "rows", "queries"))
    assert not np.array_equal(rows, queries)
    deviations = sample.std(axis=0)
    for made in (rows, queries):
        assert np.all(abs(made.mean(axis=0) - sample.mean(axis=0)) <= 0.04 * deviations)
        error = np.cov(made.T, bias=True) - np.cov(sample.T, bias=True)
        assert np.all(abs(error) <= 0.05 * np.outer(deviations, deviations))


@pytest.mark.parametrize(("metric", "sign"), [("cosine", 1), ("l2", -1)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_ascending_rows_run_from_worst_to_best(metric, sign, dtype, queries):
    docs = gaussian(300, 24, dtype=dtype)
    np.save("docs.npy", docs)
    options = ["--order", "ascending", "--metric", metric, "--batch", 3, "--save-data", "."]
    (report,) = bench("docs.npy", "-q", "queries.npy", *options)
    merits = sign * exact_scores(docs, queries[:1], metric)[0]
    assert np.array_equal(np.load(report["saved"]["rows"]), docs[np.argsort(merits, kind="stable")])
    assert (report["order"], report["check"]["passed"]) == ("ascending", True)


def test_copies_of_the_best_row_are_scattered(docs, queries):
    (report,) = bench("docs.npy", "-q", "queries.npy", "--copies", "10%", "--save-data", ".")
    rows = np.load(report["saved"]["rows"])
    best = docs[exact_hits(docs, queries[:1])[0][0][0]]
    changed = np.flatnonzero((rows != docs).any(axis=1))
    assert len(changed) in (29, 30)  # One copy may land on the best row itself.
    assert (rows[changed] == best).all()
    assert set(changed // 100) == {0, 1, 2}
    assert (report["copies"], report["check"]["passed"]) == (0.1, True)


def test_each_schedule_gets_a_line():
    reports = bench(*SMALL, "--device", "cpu", "--schedule", "", "--schedule", "tile_rows=64")
    assert [report["schedule"] for report in reports] == ["", "tile_rows=64"]
    refused("bench", *SMALL, "--schedule", "nonsense=1", status=2, saying=["nonsense"])


def test_files_with_their_own_queries(docs, queries):
    (report,) = bench(
        "docs.npy", "docs.npy", "-q", "queries.npy", "--batch", 9, "-k", "all", "--save-data", "."
    )
    assert pick(report, "corpus", "queries", "rows", "k") == ("docs.npy", "queries.npy", 2 * len(docs), 600)
    assert np.array_equal(np.load(report["saved"]["queries"]), np.vstack([queries, queries[:2]]))


def test_zero_and_skipped_rows_are_neither_queries_nor_hits(docs):
    docs[::2], docs[1::4] = 0, np.nan
    np.save("docs.npy", docs)
    (report,) = bench("docs.npy", "--skip-bad", "-k", "all")
    assert pick(report["check"], "hits", "passed") == (16 * 75, True)
    refused("bench", "docs.npy", "--quiet", status=1, saying=["docs.npy", "row 1"])


def test_effect_of_rounding_matches_numpy(queries):
    # Rows so alike that FP16 cannot tell some of them apart.
    rows = 1 + gaussian(400, 24, dtype=np.float32) / 2000
    np.save("close.npy", rows)
    (report,) = bench("close.npy", "-q", "queries.npy", "--batch", 7, "--samples", 1, "--metric", "ip")
    before, after = (map(dict, exact_hits(x, queries, metric="ip")) for x in (rows, rows.astype(np.float16)))
    kept = sum(len(a.keys() & b.keys()) for a, b in zip(before, after, strict=True))
    assert 0 < kept < 70
    assert pick(report["fp16_rounding"], "queries", "recall") == (7, kept / 70)


@pytest.mark.parametrize(
    ("args", "status", "saying"),
    [
        (["--workload", "one,two"], 2, ["'two'", "bulk-deep"]),
        (["--samples", 0], 2, ["--samples"]),
        (["docs.npy", "--generate", 5], 2, ["--generate"]),
        (["--dtype", "f32"], 2, ["--dtype"]),
        (["docs.npy", "--groups", 3, "--save-data", "out"], 2, ["keeps no rules"]),
        (["--workload", "sort", "--filter", "1%"], 2, ["takes no rules"]),
        (["docs.npy", "--exclude-first", 300], 2, ["300 rows"]),
        (["--generate", "9000000000G"], 1, ["not enough memory"]),
        ([*SMALL, "-q", "docs.npy"], 1, ["docs.npy", "24", "37"]),
        (["docs.npy", "-q", "zero.npy"], 1, ["zero.npy", "query 0"]),
        (["--like", "empty.npy"], 1, ["empty.npy"]),
        (["--like", "huge.npy"], 1, ["huge.npy", "FP16"]),
        (["--like", "docs.npy", "--dims", 5], 2, ["--like"]),
        (["--like", "docs.npy", "docs.npy"], 2, ["--like"]),
        (["--copies", "1"], 2, ["--copies", "%"]),
        (["--copies", "101%"], 2, ["--copies"]),
        (["docs.npy", "-q", "zero.npy", "--order", "ascending"], 1, ["query 0"]),
        (["empty.npy"], 1, ["empty.npy"]),
        (["docs.npy", "--save-data", "docs.npy/data"], 1, ["docs.npy/data"]),
        (["docs.npy", "--device", "cuda:99"], 3, []),
    ],
)
def test_refusals(docs, args, status, saying):
    np.save("zero.npy", np.zeros_like(docs))
    np.save("huge.npy", np.float32(docs) * 1e5)
    np.save("empty.npy", docs[:0])
    assert refused("bench", *args, status=status, saying=saying).stdout == b""


def test_hamming_rows_are_random_bytes_even_when_arranged():
    for hostility in [], ["--order", "ascending", "--copies", "10%"]:
        (report,) = bench(
            "--workload", "hamming", "--generate", 700, "--samples", 1, "--save-data", ".", *hostility
        )
        assert pick(report, "dims", "dtype", "batch", "metric") == (48, "u8", 500, "hamming")
        assert report["check"]["passed"]
        rows, queries, hits = map(np.load, pick(report["saved"], "rows", "queries", "hits"))
        assert np.unpackbits(rows).mean() == pytest.approx(0.5, abs=0.02)
        assert hits[:5].tolist() == [
            [row for row, _ in best] for best in exact_hits(rows, queries[:5], metric="hamming")
        ]


def test_votes_are_timed_and_checked():
    for report in bench(
        "--workload", "vote,vote-hamming", "--generate", 700, "-k", 5, "--samples", 2, "--warmups", 0
    ):
        assert len(report["search"]["samples_ms"]) == 2
        assert 0 < report["winners"] < 700
        assert pick(report["check"], "queries", "passed") == (64, True)
        assert report["check"]["hits"] >= 2 * report["winners"]


def test_matches_are_timed_and_checked():
    sizes = ["--generate", 300, "--batch", 400, "--dims", 16, "--exclude-first", 7]
    (report,) = bench("--workload", "match", *sizes, "--samples", 2, "--check", 300)
    assert len(report["search"]["samples_ms"]) == 2
    assert 0 < report["matches"] < 300
    assert pick(report["check"], "queries", "hits", "passed") == (300, report["matches"], True)


def test_maxsim_is_timed_and_checked():
    (report,) = bench("--workload", "maxsim", "--generate", 20, "--batch", 3, "--dims", 16, "--samples", 2)
    assert pick(report, "rows", "metric", "device") == (20, "maxsim", "cpu")
    assert len(report["search"]["samples_ms"]) == 2
    assert pick(report["check"], "queries", "hits", "passed") == (3, 30, True)


def test_a_prefix_of_generated_rows_is_timed_and_saved():
    sizes = ["--generate", 300, "--batch", 3, "--samples", 1, "--save-data", "saved"]
    short, whole = bench("--workload", "prefix,one", "--dims", 300, *sizes)
    assert (short["dims"], whole["dims"], short["check"]["passed"]) == (256, 300, True)
    assert np.array_equal(np.load(short["saved"]["rows"]), np.load(whole["saved"]["rows"])[:, :256])
