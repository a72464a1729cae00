"""A pystorm bolt that has taken up keyed state."""

import os
import sys

import gale
from pystorm import Bolt


class Count(Bolt):
    def initialize(self, conf, context):
        self.counts = gale.State(int)

    def process(self, tup):
        self.counts[tup.values.key] += 1
        self.emit([tup.values.key, self.counts[tup.values.key]])
        mark = os.path.join(sys.argv[1], "killed")
        if tup.values.n == 500 and not os.path.exists(mark):
            os.mkdir(mark)
            os.kill(os.getpid(), 9)


Count().run()
