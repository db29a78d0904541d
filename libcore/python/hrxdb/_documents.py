"""Turns documents of several vectors, for MaxSim, into one matrix and the keywords that divide it."""

from typing import Any

import numpy as np

from hrxdb._inputs import numbers_in, plain
from hrxdb._options import Array, Source
from hrxdb._tensors import to_host


def _is_list(source: Source) -> bool:
    holds_objects = str(getattr(source, "dtype", "")) == "object" and source.ndim == 1
    return isinstance(source, (list, tuple)) or holds_objects


def _is_ragged(source: Source) -> bool:
    """Whether it is a list of matrices, or a column of them."""
    first: Any = next(iter(source), None) if _is_list(source) else None
    if _is_list(first):
        return len(first) > 0 and np.ndim(first[0]) == 1
    return getattr(first, "ndim", 0) == 2


def _numbers(document: Array, role: str) -> Array:
    if str(getattr(document, "dtype", "")) == "torch.bfloat16":  # NumPy lacks this type.
        document = document.float()
    return numbers_in(to_host(plain(document)), role)


def flattened(source: Source, role: str) -> tuple[Source, dict[str, Any]]:
    """Any other source stays as it is, and gets no keywords."""
    if getattr(source, "ndim", 0) == 3:
        count, length, dims = source.shape
        return source.reshape(count * length, dims), {"padded_length": length}
    if (type(source) is np.ndarray and not source.dtype.hasobject) or not _is_ragged(source):
        return source, {}
    documents = [_numbers(document, f"{role}: row {row}") for row, document in enumerate(source)]
    for row, document in enumerate(documents):
        if len(document) and document.shape[1:] != documents[0].shape[1:]:
            raise ValueError(
                f"{role}: row {row} has the shape {document.shape}, but row 0 has {documents[0].shape}"
            )
    vectors = np.concatenate([documents[0], *(document for document in documents[1:] if len(document))])
    return vectors, {"lengths": [len(document) for document in documents]}
