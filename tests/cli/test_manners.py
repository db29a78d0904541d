"""What every tool does about help, mistakes, terminals and its output files."""

import os
import pty
import re
import resource
import shlex
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE_SECONDS,
    TOOLS,
    exact_output,
    gaussian,
    json_lines,
    options_in_help,
    read_until,
    refused,
    run,
    started,
)

every_tool = pytest.mark.parametrize("tool", TOOLS)
SEARCH = ["docs.npy", "-q", "queries.npy"]
OLD = b"the work of a whole night"


@pytest.fixture
def terminal():
    """What the user sees, and the end that a program writes to."""
    screen, line = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(line, "wb", buffering=0) as writer:
        yield reader, writer


@every_tool
def test_the_examples_in_help_use_real_options(tool):
    examples = re.findall(r"^  # .*\n  (.*)", run(tool, "--help").text, re.MULTILINE)
    assert examples
    for example in examples:
        for name, arguments in re.findall(r"hrxdb-(\w+)([^|]*)", example):
            assert {
                word for word in shlex.split(arguments) if re.match(r"--?[a-z]", word)
            } <= options_in_help(name)


@every_tool
def test_version_lists_the_back_ends(tool):
    assert re.fullmatch(rf"hrxdb-{tool} \d+\.\d+\.\d+\nback ends: cpu(, \w+)*\n", run(tool, "--version").text)


@every_tool
def test_a_misspelt_option_gets_a_suggestion(tool):
    refused(tool, "--verison", status=2, saying=["unknown option --verison", "did you mean --version?"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "CORPUS is missing"),
        ("docs.npy -k", "-k has no value"),
        ("--output= docs.npy docs.npy", "--output has no value"),
        ("docs.npy --stats=no", "--stats takes no value"),
        ("docs.npy -k 0", '-k is "0"'),
        ("docs.npy -k -3", '-k is "-3"'),
        ("docs.npy -k 1.5", '-k is "1.5"'),
        ("docs.npy -k 99999999999G", '-k is "99999999999G"'),
        ("docs.npy --metric dot", "cosine, cosine-distance, ip, l2, l2sq"),
        ("docs.npy --dims 65537", "from 1 to 65536"),
        ("docs.npy --threads 0", '--threads is "0"'),
        ("docs.npy --memory lots", "a size such as"),
        ("docs.npy --memory nan", "a size such as"),
        ("docs.npy --device tpu", "tpu"),
        ("docs.npy --schedule colour=red", "colour"),
        ("docs.npy -q a.npy -q b.npy", "--queries is given 2 times"),
        ("docs.npy --ids ''", "a file name"),
        ("docs.npy -o hits.xlsx", "--format"),
        ("docs.npy -o hits.npy -k all", "-k"),
        ("docs.npy --scores-out scores.npy", "--scores-out"),
        ("docs.npy --dense -k 3 -o all.npy", "-k does not go with --dense"),
        ("docs.npy --dense -o all.tsv", "--dense"),
        ("-", "the corpus and the queries would both come from stdin"),
        ("docs.npy --exclude-rows -", "would both come from stdin"),
        ("docs.npy -o ./docs.npy", "--output would replace the corpus"),
    ],
)
def test_usage_errors(arguments, message, docs):
    refused("batch", *shlex.split(arguments), status=2, saying=[message])
    assert os.listdir() == ["docs.npy"]


def test_ways_to_write_options(docs, queries):
    os.rename("docs.npy", "-docs.npy")
    found = run("query", "-k9", "--queries=queries.npy", "-k", "3", "--memory", "1.5GiB", "--", "-docs.npy")
    assert found.text == exact_output(docs, queries, k=3)


def test_an_error_stays_on_one_line():
    refused("query", "two\nlines.npy", status=1, saying=["two\\x0alines.npy", "No such file"])


def test_a_file_one_byte_short_gives_both_sizes(docs):
    size = os.path.getsize("docs.npy")
    os.truncate("docs.npy", size - 1)
    error = refused("query", "docs.npy", status=1).stderr.replace(",", "")
    assert any(str(whole) in error and str(whole - 1) in error for whole in (size, docs.nbytes))


def test_a_corpus_cut_short_while_in_use_is_named():
    np.save("docs.npy", gaussian(50_000, 8))
    query = json_lines(gaussian(1, 8)).encode()
    with started("query", "docs.npy", "--device", "cpu") as process:
        process.stdin.write(query)
        read_until(process.stdout)
        os.truncate("docs.npy", 128)
        _, errors = process.communicate(query, PATIENCE_SECONDS)
    assert process.returncode == 1
    assert errors.count(b"docs.npy: the file was cut short") == 1


@pytest.mark.parametrize(
    "arguments",
    [["query", *SEARCH], ["batch", *SEARCH], ["gather", "docs.npy", "--all"], ["query", "--help"]],
)
def test_a_full_disk_under_stdout_gives_the_reason(arguments, docs, queries):
    with open("/dev/full", "wb") as full:
        refused(*arguments, stdout=full, status=1, saying=["No space left on device"])


def test_closed_stdout_is_an_error(docs, queries):
    refused("batch", *SEARCH, preexec_fn=lambda: os.close(1), status=1, saying=["stdout"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["batch", *SEARCH, "-o", "old.jsonl"],
        ["gather", "docs.npy", "--all", "-o", "old.npy"],
        ["ingest", "docs.npy", "-o", "old.hrx"],
    ],
)
def test_a_failed_write_spares_the_old_file(arguments, docs, queries):
    old = Path(arguments[-1])
    old.write_bytes(OLD)

    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    refused(*arguments, preexec_fn=allow_only_small_files, status=1, saying=[old.name, "File too large"])
    assert old.read_bytes() == OLD
    assert set(os.listdir()) == {"docs.npy", "queries.npy", old.name}


@pytest.mark.parametrize(
    "arguments", [["batch", "docs.npy", "-o", "old.jsonl"], ["ingest", "-", "-o", "old.hrx"]]
)
def test_a_killed_job_spares_the_old_file(arguments, docs):
    old = Path(arguments[-1])
    old.write_bytes(OLD)
    with started(*arguments) as process:
        # A pipe holds little, so once this is written the tool is well into its work.
        process.stdin.write(json_lines(docs).encode() * 40)
        assert process.poll() is None
    assert old.read_bytes() == OLD


def test_streams_are_written_in_place(docs, queries):
    expected = exact_output(docs, queries)
    assert run("batch", *SEARCH, "-o", "/dev/stdout").text == expected
    os.mkfifo("pipe.jsonl")
    with started("batch", *SEARCH, "-o", "pipe.jsonl"):
        assert Path("pipe.jsonl").read_text() == expected


@pytest.mark.parametrize("arguments", [["batch", *SEARCH], ["gather", "docs.npy", "--all"]])
def test_binary_output_to_a_terminal_is_refused(arguments, docs, queries, terminal):
    refused(*arguments, "--format", "npy", stdout=terminal[1], status=2, saying=["terminal"])


def test_long_work_shows_progress_on_a_terminal_and_then_erases_it(docs, terminal):
    screen, line = terminal
    with started("batch", "docs.npy", "--device", "cpu", stderr=line) as process:
        process.stdin.write(json_lines(docs[:3]).encode())
        read_until(screen, b"hrxdb-batch: searching")
        process.stdin.close()
        assert process.wait(PATIENCE_SECONDS) == 0
    line.write(b"$")
    assert read_until(screen, b"$").endswith(b"\r\x1b[K$")


def test_progress_can_be_sent_to_a_log(docs, queries):
    with started("query", "docs.npy", "--progress") as process:
        process.stdin.write(json_lines(queries).encode())
        assert re.fullmatch(rb"hrxdb-query: searching[ -~]*\n", read_until(process.stderr))
