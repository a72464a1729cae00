"""The open windows of one key. Nothing here reads a clock or calls the user's code."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

from ._windows import Windows


class OpenWindow:
    """A window that includes start and excludes end."""

    __slots__ = ("count", "emitted", "end", "start", "value")

    def __init__(self, start: int, end: int, value: Any = None, count: int = 0) -> None:
        self.start, self.end, self.value, self.count = start, end, value, count
        # An emitted window stays for the allowed lateness.
        self.emitted = False

    def __lt__(self, start: int) -> bool:
        return self.start < start


class KeyWindows:
    """Has the windows in the order of their starts, and the tuples seen for windows by count."""

    __slots__ = ("open", "seen")

    def __init__(self) -> None:
        self.open: list[OpenWindow] = []
        self.seen = 0

    def find(self, start: int, end: int) -> OpenWindow | None:
        i = bisect_left(self.open, start)
        for window in self.open[i : i + 2]:
            if window.start == start and window.end == end:
                return window
        return None

    def insert(self, window: OpenWindow) -> None:
        self.open.insert(bisect_left(self.open, window.start), window)

    def overlapping(self, start: int, end: int) -> list[OpenWindow]:
        return [w for w in self.open if w.start < end and start < w.end]

    def due(self, lateness: int) -> int | None:
        """Returns when the next window is to be emitted or dropped."""
        return min(
            (w.end + lateness if w.emitted else w.end for w in self.open), default=None
        )


def starts_of(windows: Windows, slide: int, at: int) -> range:
    """Returns the starts of the tumbling or sliding windows that contain a time."""
    last = at - (at - windows._offset) % slide
    first = last - (last + windows._size - at - 1) // slide * slide
    if windows._clock is None:
        first = max(first, 0)
    return range(first, last + 1, slide)
