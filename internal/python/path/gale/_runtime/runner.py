"""What the runners of spouts and bolts share."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

from .. import _errors
from .._task import Task
from .._tuple import Source, Tuple
from .outbox import Outbox

Request = dict[str, Any]


class Inputs:
    """Makes the tuples of a request."""

    def __init__(self, task: Task) -> None:
        self._context = task._context
        self._sources: dict[tuple[int, str], Source] = {}

    def of(self, request: Request) -> Iterator[Tuple]:
        return chain.from_iterable(
            self.source_of(g).tuples(g) for g in request["inputs"]
        )

    def source_of(self, group: dict[str, Any]) -> Source:
        component, stream, task = group["comp"], group["stream"], group["task"]
        source = self._sources.get((task, stream))
        if source is None:
            fields = self._context["source->stream->fields"][component][stream]
            grouping = self._context["source->stream->grouping"][component][stream]
            source = Source(component, stream, task, fields, grouping)
            self._sources[task, stream] = source
        return source


class Runner:
    """Answers each request by its method on_COMMAND, which may return the result."""

    def __init__(self, task: Task, outbox: Outbox) -> None:
        self.task, self.outbox = task, outbox
        self.is_open = False
        self.streams = task._context["stream->outputfields"]
        # The test helper lets exceptions through, for pytest to show.
        self.catches: type[Exception] | tuple[()] = Exception

    def answer(self, request: Request) -> None:
        self.outbox.begin()
        try:
            result = self.dispatch(request)
            self.is_open = True
        except self.catches as error:
            result = {"error": _errors.describe(error, f"in {request['command']}")}
        if self.task._updates:
            result["metrics"] = self.task._take_metrics()
        self.outbox.finish(result)

    def message_of(self, actions: list[Any]) -> dict[str, Any]:
        """Returns the message with which a pipelined bolt finishes tuples."""
        metrics = {"metrics": self.task._take_metrics()}
        return {"command": "actions", "actions": actions, "params": metrics}

    def dispatch(self, request: Request) -> dict[str, Any]:
        return getattr(self, "on_" + request["command"])(request) or {}
