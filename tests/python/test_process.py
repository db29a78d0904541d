"""How calls get on with the rest of a Python process: threads, Ctrl-C, progress, fork and exit."""

import multiprocessing
import signal
import subprocess
import sys
import textwrap
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import hrxdb
import numpy as np
import pytest
from harness import PATIENCE_SECONDS, gaussian

# Each would take many minutes on a CPU.
LONG_CALLS = {
    "search": lambda docs, rows, **options: docs.search(np.broadcast_to(rows[0], rows.shape), **options),
    "search as a job": lambda docs, rows, **options: docs.search(rows, skip=1, **options),
    "graph": lambda docs, rows, **options: docs.graph(**options),
    "dedup": lambda docs, rows, **options: docs.dedup(min_score=0.9, **options),
    "kmeans": lambda docs, rows, **options: docs.kmeans(20_000, rounds=1000, **options),
}


@pytest.fixture(scope="module")
def rows():
    return gaussian(600_000, 48)


class Enough(Exception):
    pass


def stop(activity, done, total):
    raise Enough


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_ends_a_long_call_and_leaves_the_corpus_usable(rows, call):
    """The timer's thread can run only because the call has released the GIL."""
    docs = hrxdb.Corpus(rows, device="cpu")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[call](docs, rows)
    signal.signal(signal.SIGINT, previous)
    assert docs.search(rows[[5, 599_999]], k=1).rows.tolist() == [[5], [599_999]]


def test_a_function_hears_of_the_progress(rows):
    heard = []

    def listen(activity, done, total):
        heard.append((activity, done, total))
        if done:
            raise Enough

    with pytest.raises(Enough):
        hrxdb.search(rows[:20_000], rows, device="cpu", progress=listen)
    activity, done, total = heard[-1]
    assert (activity, total) == ("searching", 600_000)
    assert 0 < done < total


@pytest.mark.parametrize(
    ("is_notebook", "option", "is_shown"),
    [(True, None, True), (True, False, False), (False, None, False), (False, True, True)],
)
def test_a_line_of_progress(rows, monkeypatch, capsys, is_notebook, option, is_shown):
    monkeypatch.setattr(hrxdb._messages, "PATIENCE_SECONDS", 0)
    if is_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    show = hrxdb._messages.Display.show
    monkeypatch.setattr(
        hrxdb._messages.Display, "show", lambda *arguments: (show(*arguments), stop(*arguments[2:]))
    )
    with pytest.raises(Enough):
        hrxdb.search(rows, rows, device="cpu", progress=option)
    text = capsys.readouterr().err
    assert ("hrxdb: searching" in text) == is_shown
    assert text.endswith(" \r") == (is_shown and is_notebook)


def test_threads_share_a_corpus(x, q):
    docs = hrxdb.Corpus(x, columns={"part": np.arange(600) % 4})

    def search(turn):
        return docs.search(q, where=f"part = {turn % 4}").rows.tolist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(search, range(200))) == [search(turn) for turn in range(4)] * 50


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_searches_whatever_its_parent_was_doing(rows):
    docs = hrxdb.Corpus(rows[:50_000], device="cpu", sketch=8)
    has_ended = threading.Event()

    def keep_busy():
        while not has_ended.is_set():
            docs.search(rows[:50])

    def check():
        sys.exit(docs.search(rows[:3], k=1).rows.tolist() != [[0], [1], [2]])

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        children = [multiprocessing.get_context("fork").Process(target=check, daemon=True) for _ in range(5)]
        for child in children:
            child.start()
        has_ended.set()
        busy.result()
    for child in children:
        child.join(PATIENCE_SECONDS)
    assert [child.exitcode for child in children] == [0] * 5


@pytest.mark.parametrize("call", ["hrxdb.search(x, x[:3])", "hrxdb.search(x, x)", "hrxdb.graph(x)"])
def test_the_process_may_end_during_a_call(call):
    program = f"""
        import threading, time, hrxdb, numpy
        x = numpy.random.rand(200_000, 16).astype("f4")
        def work():
            while True:
                {call}
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.25)
        slow = Slow()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)"""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)], capture_output=True, timeout=PATIENCE_SECONDS
    )
    assert (done.returncode, done.stderr) == (0, b"")
