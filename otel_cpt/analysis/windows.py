"""Hours, days, weeks and months in a time zone, and whether their verdicts can have arrived."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from otel_cpt.analysis.arrays import Ints

UNITS = ("hour", "day", "week", "month")
VERDICT_SHARE = 0.99
"""A window has settled once this share of a task type's verdicts would have come."""


@dataclass(frozen=True)
class Window:
    """`start` and `end` are in UTC; `label` is local: 2027-01-31T09:00+01:00, 2027-01-31 or 2027-01."""

    start: datetime
    end: datetime
    label: str


def window_at(instant: datetime, unit: str, zone: tzinfo = UTC) -> Window:
    """The window that holds an aware time. Weeks start on Monday."""
    local = instant.astimezone(zone)
    if unit == "hour":
        hour = local.replace(minute=0, second=0, microsecond=0)
        start = hour.astimezone(UTC)
        return Window(start, start + timedelta(hours=1), hour.isoformat(timespec="minutes"))
    first = local.date()
    if unit == "month":
        first = first.replace(day=1)
        following = (first + timedelta(days=31)).replace(day=1)
    elif unit == "week":
        first -= timedelta(days=first.weekday())
        following = first + timedelta(days=7)
    else:
        following = first + timedelta(days=1)
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, following))
    return Window(start, end, first.isoformat()[: 7 if unit == "month" else 10])


def windows_of(times: NDArray[np.datetime64], unit: str, zone: tzinfo = UTC) -> tuple[list[Window], Ints]:
    """The windows that hold any of these UTC times, in order, and each time's index. NaT gets -1."""
    unknown = np.isnat(times)
    micros = times.astype("datetime64[us]").view(np.int64)
    ordered = np.sort(micros[~unknown])
    windows, firsts, position = [], [], 0
    while position < len(ordered):
        firsts.append(ordered[position])
        windows.append(window_at(_EPOCH + timedelta(microseconds=int(firsts[-1])), unit, zone))
        end = (windows[-1].end - _EPOCH) // timedelta(microseconds=1)
        position = max(int(np.searchsorted(ordered, end)), position + 1)
    return windows, np.searchsorted(np.array(firsts, np.int64), micros, "right") - 1


def settling_time(verdict_delay_s: float | None) -> timedelta:
    """How long an attempt may go without its verdict, given the `VERDICT_SHARE` quantile of the delay.

    With no verdict yet to learn from, it is the day after which an open attempt closes.
    """
    return timedelta(days=1) if verdict_delay_s is None else timedelta(seconds=max(verdict_delay_s, 300))


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
