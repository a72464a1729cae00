"""What the package's own stateful bolts share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ._collectors import Collector
from ._components import Bolt
from ._table import MISSING, Scope, Table
from ._task import Task
from ._time import FIRST, LAST, time_of
from ._tuple import Source, Tuple
from ._windows import Windows

LATE = "late"


class Subscription(NamedTuple):
    """One input of a bolt. It has no fields unless its grouping is by fields."""

    component: str
    stream: str
    fields: Sequence[str]


class Operator(Bolt):
    """A window, a join or the like."""

    # This tells gale replay how far the results reach, if that is known.
    _rule: Windows | None = None
    _in_event_time = False

    def _set_inputs(self, inputs: Sequence[Subscription]) -> None:
        """Raises a ValueError unless the bolt can work with these inputs."""

    def _end(self, out: Collector) -> None:
        """Emits all that waits for more input, since the input has ended."""

    def open(self, task: Task) -> None:
        self._task = task
        if self._in_event_time:
            task.metric(LATE)

    def _time_of(self, tup: Tuple, margin: int, out: Collector) -> int | None:
        """Returns None for a tuple that it has rejected, for a time too near the limits."""
        if tup._nanos is None:
            raise ValueError(
                f"a tuple from {tup.component!r} has no event time; emit it with time="
            )
        if FIRST + margin < tup._nanos < LAST - margin:
            return tup._nanos
        out.reject(
            "its event time, or one of its windows, lies outside the years 1678 to 2262"
        )
        return None

    def _handle_late(
        self,
        tup: Tuple,
        watermark: int,
        out: Collector,
        what: str = "its event time is before",
        cure: str = "",
    ) -> None:
        self._task.metric(LATE).add()
        if LATE in self._task._setup["read_streams"]:
            out.emit(*tup, stream=LATE)
            return
        reason = (
            f"{what} the watermark {time_of(watermark).isoformat()}; "
            f"raise the delay of watermarks={cure}"
        )
        out._append({"do": "reject", "late": True, "error": reason})


def call_back(
    scope: Scope,
    at: int | None,
    out: Collector,
    call: Callable[[], None],
    describe: Callable[[], tuple[str, dict[str, Any]]],
) -> None:
    """Runs the user's code for a deadline. describe gives a failure's name and record."""
    out._set_due(at)
    try:
        call()
        scope.callback_succeeded = True
    except Exception as error:  # noqa: BLE001
        scope.callback_failed(error, *describe(), out)
    out._set_due(None)


class Deadlines(Table):
    """A deadline in nanoseconds for each key, and no value."""

    def __init__(
        self, clock: str, fire: Callable[[Any, int, Collector], None] | None = None
    ) -> None:
        super().__init__()
        self._clock, self._fire = clock, fire

    def set(self, key: Any, due: int) -> None:
        if self._edit(key) is MISSING:
            self._insert(key, None)
        self._set_due(key, min(due, LAST))

    def set_by(self, key: Any, due: int) -> None:
        """Keeps an earlier deadline."""
        if due < self._dues.get(key, due + 1):
            self.set(key, due)

    def _expire(self, key: Any, at: int, out: Collector) -> None:
        self._remove(key)
        if self._fire is not None:
            self._fire(key, at, out)


def stored_form(tup: Tuple) -> list[Any]:
    """Has the names of the fields, so that it stays right if the code changes."""
    return [tup._nanos, tup.component, tup.stream, tup.as_dict()]


def stored_tuple(form: list[Any], key: Any) -> Tuple:
    """Is the inverse of stored_form, and ignores any items after that form."""
    tup = Tuple()
    tup._nanos, tup.key, tup.values = form[0], key, tuple(form[3].values())
    tup._source = _source_of(form[1], form[2], tuple(form[3]))
    return tup


@lru_cache(maxsize=256)
def _source_of(component: str, stream: str, fields: tuple[str, ...]) -> Source:
    return Source(component, stream, 0, fields, {})
