"""Runs an AsyncBolt on an event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from .. import _errors
from .._collectors import Collector
from .._components import AsyncBolt
from .._task import Task
from .._time import duration_nanos
from .._tuple import Tuple
from .bolt import refuse_state
from .channel import Channel
from .outbox import Outbox
from .runner import Inputs, Request, Runner

ALIVE_SECONDS = 1.0


class AsyncRunner(Runner):
    """Starts a call for each tuple. The worker keeps their number within the limit."""

    def __init__(self, bolt: AsyncBolt, task: Task, outbox: Outbox) -> None:
        super().__init__(task, outbox)
        self.bolt, self.inputs = bolt, Inputs(task)
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self._running: set[asyncio.Task[None]] = set()
        self._finished: list[Any] = []

    def on_open(self, _: Request) -> None:
        self.loop.run_until_complete(self.bolt.open(self.task))
        refuse_state(self.bolt)

    def serve(self, channel: Channel, while_busy: Callable[[], None]) -> None:
        self._channel = channel
        self.loop.run_until_complete(self._serve(while_busy))

    async def _serve(self, while_busy: Callable[[], None]) -> None:
        readable = asyncio.Event()
        self.loop.add_reader(self._channel.input, readable.set)
        self.loop.call_later(ALIVE_SECONDS, self._show_life)
        while await readable.wait():
            readable.clear()
            # The loop may have noticed input that has been read since.
            if self._channel.has_input():
                self._channel.read()
            while_busy()
            while self._channel.received:
                request = self._channel.receive()
                for number, tup in enumerate(self.inputs.of(request), request["first"]):
                    call = self.loop.create_task(self._finish(number, tup))
                    self._running.add(call)
                    call.add_done_callback(self._running.discard)

    def _show_life(self) -> None:
        """Tells a slow service from a blocked loop, which the worker ends."""
        if self._running:
            self._channel.send({"command": "alive"})
        self.loop.call_later(ALIVE_SECONDS, self._show_life)

    async def _finish(self, number: int, tup: Tuple) -> None:
        actions = await self.execute(tup)
        if not self._finished:
            self.loop.call_soon(self._send)
        self._finished += number, *actions, None

    def _send(self) -> None:
        actions, self._finished = self._finished, []
        self._channel.send(self.message_of(actions))

    async def execute(self, tup: Tuple) -> list[Any]:
        """Returns the tuple's actions. One that fails has no emits, so a retry repeats none."""
        out = Collector._for_one_input(self.streams)
        try:
            await self._call(tup, out)
        except self.catches as error:
            return [_errors.failure(error, f"for {tup!r}")]
        finally:
            out._set_open(False)
        return out._actions

    async def _call(self, tup: Tuple, out: Collector) -> None:
        timeout, call = self.bolt.timeout, asyncio.current_task()
        assert call is not None
        timer = self.loop.call_later(duration_nanos(timeout) / 1e9, call.cancel)
        try:
            await self.bolt.execute(tup, out)
        except asyncio.CancelledError as cancelled:
            late = self.loop.time() >= timer.when() - 0.001
            reason = (
                f"has passed the bolt's timeout of {timeout}"
                if late
                else "was cancelled"
            )
            error = TimeoutError(f"execute {reason}")
            raise error.with_traceback(cancelled.__traceback__) from None
        finally:
            timer.cancel()

    def close(self) -> None:
        self.loop.run_until_complete(self.bolt.close())
