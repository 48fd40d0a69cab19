"""Retention and deletion, as far as they reach beyond the store's own tables."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.dashboards.snapshot import Publisher
from otel_cpt.errors import StoreError, UsageError
from otel_cpt.jobs import Job
from otel_cpt.store import Ledger, Store, windows
from otel_cpt.store.deletion import Target

_RETENTION_INTERVAL_S = 3600


@dataclass(frozen=True)
class Deleted:
    attempts: int
    tasks: int
    spend: Decimal


def retention_jobs(store: Store, days: int | None) -> list[Job]:
    """The horizon is set at once, so that nothing older is acknowledged."""
    if days is None:
        return []
    age = timedelta(days=days)
    store.raise_horizon(datetime.now(UTC) - age)

    def retire(now: datetime) -> None:
        store.raise_horizon(now - age)
        store.retire()

    return [Job("retention", _RETENTION_INTERVAL_S, retire)]


def preview(ledger: Ledger, target: Target) -> Deleted:
    return Deleted(**ledger.query(*target.summary()).to_pylist()[0])


def delete(store: Store, target: Target, publish: PublishSettings) -> Deleted:
    deleted, now = preview(store, target), datetime.now(UTC)
    if not store.delete(target):
        labels = " and ".join(f"{name} {value!r}" for name, value in target.labels().items())
        raise UsageError(f"the store holds nothing with {labels}")
    publisher = Publisher(store, store.directory, publish)
    try:
        windows.refresh(store, now, recount=True)
        if publisher.path.exists():
            # With the link gone, the publisher first removes every earlier version.
            publisher.path.unlink()
            publisher.run(now)
        store.erase()
    except (StoreError, OSError) as error:
        raise StoreError(
            f"it has left the ledger, but not yet the files ({error}); run this again"
        ) from error
    return deleted
