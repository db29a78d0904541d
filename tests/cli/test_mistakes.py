"""Slips that would lose data, or give a plausible answer to another question."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import command, contents, gaussian, refused, run, write_lines

SEARCH = ["docs.npy", "-q", "queries.npy"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ingest docs.npy -o docs.npy", "the suffix is .npy, but --output is an .hrx file"),
        ("ingest docs.npy -o docs.hrx.gz", "the suffix is .gz"),
        ("ingest docs -o docs", "--output would replace the corpus"),
        ("ingest docs.npy --ids ids -o ids", "--output would replace --ids"),
        ("ingest docs.npy --column name=ids -o ids", "--output would replace --column"),
        ("index docs.npy -o queries.npy", "but --output is an .hrxi file"),
        ("index docs.npy -o docs.hrx", "but --output is an .hrxi file"),
        ("sweep docs.npy --plot chart.png", "but --plot is an .svg file"),
        ("kmeans docs.npy -k 2 -o c.npy --labels-out ./c.npy", "would go to the same file"),
        ("batch docs.npy -q queries.npy -o hits.npy.gz", "compressed"),
        ("batch shards -q queries.npy -o shards/e10.npy", "would replace a data file of the input directory"),
        ("gather shards/ --all -o ./shards/e9.npy", "would replace a data file"),
        ("batch shards -q queries.npy -o shards/hits.npy", "would become rows of the input directory"),
        (
            "batch docs.npy -q queries.npy --format tsv -o hits.jsonl",
            "the suffix is .jsonl, but --format is tsv",
        ),
        ("batch docs.npy -q queries.npy --run-name mine", "--run-name goes with trec"),
        ("bench --generate 10 --skip-bad", "--skip-bad describes a file of vectors, but none is named"),
        ("info --ids ids", "--ids describes a file of vectors"),
        ("gather docs.npy --rows 5:9", "--rows needs --all"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(arguments, message, docs, queries):
    os.mkdir("shards")
    for name in "docs", "shards/e9.npy", "shards/e10.npy":
        shutil.copy("docs.npy", name)
    write_lines("ids", range(len(docs)))
    before = contents()
    refused(*arguments.split(), status=2, saying=[message])
    assert contents() == before


def test_the_file_on_stdin_is_not_replaced(docs, queries):
    with open("queries.npy", "rb") as file:
        done = subprocess.run(
            command("batch", "docs.npy", "-o", "queries.npy"), stdin=file, capture_output=True, check=False
        )
    assert (done.returncode, b"would replace the queries" in done.stderr) == (2, True)
    np.testing.assert_array_equal(np.load("queries.npy"), queries)


def test_a_pipe_from_a_failed_program_does_not_empty_a_corpus(docs):
    for _ in range(2):
        assert "the input has no rows" in run("ingest", "-", "-o", "docs.hrx").stderr
    run("ingest", "docs.npy", "-o", "docs.hrx")
    refused("ingest", "-", "-o", "docs.hrx", status=1, saying=["would replace the 300 of docs.hrx"])
    assert run("info", "docs.hrx").records[0]["rows"] == 300


@pytest.mark.parametrize("arguments", ["batch docs.npy -q queries.npy", "ingest docs.npy -o docs.hrx"])
def test_dims_does_not_shorten_rows(arguments, docs, queries):
    refused(*arguments.split(), "--dims", 8, status=1, saying=["rows have 24 values, but --dims is 8"])
    assert run(*arguments.split(), "--dims", 24).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (
            "ingest docs.npy --dtype f32 -o docs.hrx",
            "--dtype has no effect, as docs.npy has a type of its own",
        ),
        ("graph docs.npy --id-field name", "--id-field has no effect, as docs.npy has no fields"),
        ("batch docs.npy -q queries.npy --query-field x", "--query-field has no effect"),
        ("graph docs.npy --dedup --min-score 98", "--min-score is 98, but no cosine score is above 1"),
        ("graph docs.npy --metric l2 --max-score -1", "--max-score is -1, but no l2 score is below 0"),
        ("graph docs.npy --row-offset 1K --rows :50", "--rows leaves no rows, as the corpus has 1000:1300"),
        ("kmeans docs.npy -k 2 -o c.npy --device cpu,cpu", "of cpu,cpu it uses only the first"),
        ("index docs.npy --type ivf-flat -o i.hrxi --device cpu,cpu", "of cpu,cpu it uses only the first"),
        ("column topk docs.npy --device cpu,cpu", "of cpu,cpu it uses only the first"),
        ("column topk column.txt", "column.txt has rows of one score"),
    ],
)
def test_what_cannot_be_meant_draws_one_warning(arguments, warning, docs, queries):
    write_lines("column.txt", [0.5, 2.5, 1.5])
    (line,) = run(*arguments.split()).stderr.splitlines()
    assert re.match(r"hrxdb-\w+: warning: ", line)
    assert warning in line


def test_queries_named_without_q_draw_a_warning(docs, queries):
    done = subprocess.run(
        command("batch", "docs.npy", "queries.npy"), stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    assert b"queries.npy is part of the corpus; a file of queries goes after -q" in done.stderr


def test_results_shorter_than_k_draw_a_warning(docs, queries):
    run("batch", *SEARCH, "-o", "truth.jsonl")
    run("batch", *SEARCH, "-k", 5, "-o", "found.npy")
    outcome = run("eval", "found.npy", "--truth", "truth.jsonl")
    assert outcome.records[0]["recall"] == 0.5
    assert "k is 10, but no list in found.npy has more than 5" in outcome.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "graph docs.npy --ids ids.{0} --only-ids some.{0} --exclude-rows rows.{0}",
        "batch docs.npy --ids ids.{0} --by id -q some.{0}",
        "batch docs.npy --by row -q rows.{0} --query-ids rows.{0}",
        "ingest docs.npy --ids ids.{0} --exclude-ids some.{0} -o -",
    ],
)
def test_lists_may_be_arrays(arguments, docs):
    ids = [f"é {row}" for row in range(len(docs))]
    for name, values in ("ids", ids), ("some", ids[5:40]), ("rows", [7, 299, 8]):
        np.save(f"{name}.npy", values)
        write_lines(f"{name}.txt", values)
    assert run(*arguments.format("npy").split()).stdout == run(*arguments.format("txt").split()).stdout


@pytest.mark.parametrize(
    ("values", "message"),
    [([True, False], "flatnonzero"), (["a\nb"], "a row number is expected"), ([[1, 2]], "one value")],
)
def test_arrays_that_are_no_lists(values, message, docs):
    np.save("list.npy", values)
    refused("graph", "docs.npy", "--only-rows", "list.npy", status=1, saying=[message])


@pytest.mark.parametrize("more", ["", "--dense -o scores.npy"])
def test_an_overflow_in_a_shard_names_the_row_by_its_number_in_the_whole(more):
    np.save("shard.npy", np.float32([[1, 1], [3e38, 3e38]]))
    arguments = ["shard.npy", "--metric", "ip", "--row-offset", 100, *more.split()]
    assert "score of row 101 is too large" in run("batch", *arguments, stdin="[1,1]\n", status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "kmeans -k 1 -o out.npy",
        "kmeans -k 260 -o out.npy --rounds 0",
        "index --lists 2 --code-bytes 1 -o out",
    ],
)
def test_a_refused_budget_names_the_least_that_works(arguments):
    np.save("docs.npy", gaussian(270, 4))
    job = [*arguments.split(), "docs.npy", "--device", "emulator64", "--schedule", "scan=plain", "--memory"]
    refusal = refused(*job, "1K", status=2, saying=["the memory budget is 1024 bytes"])
    assert refusal.stdout == b""
    assert "1 centroids" not in refusal.stderr
    needed = int(re.search(r"needs (\d+)", refusal.stderr)[1])
    refused(*job, needed - 1, status=2)
    assert os.listdir() == ["docs.npy"]
    run(*job, needed)


@pytest.mark.parametrize("kind", ["ivf-pq", "ivf-flat"])
def test_the_budget_that_a_search_of_an_index_asks_for_works(kind):
    np.save("docs.npy", gaussian(3000, 16))
    run("index", "docs.npy", "--type", kind, "-o", "i.hrxi", "--device", "cpu")
    job = ["graph", "docs.npy", "--index", "i.hrxi", "--probes", 2, "--query-rows", ":2", "--device"]
    needed = re.search(r"needs (\d+)", refused(*job, "emulator64", "--memory", "1K", status=2).stderr)[1]
    assert run(*job, "emulator64", "--memory", needed).stdout == run(*job, "cpu").stdout


def test_an_effort_of_all_is_taken_and_printed_as_that(docs):
    run("index", "docs.npy", "-o", "i.hrxi")
    effort = ["docs.npy", "--index", "i.hrxi", "--probes", "all", "--rerank", "all"]
    assert '"probes":"all","rerank":"all"' in run("graph", *effort, "--recall", 0.9).stderr
    _, point = run("sweep", *effort, "--batch", 5, "--samples", 1).records
    assert (point["probes"], point["rerank"], point["recall"]) == ("all", "all", 1)
