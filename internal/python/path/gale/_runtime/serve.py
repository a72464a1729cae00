"""Runs one task for the worker, until that closes the pipe."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from gale_multilang.sampler import Sampler

from .._components import AsyncBolt, BatchBolt, Bolt, Spout
from .._task import Task
from .batch import BatchRunner
from .bolt import BoltRunner
from .channel import Channel
from .outbox import Outbox
from .spout import SpoutRunner

VERSION = 1


def serve(find: Callable[[str], object]) -> None:
    """Runs the component that find returns for the task's component id."""
    channel, task = connect()
    _log_to(channel)
    run(runner_for(find(task.component), task, Outbox(channel.send)), channel)


def connect(**answer: object) -> tuple[Channel, Task]:
    """Answers the handshake, and reads the request to open."""
    # A process that the user's code starts is no task.
    del os.environ["GALE_MULTILANG_MANAGED"]
    channel = Channel()
    setup = channel.receive()
    with open(os.path.join(setup["pidDir"], str(os.getpid())), "w"):
        channel.send({"pid": os.getpid(), "managed": VERSION, **answer})
    return channel, Task({**setup, **channel.receive()}, channel.send)


def runner_for(code: object, task: Task, outbox: Outbox) -> Any:
    if isinstance(code, Bolt):
        return BoltRunner(code, task, outbox)
    if isinstance(code, Spout):
        return SpoutRunner(code, task, outbox)
    if isinstance(code, BatchBolt):
        return BatchRunner(code, task, outbox)
    if isinstance(code, AsyncBolt):
        # Importing asyncio would slow the start of every other task.
        from .concurrent import AsyncRunner

        return AsyncRunner(code, task, outbox)
    raise TypeError(f"{task.component!r} is no longer a spout or bolt in Python")


def run(runner: Any, channel: Channel) -> None:
    task: Task = runner.task
    sampler = Sampler(task._setup["pidDir"], task.component)
    runner.answer(task._setup)
    # Imports and models stay for good, so no collection need look at them again.
    gc.freeze()
    with contextlib.suppress(EOFError, BrokenPipeError):
        if hasattr(runner, "serve"):
            runner.serve(channel, sampler.poll)
        runner.outbox.watch(sampler.poll)
        while True:
            runner.answer(channel.receive())
    _log_to(None)
    if runner.is_open:
        runner.close()


class _WorkerHandler(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel, self._pid = channel, os.getpid()

    def emit(self, record: logging.LogRecord) -> None:
        # A forked process must not write into the middle of this one's messages.
        if os.getpid() != self._pid:
            print(self.format(record))
            return
        level = min(record.levelno // 10, 4)
        with contextlib.suppress(OSError):
            self._channel.send(
                {"command": "log", "msg": self.format(record)[:65536], "level": level}
            )


def _log_to(channel: Channel | None) -> None:
    """Sends what the module logging gets to the worker's log, or by way of stderr."""
    root = logging.getLogger()
    for handler in root.handlers[:]:
        if isinstance(handler, _WorkerHandler):
            root.removeHandler(handler)
            root.addHandler(logging.StreamHandler())
    if channel is None:
        return
    if not root.handlers:
        root.setLevel(logging.INFO)
    # What basicConfig sends to a standard stream would lose its level there.
    consoles = [
        h
        for h in root.handlers
        if type(h) is logging.StreamHandler
        and h.stream in (sys.__stdout__, sys.__stderr__)
    ]
    if consoles or not root.handlers:
        root.addHandler(_WorkerHandler(channel))
        root.handlers[-1].setLevel(
            min((h.level for h in consoles), default=logging.NOTSET)
        )
    for handler in consoles:
        root.removeHandler(handler)
