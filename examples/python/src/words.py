import collections
import itertools
import time
from typing import Any

from streamparse import Bolt, ReliableSpout, Tuple

TEXT = ["the wind rose in the night", "and the gale blew until morning"]


class Lines(ReliableSpout):
    """Emits the text over and over. ReliableSpout replays each line that fails."""

    outputs = ("line",)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.lines = enumerate(itertools.cycle(TEXT), 1)

    def next_tuple(self) -> None:
        time.sleep(0.01)
        number, line = next(self.lines)
        self.emit([line], tup_id=number)


class Split(Bolt):
    outputs = ("word",)

    def process(self, tup: Tuple) -> None:
        for word in tup.values.line.split():
            self.emit([word])


class Count(Bolt):
    """Logs its most frequent words at each tick."""

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: collections.Counter[str] = collections.Counter()

    def process(self, tup: Tuple) -> None:
        self.counts[tup.values.word] += 1

    def process_tick(self, tup: Tuple) -> None:
        self.log(" ".join(f"{word}={n}" for word, n in self.counts.most_common(3)))
