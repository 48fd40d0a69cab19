"""Keeps the ledger close behind the inbox, and the inbox within bounds."""

import logging
import threading
import time
from collections.abc import Iterable
from typing import Protocol

from otel_cpt.errors import StoreError
from otel_cpt.health import DERIVATION, Health
from otel_cpt.observations import Observations
from otel_cpt.store import Store
from otel_cpt.store.reworking import ROWS_AT_ONCE

MAX_BACKLOG = 2 * ROWS_AT_ONCE
_INTERVAL_S = 5.0
"""Larger batches are cheaper. A read never waits for this: it settles the inbox itself."""

log = logging.getLogger(__name__)


class Outlet(Protocol):
    """Where observations become durable: the store's inbox, or a lake."""

    def put(self, batches: Iterable[Observations]) -> None: ...

    def probe(self) -> None: ...


class Keeper:
    def __init__(self, store: Store, health: Health, lake: Outlet | None = None) -> None:
        self.store, self._health, self._outlet = store, health, lake or store.inbox
        self._due = threading.Event()
        self._closing = False
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._work, name="keeper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._due.set()
        self._thread.join()

    def wait_for_room(self) -> None:
        """Meanwhile the queue fills, and senders are told to retry."""
        while self.store.inbox.backlog > MAX_BACKLOG and not (self._failure or self._closing):
            time.sleep(0.02)

    def accept(self, observations: Observations) -> None:
        if self._failure:
            raise StoreError(self._failure)
        try:
            self._outlet.put([observations])
        except StoreError as error:
            self._report(str(error))
            raise
        if len(observations):
            self._report(None)
        if self.store.inbox.backlog >= 0.9 * ROWS_AT_ONCE:
            self._due.set()

    def _work(self) -> None:
        while not self._closing:
            self._due.wait(_INTERVAL_S)
            self._due.clear()
            try:
                self.store.settle()
                if self._health.storage_error:
                    # Without traffic nothing else would show that the cause has gone.
                    self._outlet.probe()
                self._failure = None
            except (StoreError, MemoryError) as error:
                self._failure = str(error) or "out of memory"
            if self.store.underived:
                self._health.failing_jobs.add(DERIVATION)
            self._report(self._failure)

    def _report(self, failure: str | None) -> None:
        if failure and not self._health.storage_error:
            log.error("refusing telemetry, as retryable, until this passes: %s", failure)
        elif self._health.storage_error and not failure:
            log.info("the store can be written again")
        self._health.storage_error = failure
