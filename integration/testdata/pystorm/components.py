"""Components for the tests of the batched protocol: components.py CLASS SERIALIZER."""

import array
import decimal
import fcntl
import itertools
import os
import signal
import sys
import termios
import threading
import time

import pystorm


def is_batched(component):
    return "read_message" in vars(component.serializer)


class Protocol(pystorm.Bolt):
    def process(self, tup):
        self.emit([is_batched(self)])


class Shortcuts(pystorm.Bolt):
    def process(self, tup):
        self.emit([{"emit", "ack"} <= vars(self).keys()])


class OwnIO(Protocol):
    def send_message(self, message):
        super().send_message(message)


class OwnEmit(Protocol):
    def emit(self, tup, **options):
        super().emit(tup, **options)


class Doubling(pystorm.Component):
    def emit(self, tup, **options):
        super().emit([2 * tup[0]], **options)


class Relay(pystorm.Bolt):
    def process(self, tup):
        self.emit(tup.values)


class WithMixin(Relay, Doubling):
    pass


class WithHook(Relay):
    def initialize(self, conf, context):
        serialize = self.serializer.serialize_dict
        self.serializer.serialize_dict = lambda message: serialize(
            {**message, "tuple": [2 * n for n in message.get("tuple", [])]}
        )


class WithProcess(pystorm.Bolt):
    def process(self, tup):
        if os.fork() == 0:
            self.emit([2 * tup.values.value])
            os._exit(0)
        os.wait()


class Stalling(pystorm.Bolt):
    """Reports how many tuples wait for it, after a pause that lets them all come."""

    def process(self, tup):
        if tup.values.value % 2000 == 1999:
            time.sleep(0.2)
            link = self.serializer.read_message.__self__.link
            unread = array.array("i", [0])
            fcntl.ioctl(0, termios.FIONREAD, unread)
            self.emit([len(link.queue) + unread[0] // len("[1000]\nend\n")])


class Mixed(pystorm.Bolt):
    """Uses the library in another way for each number, and emits what it has seen."""

    def process(self, tup):
        n = tup.values.value
        seen = [n, tup.component, tup.stream, tup.task, type(tup.id).__name__]
        kind = n % 8
        if kind == 0:
            seen.append(self.emit([n], need_task_ids=True) is not None)
        elif kind == 1:
            self.emit([seen], anchors=[tup])
        elif kind == 2:
            self.emit([seen], anchors=[])
        elif kind == 3:
            self.emit(([0.1, 1e22, None, True, 2**63, "风\n", tup.values],))
        elif kind == 4:
            self.emit([b"bytes"])
            self.emit([1 / 3])
        elif kind == 5:
            # Neither protocol can send this, and pystorm only logs that.
            self.emit([object()])
            self.emit([decimal.Decimal("1.5")])
        elif kind == 6:
            thread = threading.Thread(target=self.emit, args=([n],))
            thread.start()
            thread.join()
        values = [seen]
        self.emit(values)
        seen.append("changed after the emit")


class Blocking(pystorm.Bolt):
    """Goes on only when its emit has arrived."""

    def process(self, tup):
        self.emit(tup.values)
        while not os.path.exists(tup.values.value):
            time.sleep(0.001)


class Forking(pystorm.Bolt):
    def process(self, tup):
        self.emit(tup.values)
        if os.fork() == 0:
            sys.exit(0)
        os.wait()


class Dying(pystorm.Bolt):
    def process(self, tup):
        if tup.values.value == self.storm_conf["test.poison"]:
            os.kill(os.getpid(), signal.SIGKILL)


class TooWide(pystorm.Bolt):
    def process(self, tup):
        self.emit([tup.values.value, "extra"])


class Numbers(pystorm.ReliableSpout):
    """Reports the most tuples that it has had pending. It raises in some calls."""

    exit_on_exception = False

    def initialize(self, conf, context):
        self.numbers = iter(range(conf["test.count"]))
        self.calls = itertools.count(1)
        self.most = 0

    def next_tuple(self):
        if next(self.calls) % 500 == 0:
            raise ValueError("in next_tuple")
        for n in itertools.islice(self.numbers, 1):
            self.emit([n], tup_id=n)
            if len(self.unacked_tuples) > self.most:
                self.most += 1
                self.report_metric("most", 1)

    def ack(self, tup_id):
        super().ack(tup_id)
        self.report_metric("acks", 1)
        if tup_id % 500 == 0:
            raise ValueError("in ack")


globals()[sys.argv[1]](serializer=sys.argv[2]).run()
