"""Runs a pystorm bolt that has taken up gale.State, as if it were a gale.Bolt."""

from __future__ import annotations

from typing import Any

from .._collectors import DEFAULT, Collector
from .._components import Bolt
from .._task import Task
from .._tuple import Tuple
from .bolt import BoltRunner, declared_tables
from .channel import Channel
from .outbox import Outbox
from .serve import connect, run

_NO_DEFERRAL = (
    "a bolt with gale.shell.managed must ack or fail each tuple within process, "
    "so that its state matches its acks; keep what it needs later in gale.State"
)


class TupleFailed(Exception):
    """Stands for a call of the bolt's fail."""


def serve(pystorm: Any, component: Any) -> None:
    # Its integers must go on reaching the tasks that those of other pystorm bolts reach.
    channel, task = connect(narrow_integers=True)
    adapter = _Adapter(pystorm, component, channel)
    runner = BoltRunner(adapter, task, Outbox(channel.send))
    runner.owner, adapter.out = component, runner.out
    run(runner, channel)


class _Adapter(Bolt):
    """Also stands in for the component's serializer, and so gets all of its messages."""

    out: Collector
    output_stream = None

    def __init__(self, pystorm: Any, component: Any, channel: Channel) -> None:
        self._pystorm, self._component, self._channel = pystorm, component, channel
        # The real serializer would close the standard streams when it is collected.
        self._serializer, component.serializer = component.serializer, self
        self._id = 0
        self._outcome: str | None = None

    def open(self, task: Task) -> None:
        self._task, component = task, self._component
        if not isinstance(component, self._pystorm.Bolt):
            raise TypeError("gale.shell.managed is for bolts; unset it on this spout")
        if isinstance(component, self._pystorm.BatchingBolt):
            raise TypeError(_NO_DEFERRAL)
        component._setup_component(dict(task.config), task._context)
        component.initialize(dict(task.config), task._context)
        if not declared_tables(component):
            raise TypeError(
                "the bolt has gale.shell.managed, but no gale.State as an attribute; "
                "if it needs none, set gale.shell.stateless in place of that key"
            )

    def execute(self, tup: Tuple, out: Collector) -> None:
        named = self._component._source_tuple_types[tup.component][tup.stream]
        self._call(
            self._component.process, tup.component, tup.stream, tup.task, named(*tup)
        )
        if self._outcome == "fail":
            raise TupleFailed("the bolt has failed the tuple")
        if self._outcome is None and not self._component.auto_ack:
            raise RuntimeError(_NO_DEFERRAL)

    def tick(self, out: Collector) -> None:
        seconds = self._task.config["topology.tick.tuple.freq.secs"]
        self._call(self._component.process_tick, "__system", "__tick", -1, (seconds,))

    def _call(self, method: Any, *fields: Any) -> None:
        self._id += 1
        tup = self._pystorm.Tuple(str(self._id), *fields)
        self._component._current_tups, self._outcome = [tup], None
        method(tup)

    def send_message(self, message: dict[str, Any]) -> None:
        command = message["command"]
        if command == "emit":
            stream = message.get("stream", DEFAULT)
            self.out.emit(*message["tuple"], stream=stream, task=message.get("task"))
        elif command in ("ack", "fail"):
            if message["id"] != str(self._id):
                raise RuntimeError(_NO_DEFERRAL)
            self._outcome = self._outcome or command
        elif command != "sync":
            self._channel.send(message)

    def read_message(self) -> None:
        raise RuntimeError(
            "a bolt with gale.shell.managed cannot emit with need_task_ids"
        )
