"""A streamparse word count.

gale local examples/python/topologies/wordcount.py
"""

from streamparse import Grouping, Topology
from words import Count, Lines, Split


class WordCount(Topology):
    lines = Lines.spec()
    split = Split.spec(inputs=[lines])
    count = Count.spec(
        inputs={split: Grouping.fields("word")},
        par=2,
        config={"topology.tick.tuple.freq.secs": 2},
    )
