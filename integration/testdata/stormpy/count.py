"""Appends each word and its count so far to a file of the task's own."""

import collections
import os

import storm


class Count(storm.BasicBolt):
    def initialize(self, conf, context):
        self.path = os.path.join(conf["test.dir"], f"counts-{context['taskid']}.tsv")
        self.counts = collections.Counter()
        storm.reportError("an error for the record")

    def process(self, tup):
        word = tup.values[0]
        self.counts[word] += 1
        with open(self.path, "a", encoding="utf-8") as out:
            out.write(f"{word}\t{self.counts[word]}\n")


Count().run()
