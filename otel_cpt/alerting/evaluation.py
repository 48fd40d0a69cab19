"""One run of the rules on a store: what `serve` repeats, and what `drift` does once."""

from collections.abc import Callable, Collection, Sequence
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
from otel_cpt.alerting.states import Transitions, tell_untold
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
    tell_untold(ledger, hooks, now)
    windows.refresh(ledger, now)
    # Attempts that arrive from here on are not in `windows`, and must count as new next time.
    counted = changes.mark_of(ledger, "windows").batch
    run = _Run(ledger, settings, hooks, now)
    for stream in run.streams:
        changed = stream.scope in run.changed_from
        if changed or run.new_basis or (thorough and run.maturing(stream)):
            run.regressions(stream)
        if changed or thorough:
            run.silences(stream)
    if thorough:
        run.budgets()
    run.notices()
    ledger.write(changes.marking("rules", changes.Mark(counted, run.basis, now)))
    return run.news


class _Run:
    def __init__(self, ledger: Ledger, settings: AlertSettings, hooks: Sequence[Hook], now: datetime) -> None:
        self._ledger, self._settings, self._hooks, self._now = ledger, settings, hooks, now
        self._mark = changes.mark_of(ledger, "rules")
        self._stored = current(ledger, datetime.min)
        self._delays = windows.recent_verdict_delays(ledger)
        self._arrivals = tables.arrivals(ledger)
        self.news: list[Alert] = []
        self.changed_from: dict[Scope, int] = {}
        for each in changes.touched_since(ledger, self._mark):
            scope = Scope(each.environment, each.task_type)
            self.changed_from[scope] = min(self.changed_from.get(scope, NEVER), micros(each.earliest))
            self._arrivals[scope] = now

        traffic, decisions = windows.hourly_counts(ledger), regressions.decisions_of(ledger)
        first = min((instant(row["hours"][0] * HOUR) for row in traffic), default=now)
        self._price_changes = list_prices.changes(ledger, first, now)
        tuning, repricing = (
            regressions.tuning_of(settings),
            list_prices.repricing(ledger, self._price_changes),
        )
        self.streams = []
        for row in traffic:
            scope = Scope(row["environment"], row["task_type"])
            hours, counts, unverified = (np.array(row[name]) for name in ("hours", "counts", "unverified"))
            own = decisions.get(scope, [])
            self.streams.append(Stream(ledger, scope, hours, counts, unverified, repricing, tuning, own))
        self.basis = id_of(
            ledger.prices().sha256, self._price_changes, tuning, sorted(settings.disabled), decisions
        )
        self.new_basis = self.basis != self._mark.basis

    def maturing(self, stream: Stream) -> bool:
        """Whether it had attempts that were too young to be called unverified."""
        return int(stream.hours[-1] + 1) * HOUR > self._settled(stream, self._mark.ran_at or self._now)

    def regressions(self, stream: Stream) -> None:
        scope, now = stream.scope, self._now
        resumed = resume(stream, self.changed_from.get(scope, NEVER), micros(now), self._settled(stream, now))
        name_model = partial(regressions.gaining_model, self._ledger)
        arrival = {"changed_at": self._arrivals.get(scope, now)}
        strata = [row | arrival for row in regressions.strata(scope, resumed.monitor)]
        self._apply(
            _about(scope, RULES),
            regressions.findings(scope, resumed.episodes, resumed.context, name_model, current=True),
            resumed.statements + tables.strata_replacement(scope),
            {"fresh_strata": pa.Table.from_pylist(strata, tables.STRATA)},
        )

    def silences(self, stream: Stream) -> None:
        scope, now = stream.scope, micros(self._now)
        if (past := stream.hours <= now // HOUR).any():
            arriving = self._now - self._arrivals.get(scope, self._now) < _BACKLOG
            found = silences.findings(scope, stream.hours[past], stream.counts[past], now, arriving=arriving)
            self._apply(_about(scope, ["no_data"]), found)

    def budgets(self) -> None:
        found = budgets.findings(self._ledger, self._settings, self._now, self._now)
        self._apply(lambda alert: alert.kind == "budget", found)

    def notices(self) -> None:
        """Finding them reprices a week, so between changes of price they only expire."""
        if self.new_basis:
            found = list_prices.dated_notices(self._ledger, self._price_changes, self._now)
            found += list_prices.pin_notices(self._ledger, self._now)
        else:
            notices = (alert for alert in self._stored if alert.kind == "price_change")
            young = (alert for alert in notices if self._now - alert.started_at < list_prices.NOTICE_LIFE)
            found = [Finding(alert) for alert in young if alert.state is State.FIRING]
        self._apply(lambda alert: alert.kind == "price_change", found)

    def _settled(self, stream: Stream, time: datetime) -> int:
        return regressions.settled(micros(time), self._delays.get(stream.scope.task_type))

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
        self.news += transitions.news


def _about(scope: Scope, kinds: Collection[str]) -> Callable[[Alert], bool]:
    return lambda alert: alert.kind in kinds and (alert.environment, alert.task_type) == scope
