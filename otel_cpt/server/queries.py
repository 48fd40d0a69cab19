"""Queries from other processes, bounded in time and in size.

Results go to a spool, so that neither a large one nor a slow reader holds the server's memory.
"""

import time
from collections.abc import Iterator, Sequence
from typing import IO

import duckdb
import pyarrow as pa

from otel_cpt.errors import Error, TooLargeError
from otel_cpt.server.settings import ServerSettings
from otel_cpt.store import Store, untrusted
from otel_cpt.store.database import Cursor
from otel_cpt.store.ledger import Statement
from otel_cpt.store.packing import pack_table
from otel_cpt.store.protocol import framed, unframed


class BoundedQueries:
    def __init__(self, store: Store, settings: ServerSettings, spool: IO[bytes]) -> None:
        self._store, self._settings, self._spool = store, settings, spool
        self._running: tuple[Cursor, float] | None = None
        self._stopped: Error | None = None

    def run(self, statements: Sequence[Statement]) -> Iterator[bytes]:
        """Each result as frames of rows, and then an empty one."""
        with self._store.reading() as cursor:
            for sql, params in statements:
                self._running = cursor, time.monotonic() + self._settings.query_timeout_s
                try:
                    self._save(untrusted.pieces(cursor, sql, params, shared=True))
                except (duckdb.Error, Error) as error:
                    raise self._stopped or error from None
                finally:
                    self._running = None
        self._spool.seek(0)
        return unframed(self._spool)

    def watch(self, *, abandoned: bool) -> None:
        """Called now and then, from another thread."""
        if (running := self._running) and (abandoned or time.monotonic() > running[1]):
            self._stopped = TooLargeError(
                f"the query was stopped after {self._settings.query_timeout_s:g} s; narrow it, "
                "or raise server.query_timeout_s"
            )
            try:
                running[0].interrupt()
            except duckdb.ConnectionException:  # It has just ended.
                return

    def _save(self, pieces: Iterator[pa.Table]) -> None:
        for piece in pieces:
            if self._spool.tell() + piece.nbytes > self._settings.query_result_mb << 20:
                raise TooLargeError(
                    f"the result is over {self._settings.query_result_mb} MiB; narrow the query, "
                    "use `otel-cpt export`, or raise server.query_result_mb"
                )
            self._write(pack_table(piece))
        self._write(b"")

    def _write(self, frame: bytes | pa.Buffer) -> None:
        for piece in framed([frame]):
            self._spool.write(piece)
