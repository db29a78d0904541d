"""What all indexes share: the file, its tie to a corpus, --recall and the sweep."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import blobs, gaussian, json_lines, recall_of, refused, run, write_lines

SEARCH = ["rows.npy", "-q", "q.npy", "--index", "i.hrxi"]


@pytest.fixture
def rows():
    """Rows with little structure, their index with short codes, and 400 queries."""
    values = gaussian(800, 16)
    np.save("rows.npy", values)
    np.save("q.npy", gaussian(400, 16, seed=1))
    run("index", "rows.npy", "-o", "i.hrxi", "--code-bytes", 2)
    return values


@pytest.mark.parametrize("kind", ["ivf-flat", "binary"])
def test_stats_name_the_device_that_built_the_index(device, kind):
    np.save("rows.npy", blobs(70, 9, 3))
    outcome = run("index", "rows.npy", "-o", "i.hrxi", "--type", kind, "--device", device, "--stats")
    stats = json.loads(outcome.stderr)
    assert stats["device"].partition(":")[0] == ("cpu" if kind == "binary" else device.partition(":")[0])
    assert stats["seconds"].keys() == {"build", "recall"}


def test_the_summary_and_the_description():
    np.save("rows.npy", blobs(500, 18, 5))
    (built,) = run("index", "rows.npy", "-o", "i.hrxi", "--metric", "l2", "--seed", 7).records
    (info,) = run("info", "--verify", "i.hrxi").records
    shared = {
        "type": "ivf-pq",
        "metric": "l2",
        "rows": 500,
        "dims": 18,
        "lists": 15,
        "probes": 8,
        "code_bytes": 5,
    }
    assert built.items() >= (shared | {"bytes": Path("i.hrxi").stat().st_size}).items()
    assert info.items() >= (shared | {"format": "hrxi", "seed": 7, "verified": True}).items()

    graph = ["graph", "rows.npy", "--metric", "l2"]
    assert built["recall"] == round(recall_of(run(*graph, "--index", "i.hrxi").rows, run(*graph).rows), 3)


@pytest.mark.parametrize("kind", ["ivf-pq", "ivf-flat"])
def test_one_row_is_enough_and_none_is_not(kind):
    np.save("one.npy", np.float32([[1, 2]]))
    assert run("index", "one.npy", "-o", "i.hrxi", "--type", kind).records[0]["recall"] is None
    assert run("query", "one.npy", "--index", "i.hrxi", stdin="[2,1]\n").rows == [[0]]
    for values in (np.zeros((0, 2)), np.zeros((3, 2))):
        np.save("none.npy", np.float32(values))
        refused("index", "none.npy", "-o", "j.hrxi", "--type", kind, status=1, saying=["at least one"])
    assert not Path("j.hrxi").exists()


def test_an_index_belongs_to_the_values_and_not_to_the_files(rows):
    np.save("a.npy", np.float32(rows[:300]))
    np.save("b.npy", rows[300:])
    assert run("batch", "a.npy", "b.npy", *SEARCH[1:]).stdout == run("batch", *SEARCH).stdout
    refused("batch", "b.npy", "a.npy", *SEARCH[1:], status=1, saying=["i.hrxi", "other values"])
    refused("batch", "a.npy", *SEARCH[1:], status=1, saying=["800 rows", "300"])
    rows[411, 5] += 1
    np.save("rows.npy", rows)
    refused("batch", *SEARCH, "--recall", 0.9, status=1, saying=["other values"])


@pytest.mark.usefixtures("rows")
def test_mistakes():
    run("index", "rows.npy", "-o", "flat.hrxi", "--type", "ivf-flat")
    for line, status, words in [
        ("index rows.npy -o j.hrxi --lists 801", 1, "one for each list"),
        ("index rows.npy -o j.hrxi --code-bytes 17", 2, "16 dimensions"),
        ("index rows.npy -o j.hrxi --type ivf-flat --code-bytes 4", 2, "no codes"),
        ("index rows.npy -o j.hrxi --metric hamming", 2, "hamming"),
        ("index rows.npy -o -", 2, "regular file"),
        ("batch i.hrxi -q q.npy", 1, "--index"),
        ("batch rows.npy -q q.npy --index rows.npy", 1, "an .hrxi file"),
        ("batch rows.npy -q q.npy --probes 2", 2, "needs --index"),
        ("batch rows.npy -q q.npy --index i.hrxi --metric l2", 2, "cosine"),
        ("batch rows.npy -q q.npy --index i.hrxi --recall 95", 2, "up to 1"),
        ("batch rows.npy -q q.npy --index i.hrxi --dense -o d.npy", 2, "--dense"),
        ("batch rows.npy -q q.npy --index i.hrxi --format tsv -o i.hrxi", 2, "would replace"),
        ("batch rows.npy -q q.npy --index flat.hrxi --rerank 9", 2, "re-rank"),
        ("query rows.npy --index i.hrxi --recall 0.9", 2, "-q"),
        ("sweep rows.npy --probes 1,2", 2, "need --index"),
        ("sweep rows.npy --index i.hrxi --save", 2, "--save"),
    ]:
        refused(*line.split(), status=status, saying=[words])


@pytest.mark.parametrize("rules", [[], ["--only-rows", "third.txt", "-k", 5]])
@pytest.mark.usefixtures("rows")
def test_recall_is_measured_on_the_queries_that_did_not_tune(rules):
    write_lines("third.txt", range(0, 800, 3))
    tuned = run("batch", *SEARCH, *rules, "--recall", 0.9)
    report = json.loads(tuned.stderr)
    truth = run("batch", *SEARCH[:3], *rules).rows
    assert report["recall"] == pytest.approx(recall_of(tuned.rows[1::2], truth[1::2]), abs=1e-4)
    assert 0.9 <= report["recall"] < 0.96
    assert (report["tuning_queries"], report["checking_queries"]) == (200, 200)

    settings = ["--probes", report["probes"], "--rerank", report["rerank"]]
    assert run("batch", *SEARCH, *rules, *settings).stdout == tuned.stdout
    piped = json_lines(np.load("q.npy"))
    assert run("batch", "rows.npy", *SEARCH[3:], *rules, "--recall", 0.9, stdin=piped).stdout == tuned.stdout
    assert run("query", *SEARCH, *rules, "--recall", 0.9).stdout == tuned.stdout


@pytest.mark.usefixtures("rows")
def test_what_cannot_be_reached_or_measured_is_said():
    assert "cannot be reached" in run("batch", *SEARCH, "--recall", 0.9, "--probes", 1).stderr
    assert "hardly any" in run("batch", *SEARCH, "--recall", 0.9, "--min-score", 0.999).stderr
    assert "only --recall measures" in run("batch", *SEARCH).stderr
    few = run("batch", *SEARCH, "--recall", 0.5, "--query-rows", "0:5")
    assert "this search is exact" in few.stderr
    assert few.stdout == run("batch", *SEARCH[:3], "--query-rows", "0:5").stdout


@pytest.mark.usefixtures("rows")
def test_the_sweep_gives_the_recall_of_each_setting():
    sizes = ["--batch", 20, "--samples", 1, "--check", 400]
    exact, *points = run(
        "sweep", *SEARCH, *sizes, "--probes", "8,2", "--rerank", "10,50", "--plot", "p.svg"
    ).records
    assert (exact["type"], exact["recall"]) == ("exact", 1)
    assert [(point["probes"], point["rerank"]) for point in points] == [(2, 10), (8, 10), (2, 50), (8, 50)]
    truth = run("batch", *SEARCH[:3]).rows
    for point in points:
        found = run("batch", *SEARCH, "--probes", point["probes"], "--rerank", point["rerank"]).rows
        assert point["recall"] == pytest.approx(recall_of(found, truth), abs=1e-4)
    assert {"rerank 10", "rerank 50", "exact search"} <= {
        node.text for node in ElementTree.parse("p.svg").iter()
    }


def test_clustered_rows_are_as_the_manual_says():
    run("bench", "--generate", 200, "--dims", 2048, "--clusters", 4, "--samples", 1, "--save-data", ".")
    values = np.float32(np.load("rows-200x2048.npy"))
    products = (values @ values.T)[np.triu_indices(200, 1)]
    assert np.all((abs(products) < 0.12) | (abs(products - 0.5) < 0.12))
    assert np.mean(products > 0.25) == pytest.approx(0.25, abs=0.02)
