"""The base classes of spouts and bolts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from ._collectors import BatchCollector, Collector, SpoutCollector
from ._task import Task
from ._tuple import Tuple


class Component(ABC):
    """A spout or bolt. Its methods are called one at a time.

    The constructor also runs at the submit, and in every other task's process. So open
    connections and load models in open.
    """

    def open(self, task: Task) -> None:
        """Is the first call on each instance."""

    def close(self) -> None:
        """Is the last call on an instance. Its process is killed a second later."""


class Bolt(Component):
    """Processes one tuple after another, and may have State and Timers as attributes.

    An exception from execute fails that tuple. One from any other method crashes the
    task, and a topology with state then rolls back to its last checkpoint.
    """

    @abstractmethod
    def execute(self, tup: Tuple, out: Collector) -> None:
        """Processes an input, which is acked when this returns."""

    def tick(self, out: Collector) -> None:
        """Is called periodically, if the topology gives the bolt a tick."""

    def flush(self, out: Collector) -> None:
        """Is called when all inputs have ended, and before the worker stops."""


class BatchBolt(Component):
    """Processes all the tuples that have arrived at once, as NumPy or a model needs.

    If execute_batch raises an exception, its emits are dropped and each tuple is
    executed alone. So only the bad ones fail.
    """

    #: The most tuples in a batch. No tuple waits for a batch to fill.
    batch_size: int = 256

    @abstractmethod
    def execute_batch(self, batch: list[Tuple], out: BatchCollector) -> None:
        """Processes the inputs, which are acked when this returns."""


class AsyncBolt(ABC):
    """Processes many tuples concurrently, for calls to other services.

    Its emits go out in the order in which the calls of execute end.
    """

    #: The most calls of execute that run at once in each task.
    concurrency: int = 100
    #: A call of execute that takes longer is cancelled, and its tuple fails.
    timeout: timedelta = timedelta(seconds=30)

    async def open(self, task: Task) -> None:
        """Is the first call on each instance."""

    @abstractmethod
    async def execute(self, tup: Tuple, out: Collector) -> None:
        """Processes an input, which is acked when this returns."""

    async def close(self) -> None:
        """Is the last call on an instance. Its process is killed a second later."""


class EndOfInput(Exception):
    """A spout's next raises this when its input has ended. Windows then close."""


class Spout(Component):
    """Brings tuples into a topology. An exception from any method crashes its task."""

    @abstractmethod
    def next(self, out: SpoutCollector) -> None:
        """Emits the next tuples, if there are any.

        Acks, checkpoints and stops wait for it. So it should wait for input no longer
        than about a tenth of a second, and then return. It is soon called again.
        """

    def ack(self, id: Any, out: SpoutCollector) -> None:
        """Is called when a tuple with an id, and all that came of it, is processed."""

    def fail(self, id: Any, out: SpoutCollector) -> None:
        """Is called when such a tuple has failed. Emit it again, now or in next."""

    def activate(self, out: SpoutCollector) -> None:
        """Is called before the calls of next begin."""

    def deactivate(self, out: SpoutCollector) -> None:
        """Is called when the calls of next pause."""


class ReplayableSpout(Spout):
    """A spout that saves its positions in checkpoints, and can seek back to them.

    Each of its tuples then counts exactly once in state. It turns the topology's
    checkpoints on, so a failed tuple is tried again.
    """

    @abstractmethod
    def positions(self) -> dict[str, Any]:
        """Returns where the task would go on reading, in each of its partitions.

        No other task of the spout may use the same names.
        """

    @abstractmethod
    def resume(self, positions: dict[str, Any]) -> None:
        """Seeks to the saved positions. It is called after open.

        It gets those of all of the spout's tasks, and none at the very first start.
        """

    def checkpointed(self, positions: dict[str, Any]) -> None:
        """Is called when the checkpoint with these positions is complete."""


class FunctionBolt(Bolt):
    """The bolt that a function stands for."""

    def __init__(self, function: Callable[[Tuple, Collector], None]) -> None:
        # The attribute hides the method, which saves a call for each tuple.
        self.__dict__["execute"] = self._function = function

    def execute(self, tup: Tuple, out: Collector) -> None:
        self._function(tup, out)


class AsyncFunctionBolt(AsyncBolt):
    """The bolt that an async function stands for."""

    def __init__(self, function: Callable[[Tuple, Collector], Awaitable[None]]) -> None:
        self._function = function

    async def execute(self, tup: Tuple, out: Collector) -> None:
        await self._function(tup, out)
