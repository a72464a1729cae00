import random
from datetime import UTC, datetime, timedelta

import gale
import pytest
from gale.testing import BoltHarness

SECOND = timedelta(seconds=1)
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def collecting(windows):
    return gale.Windowed(
        windows,
        initial=tuple,
        add=lambda seen, tup: (*seen, tup["n"]),
        merge=lambda earlier, later: earlier + later,
        emit=lambda w, seen, out: out.emit(
            w.key, (w.start - NOON) // SECOND, sorted(seen)
        ),
    )


def harness(windows, **streams):
    fields = ["key", "start", "seen"]
    return BoltHarness(
        collecting(windows), fields=["k", "n"], key=["k"], emits=fields, streams=streams
    )


@pytest.mark.parametrize(
    "size, every, lateness", [(5, 5, 0), (5, 5, 7), (6, 2, 3), (2, 5, 0)]
)
def test_windows_match_a_model_with_late_tuples(size, every, lateness):
    windows = gale.EventTime.sliding(
        size * SECOND, every * SECOND, allowed_lateness=lateness * SECOND
    )
    bolt, rng = harness(windows), random.Random(size)
    model, got, late, watermark = {}, {}, 0, -100
    for n in range(600):
        key, at, emitted = rng.randrange(3), n // 10 - rng.randrange(20), []
        starts = [s for s in range(at - size + 1, at + 1) if s % every == 0]
        live = [s for s in starts if s + size + lateness > watermark]
        late += bool(starts) and not live
        for start in live:
            model.setdefault((key, start), []).append(n)
        emitted += bolt.execute(key, n, time=NOON + at * SECOND)
        if rng.random() < 0.1:
            watermark = n // 10 - 5
            emitted += bolt.watermark(NOON + watermark * SECOND)
        if rng.random() < 0.02:
            bolt.restart(collecting(windows))
        got.update({(key, start): seen for key, start, seen in emitted})
        assert got == {w: seen for w, seen in model.items() if w[1] + size <= watermark}
    got.update({(key, start): seen for key, start, seen in bolt.end()})
    assert got == model
    assert len(bolt.rejected) == bolt.metrics["late"] == late > 0
    assert bolt.state("windows") == {}


def test_a_late_tuple_goes_to_its_stream():
    bolt = harness(gale.EventTime.session(SECOND), late=["k", "n"])
    bolt.watermark(NOON + SECOND)
    (late,) = bolt.execute("a", 1, time=NOON)
    assert (late, late.stream, bolt.rejected) == (("a", 1), "late", [])


def test_processing_time_closes_windows():
    bolt = harness(gale.ProcessingTime.tumbling(10 * SECOND))
    bolt.now = NOON
    bolt.execute("a", 1)
    assert bolt.advance(9 * SECOND) == []
    assert bolt.advance(SECOND) == [("a", 0, [1])]


def test_a_failed_add_counts_in_no_window():
    windows = gale.Windowed(
        gale.sliding_count(2, 1),
        add=lambda total, tup: total + tup["n"],
        emit=lambda w, total, out: out.emit(w.count, total),
    )
    bolt = BoltHarness(windows, fields=["n"], emits=["count", "total"])
    bolt.execute(1)
    with pytest.raises(TypeError):
        bolt.execute("two")
    assert bolt.execute(2) == [(2, 3)]
