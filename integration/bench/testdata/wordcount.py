"""The word count on pystorm, with the board of package board: wordcount.py CLASS DIR."""

import collections
import mmap
import os
import sys

import pystorm

CELL = 16
STOP, EMITTED, ACKED, FAILED, ARRIVED = 0, 2 * CELL, 3 * CELL, 4 * CELL, 5 * CELL


def open_board(component):
    name = f"task.{os.getppid()}.{component.component_name}.{component.task_id}"
    with open(os.path.join(sys.argv[2], name), "w"):
        pass
    with open(os.path.join(sys.argv[2], "board"), "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def make_sentences():
    state, words = 1, []
    for _ in range(4096 * 10):
        state = (state * 1664525 + 1013904223) % 2**32
        words.append(f"word{(state >> 8) % 10000}")
    return [" ".join(words[at : at + 10]) for at in range(0, len(words), 10)]


class Spout(pystorm.Spout):
    def initialize(self, conf, context):
        self.board, self.sentences = open_board(self), make_sentences()

    def next_tuple(self):
        if not self.board[STOP]:
            number = self.board[EMITTED]
            self.emit([self.sentences[number % len(self.sentences)]], tup_id=number)
            self.board[EMITTED] = number + 1

    def ack(self, tup_id):
        self.board[ACKED] += 1

    def fail(self, tup_id):
        self.board[FAILED] += 1


class Split(pystorm.Bolt):
    def initialize(self, conf, context):
        open_board(self)

    def process(self, tup):
        for word in tup.values.text.split(" "):
            self.emit([word])


class Count(pystorm.Bolt):
    def initialize(self, conf, context):
        self.board, self.counts = open_board(self), collections.Counter()
        self.cell = ARRIVED + self.task_id % 2 * CELL

    def process(self, tup):
        self.counts[tup.values.text] += 1
        self.board[self.cell] += 1


globals()[sys.argv[1]]().run()
