"""The working copy of keyed state. The worker gets its changes at each checkpoint."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any

from . import _errors, _saved
from ._collectors import Collector
from ._time import FIRST
from ._tuple import Tuple
from ._wire import hashable, to_wire

NO_KEY = object()


class Scope:
    """What the tables of one task share: the time, and whose state may be made."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.now = 0
        self.watermark = FIRST
        self.input: Tuple | None = None
        # This is the key of the timer that is firing.
        self.key: Any = NO_KEY
        # These keys have lost state in this request, and so belong to the task.
        self.removed: set[Any] = set()
        self.edited = False
        self.callback_succeeded = False

    def owns(self, key: Any) -> bool:
        """Reports whether the key's tuples are known to come to this task."""
        return bool(
            self.input is not None
            and self.input.key == key
            or self.key == key
            or key in self.removed
            or any(key in table._entries for table in self.tables)
        )

    def callback_failed(
        self, error: Exception, name: str, record: dict[str, Any], out: Collector
    ) -> None:
        """Leaves it to the worker to crash the task, or to store a dead letter."""
        action = _errors.failure(error, "in its callback")
        out._append(
            {**action, "do": "callback", "name": name, "record": to_wire(record)}
        )


class Entry:
    """What a table has for one key."""

    __slots__ = ("dirty", "due", "key", "stored", "timer_at", "value")

    def __init__(self, key: Any, value: Any) -> None:
        self.key, self.value = key, value
        self.due: int | None = None
        # This is the time of the entry's item in the heap, which is never after due.
        self.timer_at: int | None = None
        self.dirty = self.stored = False


class Table:
    """Has a value for each key, and may have a deadline for it."""

    # The name of the clock that fires the deadlines, if there are any.
    _clock: str | None = None

    def __init__(self) -> None:
        self._attach("", Scope())
        self._attached = False

    def _attach(self, name: str, scope: Scope) -> None:
        self._name, self._scope, self._attached = name, scope, True
        self._entries: dict[Any, Entry] = {}
        self._changed: dict[Any, Entry] = {}
        self._deleted: list[Any] = []
        self._heap: list[tuple[int, int, Entry]] = []
        self._order = count()
        self._latest: int | None = None
        scope.tables.append(self)

    def _check_attached(self) -> None:
        if not self._attached:
            raise RuntimeError(
                "state works only as an attribute of a Bolt, once open has returned; "
                "a pystorm bolt also needs gale.shell.managed in its configuration"
            )

    def _insert(self, key: Any, value: Any) -> Entry:
        self._check_attached()
        if not self._scope.owns(key):
            raise KeyError(
                f"{key!r:.100} is not the key of the current tuple or timer, so its state "
                "could end up on another task; use tup.key, and group the input by it"
            )
        # Otherwise a type that cannot be saved would show only at the next checkpoint.
        if not self._entries:
            self._save(value)
        entry = self._entries[key] = Entry(key, value)
        self._touch(entry)
        return entry

    def _touch(self, entry: Entry) -> None:
        self._scope.edited = entry.dirty = True
        self._changed[entry.key] = entry

    def _remove(self, entry: Entry) -> None:
        del self._entries[entry.key]
        self._changed.pop(entry.key, None)
        if entry.stored:
            self._deleted.append(entry.key)
        entry.due = entry.timer_at = entry.value = None
        self._scope.removed.add(entry.key)
        self._scope.edited = True

    def _set_due(self, entry: Entry, due: int) -> None:
        """A deadline that moves later keeps its item, which is set again when it is due."""
        entry.due = due
        if self._latest is None or due > self._latest:
            self._latest = due
        if entry.timer_at is None or due < entry.timer_at:
            entry.timer_at = due
            heapq.heappush(self._heap, (due, next(self._order), entry))
            if len(self._heap) > 2 * len(self._entries) + 1024:
                self._heap = [
                    item for item in self._heap if item[0] == item[2].timer_at
                ]
                heapq.heapify(self._heap)

    def _next_due(self) -> int | None:
        return self._heap[0][0] if self._heap else None

    def _fire_next(self, out: Collector) -> None:
        at, _, entry = heapq.heappop(self._heap)
        if entry.timer_at != at or entry.due is None:
            return
        entry.timer_at = None
        if entry.due != at:
            self._set_due(entry, entry.due)
            return
        entry.due, self._scope.key = None, entry.key
        self._touch(entry)
        self._expire(entry, at, out)
        self._scope.key = NO_KEY

    def _expire(self, entry: Entry, at: int, out: Collector) -> None:
        self._remove(entry)

    def _save(self, value: Any) -> Any:
        return _saved.save(value)

    def _load(self, saved: Any) -> Any:
        return _saved.load(saved)

    def _take_changes(self) -> Iterator[list[Any]]:
        for key in self._deleted:
            yield [to_wire(key)]
        for key, entry in self._changed.items():
            try:
                yield [to_wire(key), self._save(entry.value), entry.due]
            except (TypeError, ValueError, RecursionError) as error:
                raise TypeError(
                    f"the state {self._name!r} of the key {key!r:.100}: {error}"
                ) from None
            entry.dirty, entry.stored = False, True
        self._changed, self._deleted = {}, []

    def _restore(self, key: Any, saved: Any, due: int | None) -> None:
        key = hashable(key)
        entry = self._entries[key] = Entry(key, self._load(saved))
        entry.stored = True
        if due is not None and self._clock is not None:
            self._set_due(entry, due)
