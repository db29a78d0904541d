"""--mpi, with all ranks on this machine."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, PATIENCE_SECONDS, Outcome, command, gaussian, json_lines, run, wait_for, write_lines

MODULES = BIN.parent / "lib/hrxdb"
pytestmark = pytest.mark.skipif(
    not shutil.which("mpirun") or not (MODULES / "mpi.so").exists(), reason="this build has no MPI"
)

# Open MPI's switches: for containers, for more ranks than cores, and to stay on loopback and shared memory.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
}
SEARCH = ["shards", "--ids", "ids.txt", "--file-order", "natural", "-q", "queries.jsonl"]


@contextmanager
def launched(ranks, tool, *args, env=None):
    line = ["mpirun", "-n", str(ranks), *command(tool, "--mpi", *args)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(line, bufsize=0, env=os.environ | SETTINGS | (env or {}), **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()  # Which it passes on to the ranks.


def run_ranks(ranks, tool, *args, stdin="", status=0):
    with launched(ranks, tool, *args) as process:
        output, errors = process.communicate(stdin.encode(), PATIENCE_SECONDS)
    assert process.returncode == status, errors.decode()
    return Outcome(status, output, errors.decode())


@pytest.fixture
def rows():
    """Three files, with copies of a row in each. Inner products with the queries are negative."""
    values = np.tile(np.abs(gaussian(125, 6, 1)), (4, 1))
    values[400] = 0
    os.mkdir("shards")
    for name, shard in zip([1, 2, 10], np.split(values, [90, 310]), strict=True):
        np.save(f"shards/e{name}.npy", shard)
    write_lines("ids.txt", (f"d{row}" for row in range(500)))
    vectors = -np.abs(gaussian(200, 6, 2, np.float32))
    queries = [
        {"like_id": "d499", "k": "all"},
        {"vector": vectors[0], "exclude_rows": list(range(0, 500, 2)), "score_rows": [499, 0]},
        {"vector": vectors[0], "only_rows": [3, 250, 470]},
        {"vector": vectors[0], "min_score": -0.8, "max_score": -0.7},
    ]
    Path("queries.jsonl").write_text(json_lines([*queries, *vectors]))
    return values


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (1, "-k 5"),
        (2, "-k 300 --metric ip"),
        (3, "-k 7 --exclude-rows not.txt"),
        (3, "--metric l2 --max-score 3 --rows 100:420"),
        (3, "--rows 7:9"),
        (5, "-k 9"),
        (4, "-k 9 --prefix 4"),
    ],
)
def test_ranks_split_the_rows(ranks, options, rows):
    write_lines("not.txt", range(1, 500, 3))
    plain = run("batch", *SEARCH, *options.split())
    spread = run_ranks(ranks, "batch", *SEARCH, *options.split())
    assert (spread.stdout, spread.stderr) == (plain.stdout, plain.stderr)


def test_every_score(rows):
    run("batch", *SEARCH, "--dense", "-o", "plain.npy")
    run_ranks(3, "batch", *SEARCH, "--dense", "-o", "spread.npy")
    assert Path("spread.npy").read_bytes() == Path("plain.npy").read_bytes()


def test_groups_and_columns(rows):
    write_lines("album.txt", (row % 11 for row in range(500)))
    run("ingest", *SEARCH[:5], "--column", "album=album.txt", "-o", "docs.hrx")
    search = [
        "docs.hrx",
        "-q",
        "queries.jsonl",
        "--group-by",
        "album",
        "--where",
        "album != 4",
        "--show",
        "album",
    ]
    assert run_ranks(3, "batch", *search).stdout == run("batch", *search).stdout


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (3, "-k 6 --self first"),
        (2, "--pairs --min-score 0.98 --rows 50:"),
        (3, "--dedup --min-score 0.97"),
        (2, "--components --min-score 0.98"),
        (3, "--match --against other.npy --rows 20: --prefix 5"),
    ],
)
def test_ranks_split_a_graph(ranks, options, rows):
    np.save("other.npy", gaussian(300, 7, seed=3))
    assert (
        run_ranks(ranks, "graph", "shards", *options.split()).stdout
        == run("graph", "shards", *options.split()).stdout
    )


def test_ranks_share_the_files_of_a_data_set(pa, rows):
    for part, shard in enumerate(np.split(np.float32(rows), 4)):
        os.makedirs(f"set/part={part}")
        columns = {"text": [f"Text {part}.{n}" for n in range(len(shard))], "v": list(shard)}
        pa.parquet.write_table(pa.table(columns), f"set/part={part}/0.parquet")
    np.save("q.npy", rows[:5])
    search = ["set", "-q", "q.npy", "--where", "part != 1", "--show", "text,part", "--quiet"]
    run("batch", *search, "-o", "alone.parquet")
    run_ranks(2, "batch", *search, "-o", "split.parquet")
    assert pa.parquet.read_table("split.parquet").equals(pa.parquet.read_table("alone.parquet"))


def test_the_ranks_of_a_host_take_the_devices_in_turn(rows):
    if not (MODULES / "emulator32.so").exists():
        pytest.skip("this build has no emulator")
    search = [*SEARCH, "--query-rows", "4:7"]
    spread = run_ranks(3, "batch", *search, "--device", "cpu,emulator32", "--stats", "--quiet")
    assert spread.stdout == run("batch", *search).stdout
    assert json.loads(spread.stderr)["device"] == "cpu,emulator32:0,cpu"


def test_two_ranks_share_a_gpu(rows, gpu):
    assert run_ranks(2, "batch", *SEARCH, "--device", gpu).stdout == run("batch", *SEARCH).stdout


def test_a_failure_ends_the_job_with_its_reason(rows):
    errors = run_ranks(2, "batch", *SEARCH, "--device", "cpu,cuda:99", "-o", "out.jsonl", status=3).stderr
    assert "hrxdb-batch: rank 1 on " in errors
    assert "cannot use cuda" in errors
    rows[499] = np.nan
    np.save("shards/e10.npy", rows[310:])
    errors = run_ranks(3, "batch", *SEARCH, "-o", "out.jsonl", status=1).stderr
    assert "e10.npy: row 189 (row 499 of the corpus) holds NaN" in errors
    assert not Path("out.jsonl").exists()


def test_after_a_rank_dies_any_number_of_ranks_go_on(rows):
    lines = json_lines(gaussian(3000, 6, 3))  # Half of them fill a batch.
    job = ["shards", "--ids", "ids.txt", "--file-order", "natural", "-o", "out.jsonl", "--device", "cpu"]
    with launched(3, "batch", *job, env={"HRXDB_CHECKPOINT_SECONDS": "0.01"}) as process:
        process.stdin.write(lines[: len(lines) // 2].encode())
        wait_for(Path("out.jsonl.hrxdb-checkpoint").exists)
        children = Path(f"/proc/{process.pid}/task").glob("*/children")
        os.kill(max(int(pid) for path in children for pid in path.read_text().split()), signal.SIGKILL)
        assert process.wait(PATIENCE_SECONDS) != 0
    assert not Path("out.jsonl").exists()
    run_ranks(2, "batch", *job, "--resume", stdin=lines)
    assert Path("out.jsonl").read_bytes() == run("batch", *job[:5], stdin=lines).stdout


@pytest.mark.usefixtures("rows")
def test_the_launcher_of_another_mpi_is_refused():
    """MPICH's launcher sets these, and Open MPI does not read them."""
    foreign = SETTINGS | {"PMI_RANK": "1", "PMI_SIZE": "4"}
    # Open MPI is left running, so what it holds would count as leaks.
    foreign["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    outcome = run("batch", "--mpi", *SEARCH, "-o", "out.jsonl", env=foreign, status=3)
    assert "has started 4 ranks" in outcome.stderr
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize("schedule", ["cells=7", "cells=7,crowd=8"])
def test_the_ranks_share_out_the_cells_of_a_join(rows, schedule):
    job = ["shards", "--file-order", "natural", "--dedup", "--min-score", 0.95, "--device", "cpu"]
    shared = run_ranks(4, "graph", *job, "--schedule", schedule, "--stats")
    assert shared.stdout == run("graph", *job).stdout
    stats = json.loads(shared.stderr.splitlines()[-1])
    assert "join_cells" in stats["seconds"]
    assert stats["device"] == "cpu,cpu,cpu,cpu"


@pytest.mark.parametrize("effort", [["--probes", 1], ["--recall", 0.8]])
def test_the_ranks_search_through_an_index_as_one_process_does(effort):
    np.save("rows.npy", gaussian(3000, 8))
    np.save("queries.npy", gaussian(900, 8, seed=1))
    run("index", "rows.npy", "-o", "rows.hrxi")
    job = ["rows.npy", "-q", "queries.npy", "--device", "cpu"]
    alone = run("batch", *job, "--index", "rows.hrxi", *effort)
    assert alone.stdout != run("batch", *job).stdout
    assert run_ranks(3, "batch", *job, "--index", "rows.hrxi", *effort) == alone


def test_documents_are_spread_over_the_ranks():
    lengths = [5, 1, 30, 2] * 20
    np.save("a.npy", gaussian(sum(lengths[:32]), 8, seed=1))
    np.save("b.npy", gaussian(sum(lengths[32:]), 8, seed=2))
    write_lines("lengths.txt", lengths)
    Path("documents.jsonl").write_text(json_lines(gaussian(n, 8, seed=i) for i, n in enumerate(lengths)))
    for corpus in [["a.npy", "b.npy", "--lengths", "lengths.txt"], ["documents.jsonl", "--metric", "maxsim"]]:
        search = [*corpus, "-q", "documents.jsonl", "--schedule", "pass_queries=7"]
        assert run_ranks(3, "batch", *search).stdout == run("batch", *search).stdout
