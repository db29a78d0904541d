"""What all indexes share: the file, its tie to a corpus, --recall and the sweep."""

import json
from pathlib import Path
from xml.etree import ElementTree

import hrx_spec
import numpy as np
import pytest
from harness import blobs, gaussian, index_section, json_lines, recall_of, refused, run, write_lines

SEARCH = ["rows.npy", "-q", "q.npy", "--index", "i.hrxi"]
KINDS = ["ivf-pq", "ivf-flat", "binary"]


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
    (built,) = run(
        "index", "rows.npy", "-o", "i.hrxi", "--type", "ivf-pq", "--metric", "l2", "--seed", 7
    ).records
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


def test_an_index_refuses_a_corpus_with_one_changed_value():
    values = gaussian(2100, 1024)
    np.save("rows.npy", values)
    run("index", "rows.npy", "-o", "i.hrxi", "--type", "binary")
    runs = [hrx_spec.checksum(np.float32(values[row : row + 32]).tobytes()) for row in range(0, 2100, 32)]
    assert index_section("index", "<u8")[8] == hrx_spec.checksum(np.uint64(runs).tobytes())
    np.save("a.npy", np.float32(values[:45]))
    np.save("b.npy", values[45:])
    assert run("info", "--index", "i.hrxi", "a.npy", "b.npy").stdout == run("info", "i.hrxi").stdout

    values[2 * (2100 - 32) // 63 - 1, 5] += 1
    np.save("rows.npy", values)
    run("ingest", "rows.npy", "-o", "rows.hrx")
    for corpus in "rows.npy", "rows.hrx":
        refused(
            "query",
            corpus,
            "--index",
            "i.hrxi",
            "--by",
            "row",
            stdin="0\n",
            status=1,
            saying=["other values"],
        )
    refused("info", "--index", "i.hrxi", "rows.npy", status=1, saying=["other values"])
    refused("graph", "rows.npy", "--index", "i.hrxi", "--recall", 0.9, status=1, saying=["other values"])


@pytest.mark.usefixtures("rows")
def test_mistakes():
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
        ("batch rows.npy -q q.npy --index i.hrxi --metric hamming", 2, "needs no index"),
        ("info --index i.hrxi", 2, "its corpus"),
        ("batch rows.npy -q q.npy --index i.hrxi --recall 95", 2, "up to 1"),
        ("batch rows.npy -q q.npy --index i.hrxi --dense -o d.npy", 2, "--dense"),
        ("batch rows.npy -q q.npy --index i.hrxi --format tsv -o i.hrxi", 2, "would replace"),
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
    low, high = report["interval"]
    assert low < report["recall"] < high < low + 0.06
    assert low < recall_of(tuned.rows, truth) < high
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
    assert "this search is exact" in run("batch", *SEARCH, "--recall", 0.9, "--max-score", -1).stderr
    assert "only --recall measures" in run("batch", *SEARCH).stderr
    few = run("batch", *SEARCH, "--recall", 0.5, "--query-rows", "0:5")
    assert "this search is exact" in few.stderr
    assert few.stdout == run("batch", *SEARCH[:3], "--query-rows", "0:5").stdout


@pytest.mark.parametrize("bound", [0.8, 0.999])
@pytest.mark.usefixtures("rows")
def test_where_hits_are_rare_the_nearest_rows_choose_the_settings(bound):
    rare = run("batch", *SEARCH, "--recall", 0.9, "--min-score", bound)
    usual = json.loads(run("batch", *SEARCH, "--recall", 0.9).stderr)
    assert usual["of"] == "hits"
    assert json.loads(rare.stderr) == usual | {"of": "nearest rows"}


def test_recall_is_that_of_the_whole_query_file(rows):
    """The file opens with rows of the corpus, which any index finds, and goes on with hard queries."""
    np.save("q.npy", np.concatenate([rows, rows, gaussian(4000, 16, seed=1)]))
    tuned = run("batch", *SEARCH, "-k", 1, "--recall", 0.9)
    low, high = json.loads(tuned.stderr)["interval"]
    measured = recall_of(tuned.rows, run("batch", *SEARCH[:3], "-k", 1).rows)
    assert low <= measured <= high
    assert measured >= 0.9


@pytest.mark.usefixtures("rows")
def test_a_recall_that_so_few_queries_cannot_show_is_met_by_an_exact_search():
    np.save("q.npy", gaussian(3, 16, seed=1))
    assert run("batch", *SEARCH, "--recall", 0.99).stdout == run("batch", *SEARCH[:3]).stdout


@pytest.mark.usefixtures("rows")
def test_recall_takes_a_directory_of_queries():
    Path("queries").mkdir()
    np.save("queries/q.npy", np.load("q.npy"))
    from_folder = run("query", "rows.npy", "-q", "queries", *SEARCH[3:], "--recall", 0.9)
    assert from_folder.stdout == run("batch", *SEARCH, "--recall", 0.9).stdout


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("rows")
def test_a_list_is_short_only_when_the_eligible_rows_run_out(kind):
    run("index", "rows.npy", "-o", "i.hrxi", "--type", kind)
    write_lines("few.txt", range(0, 800, 150))
    search = ["batch", "--query-rows", ":30", *SEARCH]
    least = ["--rerank" if kind == "binary" else "--probes", 1]
    for rules in (
        "--only-rows few.txt",
        "-k all",
        "--max-score -0.3 -k 5",
        "--max-score 0.3 --min-score -1 -k 5",
    ):
        lengths = [len(hits) for hits in run(*search, *least, *rules.split()).rows]
        assert lengths == [len(hits) for hits in run(*search[:-2], *rules.split()).rows]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("rows")
def test_a_part_scores_no_row_outside_it(kind):
    run("index", "rows.npy", "-o", "i.hrxi", "--type", kind)
    query = json_lines([{"like_row": 1, "score_rows": [2, 700]}])
    part = ["batch", "rows.npy", "--rows", ":100"]
    (exact,), (found,) = (run(*part, *index, stdin=query).records for index in ([], SEARCH[3:]))
    assert found["scored"] == exact["scored"]


@pytest.mark.parametrize("job", ["--pairs", "--dedup", "--components"])
@pytest.mark.usefixtures("rows")
def test_the_metric_of_the_index_says_which_bound_is_close(job):
    run("index", "rows.npy", "-o", "i.hrxi", "--type", "ivf-flat", "--metric", "l2")
    graph = ["graph", "rows.npy", job]
    index = ["--index", "i.hrxi", "--probes", "all"]
    assert (
        run(*graph, *index, "--max-score", 3).stdout == run(*graph, "--metric", "l2", "--max-score", 3).stdout
    )
    if job != "--pairs":
        refused(*graph, *index, "--min-score", 0.98, status=2, saying=["needs --max-score"])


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
