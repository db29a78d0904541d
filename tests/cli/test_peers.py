"""scripts/peers, with NumPy as the peer: the others are too large to install for a test."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, PATIENCE_SECONDS, ROOT, gaussian

PEERS = ROOT / "scripts/peers"
COMPARE = [sys.executable, "-B", PEERS / "compare.py", "--bin", BIN, "--scratch", "."]


@pytest.fixture
def script(monkeypatch):
    """Imports a module of scripts/peers."""
    monkeypatch.syspath_prepend(PEERS)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module


def compare(*args):
    rows = [] if "--set" in args else ["--rows", "300"]
    options = [*rows, "--samples", "2", "--json", "figures.jsonl"]
    table = subprocess.check_output([*COMPARE, *options, *args], text=True, timeout=PATIENCE_SECONDS)
    figures = map(json.loads, Path("figures.jsonl").read_text().splitlines())
    return table, {(figure["workload"], figure["program"]): figure for figure in figures}


def test_numpy_finds_the_same_rows():
    table, figures = compare("cpu", "--peers", "numpy")
    assert [line.split()[0] for line in table.splitlines()[1:]] == [
        "cpu-one",
        "cpu-bulk",
        "one-job",
        "one-job-hrx",
        "tiny-job",
    ]
    assert all(figure["samples_ms"] for figure in figures.values())
    assert figures["one-job", "hrxdb"]["recall"] == figures["one-job-hrx", "hrxdb"]["recall"] == 1
    for workload in ("cpu-one", "cpu-bulk", "one-job"):
        assert figures[workload, "numpy"]["recall"] > 0.99


def test_a_missing_or_broken_peer_costs_no_other_figure(monkeypatch):
    Path("faiss.py").write_text("raise RuntimeError('broken on purpose')")
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    table, figures = compare("one", "cpu-one", "cpu-bulk", "--device", "cpu", "--peers", "torch,faiss,numpy")
    assert "torch: skipped: torch is not installed" in table
    assert "faiss: failed: RuntimeError: broken on purpose" in table
    assert figures["cpu-bulk", "faiss"]["problem"]
    assert figures["cpu-bulk", "numpy"]["samples_ms"]


def test_the_grid_of_cliffs_is_one_table():
    table, figures = compare("cliffs", "--device", "cpu", "--peers", "numpy")
    _, batches, *lines = table.splitlines()
    assert batches.split()[-7:] == ["1", "2", "8", "32", "64", "256", "1024"]
    assert [line.split()[0] for line in lines] == ["96", "100", "384", "768", "1024", "1536", "3072"]
    assert all(len(line.split()) == 8 for line in lines)
    report = figures["cliffs-100-32", "hrxdb"]["details"]
    assert (report["dims"], report["batch"], report["check"]["passed"]) == (100, 32, True)


def test_the_chart_shows_the_manuals_figures():
    drawn = subprocess.check_output([sys.executable, ROOT / "scripts/peers/chart.py"], text=True)
    assert drawn == (ROOT / "man/speed.svg").read_text()


@pytest.fixture
def small_set():
    np.save("v1.5.npy", gaussian(300, 24, seed=1))
    np.save("v1.5-queries.npy", gaussian(1000, 24, seed=2))
    return "v1.5"


def test_a_real_set_is_searched_with_its_own_rows_and_queries(small_set):
    table, figures = compare("real-cpu", "--set", small_set, "--peers", "numpy")
    assert [line.split()[0] for line in table.splitlines()[1:]] == ["real-cpu-one", "real-cpu-bulk"]
    for workload, batch in (("real-cpu-one", 1), ("real-cpu-bulk", 1000)):
        report = figures[workload, "hrxdb"]["details"]
        assert [report[key] for key in ("rows", "dims", "batch", "k")] == [300, 24, batch, 10]
        assert report["queries"].endswith("v1.5-queries.npy")
        assert figures[workload, "numpy"]["recall"] > 0.999


def test_the_gpu_half_of_a_real_set_skips_a_missing_cuvs(small_set, script, monkeypatch):
    np.save("v1.5.npy", gaussian(1100, 24, seed=1))
    assert script("real_set").RealSet(small_set).options("real-deep")[-2:] == ["-k", "1000"]
    np.save("v1.5.npy", gaussian(40, 24, seed=1))  # Fewer rows than that k.
    Path("cuvs.py").write_text("raise ModuleNotFoundError(name='cuvs')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    table, figures = compare("real-gpu", "--set", small_set, "--device", "cpu", "--peers", "cuvs,cagra")
    reports = [figure["details"] for (_, program), figure in figures.items() if program == "hrxdb"]
    assert [(each["batch"], each["k"]) for each in reports] == [(1, 10), (64, 10), (10000, 10), (10000, 40)]
    assert table.splitlines()[-2:] == [
        f"{peer}: skipped: cuvs is not installed" for peer in ("cuvs", "cagra")
    ]


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["real"], "need --set"),
        (["cpu", "--set", "v1.5"], "no others use it"),
        (["real", "--set", "v1.5", "--rows", "10"], "does not go with --set"),
        (["real", "--set", "absent"], "absent.npy"),
        (["real", "--set", "v1.5"], "the rows have 24 dimensions, but the queries have 8"),
    ],
)
def test_a_bad_set_is_refused(small_set, args, complaint):
    np.save(f"{small_set}-queries.npy", gaussian(5, 8))
    result = subprocess.run([*COMPARE, *args], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert result.returncode == 2
    assert complaint in result.stderr


def test_an_approximate_peer_is_not_the_best_peer(script):
    figures = script("figures")
    _, line, note = figures.table(
        [
            figures.Figure("bulk", "hrxdb", [2]),
            figures.Figure("bulk", "cuvs", [6], 1),
            figures.Figure("bulk", "cagra", [1], 0.9, details={"approximate": True, "build_seconds": 11}),
        ]
    ).splitlines()
    assert line.split() == ["bulk", "2", "6", "(1.000)", "1", "(0.900)", "3.00"]
    assert note == "cagra: approximate, so never the best peer; its index took 11.0 s to build"


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (["one  two\n", "\n", "\tsix ten a\n"], ["one two", "six ten", "a"]),
        (["a abcdefghijklmnop q"], ["a", "abcdefg", "hijklmn", "op q"]),
        (["abcdefg hijklmn"], ["abcdefg", "hijklmn"]),
        (["一二三四五六七八"], ["一二三四五六七", "八"]),
        ([" \n"], []),
    ],
)
def test_passages_end_between_words(script, lines, wanted):
    assert list(script("passages").cut(lines, 7)) == wanted


def test_folders_give_their_text_files_once_and_in_order(script):
    for name in ("src/b.py", "src/a/z.py", "src/c.txt", "src/.git/d.py", "notes.md"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("text")
    Path("src/binary.py").write_bytes(b"a\0b")
    Path("src/dangling.py").symlink_to("nowhere")
    found = script("passages").find_files([Path("notes.md"), Path("src"), Path("src/b.py")], [".py"])
    assert list(map(str, found)) == ["notes.md", "src/a/z.py", "src/b.py"]


@pytest.mark.parametrize("rows", [None, 23])
def test_queries_come_from_files_that_give_no_row(script, rows):
    files = [Path(f"{file:02}.txt") for file in range(40)]
    for file in files:
        file.write_text("same " + " ".join(f"{file.stem}-{place}" for place in range(5)) + " end")
    texts = script("passages").from_files(files, 4, 4, rows, 8)
    everything = texts.rows + texts.queries
    assert len(texts.queries) == 8
    assert len(set(everything)) == len(everything)
    assert "end" not in everything

    own_rows, own_queries = (
        [text for text in part if text != "same"] for part in (texts.rows, texts.queries)
    )
    assert own_rows == sorted(own_rows)
    assert not {text[:2] for text in own_rows} & {text[:2] for text in own_queries}
    assert len(texts.rows) == rows if rows else len(own_rows) == 36 * 5
    assert texts == script("passages").from_files(files, 4, 4, rows, 8)


def test_one_file_is_held_out_by_line(script):
    passages, file = script("passages"), Path("one.txt")
    file.write_text("".join(f"{line:02}a {line:02}b {line:02}c\n" for line in range(20)))
    texts = passages.from_files([file], 7, 1, None, 6)
    held = {text[:2] for text in texts.queries}
    kept = [line for line in map("{:02}".format, range(20)) if line not in held]
    assert len(held) == 3
    assert texts.rows == [text for line in kept for text in (f"{line}a {line}b", f"{line}c")]
    with pytest.raises(ValueError, match="only 34 distinct passages"):
        passages.from_files([file], 7, 1, 35, 6)
    with pytest.raises(ValueError, match="only 38 of 40 queries"):
        passages.from_files([file], 7, 1, None, 40)


def test_wordnet_gives_its_distinct_glosses(script):
    for part in ("noun", "verb", "adj", "adv"):
        Path(f"data.{part}").write_text(f"  1 licence\n01 word | a {part}  \n02 word | shared  \n")
    texts = script("passages").from_wordnet(Path(), None, 2)
    assert len(texts.queries) == 2
    assert sorted(texts.rows + texts.queries) == ["a adj", "a adv", "a noun", "a verb", "shared"]


def test_a_set_has_unit_vectors_in_order_and_survives_a_failed_run(script, monkeypatch):
    def encode(texts, prefix):
        return np.array([[float(text), len(prefix)] for text in texts], dtype=np.float32)

    maker = script("real_embeddings")
    Path("text").write_text("".join(f"{number}\n" for number in range(1, 12)))
    options = ["--min-chars", "1", "--queries", "3", "--row-prefix", "r:", "--query-prefix", "query:"]
    monkeypatch.setattr(sys, "argv", ["real_embeddings.py", "out/v1.5", *options, "text"])
    monkeypatch.setattr(maker, "STEP_PASSAGES", 3)
    monkeypatch.setattr(maker, "load_encoder", lambda _: encode)
    maker.main()

    Path("text").write_text("nan\n" + "".join(f"{number}\n" for number in range(20, 30)))
    with pytest.raises(SystemExit, match="not finite"):
        maker.main()

    assert sorted(path.name for path in Path("out").iterdir()) == ["v1.5-queries.npy", "v1.5.npy"]
    rows, queries = np.load("out/v1.5.npy"), np.load("out/v1.5-queries.npy")
    assert (rows.dtype, queries.dtype, len(queries)) == (np.float16, np.float16, 3)
    held = np.rint(6 * queries[:, 0] / queries[:, 1])
    wanted = np.array([[number, 2] for number in range(1, 12) if number not in held])
    np.testing.assert_allclose(rows, wanted / np.linalg.norm(wanted, axis=1, keepdims=True), atol=5e-4)
