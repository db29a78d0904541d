"""A directory stands for the data files in it, however a tool has laid them out."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import contents, exported, json_lines, refused, run, write_lines


def lay_out(files):
    """A number stands for a shard of one row with that value, and text for itself."""
    for name, content in files.items():
        path = Path("d", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif name.endswith(".npy"):
            np.save(path, np.float16([[content, 1]]))
        else:
            path.write_text(json_lines([[content, 1]]))


def firsts(*arguments):
    return [vector[0] for _, vector in exported(*arguments)]


@pytest.mark.parametrize(
    "files",
    [
        {"e1.npy": 1, "e2.npy": 2, "e10.npy": 3, ".e0.npy": "x", "README.md": "x", "_SUCCESS": ""},
        {"year=2020/a.npy": 1, "year=2021/month=2/a.npy": 2, "year=2021/month=10/a.npy": 3},
        {
            "p-0.json": 1,
            "p-1.json": "",
            "p-2.json": 2,
            "p-3.json": 3,
            ".p-0.json.crc": "x",
            "_temporary/0.json": 9,
        },
        {
            "a-0-of-3.jsonl": 1,
            "a-1-of-3.jsonl": 2,
            "a-2-of-3.jsonl": 3,
            "state.json": "{}",
            ".git/x.jsonl": 9,
        },
        {"a-1-of-3.npy": 1, "a-2-of-3.npy": 2, "a-3-of-3.npy": 3, "dataset_info.json": "{}"},
    ],
)
def test_shards_are_read_in_natural_order_at_any_depth(files):
    lay_out(files)
    assert firsts("d") == [1, 2, 3]


def test_a_partitioned_table_may_have_empty_shards(pa):
    table = pa.table({"id": list("abc"), "lang": ["de", "de", "en"], "embedding": [[1.0, 1], [2, 1], [3, 1]]})
    pa.parquet.write_to_dataset(table, "d", partition_cols=["lang"])
    pa.parquet.write_table(table[:0].drop_columns("lang"), "d/empty.parquet")
    pa.parquet.write_metadata(table.schema, "d/_common_metadata")
    assert exported("d") == [("a", [1, 1]), ("b", [2, 1]), ("c", [3, 1])]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a-00000-of-00003.npy": 1, "a-00002-of-00003.npy": 3}, "a-00001-of-00003"),
        ({"a-0-of-3.npy": 1, "a-1-of-3.npy": 3}, "a-2-of-3"),
        ({"a.jsonl": 1, "_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"data/a.jsonl": 1, "metadata/v1.metadata.json": "{}"}, "Iceberg"),
        ({"a.npy": 1, "b.jsonl": 2}, "mixes suffixes"),
        ({"a.npy": 1, "b.npy.part": "x"}, "b.npy.part"),
        ({"README.md": "x"}, "no files"),
    ],
)
def test_a_directory_with_rows_missing_or_stale_is_refused(files, words):
    lay_out(files)
    refused("info", "--verify", "d", status=1, saying=[words])


def test_one_list_over_several_shards_needs_their_order_if_that_is_open():
    lay_out({"e1.npy": 1, "e2.npy": 2, "e10.npy": 10})
    write_lines("ids.txt", "abc")
    globbed = sorted(map(str, Path("d").iterdir()))
    for corpus in ["d"], globbed:
        assert "--file-order" in run("info", "--verify", *corpus, "--ids", "ids.txt", status=None).stderr
        assert firsts(*corpus, "--ids", "ids.txt", "--file-order", "natural") == [1, 2, 10]
        assert firsts(*corpus, "--ids", "ids.txt", "--file-order", "alphabetical") == [1, 10, 2]
    assert firsts(*globbed, "--ids", "ids.txt", "--file-order", "given") == [1, 10, 2]
    assert "--file-order" in run("ingest", "d", "--column", "c=ids.txt", "-o", "d.hrx", status=None).stderr

    os.rename("d/e10.npy", "d/e3.npy")
    assert exported("d", "--ids", "ids.txt") == [("a", [1, 1]), ("b", [2, 1]), ("c", [10, 1])]


def test_queries_and_lists_in_the_directory_are_no_rows():
    lay_out({"e1.npy": 1, "e2.npy": 2, "probe.npy": 9})
    np.save("d/names.npy", ["a", "b"])
    (found,) = run("batch", "d", "-q", "d/probe.npy", "--ids", "d/names.npy").records
    assert [hit["id"] for hit in found["hits"]] == ["b", "a"]
    refused("batch", "d", "-q", "d/e2.npy", "--ids", "d/names.npy", status=2, saying=["looks like a shard"])


@pytest.mark.parametrize(
    "output", ["d/test.npy", "d/new.npy", "d/sub/new.npy", "link/test.npy", "./d/../d/e1.npy"]
)
def test_an_output_neither_replaces_rows_nor_becomes_them(output):
    lay_out({"e1.npy": 1, "test.npy": 2, "sub/e2.npy": 3})
    os.symlink("d", "link")
    before = contents("d")
    refused("batch", "d", "-o", output, stdin="[1,1]\n", status=2, saying=["input directory"])
    refused("gather", "d", "--all", "-o", output, status=2, saying=["input directory"])
    assert contents("d") == before


def test_results_that_the_shell_puts_in_the_directory_are_no_rows():
    lay_out({"a.jsonl": 1, "b.jsonl": 2})
    with open("d/hits.jsonl", "w") as hits:
        run("batch", "d", stdin="[1,1]\n", stdout=hits)
    assert firsts("d") == [1, 2]


@pytest.mark.parametrize("new", ["d/new.hrx", "d/new.jsonl"])
def test_a_packed_file_in_the_directory_is_replaced_only_if_it_is_named_as_an_input(new):
    lay_out({"old.jsonl": 1})
    run("ingest", "d", "-o", "d/all.hrx")
    os.remove("d/old.jsonl")
    if new.endswith(".hrx"):
        run("ingest", "-", "-o", new, stdin="[2,1]\n")
    else:
        lay_out({"new.jsonl": 2})
    refused("ingest", "d", "-o", "d/all.hrx", status=2, saying=["would replace a data file"])
    run("ingest", "d/all.hrx", "d", "-o", "d/all.hrx")
    assert firsts("d/all.hrx") == [1, 2]
