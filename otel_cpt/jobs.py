"""Work that `serve` repeats on a schedule."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from otel_cpt.errors import Error

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    name: str
    interval_s: float
    run: Callable[[datetime], None]
    """Takes the current time, in UTC."""


@contextmanager
def scheduled(jobs: Iterable[Job]) -> Iterator[None]:
    """Run each job at once and then at its interval, on a thread of its own so that none delays another."""
    stop = threading.Event()
    threads = [threading.Thread(target=_repeat, args=(job, stop), name=job.name, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _repeat(job: Job, stop: threading.Event) -> None:
    while True:
        try:
            job.run(datetime.now(UTC))
        except Error as error:
            log.error("job %s failed and will run again: %s", job.name, error)
        except Exception:
            log.exception("job %s failed and will run again", job.name)
        if stop.wait(job.interval_s):
            return
