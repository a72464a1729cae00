"""The bolts that keep the best or the first tuples of each key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ._collectors import Collector
from ._operator import Deadlines, Operator, Subscription, stored_form, stored_tuple
from ._state import State
from ._time import duration_nanos
from ._tuple import Tuple
from ._windowed import Window, Windowed
from ._windows import Clock, EventTime, Windows

# This bounds the work for one tuple, and the size of a key's state.
MAX_RANKS = 10_000

# A row is a tuple's stored form, and then its score.
Rows = list[list[Any]]


@dataclass(frozen=True)
class Ranked:
    """One of a key's best tuples. rank counts from 1, and window is None in a TopN."""

    key: Any
    rank: int
    tuple: Tuple
    window: Window | None = None


Emit = Callable[[Ranked, Collector], None]


class _Ranker:
    def __init__(self, n: int, by: Callable[[Tuple], Any], smallest: bool) -> None:
        if type(n) is not int or not 1 <= n <= MAX_RANKS:
            raise ValueError(f"a ranking has from 1 to {MAX_RANKS} tuples")
        if not callable(by):
            raise TypeError('by must give a score, as lambda tup: tup["count"] does')
        self.n, self.by, self.smallest = n, by, smallest

    def place(self, rows: Rows, score: Any) -> int:
        """Of two equal scores, the one that came first stays ahead."""
        at = min(len(rows), self.n)
        while at and (
            score < rows[at - 1][-1] if self.smallest else rows[at - 1][-1] < score
        ):
            at -= 1
        return at

    def insert(self, rows: Rows, at: int, row: list[Any]) -> Rows:
        return [*rows[:at], row, *rows[at:]][: self.n]

    def add(self, rows: Rows, tup: Tuple) -> Rows:
        score = self.by(tup)
        at = self.place(rows, score)
        return (
            self.insert(rows, at, [*stored_form(tup), score]) if at < self.n else rows
        )

    def merge(self, earlier: Rows, later: Rows) -> Rows:
        for row in later:
            earlier = self.insert(earlier, self.place(earlier, row[-1]), row)
        return earlier


class TopN(Operator):
    """Keeps the n tuples of each key with the highest scores, or the smallest.

    When a tuple gets among them, emit is called for it, and for each one that it has pushed
    down to another rank within n. expire_after forgets a key's ranking when it has not
    changed for so long.
    """

    def __init__(
        self,
        n: int,
        *,
        by: Callable[[Tuple], Any],
        emit: Emit,
        smallest: bool = False,
        expire_after: timedelta | None = None,
    ) -> None:
        self._ranker, self._emit = _Ranker(n, by, smallest), emit
        self.ranking: State[Rows] = State(expire_after=expire_after)

    def execute(self, tup: Tuple, out: Collector) -> None:
        before = self.ranking._dirty.get(tup.key) or self.ranking._clean.get(
            tup.key, []
        )
        rows = self._ranker.add(before, tup)
        if rows is before:
            return
        for i, row in enumerate(rows):
            if i >= len(before) or row is not before[i]:
                self._emit(Ranked(tup.key, i + 1, stored_tuple(row, tup.key)), out)
        # The ranking changes last, so that a tuple whose emit has failed can be retried.
        self.ranking[tup.key] = rows


class WindowTopN(Windowed[Rows]):
    """Emits the n best tuples of each key and window when it closes, the best first."""

    def __init__(
        self,
        windows: Windows,
        n: int,
        *,
        by: Callable[[Tuple], Any],
        emit: Emit,
        smallest: bool = False,
    ) -> None:
        ranker = _Ranker(n, by, smallest)

        def emit_each(window: Window, rows: Rows, out: Collector) -> None:
            for rank, row in enumerate(rows[:n], 1):
                tup = stored_tuple(row, window.key)
                emit(Ranked(window.key, rank, tup, window), out)

        super().__init__(
            windows, emit=emit_each, initial=list, add=ranker.add, merge=ranker.merge
        )


class Deduplicate(Operator):
    """Passes each key's first tuple on unchanged, and drops the others within a time of it.

    Group its input by what identifies a record, and give it the fields of that input.
    """

    def __init__(self, clock: Clock, within: timedelta) -> None:
        if not isinstance(clock, Clock):
            raise TypeError("the clock must be gale.EventTime or gale.ProcessingTime")
        self._within, self._in_event_time = duration_nanos(within), clock is EventTime
        if self._within <= 0:
            raise ValueError(
                "the time within which tuples are duplicates must be above 0"
            )
        self.seen = Deadlines(clock._name)

    def _set_inputs(self, inputs: Sequence[Subscription]) -> None:
        if not all(source.fields for source in inputs):
            raise ValueError(
                "Deduplicate needs a fields grouping, "
                "or it would take all tuples for duplicates"
            )

    def execute(self, tup: Tuple, out: Collector) -> None:
        scope = self.seen._scope
        at = self._time_of(tup, self._within, out) if self._in_event_time else scope.now
        if at is None:
            return
        if at < self.seen._dues.get(tup.key, at):
            self._task.metric("duplicates").add()
        elif self._in_event_time and at < scope.watermark:
            # Its key may have been forgotten, so it cannot be told from a duplicate.
            self._handle_late(tup, scope.watermark, out)
        else:
            out.emit(*tup)
            self.seen.set(tup.key, at + self._within)
