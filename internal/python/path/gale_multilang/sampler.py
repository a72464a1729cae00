"""Samples the child's Python stack while its worker records a CPU profile."""

from __future__ import annotations

import atexit
import os
import signal
import threading
import time
from types import FrameType

SAMPLE_SECONDS = 0.01
POLL_SECONDS = 0.1
MAX_DEPTH = 200


class Sampler:
    """Appends folded stacks to a file, for as long as the worker keeps that file's folder.

    The timer counts CPU time, so a child that waits is not sampled.
    """

    def __init__(self, pid_dir: str, component: str) -> None:
        self._folder = os.path.join(pid_dir, "samples")
        self._component = component
        self._sampling = False
        self._polled_at = self._sampled_at = 0.0
        # The user's own profiler may have the signal, and only the main thread can take it.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGPROF) == signal.SIG_DFL:
            signal.signal(signal.SIGPROF, self._sample)
            atexit.register(self._stop)

    def poll(self) -> None:
        """Starts sampling if a recording has begun. Any thread may call it."""
        now = time.monotonic()
        if self._sampling or now - self._polled_at < POLL_SECONDS:
            return
        self._polled_at = now
        if (
            os.path.isdir(self._folder)
            and signal.getsignal(signal.SIGPROF) == self._sample
        ):
            self._sampling, self._sampled_at = True, time.process_time()
            signal.setitimer(signal.ITIMER_PROF, SAMPLE_SECONDS, SAMPLE_SECONDS)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        # The signals that come during a long call of an extension are merged into one.
        count = round((time.process_time() - self._sampled_at) / SAMPLE_SECONDS)
        self._sampled_at += count * SAMPLE_SECONDS
        names: list[str] = []
        while frame is not None and len(names) < MAX_DEPTH:
            code = frame.f_code
            function = getattr(code, "co_qualname", code.co_name)
            names.append(f"{function} ({os.path.basename(code.co_filename)})")
            frame = frame.f_back
        names.append(self._component)
        stack = ";".join(" ".join(n.replace(";", ",").split()) for n in reversed(names))
        path = os.path.join(self._folder, str(os.getpid()))
        try:
            with open(path, "a", encoding="utf-8", errors="replace") as file:
                file.write(f"{stack} {count}\n")
        except OSError:
            self._stop()

    def _stop(self) -> None:
        if self._sampling:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._sampling = False
