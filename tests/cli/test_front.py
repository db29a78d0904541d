"""hrxdb by itself, and the suggestions for the options of other tools."""

import os
import re
import subprocess

import pytest
from harness import BIN, TOOLS, refused, run


def hrxdb(*arguments, program=BIN / "hrxdb", status=0):
    done = subprocess.run(
        [program, *arguments], capture_output=True, text=True, env=os.environ | {"PATH": "/nowhere"}
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_it_lists_every_tool():
    assert set(re.findall(r"^  (\w+) ", hrxdb(), re.MULTILINE)) == {*TOOLS, "embed"}
    assert hrxdb() == hrxdb("--help") == hrxdb("help")
    assert hrxdb("--version").split()[1:] == run("query", "--version").text.split()[1:]


@pytest.mark.usefixtures("docs", "queries")
def test_it_runs_the_tool_beside_it(tmp_path):
    (tmp_path / "link").symlink_to(BIN / "hrxdb")
    arguments = ["docs.npy", "-q", "queries.npy", "-k", "2"]
    assert hrxdb("query", *arguments, program=tmp_path / "link") == run("query", *arguments).text
    assert hrxdb("help", "graph") == hrxdb("graph", "--help") == run("graph", "--help").text
    assert "hrxdb-batch: missing.npy" in hrxdb("batch", "missing.npy", "-q", "queries.npy", status=1)


@pytest.mark.parametrize(
    ("name", "words"), [("qeury", '"query"'), ("dedup", '"graph"'), ("../x", "lists them")]
)
def test_an_unknown_tool(name, words):
    assert words in hrxdb(name, status=2)


@pytest.mark.parametrize(
    ("tool", "foreign", "own"),
    [
        ("query", "--top-k", "-k?"),
        ("batch", "--top_k=5", "-k?"),
        ("graph", "--threshold", "--min-score?"),
        ("query", "--filter", "--where?"),
        ("kmeans", "--n-clusters", "-k?"),
        ("index", "--nlist", "--lists?"),
        ("info", "--top-k", "--help"),
    ],
)
def test_the_options_of_other_tools(tool, foreign, own):
    refused(tool, "docs.npy", foreign, status=2, saying=[own])
