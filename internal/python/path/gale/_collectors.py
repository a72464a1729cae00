"""Collectors check a component's emits, and turn them into actions for the worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import count
from typing import Any

from ._time import nanos_of
from ._tuple import Tuple
from ._wire import ATOMS, to_wire

DEFAULT = "default"
# This many actions are sent at once, so that backpressure reaches a long loop of emits.
MAX_ACTIONS = 4096
_MISSING: Any = object()


class _Emitter:
    def __init__(
        self,
        streams: Mapping[str, Sequence[str]],
        actions: list[Any],
        flush: Callable[[], None] | None = None,
    ) -> None:
        self._streams, self._actions = streams, actions
        self._flush = flush or (lambda: None)
        self._has_one_field = len(streams.get(DEFAULT, ())) == 1
        self._is_open = False
        # An emit whose values have these types takes the fast path. None does while the
        # set is empty, so the fast path needs no other check.
        self._fast_types: set[type] = set()

    def _set_open(self, is_open: bool) -> None:
        self._is_open = is_open
        if is_open:
            self._fast_types.update(ATOMS)
        else:
            self._fast_types.clear()

    def _add_fast_path(self, emit: Callable[..., None]) -> None:
        """Hides the method emit behind a shortcut for plain values on the default stream.

        The usual widths have a function each, which takes a third of the time.
        """
        fast, append = self._fast_types, self._actions.append
        width = len(self._streams.get(DEFAULT, ()))

        def emit_one(a: Any = _MISSING, /, *rest: Any, **options: Any) -> None:
            if type(a) in fast and not (rest or options):
                append((a,))
            else:
                emit(*(() if a is _MISSING else (a, *rest)), **options)

        def emit_two(
            a: Any = _MISSING, b: Any = _MISSING, /, *rest: Any, **options: Any
        ) -> None:
            if type(a) in fast and type(b) in fast and not (rest or options):
                append((a, b))
            else:
                emit(*(v for v in (a, b, *rest) if v is not _MISSING), **options)

        def emit_more(*values: Any, **options: Any) -> None:
            if (
                len(values) == width
                and not options
                and fast.issuperset(map(type, values))
            ):
                append(values)
            else:
                emit(*values, **options)

        self.__dict__["emit"] = (emit, emit_one, emit_two, emit_more)[min(width, 3)]

    def _append(self, action: Any) -> None:
        if not self._is_open:
            raise RuntimeError(
                "a collector was used after the call that got it had returned; "
                "to wait for other work, make the bolt an AsyncBolt"
            )
        self._actions.append(action)
        if len(self._actions) >= MAX_ACTIONS:
            self._flush()

    def _emit_action(
        self,
        values: Sequence[Any],
        stream: str,
        time: datetime | None,
        task: int | None,
    ) -> dict[str, Any]:
        fields = self._streams.get(stream)
        if fields is None:
            raise ValueError(
                f"the stream {stream!r} is not declared; "
                "give the component's fields with emits= or streams="
            )
        if len(fields) != len(values):
            raise ValueError(
                f"the stream {stream!r} has the fields {list(fields)}, but the emit has "
                f"{len(values)} values: {tuple(values)!r:.300}"
            )
        action: dict[str, Any] = {"do": "emit", "tuple": to_wire(values)}
        if stream != DEFAULT:
            action["stream"] = stream
        if time is not None:
            action["time"] = nanos_of(time)
        if task is not None:
            action["task"] = int(task)
        return action


class Collector(_Emitter):
    """Takes a bolt's emits. It is valid until the method that got it returns."""

    # These say that there is a current input, and that emits may set their time.
    _has_input = False
    _sets_time = True
    # The emits of a timer or a window in event time have this time.
    _due: int | None = None

    def emit(
        self,
        *values: Any,
        stream: str = DEFAULT,
        time: datetime | None = None,
        task: int | None = None,
    ) -> None:
        """Sends a tuple, which is anchored to the current input.

        It waits while its receivers are behind, which is how backpressure works.

        Args:
            values: One value for each of the stream's fields.
            stream: A stream that the bolt has declared.
            time: The tuple's event time, in place of the input's.
            task: The task that gets the tuple, on a direct stream.
        """
        if time is not None and not self._sets_time:
            raise ValueError(
                "an async or batch bolt cannot set event time; do that in a Bolt before it"
            )
        action = self._emit_action(values, stream, time, task)
        if self._due is not None:
            action["due"] = self._due
        self._append(_shorten(action))

    def emit_each(self, values: Iterable[Any]) -> None:
        """Sends a tuple for each value, on a default stream that has one field.

        It does what a loop of emits would, and is much faster.
        """
        is_short_list = type(values) is list and 0 < len(values) <= MAX_ACTIONS
        if (
            is_short_list
            and self._has_one_field
            and self._fast_types
            and _are_atoms(values)
        ):
            self._actions.append(list(values))
        elif isinstance(values, (str, bytes)):
            raise TypeError(f"emit_each takes a list of values, and not {values!r:.80}")
        else:
            for value in values:
                self.emit(value)

    def reject(self, reason: object) -> None:
        """Stores the current input as a dead letter. Use it if no retry can help."""
        if not self._has_input:
            raise RuntimeError("only execute has an input to reject")
        self._append({"do": "reject", "error": str(reason) or repr(reason)})

    def _set_due(self, due: int | None) -> None:
        self._due = due
        self._set_open(True)
        if due is not None:
            self._fast_types.clear()

    @classmethod
    def _for_one_input(cls, streams: Mapping[str, Sequence[str]]) -> Collector:
        out = cls(streams, [])
        out._has_input, out._sets_time = True, False
        out._set_open(True)
        return out


class BatchCollector:
    """Takes the emits of a BatchBolt. Each emit belongs to one tuple of the batch."""

    def __init__(self, streams: Mapping[str, Sequence[str]], batch: list[Tuple]):
        self._out = Collector._for_one_input(streams)
        self._actions: dict[Tuple, list[Any]] = {tup: [] for tup in batch}

    def emit(
        self,
        anchor: Tuple,
        *values: Any,
        stream: str = DEFAULT,
        task: int | None = None,
    ) -> None:
        """Sends a tuple that is anchored to an input, and has its event time."""
        self._select(anchor).emit(*values, stream=stream, task=task)

    def reject(self, tup: Tuple, reason: object) -> None:
        """Stores an input as a dead letter."""
        self._select(tup).reject(reason)

    def _select(self, tup: Tuple) -> Collector:
        if not isinstance(tup, Tuple) or tup not in self._actions:
            raise ValueError(
                f"the first argument must be a tuple of the batch, not {tup!r:.200}"
            )
        self._out._actions = self._actions[tup]
        return self._out


class SpoutCollector(_Emitter):
    """Takes a spout's emits. It is valid until the method that got it returns."""

    def __init__(
        self,
        streams: Mapping[str, Sequence[str]],
        actions: list[Any],
        flush: Callable[[], None],
    ) -> None:
        super().__init__(streams, actions, flush)
        # The worker tracks numbers, so an id may be any object and comes back as it is.
        self._ids: dict[int, Any] = {}
        self._numbers = count(1)

    def emit(
        self,
        *values: Any,
        id: Any = None,
        stream: str = DEFAULT,
        time: datetime | None = None,
        task: int | None = None,
    ) -> None:
        """Sends a tuple.

        Args:
            values: One value for each of the stream's fields.
            id: Tracks the tuple. The spout's ack or fail later gets this id.
            stream: A stream that the spout has declared.
            time: The tuple's event time.
            task: The task that gets the tuple, on a direct stream.
        """
        self._track(self._emit_action(values, stream, time, task), id)

    def reject(
        self, position: str, record: Any, reason: object, id: Any = None
    ) -> None:
        """Stores a record that the spout cannot emit as a dead letter.

        position says where the record is in the source. If there is an id, the spout's
        ack gets it once the record is stored.
        """
        action = {"do": "reject", "position": str(position), "record": to_wire(record)}
        self._track({**action, "error": str(reason) or repr(reason)}, id)

    def set_reached(self, time: datetime | None) -> None:
        """Says that all of the task's partitions have been read up to this event time.

        From the first call on, the watermark follows this and not the emits. Pass None
        while one of the partitions has not begun.
        """
        self._append({"do": "reached", "time": time and nanos_of(time)})

    def report_partitions(self, partitions: Mapping[str, tuple[int, int]]) -> None:
        """Reports each partition's processed position and its end, which show the lag.

        A task that reports none is idle, and does not hold the watermark back.
        """
        reported = [
            {"name": str(name), "done": int(done), "end": int(end)}
            for name, (done, end) in partitions.items()
        ]
        self._append({"do": "partitions", "partitions": reported})

    def _track(self, action: dict[str, Any], id: Any) -> None:
        if id is not None:
            action["id"] = next(self._numbers)
            self._ids[action["id"]] = id
        self._append(_shorten(action))


def _shorten(action: dict[str, Any]) -> Any:
    """Returns an emit with nothing but its values as their list."""
    is_plain = action["do"] == "emit" and len(action) == 2 and action["tuple"]
    return action["tuple"] if is_plain else action


def _are_atoms(values: Any) -> bool:
    if type(values[0]) is not str:
        return ATOMS.issuperset(map(type, values))
    # Joining them is the quickest check that all are strings.
    try:
        "".join(values)
    except TypeError:
        return False
    return True
