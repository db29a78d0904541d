"""Recognises the things that callers pass, and converts those that the library cannot read as they are."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hrxdb import _native
from hrxdb._options import Array, Source
from hrxdb._tensors import Place, place_of, to_host


def paths_in(source: Source) -> list[object] | None:
    items = list(source) if isinstance(source, (list, tuple)) else [source]
    return items if items and all(isinstance(item, (str, os.PathLike)) for item in items) else None


def is_table(source: Source) -> bool:
    """One column of a data frame has a stream too, but is taken as a list of rows."""
    is_column = hasattr(source, "dtype") or hasattr(source, "type")
    return hasattr(source, "__arrow_c_stream__") and not (is_column and not hasattr(source, "columns"))


def plain(matrix: Array) -> Array:
    """The same values, without what would keep them from being exported, or would be lost if they were."""
    if type(matrix) is np.ndarray:
        return matrix
    if isinstance(matrix, np.ndarray) and np.ma.is_masked(matrix):
        raise ValueError("the array has masked values; fill them, or leave their rows out")
    return matrix.detach().resolve_neg() if hasattr(matrix, "resolve_neg") else matrix


def open_source(source: Source, options: Mapping[str, Any], role: str = "the corpus") -> _native.OpenCorpus:
    if type(source) is not np.ndarray:
        if paths := paths_in(source):
            return _native.OpenCorpus.of_files(paths, options)
        if is_table(source):
            return _native.OpenCorpus.of_table(source.__arrow_c_stream__(), options)
        source = to_host(plain(source))
    return _native.OpenCorpus.of_array(source, options, role)


def as_matrix(queries: Array) -> tuple[Array, bool, Place | None]:
    """The queries as rows, whether they were a single vector, and the GPU that they are on."""
    place = None
    if type(queries) is not np.ndarray or queries.dtype.hasobject:
        place = place_of(queries)
        is_tensor = (
            hasattr(queries, "__dlpack__")
            and hasattr(queries, "ndim")
            and not isinstance(queries, np.ndarray)
        )
        queries = plain(queries) if is_tensor else numbers_in(plain(queries), "the queries")
    is_single = queries.ndim == 1
    return queries[None] if is_single else queries, is_single, place


def numbers_in(values: object, role: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        if array.dtype == object and array.ndim == 1:  # Such as a column of vectors from pandas.
            array = np.array(array.tolist())
    except ValueError as error:
        raise ValueError(f"{role}: the rows differ in length") from error
    if array.dtype.kind not in "fiu":
        found = f"an array of {array.dtype}" if array.ndim else type(values).__name__
        raise ValueError(f"{role}: found {found}, but real numbers are expected")
    return array


# The native half calls the rest.


def float_matrix(values: object, role: str) -> NDArray[np.float32]:
    array = numbers_in(values, role)
    if array.ndim != 2:
        raise ValueError(f"{role}: the shape is {array.shape}, but (rows, dimensions) is expected")
    with np.errstate(over="ignore"):  # The library names the row that became infinite.
        converted = array.astype(np.float32, order="C")
    if array.dtype.kind != "f" and (converted.astype(np.longdouble) != array).any():
        raise ValueError(f"{role}: FP32 cannot hold these integers exactly; convert them yourself")
    return converted


def row_numbers(values: Any, keyword: str, corpus_rows: int) -> NDArray[np.uint64]:  # noqa: ANN401
    rows = np.asarray(to_host(values) if hasattr(values, "ndim") else list(values))
    if rows.dtype == bool:
        if rows.shape != (corpus_rows,):
            raise ValueError(
                f"{keyword} is a mask of shape {rows.shape}, but the corpus has {corpus_rows} rows"
            )
        rows = np.flatnonzero(rows)
    if rows.size and (rows.dtype.kind not in "iu" or rows.ndim != 1):
        raise ValueError(f"{keyword} must be a list of row numbers, or a mask")
    if (outside := rows[(rows < 0) | (rows >= corpus_rows)]).size:
        raise ValueError(f"{keyword} has row {outside[0]}, but the corpus has {corpus_rows} rows")
    return rows.astype(np.uint64).ravel()


def column_values(values: Any) -> list[object]:  # noqa: ANN401
    if isinstance(values, (str, bytes, os.PathLike)) or not isinstance(values, Iterable):
        raise TypeError(f"found {type(values).__name__}, but a value for each row is expected")
    for method in ("to_pylist", "to_list", "tolist"):  # Of pyarrow, of data frames, and of arrays.
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def id_strings(values: object, keyword: str) -> list[str]:
    ids = column_values(values)
    for item in ids:
        if not isinstance(item, (str, numbers.Integral)) or isinstance(item, bool):
            raise ValueError(f"{keyword} has {item!r}, but strings or whole numbers are expected")
    return [str(item) for item in ids]
