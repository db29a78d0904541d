"""What a call says besides its result: warnings and progress."""

import os
import sys
import time
import warnings

from hrxdb._options import Progress

PATIENCE_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 10.0


class HrxdbWarning(UserWarning):
    """The answer is right, but may not be what was meant: some rows were skipped, say."""


def warn(message: str) -> None:
    """Blames the first line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, HrxdbWarning, stacklevel=level)


class Display:
    """Shows the progress of one call on a line of stderr, or passes it to the caller's function."""

    def __init__(self, option: Progress) -> None:
        self._function = option if callable(option) else None
        has_stderr = sys.stderr is not None
        self._can_redraw = has_stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._is_shown = has_stderr and (option is True or (option is None and self._can_redraw))
        self._start = time.monotonic()
        self._due = self._start + PATIENCE_SECONDS
        self._width = 0

    def show(self, activity: str, unit: str, done: int, total: int) -> None:
        if self._function:
            self._function(activity, done, total)
        now = time.monotonic()
        if not self._is_shown or now < self._due:
            return
        minutes, seconds = divmod(round(now - self._start), 60)
        if 0 < done <= total:
            activity += f": {done * 100 // total}% of {total:,} {unit}"
        elif done:
            activity += f": {done:,} {unit}"
        line = f"hrxdb: {activity}, {minutes}:{seconds:02}"
        if self._can_redraw:
            self._redraw(line)
        else:
            print(line, file=sys.stderr, flush=True)
            self._due = now + LOG_INTERVAL_SECONDS

    def clear(self) -> None:
        if self._width:
            self._redraw("")

    def _redraw(self, line: str) -> None:
        # A notebook understands a carriage return, but no escape sequence that erases.
        print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)
