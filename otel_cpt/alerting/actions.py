"""What people do about alerts: acknowledge one, or accept a new baseline."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from otel_cpt.alerting.alert import Alert, State
from otel_cpt.alerting.histories import Scope
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.states import Transitions
from otel_cpt.analysis.drift.baseline import MIN_ATTEMPTS
from otel_cpt.analysis.drift.rules import RULES
from otel_cpt.errors import UsageError
from otel_cpt.store import Ledger, Selection, read_attempts
from otel_cpt.store import alerts as tables
from otel_cpt.wording import listed


def current(ledger: Ledger, resolved_since: datetime) -> list[Alert]:
    return [Alert.from_row(row) for row in tables.alerts_since(ledger, resolved_since)]


def find(ledger: Ledger, prefix: str) -> Alert:
    """By its id, or the start of it."""
    rows = tables.alerts_named(ledger, prefix) if prefix else []
    if not rows:
        raise UsageError(f"no alert has the id {prefix!r}; `otel-cpt alerts --all` lists them")
    if len(rows) > 1:
        raise UsageError(f"{prefix!r} could be {listed([row['id'] for row in rows])}")
    return Alert.from_row(rows[0])


def acknowledge(ledger: Ledger, hooks: Sequence[Hook], alert: Alert, now: datetime) -> Alert:
    """It stays firing, and its baseline stays as it is."""
    if alert.state is not State.FIRING:
        raise UsageError(f"alert {alert.id} is {alert.state}; only a firing alert can be acknowledged")
    if alert.acknowledged_at:
        return alert
    transitions = Transitions(now)
    transitions.change(alert, replace(alert, acknowledged_at=now), tell=True)
    ledger.write(transitions.statements(hooks))
    return transitions.news[0]


def accept(ledger: Ledger, hooks: Sequence[Hook], alert: Alert, now: datetime) -> list[Alert]:
    """Make the level since the alert's onset its config's baseline. Returns the alerts this resolves."""
    if alert.kind not in RULES or alert.task_type is None:
        raise UsageError(f"alert {alert.id} is of the kind {alert.kind}, which has no baseline")
    if alert.state is State.RESOLVED and alert.resolution != "retired":
        raise UsageError(f"alert {alert.id} is already resolved")
    scope = Scope(alert.environment, alert.task_type)
    return rebaseline(ledger, hooks, scope, alert.config, (alert.started_at, None), now)


def rebaseline(
    ledger: Ledger,
    hooks: Sequence[Hook],
    scope: Scope,
    config: str | None,
    span: tuple[datetime, datetime | None],
    now: datetime,
) -> list[Alert]:
    """Trail from the start of `span`, or pin to it if it has an end. Returns the alerts this resolves."""
    _check(ledger, scope, config, span, now)
    transitions = Transitions(now, writes=tables.rebaselining(scope, config, *span, now))
    for alert in current(ledger, now):
        if (
            alert.kind in RULES
            and (alert.environment, alert.task_type) == scope
            and config in (None, alert.config)
        ):
            if alert.state is State.FIRING:
                transitions.resolve(alert, "rebaselined")
            elif alert.state is State.PENDING:
                transitions.writes.append(tables.removal(alert.id))
    ledger.write(transitions.statements(hooks))
    return transitions.news


def _check(
    ledger: Ledger, scope: Scope, config: str | None, span: tuple[datetime, datetime | None], now: datetime
) -> None:
    known = [row for row in tables.strata(ledger) if row["task_type"] == scope.task_type]
    if not known:
        raise UsageError(
            f"no task type {scope.task_type!r} is watched; `otel-cpt drift` lists those that are"
        )
    if scope.environment not in (environments := dict.fromkeys(row["environment"] for row in known)):
        names = listed([name or "(none)" for name in environments])
        raise UsageError(f"give --environment for {scope.task_type!r} as one of: {names}")
    if config is not None and all(row["config"] != config for row in known):
        raise UsageError(f"task type {scope.task_type!r} has no config {config!r}")
    since, until = span
    if (until or since) > now:
        raise UsageError("a baseline cannot lie in the future")
    if until:
        selection = Selection(since, until, scope.task_type, scope.environment)
        if (count := len(read_attempts(ledger, ["started_at"], selection))) < MIN_ATTEMPTS:
            raise UsageError(f"that span has {count} attempts, and a baseline needs {MIN_ATTEMPTS}")
