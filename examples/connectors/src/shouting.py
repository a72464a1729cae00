from typing import ClassVar

from streamparse import Bolt, Tuple


class Shout(Bolt):
    outputs: ClassVar[list[str]] = ["text"]

    def process(self, tup: Tuple) -> None:
        self.emit([tup.values[0].upper()])
