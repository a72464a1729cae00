"""Typed JSON, in which values pass between the worker and its child."""

from __future__ import annotations

import dataclasses
import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from ._time import EPOCH, micros_of

# Values of these types are immutable, and JSON takes them as they are.
ATOMS: frozenset[type] = frozenset((str, int, float, bool, type(None)))
MAX_DECIMAL_DIGITS = 5000


def to_wire(value: Any) -> Any:
    """Returns a copy for JSON, so that later changes of the value do not reach an emit."""
    kind = type(value)
    if kind in ATOMS:
        return value
    if kind is list or isinstance(value, (list, tuple)):
        return [item if type(item) in ATOMS else to_wire(item) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return map_to_wire((to_wire(k), to_wire(v)) for k, v in value.items())
    if isinstance(value, datetime):
        # The conversion raises an error if the year in UTC would be out of range.
        micros, _ = micros_of(value), value.astimezone(timezone.utc)
        return {"$timestamp": micros}
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": b2a_base64(value, newline=False).decode()}
    if isinstance(value, Decimal):
        return _decimal_to_wire(value)
    return to_wire(_simplify(value))


def map_to_wire(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Makes a map of keys and values that are converted already."""
    items = list(pairs)
    looks_tagged = len(items) == 1 and str(items[0][0]).startswith("$")
    if not looks_tagged and all(type(key) is str for key, _ in items):
        return dict(items)
    return {"$map": [part for pair in items for part in pair]}


def _decimal_to_wire(number: Decimal) -> dict[str, str]:
    _, digits, exponent = number.as_tuple()
    if isinstance(exponent, str) or len(digits) + abs(exponent) > MAX_DECIMAL_DIGITS:
        raise ValueError(
            f"the decimal {number:.5} is not finite, or has over {MAX_DECIMAL_DIGITS} digits"
        )
    return {"$decimal": str(number)}


def _simplify(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (date, UUID)):
        return str(value)
    for number in int, float:
        if isinstance(value, number):
            return number(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        raise TypeError(
            f"NumPy's times, such as {value!r:.80}, have no zone and may turn into numbers; "
            "convert them to a datetime with a zone, or to a number"
        )
    # NumPy's arrays and scalars have this method, and so do those of its relatives.
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        return plain
    raise TypeError(
        f"a tuple cannot hold the {type(value).__name__} {value!r:.80}; "
        "convert it to a string, a number, bytes, a list or a dict"
    )


def hashable(value: Any) -> Any:
    """Turns the lists in a key into tuples."""
    if isinstance(value, (list, tuple)):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        raise TypeError(
            f"a key cannot hold the dict {value!r:.80}; group by other fields"
        )
    return value


def _map_from_wire(items: list[Any]) -> dict[Any, Any]:
    return dict(zip(map(hashable, items[::2]), items[1::2]))


_TAGS: dict[str, Callable[[Any], Any]] = {
    "$bytes": a2b_base64,
    "$timestamp": lambda micros: EPOCH + timedelta(0, 0, micros),
    "$decimal": Decimal,
    "$map": _map_from_wire,
}


def _untag(fields: dict[str, Any]) -> Any:
    if len(fields) == 1:
        ((name, content),) = fields.items()
        if name in _TAGS:
            return _TAGS[name](content)
    return fields


_decode_plain = json.JSONDecoder().decode
_decode_tagged = json.JSONDecoder(object_hook=_untag).decode
encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def decode(text: str) -> Any:
    # The hook costs a call for each object, and few messages need it.
    return _decode_tagged(text) if '{"$' in text else _decode_plain(text)
