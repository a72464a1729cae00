"""A bolt's input."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from ._time import time_of
from ._wire import hashable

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
        self.key_of: Callable[[list[Any]], Any] = lambda _: ()
        if grouping.get("fields"):
            self.key_of = itemgetter(*(self.positions[f] for f in grouping["fields"]))
        elif grouping.get("type") == "CUSTOM_SERIALIZED":
            self.key_of = self._refuse_key

    def _refuse_key(self, _: list[Any]) -> Any:
        raise TypeError(
            f"the tuples of {self.component!r} have no key, since their grouping may "
            "give equal tuples to several tasks; use a fields grouping"
        )


class Tuple:
    """A list of values with named fields.

    Read a field by its name or its position, as in tup["word"] or tup[0], or unpack
    them all, as in word, count = tup.
    """

    __slots__ = ("_nanos", "_source", "values")

    def __init__(self, source: Source, values: list[Any], nanos: int | None) -> None:
        self._source = source
        self.values = values
        self._nanos = nanos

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
    def key(self) -> Any:
        """What the tuple was grouped by.

        That is the value of the one field of a fields grouping, a tuple of the values
        of several, or () under any other grouping.
        """
        key = self._source.key_of(self.values)
        return key if type(key) is str else hashable(key)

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
