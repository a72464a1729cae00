"""Declares a graph of spouts and bolts."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Union

from ._collectors import DEFAULT, Collector
from ._components import (
    AsyncBolt,
    AsyncFunctionBolt,
    BatchBolt,
    Bolt,
    FunctionBolt,
    Spout,
)
from ._operator import Operator, Subscription
from ._time import duration_nanos
from ._tuple import Tuple
from .connectors._settings import BoltSettings, SpoutSettings

BoltCode = Union[
    Bolt,
    BatchBolt,
    AsyncBolt,
    BoltSettings,
    Callable[[Tuple, Collector], None],
    Callable[[Tuple, Collector], Awaitable[None]],
]


@dataclass(frozen=True)
class Stream:
    """A component's output. Its groupings say which tasks of a bolt get each tuple.

    Topology.spout and Topology.bolt return their default streams. Make one by hand only
    for a component that is declared later, as in a cycle.
    """

    component: str
    name: str = DEFAULT

    def stream(self, name: str) -> Stream:
        """Returns another stream of the same component, such as "dead" or "late"."""
        return Stream(self.component, name)

    def shuffle(self) -> Input:
        """Sends tuples to the tasks in turn, and skips the tasks that are behind."""
        return Input(self, "shuffle")

    def fields(self, field: str, *more: str) -> Input:
        """Sends tuples with equal values in these fields to one task. They are its key."""
        return Input(self, "fields", _names((field, *more)))

    def partial_key(self, field: str, *more: str) -> Input:
        """Splits each key between two tasks, which evens out hot keys. It rules out state."""
        return Input(self, "partial_key", _names((field, *more)))

    def all(self) -> Input:
        """Sends each tuple to every task."""
        return Input(self, "all")

    def global_(self) -> Input:
        """Sends all tuples to the task with the lowest id."""
        return Input(self, "global")

    def direct(self) -> Input:
        """Lets the sender choose the task, with the argument task of its emit."""
        return Input(self, "direct")

    def local_or_shuffle(self) -> Input:
        """Shuffles among the tasks in the sender's worker, if it has any."""
        return Input(self, "local_or_shuffle")


@dataclass(frozen=True)
class Input:
    """A bolt's subscription to a stream. The methods of Stream make one."""

    stream: Stream
    grouping: str
    fields: tuple[str, ...] = ()

    def _subscription(self) -> Subscription:
        return Subscription(self.stream.component, self.stream.name, self.fields)


@dataclass
class Declaration:
    id: str
    role: str
    code: Any
    inputs: Sequence[Input]
    streams: dict[str, tuple[str, ...]]
    parallelism: int
    config: dict[str, Any]


class Topology:
    """A graph of spouts and bolts.

    Each task runs the program again, so it must declare the same graph each time.

    Args:
        exactly_once: Makes the connectors' sinks commit each result exactly once.
        config: Keys of the configuration, such as "topology.workers". The flag -c
            overrides them.
    """

    def __init__(
        self, *, exactly_once: bool = False, config: Mapping[str, Any] | None = None
    ) -> None:
        self._config = dict(config or {})
        if exactly_once:
            self._config["gale.exactly.once"] = True
        self._components: dict[str, Declaration] = {}

    def spout(
        self,
        id: str,
        spout: Spout | SpoutSettings,
        *,
        emits: Sequence[str] = (),
        streams: Mapping[str, Sequence[str]] | None = None,
        parallelism: int = 1,
        watermarks: timedelta | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> Stream:
        """Adds a spout, and returns its default stream.

        Args:
            id: Names the spout in the UI and in checkpoints.
            spout: An instance of a Spout, or the settings of a connector.
            emits: The fields of the default stream. A connector declares its own.
            streams: The fields of other streams, by their names.
            parallelism: The number of tasks.
            watermarks: Makes the spout a source of event time, whose tuples may be so
                far out of order.
            config: Keys of the configuration for this spout alone.
        """
        if not isinstance(spout, (Spout, SpoutSettings)):
            raise TypeError(
                f"spout {id!r} must be an instance of a gale.Spout, as in Lines(), "
                f"or a connector's Spout, not {spout!r:.100}"
            )
        declared = _streams(emits, streams)
        keys = _config(config, watermarks)
        return self._add(
            Declaration(id, "spout", spout, (), declared, parallelism, keys)
        )

    def bolt(
        self,
        id: str,
        bolt: BoltCode,
        *inputs: Input,
        emits: Sequence[str] = (),
        streams: Mapping[str, Sequence[str]] | None = None,
        parallelism: int = 1,
        watermarks: timedelta | None = None,
        tick: timedelta | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> Stream:
        """Adds a bolt, and returns its default stream.

        The arguments that are not listed here are as for a spout.

        Args:
            bolt: An instance of a bolt, a function of a tuple and a collector, or the
                settings of a connector.
            inputs: The streams that it reads, each with a grouping.
            watermarks: Is for a bolt that finds the event time in its inputs.
            tick: The time between the calls of its tick, in whole seconds.
        """
        for source in inputs:
            if not isinstance(source, Input):
                raise TypeError(
                    f"an input of bolt {id!r} needs a grouping, as in lines.shuffle() "
                    f'or words.fields("word"), and is {source!r:.100}'
                )
        code, keys = as_bolt(bolt), _config(config, watermarks)
        if (watermarks is not None or tick is not None) and not isinstance(code, Bolt):
            raise ValueError(
                f"bolt {id!r}: only a gale.Bolt takes watermarks or a tick"
            )
        if isinstance(code, Operator):
            try:
                code._set_inputs([source._subscription() for source in inputs])
            except ValueError as error:
                raise ValueError(f"bolt {id!r}: {error}") from None
        if tick is not None:
            seconds, rest = divmod(duration_nanos(tick), 10**9)
            if rest or seconds < 1:
                raise ValueError(f"bolt {id!r}: a tick takes whole seconds; use Timers")
            keys["topology.tick.tuple.freq.secs"] = seconds
        declared = _streams(emits, streams)
        return self._add(
            Declaration(id, "bolt", code, inputs, declared, parallelism, keys)
        )

    def _add(self, component: Declaration) -> Stream:
        if not isinstance(component.id, str) or component.id in self._components:
            raise ValueError(
                f"each component needs an id of its own, unlike {component.id!r}"
            )
        if type(component.parallelism) is not int or component.parallelism < 1:
            raise ValueError(f"the parallelism of {component.id!r} must be 1 or more")
        _check_methods(component.code)
        self._components[component.id] = component
        return Stream(component.id)


def as_bolt(code: Any) -> Bolt | BatchBolt | AsyncBolt | BoltSettings:
    if isinstance(code, (Bolt, BatchBolt, AsyncBolt, BoltSettings)):
        return code
    if isinstance(code, type) or not callable(code):
        raise TypeError(
            "a bolt must be an instance of a gale.Bolt, as in Count(), a function, "
            f"or a connector's Sink or Lookup, not {code!r:.100}"
        )
    _check_function(code, inspect.iscoroutinefunction(code))
    return (
        AsyncFunctionBolt(code)
        if inspect.iscoroutinefunction(code)
        else FunctionBolt(code)
    )


_METHODS = "open close execute execute_batch tick flush next ack fail positions resume"


def _check_methods(code: Any) -> None:
    for name in _METHODS.split():
        if callable(method := getattr(code, name, None)):
            _check_function(method, isinstance(code, AsyncBolt))


def _check_function(function: Any, is_async: bool) -> None:
    """Refuses a function whose call would return without running its body."""
    name = getattr(function, "__qualname__", function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{name} must call out.emit, and not yield")
    if inspect.iscoroutinefunction(function) != is_async:
        raise TypeError(
            f"{name} must be async"
            if is_async
            else f"{name} may be async only in a gale.AsyncBolt"
        )


def _names(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        return (names,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"the name of a field must be a string, unlike in {names!r:.100}"
        )
    return tuple(names)


def _streams(
    emits: Sequence[str], streams: Mapping[str, Sequence[str]] | None
) -> dict[str, tuple[str, ...]]:
    declared = {DEFAULT: emits} if emits else {}
    return {
        name: _names(fields) for name, fields in {**declared, **(streams or {})}.items()
    }


def _config(
    config: Mapping[str, Any] | None, watermarks: timedelta | None
) -> dict[str, Any]:
    keys = dict(config or {})
    if watermarks is not None:
        keys["gale.event.time.delay.ms"] = duration_nanos(watermarks) // 10**6
    return keys
