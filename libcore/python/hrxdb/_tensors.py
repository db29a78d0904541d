"""Tensors on a GPU: where they lie, how they cross to the host and back, and a search that needs neither."""

import contextlib
import math
import sys
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from hrxdb import _native
from hrxdb._options import Array

# DLPack's numbers for CUDA and ROCm, and our names for them.
BACK_ENDS = {2: "cuda", 10: "hip"}
# The keywords that a search on the caller's stream takes. With any other, the rows go by way of the host.
STREAM_KEYWORDS = frozenset({"k", "metric", "min_score", "max_score", "rows", "progress"})
# GpuCorpus::adopt wants rows of a multiple of so many values.
PADDED_VALUES = 8
# The products in one batch: a fraction of a second, so that Ctrl-C is heard.
BATCH_PRODUCTS = 2 * 10**13


class Place:
    """A GPU, as one array library sees it."""

    def __init__(self, tensor: Array) -> None:
        kind, self._ordinal = tensor.__dlpack_device__()
        self.name = f"{BACK_ENDS[kind]}:{self._ordinal}"
        self._device = tensor.device
        modules = {cls.__module__.partition(".")[0] for cls in type(tensor).__mro__}
        self._library = next((name for name in ("torch", "cupy") if name in modules), None)
        self.xp: Any = sys.modules[self._library] if self._library else tensor.__array_namespace__()

    def current(self) -> contextlib.AbstractContextManager[object]:
        """Makes this the thread's GPU for a while."""
        if self._library == "torch":
            return self.xp.cuda.device(self._ordinal)  # type: ignore[no-any-return]
        return self._device if self._library == "cupy" else contextlib.nullcontext()

    def stream(self) -> int:
        """The caller's stream. Other libraries order the default stream after their own, as DLPack asks."""
        if self._library == "torch":
            return int(self.xp.cuda.current_stream(self._ordinal).cuda_stream)
        return int(self.xp.cuda.get_current_stream().ptr) if self._library == "cupy" else 0

    def put(self, array: Array) -> Array:
        if self._library != "cupy":
            return self.xp.asarray(array, device=self._device)
        with self.current():
            return self.xp.asarray(array)

    def packed(self, matrix: Array, width: int) -> Array:
        """The matrix as FP16 or FP32, without gaps, and widened with zeros. It is copied only if need be."""
        xp = self.xp
        if matrix.dtype not in (xp.float16, xp.float32):
            if "complex" in str(matrix.dtype) or "bool" in str(matrix.dtype):
                raise ValueError(f"found a tensor of {matrix.dtype}, but real numbers are expected")
            matrix = xp.asarray(matrix, dtype=xp.float32)
        if width > matrix.shape[1]:
            zeros = xp.zeros_like(matrix[:, :1])
            return xp.concatenate([matrix] + [zeros] * (width - matrix.shape[1]), axis=1)
        if self._library == "torch":
            return matrix.contiguous()
        return xp.ascontiguousarray(matrix) if self._library == "cupy" else matrix


def place_of(tensor: object) -> Place | None:
    is_on_gpu = hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] in BACK_ENDS
    return Place(tensor) if is_on_gpu else None


def to_host(tensor: Array) -> Array:
    if place_of(tensor) is None:
        return tensor
    if hasattr(tensor, "cpu"):
        return tensor.cpu()
    return tensor.get() if hasattr(tensor, "get") else np.asarray(tensor)


class ResidentTensor:
    """A matrix that is searched where it lies."""

    def __init__(self, matrix: Array, place: Place, options: Mapping[str, Any]) -> None:
        self._place = place
        self._rows, self._dims = matrix.shape
        self._lock = threading.Lock()
        with place.current():
            padded = place.packed(matrix, -(-self._dims // PADDED_VALUES) * PADDED_VALUES)
            self._native = _native.GpuRows(padded, self._dims, place.stream(), options)

    def search(self, queries: Array, place: Place, options: Mapping[str, Any]) -> list[Array]:
        """Returns the scores, rows and counts, in the array library of `place`."""
        step = max(BATCH_PRODUCTS // max(self._rows * self._dims, 1), 1)
        with self._lock, place.current():
            queries = place.packed(queries, 0)
            starts = range(0, len(queries), step)
            batches = [self._search(queries[first : first + step], first, place, options) for first in starts]
            scores, rows, counts = (
                batches[0] if len(batches) == 1 else map(place.xp.concatenate, zip(*batches, strict=True))
            )
            if (missing := (options.get("k") or 10) - rows.shape[1]) > 0:
                shape = (len(queries), missing)
                scores = place.xp.concatenate(
                    [scores, place.put(np.full(shape, math.nan, np.float32))], axis=1
                )
                rows = place.xp.concatenate([rows, place.put(np.full(shape, -1))], axis=1)
        return [scores, rows, counts]

    def _search(self, queries: Array, first: int, place: Place, options: Mapping[str, Any]) -> list[Array]:
        *views, statuses = map(place.xp.from_dlpack, self._native.search(queries, place.stream(), options))
        copies = [place.xp.concatenate([view]) for view in views]
        # This waits for the stream. So the copies are whole before another search overwrites the views.
        if statuses.any():
            self._native.raise_error(first)
        return copies
