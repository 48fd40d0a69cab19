"""Whether a month's spend is on course to pass its budget."""

from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Floats

LOOKBACK_H = 7 * 24
_CALM = 0.9
"""A projection must fall to this share of the budget to end an alert, so that it does not flap."""


@dataclass(frozen=True)
class Burn:
    """Hours are counted from the start of the month."""

    fired: int
    ended: int | None
    spent: float
    projected: float
    daily: float


def burns(spend: Floats, month_hours: int, budget: float, margin: float) -> list[Burn]:
    """`spend` is hourly, from `LOOKBACK_H` before the month up to the present hour.

    The rest of the month is projected at the rate of the last week, which evens out nights and
    weekends. A projection alerts when it is `margin` over the budget; actual spend, as soon as it is over.
    """
    totals = np.concatenate([[0], np.cumsum(spend)])
    if not spend.any():
        return []
    ends = np.arange(LOOKBACK_H + 1, len(spend) + 1)
    spent = totals[ends] - totals[LOOKBACK_H]
    known = np.clip(ends - np.flatnonzero(spend)[0], 1, LOOKBACK_H)
    hourly = (totals[ends] - totals[ends - LOOKBACK_H]) / known
    projected = spent + hourly * (month_hours + LOOKBACK_H - ends)
    over = (spent > budget) | ((projected > budget * (1 + margin)) & (known >= 24))
    calm = projected < budget * _CALM
    found, hour = [], 0
    while over[hour:].any():
        fired = hour + int(over[hour:].argmax())
        hour = fired + int(calm[fired:].argmax()) if calm[fired:].any() else len(over)
        ended = hour + 1 if hour < len(over) else None
        found.append(
            Burn(fired + 1, ended, float(spent[fired]), float(projected[fired]), 24 * float(hourly[fired]))
        )
    return found
