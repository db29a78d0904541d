"""The operations of hrxdb-column other than topk, against NumPy and plain Python."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from harness import gaussian, refused, run, write_lines

# XXH3 multiplies by the first eight bytes, less its secret, so what follows these eight is lost.
BLIND = bytes.fromhex("b8fe6c3923a44bbe")
COLLIDING = [BLIND + name + b"and the same end" for name in (b"first id", b"other id", b"third id")]


def column(line, stdin="", **options):
    return run("column", *line.split(), stdin=stdin, **options)


def result(line):
    column(f"{line} -o result.npy")
    return np.load("result.npy")


def pair(line):
    return result(f"{line} --keys-out keys.npy").tolist(), np.load("keys.npy").tolist()


def integers(name, low, high, dtype, size=2500):
    values = np.random.default_rng(high).integers(low, high, size).astype(dtype)
    np.save(name, values)
    return values


def test_each_operation_is_numpy_s(device, monkeypatch):
    monkeypatch.setenv("HRXDB_DEVICE", device)
    x = integers("x.npy", -(2**31), 2**31, np.int32)
    labels = integers("labels.npy", 0, 40, np.uint16)
    order = np.argsort(labels, kind="stable")
    distinct, counts = (each.tolist() for each in np.unique(labels, return_counts=True))
    groups = [np.flatnonzero(labels == label) for label in distinct]

    assert (result("mask x.npy --gt -1e9 --le 7.5") == ((x > -1e9) & (x <= 7.5))).all()
    assert result("compact x.npy --mask labels.npy").tobytes() == x[labels != 0].tobytes()
    assert (result("scan x.npy --exclusive") == np.cumsum(x, dtype=np.int64) - x).all()
    assert pair("sort labels.npy --values x.npy --key-bits 6") == (x[order].tolist(), labels[order].tolist())
    assert pair("histogram labels.npy") == (counts, distinct)
    assert result("sum x.npy").tolist() == [x.sum(dtype=np.int64)]
    assert pair("min x.npy --by labels.npy") == ([x[rows].min() for rows in groups], distinct)
    assert result("argmin x.npy --by labels.npy").tolist() == [rows[x[rows].argmin()] for rows in groups]
    np.save("sorted.npy", labels[order])
    assert pair("run-length sorted.npy") == (counts, distinct)


@pytest.mark.parametrize(
    ("line", "stdin", "expected"),
    [
        ("mask --ne 2", "1\n2\n3\n\n", "1|0|1"),
        ("mask --eq nan", "1 nan", "0|1"),
        ("mask --gt 1", "inf nan 1", "1|0|0"),
        ("mask --ge 1e30", "9223372036854775807", "0"),
        ("compact --eq 9007199254740993", "9007199254740992 9007199254740993", "9007199254740993"),
        ("compact --lt 0 --positions", "5, -1, -0.0, -2", "1|3"),
        ("scan", "1\r\n+2\r\n-4\r\n", "1|3|-1"),
        ("sort", "2.5 nan -0.0 1e999 -inf 1e-7 3", "-inf|0|0.0000001|2.5|3|inf|nan"),
        ("sort", "18446744073709551615 1", "1|18446744073709551615"),
        ("sort", "18446744073709551615 -1", "-1|18446744073709551616"),
        ("sort --descending --positions", "1 3 1 3", "3 1|3 3|1 0|1 2"),
        ("run-length", "7 7 nan nan 0 -0.0 7", "7 2|nan 2|0 2|7 1"),
        ("histogram --bins 3", "2 0 2", "0 1|1 0|2 2"),
        (
            "histogram --edges -inf,0.5,1e30,inf",
            "0 1 9223372036854775807",
            "-inf 1|0.5 2|1000000000000000019884624838656 0",
        ),
        ("sum", "9223372036854775806 1", "9223372036854775807"),
        ("sum", "", "0"),
        ("max", "-2 -1.5", "-1.5"),
        ("argmax", "1 5 5", "1"),
        ("fwht", "1 0 1 0\n1 2 3 4", "2 2 0 0|10 -2 -4 0"),
        ("fwht --normalize", "[1,1,1,1]", "2 0 0 0"),
    ],
)
def test_text(line, stdin, expected):
    done = column(line, stdin)
    assert (done.text, done.stderr) == (expected.replace(" ", "\t").replace("|", "\n") + "\n", "")


def test_no_values(device):
    np.save("none.npy", np.int32([]))
    for line in ["compact --gt 0", "sort", "histogram", "min --by none.npy", "join --right none.npy"]:
        assert result(f"{line} none.npy --device {device}").shape == (0,)


@pytest.mark.parametrize(
    ("dtype", "widened"),
    [("?", "u4"), ("i1", "i4"), (">i2", "i4"), (">u4", "u4"), (">i8", "i8"), ("f2", "f4"), (">f8", "f8")],
)
def test_any_type_in_a_compressed_stream(dtype, widened):
    values = integers("x.npy", -99, 99, dtype)
    column("sort -o sorted.npy", gzip.compress(Path("x.npy").read_bytes()))
    assert np.load("sorted.npy").tobytes() == np.sort(values).astype(widened).tobytes()


def test_a_bound_is_rounded_as_an_fp32_column_was():
    np.save("x.npy", np.float32([[0.1], [0.2], [7]]))
    assert column("compact x.npy --eq 0.1").text == "0.1\n"
    done = column("histogram x.npy --edges 0.1,0.2,1")
    assert done.text == "0.1\t1\n0.2\t1\n"
    assert "no bin takes 1 of the values" in done.stderr


def test_the_normalized_transform_is_its_own_inverse_and_the_same_everywhere(device):
    rows = gaussian(2, 8192, dtype=np.float32)
    np.save("rows.npy", rows)
    np.save("once.npy", result("fwht rows.npy --normalize --device cpu"))
    twice = result(f"fwht once.npy --normalize --device {device}")
    assert np.abs(twice - rows).max() < 1e-5
    assert twice.tobytes() == result("fwht once.npy --normalize --device cpu").tobytes()


def test_join_keeps_the_left_order_and_takes_the_earliest_right_key(device):
    rights = [integers("r0.npy", -300, 300, np.int32, 200), integers("r1.npy", -300, 301, np.int64, 200)]
    left = integers("left.npy", -400, 400, np.int16, 500).tolist()
    write_lines("more.txt", ["", rights[1][0], 999])
    earliest = {}
    for first_row, keys in zip([5000, 10], rights, strict=True):
        for i, key in enumerate(keys.tolist()):
            earliest.setdefault(key, first_row + i)
    matches = [(i, earliest[key]) for i, key in enumerate([*left, None, rights[1][0]]) if key in earliest]

    sides = "left.npy more.txt --right r0.npy --first-row 5000 --right r1.npy --first-row 10"
    done = column(f"join {sides} --capacity 100 --stats --quiet --device {device}")
    assert done.text == "".join(f"{i}\t{row}\n" for i, row in matches)
    stats = json.loads(done.stderr)
    assert stats["batches"] == [
        {"file": "left.npy", "keys": 500, "matches": len(matches) - 1},
        {"file": "more.txt", "keys": 3, "matches": 1},
    ]
    table = stats["table"]
    assert (table["unique"], table["duplicate"], table["overflow"]) == (len(earliest), 400 - len(earliest), 0)
    assert table["rebuilds"] == 2


def test_join_on_strings_with_values():
    write_lines("a.txt", ["007", "", "é"])
    np.save("b.npy", np.array(["7", "é"]))
    write_lines("va.txt", [0.5, 1.5, 2.5])
    write_lines("vb.txt", [3.5, 4.5])
    done = column(
        "join --right a.txt --values va.txt --right b.npy --values vb.txt --stats", "é\n\n7\nx\n007\n"
    )
    assert done.text == "0\t2.5\n2\t3.5\n4\t0.5\n"
    warning, stats = done.stderr.splitlines()
    assert "1 of the right keys repeat" in warning
    assert json.loads(stats)["table"]["invalid"] == 1


@pytest.mark.parametrize(("right", "expected"), [([1], "1\t0\n"), ([1, 1, 0, 0], "0\t2\n1\t0\n")])
def test_strings_with_one_hash_stay_apart(right, expected):
    xxhash = pytest.importorskip("xxhash")
    assert len({xxhash.xxh3_64_intdigest(name) for name in COLLIDING}) == 1
    Path("right.txt").write_bytes(b"\n".join(COLLIDING[i] for i in right))
    done = column("join --right right.txt --stats --quiet", b"\n".join(COLLIDING))
    assert done.text == expected
    assert json.loads(done.stderr)["table"]["unique"] == len(set(right))


@pytest.mark.parametrize(
    ("line", "stdin", "status", "message"),
    [
        ("sum", "1\nx", 1, 'stdin:2: found "x", but expected a number'),
        ("argmax", "1\n\n3", 1, "stdin:2: found an empty line"),
        ("sum", "1 2\n3 4", 1, "stdin:2: found a table"),
        ("sum", "0.5", 1, "found floats, but sum takes integers"),
        ("min", "", 1, "found no values"),
        ("sort docs.npy", "", 1, "found a matrix"),
        ("sort cut.npy", "", 1, "cut.npy: found 139 bytes, but expected 140"),
        ("sort --values x.npy", "1 2", 1, "x.npy: found 3 values, but stdin has 2"),
        ("sort --key-bits 2", "3 4 -1", 1, "2 of the keys are not from 0 to 2^2 - 1"),
        ("histogram", "1e3", 1, "without --edges"),
        ("histogram", "4000000000", 1, "too large to have a bin"),
        ("fwht docs.npy", "", 1, "pad them with zeros to 32"),
        ("join --right x.npy", "1\na", 1, 'stdin:2: found "a"'),
        ("mask", "", 2, "needs a comparison"),
        ("mask --ne 1 --gt 0", "", 2, "--ne does not go with"),
        ("scan --descending", "", 2, "--descending does not go with scan"),
        ("histogram --edges 2,1", "", 2, "ascending"),
        ("sort --keys-out k.npy", "", 2, "this result has one"),
        ("run-length -o k.npy --keys-out k.npy", "", 2, "the same file"),
        ("sort --format trec", "", 2, "tsv, npy"),
        ("sum --by -", "", 2, "both come from stdin"),
        ("join", "", 2, "--right is missing"),
        ("join --right x.npy --right x.npy --first-row 1", "", 2, "once for each --right"),
    ],
)
def test_mistakes(line, stdin, status, message, docs):
    np.save("x.npy", np.int32([1, 2, 3]))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    refused("column", *line.split(), stdin=stdin, status=status, saying=[message])


@pytest.mark.parametrize("operation", ["sum", "scan"])
@pytest.mark.parametrize("numbers", [[2**63 - 1, 1, 1], [-(2**63), -1, 0], [2**62] * 3])
def test_a_sum_never_wraps(operation, numbers, device):
    lines = "".join(f"{number}\n" for number in numbers)
    refused("column", operation, "--device", device, stdin=lines, status=1, saying=["64"])
