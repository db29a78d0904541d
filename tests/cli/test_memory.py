"""A corpus larger than --memory, several devices, and the account of bytes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from harness import exact_output, gaussian, refused, run, run_measured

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
    assert peak_kb < 256 << 10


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
    assert set(info["bytes"]) == PURPOSES - {"workspace"}

    search = ["batch", "docs.hrx", "-q", "queries.npy", "--stats", "--device"]
    assert set(json.loads(run(*search, "cpu").stderr)["bytes"]) == PURPOSES
    used = json.loads(run(*search, "emulator32", "--sketch", "none").stderr)["bytes"]
    assert used["ids"] > 0
    for purpose in ("vectors", "padding", "norms"):
        assert used[purpose] == info["gpu_bytes"][purpose] > 0
