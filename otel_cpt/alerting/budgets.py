"""Findings of the kind `budget`."""

from datetime import datetime, timedelta

import numpy as np

from otel_cpt.alerting.findings import Finding, sighting
from otel_cpt.alerting.histories import micros
from otel_cpt.alerting.settings import AlertSettings, Budget
from otel_cpt.analysis.arrays import Floats
from otel_cpt.analysis.drift.attempts import HOUR
from otel_cpt.analysis.drift.budget import LOOKBACK_H, Burn, burns
from otel_cpt.analysis.windows import Window, window_at
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.alerts import hourly_spend
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.views import Views
from otel_cpt.wording import dollars


def findings(ledger: Ledger, settings: AlertSettings, since: datetime, now: datetime) -> list[Finding]:
    """For the months from that of `since` to that of `now`."""
    months = [window_at(since, "month")]
    while months[-1].end <= now:
        months.append(window_at(months[-1].end, "month"))
    start = months[0].start - timedelta(hours=LOOKBACK_H)
    found = []
    for budget in settings.budgets:
        spend = _hourly(ledger, Selection(start, now, budget.task_type, budget.environment), start, now)
        for month in months:
            first, last = ((time - start) // timedelta(hours=1) for time in (month.start, month.end))
            hours = spend[first - LOOKBACK_H : last]
            for burn in burns(hours, last - first, budget.usd_per_month, settings.min_effect / 2):
                found.append(_finding(budget, month, burn, micros(now)))
    return found


def _hourly(ledger: Ledger, selection: Selection, start: datetime, now: datetime) -> Floats:
    spend = np.zeros((micros(now) - micros(start)) // HOUR + 1)
    for row in (*hourly_spend(ledger, selection), *metered_excess(Views(ledger), selection)):
        spend[(micros(row["hour"]) - micros(start)) // HOUR] += float(row["cost"] or 0)
    return spend


def _finding(budget: Budget, month: Window, burn: Burn, now: int) -> Finding:
    start, end, limit = micros(month.start), micros(month.end), budget.usd_per_month
    fired = min(start + burn.fired * HOUR, now)
    ended, resolution = (end, "expired") if end <= now else (None, None)
    if burn.ended is not None:
        ended, resolution = min(start + burn.ended * HOUR, now), "recovered"
    state = "is spent" if burn.spent > limit else "will not last"
    return Finding(
        sighting(
            ("budget", budget.environment, budget.task_type, None),
            start + (burn.fired - 1) * HOUR,
            fired,
            ended,
            resolution=resolution,
            baseline=limit,
            value=burn.projected,
            extra_usd_per_day=max(burn.daily - limit / (month.end - month.start).days, 0),
            summary=f"The budget of {dollars(limit)} for {month.label} {state}: "
            f"{dollars(burn.spent)} is gone.",
            cause=f"At {dollars(burn.daily)} a day the month will end at {dollars(burn.projected)}.",
        )
    )
