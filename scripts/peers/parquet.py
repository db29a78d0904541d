#!/usr/bin/env python3
"""Time a search of a partitioned Parquet folder beside pyarrow's read of its vectors and DuckDB's search.

hrxdb's times are those of a whole process. The peers' times leave out starting Python and importing them.
The files are in the page cache. It needs `pip install duckdb numpy pyarrow`.
"""

import argparse
import datetime
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LANGS = ["de", "en", "es", "fr"]
CONDITION = "lang in ('de', 'fr') and day >= '2024-03-01'"
K = 10


def vectors(rows: int, dims: int, seed: int) -> pa.Array:
    values = np.random.default_rng(seed).standard_normal(rows * dims, np.float32)
    return pa.FixedSizeListArray.from_arrays(pa.array(values), dims)


def write_corpus(folder: Path, rows: int, dims: int, files: int) -> None:
    for number, ids in enumerate(np.array_split(np.arange(rows), files)):
        columns = {
            "id": [f"d{n}" for n in ids],
            "text": [f"The text of row {n}. " * 10 for n in ids],
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(n) % 365) for n in ids],
            "embedding": vectors(len(ids), dims, number + 1),
        }
        path = folder / f"lang={LANGS[number % len(LANGS)]}" / f"part-{number}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(name: str, work: Callable[[], object], samples: int) -> float:
    """Prints the medians of the wall-clock and CPU times, and returns the first."""
    walls, cpus = [], []
    for _ in range(samples):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    print(f"{name:22}{statistics.median(walls):8.3f} s{statistics.median(cpus):8.3f} s of CPU", flush=True)
    return statistics.median(walls)


def compare(args: argparse.Namespace, scratch: Path) -> None:
    corpus = scratch / "docs"
    queries, ours, theirs = (scratch / f"{name}.parquet" for name in ("queries", "ours", "theirs"))
    write_corpus(corpus, args.rows, args.dims, args.files)
    pq.write_table(
        pa.table({"query": range(args.queries), "v": vectors(args.queries, args.dims, 0)}), queries
    )
    search = [args.bin / "hrxdb-batch", corpus, "-q", queries, "-k", str(K), "--device", "cpu", "-o", ours]
    array = f"FLOAT[{args.dims}]"
    sql = f"""
        COPY (SELECT query, unnest(max_by(id, array_cosine_similarity(embedding, v), {K})) AS id
              FROM (SELECT id, embedding::{array} AS embedding FROM '{corpus}/*/*.parquet' WHERE {CONDITION}),
                   (SELECT query, v::{array} AS v FROM '{queries}')
              GROUP BY query) TO '{theirs}' (FORMAT parquet)"""

    read = measure("pyarrow reads", lambda: pq.read_table(corpus, columns=["embedding"]), args.samples)
    plain = measure("hrxdb", lambda: subprocess.check_call(search), args.samples)
    duck = measure("DuckDB, filtered", lambda: duckdb.execute(sql), args.samples)
    filtered = measure(
        "hrxdb, filtered", lambda: subprocess.check_call([*search, "--where", CONDITION]), args.samples
    )

    found, expected = (
        {(hit["query"], hit["id"]) for hit in pq.read_table(path).to_pylist()} for path in (ours, theirs)
    )
    print(f"hrxdb takes {plain / read:.2f} times as long as pyarrow's read")
    print(f"hrxdb is {duck / filtered:.1f} times as quick as DuckDB")
    print(f"They share {len(found & expected)} of {len(found)} hits")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--dims", type=int, default=384)
    parser.add_argument("--files", type=int, default=8)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--scratch", type=Path, help="where the files go (default: TMPDIR)")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        compare(args, Path(scratch))


if __name__ == "__main__":
    main()
