"""The open windows of one key. Nothing here reads a clock or calls the user's code."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

from ._windows import Windows


class OpenWindow:
    """A window that includes start and excludes end."""

    __slots__ = ("count", "emitted", "end", "start", "unreported", "value")

    def __init__(self, start: int, end: int, value: Any = None, count: int = 0) -> None:
        self.start, self.end, self.value, self.count = start, end, value, count
        # An emitted window stays for the allowed lateness.
        self.emitted = False
        # This marks a window that has had a tuple since its last early result.
        self.unreported = False

    def __lt__(self, start: int) -> bool:
        return self.start < start


class Panes:
    """The tuples of a key's sliding windows, each folded once.

    A pane is a period in which no window begins or ends, so a window is a merge of panes.
    """

    __slots__ = ("by_start", "next_end", "rule")

    def __init__(self, rule: Windows, next_end: int) -> None:
        # The open windows keep their bounds if the code changes.
        self.rule = rule
        # This is the end of the earliest window that has tuples and has not been taken.
        self.next_end = next_end
        self.by_start: dict[int, OpenWindow] = {}

    def take_next(self) -> tuple[int, int, list[OpenWindow]]:
        """Returns the next window's bounds and panes, and drops those that no other has."""
        start, end = self.next_end - self.rule._size, self.next_end
        panes = [self.by_start[at] for at in sorted(self.by_start) if at < end]
        for pane in panes:
            if pane.start < start + (self.rule._slide or 0):
                del self.by_start[pane.start]
        earliest = min(self.by_start, default=end)
        self.next_end = first_end_after(self.rule, max(end, earliest))
        return start, end, panes


class KeyWindows:
    """Has the windows in the order of their starts, and the tuples seen for windows by count."""

    __slots__ = ("open", "panes", "seen")

    def __init__(self) -> None:
        self.open: list[OpenWindow] = []
        self.seen = 0
        self.panes: Panes | None = None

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
        dues = [w.end + lateness if w.emitted else w.end for w in self.open]
        return min([*dues, self.panes.next_end] if self.panes else dues, default=None)


def first_end_after(windows: Windows, at: int) -> int:
    """Returns the first end of a tumbling or sliding window that is later than a time."""
    slide = windows._slide or 1
    return at - (at - windows._offset - windows._size) % slide + slide


def starts_of(windows: Windows, slide: int, at: int) -> range:
    """Returns the starts of the tumbling or sliding windows that contain a time."""
    last = at - (at - windows._offset) % slide
    first = last - (last + windows._size - at - 1) // slide * slide
    if windows._clock is None:
        first = max(first, 0)
    return range(first, last + 1, slide)
