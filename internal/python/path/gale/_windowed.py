"""The bolt that aggregates tuples in windows."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from . import _saved
from ._collectors import Collector
from ._keywindows import KeyWindows, OpenWindow, Panes, first_end_after, starts_of
from ._operator import Deadlines, Operator, call_back
from ._table import MISSING, Table
from ._time import FIRST, LAST, nanos_of, time_of
from ._tuple import Tuple
from ._windows import EventTime, ProcessingTime, Windows
from ._wire import to_wire

A = TypeVar("A")


@dataclass(frozen=True)
class Window:
    """A window of one key that has closed, or is still open if early is true.

    It includes start and excludes end. In a window by count, both are in 1970.
    """

    key: Any
    start: datetime
    end: datetime
    count: int
    early: bool = False


class _WindowTable(Table):
    """Saves its values in the form of a Go bolt's windows, so that a dump reads alike."""

    def __init__(self, clock: str | None, close: Callable[[Any, int, Collector], None]):
        super().__init__()
        self._clock, self._close = clock, close

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        self._close(key, at, out)

    def _save(self, value: KeyWindows) -> Any:
        saved = {"open": list(map(self._save_window, value.open)), "seen": value.seen}
        if panes := value.panes:
            saved["panes"] = {
                "spec": [panes.rule._size, panes.rule._slide, panes.rule._offset],
                "next": panes.next_end,
                "list": list(map(self._save_window, panes.by_start.values())),
            }
        return saved

    def _save_window(self, w: OpenWindow) -> dict[str, Any]:
        start, end = to_wire(
            [time_of(t) if self._clock else t for t in (w.start, w.end)]
        )
        saved = {"start": start, "end": end, "count": w.count, "emitted": w.emitted}
        if w.unreported:
            saved["unreported"] = True
        return {**saved, "sum": _saved.save(w.value)}

    def _load(self, saved: Any) -> KeyWindows:
        loaded = KeyWindows()
        loaded.seen = saved["seen"]
        loaded.open = list(map(self._load_window, saved["open"]))
        if panes := saved.get("panes"):
            loaded.panes = Panes(Windows(self._clock, *panes["spec"]), panes["next"])
            for pane in map(self._load_window, panes["list"]):
                loaded.panes.by_start[pane.start] = pane
        return loaded

    def _load_window(self, w: dict[str, Any]) -> OpenWindow:
        start, end = (nanos_of(w[k]) if self._clock else w[k] for k in ("start", "end"))
        window = OpenWindow(start, end, _saved.load(w["sum"]), w["count"])
        window.emitted, window.unreported = w["emitted"], w.get("unreported", False)
        return window


class Windowed(Operator, Generic[A]):
    """A bolt that folds each key's tuples into one value for each window.

    No tuple is kept, and the value is saved as State is. Subscribe the bolt with a
    fields grouping to get windows for each key.

    Args:
        windows: Says where the windows begin and end.
        emit: Is called with the window, its value and a collector when a window closes.
            In event time, its emits have the window's last instant.
        initial: Makes the value of a new window, as int or list does.
        add: Returns a window's value with a tuple added. Without it, windows are only
            counted.
        merge: Returns the sum of an earlier and a later value. Sessions need it, since a
            tuple can join two. With it, sliding windows add each tuple only once.
    """

    _rule: Windows

    def __init__(
        self,
        windows: Windows,
        *,
        emit: Callable[[Window, A, Collector], None],
        initial: Callable[[], A] = int,  # type: ignore[assignment]
        add: Callable[[A, Tuple], A] | None = None,
        merge: Callable[[A, A], A] | None = None,
    ) -> None:
        if not isinstance(windows, Windows) or not callable(initial):
            raise TypeError(
                "Windowed takes windows such as gale.EventTime.tumbling(size), "
                "and an initial that makes a value, as int or list does"
            )
        if windows._slide is None and add is not None and merge is None:
            raise ValueError("session windows need a merge")
        self._rule, self._emit, self._initial = windows, emit, initial
        self._add, self._merge = add, merge
        self._in_event_time = windows._clock == EventTime._name
        self._tumbles = windows._clock is not None and windows._size == windows._slide
        self._tumbles &= not windows._early
        self._uses_panes = (
            windows._clock is not None
            and 0 < (windows._slide or 0) < windows._size
            and (add is None or merge is not None)
            and not windows._lateness + windows._early
        )
        self.windows = _WindowTable(windows._clock, self._close)
        if windows._early:
            self.early_results = Deadlines(ProcessingTime._name, self._emit_early)

    def execute(self, tup: Tuple, out: Collector) -> None:
        table = self.windows
        at = tup._nanos if self._in_event_time else table._scope.now
        held = table._dirty.get(tup.key)
        if held is None:
            held = table._edit(tup.key)
        if self._tumbles and at is not None and held is not MISSING and not held.panes:
            # This is the fast path: the tuple belongs to the key's latest window.
            window, size = held.open[-1], self._rule._size
            start = at - (at - self._rule._offset) % size
            if window.start == start == window.end - size and not window.emitted:
                table._scope.edited = True
                window.value = self._added(window.value, tup)
                window.count += 1
                return
        if self._in_event_time:
            at = self._time_of(tup, self._rule._margin, out)
        if at is not None:
            self._assign(tup, at - at % 1000, out)

    def _added(self, value: A, tup: Tuple) -> A:
        if self._add is None:
            return value
        added = self._add(value, tup)
        if added is None and value is not None:
            raise TypeError("add has returned None; return the window's new value")
        return added

    def _assign(self, tup: Tuple, at: int, out: Collector) -> None:
        rule, table = self._rule, self.windows
        held: KeyWindows = table._edit(tup.key)
        if is_new := held is MISSING:
            held = KeyWindows()
        watermark = table._scope.watermark if self._in_event_time else FIRST
        if rule._clock is None:
            at = held.seen
        # The code has changed since these panes were made.
        while held.panes and (not self._uses_panes or held.panes.rule != rule):
            self._merge_next(held, held.panes)
        if self._uses_panes:
            late = not self._add_to_pane(held, tup, at, watermark)
        elif rule._slide is None:
            late = not self._add_to_session(held, tup, at, watermark - rule._lateness)
        else:
            starts = starts_of(rule, rule._slide, at)
            live = [s for s in starts if s + rule._size + rule._lateness > watermark]
            self._add_to_windows(held, tup, live)
            late = bool(starts) and not live
        if late:
            what, cure = "its windows had closed at", ", or set allowed_lateness"
            self._handle_late(tup, watermark, out, what, cure)
            return
        if rule._clock is None:
            held.seen += 1
        if is_new:
            table._insert(tup.key, held)
        if rule._early:
            self.early_results.set_by(tup.key, table._scope.now + rule._early)
        self._close(tup.key, held.seen if rule._clock is None else watermark, out)

    def _add_to_windows(self, held: KeyWindows, tup: Tuple, starts: list[int]) -> None:
        size = self._rule._size
        found = [
            held.find(s, s + size) or OpenWindow(s, s + size, self._initial())
            for s in starts
        ]
        # A tuple whose add fails comes again, so no window changes until all have it.
        values = [self._added(window.value, tup) for window in found]
        for window, value in zip(found, values):
            if window.count == 0:
                held.insert(window)
            window.value, window.count, window.emitted = value, window.count + 1, False
            window.unreported = self._rule._early > 0

    def _add_to_session(
        self, held: KeyWindows, tup: Tuple, at: int, closed: int
    ) -> bool:
        session = OpenWindow(at, at + self._rule._size, count=1)
        joined = held.overlapping(session.start, session.end)
        if not joined and session.end <= closed:
            return False
        value = joined[0].value if joined else self._initial()
        for later in joined[1:]:
            value = self._merge(value, later.value) if self._merge else value
        session.value = self._added(value, tup)
        for window in joined:
            session.start, session.end = (
                min(session.start, window.start),
                max(session.end, window.end),
            )
            session.count += window.count
            held.open.remove(window)
        session.unreported = self._rule._early > 0
        held.insert(session)
        return True

    def _add_to_pane(
        self, held: KeyWindows, tup: Tuple, at: int, watermark: int
    ) -> bool:
        rule, slide = self._rule, self._rule._slide or 1
        start = at - (at - rule._offset) % slide
        if start + rule._size <= watermark:
            return False
        if start + rule._size % slide <= at:
            start += rule._size % slide
        next_end = first_end_after(rule, max(at, watermark))
        panes = held.panes or Panes(rule, next_end)
        pane = panes.by_start.get(start) or OpenWindow(start, start, self._initial())
        pane.value, pane.count = self._added(pane.value, tup), pane.count + 1
        panes.by_start[start], panes.next_end = pane, min(panes.next_end, next_end)
        held.panes = panes
        return True

    def _merge_next(self, held: KeyWindows, panes: Panes) -> None:
        """Turns panes into their next window. A pane outlives that, so it is copied."""
        if self._add is not None and self._merge is None:
            raise ValueError(
                "the open windows were saved as panes, which only a merge can join; "
                "give Windowed its merge back"
            )
        start, end, taken = panes.take_next()
        window = held.find(start, end) or OpenWindow(start, end)
        for pane in taken:
            if window.count == 0:
                window.value = deepcopy(pane.value)
                held.insert(window)
            elif self._merge is not None:
                window.value = self._merge(window.value, deepcopy(pane.value))
            window.count += pane.count
        if not panes.by_start:
            held.panes = None

    def _emit_early(self, key: Any, at: int, out: Collector) -> None:
        held: KeyWindows = self.windows._edit(key)
        for window in () if held is MISSING else held.open:
            if window.unreported and not window.emitted:
                self._emit_window(key, window, out, early=True)
            window.unreported = False

    def _close(self, key: Any, now: int, out: Collector) -> None:
        """Emits a key's windows that have ended by now, and drops those that take no more tuples."""
        rule, table = self._rule, self.windows
        held: KeyWindows = table._edit(key)
        while held.panes and held.panes.next_end <= now:
            self._merge_next(held, held.panes)
        ended = [window for window in held.open if window.end <= now]
        for window in ended:
            if not window.emitted:
                window.emitted = True
                self._emit_window(key, window, out)
        if ended:
            held.open = [w for w in held.open if w.end + rule._lateness > now]
        if not held.open and not held.panes and held.seen % (rule._slide or 1) == 0:
            table._remove(key)
        elif rule._clock is not None and (due := held.due(rule._lateness)) is not None:
            table._set_due(key, due)

    def _emit_window(
        self, key: Any, window: OpenWindow, out: Collector, early: bool = False
    ) -> None:
        start, end = time_of(window.start), time_of(window.end)
        emitted = Window(key, start, end, window.count, early)
        # The function may change what it gets, and an open window goes on.
        value = deepcopy(window.value) if early else window.value
        call_back(
            self.windows._scope,
            window.end - 1 if self._in_event_time else None,
            out,
            lambda: self._emit(emitted, value, out),
            lambda: (
                f"the window of the key {key!r} from {start.isoformat()}",
                {**vars(emitted), "value": repr(value)},
            ),
        )

    def _end(self, out: Collector) -> None:
        """Closes all windows, since the input has ended."""
        for key in self.windows._keys():
            self.windows._edit(key).seen = 0
            self._close(key, LAST, out)
