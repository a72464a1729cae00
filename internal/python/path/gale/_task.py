"""The context of one instance of a spout or bolt."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from ._time import time_of

MAX_METRICS = 1000


class Metric:
    """A counter or a gauge, which is reported with the task's statistics."""

    def __init__(self, name: str, task: Task) -> None:
        self._name, self._task = name, task

    def add(self, delta: float = 1) -> None:
        """Changes the metric by delta."""
        with self._task._lock:
            updates = self._task._updates
            update = updates.setdefault(self._name, {"name": self._name, "add": 0.0})
            update["add"] += float(delta)

    def set(self, value: float) -> None:
        """Replaces the metric's value."""
        with self._task._lock:
            update = {"name": self._name, "set": float(value), "add": 0.0}
            self._task._updates[self._name] = update


class Task:
    """What a spout or bolt knows of its place in the topology. Its open gets one.

    Attributes:
        id: The task's number in the topology.
        component: The id of its spout or bolt.
        index: Its place among the tasks of that component, from 0.
        count: The number of those tasks.
        config: The topology's configuration, with the component's own on top.
        topology_id: An id that is new with each submit.
    """

    def __init__(self, setup: dict[str, Any], send: Callable[[dict[str, Any]], None]):
        self._setup, self._send = setup, send
        self._context: dict[str, Any] = setup["context"]
        self._watermark: int | None = None
        self._lock = threading.Lock()
        self._updates: dict[str, dict[str, Any]] = {}
        self._metrics: dict[str, Metric] = {}
        self.id: int = self._context["taskid"]
        self.component: str = self._context["componentid"]
        self.index = self.tasks(self.component).index(self.id)
        self.count = len(self.tasks(self.component))
        self.config: Mapping[str, Any] = setup["conf"]
        self.topology_id: str = setup["topology_id"]

    def tasks(self, component: str) -> list[int]:
        """Returns the task ids of any component, in rising order."""
        components = self._context["task->component"]
        return sorted(int(task) for task, id in components.items() if id == component)

    @property
    def watermark(self) -> datetime | None:
        """How far event time has come at a Bolt, or None before the first watermark."""
        return None if self._watermark is None else time_of(self._watermark)

    def metric(self, name: str) -> Metric:
        """Returns the task's metric of this name, which is 0 at first."""
        if name not in self._metrics:
            if len(self._metrics) >= MAX_METRICS:
                raise ValueError(
                    f"a task has at most {MAX_METRICS} metrics; do not make names from data"
                )
            self._metrics[name] = Metric(str(name), self)
            self._metrics[name].add(0)
        return self._metrics[name]

    def report_error(self, message: object) -> None:
        """Shows a message among the topology's errors. The task runs on."""
        self._send({"command": "error", "msg": str(message)})

    def _take_metrics(self) -> list[dict[str, Any]]:
        with self._lock:
            updates, self._updates = self._updates, {}
        return list(updates.values())
