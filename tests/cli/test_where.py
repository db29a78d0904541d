"""--where, against SQLite."""

import json
import random
import sqlite3

import pytest
from harness import json_lines, refused, run

VALUES = {
    "year": [-1, 0, 2019, 2020, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)],
    "price": [-0.0, 0.1, 0.5, 2020.0, 2.0**53, 2.0**63, -1e300],
    "lang": ["", "de", "en", "EN", "é", "it's", "12"],
    "ok": [True, False],
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Files whose columns differ, and the same rows as a table."""
    folder, draw = tmp_path_factory.mktemp("where"), random.Random(0)
    no_nulls = {"price": [0, 2020, 2**53 + 1], "lang": ["fr", "en"]}
    with_nulls = {name: [*values, None] for name, values in VALUES.items()}
    table = sqlite3.connect(":memory:")
    table.execute("create table t (year, price, lang, ok)")
    for number, (rows, choices) in enumerate([(131, with_nulls), (70, no_nulls), (3, {"year": [None]})]):
        records = [{name: draw.choice(values) for name, values in choices.items()} for _ in range(rows)]
        text = json_lines({"vector": [1], **record} for record in records)
        run("ingest", "-", "--keep", ",".join(choices), "-o", folder / f"{number}.hrx", stdin=text)
        table.executemany("insert into t values (?, ?, ?, ?)", ([*map(r.get, VALUES)] for r in records))
    return folder, table


def literal(draw, column):
    value = draw.choice(VALUES["year"] + VALUES["price"] if column in ("year", "price") else VALUES[column])
    return "'" + value.replace("'", "''") + "'" if column == "lang" else json.dumps(value)


def condition(draw, depth):
    if depth > 0:
        left, right = condition(draw, depth - 1), condition(draw, draw.randrange(depth))
        return draw.choice(["{}", "({})", "not ({})", "NOT {}"]).format(
            f"{left} {draw.choice(['and', 'or'])} {right}"
        )
    column = draw.choice(list(VALUES))
    a, b, c = (literal(draw, column) for _ in range(3))
    maybe_not, comparison = (
        draw.choice(["", "not"]),
        draw.choice(["=", "==", "!=", "<>", "<", "<=", ">", ">="]),
    )
    return draw.choice(
        [
            f"{column} {comparison} {a}",
            "ok" if column == "ok" else f"{a} {comparison} `{column}`",
            f"{column} {maybe_not} in ({a}, {b},{c})",
            f"{column} {maybe_not} between {a} and {b}",
            f"{column} is {maybe_not} null",
        ]
    )


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_rows_are_those_that_sql_selects(corpus, depth):
    folder, table = corpus
    draw = random.Random(depth)
    for _ in range(60 // (depth + 1)):
        where = condition(draw, depth)
        expected = [row for (row,) in table.execute(f"select rowid - 1 from t where {where} order by rowid")]
        assert run("query", folder, "-k", "all", "--where", where, stdin="[1]\n").rows == [expected], where


@pytest.mark.parametrize(
    ("where", "saying"),
    [
        ("yaer > 1", ["character 1, `yaer > 1`", 'did you mean "year"?']),
        ("ok and weight > 1", ["character 8", '"year", "price", "lang", "ok"']),
        ("year => 2020", ["character 6, `=> 2020`", "expected ="]),
        ("lang = en", ["character 8", '"en"']),
        ('lang = "é" && ok', ["character 12", "the words are and, or and not"]),
        ("lang in ('en', 12)", ["character 16", "holds strings"]),
        ("year = '2020'", ["holds integers", "a number"]),
        ("year > 2020-01-31", ["not a number", '"2020-01-31"']),
        ("year = null", ["is null"]),
        ('"lang" = "en"', ["backquotes"]),
        ("lang = 'en", ["character 8", "never closed"]),
        ("(ok or year > 1", ["at the end", ")"]),
        ("(" * 5000, ["nest"]),
    ],
)
def test_an_error_points_at_its_place(corpus, where, saying):
    refused("query", corpus[0], "--where", where, status=2, saying=saying)


def test_files_must_agree_on_a_column_that_is_used(corpus):
    run("ingest", "-", "--keep", "year", "-o", "other.hrx", stdin='{"year":"MMXX","vector":[1]}')
    files = [corpus[0] / "0.hrx", "other.hrx"]
    run("query", *files, "--where", "ok")
    refused("query", *files, "--where", "year > 1", status=1, saying=["integers in", "strings in other.hrx"])
