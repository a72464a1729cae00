import gale
from counters import COUNTED, EMITTED, STOP, make_sentences, open_counters


class Sentences(gale.ReplayableSpout):
    def open(self, task):
        self.counters, self.sentences = open_counters(), make_sentences()

    def resume(self, positions):
        self.position = positions.get("sentences", 0)

    def positions(self):
        return {"sentences": self.position}

    def next(self, out):
        if self.counters[STOP]:
            raise gale.EndOfInput
        out.emit(self.sentences[self.position % 4096])
        self.position += 1
        self.counters[EMITTED] = 10 * self.position


def split(tup, out):
    out.emit_each(tup["sentence"].split())


class Count(gale.Bolt):
    counts = gale.State(int)

    def execute(self, tup, out):
        self.counts.add(tup.key, 1)

    def flush(self, out):
        open_counters()[COUNTED] = sum(self.counts.values())


t = gale.Topology(exactly_once=True)
sentences = t.spout("sentences", Sentences(), emits=["sentence"])
words = t.bolt("split", split, sentences.shuffle(), emits=["word"])
t.bolt("count", Count(), words.fields("word"))
gale.main(t)
