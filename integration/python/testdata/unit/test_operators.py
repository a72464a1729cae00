from datetime import UTC, datetime, timedelta

import gale
import pytest
from gale.testing import BoltHarness

SECOND = timedelta(seconds=1)
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def joining(join):
    return BoltHarness(
        join,
        fields={"orders": ["id"], "payments": ["order", "cents"]},
        key={"orders": ["id"], "payments": ["order"]},
        emits=["id", "cents"],
    )


def paid(joined, out):
    out.emit(joined.key, joined.right and joined.right["cents"])


def test_an_outer_join_waits_for_the_watermark_across_a_restart():
    def join():
        return gale.IntervalJoin(0 * SECOND, 9 * SECOND, kind="left", emit=paid)

    bolt = joining(join())
    assert bolt.execute_all([[1], [2], [None]], component="orders", time=NOON) == [
        (None, None)
    ]
    assert bolt.execute(1, 50, component="payments", time=NOON + SECOND) == [(1, 50)]
    bolt.restart(join())
    assert bolt.watermark(NOON + 9 * SECOND) == []
    assert bolt.watermark(NOON + 11 * SECOND) == [(2, None)]
    assert bolt.execute(2, 70, component="payments", time=NOON + SECOND) == []
    assert "is before the watermark" in bolt.rejected[0]
    assert bolt.state("left") == bolt.state("right") == {}


def test_a_latest_join_in_processing_time_takes_what_has_arrived():
    bolt = joining(gale.LatestJoin(gale.ProcessingTime, emit=paid))
    assert bolt.execute(1, component="orders") == []
    bolt.execute_all([[1, 10], [1, 20]], component="payments")
    assert bolt.execute(1, component="orders") == [(1, 20)]


def test_a_regular_join_forgets_a_quiet_key():
    bolt = joining(gale.RegularJoin(emit=paid, expire_after=5 * SECOND))
    bolt.execute(1, component="orders")
    bolt.advance(4 * SECOND)
    assert bolt.execute(1, 10, component="payments") == [(1, 10)]
    bolt.advance(5 * SECOND)
    assert bolt.execute(1, 20, component="payments") == []


def summing(windows, merge=None):
    return gale.Windowed(
        windows,
        add=lambda total, tup: total + tup["n"],
        merge=merge,
        emit=lambda w, total, out: out.emit((w.start - NOON) // SECOND, total, w.early),
    )


def test_early_results_come_only_after_a_change():
    windows = gale.EventTime.tumbling(60 * SECOND, early_results=SECOND)
    bolt = BoltHarness(summing(windows), fields=["n"], emits=["start", "sum", "early"])
    bolt.execute_all([[1], [2]], time=NOON)
    bolt.restart(summing(windows))
    assert bolt.advance(SECOND) == [(0, 3, True)]
    assert bolt.advance(SECOND) == []
    bolt.execute(4, time=NOON)
    assert bolt.watermark(NOON + 60 * SECOND) == [(0, 7, False)]
    assert bolt.advance(SECOND) == []


def test_panes_and_whole_windows_continue_each_other():
    windows = gale.EventTime.sliding(4 * SECOND, 2 * SECOND)
    bolt = BoltHarness(summing(windows), fields=["n"], emits=["start", "sum", "early"])
    bolt.execute(1, time=NOON)
    bolt.restart(summing(windows, int.__add__))
    bolt.execute(2, time=NOON + 2 * SECOND)
    bolt.restart(summing(gale.EventTime.tumbling(3 * SECOND), int.__add__))
    bolt.execute(4, time=NOON + 3 * SECOND)
    assert sorted(row[:2] for row in bolt.end()) == [(-2, 1), (0, 3), (2, 2), (3, 4)]


@pytest.mark.parametrize(("before", "after"), [(2, 60), (60, 2)])
def test_a_window_of_an_earlier_size_gets_no_more_tuples(before, after):
    bolt = BoltHarness(
        summing(gale.EventTime.tumbling(before * SECOND)),
        fields=["n"],
        emits=["start", "sum", "early"],
    )
    bolt.execute(1, time=NOON)
    bolt.restart(summing(gale.EventTime.tumbling(after * SECOND)))
    bolt.execute_all([[2], [4]], time=NOON + SECOND)
    closed = bolt.watermark(NOON + 2 * SECOND) + bolt.end()
    assert [row[1] for row in closed] == ([1, 6] if before < after else [6, 1])


def test_a_save_of_a_large_list_has_only_its_last_page():
    class Log(gale.Bolt):
        lines = gale.ListState(expire_after=SECOND)

        def execute(self, tup, out):
            self.lines[tup.key].extend(range(tup["n"]))
            out.emit(len(self.lines[tup.key]), len(self.lines._dirty))

    bolt = BoltHarness(Log(), fields=["n"], emits=["length", "changed"])
    bolt.execute(1000)
    assert bolt.execute(1) == [(1001, 2)]
    bolt.advance(SECOND)
    assert bolt.execute(1) == [(1, 2)]


def test_inputs_that_cannot_work_are_refused():
    t = gale.Topology()
    a, b = (t.bolt(id, paid, emits=["id"]) for id in "ab")
    with pytest.raises(ValueError, match="bolt 'join': a join takes its left and then"):
        t.bolt("join", gale.RegularJoin(emit=paid), a.fields("id"), b.shuffle())
    with pytest.raises(ValueError, match="take all tuples for duplicates"):
        t.bolt("once", gale.Deduplicate(gale.ProcessingTime, SECOND), a.shuffle())
