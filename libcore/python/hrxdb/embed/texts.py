"""Reads texts and their ids, a batch at a time."""

import csv
import io
import itertools
import json
import os
import re
import string
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from hrxdb.embed.errors import UsageError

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
ID_FIELDS = ("id", "_id")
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


def find_field(wanted: Iterable[str], names: Collection[str]) -> str | None:
    """The first wanted field that is there. Failing an exact match, case and spaces are ignored."""
    for field in wanted:
        alike = (name for name in names if name.strip().casefold() == field.strip().casefold())
        if found := field if field in names else next(alike, None):
            return found
    return None


def choose_fields(names: Collection[str], text_field: str, id_field: str | None) -> tuple[str, str | None]:
    """The fields of the text and the ids, as the table spells them. One that it lacks stays as given."""
    found_id = find_field([id_field] if id_field else ID_FIELDS, names)
    return find_field([text_field], names) or text_field, found_id or id_field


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


def quote_stray_quotes(line: str, delimiter: str) -> str:
    """Most programs write TSV without quoting, so a cell such as `"Hi" she said` is text as it stands."""
    quoted = rf'"[^"]*(?:""[^"]*)*(?:"(?![^{delimiter}\r\n])|\Z)'
    cells = rf'(?<![^{delimiter}])(?:{quoted}|("[^{delimiter}\r\n]*))'
    return re.sub(cells, lambda cell: '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0], line)


def csv_rows(lines: Iterable[str], name: str, delimiter: str) -> Iterator[list[str]]:
    """The cells of each row that is not blank, of which none has more than the first."""
    csv.field_size_limit(sys.maxsize)
    first_line, width = 1, 0  # Where the row that is being read starts, and the cells of the header.
    reader = csv.reader(
        (
            quote_stray_quotes(line, delimiter) if number == first_line else line
            for number, line in enumerate(lines, 1)
        ),
        delimiter=delimiter,
        strict=True,
    )
    try:
        for cells in reader:
            # In a table of one column, a blank cell is a row with an empty text.
            if any(map(str.strip, cells)) or len(cells) == width == 1:
                width = width or len(cells)
                if len(cells) > width:
                    raise csv.Error("it has more fields than the header")
                yield cells
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{name}: the row that starts on line {first_line}: {error}") from None


def csv_records(batches: Iterable[list[str]], name: str, delimiters: str, text_field: str) -> Records:
    """Takes the first of the delimiters under which the header has the column of text."""
    ahead, lines = itertools.tee(itertools.chain.from_iterable(batches))
    header_line = next((line for line in ahead if line.strip(delimiters + string.whitespace)), "")
    del ahead  # Or it would keep every later line.
    fitting = (
        d for d in delimiters if find_field([text_field], next(csv.reader([header_line], delimiter=d), []))
    )
    rows = csv_rows(lines, name, next(fitting, delimiters[0]))
    header = next(rows, [])
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        yield [dict(itertools.zip_longest(header, cells)) for cells in batch]


def open_table(path: str, kind: str) -> Any:  # noqa: ANN401
    import pyarrow as pa
    from pyarrow import dataset

    # Hugging Face's datasets saves Arrow's stream format, whose messages start with this marker.
    if kind == "arrow" and os.path.isfile(path) and pa.memory_map(path).read(4) == b"\xff" * 4:
        return dataset.dataset(pa.ipc.open_stream(pa.memory_map(path)).read_all())
    return dataset.dataset(path, format=kind, partitioning="hive")


def table_records(path: str, kind: str, text_field: str, id_field: str | None) -> Records:
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise UsageError(f"{kind} is read from a file or a folder, not from a pipe")
    os.stat(path)  # Arrow's error for a missing file is only its name.
    table = open_table(path, kind)
    fields = choose_fields(table.schema.names, text_field, id_field)
    # If one is missing, all columns are read, so that the error can name them.
    wanted = list(dict.fromkeys(filter(None, fields)))
    columns = wanted if set(wanted) <= set(table.schema.names) else None
    return (batch.to_pylist() for batch in table.to_batches(columns=columns, batch_size=BATCH_ROWS))


def fields_of(batches: Records, name: str, text_field: str, id_field: str | None) -> Iterator[Batch]:
    number = 0
    for records in filter(None, batches):
        if number == 0:
            text_field, id_field = choose_fields(records[0], text_field, id_field)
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
        raise UsageError(f"{name} is read as lines of text, which have no fields; give --input-format")
    text_field = text_field or "text"
    if kind in ("parquet", "arrow"):
        return fields_of(table_records(path, kind, text_field, id_field), name, text_field, id_field)

    lines = arrived_lines(open(0 if path == "-" else path, "rb"), name)  # noqa: SIM115
    records: Records
    if kind == "lines":
        records = ([{"text": line.rstrip("\r\n")} for line in batch] for batch in lines)
    elif kind == "jsonl":
        records = json_records(lines, name)
    else:
        records = csv_records(lines, name, ",;\t|" if kind == "csv" else "\t", text_field)
    return fields_of(records, name, text_field, id_field)
