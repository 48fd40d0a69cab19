"""Work that `serve` repeats on a schedule."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from otel_cpt.errors import Error
from otel_cpt.health import Health

Pause = Callable[[], AbstractContextManager[None]]
"""Waits for the runs under way, and lets none begin meanwhile."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    name: str
    interval_s: float
    run: Callable[[datetime], None]
    """Takes the current time, in UTC."""
    stop: Callable[[], None] | None = None
    """Makes a long run end early, when the server stops."""


@contextmanager
def scheduled(jobs: Sequence[Job], health: Health) -> Iterator[Pause]:
    """Run each job at once and then at its interval, on a thread of its own so that none delays another."""
    stop, locks = threading.Event(), [threading.Lock() for _ in jobs]
    threads = [
        threading.Thread(target=_repeat, args=(job, lock, stop, health), name=job.name, daemon=True)
        for job, lock in zip(jobs, locks, strict=True)
    ]

    @contextmanager
    def paused() -> Iterator[None]:
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield

    for thread in threads:
        thread.start()
    try:
        yield paused
    finally:
        stop.set()
        for job in jobs:
            if job.stop:
                job.stop()
        for thread in threads:
            thread.join()


def _repeat(job: Job, running: threading.Lock, stop: threading.Event, health: Health) -> None:
    while True:
        try:
            with running:
                job.run(datetime.now(UTC))
            health.failing_jobs.discard(job.name)
        except Exception as error:
            health.failing_jobs.add(job.name)
            log.error(
                "job %s failed and will run again: %s",
                job.name,
                error,
                exc_info=not isinstance(error, Error),
                extra={"job": job.name},
            )
        if stop.wait(job.interval_s):
            return
