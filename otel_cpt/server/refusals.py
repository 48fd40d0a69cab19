"""Counting what is turned away, and saying so in the log without flooding it."""

import logging
import time

from otel_cpt.health import Health
from otel_cpt.receiver.records import Receipt

_QUIET_S = 60

log = logging.getLogger(__name__)


def refuse(health: Health, reason: str, cause: object) -> None:
    health.refused[reason] += 1
    if _is_due(health, reason):
        log.warning("refused a request: %s", cause, extra={"reason": reason, "total": health.refused[reason]})


def acknowledge(health: Health, signal: str, receipt: Receipt) -> None:
    health.accepted[signal] += receipt.accepted
    health.rejected[signal] += receipt.rejected
    # Most exporters ignore a partial success, so this is where its cause can be found.
    if receipt.rejected and _is_due(health, signal):
        log.warning("%s", receipt.message, extra={"signal": signal, "total": health.rejected[signal]})


def _is_due(health: Health, topic: str) -> bool:
    now = time.monotonic()
    if due := now - health.logged_at.get(topic, -_QUIET_S) >= _QUIET_S:
        health.logged_at[topic] = now
    return due
