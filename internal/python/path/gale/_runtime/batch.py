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
from .._wire import decode
from .bolt import refuse_state
from .channel import Channel
from .outbox import Outbox
from .runner import Inputs, Request, Runner

# An input is a tuple with its number, and the text of the request that it came in.
Input = tuple[int, Tuple, str]


class BatchRunner(Runner):
    def __init__(self, bolt: BatchBolt, task: Task, outbox: Outbox) -> None:
        super().__init__(task, outbox)
        self.bolt, self.inputs = bolt, Inputs(task)

    def on_open(self, _: Request) -> None:
        self.bolt.open(self.task)
        refuse_state(self.bolt)

    def serve(self, channel: Channel, while_busy: Callable[[], None]) -> None:
        waiting: deque[Input] = deque()
        size = self.bolt.batch_size
        while True:
            while not waiting or len(waiting) < size and channel.has_input():
                if not channel.received:
                    channel.read()
                while channel.received:
                    waiting.extend(self.inputs_of(channel.received.popleft()))
            while_busy()
            batch = [waiting.popleft() for _ in range(min(size, len(waiting)))]
            for actions in self.execute(batch):
                channel.send(self.message_of(actions))

    def inputs_of(self, text: str) -> list[Input]:
        request = decode(text)
        numbered = enumerate(self.inputs.of(request), request["first"])
        return [(number, tup, text) for number, tup in numbered]

    def execute(self, batch: list[Input]) -> Iterator[list[Any]]:
        """Yields the actions of all tuples, or after an exception those of each alone."""
        out = BatchCollector(self.streams, [tup for _, tup, _ in batch])
        try:
            self.bolt.execute_batch([tup for _, tup, _ in batch], out)
        except self.catches as error:
            if len(batch) == 1:
                number, tup, _ = batch[0]
                yield [number, _errors.failure(error, f"for {tup!r}"), None]
                return
        else:
            yield [a for n, tup, _ in batch for a in (n, *out._actions[tup], None)]
            return
        finally:
            out._out._set_open(False)
        # The failed call may have changed the values in place, so they are decoded again.
        numbers = {number for number, _, _ in batch}
        for text in dict.fromkeys(text for _, _, text in batch):
            for fresh in self.inputs_of(text):
                if fresh[0] in numbers:
                    yield from self.execute([fresh])

    def close(self) -> None:
        self.bolt.close()
