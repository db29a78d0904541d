"""A corpus larger than --memory, several devices, and the account of bytes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from harness import (
    TIGHT,
    assert_memory_under,
    exact_output,
    gaussian,
    read_until,
    refused,
    run,
    run_measured,
    started,
    write_lines,
)

SEARCH = ["docs.npy", "-q", "queries.npy"]
PURPOSES = {"vectors", "padding", "norms", "sketch", "ids", "workspace"}


def test_a_gigabyte_passes_through_a_quarter_of_that():
    rows = np.lib.format.open_memmap("docs.npy", "w+", np.float16, (1_400_000, 384))
    block = gaussian(20_000, 384)
    for i, first in enumerate(range(0, len(rows), len(block))):
        rows[first : first + len(block)] = np.roll(block, i // 2, axis=1)
    del rows
    np.save("queries.npy", gaussian(1, 384, seed=1))
    try:
        plain = run("batch", *SEARCH, "--device", "cpu").text.strip()
        streamed, peak_kb = run_measured("batch", *SEARCH, "--device", "cpu", "--memory", "256M")
    finally:
        Path("docs.npy").unlink()
    assert streamed == plain
    assert_memory_under(peak_kb, 256 << 10)


@pytest.mark.parametrize("device", ["cpu", "emulator32"])
def test_an_impossible_budget_says_what_is_needed(device):
    docs, queries = gaussian(9000, 256), gaussian(2, 256, seed=1)
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    refusal = refused("batch", *SEARCH, "--device", device, "--memory", "1K", status=2, saying=["1024 bytes"])
    assert refusal.text == ""
    needed = re.search(r"needs (\d+)", refusal.stderr)[1]
    assert run("batch", *SEARCH, "--device", device, "--memory", needed).text == exact_output(docs, queries)


@pytest.mark.parametrize("devices", ["emulator32,emulator32:0", "cpu,emulator64", "cpu,cpu,cpu"])
def test_a_list_of_devices_prints_what_one_does(devices, docs, queries):
    found = run("batch", *SEARCH, "--device", devices, "--stats")
    assert found.text == exact_output(docs, queries)
    assert json.loads(found.stderr)["device"].count(",") == devices.count(",")


@pytest.mark.parametrize("devices", [f"cpu {TIGHT}", "cpu,cpu,cpu", f"cpu,cpu {TIGHT}"])
@pytest.mark.parametrize(
    "job",
    [
        "batch docs.npy -q queries.npy --dense --format npy",
        "batch docs.npy -q queries.npy -k all --rows 77:5000",
        "vote docs.npy -q anchors.jsonl --min-votes 2",
        "graph docs.npy --pairs --min-score 0.9 --query-rows 0:1500",
        "graph docs.npy --dedup --min-score 0.9 --rows 0:5000",
    ],
)
def test_every_kind_of_job_prints_what_the_plain_run_does(job, devices):
    docs, queries = gaussian(6000, 128), gaussian(5, 128, seed=1)
    docs[5::333] = docs[3]
    np.save("docs.npy", docs)
    np.save("queries.npy", queries)
    anchors = [{"vector": q.tolist(), "family": f"f{i}", "min_score": 0.1} for i, q in enumerate(queries)]
    write_lines("anchors.jsonl", map(json.dumps, anchors))
    plain = run(*job.split(), "--device", "cpu").stdout
    assert plain
    assert run(*job.split(), "--device", *devices.split()).stdout == plain


def test_devices_split_the_rows_rather_than_each_stream_them_all():
    docs = gaussian(50_000, 256)
    np.save("docs.npy", docs)
    np.save("queries.npy", gaussian(2, 256, seed=1))
    for percent in range(125, 150, 4):  # Across the least budget that holds them.
        found = run(
            "batch", *SEARCH, "--device", "cpu,cpu", "--memory", docs.nbytes * percent // 100, "--stats"
        )
        assert json.loads(found.stderr)["bytes"]["vectors"] in (docs.nbytes, 2 * docs.nbytes)


def bytes_after(docs, ks, *args):
    """Asks a co-process for each k in turn, and returns its account of bytes."""
    np.save("docs.npy", docs)
    vector = gaussian(1, docs.shape[1], seed=1)[0].tolist()
    with started("query", "docs.npy", "--stats", *args) as process:
        for k in ks:
            process.stdin.write(json.dumps({"vector": vector, "k": k}).encode() + b"\n")
            assert len(json.loads(read_until(process.stdout))["hits"]) == k
        process.stdin.close()
        return json.loads(process.stderr.read())["bytes"]


def test_rows_that_a_deep_search_ousted_come_back():
    docs = gaussian(60_000, 16)
    options = ["--device", "emulator32", "--memory", "5400K"]
    assert bytes_after(docs, [5000], *options)["vectors"] < docs.nbytes
    assert bytes_after(docs, [5000, 3, 3], *options)["vectors"] == docs.nbytes


def test_a_sparse_filter_is_streamed_only_once():
    docs = gaussian(40_000, 256)
    write_lines("few.txt", range(0, len(docs), 400))
    options = ["--only-rows", "few.txt", "--device", "cpu", "--memory", "12M", "--threads", 16]
    assert "filter" not in bytes_after(docs, [3], *options)
    assert bytes_after(docs, [3, 3], *options)["filter"] > 0


@pytest.mark.usefixtures("docs", "queries")
def test_one_bad_device_fails_the_list():
    refused("batch", *SEARCH, "--device", "cpu,emulator32:5", status=3, saying=["the last such device"])
    refused("batch", *SEARCH, "--device", "cpu,", status=2, saying=["is expected"])


def test_bytes_are_accounted_for_by_purpose():
    docs = gaussian(1280, 100)
    np.save("docs.npy", docs)
    np.save("queries.npy", gaussian(2, 100, seed=1))
    Path("ids.txt").write_text("".join(f"doc{i}\n" for i in range(len(docs))))
    run("ingest", "docs.npy", "--ids", "ids.txt", "-o", "docs.hrx")
    info = json.loads(run("info", "docs.hrx").text)
    assert sum(info["bytes"].values()) == Path("docs.hrx").stat().st_size
    assert info["bytes"]["vectors"] == docs.nbytes
    assert set(info["bytes"]) == PURPOSES - {"workspace"} | {"checksums"}

    search = ["batch", "docs.hrx", "-q", "queries.npy", "--stats", "--device"]
    assert set(json.loads(run(*search, "cpu").stderr)["bytes"]) == PURPOSES
    used = json.loads(run(*search, "emulator32", "--sketch", "none").stderr)["bytes"]
    assert used["ids"] > 0
    for purpose in ("vectors", "padding", "norms"):
        assert used[purpose] == info["gpu_bytes"][purpose] > 0
