"""Emits one sentence over and over, and writes down what it is told."""

import os
import time

import storm


class Sentences(storm.Spout):
    def initialize(self, conf, context):
        self.journal = os.path.join(conf["test.dir"], "spout")
        self.sent = 0

    def note(self, event):
        with open(self.journal, "a") as journal:
            journal.write(event + "\n")

    def activate(self):
        self.note("activate")

    def deactivate(self):
        self.note("deactivate")

    def ack(self, id):
        self.note("ack")

    def nextTuple(self):
        time.sleep(0.02)
        self.sent += 1
        storm.emit(["the 风暴 and the gale"], id=self.sent)


Sentences().run()
