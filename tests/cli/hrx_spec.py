"""Reads and writes .hrx files from their description in hrxdb(5), sharing no code with the tools."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from harness import run

checksum = pytest.importorskip("xxhash").xxh3_64_intdigest

MAGIC = b"\x89HRX\r\n\x1a\n"
PAGE = 4096
START = struct.Struct("<8sIIQ")
HEADER = struct.Struct("<QQQII8s")
SECTION = struct.Struct("<32sQQQQ")
DTYPES = {"f16": "<f2", "f32": "<f4", "u8": "u1", "i8": "i1"}
COLUMN_TYPES = {"boolean": "?", "integer": "<i8", "float": "<f8", "string": "<u4"}


@dataclass
class Contents:
    vectors: np.ndarray
    ids: list | None
    bad_rows: int
    sections: dict

    @property
    def columns(self):
        lines = self.sections.get("columns", b"").decode().splitlines()
        entries = (line.split(" ", 2) for line in lines)
        return {
            name: self.column(f"column{n}.", kind, int(nulls))
            for n, (kind, nulls, name) in enumerate(entries)
        }

    def column(self, prefix, kind, nulls):
        values = np.frombuffer(self.sections[prefix + "values"], COLUMN_TYPES[kind]).tolist()
        valid = [True] * len(values)
        if nulls:
            valid = np.unpackbits(np.frombuffer(self.sections[prefix + "valid"], "u1"), bitorder="little")
        meaning = strings(self.sections, prefix).__getitem__ if kind == "string" else lambda value: value
        column = [meaning(value) if valid[row] else None for row, value in enumerate(values)]
        assert column.count(None) == nulls
        return column

    def rows_of(self, name):
        """By way of the index."""
        slots, repeats = (
            np.frombuffer(self.sections[f"ids.{part}"], "<u8").reshape(-1, 2) for part in ("slots", "repeats")
        )
        key, homes = checksum(name.encode()), len(slots) - 63
        h = (key + homes * 0x9E3779B97F4A7C15) % 2**64
        h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        h = (h ^ h >> 27) * 0x94D049BB133111EB % 2**64
        h ^= h >> 31
        near = slots[h * homes >> 64 :][:64]
        rows = [*near[near[:, 0] == h, 1], *repeats[repeats[:, 0] == key, 1]]
        return [row for row in rows if self.ids[row] == name]


def strings(sections, prefix):
    ends = np.frombuffer(sections[prefix + "ends"], "<u8").tolist()
    pieces = (sections[prefix + "bytes"][begin:end] for begin, end in zip([0, *ends], ends, strict=False))
    return [piece.decode(errors="surrogateescape") for piece in pieces]


def rows_checksum(vectors):
    length = 2**17 // max(vectors.shape[1], 1)
    runs = []
    for first in range(0, len(vectors), length):
        wide = np.float32(vectors[first : first + length])
        with np.errstate(over="ignore"):
            narrow = np.float16(wide)
        runs.append(checksum((narrow if np.array_equal(narrow, wide, equal_nan=True) else wide).tobytes()))
    return checksum(np.uint64(runs).tobytes())


def read(path):
    data = Path(path).read_bytes()
    magic, version, header_bytes, header_sum = START.unpack_from(data)
    file_bytes, rows, bad_rows, dims, count, dtype = HEADER.unpack_from(data, START.size)
    assert (magic, version, file_bytes) == (MAGIC, 1, len(data))
    assert header_sum == checksum(data[START.size : header_bytes])

    sections = {}
    for name, _, offset, size, total in SECTION.iter_unpack(data[64 : 64 + 64 * count]):
        assert offset % PAGE == 0
        assert total == checksum(data[offset : offset + size])
        sections[name.rstrip(b"\0").decode()] = data[offset : offset + size]

    vectors = np.frombuffer(sections["vectors"], DTYPES[dtype.rstrip(b"\0").decode()]).reshape(rows, dims)
    if "pages" in sections:  # It is the last, so `offset` is its own.
        pages = [checksum(data[start : start + PAGE]) for start in range(header_bytes, offset, PAGE)]
        assert sections["pages"] == np.uint64(pages).tobytes()
    if "vectors.checksum" in sections:
        assert sections["vectors.checksum"] == struct.pack("<Q", rows_checksum(vectors))
    ids = strings(sections, "ids.") if "ids.ends" in sections else None
    return Contents(vectors, ids, bad_rows, sections)


def write(path, vectors, extra=(), dtype="f16", rows=None):
    """`extra` holds (name, flags, bytes) for each section after the vectors."""
    table = body = b""
    for name, flags, content in [("vectors", 1, vectors.tobytes()), *extra]:
        body += bytes(-len(body) % PAGE)
        table += SECTION.pack(name.encode(), flags, PAGE + len(body), len(content), checksum(content))
        body += content
    shape = (rows or len(vectors), 0, vectors.shape[1])
    rest = HEADER.pack(PAGE + len(body), *shape, len(table) // 64, dtype.encode()) + table
    rest = rest.ljust(PAGE - START.size, b"\0")
    Path(path).write_bytes(START.pack(MAGIC, 1, PAGE, checksum(rest)) + rest + body)


def ingested(*args, **options):
    """What hrxdb-ingest makes of its arguments."""
    run("ingest", *args, "-o", "ingested.hrx", **options)
    return read("ingested.hrx")


def values(*args, **options):
    """The exact values of a file, as FP32."""
    return ingested(*args, "--store", "f32", **options).vectors
