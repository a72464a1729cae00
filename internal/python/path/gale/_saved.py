"""The form in which checkpoints hold Python's values.

A value that a tuple would not give back as it was is saved as a dict with the key
"$type". A type that has no form here is refused, so a restore never changes a type.
"""

from __future__ import annotations

import dataclasses
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from ._time import MICROSECOND
from ._wire import ATOMS, map_to_wire, to_wire

MAX_DEPTH = 100
TYPE, VALUE = "$type", "value"
_DEFAULTS = (
    int,
    float,
    str,
    bytes,
    bool,
    tuple,
    list,
    dict,
    set,
    Counter,
    OrderedDict,
    deque,
    Decimal,
)
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in _DEFAULTS}


def _pairs(mapping: Any) -> list[list[Any]]:
    return [[key, value] for key, value in mapping.items()]


def _defaultdict_parts(mapping: Any) -> list[Any]:
    if mapping.default_factory not in _DEFAULTS:
        raise TypeError(f"state can hold a defaultdict only of {', '.join(_FACTORIES)}")
    return [mapping.default_factory.__name__, _pairs(mapping)]


# Each type has a function that makes plain data of it, and the inverse.
_FORMS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    bytearray: (bytes, bytearray),
    dict: (_pairs, dict),
    OrderedDict: (_pairs, OrderedDict),
    Counter: (_pairs, lambda pairs: Counter(dict(pairs))),
    defaultdict: (
        _defaultdict_parts,
        lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    ),
    deque: (lambda d: [list(d), d.maxlen], lambda parts: deque(*parts)),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    timedelta: (lambda d: d // MICROSECOND, lambda n: n * MICROSECOND),
    UUID: (str, UUID),
}
_LOADERS = {kind.__name__: load for kind, (_, load) in _FORMS.items()}


def save(value: Any) -> Any:
    """Returns the saved form of a value, ready for JSON."""
    kind = type(value)
    if kind in ATOMS:
        return value
    if kind is list:
        return [item if type(item) in ATOMS else save(item) for item in value]
    if kind is dict and TYPE not in value and all(type(k) in ATOMS for k in value):
        return map_to_wire((k, save(v)) for k, v in value.items())
    if kind in (bytes, Decimal) or kind is datetime and value.tzinfo is timezone.utc:
        return to_wire(value)
    if kind in _FORMS:
        return {TYPE: kind.__name__, VALUE: save(_FORMS[kind][0](value))}
    # NumPy's scalars creep into sums, and work the same as plain numbers.
    if getattr(value, "shape", None) == () and type(number := to_wire(value)) in ATOMS:
        return number
    return {VALUE: save(_content_of(value)), TYPE: _name_of(kind)}


def _content_of(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        if lost := getattr(value, "__dict__", {}).keys() - fields.keys():
            raise TypeError(
                f"{min(lost)} is no field of the dataclass {type(value).__name__}, "
                "so state would lose it; declare it with a type"
            )
        return fields
    raise TypeError(
        f"state cannot hold the {type(value).__name__} {value!r:.80}; "
        "use a dataclass, or plain data such as a list or a dict"
    )


def _name_of(kind: type) -> str:
    if "<locals>" in kind.__qualname__:
        raise TypeError(
            f"state cannot hold a {kind.__name__}, since a restore could not find "
            "that class; declare it outside any function"
        )
    return f"{kind.__module__}:{kind.__qualname__}"


def check_depth(saved: Any, room: int = MAX_DEPTH) -> None:
    """Refuses what the worker would. It is too slow to call for every value."""
    if isinstance(saved, (list, dict)):
        if room == 0:
            raise ValueError(f"state cannot nest deeper than {MAX_DEPTH} levels")
        for item in saved.values() if isinstance(saved, dict) else saved:
            check_depth(item, room - 1)


def load(saved: Any) -> Any:
    """Is the inverse of save, for a value that has come from JSON."""
    if type(saved) is list:
        return [item if type(item) in ATOMS else load(item) for item in saved]
    if type(saved) is not dict:
        return saved
    if TYPE not in saved:
        return {key: load(value) for key, value in saved.items()}
    name, content = saved[TYPE], load(saved[VALUE])
    if name in _LOADERS:
        return _LOADERS[name](content)
    return _load_instance(_find_class(name), content)


def _find_class(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    if not isinstance(found, type):
        raise TypeError(
            f"the checkpoint has a {path} of the module {module}, which the program "
            f"lacks; import that module, or give a renamed class its old name too"
        )
    return found


def _load_instance(kind: Any, content: Any) -> Any:
    if issubclass(kind, Enum):
        return kind(content)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        known = {name: v for name, v in content.items() if name in kind._fields}
        return kind(**known)
    # The constructor is not called, since __post_init__ would repeat its work.
    fields, instance = dataclasses.fields(kind), object.__new__(kind)
    for field in fields:
        if field.name in content:
            value = content[field.name]
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        else:
            raise TypeError(
                f"the checkpoint's {kind.__name__} has no field {field.name}; "
                "give the new field a default"
            )
        object.__setattr__(instance, field.name, value)
    return instance
