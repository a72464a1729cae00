"""A bolt's input."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import repeat
from typing import Any

from ._time import time_of
from ._wire import hashable

_NESTED = frozenset((list, dict))
_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 200


class Source:
    """What the tuples of one sender and one stream share."""

    def __init__(
        self,
        component: str,
        stream: str,
        task: int,
        fields: Sequence[str],
        grouping: dict[str, Any],
    ) -> None:
        self.component, self.stream, self.task = component, stream, task
        self.fields = tuple(fields)
        self.positions: dict[str | int, int] = {}
        for i, name in enumerate(fields):
            self.positions.update({name: i, i: i, i - len(fields): i})
        self.key_fields = [self.positions[name] for name in grouping.get("fields", ())]
        self.has_key = grouping.get("type") != "CUSTOM_SERIALIZED"

    def parts(
        self, group: dict[str, Any]
    ) -> tuple[type[Tuple], Iterator[tuple[Any, Any, Any]]]:
        """Returns the class of a group's tuples, and the values, key and time of each."""
        values, count = group["values"], group["count"]
        width = len(self.fields)
        rows = zip(*[iter(values)] * width) if width else repeat((), count)
        columns = [values[i::width] for i in self.key_fields]
        keys: Iterable[Any] = zip(*columns) if columns else repeat(())
        if len(columns) == 1:
            keys = columns[0]
        is_simple = not group.get("nested") or all(
            _NESTED.isdisjoint(map(type, column)) for column in columns
        )
        kind = Tuple if is_simple and self.has_key else _LazyKeyTuple
        return kind, zip(rows, keys, group.get("times") or repeat(None))

    def tuples(self, group: dict[str, Any]) -> Iterator[Tuple]:
        kind, parts = self.parts(group)
        for row, key, nanos in parts:
            tup = kind()
            tup._source, tup.values, tup.key, tup._nanos = self, row, key, nanos
            yield tup


class Tuple:
    """A list of values with named fields.

    Read a field by its name or its position, as in tup["word"] or tup[0], or unpack
    them all, as in word, count = tup.

    Attributes:
        values: The values of the fields, in their order.
        key: What the tuple was grouped by. That is the value of the one field of a
            fields grouping, a tuple of the values of several, or () under any other
            grouping.
    """

    __slots__ = ("_nanos", "_source", "key", "values")

    values: tuple[Any, ...]
    key: Any
    _nanos: int | None
    _source: Source

    def __getitem__(self, field: str | int) -> Any:
        try:
            return self.values[self._source.positions[field]]
        except KeyError:
            raise KeyError(
                f"the tuple has no field {field!r}, only {list(self.fields)}"
            ) from None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        pairs = zip(self.fields, map(_repr.repr, self.values))
        return f"Tuple({', '.join(f'{name}={text}' for name, text in pairs)})"

    @property
    def time(self) -> datetime | None:
        """The event time in UTC, if the tuple has one."""
        return None if self._nanos is None else time_of(self._nanos)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields, in their order."""
        return self._source.fields

    @property
    def component(self) -> str:
        """The id of the component that has emitted the tuple."""
        return self._source.component

    @property
    def stream(self) -> str:
        """The name of the stream that the tuple came on."""
        return self._source.stream

    @property
    def task(self) -> int:
        """The id of the task that has emitted the tuple."""
        return self._source.task

    def as_dict(self) -> dict[str, Any]:
        """Returns the value of each field by its name."""
        return dict(zip(self.fields, self.values))


class _LazyKeyTuple(Tuple):
    """A tuple whose key is an error or needs work, which only a bolt that uses it gets."""

    __slots__ = ("_key",)

    @property
    def key(self) -> Any:
        if not self._source.has_key:
            raise TypeError(
                f"the tuples of {self.component!r} have no key, since their grouping may "
                "give equal tuples to several tasks; use a fields grouping"
            )
        return hashable(self._key)

    @key.setter
    def key(self, key: Any) -> None:
        self._key = key
