"""The store, held by this process. It is the only writer."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from otel_cpt import progress
from otel_cpt.errors import StoreError
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable, builtin_table
from otel_cpt.processor.coverage import HOUR_NS
from otel_cpt.processor.reading import Reader
from otel_cpt.processor.rules import Rules
from otel_cpt.store import (
    backup,
    database,
    deletion,
    following,
    horizon,
    migrations,
    priority,
    retention,
    reworking,
    untrusted,
)
from otel_cpt.store.backup import INBOX_FILE, LEDGER_FILE
from otel_cpt.store.connection import Connection
from otel_cpt.store.database import Cursor
from otel_cpt.store.inbox import Inbox
from otel_cpt.store.ledger import Ledger, Results, Statement
from otel_cpt.store.packing import pack
from otel_cpt.store.privacy import make_private
from otel_cpt.store.settling import Settler

_MANY = 20_000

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
        self.directory, self.durable = directory, durable
        self._writing = threading.RLock()
        self._settler: Settler | None = None
        # The allocator keeps a heap for each thread, and each would grow to the size of a batch.
        self._worker = ThreadPoolExecutor(1, "settling")
        self._connection = Connection(directory, directory / LEDGER_FILE if durable else None, memory_mb)
        self.underived: list[int] = []
        """The inbox's entries on which derivation failed. They are tried again at the next start."""
        with ExitStack() as undo:
            if durable:
                make_private(directory / INBOX_FILE)
            self.inbox = Inbox(directory / INBOX_FILE if durable else None)
            undo.callback(self.close)
            backup.discard_staged(directory)
            with self._connection.transaction(writing=True) as cursor:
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
            cursor.execute(*pinning(self._prices))
        self._generation = int(database.setting(cursor, "batch") or 0)
        self.horizon_ns = int(database.setting(cursor, "horizon_ns") or 0)
        """Older records are refused; 0 until retention is first used."""
        self.lake = database.setting(cursor, "lake")
        """The lake that it follows, if any. Only `settle` then changes the derived tables."""
        self.inbox.refuse(self.lake and following.refusal(self.lake))

    def close(self) -> None:
        with self._writing:
            self._connection.close()
            self.inbox.close()

    @contextmanager
    def streams(self, statements: Sequence[Statement]) -> Iterator[Results]:
        with self.reading() as cursor:
            yield (untrusted.pieces(cursor, *statement) for statement in statements)

    @contextmanager
    def reading(self) -> Iterator[Cursor]:
        """A cursor in one read-only transaction."""
        if priority.current.get() is priority.Priority.ASKED:
            self.settle()
        with self._connection.transaction(writing=False) as cursor:
            yield cursor

    def write(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        with self._writing:
            with self._connection.transaction(writing=True) as cursor:
                with database.visible(cursor, **(tables or {})):
                    for sql, params in statements:
                        cursor.execute(sql, database.bound(params))
                settled = int(database.setting(cursor, "batch") or 0) != self._generation
            if settled:  # By the cluster, which may have pinned other rules or prices too.
                self._settler = None
                with self._connection.transaction(writing=False) as cursor:
                    self._load(cursor, None)

    def append(self, batches: Iterable[Observations]) -> None:
        following.refuse(self.lake)
        self.inbox.put(horizon.checked(batches, self.horizon_ns))
        self.settle()

    def prices(self) -> PriceTable:
        return self._prices

    def rules(self) -> Rules:
        return self._rules

    def generation(self) -> int:
        self.settle()
        return self._generation

    def pin(self, table: PriceTable) -> None:
        following.refuse(self.lake)
        with self._writing:
            with self.deriving() as (cursor, settler):
                cursor.execute(*pinning(table))
                settler.prices = table
                reworking.reprice(cursor, settler, self._prices)
            self._prices = table

    def rebuild(self, rules: Rules) -> None:
        following.refuse(self.lake)
        with self._writing:
            with self.deriving() as (cursor, settler):
                database.set_setting(cursor, "rules", rules.model_dump_json(exclude_none=True))
                settler.reader = Reader(rules)
                reworking.rebuild(cursor, settler)
            self._rules = rules

    def contents(self) -> Iterator[pa.Table]:
        """One state of the whole store, for `backup.install`."""
        with self.reading() as cursor:
            yield from backup.contents(cursor, (pack(self.inbox.read(entry)) for entry in self.underived))

    def raise_horizon(self, time: datetime) -> None:
        """It moves by whole hours, and never back."""
        wanted = int(time.timestamp()) * 10**9 // HOUR_NS * HOUR_NS
        with self._writing:
            if wanted > self.horizon_ns and not self.lake:
                with self._connection.transaction(writing=True) as cursor:
                    database.set_setting(cursor, "horizon_ns", wanted)
                self.horizon_ns = wanted

    def retire(self) -> None:
        """Drop the observations from before the horizon, a share at a time so that ingest goes on."""
        if self.lake:
            return
        # The hour is for requests that were let in just before the horizon moved.
        before = self.horizon_ns - HOUR_NS
        with self.reading() as cursor:
            shares = retention.old_units(cursor, before)
        with self.deriving() as (cursor, settler):
            retention.retire_points(cursor, settler, before)
        for units in shares:
            self.settle()
            with self.deriving() as (cursor, settler):
                retention.retire_traces(cursor, settler, units)

    def delete(self, target: deletion.Target) -> bool:
        """Whether there is now something to `erase`."""
        following.refuse(self.lake)
        self.settle()
        with self._writing:
            with self.deriving() as (cursor, settler):
                if deletion.delete(cursor, settler, target):
                    database.set_setting(cursor, "unerased", "true")
                unerased = database.setting(cursor, "unerased") == "true"
            self._settler = None
        return unerased

    def erase(self) -> None:
        """DuckDB only marks a deleted row, so the ledger is written anew."""
        with self._writing, backup.staging(self.directory) as staged:
            with self._connection.transaction(writing=False) as cursor:
                backup.write(backup.contents(cursor), staged)
            with self._connection.released():
                # A log that outlived the old file would be played into the new one.
                if (log_file := self.directory / f"{LEDGER_FILE}.wal").exists() and log_file.stat().st_size:
                    raise StoreError("the ledger could not be checkpointed; is the disk full?")
                backup.move(staged / LEDGER_FILE, self.directory)
            self.inbox.erase()
            self.write([("DELETE FROM settings WHERE name = 'unerased'", [])])

    def settle(self) -> None:
        """Move into the ledger all that the inbox holds now."""
        last, waiting = self.inbox.last_id, max(self.inbox.backlog, 1)
        while self.inbox.oldest(last, 1):
            progress.say("Deriving costs", 1 - self.inbox.backlog / waiting)
            self._worker.submit(self._settle_oldest, last).result()
            progress.say()

    def _settle_oldest(self, up_to_id: int) -> None:
        with self._writing:
            if ids := self.inbox.oldest(up_to_id, reworking.ROWS_AT_ONCE):
                self._settle(ids)

    def _settle(self, ids: list[int]) -> None:
        try:
            new = Observations.concat(map(self.inbox.read, ids))
            with self.deriving(appending=self.inbox.bulk_of(ids) > _MANY) as (cursor, settler):
                settler.add(cursor, retention.admitted(cursor, settler, new))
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
            self.underived += ids
        else:
            self.inbox.remove(ids)

    @contextmanager
    def deriving(self, *, appending: bool = False) -> Iterator[tuple[Cursor, Settler]]:
        """A transaction that changes the derived tables."""
        with self._writing:
            settler, self._settler = self._settler, None
            with self._connection.transaction(writing=True, appending=appending) as cursor:
                settler = settler or Settler(cursor, Reader(self._rules), self._prices)
                yield cursor, settler
            self._settler, self._generation = settler, settler.batch


def pinning(table: PriceTable) -> Statement:
    return (
        "INSERT INTO price_pins SELECT count(*) + 1, ?, ?, ?, ? FROM price_pins",
        database.bound([datetime.now(UTC), table.version, table.sha256, table.dumps()]),
    )
