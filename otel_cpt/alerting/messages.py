"""What each kind of hook is told about an alert. Names from telemetry go only where they stay plain text."""

import html
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from otel_cpt.alerting.alert import Alert, State

Document = dict[str, Any]

# Alertmanager calls an alert resolved when it stops hearing of it. Two days outlast a daily `drift` and
# most outages, so that silence from otel-cpt is not taken for a recovery.
_ALERTMANAGER_LIFE = timedelta(days=2)
_TRIAL_LIFE = timedelta(minutes=5)


class TrialAlert(Alert):
    """The test message."""

    @property
    def title(self) -> str:
        return "Test message from otel-cpt"


@dataclass(frozen=True)
class Message:
    id: str
    alert: Alert
    queued_at: datetime


def event(alert: Alert) -> str:
    """firing, acknowledged or resolved."""
    return "acknowledged" if alert.state is State.FIRING and alert.acknowledged_at else str(alert.state)


def headline(alert: Alert) -> str:
    scope = " / ".join(_stratum(alert).values())
    return f"{alert.title}: {scope}" if scope else alert.title


def webhook(message: Message) -> Document:
    alert = message.alert
    return {
        "type": f"alert.{'test' if isinstance(alert, TrialAlert) else event(alert)}",
        "timestamp": message.queued_at.isoformat().replace("+00:00", "Z"),
        "data": alert.to_json() | {"title": alert.title, "severity": alert.severity},
    }


def alertmanager(alert: Alert, now: datetime) -> Document:
    # Telemetry's clocks can run ahead of ours, and Alertmanager resolves only on an end in the past.
    starts_at = min(alert.fired_at or now, now)
    if alert.state is State.RESOLVED:
        ends_at = max(starts_at, min(alert.resolved_at or now, now))
    else:
        ends_at = now + (_TRIAL_LIFE if isinstance(alert, TrialAlert) else _ALERTMANAGER_LIFE)
    labels = {"alertname": "OtelCpt", "kind": alert.kind, "severity": alert.severity, "alert_id": alert.id}
    return {
        "labels": labels | _stratum(alert),
        "annotations": {"summary": headline(alert), "description": _description(alert)} | _details(alert),
        "startsAt": starts_at.isoformat(),
        "endsAt": ends_at.isoformat(),
    }


def slack(alert: Alert) -> Document:
    title = f"[{event(alert).upper()}] {headline(alert)}"
    details = [f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in _details(alert).items()]
    blocks: list[Document] = [
        {"type": "header", "text": _slack_text(title, 150)},
        {"type": "section", "text": _slack_text(_description(alert) or title, 3000)},
        {
            "type": "context",
            "elements": [_slack_text(line, 2000) for line in [*details, f"Alert {alert.id}"]],
        },
    ]
    return {
        "text": html.escape(f"{title}. {_description(alert)}", quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": blocks,
    }


def pagerduty(alert: Alert) -> Document:
    action = {"firing": "trigger", "acknowledged": "acknowledge", "resolved": "resolve"}[event(alert)]
    document: Document = {"event_action": action, "dedup_key": f"otel-cpt/{alert.id}"}
    if action == "trigger":
        document["payload"] = {
            "summary": _shortened(f"{headline(alert)}. {_description(alert)}", 1024),
            "source": "otel-cpt",
            "severity": alert.severity,
            "class": alert.kind,
            "custom_details": alert.to_json(),
        }
    return document


def _stratum(alert: Alert) -> dict[str, str]:
    labels = {"task_type": alert.task_type, "config": alert.config, "environment": alert.environment}
    return {name: value for name, value in labels.items() if value}


def _description(alert: Alert) -> str:
    return f"{alert.summary} {alert.cause}".strip()


def _details(alert: Alert) -> dict[str, str]:
    extra = alert.extra_usd_per_day
    details = {
        "resolution": alert.resolution,
        "extra_usd_per_day": None if extra is None else f"{extra:.{2 if abs(extra) >= 1 else 6}f}",
        "example_traces": " ".join(alert.example_traces),
    }
    return {name: text for name, text in details.items() if text}


def _slack_text(text: str, limit: int) -> Document:
    """Slack reads <...> as a mention or a link unless its three control characters are escaped."""
    escaped = re.sub("&[a-z]*…$", "…", _shortened(html.escape(text, quote=False), limit))
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
