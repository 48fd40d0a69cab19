"""Work that `serve` repeats on a schedule."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from otel_cpt.errors import Error
from otel_cpt.health import Health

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
def scheduled(jobs: Sequence[Job], health: Health) -> Iterator[None]:
    """Run each job at once and then at its interval, on a thread of its own so that none delays another."""
    stop = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(job, stop, health), name=job.name, daemon=True) for job in jobs
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for job in jobs:
            if job.stop:
                job.stop()
        for thread in threads:
            thread.join()


def _repeat(job: Job, stop: threading.Event, health: Health) -> None:
    while True:
        try:
            job.run(datetime.now(UTC))
            health.failing_jobs.discard(job.name)
        except Exception as error:
            health.failing_jobs.add(job.name)
            log.error(
                "job %s failed and will run again: %s", job.name, error, exc_info=not isinstance(error, Error)
            )
        if stop.wait(job.interval_s):
            return
