import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from counters import COUNTED, EMITTED, STOP, make_sentences, open_counters

BATCH = 1024
counters, sentences = open_counters(), make_sentences()


class Partition(StatefulSourcePartition):
    def __init__(self, position):
        self.position = position or 0

    def next_batch(self):
        if counters[STOP]:
            raise StopIteration
        first = self.position % 4096
        self.position += BATCH
        counters[EMITTED] = 10 * self.position
        return sentences[first : first + BATCH]

    def snapshot(self):
        return self.position


class Sentences(FixedPartitionedSource):
    def list_parts(self):
        return ["sentences"]

    def build_part(self, step_id, for_part, resume_state):
        return Partition(resume_state)


def report(step_id, pair):
    counters[COUNTED] += pair[1]


flow = Dataflow("wordcount")
words = op.flat_map("split", op.input("sentences", flow, Sentences()), str.split)
op.inspect("report", op.count_final("count", words, lambda word: word), report)
