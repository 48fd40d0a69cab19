"""Publishing dashboard.duckdb: built in private, then swapped in whole."""

import contextlib
import shutil
import threading
from datetime import datetime
from pathlib import Path

from otel_cpt.dashboards.pacing import CpuBudget
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import StoreError
from otel_cpt.store import Store
from otel_cpt.store.snapshot import fingerprint, write_snapshot

FILE_NAME = "dashboard.duckdb"
_MODES = {"owner": (0o700, 0o400), "group": (0o750, 0o440), "everyone": (0o755, 0o444)}


class Publisher:
    def __init__(self, store: Store, data_dir: Path, settings: PublishSettings) -> None:
        self.path = (settings.snapshot_dir or data_dir).expanduser().absolute() / FILE_NAME
        self._store = store
        self._directory_mode, self._file_mode = _MODES[settings.snapshot_readers]
        self._budget = CpuBudget(settings.cpu_share)
        self._stopping = threading.Event()
        self._published: object = None

    def run(self, now: datetime) -> None:
        """Publish if anything has changed and the budget allows."""
        if not self._budget.allows(now):
            return
        current = fingerprint(self._store)
        if current == self._published and self.path.exists():
            return
        try:
            with self._budget.spending(now), contextlib.suppress(InterruptedError):
                self._publish(now)
                self._published = current
        except OSError as error:
            raise StoreError(f"cannot publish {self.path}: {error.strerror or error}") from error

    def stop(self) -> None:
        """Abandon a build in progress. The last snapshot stays."""
        self._stopping.set()

    def _publish(self, now: datetime) -> None:
        directory = self.path.parent
        if not directory.exists():
            directory.mkdir(parents=True)
            directory.chmod(self._directory_mode)
        # One fixed name, so that what a killed server left behind does not pile up.
        workshop = directory / ".dashboard-build"
        shutil.rmtree(workshop, ignore_errors=True)
        workshop.mkdir(0o700)
        try:
            draft = workshop / FILE_NAME
            write_snapshot(self._store, draft, now, self._stopping)
            draft.chmod(self._file_mode)
            # DuckDB would replay a log that a reader with write access left for the old file into the new.
            self.path.with_name(f"{FILE_NAME}.wal").unlink(missing_ok=True)
            draft.replace(self.path)
        finally:
            shutil.rmtree(workshop, ignore_errors=True)
