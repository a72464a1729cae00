"""The bolt that aggregates tuples in windows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from . import _saved
from ._collectors import Collector
from ._components import Bolt
from ._keywindows import KeyWindows, OpenWindow, starts_of
from ._table import MISSING, Table
from ._task import Task
from ._time import FIRST, LAST, nanos_of, time_of
from ._tuple import Tuple
from ._windows import EventTime, Windows
from ._wire import to_wire

A = TypeVar("A")
LATE = "late"


@dataclass(frozen=True)
class Window:
    """A window of one key that has closed.

    It includes start and excludes end. In a window by count, both are in 1970.
    """

    key: Any
    start: datetime
    end: datetime
    count: int


class _WindowTable(Table):
    """Saves its values in the form of a Go bolt's windows, so that a dump reads alike."""

    def __init__(self, clock: str | None, close: Callable[[Any, int, Collector], None]):
        super().__init__()
        self._clock, self._close = clock, close

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        self._close(key, at, out)

    def _save(self, value: KeyWindows) -> Any:
        return {"open": list(map(self._save_window, value.open)), "seen": value.seen}

    def _save_window(self, w: OpenWindow) -> dict[str, Any]:
        start, end = to_wire(
            [time_of(t) if self._clock else t for t in (w.start, w.end)]
        )
        saved = {"start": start, "end": end, "count": w.count, "emitted": w.emitted}
        return {**saved, "sum": _saved.save(w.value)}

    def _load(self, saved: Any) -> KeyWindows:
        loaded = KeyWindows()
        loaded.seen = saved["seen"]
        for w in saved["open"]:
            start, end = (
                nanos_of(w[k]) if self._clock else w[k] for k in ("start", "end")
            )
            loaded.open.append(
                OpenWindow(start, end, _saved.load(w["sum"]), w["count"])
            )
            loaded.open[-1].emitted = w["emitted"]
        return loaded


class Windowed(Bolt, Generic[A]):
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
        merge: Returns the value of two sessions that a tuple has joined.
    """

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
        self.windows = _WindowTable(windows._clock, self._close)

    def open(self, task: Task) -> None:
        self._task = task
        if self._in_event_time:
            task.metric(LATE)

    def execute(self, tup: Tuple, out: Collector) -> None:
        table = self.windows
        at = tup._nanos if self._in_event_time else table._scope.now
        if at is None:
            raise ValueError(
                f"a tuple from {tup.component!r} has no event time; emit it with time="
            )
        held = table._dirty.get(tup.key)
        if held is None:
            held = table._edit(tup.key)
        if held is not MISSING and self._tumbles:
            # This is the fast path: the tuple belongs to the key's latest window.
            window = held.open[-1]
            if window.start <= at < window.end and not window.emitted:
                table._scope.edited = True
                window.value = self._added(window.value, tup)
                window.count += 1
                return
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
        margin = max(rule._size, rule._slide or 0) + abs(rule._offset) + rule._lateness
        if not FIRST + margin < at < LAST - margin:
            out.reject(
                "its event time, or one of its windows, lies outside the years 1678 to 2262"
            )
            return
        held: KeyWindows = table._edit(tup.key)
        if is_new := held is MISSING:
            held = KeyWindows()
        watermark = table._scope.watermark if self._in_event_time else FIRST
        if rule._clock is None:
            at = held.seen
        if rule._slide is None:
            late = not self._add_to_session(held, tup, at, watermark - rule._lateness)
        else:
            starts = starts_of(rule, rule._slide, at)
            live = [s for s in starts if s + rule._size + rule._lateness > watermark]
            self._add_to_windows(held, tup, live)
            late = bool(starts) and not live
        if late:
            self._handle_late(tup, watermark, out)
            return
        if rule._clock is None:
            held.seen += 1
        if is_new:
            table._insert(tup.key, held)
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
        held.insert(session)
        return True

    def _handle_late(self, tup: Tuple, watermark: int, out: Collector) -> None:
        self._task.metric(LATE).add()
        if LATE in self._task._setup["read_streams"]:
            out.emit(*tup, stream=LATE)
            return
        reason = (
            f"its windows had closed at the watermark {time_of(watermark).isoformat()}; "
            "raise the delay of watermarks=, or set allowed_lateness"
        )
        out._append({"do": "reject", "late": True, "error": reason})

    def _close(self, key: Any, now: int, out: Collector) -> None:
        """Emits a key's windows that have ended by now, and drops those that take no more tuples."""
        rule, table = self._rule, self.windows
        held: KeyWindows = table._edit(key)
        ended = [window for window in held.open if window.end <= now]
        for window in ended:
            if not window.emitted:
                window.emitted = True
                self._emit_window(key, window, out)
        if ended:
            held.open = [w for w in held.open if w.end + rule._lateness > now]
        if not held.open and held.seen % (rule._slide or 1) == 0:
            table._remove(key)
        elif rule._clock is not None and (due := held.due(rule._lateness)) is not None:
            table._set_due(key, due)

    def _emit_window(self, key: Any, window: OpenWindow, out: Collector) -> None:
        closed = Window(key, time_of(window.start), time_of(window.end), window.count)
        out._set_due(window.end - 1 if self._in_event_time else None)
        try:
            self._emit(closed, window.value, out)
            self.windows._scope.callback_succeeded = True
        except Exception as error:  # noqa: BLE001
            name = f"the window of the key {key!r} from {closed.start.isoformat()}"
            record = {**vars(closed), "value": repr(window.value)}
            self.windows._scope.callback_failed(error, name, record, out)
        out._set_due(None)

    def _end(self, out: Collector) -> None:
        """Closes all windows, since the input has ended."""
        for key in self.windows._keys():
            self.windows._edit(key).seen = 0
            self._close(key, LAST, out)
