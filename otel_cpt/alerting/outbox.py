"""At-least-once delivery: a message is stored with its change of state, and stays until accepted."""

import json
import logging
import math
import time
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from otel_cpt.alerting import senders
from otel_cpt.alerting.alert import Alert, State
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.messages import Message, TrialAlert
from otel_cpt.alerting.senders import DeliveryError
from otel_cpt.jobs import Job
from otel_cpt.store import outbox as table
from otel_cpt.store.ledger import Ledger, Statement
from otel_cpt.store.priority import Priority, running_as

log = logging.getLogger(__name__)

_POLL_S = 2.0
_ROUND_S = 2.0
"""`serve` waits for its jobs when it stops, so a long backlog goes out in short rounds."""
_LONGEST_RETRY_S = 300
_REJECTED_RETRY_S = 3600
_GONE_RETRY_S = 365 * 86400
"""410 asks a sender to stop. Starting `serve` makes every message due again."""
_HOOK_IS_DOWN = frozenset({None, 408, 410, 429, 502, 503, 504})
"""After these statuses, or no reply, all the hook's messages wait. Any other may concern one message."""
_RESEND_S = 60.0
_RESEND_RESOLVED = timedelta(minutes=5)
_ORPHAN_LIFE = timedelta(days=7)


def enqueue(hooks: Sequence[Hook], alerts: Iterable[Alert], now: datetime) -> list[Statement]:
    """Statements for the transaction that records these alerts' new states."""
    return [
        table.insertion(_new_id(), hook.name, alert.id, json.dumps(alert.to_json(), allow_nan=False), now)
        for alert in alerts
        for hook in hooks
        if alert.state is not State.PENDING and hook.wants(alert)
    ]


def deliver(ledger: Ledger, hooks: Sequence[Hook], now: datetime) -> dict[str, str]:
    """Send all that is due. Returns, for each hook that is left with something to hear, the reason."""
    failures = {}
    for hook in hooks:
        hook.check_complete()
        _drain(ledger, hook, now)
        if hook.type == "alertmanager":
            try:
                _resend(ledger, hook, now)
            except DeliveryError as error:
                failures[hook.name] = str(error)
    names = {hook.name for hook in hooks}
    waiting = (row for row in table.backlog(ledger) if row["hook"] in names)
    return failures | {row["hook"]: row["last_error"] or "not tried yet" for row in waiting}


def send_test(hooks: Sequence[Hook]) -> dict[str, str | None]:
    """Send each hook a test message now. Returns, by name, why it failed or None."""
    for hook in hooks:
        hook.check_complete()
    now = datetime.now(UTC)
    summary = "This hook works. Nothing is wrong, and you can close this."
    alert = TrialAlert(
        f"test-{uuid.uuid4().hex[:8]}", "test", State.FIRING, now, now, fired_at=now, summary=summary
    )
    results: dict[str, str | None] = {}
    for hook in hooks:
        try:
            senders.send(hook, Message(_new_id(), alert, now), now)
            results[hook.name] = None
        except DeliveryError as error:
            results[hook.name] = str(error)
    return results


def jobs(ledger: Ledger, hooks: Sequence[Hook]) -> list[Job]:
    """A job for each hook, so that a slow one delays no other."""
    for hook in hooks:
        hook.check_complete()
    couriers = [Job(f"hook {hook.name}", _POLL_S, _Courier(ledger, hook).run) for hook in hooks]
    return [*couriers, Job("outbox", 3600, partial(_drop_orphans, ledger, hooks))]


class _Courier:
    def __init__(self, ledger: Ledger, hook: Hook) -> None:
        self._ledger = ledger
        self._hook = hook
        self._started = False
        self._resend_at = datetime.min.replace(tzinfo=UTC)

    @running_as(Priority.POLL)
    def run(self, now: datetime) -> None:
        if not self._started:
            # A restart is how a corrected address or secret arrives.
            table.make_due(self._ledger, self._hook.name, now)
            self._started = True
        _drain(self._ledger, self._hook, now, _ROUND_S)
        if self._hook.type == "alertmanager" and now >= self._resend_at:
            self._resend_at = now + timedelta(seconds=_RESEND_S)
            _resend(self._ledger, self._hook, now)


def _drain(ledger: Ledger, hook: Hook, now: datetime, limit_s: float = math.inf) -> None:
    deadline = time.monotonic() + limit_s
    while time.monotonic() < deadline and (row := table.next_due(ledger, hook.name, now)):
        alert = Alert.from_json(json.loads(row["alert"]))
        try:
            senders.send(hook, Message(row["id"], alert, row["queued_at"]), now)
        except DeliveryError as error:
            log.warning("hook %s did not accept alert %s, which stays queued: %s", hook.name, alert.id, error)
            until = now + timedelta(seconds=_retry_s(error, row["tries"]))
            table.postpone(ledger, row["id"], str(error), until, whole_hook=error.status in _HOOK_IS_DOWN)
        else:
            table.remove(ledger, row["id"])


def _retry_s(error: DeliveryError, tries: int) -> float:
    if error.status == 410:
        return _GONE_RETRY_S
    # A proxy in the middle of a deployment can answer 404 for a moment, so rejections back off too.
    longest = _REJECTED_RETRY_S if error.rejected else _LONGEST_RETRY_S
    return max(min(2.0 ** min(tries, 20), longest), min(error.retry_after_s, _REJECTED_RETRY_S))


def _resend(ledger: Ledger, hook: Hook, now: datetime) -> None:
    """Alertmanager forgets its alerts when it restarts, and expects to be told again."""
    alerts = map(Alert.from_row, table.announced_alerts(ledger, now - _RESEND_RESOLVED))
    if wanted := [alert for alert in alerts if hook.wants(alert)]:
        senders.to_alertmanager(hook, wanted, now)


def _drop_orphans(ledger: Ledger, hooks: Sequence[Hook], now: datetime) -> None:
    names = {hook.name for hook in hooks}
    for row in table.backlog(ledger):
        if row["hook"] not in names:
            log.warning("hook %s is no longer configured: its messages are dropped after a week", row["hook"])
            table.drop(ledger, row["hook"], now - _ORPHAN_LIFE)


def _new_id() -> str:
    return f"msg_{uuid.uuid4().hex}"
