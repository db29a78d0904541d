"""hrxdb-graph: its four jobs, on plain and on hostile corpora."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from graph_oracle import JOBS, Oracle, clustered, graph, in_batches_of, saved
from harness import BIN, assert_memory_under, command, gaussian, refused, run, run_measured, write_lines

# For clustered(): each passes a few rows for each row, and chains them.
BOUNDS = {"cosine": 0.9, "cosine-distance": 0.1, "ip": 75, "l2": 3, "l2sq": 9, "hamming": 5}


@pytest.fixture
def rows():
    return saved(clustered())


@pytest.mark.parametrize("metric", BOUNDS)
def test_every_job_under_every_metric(metric, rows):
    if metric == "hamming":
        rows = np.packbits(np.hstack([rows > level for level in (-3, -1, 0, 2)]), axis=1)
        saved(rows)
    side = "min" if metric in ("cosine", "ip") else "max"
    bound = [f"--{side}-score", BOUNDS[metric]]
    oracle = Oracle(rows, metric, **{"low" if side == "min" else "high": BOUNDS[metric]})
    kept = sum(record["keep"] for record in oracle.dedup())
    assert 1 < len({record["component"] for record in oracle.components()}) < kept < len(rows)

    for job in JOBS:
        assert graph("--metric", metric, job, *bound).records == oracle.of(job)
    assert graph("--metric", metric, *bound).records == oracle.neighbours(None)
    assert graph("--metric", metric).records == Oracle(rows, metric).neighbours(10)
    for k in (1, 4):
        found = graph("--metric", metric, "-k", k, "--self", "first")
        assert found.records == Oracle(rows, metric).neighbours(k, first=True)


@pytest.mark.parametrize("job", [*JOBS, "-k7", "--self=first"])
def test_batches_threads_and_files_change_no_byte(job, rows):
    arguments = [job, "--min-score", 0.9]
    expected = graph(*arguments).stdout
    for size in (1, 7, 64):
        assert graph(*arguments, *in_batches_of(size), "--threads", 1 + size % 3).stdout == expected
    np.save("a.npy", rows[:101])
    np.save("b.npy", rows[101:].astype(np.float32))
    assert run("graph", "a.npy", "b.npy", *arguments).stdout == expected


@pytest.mark.parametrize("job", [*JOBS, "-k3"])
@pytest.mark.parametrize("device", ["emulator32", "emulator64"])
def test_an_emulated_gpu_prints_the_same(device, job):
    if not (BIN.parent / f"lib/hrxdb/{device}.so").exists():
        pytest.skip("no emulator")
    saved(clustered(140))
    arguments = [job, "--min-score", 0.9, "--device"]
    assert graph(*arguments, device).stdout == graph(*arguments, "cpu").stdout


@pytest.mark.parametrize("job", [*JOBS, "-k10"])
def test_a_gpu_prints_the_same(gpu, job):
    rows = clustered(40_000, 32)
    rows[5::25] = rows[5]
    saved(rows)
    arguments = [job, "--min-score", 0.92, "--device"]
    assert graph(*arguments, gpu).stdout == graph(*arguments, "cpu").stdout


def test_bounds_on_both_sides(rows):
    oracle = Oracle(rows, low=0.85, high=0.95)
    for job in JOBS:
        assert graph(job, "--min-score", 0.85, "--max-score", 0.95, *in_batches_of(50)).records == oracle.of(
            job
        )
    assert graph("--pairs", "--max-score", -0.9).records == Oracle(rows, high=-0.9).pairs()


def test_rows_that_occur_twice_make_one_pair_each():
    saved(np.tile(gaussian(500, 96), (2, 1)))
    assert graph("--pairs", "--min-score", 1).text == "".join(
        f'{{"a":{row},"b":{row + 500},"score":1}}\n' for row in range(500)
    )


def test_a_chain_is_one_component_but_its_ends_are_kept():
    angles = np.radians([0, 20, 40])
    saved(np.float32([np.cos(angles), np.sin(angles)]).T)
    assert graph("--dedup", "--min-score", 0.9).text == (
        '{"row":0,"keep":true}\n{"row":1,"keep":false,"twin":0,"score":0.9396926}\n{"row":2,"keep":true}\n'
    )
    assert graph("--components", "--min-score", 0.9).records == [{"row": r, "component": 0} for r in range(3)]


def test_millions_of_pairs_stream_out_in_bounded_memory():
    rows = gaussian(50_000, 32, dtype=np.float32)
    copies = np.sort(np.random.default_rng(1).choice(len(rows), 3000, replace=False))
    rows[copies] = 1 + 0.01 * rows[copies]
    saved(rows.astype(np.float16))
    arguments = ["rows.npy", "--pairs", "--min-score", 0.99, "--device", "cpu", "-o", "pairs.tsv"]
    _, peak_kb = run_measured("graph", *arguments, "--threads", 4)

    columns = subprocess.run(["cut", "-f1,3", "pairs.tsv"], capture_output=True, check=True).stdout
    Path("pairs.tsv").unlink()
    found = np.fromstring(columns, np.int32, sep=" ").reshape(-1, 2)
    assert len(found) == 4_498_500
    assert np.array_equal(found, copies[np.transpose(np.triu_indices(3000, 1))])
    assert_memory_under(peak_kb, 256_000)


@pytest.mark.parametrize(
    ("job", "ending"), [("--dedup", '"keep":false,"twin":0,"score":1}'), ("--components", '"component":0}')]
)
def test_copies_of_one_row_are_not_compared_pair_by_pair(job, ending):
    count = 200_000
    saved(np.ones((count, 4), np.float16))
    found = graph(job, "--min-score", 0.99, "--device", "cpu", "--stats")
    assert found.text.splitlines()[1:] == [f'{{"row":{row},{ending}' for row in range(1, count)]
    assert json.loads(found.stderr)["rows_rescored"] < 50 * count


@pytest.mark.parametrize(("shuffled", "batch"), [(False, 300), (True, 1500)])
def test_crowds_with_chains_between_them(shuffled, batch):
    """On a line: two crowds with a bridge, a chain to a third, a lone row, and a wide crowd."""
    rng = np.random.default_rng(3)
    crowds = [(0, 2, 1300), (14, 16, 1100), (80, 81, 1030), (120, 133, 1300)]
    line = np.concatenate([[6, 100], np.arange(20, 80, 7), *(rng.integers(*crowd) for crowd in crowds)])
    # One row beside the line meets only the bridge, and comes after two whole crowds in its list.
    rows = np.float16([*((x, 0) for x in line), (6, 10)])
    rows = saved(rng.permutation(rows) if shuffled else rows)
    oracle = Oracle(rows, "l2", high=10)
    assert len({record["component"] for record in oracle.components()}) == 3
    for job in ("--dedup", "--components"):
        found = graph(job, "--metric", "l2", "--max-score", 10, *in_batches_of(batch))
        assert found.records == oracle.of(job)


@pytest.mark.parametrize("job", [*JOBS, "-k2"])
def test_a_bad_row_is_named_unless_it_is_skipped(job, rows):
    rows[7, 1] = np.nan
    saved(rows)
    refused("graph", "rows.npy", job, "--min-score", 0.9, status=1, saying=["row 7", "--skip-bad"])
    found = graph(job, "--min-score", 0.9, "--skip-bad")
    oracle = Oracle(rows, low=0.9)
    assert found.records == (oracle.neighbours(2) if job == "-k2" else oracle.of(job))
    assert len(found.stderr.splitlines()) == 2  # One warning for the bad row, and one for the zero row.

    saved(rows[7:8])
    refused("graph", "rows.npy", job, "--min-score", 0.9, status=1, saying=["row 0", "--skip-bad"])


def test_a_score_too_large_is_an_error():
    saved(np.float32([[1, 0], [3e19, 0], [3e19, 1], [0, 3e19]]))
    for job in JOBS:
        refused(
            "graph", "rows.npy", job, "--metric", "ip", "--min-score", 1e20, status=1, saying=["too large"]
        )
    found = graph("--metric", "ip", "-k", 1, status=1)
    assert ["error" in record for record in found.records] == [False, True, True, False]
    assert "rows.npy: row 1: " in found.stderr


@pytest.mark.parametrize("count", [0, 1])
def test_a_corpus_with_no_pairs(count):
    saved(np.ones((count, 3), np.float16))
    assert graph().records == [{"query": 0, "hits": []}] * count
    assert graph("--pairs", "--min-score", 0).records == []
    assert graph("--dedup", "--min-score", 0).records == [{"row": 0, "keep": True}] * count
    assert graph("--components", "--min-score", 0).records == [{"row": 0, "component": 0}] * count


def test_a_closed_pipe_ends_the_job_quietly():
    saved(np.ones((500, 2), np.float16))
    line = subprocess.list2cmdline(command("graph", "rows.npy", "--pairs", "--min-score", 1)) + " | head -1"
    done = subprocess.run(line, shell=True, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b'{"a":0,"b":1,"score":1}\n', b"")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pairs", "--min-score"),
        ("--dedup --metric cosine --max-score 0.9", "--min-score"),
        ("--components --metric l2 --min-score 0.1", "--max-score"),
        ("--pairs --dedup --min-score 0.9", "--dedup does not go with --pairs"),
        ("--pairs --min-score 0.9 -k 3", "-k does not go with --pairs"),
        ("--pairs --min-score 0.9 --self first", "--self"),
        ("--pairs --min-score 0.9 --group-by album", "--group-by"),
        ("--dedup --min-score 0.9 --query-rows 0:9", "--query-rows"),
        ("--components --min-score 0.9 --query-rows 0:9", "--query-rows"),
        ("--dedup --min-score 0.9 -o out.npy", "jsonl, tsv"),
        ("--dedup --min-score 0.9 --format trec", "jsonl, tsv"),
        ("--min-score 0.9 -o out.npy", "-k"),
        ("--self last", "exclude"),
        ("-q missing.npy", "unknown option -q"),
        ("-o missing.npy", "would replace the corpus"),
    ],
)
def test_usage_errors_come_before_the_corpus_is_read(arguments, message):
    Path("missing.npy").write_text("not a corpus")
    refused("graph", "missing.npy", *arguments.split(), status=2, saying=[message])


@pytest.mark.parametrize(
    "options", [[], ["--self", "first"], ["--exclude-rows", "early.txt"], ["--rows", "500:2500"]]
)
def test_many_copies_of_a_row_get_few_exact_scores(options):
    rows = gaussian(3000, 16)
    rows[100::3] = rows[0]
    rows[101::3] = rows[1]
    np.save("copies.npy", rows)
    write_lines("early.txt", range(0, 200, 2))
    graph = ["copies.npy", "-k", 4, "--device", "cpu", *options]
    outcome = run("graph", *graph, "--stats")
    assert json.loads(outcome.stderr.splitlines()[-1])["rows_rescored"] < 3000 * 200
    # Ids that are all different change no hit, but they keep the job from leaving copies out.
    write_lines("ids.txt", range(3000))
    assert outcome.rows == run("graph", *graph, "--ids", "ids.txt", "--exclude-query-id").rows
