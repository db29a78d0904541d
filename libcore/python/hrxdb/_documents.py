"""Turns documents of several vectors, for MaxSim, into one matrix and the keywords that divide it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hrxdb._inputs import numbers_in, plain
from hrxdb._options import Array, Source
from hrxdb._tensors import to_host


def _is_list(source: Source) -> bool:
    holds_objects = str(getattr(source, "dtype", "")) == "object" and source.ndim == 1
    return isinstance(source, (list, tuple)) or holds_objects


def _is_empty(item: Source) -> bool:
    return (_is_list(item) or getattr(item, "ndim", 0) > 0) and len(item) == 0


def _is_ragged(source: Source) -> bool:
    """Whether it is a list of matrices, or a column of them."""
    first: Any = next((item for item in source if not _is_empty(item)), None) if _is_list(source) else None
    return np.ndim(first[0]) == 1 if _is_list(first) else getattr(first, "ndim", 0) == 2


def _numbers(document: Array, role: str) -> Array:
    if str(getattr(document, "dtype", "")) == "torch.bfloat16":  # NumPy lacks this type.
        document = document.float()
    return numbers_in(to_host(plain(document)), role)


def flattened(source: Source, options: Mapping[str, Any], role: str) -> tuple[Source, dict[str, Any]]:
    """Makes one matrix of a 3-D array or a list of matrices, and adds to the options. Other sources stay."""
    if getattr(source, "ndim", 0) == 3:
        count, length, dims = source.shape
        return source.reshape(count * length, dims), {**options, "padded_length": length}
    if (type(source) is np.ndarray and not source.dtype.hasobject) or not _is_ragged(source):
        return source, dict(options)
    if options.get("lengths") is not None:
        raise ValueError(
            f"{role}: lengths go with one matrix of all the vectors, and not with a list of them"
        )
    documents = [_numbers(document, f"{role}: row {row}") for row, document in enumerate(source)]
    filled = [(row, document) for row, document in enumerate(documents) if document.size]
    for row, document in filled:
        if document.shape[1:] != filled[0][1].shape[1:]:
            first = f"row {filled[0][0]} has {filled[0][1].shape}"
            raise ValueError(f"{role}: row {row} has the shape {document.shape}, but {first}")
    lengths = [len(document) if document.size else 0 for document in documents]
    return np.concatenate([document for _, document in filled]), {**options, "lengths": lengths}
