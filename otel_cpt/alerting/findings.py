"""What the rules find at one moment, before it is set beside the stored alerts."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from otel_cpt.alerting.alert import Alert, State
from otel_cpt.alerting.histories import instant

Key = tuple[str, str | None, str | None, str | None]


@dataclass(frozen=True)
class Finding:
    alert: Alert
    explain: Callable[[], dict[str, Any]] = dict
    """The rest of the alert's fields, which may take a read of its baseline."""

    def explained(self) -> Alert:
        return replace(self.alert, **self.explain())


def key_of(alert: Alert) -> Key:
    """At most one alert of each key is open."""
    return alert.kind, alert.environment, alert.task_type, alert.config


def id_of(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def sighting(key: Key, started: int, fired: int | None, ended: int | None, **fields: Any) -> Alert:
    """An alert in the state that its times imply."""
    kind, environment, task_type, config = key
    return Alert(
        id=id_of(*key, started),
        kind=kind,
        state=State.PENDING if fired is None else State.FIRING if ended is None else State.RESOLVED,
        started_at=instant(started),
        updated_at=instant(ended or fired or started),
        environment=environment,
        task_type=task_type,
        config=config,
        fired_at=None if fired is None else instant(fired),
        resolved_at=None if ended is None else instant(ended),
        **fields,
    )
