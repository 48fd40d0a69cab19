"""The store, held by this process. It is the only writer."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from otel_cpt.errors import StoreError
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable, builtin_table
from otel_cpt.processor.reading import Reader
from otel_cpt.processor.rules import Rules
from otel_cpt.store import database, migrations, reworking
from otel_cpt.store.database import STORAGE_ERRORS, Cursor
from otel_cpt.store.inbox import Inbox
from otel_cpt.store.ledger import Ledger, Statement
from otel_cpt.store.settling import Settler

LEDGER_FILE = "ledger.duckdb"
INBOX_FILE = "inbox.sqlite"

log = logging.getLogger(__name__)


class Store(Ledger):
    def __init__(
        self,
        directory: Path,
        rules: Rules | None = None,
        *,
        durable: bool = True,
        memory_mb: int | None = None,
    ) -> None:
        """`rules` are pinned if the store is new. Raises LockedError while another process holds it."""
        self.directory = directory
        self._file, self._memory_mb = directory / LEDGER_FILE if durable else None, memory_mb
        self._writing = threading.RLock()
        self._settler: Settler | None = None
        self._connection: Cursor | None = None
        with ExitStack() as undo:
            if durable:
                _make_private(directory / INBOX_FILE)
            self.inbox = Inbox(directory / INBOX_FILE if durable else None)
            undo.callback(self.close)
            with self._transaction() as cursor:
                self._load(cursor, rules)
            undo.pop_all()

    def _load(self, cursor: Cursor, rules: Rules | None) -> None:
        if migrations.migrate(cursor, migrations.scripts()):
            self._rules = Rules.model_validate_json(database.setting(cursor, "rules") or "")
            pinned = cursor.execute("SELECT content FROM price_pins ORDER BY pin DESC LIMIT 1").fetchall()
            self._prices = PriceTable.loads(pinned[0][0])
        else:
            self._rules, self._prices = rules or Rules(), builtin_table()
            database.set_setting(cursor, "rules", self._rules.model_dump_json(exclude_none=True))
            _record_pin(cursor, self._prices)
        self._generation = int(database.setting(cursor, "batch") or 0)

    def close(self) -> None:
        with self._writing:
            self._disconnect()
            self.inbox.close()

    def queries(self, statements: Sequence[Statement]) -> list[pa.Table]:
        with self.reading() as cursor:
            return [database.fetch_untrusted(cursor, sql, params) for sql, params in statements]

    @contextmanager
    def reading(self) -> Iterator[Cursor]:
        """A cursor in one read-only transaction."""
        self.settle()
        with self._transaction("READ ONLY") as cursor:
            yield cursor

    def write(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        with self._writing, self._transaction() as cursor, database.visible(cursor, **(tables or {})):
            for sql, params in statements:
                cursor.execute(sql, database.bound(params))

    def append(self, batches: Iterable[Observations]) -> None:
        self.inbox.put(batches)
        self.settle()

    def prices(self) -> PriceTable:
        return self._prices

    def rules(self) -> Rules:
        return self._rules

    def generation(self) -> int:
        self.settle()
        return self._generation

    def pin(self, table: PriceTable) -> None:
        with self._writing:
            with self.deriving() as (cursor, settler):
                _record_pin(cursor, table)
                settler.prices = table
                reworking.reprice(cursor, settler)
            self._prices = table

    def rebuild(self, rules: Rules) -> None:
        with self._writing:
            with self.deriving() as (cursor, settler):
                database.set_setting(cursor, "rules", rules.model_dump_json(exclude_none=True))
                settler.reader = Reader(rules)
                reworking.rebuild(cursor, settler)
            self._rules = rules

    def settle(self) -> None:
        """Move into the ledger all that the inbox holds now."""
        last = self.inbox.last_id
        while self.inbox.oldest(last, 1):
            with self._writing:
                if ids := self.inbox.oldest(last, reworking.ROWS_AT_ONCE):
                    self._settle(ids)

    def _settle(self, ids: list[int]) -> None:
        try:
            with self.deriving() as (cursor, settler):
                settler.add(cursor, Observations.concat(map(self.inbox.read, ids)))
        except (StoreError, MemoryError):
            raise
        except Exception:
            # A fault of ours on one request must not stop all the others for good.
            if len(ids) > 1:
                self._settle(ids[: len(ids) // 2])
                self._settle(ids[len(ids) // 2 :])
                return
            log.exception("some telemetry could not be derived; it is kept, but missing from every figure")
            self.inbox.set_aside(ids)
        else:
            self.inbox.remove(ids)

    @contextmanager
    def deriving(self) -> Iterator[tuple[Cursor, Settler]]:
        """A transaction that changes the derived tables."""
        with self._writing:
            settler, self._settler = self._settler, None
            with self._transaction() as cursor:
                settler = settler or Settler(cursor, Reader(self._rules), self._prices)
                yield cursor, settler
            self._settler, self._generation = settler, settler.batch

    @contextmanager
    def _transaction(self, mode: str = "") -> Iterator[Cursor]:
        connection = None
        try:
            connection = self._connection or self._connect()
            with database.transaction(connection, mode) as cursor:
                yield cursor
        except STORAGE_ERRORS as error:
            # After a failed checkpoint DuckDB refuses everything until it is opened again.
            if isinstance(error, duckdb.FatalException) and self._file:
                with self._writing:
                    if self._connection is connection:
                        self._disconnect()
            raise StoreError(f"the store in {self.directory} failed: {error}") from error

    def _connect(self) -> Cursor:
        with self._writing:
            if self._connection is None:
                self._connection = database.connect(self._file, self.directory / "scratch", self._memory_mb)
                if self._file:
                    _make_private(self._file)
            return self._connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


def _make_private(file: Path) -> None:
    try:
        # Closing a descriptor of a file drops the process's locks on it, so an existing one is not opened.
        if not file.exists():
            file.touch(mode=0o600)
        file.chmod(0o600)
    except OSError as error:
        raise StoreError(f"{file}: {error.strerror}") from error


def _record_pin(cursor: Cursor, table: PriceTable) -> None:
    cursor.execute(
        "INSERT INTO price_pins SELECT count(*) + 1, ?, ?, ?, ? FROM price_pins",
        database.bound([datetime.now(UTC), table.version, table.sha256, table.dumps()]),
    )
