"""Finding rows by their ids, with the index in an .hrx file and without."""

from pathlib import Path

import hrx_spec
import numpy as np
import pytest
from harness import read_until, refused, run, started, write_lines


def shard(name, ids, *options):
    """Writes NAME.npz, and ingests it as NAME.hrx. A row's value is its number."""
    np.savez(name, vectors=np.arange(len(ids), dtype=np.float32)[:, None] % 2048, ids=np.array(ids, str))
    return run("ingest", f"{name}.npz", "-o", f"{name}.hrx", *options)


def rows_of(ids, *corpus):
    lines = "".join(f"{name}\n" for name in ids)
    return [record["row"] for record in run("gather", *corpus, "--by", "id", stdin=lines).records]


@pytest.mark.parametrize("suffixes", ["hrx hrx hrx", "npz npz npz", "hrx npz hrx", "npz hrx npz"])
def test_an_id_stands_for_its_earliest_row(suffixes):
    ids = ["" if n % 50 == 0 else f"é {n}" for n in np.random.default_rng(0).integers(900, size=1500)]
    for part in range(3):
        shard(f"p{part}", ids[500 * part : 500 * part + 500])
    files = [f"p{part}.{suffix}" for part, suffix in enumerate(suffixes.split())]
    named = [name for name in ids if name]
    assert rows_of(named, *files) == [ids.index(name) for name in named]
    assert f" {len(named) - len(set(named))} rows repeat" in run("gather", *files).stderr


def test_an_id_file_replaces_the_stored_index():
    shard("a", ["x", "y", "z"])
    write_lines("ids.txt", ["z", "007", "7"])
    assert rows_of(["7", "z", "", "007"], "a.hrx", "--ids", "ids.txt") == [2, 0, 1]
    refused(
        "gather", "a.hrx", "--ids", "ids.txt", "--by", "id", stdin="x\n", status=1, saying=["stdin:1", '"x"']
    )


@pytest.mark.usefixtures("docs")
def test_gather_by_id_answers_each_line_and_needs_ids():
    refused("gather", "docs.npy", "--by", "id", status=2, saying=["--ids"])
    shard("a", ["x", "y"])
    with started("gather", "a.hrx", "--by", "id") as tool:
        tool.stdin.write(b"y\n")
        assert read_until(tool.stdout) == b'{"row":1,"id":"y","vector":[1]}\n'


def test_the_index_is_as_the_manual_says_on_any_number_of_threads():
    ids = [str(n) if n % 7 else "" for n in np.random.default_rng(1).integers(100_000, size=140_000)]
    shard("one", ids, "--threads", 1)
    shard("all", ids)
    assert Path("one.hrx").read_bytes() == Path("all.hrx").read_bytes()
    stored = hrx_spec.read("all.hrx")
    for name in *filter(None, ids[:5]), "none":
        assert stored.rows_of(name) == [row for row, other in enumerate(ids) if other == name]

    report = run("info", "all.hrx").records[0]["id_index"]
    unique, invalid = len(set(ids)) - 1, ids.count("")
    assert (report["unique"], report["invalid"], report["overflow"]) == (unique, invalid, 0)
    assert report["duplicate"] == len(ids) - unique - invalid
    assert len(ids) - invalid <= report["total_probes"] < 3 * len(ids)


def test_repeats_in_a_large_corpus_draw_a_warning():
    shard("large", [*map(str, range(100_500)), "5"])
    shard("new", ["7", "fresh", "7"])
    assert "1 row repeats an earlier row's id, '5'" in run("gather", "large.hrx").stderr
    assert "warning: 3 rows repeat" in run("gather", "new.hrx", "large.hrx").stderr
    assert "warning: at least 2 rows repeat" in run("gather", "large.hrx", "large.hrx").stderr
    assert run("gather", "large.npz").stderr == ""
    assert "1 row repeats" in run("gather", "large.npz", "--by", "id", stdin="5\n").stderr


def test_ingest_excludes_every_row_of_an_id():
    write_lines("gone.txt", ["b", "", "b"])
    assert (
        shard("a", ["a", "b", "", "b", "c"], "--exclude-ids", "gone.txt", "--duplicates", "error").stderr
        == ""
    )
    assert hrx_spec.read("a.hrx").vectors.ravel().tolist() == [0, 2, 4]
    assert rows_of("ca", "a.hrx") == [2, 0]
    assert shard("a", ["b"], "--exclude-ids", "gone.txt").records[0]["rows"] == 0
    run("info", "--verify", "a.hrx")
