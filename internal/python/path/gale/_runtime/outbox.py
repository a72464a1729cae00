"""Collects the answer to a request."""

from __future__ import annotations

import _thread
import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

CHECK_SECONDS = 0.01


class Outbox:
    """Has the actions that are yet to be sent. The task's thread only appends to them."""

    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self.actions: list[Any] = []
        # This tells a loop over tuples or timers that the worker has waited long enough.
        self.overdue = False
        # This makes emits take the slow path, on which they wait if too many are unsent.
        self.on_overdue: Callable[[], None] = lambda: None
        self._send = send
        self._lock = threading.Lock()
        self._requests = 0
        self._answering = False
        self._busy = threading.Event()

    def begin(self) -> None:
        self._requests += 1
        self._answering, self.overdue = True, False
        if not self._busy.is_set():
            self._busy.set()

    def flush(self) -> None:
        with self._lock:
            if actions := self._take():
                self._send({"command": "actions", "actions": actions})

    def finish(self, result: dict[str, Any]) -> None:
        with self._lock:
            self._answering = False
            self._send({"command": "result", "actions": self._take(), "params": result})

    def _take(self) -> list[Any]:
        taken = self.actions[:]
        del self.actions[: len(taken)]
        # A number stands for that many ends of inputs, which is all that most bolts at the end of a graph send.
        is_silent = taken and taken[0] is None and taken.count(None) == len(taken)
        return [len(taken)] if is_silent else taken

    def watch(self, while_busy: Callable[[], None]) -> None:
        """Starts a thread that sends the actions while user code runs, since that may block."""
        # A thread that the module threading knows would change how pystorm exits.
        _thread.start_new_thread(self._watch, (while_busy,))

    def _watch(self, while_busy: Callable[[], None]) -> None:
        while self._busy.wait():
            before = self._requests
            time.sleep(CHECK_SECONDS)
            while_busy()
            if self._requests != before:
                continue
            self._busy.clear()
            # A request may have begun just before the event was cleared.
            if self._answering:
                self._busy.set()
                self.overdue = True
                self.on_overdue()
                with contextlib.suppress(OSError):
                    self.flush()
