"""Pipes: a co-process, endless input and a reader that leaves."""

import json
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE_SECONDS,
    assert_memory_under,
    exact_output,
    gaussian,
    json_lines,
    read_until,
    run,
    started,
)

MEMORY_LIMIT = 256 << 20


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def test_query_is_a_co_process(docs, queries):
    with started("query", "docs.npy") as process:
        for query, answer in zip(queries, exact_output(docs, queries).splitlines(keepends=True), strict=True):
            process.stdin.write(json_lines([query]).encode())
            assert read_until(process.stdout).decode() == answer
        process.stdin.write(b'{"vector": [1, 2\n')
        assert "error" in json.loads(read_until(process.stdout))
        process.stdin.close()
        assert process.wait(PATIENCE_SECONDS) == 1


def test_gather_is_a_co_process(docs):
    with started("gather", "docs.npy") as process:
        for row in (7, 0, 299):
            process.stdin.write(b"%d\n" % row)
            assert json.loads(read_until(process.stdout))["row"] == row


@pytest.mark.parametrize("tool", ["query", "batch"])
def test_a_million_queries_stream_through_in_order(tool):
    np.save("docs.npy", np.eye(3, dtype=np.float16))
    total = 1_000_002
    with started(tool, "docs.npy", "-k", 1, "--device", "cpu") as process:
        lines = b"[1,0,0]\n[0,1,0]\n[0,0,1]\n" * (total // 3)
        feeder = threading.Thread(target=process.stdin.write, args=[lines])
        feeder.start()
        peaks = []
        with open(process.stdout.fileno(), "rb", closefd=False) as answers:
            for number, line in enumerate(answers):
                assert line == b'{"query":%d,"hits":[{"row":%d,"score":1}]}\n' % (number, number % 3)
                if number in (400_000, 900_000):
                    peaks.append(peak_memory(process))
                if number == 900_000:  # Only now does the input end.
                    threading.Thread(target=lambda: (feeder.join(), process.stdin.close())).start()
        assert (number + 1, process.wait()) == (total, 0)
    assert_memory_under(peaks[1], min(peaks[0] + (4 << 20), MEMORY_LIMIT))


def test_long_lists_take_bounded_memory():
    # Held at once, these 20 million hits would take 320 MB.
    np.save("docs.npy", gaussian(20_000, 2))
    np.save("queries.npy", gaussian(1000, 2, seed=1))
    search = [
        "docs.npy",
        "-q",
        "queries.npy",
        "-k",
        20_000,
        "--metric",
        "ip",
        "--format",
        "ivecs",
        "--device",
        "cpu",
    ]
    with started("batch", *search) as process:
        unread = 1000 * 20_001 * 4
        while unread > 2 << 20:  # Leaves more than a pipe holds, so that the process is still there.
            chunk = process.stdout.read(1 << 20)
            assert chunk
            unread -= len(chunk)
        assert_memory_under(peak_memory(process), MEMORY_LIMIT)


def test_many_batches_keep_their_order_from_a_file_and_a_pipe(docs):
    queries = gaussian(9000, 24, seed=3)
    np.save("queries.npy", queries)
    expected = exact_output(docs, queries, k=2)
    assert run("batch", "docs.npy", "-k", 2, "-q", "queries.npy").text == expected
    assert run("batch", "docs.npy", "-k", 2, stdin=Path("queries.npy").read_bytes()).text == expected


@pytest.mark.parametrize("tool", ["query", "batch"])
def test_input_that_breaks_off_is_an_error_after_the_answers(tool, docs, queries):
    found = run(tool, "docs.npy", stdin=Path("queries.npy").read_bytes()[:-1], status=1)
    assert exact_output(docs, queries[:6]).startswith(found.text)
    assert found.stderr.startswith(f"hrxdb-{tool}: stdin")


@pytest.mark.parametrize("parent_ignores_sigpipe", [False, True])
@pytest.mark.parametrize("tool", ["query", "batch", "gather"])
def test_a_closed_pipe_ends_a_tool_quietly(tool, parent_ignores_sigpipe):
    np.save("docs.npy", gaussian(1000, 64))
    args = ["--all"] if tool == "gather" else ["-q", "docs.npy", "-k", 100]
    with started(tool, "docs.npy", *args, restore_signals=not parent_ignores_sigpipe) as process:
        read_until(process.stdout)
        process.stdout.close()
        assert process.wait(PATIENCE_SECONDS) == -signal.SIGPIPE
        assert process.stderr.read() == b""
