import enum
import random
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

import gale
import pytest
from gale.testing import BoltHarness, CallbackError

MINUTE = timedelta(minutes=1)


class Colour(enum.Enum):
    RED = 1


class Point(NamedTuple):
    x: int
    y: tuple


@dataclass
class Cart:
    items: list = field(default_factory=list)


class Scripted(gale.Bolt):
    """Runs the function that the test has last given it."""

    def __init__(self, **options):
        self.state = gale.State(**options)

    def execute(self, tup, out):
        Scripted.step(self.state, tup.key, out)

    def tick(self, out):
        Scripted.step(self.state, None, out)


def scripted(**options):
    return BoltHarness(Scripted(**options), fields=["k"], key=["k"], emits=["v"])


def run(harness, key, step):
    Scripted.step = step
    return harness.execute(key)


@pytest.mark.parametrize(
    "value",
    [
        (1, [2, (3,)]),
        {1: {"$type": "x"}, (2, 3): {"$bytes": b""}},
        {frozenset([1]), None},
        Counter("aab"),
        OrderedDict(b=1, a=2),
        defaultdict(Counter, a=Counter("a")),
        deque([1], maxlen=3),
        [datetime(2026, 1, 1, tzinfo=timezone(MINUTE)), date(2026, 1, 1), -MINUTE],
        [UUID(int=1), Decimal("1.50"), bytearray(b"a"), float("inf"), 2**70, True],
        Cart([Point(1, (2,)), Colour.RED]),
    ],
    ids=repr,
)
def test_a_restore_changes_no_type(value):
    bolt, restored = scripted(), []
    run(bolt, "a", lambda state, key, _: state.update({key: value}))
    bolt.restart(Scripted())
    run(bolt, "a", lambda state, key, _: restored.append(state[key]))
    assert restored == [value]
    assert type(restored[0]) is type(value)
    assert isinstance(value, set) or repr(restored[0]) == repr(value)


def test_a_value_that_cannot_be_saved_fails_at_its_line():
    with pytest.raises(TypeError, match="state cannot hold the object"):
        run(scripted(), "a", lambda state, key, _: state.update({key: [object()]}))


def test_a_dataclass_can_gain_a_field(monkeypatch):
    bolt = scripted(default=Cart)
    run(bolt, "a", lambda state, key, _: state[key].items.append(1))
    newer = dataclass(type("Cart", (Cart,), {"__annotations__": {"n": int}, "n": 7}))
    monkeypatch.setitem(globals(), "Cart", newer)
    bolt.restart(Scripted())
    assert run(bolt, "a", lambda s, key, out: out.emit(s[key])) == [
        ({"items": [1], "n": 7},)
    ]


def test_another_key_gets_no_state():
    with pytest.raises(KeyError, match="not the key of the current tuple"):
        run(scripted(default=int), "a", lambda state, *_: state["b"])


def test_equal_keys_are_saved_as_one():
    for keys in (
        [float("nan")] * 3,
        (1, 1.0, True),
        (1.0, 1, True),
        (Decimal("2.50"), 2.5, Decimal("2.5")),
    ):
        bolt = scripted(default=int)
        for key in keys:
            run(bolt, key, lambda state, key, _: state.add(key, 1))
            bolt.restart(Scripted(default=int))
        ((key, count, _),) = bolt._saved["state"].values()
        assert (repr(key), count) == (repr(keys[0]), 3)


def test_every_way_of_changing_state_reaches_the_checkpoint():
    steps = [
        lambda state, key: state[key].append(1),
        lambda state, key: state.get(key, []).append(2),
        lambda state, key: state.setdefault(key, [0]).append(3),
        lambda state, key: state.pop(key, None),
        lambda state, key: state.update({key: [4]}),
        lambda state, key: [value.append(5) for value in state.values()],
        lambda state, key: [value.append(6) for _, value in state.items()],
        lambda state, key: state.update({key: state.pop(key, [])}),
        lambda state, key: key == 0 and state.clear(),
    ]
    rng, model, bolt = random.Random(1), defaultdict(list), scripted(default=list)
    for _ in range(600):
        step, key = rng.choice(steps), rng.randrange(6)
        step(model, key)
        run(bolt, key, lambda state, key, _, step=step: step(state, key))
        assert bolt.state("state") == model
        if rng.random() < 0.05:
            bolt.restart(Scripted(default=list))


def test_state_expires_after_its_last_use():
    options = {"default": int, "expire_after": 2 * MINUTE}
    bolt = scripted(**options)
    for key in "aba":
        run(bolt, key, lambda state, key, _: state.add(key, 1))
        bolt.advance(MINUTE / 2)
    bolt.restart(Scripted(**options))
    bolt.advance(MINUTE)
    assert bolt.state("state") == {"a": 2}


def test_replacing_the_attribute_is_an_error():
    class Forgetful(gale.Bolt):
        counts = gale.State(int)

        def execute(self, tup, out):
            self.counts = {}

    with pytest.raises(RuntimeError, match="counts was replaced"):
        BoltHarness(Forgetful(), fields=["k"]).execute(1)


def test_state_that_is_no_attribute_is_an_error():
    loose = gale.State(int)
    with pytest.raises(RuntimeError, match="only as an attribute"):
        BoltHarness(lambda tup, out: loose[tup.key], fields=["k"]).execute(1)


class Alarms(gale.Bolt):
    def __init__(self):
        self.alarms = gale.Timers(gale.EventTime, self.ring)

    def execute(self, tup, out):
        self.alarms.set_after(tup.key, MINUTE)

    def ring(self, key, at, out):
        out.emit(1 // key)
        self.alarms.set_after(key, 10 * MINUTE)


def test_timers_fire_in_order_once_and_not_for_ever():
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC)
    bolt = BoltHarness(Alarms(), fields=["k"], key=["k"], emits=["v"])
    for key, minutes in (1, 0), (-1, 1), (1, 2):
        bolt.execute(key, time=noon + minutes * MINUTE)
    bolt.restart(Alarms())
    assert bolt.watermark(noon + MINUTE) == []
    fired = bolt.watermark(noon + 3 * MINUTE)
    assert [(*e, e.time) for e in fired] == [
        (-1, noon + 2 * MINUTE),
        (1, noon + 3 * MINUTE),
    ]
    assert bolt.end() == [(-1,), (1,)]
    bolt.execute(0, time=noon)
    with pytest.raises(CallbackError, match="(?s)'alarms' of the key 0.*in ring"):
        bolt.end()
