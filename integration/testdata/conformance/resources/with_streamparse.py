import time

from streamparse import BatchingBolt, ReliableSpout, TicklessBatchingBolt


class Reliable(ReliableSpout):
    """Emits 1 to 5, and on the stream "done" once all are acked."""

    def initialize(self, conf, context):
        self.left = [1, 2, 3, 4, 5, "done"]

    def next_tuple(self):
        if len(self.left) > 1:
            number = self.left.pop(0)
            self.emit([number], tup_id=number)
        elif self.left and not self.unacked_tuples:
            self.emit([self.left.pop()], stream="done", tup_id="done")
        else:
            time.sleep(0.2)


class Batching(BatchingBolt):
    """Fails 3 the first time."""

    failed = False

    def process(self, tup):
        if tup.values.number == 3 and not self.failed:
            self.failed = True
            self.fail(tup)
        else:
            super().process(tup)

    def process_batch(self, key, tups):
        for tup in tups:
            self.emit([tup.values.number * 10], anchors=[tup])


class Tickless(TicklessBatchingBolt):
    secs_between_batches = 0.2

    def process_batch(self, key, tups):
        for tup in tups:
            self.emit([tup.values.number + 1], anchors=[tup])
