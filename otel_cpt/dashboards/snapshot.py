"""Publishing dashboard.duckdb: a link that moves to each new version once it is whole.

Renaming a new file over the old would not do. DuckDB 2.0 opens a path once for its header and again
for its data, and a swap between the two reads as corruption. It follows a link only once.
"""

import contextlib
import shutil
import tempfile
import threading
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic

from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import StoreError
from otel_cpt.pacing import CpuBudget
from otel_cpt.store import Store
from otel_cpt.store.priority import Priority, running_as
from otel_cpt.store.snapshot import fingerprint, write_snapshot

FILE_NAME = "dashboard.duckdb"
_VERSION_PREFIX = ".dashboard-"
_GRACE = timedelta(seconds=5)
"""How long a version outlives its link, for readers that have followed it and not yet opened the file."""
_MODES = {"owner": (0o700, 0o400), "group": (0o750, 0o440), "everyone": (0o755, 0o444)}


class Publisher:
    def __init__(self, store: Store, data_dir: Path, settings: PublishSettings) -> None:
        self._directory = (settings.snapshot_dir or data_dir).expanduser().absolute()
        self.path = self._directory / FILE_NAME
        self._store = store
        self._directory_mode, self._file_mode = _MODES[settings.snapshot_readers]
        self._budget = CpuBudget(settings.cpu_share)
        self._stopping = threading.Event()
        self._published: object = None
        self._replaced_at: dict[str, datetime] = {}

    @running_as(Priority.SCHEDULED)
    def run(self, now: datetime) -> None:
        """Publish if anything has changed and the budget allows."""
        try:
            self._prune(now)
            if not self._budget.allows(now):
                return
            current = fingerprint(self._store)
            if current != self._published or not self.path.exists():
                with self._budget.spending(now), contextlib.suppress(InterruptedError):
                    self._publish(now)
                    self._published = current
        except OSError as error:
            raise StoreError(f"cannot publish {self.path}: {error.strerror or error}") from error

    def stop(self) -> None:
        """Abandon a build in progress. The last snapshot stays."""
        self._stopping.set()

    def _publish(self, now: datetime) -> None:
        started = monotonic()
        if not self._directory.exists():
            self._directory.mkdir(parents=True)
            self._directory.chmod(self._directory_mode)
        version = Path(tempfile.mkdtemp(prefix=_VERSION_PREFIX, dir=self._directory))
        try:
            write_snapshot(self._store, version / FILE_NAME, now, self._stopping)
            (version / FILE_NAME).chmod(self._file_mode)
            version.chmod(self._directory_mode)
            # Relative, so that it holds wherever the directory is mounted.
            link = version / "link"
            link.symlink_to(Path(version.name, FILE_NAME))
            self._replaced_at[self._linked_version()] = now + timedelta(seconds=monotonic() - started)
            link.replace(self.path)
        except BaseException:
            shutil.rmtree(version, ignore_errors=True)
            raise

    def _prune(self, now: datetime) -> None:
        """Remove old versions, and what a killed server left behind."""
        self._replaced_at = {name: at for name, at in self._replaced_at.items() if now - at < _GRACE}
        kept = {self._linked_version(), *self._replaced_at}
        for version in self._directory.glob(f"{_VERSION_PREFIX}*"):
            if version.name not in kept:
                shutil.rmtree(version, ignore_errors=True)

    def _linked_version(self) -> str:
        return self.path.resolve().parent.name
