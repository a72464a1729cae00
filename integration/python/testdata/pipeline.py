"""Passes numbers through every kind of component, and writes their sums: pipeline.py DIR."""

import asyncio
import logging
import os
import sys
from datetime import datetime, timedelta, timezone

import gale
from gale.connectors import files

DIR = sys.argv[1]
NOON = datetime(2026, 1, 1, 12, tzinfo=timezone.utc)  # noqa: UP017
TOGETHER = 50


def first(name):
    try:
        os.mkdir(os.path.join(DIR, name))
    except FileExistsError:
        return False
    return True


class Numbers(gale.ReplayableSpout):
    def resume(self, positions):
        self.n = positions.get("n", 0)

    def positions(self):
        return {"n": self.n}

    def next(self, out):
        if self.n == 3000:
            raise gale.EndOfInput
        if self.n == 1000 and first("spout"):
            os._exit(1)
        out.emit(self.n, time=NOON + timedelta(seconds=self.n))
        self.n += 1


class Double(gale.BatchBolt):
    def execute_batch(self, batch, out):
        if len(batch) > 1 and first("batch"):
            print("a batch has several tuples")
        for tup in batch:
            out.emit(tup, 2 * tup["n"])
        if any(tup["n"] == 1500 for tup in batch) and first("double"):
            raise ValueError("once")


class Fetch(gale.AsyncBolt):
    concurrency = TOGETHER

    async def open(self, task):
        self.running, self.full = 0, asyncio.Event()

    async def execute(self, tup, out):
        self.running += 1
        assert self.running <= TOGETHER
        if self.running == TOGETHER:
            self.full.set()
        # A barrier may come before enough tuples have.
        await asyncio.wait([asyncio.ensure_future(self.full.wait())], timeout=0.05)
        self.running -= 1
        if tup["n"] == 4000 and first("fetch"):
            os._exit(1)
        if self.full.is_set() and first("full"):
            logging.getLogger("fetch").warning("all calls were running at once")
        out.emit(tup["n"] % 3, tup["n"])


t = gale.Topology(
    exactly_once=True, config={"topology.state.checkpoint.interval.ms": 50}
)
numbers = t.spout("numbers", Numbers(), emits=["n"], watermarks=timedelta())
doubled = t.bolt("double", Double(), numbers.shuffle(), emits=["n"])
fetched = t.bolt("fetch", Fetch(), doubled.shuffle(), emits=["rest", "n"])
hours = gale.Windowed(
    gale.EventTime.tumbling(timedelta(hours=1)),
    add=lambda total, tup: total + tup["n"],
    emit=lambda window, total, out: out.emit(window.key, window.count, total),
)
sums = t.bolt("sum", hours, fetched.fields("rest"), emits=["rest", "count", "total"])
columns = ["rest bigint", "count bigint", "total bigint"]
t.bolt("store", files.Sink(dir=f"{DIR}/out", columns=columns), sums.shuffle())
gale.main(t)
