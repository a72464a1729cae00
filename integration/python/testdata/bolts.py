"""The bolts of the tests in a worker, which declare the real graph in Go."""

import os
import sys
import time
from dataclasses import dataclass, field
from datetime import timedelta

import gale

SECOND = timedelta(seconds=1)


def first(name):
    """Is true once in a test, across all processes."""
    try:
        os.mkdir(os.path.join(sys.argv[1], name))
    except FileExistsError:
        return False
    return True


def echo(tup, out):
    out.emit(tup[0], type(tup[0]).__name__)


@dataclass
class Seen:
    count: int = 0
    numbers: set = field(default_factory=set)


class Count(gale.Bolt):
    seen = gale.State(Seen)

    def execute(self, tup, out):
        seen = self.seen[tup.key]
        seen.count += 1
        seen.numbers.add(tup["n"])
        if tup["n"] == 2500 and first("exit"):
            os._exit(1)
        if tup["n"] == 4500 and first("raise"):
            raise ConnectionError("once")

    def flush(self, out):
        for seen in self.seen.values():
            out.emit(seen.count, len(seen.numbers))


class Poisoned(gale.Bolt):
    total = gale.State(int)
    notes = gale.State(list)

    def execute(self, tup, out):
        if tup["n"] == 700:
            out.reject("it is odd")
            return
        self.total.add(tup.key, 1)
        if tup["n"] == 500:
            self.fail(sys.argv[2], tup.key, out)

    def fail(self, how, key, out):
        if how == "unsavable":
            self.notes[key].append(object())
        elif how == "unsendable":
            out.emit(10**5000)
        else:
            os._exit(1) if how == "exit" else 1 / 0

    def flush(self, out):
        out.emit_each(self.total.values())


class Blocking(gale.Bolt):
    def execute(self, tup, out):
        out.emit(tup["n"])
        while tup["n"] == 900 and not os.path.exists(os.path.join(sys.argv[1], "seen")):
            time.sleep(0.001)


def windowed(windows):
    return gale.Windowed(
        windows,
        add=lambda total, tup: total + tup["n"],
        merge=lambda a, b: a + b,
        emit=lambda w, total, out: out.emit(w.key, w.count, total),
    )


class Timeouts(gale.Bolt):
    def __init__(self):
        self.silence = gale.Timers(
            gale.EventTime, lambda key, at, out: out.emit(key, 1, 0)
        )

    def execute(self, tup, out):
        if tup["n"] == 2500 and first("exit"):
            os._exit(1)
        if tup["n"] < 50:
            self.silence.set(tup.key, tup.time + 400 * SECOND)


t = gale.Topology()
bolts = {
    "echo": echo,
    "count": Count(),
    "poisoned": Poisoned(),
    "blocking": Blocking(),
    "timeouts": Timeouts(),
    "tumbling": windowed(gale.EventTime.tumbling(7 * SECOND, offset=2 * SECOND)),
    "sliding": windowed(gale.EventTime.sliding(10 * SECOND, 3 * SECOND)),
    "gaps": windowed(gale.EventTime.sliding(2 * SECOND, 5 * SECOND)),
    "session": windowed(gale.EventTime.session(SECOND)),
    "by count": windowed(gale.sliding_count(5, 2)),
}
for name, bolt in bolts.items():
    t.bolt(name, bolt)
gale.main(t)
