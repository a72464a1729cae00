"""Spouts, bolts and topologies in Python, with keyed state, timers and windows.

A program declares a Topology, and ends with a call of main:

    def split(tup: gale.Tuple, out: gale.Collector) -> None:
        for word in tup["line"].split():
            out.emit(word)

    t = gale.Topology()
    lines = t.spout("lines", Lines(), emits=["line"])
    t.bolt("split", split, lines.shuffle(), emits=["word"])

    if __name__ == "__main__":
        gale.main(t)

Run it with `gale local app.py`. Each task is then a process of that program.
"""

import sys

if sys.version_info < (3, 9):  # noqa: UP036
    raise ImportError("the package gale needs Python 3.9 or later")

from ._collections import KeyList, KeyMap, ListState, MapState
from ._collectors import BatchCollector, Collector, SpoutCollector
from ._components import AsyncBolt, BatchBolt, Bolt, EndOfInput, ReplayableSpout, Spout
from ._joins import IntervalJoin, Joined, LatestJoin, RegularJoin, WindowJoin
from ._main import main
from ._ranking import Deduplicate, Ranked, TopN, WindowTopN
from ._state import State, Timers
from ._task import Metric, Task
from ._topology import Input, Stream, Topology
from ._tuple import Tuple
from ._windowed import Window, Windowed
from ._windows import (
    Clock,
    EventTime,
    ProcessingTime,
    Windows,
    sliding_count,
    tumbling_count,
)

__all__ = [
    "AsyncBolt",
    "BatchBolt",
    "BatchCollector",
    "Bolt",
    "Clock",
    "Collector",
    "Deduplicate",
    "EndOfInput",
    "EventTime",
    "Input",
    "IntervalJoin",
    "Joined",
    "KeyList",
    "KeyMap",
    "LatestJoin",
    "ListState",
    "MapState",
    "Metric",
    "ProcessingTime",
    "Ranked",
    "RegularJoin",
    "ReplayableSpout",
    "Spout",
    "SpoutCollector",
    "State",
    "Stream",
    "Task",
    "Timers",
    "TopN",
    "Topology",
    "Tuple",
    "Window",
    "WindowJoin",
    "WindowTopN",
    "Windowed",
    "Windows",
    "main",
    "sliding_count",
    "tumbling_count",
]
