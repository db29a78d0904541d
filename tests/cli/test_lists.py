"""A list of ids or rows means the same in whatever form it was saved."""

from pathlib import Path

import numpy as np
import pytest
from harness import exported, refused, run, write_lines

IDS = ["a", "b c", "7", "d"]
QUERY = {"stdin": "[1,0]\n"}


@pytest.fixture(autouse=True)
def _corpus():
    np.save("rows.npy", np.float32([[4, 1], [3, 1], [2, 1], [1, 1]]))
    write_lines("ids.txt", IDS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.json", '["a", "b c", 7, "d"]'),
        ("list.json", '[\n "a",\n "b c",\n "7",\n "d"\n]\n'),
        ("list.jsonl", '{"id":"a"}\n{"id":"b c"}\n{"id":7}\n{"id":"d"}\n'),
        ("list.csv", 'id\na\n"b c"\n7\nd\n'),
        ("list.csv", ",id\r\n0,a\r\n1,b c\r\n2,7\r\n3,d\r\n"),
        ("list.tsv", "text\tid\nw\ta\nx\tb c\ny\t7\nz\td\n"),
        ("list.txt", "a \nb c\t\n7\nd"),
    ],
)
def test_a_list_of_ids_in_each_form(name, text):
    Path(name).write_text(text)
    assert [name for name, _ in exported("rows.npy", "--ids", name)] == IDS
    everything = run("query", "rows.npy", "--ids", "ids.txt", "--exclude-ids", name, **QUERY)
    assert everything.rows == [[]]


def test_a_list_may_be_a_column_of_parquet(pa):
    pa.parquet.write_table(pa.table({"doc_id": IDS, "year": range(4)}), "ids.parquet")
    pa.parquet.write_table(pa.table({"row": [0, 2]}), "rows.parquet")
    (found,) = run(
        "query", "rows.npy", "--ids", "ids.parquet", "--exclude-rows", "rows.parquet", **QUERY
    ).records
    assert [hit["id"] for hit in found["hits"]] == ["b c", "d"]


@pytest.mark.parametrize("lines", [['"a"', '"7"'], ["  a", "7.0"], ["a ", "7 "]])
def test_an_id_is_found_as_other_tools_print_it(lines):
    write_lines("not.txt", lines)
    outcome = run("query", "rows.npy", "--ids", "ids.txt", "--exclude-ids", "not.txt", **QUERY)
    assert (outcome.rows, outcome.stderr) == ([[1, 3]], "")


@pytest.mark.parametrize("text", ["0\n2\n", "[0, 2]", "# rows\n0.000000000000000000e+00\n2.0\n"])
def test_a_list_of_rows_in_each_form(text):
    Path("not").write_text(text)
    assert run("query", "rows.npy", "--exclude-rows", "not", **QUERY).rows == [[1, 3]]


@pytest.mark.parametrize(("name", "text"), [("not.txt", "a\t0.9\nd\t0.8\n"), ("not.csv", "x,y\na,b\nd,c\n")])
def test_a_table_is_not_taken_for_a_list_that_matches_nothing(name, text):
    Path(name).write_text(text)
    refused("query", "rows.npy", "--ids", "ids.txt", "--exclude-ids", name, status=1, saying=[name], **QUERY)
