import collections
import os

from streamparse import Bolt, ReliableSpout


class Sentences(ReliableSpout):
    """Emits one sentence 500 times, and makes a file once all are acked."""

    outputs = ("sentence",)

    def initialize(self, conf, context):
        self.done = os.path.join(conf["test.dir"], "done")
        self.left = 500

    def next_tuple(self):
        if self.left:
            self.emit(["the 风暴 and the gale"], tup_id=self.left)
            self.left -= 1
        elif not self.unacked_tuples:
            open(self.done, "w").close()


class Split(Bolt):
    outputs = ("word",)

    def process(self, tup):
        for word in tup.values.sentence.split():
            self.emit([word])


class Count(Bolt):
    """Appends each word and its count so far to a file of the task's own."""

    def initialize(self, conf, context):
        self.path = os.path.join(conf["test.dir"], f"counts-{self.task_id}.tsv")
        self.counts = collections.Counter()

    def process(self, tup):
        word = tup.values.word
        self.counts[word] += 1
        with open(self.path, "a", encoding="utf-8") as out:
            out.write(f"{word}\t{self.counts[word]}\n")
