"""Keeps a NumPy array from changing under a Corpus, whose sketches would then describe other rows."""

import threading
import weakref
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How many corpora hold each array that has been made read-only, by its id().
_holders: Counter[int] = Counter()
# Those that no corpus holds, but that are views of an array that one does.
_waiting: list[NDArray[Any]] = []
_lock = threading.RLock()


def _bases(array: NDArray[Any]) -> list[NDArray[Any]]:
    """The array that owns the memory, and then each view down to this one."""
    return [*_bases(array.base), array] if isinstance(array.base, np.ndarray) else [array]


def _can_thaw(owner: NDArray[Any]) -> bool:
    try:
        return bool(owner.flags.owndata) or not memoryview(owner.base).readonly  # type: ignore[arg-type]
    except TypeError:
        return False


def _thaw(arrays: list[NDArray[Any]]) -> None:
    with _lock:
        for array in arrays:
            _holders[id(array)] -= 1
        _waiting.extend(array for array in arrays if _holders[id(array)] == 0)
        for array in sorted(_waiting, key=lambda array: len(_bases(array))):
            if not any(_holders[id(base)] for base in _bases(array)):
                array.flags.writeable = True
                del _holders[id(array)]
        _waiting[:] = [array for array in _waiting if id(array) in _holders]


def frozen(array: NDArray[Any], holder: object) -> NDArray[Any]:
    """Makes the array read-only while `holder` lives. If NumPy could not undo that, it returns a copy."""
    with _lock:
        arrays = [base for base in _bases(array) if base.flags.writeable or id(base) in _holders]
        if arrays and not _can_thaw(_bases(array)[0]):
            return array.copy()
        for base in arrays:
            _holders[id(base)] += 1
            base.flags.writeable = False
    weakref.finalize(holder, _thaw, arrays)
    return array
