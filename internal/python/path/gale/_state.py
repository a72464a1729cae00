"""Keyed state and timers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from datetime import datetime, timedelta
from typing import Any, TypeVar, overload

from ._collectors import Collector
from ._table import MISSING, Scope, Table
from ._time import FIRST, LAST, duration_nanos, nanos_of, time_of
from ._windows import Clock, EventTime, ProcessingTime
from ._wire import ATOMS

V = TypeVar("V")
D = TypeVar("D")


def ttl_of(expire_after: timedelta | None) -> int:
    """Returns a time to live in nanoseconds, or 0 for none."""
    if expire_after is not None and duration_nanos(expire_after) <= 0:
        raise ValueError("expire_after must be above 0")
    return 0 if expire_after is None else duration_nanos(expire_after)


class State(Table, MutableMapping[Any, V]):
    """Keyed state: a dict of the task's keys that is saved in each checkpoint.

    Make it an attribute of a Bolt, in its class, its constructor or its open.
    Checkpoints find it by the bolt's id and the attribute's name, so keep both when the
    code changes. A value may be changed in place, until the bolt's method returns.

    Args:
        default: Makes the value of a new key, as in a defaultdict.
        expire_after: Deletes a key that was not subscripted for so long, by the wall
            clock.
    """

    __slots__ = ("_ready",)

    def __init__(
        self,
        default: Callable[[], V] | None = None,
        *,
        expire_after: timedelta | None = None,
    ) -> None:
        super().__init__()
        if default is not None and not callable(default):
            raise TypeError("the default must make a value, as int or list does")
        self._default = default
        self._ttl = ttl_of(expire_after)
        self._clock = ProcessingTime._name if self._ttl else None

    def _attach(self, name: str, scope: Scope) -> None:
        super()._attach(name, scope)
        # A use of these keys needs no bookkeeping.
        self._ready: dict[Any, V] = {} if self._clock else self._dirty

    def __getitem__(self, key: Any) -> V:
        try:
            value = self._ready[key]
        except KeyError:
            pass
        else:
            self._scope.edited = True
            return value
        return self._get_or_make(key)

    def _get_or_make(self, key: Any) -> V:
        value: V = self._edit(key)
        if value is MISSING:
            if self._default is None:
                raise KeyError(key)
            value = self._default()
            self._insert(key, value)
        self._renew(key)
        return value

    def __setitem__(self, key: Any, value: V) -> None:
        if key in self._ready:
            self._ready[key] = value
            self._scope.edited = True
            return
        if self._edit(key) is MISSING:
            self._insert(key, value)
        self._dirty[key] = value
        self._renew(key)

    def add(self, key: Any, amount: V) -> V:
        """Adds to the key's value with +, and returns the sum. It is faster than +=."""
        ready: dict[Any, Any] = self._ready
        total: Any = ready.get(key)
        if total is None:
            total = self[key] = self[key] + amount  # type: ignore[operator]
        else:
            total = ready[key] = total + amount
            self._scope.edited = True
        return total  # type: ignore[no-any-return]

    def _renew(self, key: Any) -> None:
        if self._ttl:
            self._set_due(key, min(self._scope.now + self._ttl, LAST))

    def __delitem__(self, key: Any) -> None:
        self._remove(key)

    def __contains__(self, key: object) -> bool:
        self._check_attached()
        return self._has(key)

    def __iter__(self) -> Iterator[Any]:
        """Ranges over the task's keys. The loop may delete them."""
        self._check_attached()
        return filter(self._has, self._keys())

    def __len__(self) -> int:
        return len(self._dirty) + len(self._clean)

    def __repr__(self) -> str:
        return f"State({ {**self._clean, **self._dirty} })"

    @overload
    def get(self, key: Any, /) -> V | None: ...
    @overload
    def get(self, key: Any, /, default: V | D) -> V | D: ...
    def get(self, key: Any, /, default: Any = None) -> Any:
        """Returns the key's value or the default, and makes no value."""
        value = self._dirty.get(key, self._clean.get(key, MISSING))
        # The caller may change any other value in place.
        if type(value) not in ATOMS:
            value = self._edit(key)
        return default if value is MISSING else value

    @overload
    def pop(self, key: Any, /) -> V: ...
    @overload
    def pop(self, key: Any, /, default: V | D) -> V | D: ...
    def pop(self, key: Any, /, default: Any = MISSING) -> Any:
        """Deletes the key's value, and returns it or the default."""
        value = self._edit(key)
        if value is not MISSING:
            self._remove(key)
        elif default is MISSING:
            raise KeyError(key)
        return default if value is MISSING else value

    def setdefault(self, key: Any, default: Any = None, /) -> V:
        if key not in self:
            self[key] = default
        return self[key]

    def items(self) -> Any:
        """Returns the task's keys with their values. This renews no time to live."""
        return [(key, self.get(key)) for key in self]

    def values(self) -> Any:
        """Returns the task's values. This renews no time to live."""
        return [self.get(key) for key in self]

    def clear(self) -> None:
        for key in self:
            del self[key]


class Timers(Table):
    """At most one timer for each of a task's keys. Timers are saved as State is.

    Make it an attribute of a Bolt, in its constructor or its open.

    Args:
        clock: gale.EventTime or gale.ProcessingTime.
        fire: Is called with the key, the timer's time and a collector, between the
            bolt's other calls. In event time, its emits have the timer's time.
    """

    def __init__(
        self, clock: Clock, fire: Callable[[Any, datetime, Collector], None]
    ) -> None:
        super().__init__()
        if not isinstance(clock, Clock):
            raise TypeError("the clock must be gale.EventTime or gale.ProcessingTime")
        self._clock, self._fire = clock._name, fire

    def set(self, key: Any, at: datetime) -> None:
        """Sets the key's timer, in place of any that it has."""
        self._set(key, nanos_of(at))

    def set_after(self, key: Any, delay: timedelta) -> None:
        """Sets the key's timer to so long from now.

        In event time, now is the time of the current tuple or timer, or else the watermark.
        """
        scope, now = self._scope, self._scope.now
        if self._clock == EventTime._name:
            own = scope.due if scope.input is None else scope.input._nanos
            now = scope.watermark if own is None else own
        self._set(key, min(max(now + duration_nanos(delay), FIRST), LAST))

    def _set(self, key: Any, due: int) -> None:
        if self._edit(key) is MISSING:
            self._insert(key, None)
        self._set_due(key, due)

    def get(self, key: Any) -> datetime | None:
        """Returns the time of the key's timer, if it has one."""
        return time_of(self._dues[key]) if key in self._dues else None

    def cancel(self, key: Any) -> None:
        """Removes the key's timer, if it has one."""
        if self._has(key):
            self._remove(key)

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        due = time_of(at)
        self._remove(key)
        out._set_due(at if self._clock == EventTime._name else None)
        try:
            self._fire(key, due, out)
            self._scope.callback_succeeded = True
        except Exception as error:  # noqa: BLE001
            name = f"the timer {self._name!r} of the key {key!r} at {due.isoformat()}"
            self._scope.callback_failed(error, name, {"key": key, "due": due}, out)
        out._set_due(None)
