"""Each tuple leaves a Python spout, crosses a Python bolt, and enters a third process."""

import json
import os
import time

import gale
from counters import DIR

WARM_UP, TUPLES = 500, 5000


class Clock(gale.Spout):
    def open(self, task):
        self.due = 0

    def next(self, out):
        # It returns at once, since what it has emitted waits while it sleeps.
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + 0.001
            out.emit(time.monotonic_ns())


def relay(tup, out):
    out.emit(tup["sent"])


class Sink(gale.Bolt):
    def open(self, task):
        self.micros = []

    def execute(self, tup, out):
        self.micros.append((time.monotonic_ns() - tup["sent"]) / 1000)
        if len(self.micros) == WARM_UP + TUPLES:
            with open(f"{DIR}/part", "w") as file:
                json.dump(self.micros[WARM_UP:], file)
            os.rename(f"{DIR}/part", f"{DIR}/latencies")


t = gale.Topology()
clock = t.spout("clock", Clock(), emits=["sent"])
relayed = t.bolt("relay", relay, clock.shuffle(), emits=["sent"])
t.bolt("sink", Sink(), relayed.shuffle())
gale.main(t)
