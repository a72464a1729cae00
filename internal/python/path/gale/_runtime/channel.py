"""The pipes to the worker."""

from __future__ import annotations

import os
import select
import sys
import threading
from collections import deque
from typing import Any

from .._wire import decode, encode

READ_BYTES = 256 << 10
# The worker takes messages of up to 64 MiB.
SPLIT_CHARACTERS = 16 << 20


class Channel:
    """Takes over the standard input and output, so that the user's code cannot reach them."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self.input, self._output = os.dup(0), open(os.dup(1), "wb")  # noqa: SIM115
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        # Prints go to the log by way of stderr.
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._lock = threading.RLock()
        self._partial: list[bytes] = []
        # These are the texts of the messages that are yet to be handled.
        self.received: deque[str] = deque()

    def read(self) -> None:
        """Waits for input, and adds the messages that it completes to received."""
        data = os.read(self.input, READ_BYTES)
        if not data:
            raise EOFError
        self._partial.append(data)
        if b"\n" in data:
            *lines, rest = b"".join(self._partial).split(b"\n")
            self._partial = [rest]
            self.received.extend(line.decode() for line in lines if line != b"end")

    def has_input(self) -> bool:
        """Reports whether a read would not wait."""
        poll = select.poll()
        poll.register(self.input, select.POLLIN)
        return bool(poll.poll(0))

    def receive(self) -> Any:
        while not self.received:
            self.read()
        return decode(self.received.popleft())

    def send(self, message: dict[str, Any]) -> None:
        """Any thread may call it."""
        try:
            text = encode(message)
        except (ValueError, RecursionError, MemoryError) as error:
            # The message has the emits of other tuples too, so the task must not go on.
            print(f"a value cannot be sent: {error!r}", file=sys.stderr, flush=True)
            os._exit(1)
        actions = message.get("actions", ())
        half = _middle(actions) if len(text) > SPLIT_CHARACTERS else 0
        if half:
            self.send({"command": "actions", "actions": actions[:half]})
            self.send({**message, "actions": actions[half:]})
            return
        with self._lock:
            self._output.write(text.encode() + b"\nend\n")
            self._output.flush()


def _middle(actions: list[Any]) -> int:
    """Returns where to split, or 0. A pipelined bolt's tuple begins with its number, and stays whole."""
    if actions and type(actions[0]) is int:
        starts = [i for i, action in enumerate(actions) if type(action) is int]
        return starts[len(starts) // 2]
    return len(actions) // 2
