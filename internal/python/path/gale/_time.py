"""Converts times and durations to nanoseconds, in which the worker counts."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
# The worker's times lie between these, in the years 1677 and 2262.
FIRST, LAST = -(2**63) + 1, 2**63 - 1


def micros_of(time: datetime) -> int:
    if not isinstance(time, datetime):
        raise TypeError(
            f"a time must be a datetime, not {time!r:.80}; "
            "for Unix seconds, use datetime.fromtimestamp(seconds, timezone.utc)"
        )
    if time.utcoffset() is None:
        raise ValueError(
            f"the time {time} has no zone, so it is ambiguous; "
            "use datetime.now(timezone.utc), or time.replace(tzinfo=...)"
        )
    return (time - EPOCH) // MICROSECOND


def nanos_of(time: datetime) -> int:
    return min(max(micros_of(time) * 1000, FIRST), LAST)


def time_of(nanos: int) -> datetime:
    return EPOCH + timedelta(0, 0, nanos // 1000)


def duration_nanos(duration: timedelta) -> int:
    if not isinstance(duration, timedelta):
        raise TypeError(
            f"a duration must be a timedelta, such as timedelta(seconds=5), not {duration!r:.80}"
        )
    return duration // MICROSECOND * 1000
