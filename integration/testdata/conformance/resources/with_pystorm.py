import functools
import os
import sys
import time

import msgpack
import pystorm


class Spout(pystorm.Spout):
    def initialize(self, conf, context):
        self.orders = list(enumerate(conf["test.orders"], 1))

    def next_tuple(self):
        if self.orders:
            number, order = self.orders.pop(0)
            self.emit(order, tup_id=number)
        else:
            time.sleep(0.2)

    def ack(self, tup_id):
        self.emit(["ack", tup_id], stream="outcomes")

    def fail(self, tup_id):
        self.emit(["fail", tup_id], stream="outcomes")


class Bolt(pystorm.Bolt):
    auto_ack = False

    def process_tick(self, tup):
        self.emit(list(tup.values), stream="ticks", anchors=[])
        self.ack(tup)

    def process(self, tup):
        order, value = tup.values.order, tup.values.value
        text = f"{value} of {self.component_name}"
        if order == "fail":
            return self.fail(tup)
        if order == "where":
            value = [os.environ["GREETING"], os.path.exists("record.sh")]
        elif order == "log":
            self.log(text, level="warn")
        elif order == "error":
            self.raise_exception(ValueError(), text)
        elif order == "metric":
            self.report_metric("weight", value)
        elif order == "print":
            print(text)
        tasks = self.emit([value], need_task_ids=order in ("tasks", "direct"))
        if order == "tasks":
            self.emit([tasks])
        elif order == "direct":
            self.emit([value], stream="direct", direct_task=tasks[0])
        self.ack(tup)


if __name__ == "__main__":
    role, serializer = sys.argv[1:]
    if serializer == "pyleus":
        # Its msgpack took integer keys, and knew neither bytes nor short strings.
        msgpack.Unpacker = functools.partial(msgpack.Unpacker, strict_map_key=False)
        msgpack.packb = functools.partial(msgpack.packb, use_bin_type=False)
        serializer = "msgpack"
    globals()[role](serializer=serializer).run()
