"""The examples in the docstrings and the manual print what they say, and the stubs list the real keywords."""

import doctest
import importlib
import inspect
import re
import typing

import hrxdb
import pytest
from harness import ROOT, needs
from hrxdb import _options

MODULES = ["hrxdb", "hrxdb._corpus", "hrxdb._files", "hrxdb._functions", "hrxdb._results", "hrxdb.sklearn"]
PAGE = ROOT / "man/hrxdb-python.3.md"


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    if name == "hrxdb._files":
        needs("arrow", "pyarrow")  # ingest() passes ids on as a table.
    results = doctest.testmod(importlib.import_module(name))
    assert (results.failed, results.attempted > 0) == (0, True)


def test_the_manual():
    results = doctest.testfile(str(PAGE), module_relative=False)
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "name", ["search", "graph", "pairs", "match", "dedup", "components", "kmeans", "build_index", "ingest"]
)
def test_every_keyword_in_the_stubs_is_taken_and_in_the_manual(x, name):
    function = getattr(hrxdb, name)
    keywords = getattr(
        _options, re.search(r"(\w+)\]", inspect.signature(function).parameters["options"].annotation)[1]
    )
    unset = dict.fromkeys(typing.get_type_hints(keywords).keys() - {"columns"})
    arguments = {
        "search": ["x.npy"],
        "match": ["x.npy"],
        "kmeans": [2],
        "build_index": ["a.hrxi"],
        "ingest": ["a.hrx"],
    }.get(name, [])
    assert (
        function("x.npy", *arguments, **unset | ({"min_score": 0.9} if "min_score" in unset else {}))
        is not None
    )
    page = PAGE.read_text().replace("\\_", "_")
    assert [keyword for keyword in unset if f"**{keyword}**" not in page] == []
