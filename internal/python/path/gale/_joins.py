"""The bolts that join two streams."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import product
from typing import Any, Literal

from ._collectors import Collector
from ._keywindows import first_end_after, starts_of
from ._operator import (
    Deadlines,
    Operator,
    Subscription,
    call_back,
    stored_form,
    stored_tuple,
)
from ._pages import PagedTable
from ._state import ttl_of
from ._time import FIRST, LAST, duration_nanos, time_of
from ._tuple import Tuple
from ._windows import Clock, EventTime, ProcessingTime, Windows

Kind = Literal["inner", "left", "right", "full"]
LEFT, RIGHT = 0, 1
_OUTER_SIDES = {"inner": (), "left": (LEFT,), "right": (RIGHT,), "full": (LEFT, RIGHT)}

# A row is a tuple's stored form, and then whether it has had a partner.
Row = list[Any]
_MATCHED = 4


@dataclass(frozen=True)
class Joined:
    """One result of a join. In an outer join, left or right may be None.

    start and end are those of the window, in a WindowJoin.
    """

    key: Any
    left: Tuple | None
    right: Tuple | None
    start: datetime | None = None
    end: datetime | None = None


Emit = Callable[[Joined, Collector], None]


def _time(row: Row) -> int:
    return FIRST if row[0] is None else int(row[0])


class _Rows(PagedTable):
    """The rows of one side, in the order of their arrival."""

    def add(self, tup: Tuple, matched: bool = False) -> None:
        self.append(tup.key, [*stored_form(tup), matched])

    def append(self, key: Any, row: Row) -> None:
        self._page_with_room(key, list)[1].append(row)

    def between(
        self, key: Any, first: int = FIRST, last: int = LAST, match: bool = False
    ) -> Iterator[Row]:
        for number in self._numbers(key):
            for row in self._page(key, number):
                if first <= _time(row) <= last:
                    yield row
                    if match and not row[_MATCHED]:
                        self._edit_page(key, number)
                        row[_MATCHED] = True

    def earliest(self, key: Any, first: int = FIRST) -> int | None:
        return min(map(_time, self.between(key, first)), default=None)

    def drop_before(self, key: Any, bound: int) -> None:
        for number in self._numbers(key)[:]:
            page = self._page(key, number)
            kept = [row for row in page if _time(row) >= bound]
            if not kept:
                self._remove_page(key, number)
            elif len(kept) < len(page):
                self._edit_page(key, number)[:] = kept


class _Join(Operator):
    """The bolt's first input is the left one, and its second the right one."""

    def __init__(self, emit: Emit, kind: Kind, clock: Clock | None) -> None:
        if kind not in _OUTER_SIDES:
            raise ValueError(f"the kind must be one of {', '.join(_OUTER_SIDES)}")
        self._emit, self._outer = emit, _OUTER_SIDES[kind]
        self._left_input: tuple[str, str] | None = None
        self.left, self.right = _Rows(), _Rows()
        self._sides = self.left, self.right
        self._in_event_time = clock is EventTime
        if clock is not None:
            self.deadlines = Deadlines(clock._name, self._expire)

    def _set_inputs(self, inputs: Sequence[Subscription]) -> None:
        widths = {len(source.fields) for source in inputs}
        if len(inputs) != 2 or len(widths) != 1 or 0 in widths:
            raise ValueError(
                "a join takes its left and then its right input, "
                "each by a fields grouping with the same number of fields"
            )
        if self._left_input not in (None, inputs[LEFT][:2]):
            raise ValueError("each bolt needs a join of its own")
        self._left_input, self._key_width = inputs[LEFT][:2], widths.pop()

    def execute(self, tup: Tuple, out: Collector) -> None:
        side = LEFT if (tup.component, tup.stream) == self._left_input else RIGHT
        if not self._has_null(tup.key):
            self._join(side, tup, out)
        elif side in self._outer:
            self._emit_alone(side, tup, out)

    def _has_null(self, key: Any) -> bool:
        """Reports whether a key equals nothing, as a null does in SQL."""
        return None in (key if self._key_width > 1 else (key,))

    def _emit_alone(self, side: int, tup: Tuple, out: Collector) -> None:
        self._emit(_joined(tup.key, side, tup, None), out)

    def _join(self, side: int, tup: Tuple, out: Collector) -> None:
        raise NotImplementedError

    def _expire(self, key: Any, due: int, out: Collector) -> None:
        raise NotImplementedError

    @property
    def _watermark(self) -> int:
        return self.left._scope.watermark

    def _join_with_stored(
        self, side: int, tup: Tuple, first: int, last: int, out: Collector
    ) -> bool:
        """Emits a tuple with the other side's rows of a period, and reports if it had any."""
        other, matched = RIGHT - side, False
        rows = self._sides[other].between(tup.key, first, last, other in self._outer)
        try:
            for row in rows:
                matched = True
                times = (at for at in (tup._nanos, row[0]) if at is not None)
                out._set_due(max(times, default=None))
                partner = stored_tuple(row, tup.key)
                self._emit(_joined(tup.key, side, tup, partner), out)
        finally:
            out._set_due(None)
        return matched

    def _emit_due(self, joined: Joined, at: int, out: Collector) -> None:
        def describe() -> tuple[str, dict[str, Any]]:
            pair = joined.left, joined.right
            left, right = (None if tup is None else tup.as_dict() for tup in pair)
            times = [None if tup is None else tup._nanos for tup in pair]
            name = f"the join of the key {joined.key!r} at {times}"
            return name, {"key": joined.key, "left": left, "right": right}

        call_back(self.left._scope, at, out, lambda: self._emit(joined, out), describe)

    def _end(self, out: Collector) -> None:
        while self._in_event_time and self.deadlines._next_due() is not None:
            self.deadlines._fire_next(out)


def _joined(key: Any, side: int, own: Tuple, other: Tuple | None) -> Joined:
    return Joined(key, own, other) if side == LEFT else Joined(key, other, own)


class IntervalJoin(_Join):
    """Joins each left tuple with the right ones whose time is lower to upper after its own.

    A pair is emitted as soon as both have arrived, with the later of their times. With a
    kind of "left", "right" or "full", a tuple of that side without a partner is emitted when
    the watermark has passed its interval.
    """

    def __init__(
        self, lower: timedelta, upper: timedelta, *, emit: Emit, kind: Kind = "inner"
    ) -> None:
        super().__init__(emit, kind, EventTime)
        low, high = duration_nanos(lower), duration_nanos(upper)
        if low > high:
            raise ValueError("the interval's lower bound is above its upper bound")
        self._reach = (low, high), (-high, -low)
        self._lifetime = max(high, 0) + 1, max(-low, 0) + 1

    def _join(self, side: int, tup: Tuple, out: Collector) -> None:
        lower, upper = self._reach[side]
        at = self._time_of(tup, max(abs(lower), abs(upper)) + 1, out)
        if at is None:
            return
        if at < self._watermark:
            self._handle_late(tup, self._watermark, out)
            return
        matched = self._join_with_stored(side, tup, at + lower, at + upper, out)
        self._sides[side].add(tup, matched)
        self.deadlines.set_by(tup.key, at + self._lifetime[side])

    def _expire(self, key: Any, due: int, out: Collector) -> None:
        for side, rows in enumerate(self._sides):
            lifetime = self._lifetime[side]
            last = max(due, self._watermark) - lifetime
            for row in rows.between(key, FIRST, last) if side in self._outer else ():
                if not row[_MATCHED]:
                    alone = _joined(key, side, stored_tuple(row, key), None)
                    self._emit_due(alone, row[0] + lifetime - 1, out)
            rows.drop_before(key, last + 1)
            if (earliest := rows.earliest(key)) is not None:
                self.deadlines.set_by(key, earliest + lifetime)


class RegularJoin(_Join):
    """Joins each tuple with all tuples of its key on the other side, whenever they came.

    It keeps them all, unless expire_after is given: a key's tuples then go when it has had
    no new one for so long.
    """

    def __init__(self, *, emit: Emit, expire_after: timedelta | None = None) -> None:
        self._ttl = ttl_of(expire_after)
        super().__init__(emit, "inner", ProcessingTime if self._ttl else None)

    def _join(self, side: int, tup: Tuple, out: Collector) -> None:
        self._join_with_stored(side, tup, FIRST, LAST, out)
        self._sides[side].add(tup)
        if self._ttl:
            self.deadlines.set(tup.key, self.left._scope.now + self._ttl)

    def _expire(self, key: Any, due: int, out: Collector) -> None:
        for rows in self._sides:
            rows._remove_all(key)


class WindowJoin(_Join):
    """Joins the tuples of each key that lie in the same window, when that window closes.

    The windows must be tumbling or sliding, in event time. kind is as for an IntervalJoin.
    """

    _rule: Windows

    def __init__(self, windows: Windows, *, emit: Emit, kind: Kind = "inner") -> None:
        super().__init__(emit, kind, EventTime)
        if (
            not isinstance(windows, Windows)
            or windows._clock != EventTime._name
            or windows._slide is None
            or windows._lateness + windows._early
        ):
            raise ValueError(
                "the windows of a join must be tumbling or sliding ones in event time, "
                "with no allowed lateness and no early results"
            )
        self._rule, self._slide = windows, windows._slide

    def _emit_alone(self, side: int, tup: Tuple, out: Collector) -> None:
        """The tuple is emitted once for each of its windows."""
        self._join(side, tup, out)

    def _join(self, side: int, tup: Tuple, out: Collector) -> None:
        rule, watermark = self._rule, self._watermark
        at = self._time_of(tup, rule._margin, out)
        if at is None or not (starts := starts_of(rule, self._slide, at)):
            return
        if starts[-1] + rule._size <= watermark:
            self._handle_late(tup, watermark, out, "its windows had closed at")
            return
        self._sides[side].add(tup)
        self.deadlines.set_by(tup.key, first_end_after(rule, max(at, watermark)))

    def _expire(self, key: Any, due: int, out: Collector) -> None:
        rule, start = self._rule, due - self._rule._size
        sides = [
            [stored_tuple(row, key) for row in rows.between(key, start, due - 1)]
            for rows in self._sides
        ]
        if all(sides) and not self._has_null(key):
            results = (Joined(key, left, right) for left, right in product(*sides))
        else:
            alone = ((side, tup) for side in self._outer for tup in sides[side])
            results = (_joined(key, side, tup, None) for side, tup in alone)
        for joined in results:
            in_window = replace(joined, start=time_of(start), end=time_of(due))
            self._emit_due(in_window, due - 1, out)
        for rows in self._sides:
            rows.drop_before(key, first_end_after(rule, due) - rule._size)
            if (earliest := rows.earliest(key)) is not None:
                self.deadlines.set_by(key, first_end_after(rule, max(due, earliest)))


class LatestJoin(_Join):
    """Joins each left tuple with the latest right tuple of its key.

    In gale.EventTime, a left tuple waits for the watermark, and gets the right one that was
    the latest at its own time. In gale.ProcessingTime, it at once gets the right one that
    has arrived last. kind is "inner" or "left".
    """

    def __init__(
        self, clock: Clock, *, emit: Emit, kind: Literal["inner", "left"] = "inner"
    ) -> None:
        if not isinstance(clock, Clock):
            raise TypeError("the clock must be gale.EventTime or gale.ProcessingTime")
        super().__init__(emit, kind, EventTime if clock is EventTime else None)
        if RIGHT in self._outer:
            raise ValueError('the kind of a LatestJoin is "inner" or "left"')

    def _join(self, side: int, tup: Tuple, out: Collector) -> None:
        if side == RIGHT and (not self._in_event_time or tup._nanos is None):
            self.right._remove_all(tup.key)
            self.right.add(tup)
        elif not self._in_event_time:
            self._look_up(tup, out)
        elif (at := self._time_of(tup, 1, out)) is None:
            return
        elif side == LEFT and at < self._watermark:
            self._handle_late(tup, self._watermark, out)
        else:
            self._sides[side].add(tup)
            self.deadlines.set_by(tup.key, at + 1)

    def _look_up(self, tup: Tuple, out: Collector) -> None:
        rows = list(self.right.between(tup.key))
        if rows or self._outer:
            right = stored_tuple(rows[-1], tup.key) if rows else None
            self._emit(Joined(tup.key, tup, right), out)

    def _expire(self, key: Any, due: int, out: Collector) -> None:
        now = max(due, self._watermark)
        lefts, versions = (
            sorted(rows.between(key, FIRST, now - 1), key=_time) for rows in self._sides
        )
        times = list(map(_time, versions))
        for row in lefts:
            n = bisect_right(times, row[0])
            if n or self._outer:
                right = stored_tuple(versions[n - 1], key) if n else None
                self._emit_due(Joined(key, stored_tuple(row, key), right), row[0], out)
        self.left.drop_before(key, now)
        if len(versions) > 1:
            self.right.drop_before(key, now)
            self.right.append(key, versions[-1])
        for rows in self._sides:
            if (earliest := rows.earliest(key, now)) is not None:
                self.deadlines.set_by(key, earliest + 1)
