"""One run of the rules on a store: what `serve` repeats, and what `drift` does once."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from otel_cpt.alerting import budgets, list_prices, regressions, silences
from otel_cpt.alerting.actions import current
from otel_cpt.alerting.alert import Alert, State
from otel_cpt.alerting.findings import Finding, id_of
from otel_cpt.alerting.histories import Scope, instant, micros
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.resuming import Stream, resume
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.alerting.states import Transitions
from otel_cpt.analysis.drift.attempts import HOUR, NEVER
from otel_cpt.analysis.drift.rules import RULES
from otel_cpt.store import Ledger, changes, windows
from otel_cpt.store import alerts as tables
from otel_cpt.store.ledger import Statement

_BACKLOG = timedelta(minutes=10)
"""A task type that had new data this lately is not silent, however old the data was."""


def evaluate(
    ledger: Ledger, settings: AlertSettings, hooks: Sequence[Hook], now: datetime, *, thorough: bool = True
) -> list[Alert]:
    """Store what has changed and queue the messages. Returns the alerts that hooks are told of.

    Unless `thorough`, it leaves out the budgets and whatever only the passing of time can change.
    """
    windows.refresh(ledger, now)
    return _Run(ledger, settings, hooks, now).everything(thorough)


class _Run:
    def __init__(self, ledger: Ledger, settings: AlertSettings, hooks: Sequence[Hook], now: datetime) -> None:
        self._ledger, self._settings, self._hooks, self._now = ledger, settings, hooks, now
        self._mark = changes.mark_of(ledger, "rules")
        self._stored = current(ledger, datetime.min)
        self._settling = windows.settling_times(ledger)
        self._news: list[Alert] = []

    def everything(self, thorough: bool) -> list[Alert]:
        ledger, now = self._ledger, self._now
        # Only what `windows` has seen, since the streams' extents come from there.
        counted = changes.mark_of(ledger, "windows").batch
        touched = changes.touched_since(ledger, self._mark)
        traffic = windows.hourly_counts(ledger)
        first = instant(min((row["hours"][0] * HOUR for row in traffic), default=micros(now)))
        price_changes = list_prices.changes(ledger, first, now)
        decisions = regressions.decisions_of(ledger)
        basis = id_of(
            ledger.prices().sha256,
            list(price_changes),
            self._settings.model_dump_json(exclude={"disabled"}),
            sorted(self._settings.disabled),
            decisions,
        )
        arrivals = {
            (row["environment"], row["task_type"]): row["changed_at"] for row in tables.arrivals(ledger)
        }
        changed_from: dict[Scope, int] = {}
        for each in touched:
            scope = Scope(each.environment, each.task_type)
            changed_from[scope] = min(changed_from.get(scope, NEVER), micros(each.earliest))
            arrivals[scope] = now

        for row in traffic:
            scope = Scope(row["environment"], row["task_type"])
            stream = Stream(
                ledger,
                scope,
                np.array(row["hours"]),
                np.array(row["counts"]),
                list_prices.repricing(ledger, price_changes),
                regressions.tuning_of(self._settings),
                decisions.get(scope, []),
            )
            changed_at = instant(micros(arrivals.get(scope, now)))
            if scope in changed_from or basis != self._mark.basis or (thorough and self._maturing(stream)):
                self._regressions(stream, changed_from.get(scope, NEVER), changed_at)
            if scope in changed_from or thorough:
                self._silences(stream, arriving=now - changed_at < _BACKLOG)
        if thorough:
            self._apply(
                lambda alert: alert.kind == "budget", budgets.findings(ledger, self._settings, now, now)
            )
        self._notices(price_changes, anew=basis != self._mark.basis)
        batch = min(changes.latest_batch(self._mark, touched), counted)
        ledger.write(changes.marking("rules", changes.Mark(batch, basis, now)))
        return self._news

    def _settled(self, scope: Scope, time: datetime) -> int:
        return micros(time - max(self._settling.get(scope.task_type, timedelta()), timedelta(hours=1)))

    def _maturing(self, stream: Stream) -> bool:
        """Whether it had attempts that were too young to be called unverified."""
        return bool(
            (stream.hours[-1] + 1) * HOUR > self._settled(stream.scope, self._mark.ran_at or self._now)
        )

    def _regressions(self, stream: Stream, changed_from: int, changed_at: datetime) -> None:
        scope = stream.scope
        resumed = resume(stream, changed_from, micros(self._now), self._settled(scope, self._now))
        name_model = partial(regressions.gaining_model, self._ledger)
        found = regressions.findings(scope, resumed.episodes, resumed.context, name_model, current=True)
        strata = [row | {"changed_at": changed_at} for row in regressions.strata(scope, resumed.monitor)]
        self._apply(
            lambda alert: alert.kind in RULES and (alert.environment, alert.task_type) == scope,
            found,
            resumed.statements + tables.strata_replacement(scope),
            {"fresh_strata": pa.Table.from_pylist(strata, tables.STRATA)},
        )

    def _silences(self, stream: Stream, *, arriving: bool) -> None:
        past = stream.hours <= micros(self._now) // HOUR
        if past.any():
            hours, counts = stream.hours[past], stream.counts[past]
            found = silences.findings(stream.scope, hours, counts, micros(self._now), arriving=arriving)
            self._apply(
                lambda alert: (alert.kind, alert.environment, alert.task_type) == ("no_data", *stream.scope),
                found,
            )

    def _notices(self, price_changes: dict[datetime, list[str]], *, anew: bool) -> None:
        """Finding them reprices a week, so between changes of price they only expire."""
        if anew:
            found = list_prices.dated_notices(self._ledger, price_changes, self._now)
            found += list_prices.pin_notices(self._ledger, self._now)
        else:
            young = (
                alert for alert in self._stored if self._now - alert.started_at < list_prices.NOTICE_LIFE
            )
            found = [
                Finding(alert)
                for alert in young
                if alert.kind == "price_change" and alert.state is State.FIRING
            ]
        self._apply(lambda alert: alert.kind == "price_change", found)

    def _apply(
        self,
        examined: Callable[[Alert], bool],
        found: Sequence[Finding],
        statements: Sequence[Statement] = (),
        visible: dict[str, pa.Table] | None = None,
    ) -> None:
        transitions = Transitions(self._now, self._ledger.prices().version, self._mark.ran_at)
        wanted = (each for each in found if each.alert.kind not in self._settings.disabled)
        transitions.reconcile(filter(examined, self._stored), wanted)
        if writes := [*statements, *transitions.statements(self._hooks)]:
            self._ledger.write(writes, visible)
        self._news += transitions.news
