"""Running the rules over history, which stores and sends nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from otel_cpt import progress
from otel_cpt.alerting import budgets, list_prices, regressions, silences
from otel_cpt.alerting.alert import Alert
from otel_cpt.alerting.findings import Finding
from otel_cpt.alerting.histories import COLUMNS, DETAILS, Scope, by_scope, micros
from otel_cpt.alerting.regressions import ModelNamer
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.analysis.drift.attempts import HOUR, NEVER, Attempts
from otel_cpt.analysis.drift.monitor import Monitor, Rebaseline
from otel_cpt.store import Ledger, Selection, read_attempts
from otel_cpt.store.samples import verdict_delays


@dataclass(frozen=True)
class Replay:
    alerts: list[Alert]
    """Those that fired, in order."""
    strata: list[dict[str, Any]]
    span: timedelta
    """From the first attempt to the last."""


def replay(
    ledger: Ledger,
    settings: AlertSettings,
    selection: Selection,
    baseline: tuple[datetime, datetime] | None = None,
) -> Replay:
    """`baseline` pins every stratum's, in place of the store's own decisions."""
    extent = pc.min_max(read_attempts(ledger, ["started_at"], selection)["started_at"]).as_py()
    if extent["min"] is None:
        return Replay([], [], timedelta())
    first, last = (extent[end].replace(tzinfo=UTC) for end in ("min", "max"))
    changed = list_prices.changes(ledger, first, last)
    table = read_attempts(ledger, COLUMNS + DETAILS, selection, list_prices.repricing(ledger, changed))
    decisions, delays = regressions.decisions_of(ledger), verdict_delays(ledger)
    found = list_prices.dated_notices(ledger, changed, last) + budgets.findings(ledger, settings, first, last)
    found = [each for each in found if _selected(each.alert, selection)]
    strata: list[dict[str, Any]] = []
    pin = [Rebaseline(micros(baseline[0]), micros(baseline[1]))] if baseline else None
    done = 0
    for scope, attempts in by_scope(table):
        progress.say("Replaying", done / len(table))
        done += len(attempts)
        own, rows = replay_scope(
            scope,
            attempts,
            settings,
            now=micros(last),
            verdict_delay_s=delays.get(scope.task_type),
            decisions=pin or decisions.get(scope, []),
            name_model=partial(regressions.gaining_model, ledger),
        )
        found, strata = found + own, strata + rows
    alerts = [replace(alert, price_version=ledger.prices().version) for alert in fired(found, settings)]
    strata.sort(key=lambda row: (row["task_type"], row["config"], row["environment"] or ""))
    return Replay(alerts, strata, last - first)


def replay_scope(
    scope: Scope,
    attempts: Attempts,
    settings: AlertSettings,
    *,
    now: int,
    verdict_delay_s: float | None,
    decisions: Sequence[Rebaseline] = (),
    name_model: ModelNamer = lambda scope, change: None,
) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The findings and strata of one task type in one environment."""
    monitor = Monitor()
    settled = regressions.settled(now, verdict_delay_s)
    context = monitor.context(attempts.between, regressions.tuning_of(settings), settled)
    episodes = monitor.advance(NEVER, context, decisions) + monitor.episodes()
    hours, counts = np.unique(attempts.start // HOUR, return_counts=True)
    found = regressions.findings(scope, episodes, context, name_model, current=False)
    return found + silences.findings(scope, hours, counts, now), regressions.strata(scope, monitor)


def fired(found: Sequence[Finding], settings: AlertSettings) -> list[Alert]:
    alerts = (
        each.explained() for each in found if each.alert.fired_at and each.alert.kind not in settings.disabled
    )
    return sorted(alerts, key=lambda alert: (alert.fired_at, alert.kind, alert.id))


def _selected(alert: Alert, selection: Selection) -> bool:
    return all(getattr(selection, name) in (None, getattr(alert, name)) for name in Scope._fields)
