import asyncio
from datetime import datetime, timedelta

import gale
import pytest
from gale.testing import BoltHarness, SpoutHarness


def test_an_emit_has_the_value_of_its_moment():
    seen = []

    def collect(tup, out):
        seen.append(tup["n"])
        out.emit(seen)
        out.emit_each(seen)

    bolt = BoltHarness(collect, fields=["n"], emits=["seen"])
    assert bolt.execute_all([[1], [2]]) == [([1],), (1,), ([1, 2],), (1,), (2,)]


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize(
    "emit, message",
    [
        (lambda out, ok: out.emit(*ok, 1), "but the emit has"),
        (lambda out, ok: out.emit(*ok[1:]), "but the emit has"),
        (lambda out, ok: out.emit(*ok, stream="other"), "'other' is not declared"),
        (lambda out, ok: out.emit(*ok[1:], {1}), "cannot hold the set"),
        (
            lambda out, ok: out.emit(*ok[1:], datetime.fromisoformat("2026-01-01")),
            "has no zone",
        ),
        (lambda out, ok: out.emit(*ok, time=5), "must be a datetime"),
        (lambda out, ok: out.emit_each("text"), "takes a list"),
    ],
)
def test_a_wrong_emit_raises(width, emit, message):
    bolt = BoltHarness(
        lambda _, out: emit(out, [0] * width), fields=["n"], emits=list("abc"[:width])
    )
    with pytest.raises((TypeError, ValueError), match=message):
        bolt.execute(1)


def test_a_collector_is_closed_after_its_call():
    kept = []
    BoltHarness(lambda _, out: kept.append(out), fields=["n"], emits=["n"]).execute(1)
    with pytest.raises(RuntimeError, match="after the call"):
        kept[0].emit(1)


def test_a_failed_batch_fails_only_its_bad_tuple():
    class Invert(gale.BatchBolt):
        def execute_batch(self, batch, out):
            for tup in batch:
                tup["n"].append(1)
                out.emit(tup, len(tup["n"]) / tup["n"][0])

    bolt = BoltHarness(Invert(), fields=["n"], emits=["inverse"])
    bolt._runner.catches = Exception
    assert bolt.execute_all([[[1]], [[0]], [[4]]]) == [(2.0,), (0.5,)]
    (failure,) = (a for a in bolt._actions if isinstance(a, dict))
    assert "for Tuple(n=[0" in failure["error"]


def test_an_async_call_times_out():
    class Stuck(gale.AsyncBolt):
        timeout = timedelta(milliseconds=1)

        async def execute(self, tup, out):
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError, match="passed the bolt's timeout"):
        BoltHarness(Stuck(), fields=["n"]).execute(1)


class Letters(gale.ReplayableSpout):
    def resume(self, positions):
        self.at = positions.get("text", (0,))

    def positions(self):
        return {"text": self.at}

    def next(self, out):
        if self.at == (2,):
            raise gale.EndOfInput
        out.emit("ab"[self.at[0]], id=self.at)
        self.at = (self.at[0] + 1,)

    def fail(self, id, out):
        out.emit("ab"[id[0]], id=id)


def test_a_spout_gets_its_ids_and_positions_back():
    spout = SpoutHarness(Letters(), emits=["letter"])
    assert spout.next() == spout.fail((0,)) == [("a",)]
    spout.restart(Letters())
    assert spout.next() == [("b",)]
    assert spout.next() == [] and spout.ended


def yields(tup, out):
    yield tup


class WronglyAsync(gale.Bolt):
    async def execute(self, tup, out):
        pass


@pytest.mark.parametrize(
    "bolt, source, message",
    [
        (yields, gale.Stream("s").shuffle(), "not yield"),
        (WronglyAsync(), gale.Stream("s").shuffle(), "only in a gale.AsyncBolt"),
        (WronglyAsync, gale.Stream("s").shuffle(), "must be an instance"),
        (print, gale.Stream("s"), "needs a grouping"),
    ],
)
def test_a_bolt_that_would_do_nothing_is_refused(bolt, source, message):
    with pytest.raises(TypeError, match=message):
        gale.Topology().bolt("b", bolt, source)
