"""The columns that hrxdb-ingest stores: where they come from, the types that they get, and their way out."""

import json
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import assert_memory_under, json_lines, refused, run, run_measured, write_lines


def objects(*records):
    return json_lines({"vector": [row, 1], **record} for row, record in enumerate(records))


def ingest(*args, **options):
    return run("ingest", *args, "-o", "out.hrx", **options)


def stored():
    """Each column as JSON, in which 1, 1.0, true and "1" all differ. The file and hrxdb-gather must agree."""
    columns = hrx_spec.read("out.hrx").columns
    shown = [record["fields"] for record in run("gather", "out.hrx", "--all", "--show", "*").records]
    assert json.dumps(columns) == json.dumps({name: [row[name] for row in shown] for name in shown[0]})
    return json.dumps(columns)


@pytest.mark.parametrize(
    ("lines", "expected", "culprit"),
    [
        (["7", "", "-3"], [7, None, -3], None),
        (["9007199254740993", "-9223372036854775808"], [9007199254740993, -(2**63)], None),
        (["1", "2.50", "1e3", ".5", "-inf"], [1.0, 2.5, 1000.0, 0.5, -np.inf], None),
        (["TRUE", "false", "NA"], [True, False, None], None),
        (["1", "NA", "nan", " 2 ", "None"], [1, None, None, 2, None], None),
        (["NA", "DE", "", "1984"], ["NA", "DE", None, "1984"], None),
        (["007", "+44"], ["007", "+44"], None),
        (["", ""], [None, None], None),
        (["1.50", "12", "007"], ["1.50", "12", "007"], "007"),
        (["0.5", "9007199254740993"], ["0.5", "9007199254740993"], "9007199254740993"),
        (["1", "9223372036854775808"], ["1", "9223372036854775808"], "9223372036854775808"),
        (["1", "2", "1e999"], ["1", "2", "1e999"], "1e999"),
        (["1", "true"], ["1", "true"], "true"),
    ],
)
def test_a_type_is_inferred_that_loses_nothing(lines, expected, culprit):
    np.save("rows.npy", np.ones((len(lines), 2), np.float16))
    write_lines("x.txt", lines)
    warning = ingest("rows.npy", "--column", "x=x.txt").stderr
    assert stored() == json.dumps({"x": expected})
    assert f'"{culprit}"' in warning and "--as-string x" in warning if culprit else warning == ""


def test_json_keeps_its_own_types():
    text = objects(
        {"n": 1, "s": "12", "meta": {"year": 2**53 + 1, "ok": True}, "x": float("nan"), "v": 1.10},
        {"n": 2.0, "s": "", "meta": None, "x": float("inf"), "v": 2},
        {"n": None},
    )
    keep = ["--keep", "n,s,meta.year", "--keep", "ok=meta.ok,x,v", "--as-string", "v"]
    (summary,) = ingest("-", *keep, stdin=text).records
    assert list(summary["columns"].values()) == ["float", "string", "integer", "boolean", "float", "string"]
    assert stored() == json.dumps(
        {
            "n": [1.0, 2.0, None],
            "s": ["12", "", None],
            "meta.year": [2**53 + 1, None, None],
            "ok": [True, None, None],
            "x": [None, np.inf, None],
            "v": ["1.1", "2", None],
        }
    )
    assert run("info", "out.hrx").records[0]["columns"][2] == {
        "name": "meta.year",
        "type": "integer",
        "nulls": 2,
    }


def test_the_rows_of_a_response_share_its_fields_and_a_bad_row_has_its_own():
    response = {"model": "m", "data": [{"embedding": [1, 2], "n": 5}, {"embedding": None, "n": 6}]}
    ingest("-", "--keep", "model,n", "--skip-bad", stdin=json_lines([response]) + "{broken\n")
    assert hrx_spec.read("out.hrx").columns == {"model": ["m", "m", None], "n": [5, 6, None]}


@pytest.mark.parametrize(
    ("text", "keep"),
    [
        ('id,Price,embedding\na,1.5,"[1,2]"\nb,,"[3,4]"\n', "price"),
        ("id,price,x,y\na,1.5,0.1,0.2\nb,,0.3,0.4\n", "price"),
        ("id;e0;e1;price\na;0,1;0,2;1,5\nb;0,3;0,4;\n", "price"),
        ("id;embedding;price\na;[1 2];1,5\nb;[3 4];\n", "price"),
        ("a\t1.5\t[1,2]\nb\t\\N\t[3,4]\n", "price=2"),
    ],
)
def test_a_table_gives_a_column_and_leaves_it_out_of_the_vector(text, keep):
    assert ingest("-", "--keep", keep, stdin=text).records[0]["dims"] == 2
    assert stored() == json.dumps({"price": [1.5, None]})


def test_the_only_text_is_not_taken_for_the_id_if_it_is_kept():
    text = objects({"lang": "en"}, {"lang": "de"})
    assert ingest("-", stdin=text).records[0]["ids"]
    assert not ingest("-", "--keep", "lang", stdin=text).records[0]["ids"]


def test_an_export_is_ingested_to_the_same_rows():
    ingest(
        "-", "--keep", "n,x", stdin=objects({"id": "a", "n": 2**53 + 1, "x": 2.0}, {"id": "b", "x": -np.inf})
    )
    export = run("gather", "out.hrx", "--all", "--show", "*").stdout
    ingest("-", "--keep", "n=fields.n,x=fields.x", stdin=export)
    assert run("gather", "out.hrx", "--all", "--show", "*").stdout == export
    refused("gather", "out.hrx", "--all", "--show", "n", "-o", "rows.npy", status=2, saying=["jsonl"])


def test_arrays_are_columns_in_files_of_their_own_and_in_an_archive():
    arrays = {
        "i": np.array([2**62 + 1, -1], ">i8"),
        "f": np.float32([[0.1], [np.nan]]),
        "h": np.float16([2, 0.5]),
        "b": np.array([True, False]),
        "s": np.array(["007", "é"]),
    }
    expected = {
        "i": [2**62 + 1, -1],
        "f": [0.1, None],
        "h": [2.0, 0.5],
        "b": [True, False],
        "s": ["007", "é"],
    }
    np.savez_compressed("all.npz", embedding=np.ones((2, 3)), **arrays)
    ingest("all.npz", "--keep", ",".join(arrays))
    assert stored() == json.dumps(expected)
    for name, array in arrays.items():
        np.save(name, array)
    ingest("all.npz", *(f"--column={name}={name}.npy" for name in arrays))
    assert stored() == json.dumps(expected)


def test_columns_follow_their_rows_through_updates():
    ingest(
        "-", "--keep", "n,s", stdin=objects(*({"id": c, "n": i, "s": "007"} for i, c in enumerate("abcd")))
    )
    before = Path("out.hrx").read_bytes()
    ingest("out.hrx")
    assert Path("out.hrx").read_bytes() == before

    write_lines("gone.txt", ["c", "nobody"])
    update = objects({"id": "a", "n": 0.5, "new": True})
    options = ["--keep", "n,new", "--duplicates", "last", "--exclude-ids", "gone.txt"]
    lossy = run("ingest", "out.hrx", "-", *options, "-o", "out.hrx", stdin=update, status=1)
    assert 'have no field for column "s"' in lossy.stderr
    assert Path("out.hrx").read_bytes() == before
    write_lines("gone.txt", ["a", "c", "nobody"])
    outcome = ingest("out.hrx", "-", *options, stdin=objects({"id": "e", "n": 0.5, "new": True}))
    assert outcome.records[0]["dropped_rows"] == 2
    assert hrx_spec.read("out.hrx").ids == ["b", "d", "e"]
    assert stored() == json.dumps(
        {"n": [1.0, 3.0, 0.5], "new": [None, None, True], "s": ["007", "007", None]}
    )
    assert 'column "s" is null in the rows of stdin' in outcome.stderr
    assert '"nobody"' in outcome.stderr

    write_lines("s.txt", "xyz")
    ingest("out.hrx", "--column", "s=s.txt")
    assert hrx_spec.read("out.hrx").columns["s"] == ["x", "y", "z"]


def test_lists_and_objects_are_kept_as_json():
    values = {"meta": {"lang": "en"}, "tags": ["a", 1]}
    run("ingest", "-", "--keep", "meta,tags", "-o", "out.hrx", stdin=objects(values))
    (record,) = run(
        "gather", "out.hrx", "--all", "--show", "*", "--where", "meta.lang = 'en' and 1 in tags"
    ).records
    assert record["fields"] == values


@pytest.mark.usefixtures("docs")
def test_what_cannot_be_a_column_is_refused():
    def check(*args, status=1, saying, **options):
        refused("ingest", *args, "-o", "out.hrx", status=status, saying=saying, **options)
        assert not Path("out.hrx").exists()

    record = objects({"year": 1})
    check("-", "--keep", "yaer", stdin=record, saying=["no row", '"yaer"'])
    check("-", "--keep", "year,year", stdin=record, status=2, saying=["twice"])
    check("-", "--as-string", "year", stdin=record, status=2, saying=["not a column"])
    check("-", "--keep", ",".join(f"k{i}" for i in range(51)), status=2, saying=["at most 50"])
    check("-", "--keep", "yaer", stdin="year,embedding\n1,[1 2]\n", saying=['"year" and "embedding"'])
    check("docs.npy", "--keep", "year", status=2, saying=["--column"])
    check("docs.npy", "--column", "x.txt", status=2, saying=["NAME=FILE"])
    check("docs.npy", "--column", "x=docs.npy", saying=["one value for each row"])
    for count, words in (299, "299 values"), (301, "no header line"):
        write_lines("x.txt", range(count))
        check("docs.npy", "--column", "x=x.txt", saying=[words, "300 rows"])


def test_a_column_larger_than_memory_allows():
    rows = 30_000
    np.save("rows.npy", np.ones((rows, 1), np.float16))
    with Path("text.txt").open("w") as file:
        file.writelines(f"{row % (rows - 1)}{'x' * 5000}\n" for row in range(rows))
    _, peak_kb = run_measured("ingest", "rows.npy", "--column", "text=text.txt", "-o", "out.hrx")
    first, last = run("gather", "out.hrx", "--show", "text", stdin=f"0\n{rows - 1}\n").records
    assert first["fields"] == last["fields"] == {"text": "0" + "x" * 5000}
    assert_memory_under(peak_kb, 120_000)


def test_damaged_columns_are_refused_or_harmless():
    ingest("-", "--keep", "s", "--id-field", "s", stdin=objects({"s": "a"}, {"s": None}, {"s": "a"}))
    good = hrx_spec.read("out.hrx")
    extra = {name: data for name, data in good.sections.items() if name != "vectors"}
    for name, data in extra.items():
        for damage in data[:-1], b"\xfe" * len(data):
            hrx_spec.write("bad.hrx", good.vectors, [(k, 0, v) for k, v in (extra | {name: damage}).items()])
            outcome = run("gather", "bad.hrx", "--by", "id", "--show", "s", stdin="a\n", status=None)
            assert outcome.status in (0, 1), name


def test_a_dropped_row_has_no_say_in_the_type():
    write_lines("gone.txt", ["b"])
    rows = objects({"id": "a", "year": 2020}, {"id": "b", "year": "unknown"}, {"id": "c", "year": 2021})
    assert ingest("-", "--keep", "year", "--exclude-ids", "gone.txt", stdin=rows).stderr == ""
    assert stored() == json.dumps({"year": [2020, 2021]})
