"""Observations that are acknowledged and not yet in the ledger.

A commit to SQLite is far cheaper than one to DuckDB and never waits for a derivation or a
checkpoint. Its file lock is also the store's lock. An entry is removed after the ledger has it, so
a crash in between only repeats it, and repeats change nothing.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from otel_cpt.errors import StoreError
from otel_cpt.observations import Observations
from otel_cpt.store.packing import pack, unpack

_REMEMBERED = 500_000
"""This bulk of observations is also kept in memory, which spares reading them back."""
_SPARE_PAGES = 64
_SHRINK = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 33554432;
PRAGMA secure_delete = OFF;
PRAGMA synchronous = {synchronous};
PRAGMA fullfsync = ON;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS inbox (id INTEGER PRIMARY KEY, size INTEGER, packed BLOB);
COMMIT;
"""


class LockedError(StoreError):
    """Another process holds the store."""


class Inbox:
    def __init__(self, file: Path | None) -> None:
        """With no file, nothing outlives the process."""
        self._lock = threading.Lock()
        self._refusal: str | None = None
        with self._using():
            self._database = sqlite3.connect(file or "", timeout=0, check_same_thread=False)
            try:
                self._database.executescript(_SETUP.format(synchronous="FULL" if file else "OFF"))
            except sqlite3.Error:
                self._database.close()
                raise
            self._waiting: dict[int, int] = dict(
                self._database.execute("SELECT id, size FROM inbox ORDER BY id")
            )
        self._recent: dict[int, Observations] = {}
        self.last_id = max(self._waiting, default=0)
        self.backlog = sum(self._waiting.values())
        """The bulk of the observations that wait."""

    def put(self, batches: Iterable[Observations]) -> None:
        """Durable when it returns. All of the batches, or none."""
        with self._using():
            if self._refusal:
                raise StoreError(self._refusal)
            added: dict[int, int] = {}
            recent, room = {}, _REMEMBERED - self.backlog
            with self._database:
                for number, batch in enumerate(filter(len, batches), self.last_id + 1):
                    added[number] = bulk = batch.bulk
                    row = (number, bulk, memoryview(pack(batch)))
                    self._database.execute("INSERT INTO inbox VALUES (?, ?, ?)", row)
                    if (room := room - bulk) >= 0:
                        recent[number] = batch
            self._recent |= recent
            self._waiting |= added
            self.last_id += len(added)
            self.backlog += sum(added.values())

    def refuse(self, reason: str | None) -> None:
        """Once this returns with a reason, nothing more comes in."""
        with self._lock:
            self._refusal = reason

    def probe(self) -> None:
        """Raises StoreError unless a write of some size succeeds."""
        with self._using(), self._database:
            self._database.execute("INSERT INTO inbox VALUES (0, 0, zeroblob(262144))")
            self._database.execute("DELETE FROM inbox WHERE id = 0")

    def oldest(self, up_to_id: int, most: int) -> list[int]:
        """The ids of the oldest entries, with a bulk of at most `most` unless the first has more."""
        ids: list[int] = []
        with self._lock:
            for number, size in self._waiting.items():
                if (size > most and ids) or (number > up_to_id and not ids):
                    break
                ids.append(number)
                most -= size
        return ids

    def bulk_of(self, ids: list[int]) -> int:
        with self._lock:
            return sum(self._waiting[number] for number in ids)

    def read(self, number: int) -> Observations:
        if recent := self._recent.pop(number, None):
            return recent
        with self._using():
            packed = self._database.execute("SELECT packed FROM inbox WHERE id = ?", [number]).fetchone()[0]
        return unpack(packed)

    def remove(self, ids: list[int]) -> None:
        self.set_aside(ids)
        with self._using():
            with self._database:
                self._database.executemany("DELETE FROM inbox WHERE id = ?", [(number,) for number in ids])
            # While entries wait, shrinking the file would mean moving them.
            ((free,),) = self._database.execute("PRAGMA freelist_count")
            if free > _SPARE_PAGES and not self._waiting:
                self._database.executescript(_SHRINK)

    def set_aside(self, ids: list[int]) -> None:
        """Keep these entries on disk, but do not offer them again until the store is next opened."""
        with self._lock:
            self.backlog -= sum(self._waiting.pop(number) for number in ids)

    def erase(self) -> None:
        """Leave no bytes of removed entries in the files."""
        with self._using():
            self._database.executescript(_SHRINK)

    def close(self) -> None:
        with self._using():
            self._database.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise LockedError("another otel-cpt process holds the store") from error
                raise StoreError(f"the store cannot be written: {error}") from error
