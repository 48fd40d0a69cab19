"""The store's connection to DuckDB: opened when needed, and never closed under a transaction."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from otel_cpt.errors import StoreError
from otel_cpt.store import database, priority
from otel_cpt.store.database import Cursor
from otel_cpt.store.privacy import make_private
from otel_cpt.store.tuning import Tuning

_PATIENCE_S = 120


class Connection:
    def __init__(self, directory: Path, file: Path | None, memory_mb: int | None) -> None:
        self._directory, self._file, self._memory_mb = directory, file, memory_mb
        self._changed = threading.Condition()
        self._open: Cursor | None = None
        self._cursors: dict[Cursor, int] = {}
        """Those in use, with their threads."""
        self._held = self._broken = self._closed = False
        self._tuning = Tuning(memory_mb)

    @contextmanager
    def transaction(self, *, writing: bool, appending: bool = False) -> Iterator[Cursor]:
        try:
            with self._cursor() as cursor:
                if writing and self._file:
                    # DuckDB removes its log at each checkpoint, and would make the next one readable to all.
                    make_private(Path(f"{self._file}.wal"))
                if self._file:
                    self._tune(cursor, appending=appending)
                with database.transaction(cursor, "" if writing else "READ ONLY"):
                    yield cursor
        except duckdb.Error as error:
            if not database.is_storage_error(error):
                raise
            raise StoreError(f"the store in {self._directory} failed: {error}") from error

    @contextmanager
    def released(self) -> Iterator[None]:
        """The file is closed meanwhile, and new transactions wait."""
        try:
            with self._changed:
                self._held = True
                if not self._changed.wait_for(lambda: not self._cursors, _PATIENCE_S):
                    raise StoreError(f"a query has held the store for {_PATIENCE_S} s; try again")
                self._disconnect()
            yield
        finally:
            with self._changed:
                self._held = False
                self._changed.notify_all()

    def close(self) -> None:
        """Queries under way fail."""
        deadline = time.monotonic() + 10
        with self._changed:
            self._closed = True
            while self._used_by_others() and time.monotonic() < deadline:
                for cursor in self._cursors:
                    cursor.interrupt()
                self._changed.wait(0.05)
            self._disconnect()

    def _tune(self, cursor: Cursor, *, appending: bool) -> None:
        with self._changed:
            alone = len(self._cursors) == 1
            if not appending:
                self._tuning.for_other_work(cursor, priority.current.get(), alone=alone)
            elif alone:
                self._tuning.for_appending(cursor)

    def _used_by_others(self) -> bool:
        return any(thread != threading.get_ident() for thread in self._cursors.values())

    @contextmanager
    def _cursor(self) -> Iterator[Cursor]:
        with self._changed:
            self._changed.wait_for(lambda: not self._held)
            if self._closed:
                raise StoreError(f"the store in {self._directory} has been closed")
            if self._broken and not self._cursors:
                self._disconnect()
            self._open = self._open or self._connect()
            cursor = self._open.cursor()
            self._cursors[cursor] = threading.get_ident()
        try:
            yield cursor
        except duckdb.FatalException:
            # After a failed checkpoint DuckDB refuses everything until it is opened again.
            self._broken = bool(self._file)
            raise
        except duckdb.InterruptException as error:
            raise StoreError("the query was stopped before it finished") from error
        finally:
            with self._changed:
                del self._cursors[cursor]
                cursor.close()
                self._changed.notify_all()

    def _connect(self) -> Cursor:
        scratch = self._directory / "scratch"
        make_private(scratch, folder=True)
        connection = database.connect(self._file, scratch, self._memory_mb)
        if self._file:
            make_private(self._file)
            # What a killed process had spilled. The file's lock shows that no other is using it.
            for spilled in scratch.glob("duckdb_temp_*"):
                with suppress(OSError):
                    spilled.unlink()
        return connection

    def _disconnect(self) -> None:
        connection, self._open = self._open, None
        self._broken, self._tuning = False, Tuning(self._memory_mb)
        if connection:
            connection.close()
