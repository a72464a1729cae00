"""The pipes to the worker."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import threading
import time
from collections import deque
from typing import Any

from .encodings import Encoding
from .sampler import Sampler

BUFFER_BYTES = 64 << 10
FLUSH_SECONDS = 0.005
ALIVE_SECONDS = 1.0


class Link:
    """Reads messages in batches, and buffers those that it writes.

    The buffer is sent when it is full, and before each wait for input. A thread also
    sends it while user code runs, since that may block at any time. Any thread may write.
    """

    def __init__(self, encoding: Encoding, sampler: Sampler) -> None:
        self.encoding, self._sampler = encoding, sampler
        # The owner keeps here what it has received and not yet handled.
        self.queue: deque[Any] = deque()
        self._output = open(os.dup(1), "wb", buffering=BUFFER_BYTES)  # noqa: SIM115
        # Prints go to the log by way of stderr, since short forms could be taken for them.
        os.dup2(2, 1)
        self._waiting = False
        self._busy = threading.Event()
        self._busy.set()
        self._flushing = threading.Lock()
        atexit.register(self._stop_flushing)
        os.register_at_fork(
            before=self._stop_flushing,
            after_in_parent=self._flushing.release,
            after_in_child=self._stop_buffering,
        )
        # pystorm skips its exit handlers if the module threading knows a second thread.
        _thread.start_new_thread(self._flush_while_busy, ())

    def write(self, data: bytes) -> None:
        self._output.write(data)
        if self._waiting:
            self._output.flush()

    def flush(self) -> None:
        self._output.flush()

    def receive(self) -> list[Any]:
        """Waits for more input, and returns the messages that it completes."""
        self._waiting = True
        try:
            self._output.flush()
            data = os.read(0, BUFFER_BYTES)
        finally:
            self._waiting = False
        if not data:
            raise EOFError
        if not self._busy.is_set():
            self._busy.set()
        return self.encoding.decode(data)

    def _flush_while_busy(self) -> None:
        queued, checked_at = 0, time.monotonic()
        while self._busy.wait():
            time.sleep(FLUSH_SECONDS)
            self._sampler.poll()
            with self._flushing, contextlib.suppress(OSError):
                if time.monotonic() - checked_at >= ALIVE_SECONDS:
                    # A batch may take longer than the time-out, which is meant for one message.
                    if 0 < len(self.queue) != queued:
                        self._output.write(self.encoding.encode({"command": "alive"}))
                    queued, checked_at = len(self.queue), time.monotonic()
                self._output.flush()
            if self._waiting:
                self._busy.clear()
                # The wait may have ended just before the event was cleared.
                if not self._waiting:
                    self._busy.set()

    def _stop_buffering(self) -> None:
        """A forked process has no thread to flush for it, and may end without exit handlers."""
        self._waiting = True
        self._flushing.release()

    def _stop_flushing(self) -> None:
        """Empties the buffer, and keeps the thread out of it, for a fork or the exit."""
        self._flushing.acquire()
        with contextlib.suppress(OSError):
            self._output.flush()
