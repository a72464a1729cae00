"""Runs a BatchBolt."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .. import _errors
from .._collectors import BatchCollector
from .._components import BatchBolt
from .._task import Task
from .._tuple import Tuple
from .bolt import refuse_state
from .channel import Channel
from .outbox import Outbox
from .runner import Inputs, Request, Runner


class BatchRunner(Runner):
    def __init__(self, bolt: BatchBolt, task: Task, outbox: Outbox) -> None:
        super().__init__(task, outbox)
        self.bolt, self.inputs = bolt, Inputs(task)

    def on_open(self, _: Request) -> None:
        self.bolt.open(self.task)
        refuse_state(self.bolt)

    def serve(self, channel: Channel, while_busy: Callable[[], None]) -> None:
        waiting: deque[tuple[int, Tuple]] = deque()
        size = self.bolt.batch_size
        while True:
            if not channel.received and (
                not waiting or len(waiting) < size and channel.has_input()
            ):
                channel.read()
            elif channel.received:
                request = channel.received.popleft()
                waiting.extend(enumerate(self.inputs.of(request), request["first"]))
            if waiting and (
                len(waiting) >= size or not (channel.received or channel.has_input())
            ):
                while_busy()
                batch = [waiting.popleft() for _ in range(min(size, len(waiting)))]
                for actions in self.execute(batch):
                    metrics = {"metrics": self.task._take_metrics()}
                    channel.send(
                        {"command": "actions", "actions": actions, "params": metrics}
                    )

    def execute(self, batch: list[tuple[int, Tuple]]) -> Iterator[list[Any]]:
        """Yields the actions of all tuples, or after an exception those of each alone."""
        tuples = [tup for _, tup in batch]
        out = BatchCollector(self.streams, tuples)
        try:
            self.bolt.execute_batch(tuples, out)
        except self.catches as error:
            if len(batch) == 1:
                yield [
                    batch[0][0],
                    _errors.failure(error, f"for {batch[0][1]!r}"),
                    None,
                ]
                return
            out._actions.clear()
        out._out._set_open(False)
        if out._actions:
            yield [
                a for number, tup in batch for a in (number, *out._actions[tup], None)
            ]
        else:
            for one in batch:
                yield from self.execute([one])

    def close(self) -> None:
        self.bolt.close()
