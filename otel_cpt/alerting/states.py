"""How findings move the stored alerts between pending, firing and resolved."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from otel_cpt.alerting import outbox
from otel_cpt.alerting.alert import Alert, State
from otel_cpt.alerting.findings import Finding, Key, id_of, key_of
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.store import Ledger
from otel_cpt.store import alerts as tables
from otel_cpt.store.ledger import Statement

_FIGURES_LIFE = timedelta(hours=1)
_EXPIRING = ("budget", "price_change")


def tell_untold(ledger: Ledger, hooks: Sequence[Hook], now: datetime) -> None:
    """Queue what was changed by a command that did not know these hooks."""
    if not hooks:
        return
    news, forget = tables.untold(ledger, now)
    if news:
        ledger.write([forget, *outbox.enqueue(hooks, map(Alert.from_json, map(json.loads, news)), now)])


@dataclass
class Transitions:
    """Changes to the table `alerts`, and the news that goes to the hooks in the same transaction."""

    now: datetime
    price_version: str | None = None
    last_run: datetime | None = None
    writes: list[Statement] = field(default_factory=list)
    news: list[Alert] = field(default_factory=list)

    def statements(self, hooks: Sequence[Hook]) -> list[Statement]:
        if self.news and not hooks:
            news = [json.dumps(alert.to_json()) for alert in self.news]
            return [*self.writes, *tables.keeping_untold(news, self.now)]
        return [*self.writes, *outbox.enqueue(hooks, self.news, self.now)]

    def reconcile(self, stored: Iterable[Alert], found: Iterable[Finding]) -> None:
        """`stored` holds every open alert of the keys that were examined, and their resolved ones."""
        by_key: dict[Key, tuple[list[Alert], list[Finding]]] = defaultdict(lambda: ([], []))
        for alert in stored:
            by_key[key_of(alert)][0].append(alert)
        for finding in sorted(found, key=lambda finding: finding.alert.started_at):
            by_key[key_of(finding.alert)][1].append(finding)
        for alerts, findings in by_key.values():
            self._reconcile_key(alerts, findings)

    def change(self, alert: Alert, changed: Alert, *, tell: bool) -> None:
        before = alert.to_row()
        columns = {name: value for name, value in changed.to_row().items() if value != before[name]}
        self.writes.append(tables.update(alert.id, columns | {"updated_at": self.now}))
        if tell:
            self.news.append(replace(changed, updated_at=self.now))

    def resolve(self, alert: Alert, resolution: str | None) -> None:
        resolved = replace(alert, state=State.RESOLVED, resolved_at=self.now, resolution=resolution)
        self.change(alert, resolved, tell=True)

    def _reconcile_key(self, alerts: list[Alert], findings: list[Finding]) -> None:
        current = next((alert for alert in alerts if alert.state is not State.RESOLVED), None)
        ongoing = next((each for each in reversed(findings) if each.alert.state is not State.RESOLVED), None)
        ended = [each for each in findings if each.alert.state is State.RESOLVED]
        for finding in ended:
            if not any(self._overlap(alert, finding.alert) for alert in alerts):
                self._record(finding, alerts)
        if current and current.state is State.FIRING:
            over = [each.alert.resolution for each in ended if self._overlap(current, each.alert)]
            if ongoing and _goes_on(current, ongoing.alert, recovered=bool(over)):
                self._refresh(current, ongoing)
                return
            self.resolve(
                current, over[-1] if over else "expired" if current.kind in _EXPIRING else "withdrawn"
            )
        elif current:
            if ongoing and ongoing.alert.state is State.PENDING:
                return
            self.writes.append(tables.removal(current.id))
        if ongoing:
            self._open(ongoing, [alert for alert in alerts if alert.state is not State.PENDING])

    def _open(self, finding: Finding, others: list[Alert]) -> None:
        alert = self._stamped(finding, others)
        if alert.state is State.FIRING:
            alert = replace(alert, fired_at=self.now)
            self.news.append(alert)
        self.writes.append(tables.insertion(alert.to_row()))

    def _refresh(self, alert: Alert, finding: Finding) -> None:
        if self.now - alert.updated_at >= _FIGURES_LIFE and (figures := finding.explain()):
            refreshed = replace(alert, **figures, price_version=self.price_version)
            if refreshed != alert:
                self.change(alert, refreshed, tell=False)

    def _record(self, finding: Finding, others: list[Alert]) -> None:
        """An episode that is already over. Hooks hear of it only if it fell between two runs."""
        alert = self._stamped(finding, others)
        self.writes.append(tables.insertion(alert.to_row()))
        if self.last_run and alert.resolved_at and alert.resolved_at > self.last_run:
            self.news += [replace(alert, state=State.FIRING, resolved_at=None, resolution=None), alert]

    def _stamped(self, finding: Finding, others: list[Alert]) -> Alert:
        alert = replace(finding.explained(), updated_at=self.now, price_version=self.price_version)
        if any(other.id == alert.id for other in others):
            return replace(alert, id=id_of(alert.id, self.now))
        return alert

    def _overlap(self, stored: Alert, found: Alert) -> bool:
        return stored.state is not State.PENDING and (
            stored.started_at <= (found.resolved_at or self.now)
            and found.started_at <= (stored.resolved_at or self.now)
        )


def _goes_on(firing: Alert, found: Alert, *, recovered: bool) -> bool:
    """Whether a finding is the episode that is firing. Late data can move its onset, or take its evidence
    just under the line, and neither should make it flap."""
    if found.state is State.PENDING and recovered:
        return False
    return found.started_at <= (firing.fired_at or firing.started_at)
