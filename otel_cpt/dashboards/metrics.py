"""Gathering the metrics without letting a slow or failing store hold up a scrape, and the Prometheus text."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client import Metric as Family

from otel_cpt.dashboards import catalogue, readings
from otel_cpt.dashboards.catalogue import Metric, Sample
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import Error
from otel_cpt.health import Health
from otel_cpt.pacing import CpuBudget
from otel_cpt.store import Ledger

log = logging.getLogger(__name__)

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics:
    """Reads the store only when asked, and answers with the last reading if a new one takes too long."""

    def __init__(self, ledger: Ledger, settings: PublishSettings, health: Health, wait_s: float = 2) -> None:
        self._health = health
        self._wait_s = wait_s
        self._figures = _Reading(
            partial(readings.figures, ledger, settings), CpuBudget(settings.cpu_share / 3)
        )
        # Alerts are few, and must not wait for the figures of a large store.
        self._alerts = _Reading(partial(readings.alerts, ledger), CpuBudget(1))

    def samples(self, now: datetime) -> dict[Metric, list[Sample]]:
        deadline = time.monotonic() + self._wait_s
        for thread in [self._alerts.refresh(now), self._figures.refresh(now)]:
            thread.join(max(0, deadline - time.monotonic()))
        found: dict[Metric, list[Sample]] = {}
        for sample in [*self._from_store(now), *readings.health(self._health)]:
            if sample.value is not None:
                found.setdefault(sample.metric, []).append(sample)
        return found

    def render(self, now: datetime | None = None) -> bytes:
        scrape = _Scrape(self.samples(now or datetime.now(UTC)))
        return generate_latest(scrape) + generate_latest(PROCESS_COLLECTOR)

    def close(self) -> None:
        """Wait for readings in progress, so that the store can be closed."""
        self._alerts.finish()
        self._figures.finish()

    def _from_store(self, now: datetime) -> Iterator[Sample]:
        alerts, figures = self._alerts.latest, self._figures.latest
        if alerts is None:
            return
        yield catalogue.READABLE(not (alerts.failed or (figures and figures.failed)))
        yield from alerts.samples
        if figures and not (figures.failed or alerts.failed):
            yield from figures.samples
            yield catalogue.FIGURES_AGE(max(0, (now - figures.at).total_seconds()))


class _Scrape(NamedTuple):
    samples: dict[Metric, list[Sample]]

    def collect(self) -> Iterator[Family]:
        for metric, samples in self.samples.items():
            kind, suffix = ("counter", "_total") if metric.counter else ("gauge", "")
            family = Family(metric.name.replace(".", "_"), metric.brief, kind)
            for sample in samples:
                family.add_sample(family.name + suffix, dict(sample.labels), sample.value or 0)
            yield family


class _Result(NamedTuple):
    at: datetime
    samples: list[Sample]
    failed: bool = False


class _Reading:
    """The latest result of `read`, renewed on a thread, one at a time and within a budget."""

    def __init__(self, read: Callable[[datetime], list[Sample]], budget: CpuBudget) -> None:
        self._read = read
        self._budget = budget
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self.latest: _Result | None = None

    def refresh(self, now: datetime) -> threading.Thread:
        with self._lock:
            if self._thread is None or (not self._thread.is_alive() and self._budget.allows(now)):
                self._thread = threading.Thread(target=self._renew, args=(now,), name="metrics", daemon=False)
                self._thread.start()
            return self._thread

    def finish(self) -> None:
        if self._thread:
            self._thread.join()

    def _renew(self, now: datetime) -> None:
        try:
            with self._budget.spending(now):
                self.latest = _Result(now, self._read(now))
        except Exception as error:
            log.error("the metrics cannot read the store: %s", error, exc_info=not isinstance(error, Error))
            self.latest = _Result(now, [], failed=True)
