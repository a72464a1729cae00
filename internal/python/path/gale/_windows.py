"""Clocks, and the rules that say where windows begin and end."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from ._time import duration_nanos

# This bounds the work for a tuple, since each window has its own value.
MAX_OVERLAP = 10_000
_ZERO = timedelta()


@dataclass(frozen=True)
class Windows:
    """Says how each key's tuples are assigned to windows.

    The methods of a Clock make windows in time, as in EventTime.tumbling(size).
    tumbling_count and sliding_count make windows by count.
    """

    # Without a clock, each tuple of a key counts as one nanosecond.
    _clock: str | None
    # A session has no slide, and its size is its gap.
    _size: int
    _slide: int | None
    _offset: int = 0
    _lateness: int = 0
    _early: int = 0

    def __post_init__(self) -> None:
        if self._size <= 0 or self._slide is not None and self._slide <= 0:
            raise ValueError("the size and the step of windows must be above 0")
        if self._slide and self._size // self._slide > MAX_OVERLAP:
            raise ValueError(
                f"each tuple would be in more than {MAX_OVERLAP} windows; "
                "take a longer step, or aggregate in two stages"
            )
        if self._lateness < 0 or self._lateness and self._clock != "event":
            raise ValueError(
                "an allowed lateness needs event time, and cannot be negative"
            )
        if self._early < 0:
            raise ValueError("the time between early results cannot be negative")

    @property
    def _margin(self) -> int:
        """Is how far the windows of a time can reach from it."""
        return max(self._size, self._slide or 0) + abs(self._offset) + self._lateness


class Clock:
    """A kind of time, for timers and windows: EventTime or ProcessingTime.

    Windows are counted from midnight UTC on 1 January 1970, plus their offset. An
    allowed lateness keeps them for so long after they have closed. A tuple that comes
    meanwhile is added, and its window is emitted again. With early_results, a window is
    also emitted while it is open, at most that long after it has changed.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def tumbling(
        self,
        size: timedelta,
        *,
        offset: timedelta = _ZERO,
        allowed_lateness: timedelta = _ZERO,
        early_results: timedelta = _ZERO,
    ) -> Windows:
        """Returns windows of one size that follow each other without overlap."""
        return self.sliding(
            size,
            size,
            offset=offset,
            allowed_lateness=allowed_lateness,
            early_results=early_results,
        )

    def sliding(
        self,
        size: timedelta,
        every: timedelta,
        *,
        offset: timedelta = _ZERO,
        allowed_lateness: timedelta = _ZERO,
        early_results: timedelta = _ZERO,
    ) -> Windows:
        """Returns windows of one size, of which one begins at each multiple of every."""
        durations = size, every, offset, allowed_lateness, early_results
        return Windows(self._name, *map(duration_nanos, durations))

    def session(
        self,
        gap: timedelta,
        *,
        allowed_lateness: timedelta = _ZERO,
        early_results: timedelta = _ZERO,
    ) -> Windows:
        """Returns windows that last until their key has had no tuple for the gap."""
        lateness, early = map(duration_nanos, (allowed_lateness, early_results))
        return Windows(self._name, duration_nanos(gap), None, 0, lateness, early)


#: The time that tuples carry. At each task it has come as far as the watermark.
EventTime = Clock("event")
#: The wall clock of the task's host.
ProcessingTime = Clock("processing")


def tumbling_count(n: int) -> Windows:
    """Returns windows of n tuples each, without overlap."""
    return sliding_count(n, n)


def sliding_count(n: int, every: int) -> Windows:
    """Returns windows of n tuples each, which begin at a distance of every tuples."""
    return Windows(None, n, every)
