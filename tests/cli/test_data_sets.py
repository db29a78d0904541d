"""Folders of Parquet and Arrow files go in with no ingest, and tables and data sets come out."""

import csv
import datetime
import decimal
import gzip
import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import (
    assert_memory_under,
    contents,
    exact_hits,
    exact_scores,
    gaussian,
    json_lines,
    refused,
    run,
    run_measured,
    started,
    wait_for,
    write_lines,
)

ROWS, DIMS = 120, 16
LANGS = ["de", "en", "fr"]
COPIES = {50: 3, 100: 3, 61: 60, 119: 20}  # A row, and the earlier row that it repeats.
DEDUP = ["--dedup", "--min-score", 0.999]


def vector_array(pa, vectors):
    return pa.FixedSizeListArray.from_arrays(pa.array(np.ravel(vectors)), vectors.shape[1])


def read(pa, path):
    if str(path).endswith(".arrow"):
        return pa.ipc.open_file(path).read_all()
    return pa.parquet.ParquetFile(path).read()


def save(pa, table, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pa.parquet.write_table(table, path, **options)


def rows_where(corpus, condition):
    outcome = run("gather", corpus, "--all", "--where", condition)
    return [record["row"] for record in outcome.records]


class Docs:
    """docs/lang=LANG/part-N.parquet: six files of 20 rows, in row groups of 8."""

    def __init__(self, pa):
        self.vectors = gaussian(ROWS, DIMS, seed=1, dtype=np.float32)
        for row, original in COPIES.items():
            self.vectors[row] = self.vectors[original]
        numbers = range(ROWS)
        midnight = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
        self.table = pa.table(
            {
                "id": [f"d{n}" for n in numbers],
                "text": [f'Text {n}, "ü"\tand\nmore' for n in numbers],
                "day": [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in numbers],
                "seen": [midnight + datetime.timedelta(hours=n) for n in numbers],
                "rating": pa.array([None if n == 61 else n % 7 for n in numbers], pa.int8()),
                "doc": [f"doc{n // 4}" for n in numbers],
                "tags": [["all", f"t{n % 5}"] for n in numbers],
                "source": [{"site": f"s{n % 2}", "depth": n} for n in numbers],
                "price": pa.array([decimal.Decimal(n) / 4 for n in numbers], pa.decimal128(9, 2)),
                "image": [bytes([255, n]) for n in numbers],
                "embedding": vector_array(pa, self.vectors),
            },
            metadata={"made-by": "the test"},
        )
        self.files = [f"lang={lang}/part-{part}.parquet" for lang in LANGS for part in (2, 10)]
        for number, name in enumerate(self.files):
            save(pa, self.table.slice(20 * number, 20), f"docs/{name}", row_group_size=8, compression="zstd")
        self.table = pa.concat_tables(read(pa, f"docs/{name}") for name in self.files)
        self.records = self.table.append_column("lang", [[LANGS[n // 40] for n in numbers]]).to_pylist()

    def hits(self, queries, k, keep=lambda record: True):
        excluded = [row for row, record in enumerate(self.records) if not keep(record)]
        return exact_hits(self.vectors, queries, k, excluded=excluded)


@pytest.fixture
def docs(pa):
    return Docs(pa)


@pytest.fixture
def queries():
    vectors = gaussian(4, DIMS, seed=2, dtype=np.float32)
    np.save("q.npy", vectors)
    return vectors


# Searching


@pytest.mark.parametrize("output", ["hits.parquet", "hits.arrow"])
def test_a_filtered_search_of_partitions_gives_a_table_with_text(pa, docs, queries, output):
    condition = "lang = 'en' and day >= '2024-02-20'"
    run(
        "batch", "docs", "-q", "q.npy", "-k", 3, "--where", condition, "--show", "text,lang,day", "-o", output
    )
    lists = docs.hits(queries, 3, lambda r: r["lang"] == "en" and r["day"] >= datetime.date(2024, 2, 20))
    assert read(pa, output).to_pylist() == [
        {"query": query, "rank": rank, "row": row, "id": f"d{row}", "score": score}
        | {name: docs.records[row][name] for name in ("text", "lang", "day")}
        for query, hits in enumerate(lists)
        for rank, (row, score) in enumerate(hits, 1)
    ]


@pytest.mark.parametrize(
    ("condition", "keep"),
    [
        ("id in ('d7', 'd99')", lambda r: r["id"] in ("d7", "d99")),
        ("text like 'Text 1_,%'", lambda r: 10 <= r["source"]["depth"] < 20),
        ("doc not like '%1%'", lambda r: "1" not in r["doc"]),
        ("'t3' in tags", lambda r: "t3" in r["tags"]),
        ("'t' not in tags and rating is null", lambda r: r["rating"] is None),
        ("day < date '2024-01-05'", lambda r: r["source"]["depth"] < 4),
        ("seen <= '2024-01-01T05:00:00+02:00'", lambda r: r["source"]["depth"] <= 3),
        ("seen >= '2024-01-05'", lambda r: r["source"]["depth"] >= 96),
        ("source.site = 's1' and lang != 'de'", lambda r: r["source"]["site"] == "s1" and r["lang"] != "de"),
        ("price > 29.25 or lang = 'de'", lambda r: r["price"] > 29.25 or r["lang"] == "de"),
    ],
)
def test_conditions_on_a_tables_own_columns(docs, condition, keep):
    assert rows_where("docs", condition) == [row for row, record in enumerate(docs.records) if keep(record)]


def test_every_column_but_the_vector_is_shown_by_a_star(docs):
    (record,) = run("query", "docs", "-k", 1, "--show", "*", stdin=json_lines([docs.vectors[41]])).records
    fields = record["hits"][0]["fields"]
    assert set(fields) == set(docs.records[41]) - {"embedding"}
    assert (fields["tags"], fields["source"]) == (["all", "t1"], {"site": "s1", "depth": 41})
    assert (fields["day"], fields["lang"], fields["price"]) == ("2024-02-11", "en", 10.25)


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_text_tables_need_no_ingest_either(suffix):
    Path("set/year=2023").mkdir(parents=True)
    Path("set/year=2024").mkdir()
    for year, first in ((2023, "a"), (2024, "c")):
        rows = [(first, "x", [1, year % 2]), (first * 2, "y", [0, 1])]
        lines = [json.dumps({"id": i, "kind": kind, "vector": vector}) for i, kind, vector in rows]
        if suffix == "csv":
            lines = ["id,kind,vector", *(f'{i},{kind},"{vector}"' for i, kind, vector in rows)]
        write_lines(f"set/year={year}/part.{suffix}", lines)
    options = ["--where", "year > 2023 and kind = 'x'", "--show", "kind,year"]
    (record,) = run("query", "set", *options, stdin="[1,0]\n").records
    assert record["hits"] == [{"row": 2, "id": "c", "score": 1, "fields": {"kind": "x", "year": 2024}}]


def test_partition_values_are_decoded(pa):
    table = pa.table({"v": vector_array(pa, np.eye(2, dtype=np.float32)[:1])})
    for value in ("New%20York", "__HIVE_DEFAULT_PARTITION__"):
        save(pa, table, f"set/city={value}/zip=01/0.parquet")
    records = run("gather", "set", "--all", "--show", "city,zip").records
    assert [record["fields"].get("city") for record in records] == ["New York", None]
    assert records[0]["fields"]["zip"] == "01"


def test_a_filter_on_a_partition_reads_only_the_footers_of_other_files(docs, queries):
    for name in docs.files[:2] + docs.files[4:]:
        data = Path("docs", name).read_bytes()
        pages = len(data) - 12 - int.from_bytes(data[-8:-4], "little")
        Path("docs", name).write_bytes(data[:4] + b"\xff" * pages + data[4 + pages :])
    search = ["docs", "-q", "q.npy", "-k", 3, "--show", "text"]
    found = run("batch", *search, "--where", "lang = 'en' and rating > 1").rows
    lists = docs.hits(queries, 3, lambda r: r["lang"] == "en" and (r["rating"] or 0) > 1)
    assert found == [[row for row, _ in hits] for hits in lists]
    refused("batch", *search, status=1, saying=["lang=de/part-"])


def test_a_single_pass_needs_no_temporary_file_and_little_memory(pa):
    vectors = gaussian(2000, 512, dtype=np.float32)
    save(pa, pa.table({"v": vector_array(pa, vectors)}), "set/0.parquet", use_dictionary=False)
    for number in range(1, 60):
        os.link("set/0.parquet", f"set/{number}.parquet")
    np.save("q.npy", vectors[7:8])
    search = ["batch", "set", "-q", "q.npy", "-k", 3, "--memory", "16M", "--device", "cpu", "--threads", 2]
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))  # noqa: E731
    assert run(*search, preexec_fn=limit).rows == [[7, 2007, 4007]]
    assert_memory_under(run_measured(*search)[1], 160_000)  # The vectors take 240 MB.


def test_rows_that_are_decoded_piece_by_piece_give_the_same_hits(pa, device):
    vectors = gaussian(9000, 128, dtype=np.float32)
    save(pa, pa.table({"v": vector_array(pa, vectors)}), "rows.parquet", row_group_size=3500)
    np.save("rows.npy", vectors)
    np.save("q.npy", vectors[::4000])
    search = ["-q", "q.npy", "--rows", "100:8500", "--device", device]
    found, expected = (
        run("batch", "rows.parquet", *search, "--memory", "4M"),
        run("batch", "rows.npy", *search),
    )
    assert [record["hits"] for record in found.records] == [record["hits"] for record in expected.records]


# Deduplicating


def kept_table(pa, folder, names):
    return pa.concat_tables(read(pa, Path(folder, name)) for name in names)


def test_the_kept_rows_are_a_data_set_of_the_same_schema_and_layout(pa, docs):
    run("graph", "docs", *DEDUP, "--prefer", "rating:desc", "--kept-out", "clean", "-o", "lines.parquet")
    twins = {50: 3, 100: 3, 61: 60, 119: 20}  # Row 61 has no rating, so it comes last.
    lines = read(pa, "lines.parquet").to_pylist()
    assert [line["row"] for line in lines] == list(range(ROWS))
    assert {line["row"]: line["twin"] for line in lines if not line["keep"]} == twins
    assert lines[50] == {"row": 50, "id": "d50", "keep": False, "twin": 3, "twin_id": "d3", "score": 1}

    assert sorted(map(str, contents("clean"))) == sorted(f"clean/{name}" for name in docs.files)
    expected = docs.table.take([row for row in range(ROWS) if row not in twins])
    assert kept_table(pa, "clean", docs.files).equals(expected, check_metadata=True)
    chunk = pa.parquet.ParquetFile(f"clean/{docs.files[0]}").metadata.row_group(0).column(0)
    assert chunk.compression == "ZSTD"


def test_the_preferred_copy_may_be_a_later_row(docs):
    records = run("graph", "docs", *DEDUP, "--prefer", "rating").records
    assert {r["row"]: r["twin"] for r in records if not r["keep"]} == {3: 50, 100: 50, 61: 60, 20: 119}


def test_the_kept_rows_may_be_one_file_with_the_partition_keys_as_columns(pa, docs):
    run("graph", "docs", *DEDUP, "--where", "lang != 'fr'", "--kept-out", "clean.parquet")
    assert read(pa, "clean.parquet").to_pylist() == [
        r for n, r in enumerate(docs.records[:80]) if n not in COPIES
    ]


@pytest.fixture
def batch(pa, docs):
    """Six new rows: two repeat old rows, and one repeats another new one."""
    vectors = gaussian(6, DIMS, seed=5, dtype=np.float32)
    vectors[[1, 3, 5]] = docs.vectors[100], vectors[0], docs.vectors[77]
    table = pa.table({"id": [f"n{n}" for n in range(6)], "embedding": vector_array(pa, vectors)})
    save(pa, table, "today/0.parquet")
    return table


def test_a_batch_is_deduplicated_against_the_old_rows_and_itself(pa, batch):
    records = run("graph", "today", *DEDUP, "--against", "docs", "--kept-out", "new").records
    assert [r["row"] for r in records] == list(range(6))
    twins = {r["id"]: (r["twin"], r["twin_id"], r.get("against", False)) for r in records if not r["keep"]}
    assert twins == {"n1": (3, "d3", True), "n3": (0, "n0", False), "n5": (77, "d77", True)}
    assert read(pa, "new/0.parquet").to_pylist() == batch.take([0, 2, 4]).to_pylist()


def test_pairs_against_another_corpus_join_the_two(pa, batch):
    run("graph", "today", "--pairs", "--min-score", 0.999, "--against", "docs", "-o", "pairs.parquet")
    pairs = [(p["a"], p["a_id"], p["b"], p["b_id"]) for p in read(pa, "pairs.parquet").to_pylist()]
    assert pairs == [(1, "n1", 3, "d3"), (1, "n1", 50, "d50"), (1, "n1", 100, "d100"), (5, "n5", 77, "d77")]


def test_kept_lines_of_text_are_copied_as_they_were_typed():
    lines = ['{"id": "a",  "n": 1.50, "v": [1, 0]}', '{"id": "b", "v": [2, 0]}', '{"id": "c", "v": [0, 1]}']
    Path("set").mkdir()
    write_lines("set/a.jsonl", lines)
    run("graph", "set", *DEDUP, "--kept-out", "clean")
    assert Path("clean/a.jsonl").read_text().splitlines() == lines[::2]


def test_spark_s_timestamps_keep_their_years_and_kept_rows_their_parquet_types(pa):
    times = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1500, 1, 2, 3, 4, 5, 6)]
    lists = [list(range(20_000)), None, [None, 1]]
    table = pa.table({"t": times, "l": lists, "b": [True, None, False], "v": [[1.0, 0], [2, 0], [0, 1]]})
    Path("set").mkdir()
    pa.parquet.write_table(
        table, "set/a.parquet", use_deprecated_int96_timestamps=True, version="1.0", store_schema=False
    )
    assert rows_where("set", "t > '2025-01-01'") == [0]
    run("graph", "set", *DEDUP, "--kept-out", "clean")
    kept = pa.parquet.ParquetFile("clean/a.parquet", coerce_int96_timestamp_unit="us")
    assert kept.schema.equals(pa.parquet.ParquetFile("set/a.parquet").schema)
    assert kept.read().to_pylist() == table.to_pylist()[::2]


def test_kept_rows_of_a_partition_read_only_the_footers_of_the_others(pa):
    for part in "ab":
        save(pa, pa.table({"v": list(gaussian(50, 8, dtype=np.float32))}), f"set/part={part}/0.parquet")
    damaged = bytearray(Path("set/part=b/0.parquet").read_bytes())
    damaged[4:200] = bytes(196)
    Path("set/part=b/0.parquet").write_bytes(damaged)
    run("graph", "set", *DEDUP, "--where", "part = 'a'", "--kept-out", "clean")
    assert pa.parquet.read_table("clean")["part"].to_pylist() == ["a"] * 50


def test_a_value_that_the_common_type_cannot_hold_is_named_with_its_file(pa):
    for name, number in [("a", 2**60 + 1), ("b", 0.5)]:
        save(pa, pa.table({"n": [number], "v": [[1.0, 2.0]]}), f"set/{name}.parquet")
    refused(
        "gather", "set", "--all", "--show", "n", "-o", "o.parquet", status=1, saying=['"n" is int64 in set/a']
    )


def test_the_output_cannot_be_among_the_kept_rows(docs):
    Path("clean").mkdir()
    refused("graph", "docs", *DEDUP, "--kept-out", "clean", "-o", "clean/d.jsonl", status=2, saying=["alone"])


def test_kept_rows_never_replace_a_data_set(docs):
    before = contents()
    for place in ("docs", "docs/clean"):
        assert run("graph", "docs", *DEDUP, "--kept-out", place, status=None).status != 0
    assert contents() == before


def test_a_full_disk_leaves_no_half_data_set(pa):
    for part, image in enumerate([b"small", np.random.default_rng(0).bytes(1 << 20)]):
        save(pa, pa.table({"image": [image], "v": [[1.0, part]]}), f"set/{part}.parquet")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))  # noqa: E731
    failure = {"status": 1, "preexec_fn": limit, "saying": ["out", "File too large"]}
    refused("graph", "set", *DEDUP, "--kept-out", "out", "-o", "lines.parquet", **failure)
    refused("gather", "set", "--all", "--show", "image", "-o", "out.parquet", **failure)
    assert os.listdir() == ["set"]


def test_a_killed_job_leaves_no_half_data_set_and_resumes(pa):
    vectors = gaussian(6000, 64, dtype=np.float32)
    vectors[1::50] = vectors[::50]
    for part in range(2):
        save(pa, pa.table({"v": vector_array(pa, vectors[3000 * part :][:3000])}), f"set/{part}.parquet")
    job = ["graph", "set", *DEDUP, "--device", "cpu", "--memory", "4M"]
    run(*job, "--kept-out", "whole", "-o", "whole.parquet")
    job += ["--kept-out", "clean", "-o", "lines.parquet", "--resume"]
    with started(*job, "--threads", 1, env=os.environ | {"HRXDB_CHECKPOINT_SECONDS": "0.002"}) as process:
        wait_for(Path("lines.parquet.hrxdb-checkpoint").exists)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert not Path("clean").exists()
    assert not Path("lines.parquet").exists()
    run(*job)
    assert read(pa, "lines.parquet").equals(read(pa, "whole.parquet"))
    assert list(contents("clean").values()) == list(contents("whole").values())
    assert sorted(os.listdir()) == ["clean", "lines.parquet", "set", "whole", "whole.parquet"]


# Hard negatives


@pytest.fixture
def pairs(pa, docs):
    """Three questions, each near the first of its positives."""
    positives = [[5], [44, 45], [90]]
    vectors = np.float32([docs.vectors[rows].sum(axis=0) for rows in positives])
    vectors += gaussian(3, DIMS, seed=7, dtype=np.float32)
    columns = {
        "question": [f"Question {n}?" for n in range(3)],
        "positive_ids": [[f"d{row}" for row in rows] for rows in positives],
        "embedding": vector_array(pa, vectors),
    }
    save(pa, pa.table(columns), "pairs.parquet")
    return vectors, positives


@pytest.mark.parametrize("skip", [0, 2])
def test_hard_negatives_score_below_the_worst_positive(pa, docs, pairs, skip):
    vectors, positives = pairs
    options = [
        "--relative-margin",
        0.3,
        "--skip",
        skip,
        "-k",
        2,
        "--show",
        "text",
        "--query-show",
        "question",
    ]
    run("batch", "docs", "-q", "pairs.parquet", *options, "-o", "negatives.parquet", "--quiet")
    expected = []
    for query, scores in enumerate(exact_scores(docs.vectors, vectors, "cosine")):
        rows = positives[query]
        cap = scores[rows].min() - 0.3 * abs(scores[rows].min())
        negatives = [row for row in np.argsort(-scores, kind="stable") if scores[row] <= cap][skip:][:2]
        texts = [docs.records[row]["text"] for row in (rows[0], *negatives)]
        expected += [(f"Question {query}?", texts[0], text) for text in texts[1:]]
    lines = read(pa, "negatives.parquet").to_pylist()
    assert [(line["query_question"], line["scored_text"], line["text"]) for line in lines] == expected


def test_positives_are_scored_and_never_hits(docs):
    query = {"vector": docs.vectors[5], "positive_rows": [5], "positive_ids": ["d6"], "topic": "x"}
    (record,) = run("query", "docs", "-k", "all", "--query-show", "topic", stdin=json_lines([query])).records
    assert sorted(hit["row"] for hit in record["scored"]) == [5, 6]
    assert sorted(hit["row"] for hit in record["hits"]) == [row for row in range(ROWS) if row not in (5, 6)]
    assert record["query_fields"] == {"topic": "x"}


def test_a_margin_needs_a_positive(docs, queries):
    outcome = run("batch", "docs", "-q", "q.npy", "--relative-margin", 0.1, status=None)
    assert outcome.status != 0
    assert "positive" in outcome.stderr


# Clustering, gathering and ingesting


def test_the_rows_that_pass_a_filter_are_clustered_into_a_table(pa, docs):
    run(
        "kmeans", "docs", "-k", 3, "--where", "lang = 'en'", "--show", "doc", "--labels-out", "labels.parquet"
    )
    np.save("en.npy", docs.vectors[40:80])
    run("kmeans", "en.npy", "-k", 3, "-o", "centroids.npy", "--labels-out", "labels.npy")
    lines = read(pa, "labels.parquet").to_pylist()
    assert [(line["row"], line["id"], line["doc"], line["label"]) for line in lines] == [
        (row, f"d{row}", f"doc{row // 4}", label) for row, label in enumerate(np.load("labels.npy"), 40)
    ]


def test_gathered_columns_keep_their_types(pa, docs):
    write_lines("ids.txt", ["d90", "d2"])
    run("gather", "docs", "--all", "--only-ids", "ids.txt", "--show", "*", "-o", "rows.parquet")
    table = read(pa, "rows.parquet")
    names = [name for name in docs.table.column_names if name != "embedding"]
    assert table.select(names).equals(docs.table.select(names).take(table["row"]))
    assert table["vector"].to_pylist() == docs.vectors[table["row"].to_pylist()].tolist()
    assert sorted(table["row"].to_pylist()) == [2, 90]


def test_ingest_takes_the_filters_of_a_search(docs):
    write_lines("ids.txt", [f"d{row}" for row in range(38, 46)])
    write_lines("rows.txt", [41])
    filters = ["--where", "lang = 'en'", "--only-ids", "ids.txt", "--exclude-rows", "rows.txt"]
    run("ingest", "docs", *filters, "--keep", "*", "-o", "some.hrx", "--quiet")
    assert [r["id"] for r in run("gather", "some.hrx", "--all").records] == [
        "d40",
        "d42",
        "d43",
        "d44",
        "d45",
    ]
    assert rows_where("some.hrx", "'t3' in tags and lang = 'en'") == [2]


# Text outputs


@pytest.mark.usefixtures("pa")
def test_csv_has_a_header_and_keeps_formulas_as_text():
    texts = ["=1+1", "-x", 'a,"b"\nc', "plain"]
    write_lines(
        "d.jsonl", [json.dumps({"id": f"@{n}", "t": t, "n": -n, "v": [1, n]}) for n, t in enumerate(texts)]
    )
    run("query", "d.jsonl", "--show", "t,n", "-o", "hits.csv", stdin="[1,0]\n")
    with open("hits.csv", encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    assert list(lines[0]) == ["query", "rank", "row", "id", "score", "t", "n"]
    assert [line["t"] for line in lines] == ["'=1+1", "'-x", 'a,"b"\nc', "plain"]
    assert (lines[1]["id"], lines[1]["n"]) == ("'@1", "-1")


def test_tsv_shows_columns_under_a_header(docs):
    options = ["-k", 1, "--format", "tsv", "--output-header", "--show", "text,rating"]
    header, line = run("query", "docs", *options, stdin=json_lines([docs.vectors[9]])).text.splitlines()
    cells = dict(zip(header.split("\t"), line.split("\t"), strict=True))
    assert (cells["id"], cells["text"], cells["rating"]) == ("d9", 'Text 9, "ü"\\tand\\nmore', "2")


@pytest.mark.parametrize("name", ["hits.jsonl", "hits.tsv"])
def test_text_is_compressed_by_its_suffix(pa, docs, queries, name):
    for suffix in ("", ".gz", ".zst"):
        run("batch", "docs", "-q", "q.npy", "-o", name + suffix)
    assert gzip.decompress(Path(f"{name}.gz").read_bytes()) == Path(name).read_bytes()
    assert pa.input_stream(f"{name}.zst", compression="zstd").read() == Path(name).read_bytes()


def test_no_hits_give_a_table_with_its_columns(pa, docs, queries):
    run("batch", "docs", "-q", "q.npy", "--min-score", 0.9999, "--show", "day", "-o", "none.parquet")
    table = read(pa, "none.parquet")
    assert (table.num_rows, table.schema.field("day").type) == (0, pa.date32())


# Bad input


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--show", "txet"], ['"txet"', '"text"', "docs"]),
        (["--where", "lnag = 'en'"], ['"lnag"', '"lang"', "docs"]),
        (["--where", "rating = 'high'"], ['"rating"', "docs"]),
        (["--where", "day > 'yesterday'"], ['"day"', "docs"]),
        (["--where", "day > 2024"], ['"day" holds dates', "docs"]),
        (["--query-show", "question"], ['"question"', "q.npy"]),
    ],
)
def test_a_mistaken_column_is_named_before_any_output(docs, queries, options, saying):
    refused("batch", "docs", "-q", "q.npy", *options, "-o", "hits.parquet", status=2, saying=saying)
    assert sorted(os.listdir()) == ["docs", "q.npy"]


def test_shards_that_disagree_are_named_before_any_output(pa, docs, queries):
    odd = docs.table.slice(0, 1).set_column(4, "rating", [["good"]]).set_column(0, "id", [["x"]])
    save(pa, odd, "docs/lang=it/odd.parquet")
    saying = ['"rating"', "lang=it/odd.parquet"]
    assert not refused("batch", "docs", "-q", "q.npy", "--show", "rating", status=1, saying=saying).stdout
    assert not refused("graph", "docs", *DEDUP, "--kept-out", "clean", status=1, saying=saying).stdout
    assert sorted(os.listdir()) == ["docs", "q.npy"]
