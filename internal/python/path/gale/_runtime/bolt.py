"""Runs a Bolt, with its state and timers."""

from __future__ import annotations

import copy
from typing import Any

from .. import _errors
from .._collectors import MAX_ACTIONS, Collector
from .._components import Bolt
from .._operator import Operator
from .._saved import check_depth
from .._table import MISSING, Scope, Table
from .._task import Task
from .._time import FIRST
from .._tuple import Tuple
from .._windows import EventTime
from .._wire import hashable, to_wire
from .outbox import Outbox
from .runner import Inputs, Request, Runner


def declared_tables(owner: object) -> dict[str, Table]:
    """Returns the State and Timers among the attributes of an object and its classes."""
    attributes: dict[str, Any] = {}
    for holder in *reversed(type(owner).__mro__), owner:
        attributes.update(getattr(holder, "__dict__", {}))
    return {name: v for name, v in attributes.items() if isinstance(v, Table)}


def refuse_state(component: object) -> None:
    for name in declared_tables(component):
        raise TypeError(
            f"{type(component).__name__}.{name}: only a gale.Bolt has state and timers; "
            "put them in a Bolt before or after this component"
        )


class BoltRunner(Runner):
    def __init__(self, bolt: Bolt, task: Task, outbox: Outbox) -> None:
        super().__init__(task, outbox)
        self.bolt, self.scope, self.inputs = bolt, Scope(), Inputs(task)
        self.out = Collector(self.streams, outbox.actions, outbox.flush)
        self.out._add_fast_path(self.out.emit)
        outbox.on_overdue = self.out._fast_types.clear
        # This is the object whose attributes are the state.
        self.owner: object = bolt
        self.tables: dict[str, Table] = {}
        # An earlier process could not save the values of these keys.
        self._suspects = set(map(hashable, task._setup.get("unsavable") or ()))

    def dispatch(self, request: Request) -> dict[str, Any]:
        scope = self.scope
        if "now" in request:
            self.task._watermark = watermark = request["watermark"]
            scope.now = request["now"]
            scope.watermark = FIRST if watermark is None else watermark
            self.out._set_open(True)
        try:
            result = super().dispatch(request)
        finally:
            self.out._set_open(False)
            self.out._has_input, scope.input = False, None
        if scope.tables:
            self._check_attributes()
            scope.removed.clear()
            # Without checkpoints no save comes, and the deleted keys would pile up.
            if not self.task._setup["checkpoints"]:
                for table in scope.tables:
                    table._forget_changes()
            result["timers"] = self._timers()
            result["callback_succeeded"] = scope.callback_succeeded
            scope.callback_succeeded = False
        return result

    def _check_attributes(self) -> None:
        for name, table in self.tables.items():
            if getattr(self.owner, name, None) is not table:
                raise RuntimeError(
                    f"the attribute {name} was replaced, so checkpoints would miss it; "
                    f"change its keys, or call self.{name}.clear()"
                )

    def _timers(self) -> dict[str, dict[str, int]]:
        timers: dict[str, dict[str, int]] = {}
        for table in self.scope.tables:
            due = table._next_due()
            if (
                table._clock is not None
                and due is not None
                and table._latest is not None
            ):
                known = timers.setdefault(
                    table._clock, {"next": due, "latest": table._latest}
                )
                known["next"] = min(known["next"], due)
                known["latest"] = max(known["latest"], table._latest)
        return timers

    def on_open(self, request: Request) -> dict[str, Any]:
        self.bolt.open(self.task)
        for name, table in declared_tables(self.owner).items():
            if table._clock == EventTime._name and not request["watermarks"]:
                raise ValueError(
                    f"{name} goes by event time, but no watermarks reach the bolt; "
                    "pass watermarks= to the spout or bolt that sets the time"
                )
            if any(table is t for t in self.scope.tables):
                continue
            # The instances of a class must not share its state, as in a test.
            if name not in vars(self.owner):
                table = copy.copy(table)
                setattr(self.owner, name, table)
            table._attach(name, self.scope)
            self.tables[name] = table
        overrides_flush = type(self.bolt).flush is not Bolt.flush
        return {
            "states": [
                {"name": name, "clock": t._clock} for name, t in self.tables.items()
            ],
            "flush": overrides_flush or isinstance(self.bolt, Operator),
        }

    def on_execute(self, request: Request) -> None:
        self.out._has_input = True
        for group in request["inputs"]:
            if not self._execute_group(group):
                return

    def _execute_group(self, group: dict[str, Any]) -> bool:
        """Is the hot loop, and so makes its tuples itself. It reports whether to go on."""
        execute = self._execute_and_check if self._suspects else self.bolt.execute
        out, scope, outbox = self.out, self.scope, self.outbox
        actions, source = outbox.actions, self.inputs.source_of(group)
        kind, parts = source.parts(group)
        for values, key, nanos in parts:
            scope.input = tup = kind()
            tup._source = source
            tup.values = values
            tup.key = key
            tup._nanos = nanos
            scope.edited = False
            try:
                execute(tup, out)
            except self.catches as error:
                action = _errors.failure(error, f"for {tup!r}")
                actions += {**action, "edited": scope.edited}, None
                return False
            actions.append(None)
            if outbox.overdue:
                return False
        return True

    def _execute_and_check(self, tup: Tuple, out: Collector) -> None:
        """Fails the tuple that makes a value unsavable, so that it can become a dead letter."""
        self.bolt.execute(tup, out)
        for table in self.scope.tables:
            if (
                self.scope.edited
                and tup.key in self._suspects
                and tup.key in table._dirty
            ):
                check_depth(table._save_checked(tup.key, table._dirty[tup.key]))

    def on_tick(self, _: Request) -> None:
        self.bolt.tick(self.out)

    def on_flush(self, request: Request) -> None:
        if request["ended"] and isinstance(self.bolt, Operator):
            self.bolt._end(self.out)
        self.bolt.flush(self.out)

    def on_fire(self, request: Request) -> None:
        """Fires the timers of all tables in the order of their times."""
        tables = [t for t in self.scope.tables if t._clock == request["clock"]]
        while waiting := [(t._heap[0][0], i) for i, t in enumerate(tables) if t._heap]:
            due, index = min(waiting)
            if due > request["until"]:
                return
            tables[index]._fire_next(self.out)
            if self.outbox.overdue:
                return

    def on_load(self, request: Request) -> None:
        table = self.tables[request["state"]]
        for entry in request["entries"]:
            table._restore(*entry)

    def on_save(self, _: Request) -> dict[str, Any]:
        self.scope.unsavable = MISSING
        try:
            self._send_changes()
        except self.catches as error:
            if self.scope.unsavable is MISSING:
                raise
            return {"error": str(error), "unsavable": [to_wire(self.scope.unsavable)]}
        return {}

    def _send_changes(self) -> None:
        actions = self.outbox.actions
        for name, table in self.tables.items():
            actions.append(name)
            for change in table._take_changes():
                actions.append(change)
                if len(actions) >= MAX_ACTIONS:
                    self.outbox.flush()

    def close(self) -> None:
        self.bolt.close()
