"""Keyed state with a list or a dict for each key."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, MutableMapping
from datetime import timedelta
from typing import Any, Generic, TypeVar

from ._collectors import Collector
from ._pages import PagedTable
from ._state import ttl_of
from ._table import MISSING, Scope
from ._time import LAST
from ._windows import ProcessingTime
from ._wire import ATOMS, hashable

K = TypeVar("K")
V = TypeVar("V")


class _CollectionState(PagedTable):
    def __init__(self, expire_after: timedelta | None) -> None:
        super().__init__()
        self._ttl = ttl_of(expire_after)
        self._clock = ProcessingTime._name if self._ttl else None

    def _renew(self, key: Any) -> None:
        if self._ttl:
            self._set_due(key, min(self._scope.now + self._ttl, LAST))

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        self._remove_all(key)

    def __delitem__(self, key: Any) -> None:
        self._remove_all(key)

    def __contains__(self, key: object) -> bool:
        return bool(self._numbers(key))

    def __iter__(self) -> Iterator[Any]:
        """Ranges over the task's keys that have items."""
        return filter(self._has, self._own_keys())


class ListState(_CollectionState, Generic[V]):
    """Keyed state with a list for each key, of which a checkpoint saves only the changes.

    Declare it as a State. expire_after deletes a key's whole list when nothing has been
    appended to it for so long.
    """

    def __init__(self, *, expire_after: timedelta | None = None) -> None:
        super().__init__(expire_after)

    def __getitem__(self, key: Any) -> KeyList[V]:
        return KeyList(self, key)


class KeyList(Generic[V]):
    """The list of one key. Do not change its items in place."""

    def __init__(self, state: ListState[V], key: Any) -> None:
        self._state, self._key = state, key

    def append(self, item: V) -> None:
        self._state._page_with_room(self._key, list)[1].append(item)
        self._state._renew(self._key)

    def extend(self, items: Iterable[V]) -> None:
        for item in items:
            self.append(item)

    def remove_first(self, n: int) -> None:
        """Removes the first n items, or all if there are fewer."""
        state, key = self._state, self._key
        while n > 0 and (numbers := state._numbers(key)):
            page = state._edit_page(key, numbers[0])
            removed = min(n, len(page))
            del page[:removed]
            n -= removed
            if not page:
                state._remove_page(key, numbers[0])

    def clear(self) -> None:
        self._state._remove_all(self._key)

    def __iter__(self) -> Iterator[V]:
        for number in self._state._numbers(self._key):
            yield from self._state._page(self._key, number)

    def __len__(self) -> int:
        state, key = self._state, self._key
        return sum(len(state._page(key, number)) for number in state._numbers(key))


class MapState(_CollectionState, Generic[K, V]):
    """Keyed state with a dict for each key, of which a checkpoint saves only the changes.

    Declare it as a State. default makes the value of a new entry, and expire_after deletes
    a key's whole dict when it has not changed for so long.
    """

    def __init__(
        self,
        default: Callable[[], V] | None = None,
        *,
        expire_after: timedelta | None = None,
    ) -> None:
        super().__init__(expire_after)
        if default is not None and not callable(default):
            raise TypeError("the default must make a value, as int or list does")
        self._default = default

    def _attach(self, name: str, scope: Scope) -> None:
        super()._attach(name, scope)
        # This has the number of the page of each entry of each key.
        self._index: dict[Any, dict[K, int]] = {}

    def __getitem__(self, key: Any) -> KeyMap[K, V]:
        self._check_attached()
        return KeyMap(self, key)

    def _remove(self, key: Any) -> None:
        super()._remove(key)
        self._index.pop(key, None)

    def _restore(self, key: Any, saved: Any, due: int | None, part: int = 0) -> None:
        super()._restore(key, saved, due, part)
        if part:
            page = self._page(hashable(key), part)
            self._index.setdefault(hashable(key), {}).update(dict.fromkeys(page, part))


class KeyMap(MutableMapping[K, V]):
    """The dict of one key. A value may be changed in place, as in a State."""

    def __init__(self, state: MapState[K, V], key: Any) -> None:
        self._state, self._key = state, key

    def _index(self) -> dict[K, int]:
        return self._state._index.get(self._key, {})

    def __getitem__(self, k: K) -> V:
        state = self._state
        if k not in self and state._default is not None:
            self[k] = state._default()
        number = self._index()[k]
        value: V = state._page(self._key, number)[k]
        # The caller may change any other value in place.
        if type(value) not in ATOMS:
            state._edit_page(self._key, number)
            state._renew(self._key)
        return value

    def __setitem__(self, k: K, value: V) -> None:
        state, number = self._state, self._index().get(k)
        if number is None:
            number, _ = state._page_with_room(self._key, dict)
            state._index.setdefault(self._key, {})[k] = number
        state._edit_page(self._key, number)[k] = value
        state._renew(self._key)

    def __delitem__(self, k: K) -> None:
        number = self._index().pop(k)
        page = self._state._edit_page(self._key, number)
        del page[k]
        if not page:
            self._state._remove_page(self._key, number)

    def __contains__(self, k: object) -> bool:
        return k in self._index()

    def __iter__(self) -> Iterator[K]:
        """The loop may delete entries."""
        return filter(self.__contains__, list(self._index()))

    def __len__(self) -> int:
        return len(self._index())

    def get(self, k: K, default: Any = None) -> Any:
        """Returns the entry's value or the default, and makes no value."""
        return super().get(k) if k in self else default

    def pop(self, k: K, default: Any = MISSING) -> Any:
        if k not in self and default is MISSING:
            raise KeyError(k)
        return super().pop(k) if k in self else default

    def setdefault(self, k: K, default: Any = None) -> V:
        if k not in self:
            self[k] = default
        return self[k]

    def clear(self) -> None:
        self._state._remove_all(self._key)
