"""Runs one spout or bolt in the test's own process, with no gale command.

    def test_count():
        count = BoltHarness(Count(), fields=["word"], key=["word"], emits=["word", "n"])
        assert count.execute("wind") == [("wind", 1)]
        count.restart(Count())
        assert count.execute("wind") == [("wind", 2)]

Values pass through the same encoding as in a topology, and an exception reaches the test.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from ._collectors import DEFAULT
from ._components import AsyncBolt, BatchBolt, ReplayableSpout, Spout
from ._operator import Operator, Subscription
from ._runtime.outbox import Outbox
from ._runtime.serve import runner_for
from ._task import Task
from ._time import duration_nanos, nanos_of, time_of
from ._topology import BoltCode, _names, _streams, as_bolt
from ._wire import decode, encode, hashable, to_wire

__all__ = ["BoltHarness", "CallbackError", "Emitted", "SpoutHarness"]


class Emitted(tuple[Any, ...]):
    """An emitted tuple, which equals a plain tuple of its values."""

    stream: str
    time: datetime | None
    #: A spout's id for the tuple, or None.
    id: Any


class CallbackError(Exception):
    """A timer or a window has raised an exception. The message has its traceback."""


class _Harness:
    """Plays the worker's part.

    Attributes:
        rejected: The reason of each dead letter so far.
        errors: The messages that were passed to Task.report_error.
        metrics: The value of each metric.
    """

    def __init__(
        self, code: Any, context: dict[str, Any], config: Mapping[str, Any] | None
    ):
        self._setup = {
            "command": "open",
            "conf": dict(config or {}),
            "context": {
                "taskid": 1,
                "componentid": "test",
                "task->component": {"1": "test"},
                **context,
            },
            "topology_id": "test",
            "checkpoints": True,
            "watermarks": True,
            "read_streams": list(context["stream->outputfields"]),
        }
        self.rejected: list[str] = []
        self.errors: list[str] = []
        self.metrics: dict[str, float] = {}
        self._actions: list[Any] = []
        self._result: dict[str, Any] = {}
        self._open(code)

    def _open(self, code: Any) -> None:
        self._task = Task(self._setup, self._receive)
        self._runner = runner_for(code, self._task, Outbox(self._receive))
        self._runner.catches = ()
        self._request(self._setup)

    def _receive(self, message: dict[str, Any]) -> None:
        message = decode(encode(message))
        self._actions += message.get("actions", ())
        self._result = message.get("params", self._result)
        if message["command"] == "error":
            self.errors.append(message["msg"])
        for update in message.get("params", {}).get("metrics", ()):
            before = update.get("set", self.metrics.get(update["name"], 0))
            self.metrics[update["name"]] = before + update["add"]

    def _request(self, request: dict[str, Any]) -> list[Any]:
        self._actions = []
        self._runner.outbox.actions.clear()
        self._runner.answer(decode(encode(to_wire(request))))
        return self._actions

    def _emits(self, actions: list[Any], inherited: int | None = None) -> list[Emitted]:
        emits = []
        for action in self._one_by_one(actions):
            fields = {"do": "emit", "tuple": action} if type(action) is list else action
            if type(fields) is not dict:
                continue
            if fields["do"] == "callback":
                raise CallbackError(f"{fields['name']}: {fields['error']}")
            if fields["do"] == "reject":
                self.rejected.append(fields["error"])
            elif fields["do"] == "emit":
                emitted = Emitted(fields["tuple"])
                nanos = fields.get("time", fields.get("due", inherited))
                emitted.stream = fields.get("stream", DEFAULT)
                emitted.time = None if nanos is None else time_of(nanos)
                emitted.id = (
                    self._runner.out._ids[fields["id"]] if "id" in fields else None
                )
                emits.append(emitted)
        return emits

    def _one_by_one(self, actions: list[Any]) -> Iterator[Any]:
        """Splits the lists that have the values of several tuples."""
        for action in actions:
            if type(action) is list and len(self._runner.streams[DEFAULT]) == 1:
                yield from ([value] for value in action)
            else:
                yield action

    def close(self) -> None:
        """Calls the component's close."""
        self._runner.close()


class BoltHarness(_Harness):
    """Drives any bolt. Each method returns what the bolt has emitted meanwhile.

    Args:
        bolt: An instance of a bolt, or a function.
        fields: The fields of its input. For several inputs, pass the fields of each by
            the id of its component.
        key: The fields by which its inputs are grouped, or those of each by its id.
        emits: The fields of its default stream.
        streams: The fields of its other streams.
        config: The topology's configuration.

    Attributes:
        now: The processing time, which starts at the present, and then only advance changes.
    """

    def __init__(
        self,
        bolt: BoltCode,
        *,
        fields: Sequence[str] | Mapping[str, Sequence[str]],
        key: Sequence[str] | Mapping[str, Sequence[str]] = (),
        emits: Sequence[str] = (),
        streams: Mapping[str, Sequence[str]] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        inputs = fields if isinstance(fields, Mapping) else {"input": fields}
        self._fields = {source: _names(names) for source, names in inputs.items()}
        keys = key if isinstance(key, Mapping) else dict.fromkeys(inputs, key)
        self._inputs = [Subscription(s, DEFAULT, _names(keys[s])) for s in inputs]
        self.now = datetime.now(timezone.utc)
        self._watermark: int | None = None
        self._saved: dict[str, dict[str, list[Any]]] = {}
        context = {
            "stream->outputfields": _streams(emits, streams),
            "source->stream->fields": {
                s: {DEFAULT: f} for s, f in self._fields.items()
            },
            "source->stream->grouping": {
                s.component: {DEFAULT: {"fields": s.fields}} for s in self._inputs
            },
        }
        super().__init__(as_bolt(bolt), context, config)

    def _open(self, code: Any) -> None:
        if isinstance(code, Operator):
            code._set_inputs(self._inputs)
        super()._open(code)

    def execute(
        self, *values: Any, time: datetime | None = None, component: str | None = None
    ) -> list[Emitted]:
        """Gives the bolt one tuple. component names its source, if there are several."""
        return self.execute_all([values], time=time, component=component)

    def execute_all(
        self,
        tuples: Sequence[Sequence[Any]],
        *,
        time: datetime | None = None,
        component: str | None = None,
    ) -> list[Emitted]:
        """Gives the bolt several tuples, which a BatchBolt gets as one batch."""
        sources = list(self._fields)
        if component not in sources and (component or len(sources) > 1):
            raise ValueError(f"pass component= with one of {sources}")
        component = component or sources[0]
        if any(len(values) != len(self._fields[component]) for values in tuples):
            raise ValueError(
                f"each tuple needs a value for each of {self._fields[component]}"
            )
        nanos = None if time is None else nanos_of(time)
        group = {
            "comp": component,
            "stream": DEFAULT,
            "task": 2 + sources.index(component),
        }
        values, count = [value for tup in tuples for value in tup], len(tuples)
        inputs = [
            {
                **group,
                "values": values,
                "count": count,
                "nested": True,
                "times": [nanos] * count,
            }
        ]
        if isinstance(self._runner.bolt, (AsyncBolt, BatchBolt)):
            return self._emits(self._execute_pipelined(inputs), nanos)
        return self._emits(self._call("execute", inputs=inputs), nanos)

    def _execute_pipelined(self, inputs: list[Any]) -> list[Any]:
        runner, self._actions = self._runner, []
        text = encode(to_wire({"first": 1, "inputs": inputs}))
        if isinstance(runner.bolt, BatchBolt):
            answers = list(runner.execute(runner.inputs_of(text)))
        else:
            calls = map(runner.execute, runner.inputs.of(decode(text)))
            answers = list(map(runner.loop.run_until_complete, calls))
        for actions in answers:
            self._receive(runner.message_of(actions))
        return self._actions

    def _call(self, command: str, **params: Any) -> list[Any]:
        times = {"now": nanos_of(self.now), "watermark": self._watermark}
        actions = self._request({"command": command, **times, **params})
        self._checkpoint()
        return actions

    def _checkpoint(self) -> None:
        """Follows every call, so that a value which state cannot hold fails the test."""
        result, entries = self._result, {}
        for change in self._request({"command": "save"}):
            if isinstance(change, str):
                entries = self._saved.setdefault(change, {})
            elif len(change) < 3:
                del entries[repr([*change, 0][:2])]
            else:
                entries[repr([change[0], [*change, 0][3]])] = change
        self._result = result

    def _fire(self, clock: str, until: int | None) -> list[Emitted]:
        timers = self._result.get("timers", {}).get(clock)
        if timers is None:
            return []
        until = timers["latest"] if until is None else until
        return self._emits(self._call("fire", clock=clock, until=until))

    def advance(self, duration: timedelta) -> list[Emitted]:
        """Moves processing time forward, which fires timers and closes windows."""
        self.now = time_of(nanos_of(self.now) + duration_nanos(duration))
        return self._fire("processing", nanos_of(self.now))

    def watermark(self, time: datetime) -> list[Emitted]:
        """Moves event time forward to this time, likewise."""
        self._watermark = max(nanos_of(time), self._watermark or nanos_of(time))
        return self._fire("event", self._watermark)

    def tick(self) -> list[Emitted]:
        """Calls the bolt's tick."""
        return self._emits(self._call("tick"))

    def end(self) -> list[Emitted]:
        """Ends the input, which fires the event-time timers and closes all windows."""
        return self._fire("event", None) + self._emits(self._call("flush", ended=True))

    def state(self, name: str) -> dict[Any, Any]:
        """Returns what a checkpoint would have of the State with this attribute name."""
        entries = self._saved.get(name, {}).values()
        table = self._runner.tables[name]
        return {hashable(key): table._load(value) for key, value, *_ in entries}

    def restart(self, bolt: BoltCode) -> None:
        """Goes on with a new instance and the saved state, as after a kill or an update."""
        self._open(as_bolt(bolt))
        for name, entries in self._saved.items():
            self._request(
                {"command": "load", "state": name, "entries": list(entries.values())}
            )


class SpoutHarness(_Harness):
    """Drives a spout. Each method returns what the spout has emitted meanwhile.

    Its arguments are as for a BoltHarness.

    Attributes:
        ended: Whether the spout has raised EndOfInput.
    """

    def __init__(
        self,
        spout: Spout,
        *,
        emits: Sequence[str] = (),
        streams: Mapping[str, Sequence[str]] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.ended = False
        self._positions: list[Any] = []
        super().__init__(
            spout, {"stream->outputfields": _streams(emits, streams)}, config
        )

    def _open(self, code: Any) -> None:
        super()._open(code)
        if isinstance(code, ReplayableSpout):
            self._request({"command": "resume", "positions": self._positions})
        self._early = self._emits(self._request({"command": "activate"}))

    def next(self) -> list[Emitted]:
        """Calls the spout's next once."""
        early, self._early = self._early, []
        emits = self._emits(self._request({"command": "next", "limit": 1}))
        self.ended = self._result.get("ended", False)
        return early + emits

    def ack(self, id: Any) -> list[Emitted]:
        """Acks the tuple that has this id."""
        return self._emits(
            self._request({"command": "outcomes", "ids": [self._number(id)]})
        )

    def fail(self, id: Any) -> list[Emitted]:
        """Fails the tuple that has this id."""
        return self._emits(
            self._request({"command": "outcomes", "ids": [-self._number(id)]})
        )

    def _number(self, id: Any) -> int:
        for number, pending in self._runner.out._ids.items():
            if pending == id:
                return int(number)
        raise ValueError(f"no pending tuple has the id {id!r}")

    def restart(self, spout: Spout) -> None:
        """Goes on with a new instance, which resumes from this one's positions."""
        if isinstance(self._runner.spout, ReplayableSpout):
            self._request({"command": "positions"})
            self._positions = self._result["positions"]
        self.ended = False
        self._open(spout)
