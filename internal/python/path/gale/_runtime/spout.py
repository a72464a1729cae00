"""Runs a Spout."""

from __future__ import annotations

from typing import Any, cast

from .. import _saved
from .._collectors import SpoutCollector
from .._components import EndOfInput, ReplayableSpout, Spout
from .._task import Task
from .bolt import refuse_state
from .outbox import Outbox
from .runner import Request, Runner

_EMITTING = frozenset(("next", "outcomes", "activate", "deactivate"))


class SpoutRunner(Runner):
    def __init__(self, spout: Spout, task: Task, outbox: Outbox) -> None:
        super().__init__(task, outbox)
        self.spout = spout
        # The worker asks for positions only if the spout is replayable.
        self.replayable = cast(ReplayableSpout, spout)
        self.out = SpoutCollector(self.streams, outbox.actions, outbox.flush)
        self.out._add_fast_path(self.out.emit)
        outbox.on_overdue = self.out._fast_types.clear

    def dispatch(self, request: Request) -> dict[str, Any]:
        self.out._set_open(request["command"] in _EMITTING)
        try:
            return super().dispatch(request)
        finally:
            self.out._set_open(False)

    def on_open(self, _: Request) -> None:
        self.spout.open(self.task)
        refuse_state(self.spout)

    def on_next(self, request: Request) -> dict[str, Any]:
        next, out, outbox = self.spout.next, self.out, self.outbox
        actions, before, limit = outbox.actions, -1, request["limit"]
        try:
            while before < len(actions) < limit and not outbox.overdue:
                before = len(actions)
                next(out)
        except EndOfInput:
            return {"ended": True}
        return {}

    def on_outcomes(self, request: Request) -> None:
        for number in request["ids"]:
            method = self.spout.ack if number > 0 else self.spout.fail
            method(self.out._ids.pop(abs(number)), self.out)

    def on_activate(self, _: Request) -> None:
        self.spout.activate(self.out)

    def on_deactivate(self, _: Request) -> None:
        self.spout.deactivate(self.out)

    def on_positions(self, _: Request) -> dict[str, Any]:
        positions = self.replayable.positions()
        if not isinstance(positions, dict) or not all(
            type(n) is str for n in positions
        ):
            raise TypeError(
                f"positions must return a dict with strings as keys, not {positions!r:.100}"
            )
        return {
            "positions": [
                {"name": n, "value": _saved.save(v)} for n, v in positions.items()
            ]
        }

    def on_resume(self, request: Request) -> None:
        self.replayable.resume(_positions_of(request))

    def on_checkpointed(self, request: Request) -> None:
        self.replayable.checkpointed(_positions_of(request))

    def close(self) -> None:
        self.spout.close()


def _positions_of(request: Request) -> dict[str, Any]:
    return {p["name"]: _saved.load(p["value"]) for p in request["positions"]}
