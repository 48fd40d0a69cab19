"""What `serve` publishes: the DuckDB snapshot, Prometheus metrics and the same figures over OTLP."""

from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.health import Health
from otel_cpt.jobs import Job

if TYPE_CHECKING:
    from otel_cpt.store import Store


def jobs(store: "Store", data_dir: Path, settings: PublishSettings, health: Health) -> list[Job]:
    # Imported here, because reading the settings loads this package and must not load DuckDB.
    found = []
    if settings.snapshot:
        from otel_cpt.dashboards.snapshot import Publisher

        publisher = Publisher(store, data_dir, settings)
        found.append(Job("snapshot", settings.snapshot_interval_s, publisher.run, publisher.stop))
    if settings.otlp_endpoint:
        from otel_cpt.dashboards.metrics import Metrics
        from otel_cpt.dashboards.push import Pusher

        pusher = Pusher(Metrics(store, settings, health, wait_s=30), settings)
        found.append(Job("metrics push", settings.otlp_interval_s, pusher.push))
    return found
