"""When a task type has been silent for longer than its own habits explain."""

import numpy as np

from otel_cpt.analysis.arrays import Ints
from otel_cpt.analysis.drift.baseline import MIN_ATTEMPTS

MEMORY_H = 28 * 24
_WEEK_H = 7 * 24
GIVE_UP_H = _WEEK_H
"""After this long, the task type counts as retired."""
_MISSED = 30
_NIGHT_H = 4


def silences(hours: Ints, counts: Ints, settled: int) -> list[tuple[int, int, int | None]]:
    """From the hours that had attempts, in order: each silence's first hour, alert and end.

    Hours are counted since 1970. Those from `settled` on may yet get attempts.
    """
    totals = np.concatenate([[0], np.cumsum(counts)])
    gaps = np.diff(hours, append=max(settled, hours[-1] + 1)) - 1
    ordinary = gaps.copy()
    found = []
    for index in _candidates(hours, totals, gaps).tolist():
        first = int(hours[index]) + 1
        oldest = int(np.searchsorted(hours, first - MEMORY_H))
        known = first - int(hours[oldest])
        longest = _longest_irregular(hours[oldest:index], ordinary[oldest:index])
        wait = max(1, 3 * longest, -(-_MISSED * known // int(totals[index + 1] - totals[oldest])))
        wait = max(wait, _hours_to_miss(hours, totals, first - (_WEEK_H if known >= _WEEK_H else 24)))
        if known < _WEEK_H and longest >= _NIGHT_H:
            # It rests at night, so it may rest at weekends.
            wait = max(wait, 4 * 24)
        if wait <= gaps[index] and known >= 24:
            ordinary[index] = 0
            found.append((first, first + wait, int(hours[index + 1]) if index + 1 < len(hours) else None))
    return found


def _candidates(hours: Ints, totals: Ints, gaps: Ints) -> Ints:
    oldest = np.searchsorted(hours, hours + 1 - MEMORY_H)
    attempts = totals[1:] - totals[oldest]
    return np.flatnonzero(
        (attempts >= MIN_ATTEMPTS) & (gaps * attempts >= _MISSED * (hours + 1 - hours[oldest]))
    )


def _longest_irregular(hours: Ints, gaps: Ints) -> int:
    """Nights and weekends come back each week, and the comparison with last week allows for them."""
    rests = gaps >= _NIGHT_H
    starts, lengths = hours[rests], gaps[rests]
    repeats = (abs(abs(starts - starts[:, None]) - _WEEK_H) <= 2) & (abs(lengths - lengths[:, None]) <= 2)
    return int(max(gaps[~rests].max(initial=0), lengths[~repeats.any(axis=1)].max(initial=0)))


def _hours_to_miss(hours: Ints, totals: Ints, since: int) -> int:
    """How long it took, from this hour, for a good part of `_MISSED` attempts to come."""
    enough = np.searchsorted(totals, totals[np.searchsorted(hours, since)] + _MISSED // 2) - 1
    return min(int(hours[min(enough, len(hours) - 1)]) + 1 - since, _WEEK_H) * 3 // 2
