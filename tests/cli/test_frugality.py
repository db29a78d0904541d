"""A job starts no more threads, and reads no more rows, than it was asked to."""

import os
import subprocess

import numpy as np
import pytest
from harness import assert_memory_under, gaussian, json_lines, run, run_measured, started

SEARCH = ["-q", "queries.jsonl", "-o", "out.jsonl"]
JOBS = [
    ["batch", "rows.npy", *SEARCH],
    ["batch", "rows.npy", *SEARCH, "--memory", "4M"],
    ["batch", "rows.npy", *SEARCH, "--index", "rows.hrxi", "--recall", 0.9],
    ["batch", "rows.jsonl", *SEARCH],
    ["graph", "rows.npy", "-o", "out.jsonl"],
    ["graph", "rows.npy", "--dedup", "--min-score", 0.4, "-o", "out.jsonl"],
    ["kmeans", "rows.npy", "-k", 100, "-o", "out.npy"],
    ["index", "rows.npy", "--type", "ivf-pq", "-o", "out.hrxi"],
]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: " ".join(map(str, job)))
def test_threads_n_means_n_workers_and_at_most_four_others(job):
    rows = gaussian(12_000, 64)
    np.save("rows.npy", rows)
    with open("rows.jsonl", "w") as corpus, open("queries.jsonl", "w") as queries:
        corpus.write(json_lines(rows[:5000]))
        queries.write(json_lines(rows[:3000]))
    if "--index" in job:
        run("index", "rows.npy", "-o", "rows.hrxi")

    most = 0
    with started(*job, "--device", "cpu", "--threads", 8, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, len(os.listdir(f"/proc/{process.pid}/task")))
        assert process.returncode == 0, process.stderr.read()
    assert 1 < most <= 8 + 4


def test_only_rows_reads_only_those_rows():
    """Pages of a mapped file count as the process's memory once it has touched them."""
    rows = np.lib.format.open_memmap(
        "rows.npy", "w+", np.float16, (4_000_000, 128)
    )  # 1 GB, nearly all holes.
    rows[[5, 2_000_000, 3_999_999], 0] = [1, 3, 2]
    rows.flush()
    query = json_lines([{"vector": [1] + [0] * 127, "only_rows": [5, 2_000_000, 3_999_999]}]).encode()

    line, peak_kb = run_measured("query", "rows.npy", "--metric", "ip", stdin=query)
    assert (
        line == '{"query":0,"hits":[{"row":2000000,"score":3},{"row":3999999,"score":2},{"row":5,"score":1}]}'
    )
    assert_memory_under(peak_kb, 100_000)
