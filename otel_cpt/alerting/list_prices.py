"""Changes of list price: each is a notice, and detection prices all attempts as after the latest."""

from datetime import UTC, datetime, time, timedelta

import pyarrow as pa

from otel_cpt.alerting.findings import Finding, sighting
from otel_cpt.alerting.histories import Scope, micros
from otel_cpt.store import Ledger, Repricing, Selection, pins, read_attempts
from otel_cpt.store.alerts import priced_models
from otel_cpt.wording import dollars, listed

NOTICE_LIFE = timedelta(days=1)
_SAMPLE = timedelta(days=7)
_NOTICEABLE = 0.001


def changes(ledger: Ledger, since: datetime, until: datetime) -> dict[datetime, list[str]]:
    """When in this span the pinned rates of models in use change, in order, and for which models."""
    models: dict[datetime, list[str]] = {}
    for row in priced_models(ledger):
        for day in ledger.prices().rate_changes(row["provider"], row["model"]):
            if since < (start := datetime.combine(day, time(), UTC)) <= until:
                models.setdefault(start, []).append(row["model"])
    return dict(sorted(models.items()))


def repricing(ledger: Ledger, changed: dict[datetime, list[str]]) -> Repricing | None:
    return Repricing(ledger.prices(), max(changed)) if changed else None


def dated_notices(ledger: Ledger, changed: dict[datetime, list[str]], now: datetime) -> list[Finding]:
    table, found = ledger.prices(), []
    for start, models in changed.items():
        old, new = Repricing(table, start - timedelta(days=1)), Repricing(table, start)
        cause = f"The list price of {listed(models)} changed on {start.date()}."
        found += _notices(ledger, (old, new), start, now, cause)
    return found


def pin_notices(ledger: Ledger, now: datetime) -> list[Finding]:
    history = pins.history(ledger)
    if len(history) < 2:
        return []
    earlier, latest = history[-2:]
    old = Repricing(pins.find_table(ledger, str(earlier.pin)))
    cause = f"The price table {latest.version} was pinned in place of {earlier.version}."
    return _notices(ledger, (old, None), latest.pinned_at.replace(tzinfo=UTC), now, cause)


def _notices(
    ledger: Ledger, rates: tuple[Repricing, Repricing | None], start: datetime, now: datetime, cause: str
) -> list[Finding]:
    """One for each task type whose last week costs more or less at the new rates."""
    week = Selection(start - _SAMPLE, start)
    columns = ["attempt_id", *Scope._fields, "cost_usd"]
    old, new = (read_attempts(ledger, columns, week, each) for each in rates)
    both = old.join(new.select(["attempt_id", "cost_usd"]), "attempt_id", right_suffix="_new")
    priced = both.filter(both["cost_usd"].is_valid())
    sums: pa.Table = (
        priced.filter(priced["cost_usd_new"].is_valid())
        .group_by(list(Scope._fields))
        .aggregate([("cost_usd", "sum"), ("cost_usd_new", "sum"), ("cost_usd", "count")])
    )
    over = start + NOTICE_LIFE <= now
    found = []
    for row in sums.to_pylist():
        before, after, count = row["cost_usd_sum"], row["cost_usd_new_sum"], row["cost_usd_count"]
        if before and abs(after / before - 1) >= _NOTICEABLE:
            alert = sighting(
                ("price_change", row["environment"], row["task_type"], None),
                micros(start),
                micros(start),
                micros(start + NOTICE_LIFE) if over else None,
                resolution="expired" if over else None,
                baseline=before / count,
                value=after / count,
                extra_usd_per_day=(after - before) / _SAMPLE.days,
                summary=f"The same work now costs {after / before - 1:+.1%}: "
                f"{dollars(after / count)} an attempt, from {dollars(before / count)}.",
                cause=cause,
            )
            found.append(Finding(alert))
    return found
