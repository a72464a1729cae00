"""The components of topology.yaml. Each task is a process of this script."""

import sys
import time
from collections import Counter
from typing import Any

from pystorm import Bolt, Spout, Tuple


class Lines(Spout):
    """Replace this with your source. gale's connectors read from queues with no code."""

    def next_tuple(self) -> None:
        time.sleep(0.1)
        line = "the wind blows and the rain falls"
        self.emit([line], tup_id=line)

    def fail(self, tup_id: str) -> None:
        self.emit([tup_id], tup_id=tup_id)


class Split(Bolt):
    """Emits each word, anchored to its line. Returning acks the line."""

    def process(self, tup: Tuple) -> None:
        for word in tup.values[0].split():
            self.emit([word])


class Count(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: Counter[str] = Counter()

    def process(self, tup: Tuple) -> None:
        word = tup.values[0]
        self.counts[word] += 1
        self.emit([word, self.counts[word]])


if __name__ == "__main__":
    components: dict[str, Any] = {"lines": Lines, "split": Split, "count": Count}
    components[sys.argv[1]]().run()
