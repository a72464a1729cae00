"""Writes out a topology for gale submit, in the form in which gale stores it."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from ._components import AsyncBolt, BatchBolt, Bolt, ReplayableSpout
from ._imports import imported_files
from ._operator import Operator
from ._runtime.bolt import declared_tables, refuse_state
from ._topology import Declaration, Topology
from ._windows import EventTime, Windows
from .connectors._settings import BoltSettings, SpoutSettings


def write_description(topology: Topology, file: str) -> None:
    components = topology._components.values()
    for c in components:
        has_tick = isinstance(c.code, Bolt) and type(c.code).tick is not Bolt.tick
        if has_tick and "topology.tick.tuple.freq.secs" not in {
            **topology._config,
            **c.config,
        }:
            print(
                f"warning: bolt {c.id!r} has a tick, but was added without tick=",
                file=sys.stderr,
            )
    description = {
        "topology": {"components": list(map(_encode, components))},
        "conf": topology._config,
        "event_time": [c.id for c in components if _uses_event_time(c.code)],
        "files": imported_files(Path(sys.modules["__main__"].__file__ or "").resolve()),
    }
    Path(file).write_text(json.dumps(description, allow_nan=False, default=_refuse))


def _refuse(value: object) -> None:
    raise TypeError(f"a setting cannot be {value!r:.100}; use what JSON can hold")


def _encode(component: Declaration) -> dict[str, Any]:
    code, config = component.code, dict(component.config)
    if isinstance(code, (SpoutSettings, BoltSettings)):
        shell = {"command": "gale-connector", "script": code._connector}
        config["gale.connector"] = code._settings
    else:
        # The gale command fills in the script.
        shell = {"command": "python3", "script": ""}
        config.update(_traits(code))
    return {
        "id": component.id,
        "kind": component.role,
        "shell": shell,
        "parallelism": component.parallelism,
        "streams": [{"id": id, "fields": f} for id, f in component.streams.items()],
        "inputs": [
            {
                "component": source.stream.component,
                "stream": source.stream.name,
                "grouping": {"kind": source.grouping, "fields": source.fields},
            }
            for source in component.inputs
        ],
        "conf": config,
    }


def _traits(code: object) -> dict[str, Any]:
    """Returns the keys by which gale knows what a component can do."""
    keys: dict[str, Any] = {"gale.shell.managed": True}
    if not isinstance(code, Bolt):
        refuse_state(code)
    if isinstance(code, ReplayableSpout):
        keys["gale.spout.replays"] = True
    elif isinstance(code, Operator) and code._rule is not None:
        keys.update(_window_traits(code._rule))
    elif isinstance(code, AsyncBolt):
        keys["gale.shell.max.in.flight"] = _positive(code, "concurrency")
    elif isinstance(code, BatchBolt):
        # The next batch arrives while the child works on one.
        keys["gale.shell.max.in.flight"] = 2 * _positive(code, "batch_size")
    return keys


def _positive(code: object, name: str) -> int:
    number = getattr(code, name)
    if type(number) is not int or not 1 <= number <= 100_000:
        raise ValueError(
            f"the {name} of {type(code).__name__} must be from 1 to 100,000"
        )
    return number


def _window_traits(windows: Windows) -> dict[str, int]:
    """Tells gale replay how far the windows reach."""
    if windows._clock != EventTime._name or windows._slide is None:
        return {}
    milli, size = 10**6, windows._size
    keys = {
        "gale.window.size.ms": -(-size // milli),
        "gale.window.lateness.ms": -(-windows._lateness // milli),
    }
    if windows._slide == size and size % milli == windows._offset % milli == 0:
        keys["gale.window.offset.ms"] = windows._offset % size // milli
    return keys


def _uses_event_time(code: object) -> bool:
    return any(t._clock == EventTime._name for t in declared_tables(code).values())
