"""Data sets go to and from pandas, Polars, DuckDB, pyarrow and Hugging Face's datasets.

These packages are large, so `scripts/release-check frames` installs them and runs this file.
"""

import datetime
from pathlib import Path

import datasets
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from harness import exact_hits, gaussian, run

ROWS = 60
VECTORS = gaussian(ROWS, 8, dtype=np.float32)
VECTORS[[7, 50]] = VECTORS[[1, 20]]  # Rows 7 and 50 are the better-rated copies.
TABLE = pa.table(
    {
        "id": [f"d{n}" for n in range(ROWS)],
        "text": [f'Text {n}, "ü"' for n in range(ROWS)],
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in range(ROWS)],
        "rating": range(ROWS),
        "tags": [["all", f"t{n % 2}"] for n in range(ROWS)],
        "source": [{"site": f"s{n}", "logo": bytes([255, n])} for n in range(ROWS)],
        "embedding": pa.array(VECTORS.tolist(), pa.list_(pa.float32())),
        "lang": [["de", "en", "pt BR"][n % 3] for n in range(ROWS)],
    }
)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("q.npy", VECTORS[:2])


def read_pandas(path):
    return pa.Table.from_pandas(pd.read_parquet(path), preserve_index=False)


def read_duckdb(path):
    return pa.table(duckdb.read_parquet(f"{path}/**/*.parquet" if Path(path).is_dir() else path))


def read_polars(path):
    return pl.read_parquet(path).to_arrow()


def write_duckdb(path):
    duckdb.from_arrow(TABLE).write_parquet(path, partition_by=["lang"])


def write_pyarrow(path):
    pyarrow.dataset.write_dataset(
        TABLE, path, format="parquet", partitioning=["lang"], partitioning_flavor="hive"
    )


# How each package writes a folder, and reads it back.
FOLDERS = {
    "pyarrow": (write_pyarrow, pq.read_table),
    "pandas": (lambda path: TABLE.to_pandas().to_parquet(path, partition_cols=["lang"]), read_pandas),
    "polars": (lambda path: pl.from_arrow(TABLE).write_parquet(path, partition_by="lang"), read_polars),
    "duckdb": (write_duckdb, read_duckdb),
    "datasets": (
        lambda path: datasets.Dataset(TABLE).save_to_disk(path, num_shards=3),
        lambda path: datasets.load_from_disk(path).data.table,
    ),
}


@pytest.mark.parametrize("writer", FOLDERS)
def test_a_folder_is_searched_with_a_filter(writer):
    FOLDERS[writer][0]("docs")
    condition = "lang = 'pt BR' and day >= '2024-01-10' and 't1' in tags"
    run(
        "batch",
        "docs",
        "-q",
        "q.npy",
        "-k",
        3,
        "--where",
        condition,
        "--show",
        "text,day,tags",
        "-o",
        "hits.parquet",
    )
    excluded = [n for n in range(ROWS) if not (n % 3 == 2 and n >= 9 and n % 2 == 1)]
    rows = [row for hits in exact_hits(VECTORS, VECTORS[:2], 3, excluded=excluded) for row, _ in hits]
    names = ["id", "text", "day", "tags"]
    for read in pq.read_table, read_pandas, read_polars, read_duckdb:
        assert read("hits.parquet").select(names).to_pylist() == TABLE.select(names).take(rows).to_pylist()


@pytest.mark.parametrize("writer", FOLDERS)
def test_the_kept_rows_are_read_back_by_the_package_that_wrote_them(writer):
    write, read = FOLDERS[writer]
    write("docs")
    run("graph", "docs", "--dedup", "--min-score", 0.9999, "--prefer", "rating:desc", "--kept-out", "clean")
    before, after = read("docs"), read("clean")
    assert after.schema == before.schema
    assert after.to_pylist() == [row for row in before.to_pylist() if row["id"] not in ("d1", "d20")]


def test_a_data_frames_index_survives():
    frame = TABLE.to_pandas().set_index("id")
    frame.to_parquet("docs.parquet")
    run("graph", "docs.parquet", "--dedup", "--min-score", 0.9999, "--kept-out", "clean.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("clean.parquet"), pd.read_parquet("docs.parquet").drop(["d7", "d50"])
    )


def test_arrow_and_csv_outputs_hold_the_same_table():
    write_pyarrow("docs")
    for suffix in "parquet", "arrow", "csv":
        run("batch", "docs", "-q", "q.npy", "--show", "text,rating", "-o", f"hits.{suffix}")
    names = ["query", "rank", "row", "id", "text", "rating"]
    expected = pq.read_table("hits.parquet", columns=names).to_pylist()
    for frame in pd.read_feather("hits.arrow"), pd.read_csv("hits.csv"), duckdb.read_csv("hits.csv").df():
        assert frame[names].to_dict("records") == expected
    for frame in pl.read_ipc("hits.arrow"), pl.read_csv("hits.csv"):
        assert frame.select(names).to_dicts() == expected


def test_hard_negatives_load_as_a_data_set_of_triplets():
    datasets.Dataset(TABLE).to_parquet("docs.parquet")
    pairs = {"question": ["Why?"], "positive_ids": [["d3"]], "embedding": [VECTORS[3].tolist()]}
    datasets.Dataset.from_dict(pairs).to_parquet("pairs.parquet")
    options = ["--relative-margin", 0.05, "-k", 2, "--show", "text", "--query-show", "question"]
    run("batch", "docs.parquet", "-q", "pairs.parquet", *options, "-o", "negatives.parquet")
    lines = datasets.Dataset.from_parquet("negatives.parquet", cache_dir="cache")
    triplets = lines.select_columns(["query_question", "scored_text", "text"])
    (hits,) = exact_hits(VECTORS, VECTORS[3:4], 2, excluded=[3])
    texts = TABLE["text"].to_pylist()
    assert [tuple(line.values()) for line in triplets] == [("Why?", texts[3], texts[row]) for row, _ in hits]
