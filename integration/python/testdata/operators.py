"""The bolts of operators_test.go, which declares the real graph in Go."""

import os
import sys
from datetime import timedelta

import gale

SECOND = timedelta(seconds=1)
SLIDING = gale.EventTime.sliding(10 * SECOND, 4 * SECOND)


def crash_once(name):
    try:
        os.mkdir(os.path.join(sys.argv[1], name))
    except FileExistsError:
        return
    os._exit(1)


def pair(joined, out):
    left, right = (tup and tup["n"] for tup in (joined.left, joined.right))
    if left == 1501:
        crash_once("join")
    out.emit(left, right)


def equal_pair(joined, out):
    if joined.left["n"] == joined.right["n"] + 70:
        pair(joined, out)


def rank(ranked, out):
    out.emit(ranked.rank, ranked.tuple["n"])


def score(tup):
    return tup["n"] * 7919 % 3001


class Collections(gale.Bolt):
    lists = gale.ListState()
    maps = gale.MapState(list)

    def execute(self, tup, out):
        n = tup["n"]
        if n % 2000 == 1500:
            crash_once(str(n))
        self.lists[tup.key].append(n)
        self.lists[tup.key].remove_first(len(self.lists[tup.key]) - 150)
        self.maps[tup.key][n % 700].append(n)
        self.maps[tup.key].pop((n + 30) % 700, None)

    def flush(self, out):
        for key in self.lists:
            out.emit(sum(self.lists[key]), sum(map(sum, self.maps[key].values())))


class Silent(gale.Spout):
    def next(self, out):
        pass


t = gale.Topology()
left, right = (
    t.spout(id, Silent(), emits=["key", "n"]).fields("key")
    for id in ("numbers", "others")
)
joins = {
    "interval": gale.IntervalJoin(-SECOND, SECOND / 2, kind="full", emit=pair),
    "window": gale.WindowJoin(
        gale.EventTime.sliding(SECOND, SECOND * 0.4), kind="full", emit=pair
    ),
    "latest": gale.LatestJoin(gale.EventTime, kind="left", emit=pair),
    "regular": gale.RegularJoin(emit=equal_pair),
}
for name, bolt in joins.items():
    t.bolt(name, bolt, left, right)
t.bolt("top", gale.TopN(3, by=score, emit=rank), left)
t.bolt("window top", gale.WindowTopN(SLIDING, 3, by=score, emit=rank), left)
t.bolt("first", gale.Deduplicate(gale.EventTime, 9 * SECOND), left)
t.bolt("collections", Collections(), left)
gale.main(t)
