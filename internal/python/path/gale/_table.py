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
from ._wire import encode, hashable, to_wire

MISSING: Any = object()
# A key's value must fit into one message to the worker.
MAX_VALUE_CHARACTERS = 60 << 20


class Scope:
    """What the tables of one task share: the time, and whose state may be made."""

    __slots__ = (
        "callback_succeeded",
        "due",
        "edited",
        "input",
        "key",
        "now",
        "removed",
        "tables",
        "unsavable",
        "watermark",
    )

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.now = 0
        self.watermark = FIRST
        self.input: Tuple | None = None
        # These are the key and the time of the timer that is firing.
        self.key: Any = MISSING
        self.due: int | None = None
        # These keys have lost state in this request, and so belong to the task.
        self.removed: set[Any] = set()
        # This is the key whose value has last failed to save.
        self.unsavable: Any = MISSING
        self.edited = False
        self.callback_succeeded = False

    def owns(self, key: Any) -> bool:
        """Reports whether the key's tuples are known to come to this task."""
        return bool(
            # Unlike ==, the operator in also matches a NaN with itself.
            self.input is not None
            and key in (self.input.key,)
            or self.key == key
            or key in self.removed
            or any(table._has(key) for table in self.tables)
        )

    def callback_failed(
        self, error: Exception, name: str, record: dict[str, Any], out: Collector
    ) -> None:
        """Leaves it to the worker to crash the task, or to store a dead letter."""
        action = _errors.failure(error, "in its callback")
        out._append(
            {**action, "do": "callback", "name": name, "record": to_wire(record)}
        )


class Table:
    """Has a value for each key, and may have a deadline for it.

    It makes no object for a key, since their cache misses would outweigh all other work.
    """

    # Python reads slots faster than the attributes of an object that has been copied.
    __slots__ = ("__dict__", "_dirty", "_scope")

    def __init__(self) -> None:
        # This names the clock that fires the deadlines, if there are any.
        self._clock: str | None = None
        self._attach("", Scope())
        self._attached = False

    def _attach(self, name: str, scope: Scope) -> None:
        self._name, self._scope, self._attached = name, scope, True
        # Each key is in one of these. It is dirty if it was used since the last save.
        self._dirty: dict[Any, Any] = {}
        self._clean: dict[Any, Any] = {}
        # The worker lacks the keys in unsaved, and still has those in deleted.
        self._unsaved: set[Any] = set()
        self._deleted: list[Any] = []
        # 1, 1.0 and True are one key here, and must always be saved as the same one.
        self._spellings: dict[Any, Any] = {}
        self._dues: dict[Any, int] = {}
        # This has the time of each key's item in the heap, which is never after its due.
        self._queued: dict[Any, int] = {}
        self._heap: list[tuple[int, int, Any]] = []
        self._order = count()
        self._latest: int | None = None
        scope.tables.append(self)

    def _check_attached(self) -> None:
        if not self._attached:
            raise RuntimeError(
                "state works only as an attribute of a Bolt, once open has returned; "
                "a pystorm bolt also needs gale.shell.managed in its configuration"
            )

    def _has(self, key: Any) -> bool:
        return key in self._dirty or key in self._clean

    def _keys(self) -> list[Any]:
        return [*self._dirty, *self._clean]

    def _edit(self, key: Any) -> Any:
        """Returns the key's value, for changing, or MISSING."""
        value = self._dirty.get(key, MISSING)
        if value is MISSING:
            value = self._clean.pop(key, MISSING)
            if value is MISSING:
                self._check_attached()
                return MISSING
            self._dirty[key] = value
        self._scope.edited = True
        return value

    def _insert(self, key: Any, value: Any) -> None:
        if not self._scope.owns(key):
            raise KeyError(
                f"{key!r:.100} is not the key of the current tuple or timer, so its state "
                "could end up on another task; use tup.key, and group the input by it"
            )
        # Otherwise a type that cannot be saved would show only at the next checkpoint.
        if not self._dirty:
            self._save(value)
        self._dirty[key] = value
        self._unsaved.add(key)
        # An equal key of another type would be routed to another task.
        tup = self._scope.input
        self._note_spelling(tup.key if tup is not None and tup.key == key else key)
        self._scope.edited = True

    def _note_spelling(self, key: Any) -> None:
        if type(key) is not str and type(key) is not int:
            self._spellings[key] = key

    def _spelling(self, key: Any) -> Any:
        if type(key) is str or key in self._spellings:
            return self._spellings.get(key, key)
        return str.__str__(key) if isinstance(key, str) else int(key)

    def _remove(self, key: Any) -> None:
        if self._dirty.pop(key, MISSING) is MISSING:
            del self._clean[key]
        if key in self._unsaved:
            self._unsaved.remove(key)
        else:
            self._deleted.append(self._spelling(key))
        for of_key in self._spellings, self._dues, self._queued:
            of_key.pop(key, None)
        self._scope.removed.add(key)
        self._scope.edited = True

    def _set_due(self, key: Any, due: int) -> None:
        """A deadline that moves later keeps its item, which is set again when it is due."""
        self._dues[key] = due
        if self._latest is None or due > self._latest:
            self._latest = due
        if due < self._queued.get(key, due + 1):
            self._queued[key] = due
            heapq.heappush(self._heap, (due, next(self._order), key))
            if len(self._heap) > 2 * len(self._queued) + 1024:
                self._heap = [
                    (at, next(self._order), k) for k, at in self._queued.items()
                ]
                heapq.heapify(self._heap)

    def _next_due(self) -> int | None:
        return self._heap[0][0] if self._heap else None

    def _fire_next(self, out: Collector) -> None:
        at, _, key = heapq.heappop(self._heap)
        if self._queued.get(key) != at:
            return
        del self._queued[key]
        if self._dues[key] != at:
            self._set_due(key, self._dues[key])
            return
        del self._dues[key]
        self._scope.key, self._scope.due = key, at
        self._expire(key, at, out)
        self._scope.key, self._scope.due = MISSING, None

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        self._remove(key)

    def _save(self, value: Any) -> Any:
        return _saved.save(value)

    def _load(self, saved: Any) -> Any:
        return _saved.load(saved)

    def _save_checked(self, key: Any, value: Any) -> Any:
        try:
            saved = self._save(value)
            if len(encode(saved)) > MAX_VALUE_CHARACTERS:
                raise ValueError(
                    f"it is larger than {MAX_VALUE_CHARACTERS >> 20} MiB as JSON; spread it over more keys"
                )
        except (TypeError, ValueError, RecursionError) as error:
            self._scope.unsavable = key
            raise TypeError(
                f"the state {self._name!r} of the key {key!r:.100}: {error}"
            ) from None
        return saved

    def _take_changes(self) -> Iterator[list[Any]]:
        for key in self._deleted:
            yield [to_wire(key)]
        for key, value in self._dirty.items():
            saved = value if type(value) is int else self._save_checked(key, value)
            form = key if type(key) is str else to_wire(self._spelling(key))
            yield [form, saved, self._dues.get(key)]
        self._forget_changes()

    def _forget_changes(self) -> None:
        self._clean.update(self._dirty)
        for changes in self._dirty, self._unsaved, self._deleted:
            changes.clear()

    def _restore(self, key: Any, saved: Any, due: int | None, part: int = 0) -> None:
        if part:
            raise TypeError(
                f"the checkpoint has {self._name!r} as list or map state; "
                "keep its class, or give the attribute another name"
            )
        key = hashable(key)
        self._clean[key] = self._load(saved)
        self._note_spelling(key)
        if due is not None and self._clock is not None:
            self._set_due(key, due)
