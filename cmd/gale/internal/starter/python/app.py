"""Counts words. Run it with "gale dev app.py", or with "gale submit app.py words".

If it needs other packages, list them in a requirements.txt beside this file.
"""

import time
from typing import Any

import gale

LINES = ["the wind blows", "and the rain falls"]


class Lines(gale.ReplayableSpout):
    """Replace this with your source, or with a connector such as kafka.Spout."""

    sent = 0

    def next(self, out: gale.SpoutCollector) -> None:
        time.sleep(0.1)
        out.emit(LINES[self.sent % len(LINES)])
        self.sent += 1

    def positions(self) -> dict[str, Any]:
        return {"lines": self.sent}

    def resume(self, positions: dict[str, Any]) -> None:
        self.sent = positions.get("lines", 0)


def split(tup: gale.Tuple, out: gale.Collector) -> None:
    for word in tup["line"].split():
        out.emit(word)


class Count(gale.Bolt):
    """The counts are in gale's checkpoints, so they survive kills and updates."""

    counts = gale.State(int)

    def execute(self, tup: gale.Tuple, out: gale.Collector) -> None:
        count = self.counts.add(tup.key, 1)
        out.emit(tup["word"], count)


t = gale.Topology()
lines = t.spout("lines", Lines(), emits=["line"])
words = t.bolt("split", split, lines.shuffle(), emits=["word"])
t.bolt("count", Count(), words.fields("word"), emits=["word", "count"], parallelism=2)

if __name__ == "__main__":
    gale.main(t)
