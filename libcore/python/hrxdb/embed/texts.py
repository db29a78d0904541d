"""Reads texts and their ids, a batch at a time."""

import csv
import io
import itertools
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

INPUT_FORMATS = {
    "lines": (),
    "jsonl": (".jsonl", ".ndjson"),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
}
# These would be read as nonsense if they were taken for lines of text.
OTHER_SUFFIXES = (".json", ".gz", ".zst", ".xlsx")
READ_BYTES = 1 << 17
BATCH_ROWS = 1024

Batch = tuple[list[Any], list[str]]
Records = Iterator[list[dict[str, Any]]]


def arrived_lines(file: io.BufferedReader, name: str) -> Iterator[list[str]]:
    """All the whole lines that each read brings: one if they are typed, and many from a pipe or a file."""
    rest, number = b"", 0
    while True:
        chunk = file.read1(READ_BYTES)
        lines = (rest + chunk).splitlines(keepends=True)
        rest = lines.pop() if chunk and not lines[-1].endswith(b"\n") else b""
        texts = []
        for line in lines:
            number += 1
            try:
                texts.append(line.decode("utf-8-sig"))
            except UnicodeDecodeError:
                raise ValueError(f"{name}: line {number} is not UTF-8; save the file as that") from None
        if texts:
            yield texts
        if not chunk:
            return


def json_records(batches: Iterable[list[str]], name: str) -> Records:
    number = 0
    for lines in batches:
        records = []
        for line in lines:
            number += 1
            try:
                record = json.loads(line) if line.strip() else None
            except json.JSONDecodeError as error:
                raise ValueError(f"{name}: line {number} is not JSON: {error.msg}") from None
            if record is not None:
                records.append(record if isinstance(record, dict) else {})
        yield records


def csv_records(batches: Iterable[list[str]], name: str, delimiter: str) -> Records:
    csv.field_size_limit(sys.maxsize)
    reader = csv.DictReader(itertools.chain.from_iterable(batches), delimiter=delimiter, strict=True)
    try:
        while records := list(itertools.islice(reader, BATCH_ROWS)):
            if any(None in record for record in records):
                raise csv.Error("a row has more fields than the header")
            yield records
    except csv.Error as error:
        raise ValueError(f"{name}: by line {reader.line_num}: {error}") from None


def table_records(path: str, kind: str, wanted: Iterable[str]) -> Records:
    from pyarrow import dataset

    table = dataset.dataset(path, format=kind, partitioning="hive")
    present = [name for name in dict.fromkeys(wanted) if name in table.schema.names]
    # Without the text, all columns are read, so that the error can name them.
    columns = present if next(iter(wanted)) in present else None
    return (batch.to_pylist() for batch in table.to_batches(columns=columns, batch_size=BATCH_ROWS))


def fields_of(batches: Records, name: str, text_field: str, id_field: str | None) -> Iterator[Batch]:
    number = 0
    for records in filter(None, batches):
        if number == 0 and id_field is None:
            id_field = next((field for field in ("id", "_id") if field in records[0]), None)
        ids, texts = [], []
        for record in records:
            number += 1
            for field in filter(None, (text_field, id_field)):
                if field not in record:
                    raise ValueError(f"{name}: row {number} has no {field!r}, only: {', '.join(record)}")
            texts.append(record[text_field])
            ids.append(record[id_field] if id_field else number)
            if not isinstance(texts[-1], str):
                raise ValueError(
                    f"{name}: row {number} has {texts[-1]!r} in {text_field!r}, but text is expected"
                )
            if not isinstance(ids[-1], (str, int)):
                raise ValueError(
                    f"{name}: row {number} has the id {ids[-1]!r}, which is no text or whole number"
                )
        yield ids, texts


def read_texts(path: str, kind: str | None, text_field: str | None, id_field: str | None) -> Iterator[Batch]:
    """Opens the input at once, so that a wrong name is reported before the model loads."""
    name = "stdin" if path == "-" else path
    suffix = ".parquet" if os.path.isdir(path) else os.path.splitext(path)[1].lower()
    if kind is None and suffix in OTHER_SUFFIXES:
        raise ValueError(f"{name}: a {suffix} file is not read; give --input-format if it is only named so")
    kind = kind or next((kind for kind, suffixes in INPUT_FORMATS.items() if suffix in suffixes), "lines")
    if kind == "lines" and (text_field or id_field):
        raise ValueError(f"{name} is read as lines of text, which have no fields; give --input-format")
    text_field = text_field or "text"
    if kind in ("parquet", "arrow"):
        return fields_of(
            table_records(path, kind, [text_field, id_field or "id", "_id"]), name, text_field, id_field
        )

    lines = arrived_lines(open(0 if path == "-" else path, "rb"), name)  # noqa: SIM115
    records: Records
    if kind == "lines":
        records = ([{"text": line.rstrip("\r\n")} for line in batch] for batch in lines)
    elif kind == "jsonl":
        records = json_records(lines, name)
    else:
        records = csv_records(lines, name, "," if kind == "csv" else "\t")
    return fields_of(records, name, text_field, id_field)
