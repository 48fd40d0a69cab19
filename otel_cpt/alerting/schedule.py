"""When `serve` refreshes the windows and runs the rules."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from otel_cpt.alerting.evaluation import evaluate
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.alerting.states import tell_untold
from otel_cpt.jobs import Job
from otel_cpt.pacing import CpuBudget
from otel_cpt.store import Ledger, windows
from otel_cpt.store.priority import Priority, running_as

_WINDOWS_S = 10
_BETWEEN_RULES_SHARE = 0.01
"""Between two runs of the rules, windows are refreshed only while that takes this share of a core."""
_THOROUGH_EVERY = 10
"""Runs of the rules, of which one also looks at budgets and silences though nothing has changed."""
_RECOUNT = timedelta(hours=1)
_SLOW_S = 2
_REST = 9
"""After a slow run the job rests this many times as long, so that ingest keeps nine tenths of a core."""


def jobs(ledger: Ledger, settings: AlertSettings, hooks: Sequence[Hook]) -> list[Job]:
    return [Job("alerts", min(settings.interval_s, _WINDOWS_S), _Schedule(ledger, settings, hooks).run)]


class _Schedule:
    def __init__(self, ledger: Ledger, settings: AlertSettings, hooks: Sequence[Hook]) -> None:
        self._ledger, self._settings, self._hooks = ledger, settings, hooks
        self._interval = timedelta(seconds=settings.interval_s)
        self._rest_until = self._rules_at = self._thorough_at = self._recount_at = datetime.min.replace(
            tzinfo=UTC
        )
        self._windows_saw = self._rules_saw = self._recount_saw = -1
        self._budget = CpuBudget(_BETWEEN_RULES_SHARE)

    @running_as(Priority.SCHEDULED)
    def run(self, now: datetime) -> None:
        if now < self._rest_until or (now < self._rules_at and not self._budget.allows(now)):
            return
        generation, started = self._ledger.generation(), time.monotonic()
        try:
            with self._budget.spending(now):
                self._work(now, generation)
        finally:
            if (took := time.monotonic() - started) > _SLOW_S:
                self._rest_until = now + min(
                    timedelta(seconds=took * _REST), self._interval * _THOROUGH_EVERY
                )

    def _work(self, now: datetime, generation: int) -> None:
        if now >= self._recount_at and generation != self._recount_saw:
            windows.refresh(self._ledger, now, recount=True)
            self._recount_at, self._recount_saw = now + _RECOUNT, generation
        thorough = now >= self._thorough_at
        if thorough or (now >= self._rules_at and generation != self._rules_saw):
            evaluate(self._ledger, self._settings, self._hooks, now, thorough=thorough)
            self._rules_at, self._rules_saw = now + self._interval, generation
            if thorough:
                self._thorough_at = now + self._interval * _THOROUGH_EVERY
        else:
            tell_untold(self._ledger, self._hooks, now)
            if generation != self._windows_saw:
                windows.refresh(self._ledger, now)
        self._windows_saw = generation
