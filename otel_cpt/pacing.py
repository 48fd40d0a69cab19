"""Keeping repeated work within a share of one core, however large the store grows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from time import process_time

_BURST_S = 0.5


class CpuBudget:
    """Cheap work runs whenever asked. Dear work waits until `share` of the time passed has paid for it."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._paid_off_at = datetime.min.replace(tzinfo=UTC)

    def allows(self, now: datetime) -> bool:
        return (self._paid_off_at - now).total_seconds() * self._share <= _BURST_S

    @contextmanager
    def spending(self, now: datetime) -> Iterator[None]:
        # DuckDB works on threads of its own, so this charges the whole process's time. That includes
        # ingest, which makes the work yield when the server is busy.
        before = process_time()
        try:
            yield
        finally:
            cost = timedelta(seconds=(process_time() - before) / self._share)
            self._paid_off_at = max(self._paid_off_at, now) + cost
