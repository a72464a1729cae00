"""The base classes of the connectors' settings."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar

from .._time import duration_nanos, nanos_of, time_of


class Settings:
    """Keeps the settings that were given, by their names in YAML."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._settings = {
            name.rstrip("_"): _plain(value)
            for name, value in arguments.items()
            if value is not None and name not in ("self", "__class__")
        }


class SpoutSettings(Settings):
    """A connector's spout, for Topology.spout."""

    _connector: ClassVar[str]


class BoltSettings(Settings):
    """A connector's sink or lookup, for Topology.bolt."""

    _connector: ClassVar[str]


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return value._settings
    if isinstance(value, timedelta):
        return f"{duration_nanos(value)}ns"
    if isinstance(value, datetime):
        return time_of(nanos_of(value)).isoformat()
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    return value
