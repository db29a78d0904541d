"""A damaged or changing input gives the right answer or an error, and never another answer."""

import os
import shutil
from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import PATIENCE_SECONDS, blobs, json_lines, read_until, refused, run, started, write_lines

ROWS = blobs(1500, 64, 5)
SEARCH = ["-q", "queries.jsonl", "-k", 20, "--where", "year > 3", "--show", "lang"]


@pytest.fixture
def corpus():
    """a.hrx has every kind of section. The queries have hits on most of its pages."""
    np.save("rows.npy", ROWS)
    write_lines("ids.txt", (f"doc {row}" for row in range(len(ROWS))))
    write_lines("year.txt", (row % 9 or "" for row in range(len(ROWS))))
    write_lines("lang.txt", (f"l{row % 7}" for row in range(len(ROWS))))
    run(
        "ingest",
        "rows.npy",
        "--ids",
        "ids.txt",
        "--column",
        "year=year.txt",
        "--column",
        "lang=lang.txt",
        "-o",
        "a.hrx",
    )
    Path("queries.jsonl").write_text(json_lines({"like_id": f"doc {row}"} for row in range(0, 1500, 300)))


def damaged_copies(path):
    """Damages each section in turn, and yields its name."""
    whole = Path(path).read_bytes()
    for section in run("info", path).records[0]["sections"]:
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[section["offset"] :][: section["bytes"] : 61] ^= 1
        changed.tofile(path)
        if section["bytes"]:
            yield section["name"]


def noticed(path, *search):
    """The sections in which a search finds damage. Where it finds none, its answer is right."""
    expected = run(*search).stdout
    names = set()
    for name in damaged_copies(path):
        outcome = run(*search, status=None)
        assert expected.startswith(outcome.stdout), name
        if outcome.stdout != expected:
            assert (outcome.status, "damaged" in outcome.stderr) == (1, True), name
            names.add(name)
    return names


def as_in_version_1_0(path):
    """Writes the file again without the checksums of its pages."""
    sections = hrx_spec.read(path).sections
    extra = [(name, 0, data) for name, data in sections.items() if name != "pages" and "vectors" not in name]
    hrx_spec.write(path, ROWS, extra)


@pytest.mark.parametrize("has_pages", [True, False])
@pytest.mark.parametrize("tool", ["query", "batch"])
@pytest.mark.usefixtures("corpus")
def test_a_search_checks_all_that_it_reads(tool, has_pages):
    if not has_pages:
        as_in_version_1_0("a.hrx")
    needed = {"vectors", "ids.bytes", "ids.slots", "column0.values", "column0.valid", "column1.bytes"}
    assert noticed("a.hrx", tool, "a.hrx", *SEARCH) >= needed


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.usefixtures("corpus")
def test_a_scan_checks_the_sketch(bits):
    search = ["query", "a.hrx", *SEARCH[:2], "--device", "cpu", "--sketch", bits]
    assert noticed("a.hrx", *search) >= {f"sketch{bits}.codes", f"sketch{bits}.rows"}


@pytest.mark.usefixtures("corpus")
def test_rows_are_checked_on_their_way_to_any_device(device):
    assert next(damaged_copies("a.hrx")) == "vectors"
    refused("query", "a.hrx", "--device", device, stdin=json_lines(ROWS[:1]), status=1, saying=["damaged"])


@pytest.mark.parametrize(
    "arguments",
    [
        "gather a.hrx --all",
        "graph a.hrx --dedup --min-score 0.9",
        "kmeans a.hrx -k 3 -o out.npy",
        "index a.hrx -o out.hrxi",
        "ingest a.hrx -o out.hrx",
        "batch a.hrx -q rows.npy --query-rows :1 --dense -o out.npy",
        "batch rows.npy -q a.hrx -o out.npy",
    ],
)
@pytest.mark.usefixtures("corpus")
def test_every_tool_checks_the_rows(arguments):
    assert next(damaged_copies("a.hrx")) == "vectors"
    assert refused(*arguments.split(), status=1, saying=["damaged"]).stdout == b""
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("kind", ["ivf-pq", "binary"])
@pytest.mark.usefixtures("corpus")
def test_a_search_checks_its_index(kind):
    run("index", "a.hrx", "--type", kind, "-o", "a.hrxi")
    sections = {section["name"] for section in run("info", "a.hrxi").records[0]["sections"]}
    assert noticed("a.hrxi", "query", "a.hrx", *SEARCH, "--index", "a.hrxi") == sections


def test_the_checksums_of_other_formats_count(pa, h5py):
    np.savez("a.npz", x=ROWS)
    table = pa.table({"embedding": list(np.float32(ROWS))})
    pa.parquet.write_table(
        table, "a.parquet", compression="none", use_dictionary=False, write_page_checksum=True
    )
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=ROWS, fletcher32=True)
    for path in Path().glob("a.*"):
        changed = bytearray(path.read_bytes())
        changed[len(changed) // 2] ^= 1
        path.write_bytes(changed)
        refused("query", path, stdin=json_lines(ROWS[:1]), status=1, saying=[path.name])


@pytest.mark.parametrize("name", ["rows.npy", "a.hrx"])
@pytest.mark.usefixtures("corpus")
def test_a_file_that_changes_under_a_search_is_an_error_but_one_that_is_replaced_is_not(name):
    query = json_lines(ROWS[:1]).encode()
    shutil.copy(name, "copy")
    with started("query", name) as replaced:
        replaced.stdin.write(query)
        answer = read_until(replaced.stdout)
        os.rename("copy", name)
        again = answer.replace(b'"query":0', b'"query":1')
        assert replaced.communicate(query, PATIENCE_SECONDS) == (again, b"")

    with started("query", name) as changed:
        changed.stdin.write(query)
        assert read_until(changed.stdout) == answer
        with open(name, "r+b") as file:
            file.seek(20_000)
            file.write(bytes(512))
        output, errors = changed.communicate(query, PATIENCE_SECONDS)
    assert (changed.returncode, output) == (1, b"")
    assert b"was rewritten" in errors


def test_skip_bad_in_one_shard_does_not_spread():
    run("ingest", "-", "--skip-bad", "-o", "a.hrx", stdin="[1,0]\n[NaN,0]\n")
    np.save("good.npy", np.float32([[1, 1]]))
    np.save("bad.npy", np.float32([[1, 1], [np.inf, 1]]))
    assert run("query", "a.hrx", "good.npy", stdin="[1,0]\n").rows == [[0, 2]]
    assert "bad.npy: row 1" in run("query", "a.hrx", "bad.npy", stdin="[1,0]\n", status=1).stderr
