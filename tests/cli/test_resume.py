"""Jobs that are stopped, by a signal or by a fault, and go on from their checkpoints."""

import json
import os
import random
import resource
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, gaussian, json_lines, refused, run, started, wait_for, write_lines

# Small batches, so that a short job has many places to stop at.
SMALL = ["--device", "cpu", "--threads", 1, "--schedule", "pass_queries=8"]
OFTEN = {"HRXDB_CHECKPOINT_SECONDS": "0.002"}
CHECKPOINT, PARTIAL = Path("out.jsonl.hrxdb-checkpoint"), Path("out.jsonl.hrxdb-partial")
JOB = ["docs.npy", "-o", "out.jsonl"]
LINES = json_lines(gaussian(60, 24, seed=3, dtype=np.float32)).splitlines(keepends=True)


def leftovers():
    return sorted(path.name for path in Path().glob("*.hrxdb-*") if not path.name.startswith("."))


def await_change(path, process):
    def content():
        with suppress(FileNotFoundError):
            return path.read_bytes()

    before = content()
    wait_for(lambda: process.poll() is not None or content() != before)


@contextmanager
def halfway(*arguments, lines=LINES, env=OFTEN):
    """A job that has saved some of 32 queries, and waits for more."""
    with started("batch", *arguments, *SMALL, env=os.environ | env) as process:
        process.stdin.write("".join(lines[:32]).encode())
        if env:
            wait_for(CHECKPOINT.exists)
        yield process


def leave_checkpoint(*arguments, **options):
    with halfway(*arguments, **options):
        pass


def finish(*arguments, lines=LINES, **options):
    return run("batch", *arguments, "--resume", stdin="".join(lines), **options)


@pytest.mark.parametrize(
    "command",
    [
        "batch -q queries.npy -o out.jsonl --min-score 0.7",
        "batch -q queries.npy -o out.trec --query-rows 5:",
        "batch -q queries.npy -o out.npy --scores-out out.fvecs",
        "batch -q queries.npy -o out.bigann",
        "batch -q queries.npy -o out.npy --dense",
        "graph -o out.ibin --self first --query-rows 9:",
        "graph -o out.tsv --pairs --min-score 0.8",
        "graph -o out.jsonl --dedup --min-score 0.8",
        "graph -o out.jsonl --components --min-score 0.9",
        "graph -o out.tsv --match --against queries.npy --prefix 6 --output-header",
    ],
)
def test_a_job_that_is_killed_at_random_moments_ends_with_the_same_bytes(command):
    def take_outputs():
        outputs = {path.name: path.read_bytes() for path in Path().glob("out.*")}
        for name in outputs:
            os.remove(name)
        return outputs

    np.save("docs.npy", gaussian(1200, 8, seed=1))
    np.save("queries.npy", gaussian(1500, 8, seed=2))
    tool, *options = command.split()
    run(tool, "docs.npy", *options)
    expected = take_outputs()

    chance = random.Random(command)
    checkpoint = Path(options[options.index("-o") + 1] + ".hrxdb-checkpoint")
    interruptions = 0
    for _ in range(200):
        with started(
            tool,
            "docs.npy",
            *options,
            *SMALL,
            "--schedule",
            "pass_queries=2",
            "--resume",
            env=os.environ | OFTEN,
        ) as process:
            await_change(checkpoint, process)
            time.sleep(chance.uniform(0, 0.004))
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            assert process.wait(PATIENCE_SECONDS) <= 0, process.stderr.read()
        assert all(Path(name).read_bytes() == expected[name] for name in expected if Path(name).exists())
        interruptions += checkpoint.exists()
        if not checkpoint.exists():
            assert take_outputs().items() >= expected.items()  # It was quicker than the signal.
        if interruptions == 4:
            break
    assert interruptions == 4
    run(tool, "docs.npy", *options, "--resume")
    assert take_outputs() == expected


def test_what_is_done_is_not_searched_again(docs):
    expected = run("batch", "docs.npy", stdin="".join(LINES)).stdout
    leave_checkpoint(*JOB)
    assert leftovers() == [CHECKPOINT.name, PARTIAL.name]
    assert not Path("out.jsonl").exists()
    with PARTIAL.open("ab") as file:
        file.write(b'{"query":' * 9000)  # As if it had been killed while writing.
    stats = finish(*JOB, "--stats", "--threads", 2, "--memory", "64M").stderr
    assert any(f'"queries":{left},' in stats for left in range(28, 60))
    assert (Path("out.jsonl").read_bytes(), leftovers()) == (expected, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_job_at_once(number, docs):
    # Batches are written in order, so by the second of these complaints the first batch has been marked.
    lines = ["[0]\n" if place in (3, 20) else line for place, line in enumerate(LINES)]
    expected = run("batch", "docs.npy", stdin="".join(lines), status=1).stdout
    with halfway(*JOB, lines=lines, env={}) as process:
        while b"stdin:21" not in process.stderr.readline():
            assert process.poll() is None
        assert leftovers() == []
        process.send_signal(number)
        assert process.wait(PATIENCE_SECONDS) == -number
        assert b"--resume" in process.stderr.read()
    assert "before this point" in finish(*JOB, lines=lines, status=1).stderr
    assert Path("out.jsonl").read_bytes() == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-k 4 --exclude-rows not.txt", "it was made with -k 3, but this run has -k 4"),
        ("--exclude-rows not.txt", "it was made with -k 3, but this run has no -k"),
        ("-k 3 --exclude-rows not.txt --skip-bad", "made with no --skip-bad, but this run has --skip-bad"),
        ("-k 3 --exclude-rows not.txt --prefix 8", "made with no --prefix, but this run has --prefix 8"),
        ("-k 3 --exclude-rows other.txt", "it was made from another file than other.txt"),
        ("-k 3", "but this run has no --exclude-rows"),
        ("-k 3 --exclude-rows not.txt docs.npy", "it was made without docs.npy"),
    ],
)
def test_other_options_are_refused(options, words, docs):
    write_lines("not.txt", [1])
    write_lines("other.txt", [2])
    leave_checkpoint(*JOB, "-k", 3, "--exclude-rows", "not.txt")
    refused("batch", *JOB, *options.split(), "--resume", stdin="".join(LINES), status=1, saying=[words])
    write_lines("not.txt", [1])
    finish(*JOB, "-k", 3, "--exclude-rows", "not.txt")


def test_other_inputs_are_refused(docs):
    leave_checkpoint(*JOB)
    ruled = f'{{"vector":{LINES[0].strip()},"exclude_rows":[1]}}\n'
    for lines in [LINES[::-1], LINES[:2], [ruled, *LINES[1:]]]:
        refused("batch", *JOB, "--resume", stdin="".join(lines), status=1, saying=["queries are not those"])
    docs[150, 0] += 1
    np.save("docs.npy", docs)
    refused("batch", *JOB, "--resume", stdin="".join(LINES), status=1, saying=["another file than docs.npy"])


def test_a_large_file_is_known_by_its_time(docs):
    Path("not.txt").write_text((" " * 9999 + "1\n") * 7000)
    job = [*JOB, "--exclude-rows", "not.txt"]
    leave_checkpoint(*job)
    before = os.stat("not.txt").st_mtime_ns
    os.utime("not.txt", ns=(before, before + 10**9))
    refused("batch", *job, "--resume", status=1, saying=["another file than not.txt"])
    os.utime("not.txt", ns=(before, before))
    finish(*job)


@pytest.mark.parametrize(("name", "header_bytes"), [("out.npy", 128), ("out.ibin", 8), ("out.bigann", 8)])
def test_a_partial_file_needs_no_header(name, header_bytes, docs):
    job = ["docs.npy", "-o", name]
    finish(*job)
    expected = Path(name).read_bytes()
    with started("batch", *job, *SMALL, env=os.environ | OFTEN) as process:
        process.stdin.write("".join(LINES[:32]).encode())
        wait_for(Path(f"{name}.hrxdb-checkpoint").exists)
    with open(f"{name}.hrxdb-partial", "r+b") as file:
        file.write(b"?" * header_bytes)
    finish(*job)
    assert Path(name).read_bytes() == expected


def test_a_job_that_was_killed_as_its_file_appeared(docs):
    expected = run("batch", "docs.npy", stdin="".join(LINES)).stdout
    leave_checkpoint(*JOB)
    PARTIAL.unlink()
    refused("batch", *JOB, "--resume", stdin="".join(LINES), status=1, saying=["it is missing"])
    Path("out.jsonl").write_bytes(expected)
    finish(*JOB)
    assert (Path("out.jsonl").read_bytes(), leftovers()) == (expected, [])


def test_without_resume_a_job_starts_again(docs):
    with halfway(*JOB):
        refused("batch", *JOB, "--quiet", status=1, saying=["another run is still writing"])
    assert "will be replaced" in run("batch", *JOB, "-k", 1, stdin=LINES[0]).stderr
    assert (len(Path("out.jsonl").read_text().splitlines()), leftovers()) == (1, [])


def test_a_full_disk_leaves_the_checkpoint_to_go_on_from(docs):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    expected = run("batch", "docs.npy", stdin="".join(LINES)).stdout
    leave_checkpoint(*JOB)
    assert "File too large" in finish(*JOB, preexec_fn=allow_only_small_files, env=OFTEN, status=1).stderr
    assert not Path("out.jsonl").exists()
    finish(*JOB)
    assert Path("out.jsonl").read_bytes() == expected


@pytest.mark.parametrize("change", ["cut short", "rewritten", "replaced"])
def test_a_corpus_that_changes_ends_the_job(change, docs):
    os.utime("docs.npy", (0, 0))
    with halfway(*JOB) as process:
        if change == "cut short":
            os.truncate("docs.npy", 200)
        elif change == "rewritten":
            with open("docs.npy", "r+b") as file:
                np.save(file, -docs)
        else:
            np.save("new.npy", -docs)
            os.rename("new.npy", "docs.npy")
        errors = process.communicate("".join(LINES[32:]).encode(), PATIENCE_SECONDS)[1].decode()
    assert process.returncode == 1
    assert f"docs.npy: the file was {change}" in errors
    assert not Path("out.jsonl").exists()


def test_resume_needs_files(docs, queries):
    search = ["docs.npy", "-q", "queries.npy", "--resume"]
    refused("batch", *search, status=2, saying=["the output does not go to a regular file"])
    refused("batch", *search, "-o", "a.jsonl", "--only-rows", "-", status=2, saying=["--only-rows does not"])
    refused("batch", *search, "gone.npy", "-o", "a.jsonl", status=1, saying=["gone.npy: cannot open"])
    assert run("batch", *search, "-o", "a.jsonl").stderr == ""
    assert sorted(os.listdir()) == ["a.jsonl", "docs.npy", "queries.npy"]


@pytest.mark.parametrize("job", [["batch", "-q", "queries.npy"], ["graph", "--query-rows", "0:2000"]])
def test_a_pass_over_windows_goes_on_from_its_middle(job):
    docs = gaussian(60_000, 128, seed=1)
    docs[[5, 59_000]] = 0
    np.save("docs.npy", docs)
    np.save("queries.npy", gaussian(2000, 128, seed=2))
    command = [*job, *JOB, "--device", "cpu", "--memory", "3M", "--sketch", "none", "--stats"]
    plain = run(*command)
    expected = Path("out.jsonl").read_bytes()
    os.remove("out.jsonl")

    passes = Path("out.jsonl.hrxdb-passes")
    with started(*command, env=os.environ | OFTEN) as process:
        wait_for(lambda: any(not entry.name.startswith(".") for entry in passes.glob("*")))
        process.kill()
    assert not CHECKPOINT.exists()

    resumed = run(*command, "--resume")
    assert Path("out.jsonl").read_bytes() == expected
    assert "2 rows of all zeros" in resumed.stderr
    work = [json.loads(outcome.stderr.splitlines()[-1])["rows_rescored"] for outcome in (resumed, plain)]
    assert work[0] < work[1] * 0.8
    assert leftovers() == []


def test_a_search_of_documents_resumes_only_with_the_same_lengths(docs):
    write_lines("lengths.txt", [1, 2, 7] * (len(docs) // 10))
    job = [*JOB, "--lengths", "lengths.txt"]
    lines = json_lines(gaussian(1 + i % 5, 24, seed=i) for i in range(60)).splitlines(keepends=True)
    leave_checkpoint(*job, lines=lines)
    write_lines("others.txt", [5] * (len(docs) // 5))
    assert "others.txt" in finish(*JOB, "--lengths", "others.txt", lines=lines, status=1).stderr
    finish(*job, lines=lines)
    whole = run("batch", "docs.npy", "--lengths", "lengths.txt", stdin="".join(lines))
    assert Path("out.jsonl").read_bytes() == whole.stdout
