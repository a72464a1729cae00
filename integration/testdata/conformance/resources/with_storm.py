"""The spout emits the configuration's orders, and the bolt carries them out. The other scripts do the same."""

import os
import sys
import time

import storm


class Spout(storm.Spout):
    def initialize(self, conf, context):
        self.orders = list(enumerate(conf["test.orders"], 1))

    def nextTuple(self):
        if self.orders:
            number, order = self.orders.pop(0)
            storm.emit(order, id=number)
        else:
            time.sleep(0.2)

    def ack(self, id):
        storm.emit(["ack", id], stream="outcomes")

    def fail(self, id):
        storm.emit(["fail", id], stream="outcomes")


class Bolt(storm.Bolt):
    def initialize(self, conf, context):
        self.name = context["componentid"]

    def process(self, tup):
        if tup.stream == "__tick":
            storm.emit(tup.values, stream="ticks")
            return storm.ack(tup)
        order, value = tup.values
        if order == "fail":
            return storm.fail(tup)
        if order == "where":
            value = [os.environ["GREETING"], os.path.exists("record.sh")]
        elif order == "log":
            storm.logWarn(f"{value} of {self.name}")
        elif order == "error":
            storm.reportError(f"{value} of {self.name}")
        elif order == "metric":
            storm.rpcMetrics("weight", value)
        elif order == "print":
            print(f"{value} of {self.name}")
        tasks = storm.emit([value], anchors=[tup])
        if order == "tasks":
            storm.emit([tasks], anchors=[tup])
        elif order == "direct":
            storm.emitDirect(tasks[0], [value], stream="direct", anchors=[tup])
        storm.ack(tup)


class Sink(storm.BasicBolt):
    def process(self, tup):
        if tup.values == ["refused"]:
            raise ValueError("refused")


globals()[sys.argv[1]]().run()
