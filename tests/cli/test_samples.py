"""Every sample that a SOURCES.tsv under HRXDB_TEST_DATA lists: its values, or the reason to refuse it."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from harness import refused, run

# Options that a file cannot do without.
OPTIONS = {
    "diskann_pq_compressed_u8.bin": ["--dtype", "u8"],
    "ndarray_f64_big_endian_fortran.npy": ["--dims", 12],
    "ndarray_f64_big_endian_standard.npy": ["--dims", 12],
    "ndarray_f64_little_endian_fortran.npy": ["--dims", 12],
    "nested_0.14.1.stream": ["--input-format", "arrow"],
}

# Samples that hold no table of vectors, with words from the refusal.
NOT_VECTORS = {
    "anserini_null_vector.json": "row 0 is null",
    "apache_list_columns.parquet": "row 1 holds a null",
    "apache_old_list_structure.parquet": "row 0 holds 2 vectors",
    "apache_repeated_primitive_no_list.parquet": "row 1 has no values",
    "metadata.tsv": "found only text",
    "nested_0.14.1.stream": "row 0 holds a null",
    "nested_1.0.0-bigendian.arrow_file": "row 0 holds a",
    "nested_1.0.0-littleendian.arrow_file": "row 0 holds a",
    "nested_1.0.0-littleendian.stream": "row 0 holds a",
    "npyio_nans_inf.npy": "row 0 holds NaN or infinity",
    "pandas_ellipsis_MUST_REFUSE.csv": "...",
    "raven_bf16_bit_exact.safetensors": "row 0 holds NaN or infinity",
    "raven_f16_bit_exact.safetensors": "row 0 holds NaN or infinity",
    "rubyllm_batch_output.jsonl": "row 1 has",
    "siftsmall_gt_ids_then_sqdist.ibin": "ground truth",
}


def samples():
    folder = Path(os.environ.get("HRXDB_TEST_DATA", "/nonexistent")).resolve()
    for listing in sorted(folder.glob("*/SOURCES.tsv")):
        with listing.open(newline="") as file:
            for sample in csv.DictReader(file, delimiter="\t"):
                if "rows" in sample:  # The others are searched, in test_published.py.
                    name = f"{sample['file']}:{sample['selector']}"
                    yield pytest.param(listing.parent / sample["file"], sample, id=name)


def field_option(selector):
    """Paths into JSON are for the reader to find. The listing counts columns from 0."""
    if not selector or "[" in selector:
        return []
    return ["--vector-field", int(selector) + 1 if selector.isdigit() else selector]


@pytest.mark.parametrize(("path", "sample"), list(samples()))
def test_sample(path, sample):
    arguments = [path, *OPTIONS.get(path.name, []), *field_option(sample["selector"])]
    export = [*arguments, "--all", "-o", "rows.npy"]
    if path.name in NOT_VECTORS:
        refused("info", "--verify", *arguments, status=1, saying=[NOT_VECTORS[path.name]])
        return
    if "null rows" in sample["dims"]:
        refused("gather", *export, status=1, saying=["null", "--skip-bad"])
        export.append("--skip-bad")

    run("gather", *export)
    rows = np.load("rows.npy").astype(np.float32)
    assert rows.shape == (int(sample["rows"]), int(sample["dims"].split()[0]))
    for row, listed in (rows[0], sample["row0_first3"]), (rows[-1], sample["last_row_first3"]):
        expected = [np.nan] * 3 if listed == "null" else [float(value) for value in listed.split(",")]
        assert np.array_equal(row[:3], np.float32(expected), equal_nan=True)
