"""Copies of a store. A copy is made row by row, so it is consistent, checked, and free of deleted rows."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from otel_cpt import progress
from otel_cpt.errors import StoreError, UsageError
from otel_cpt.store import database, migrations
from otel_cpt.store.database import Cursor
from otel_cpt.store.inbox import Inbox
from otel_cpt.store.packing import unpack
from otel_cpt.store.privacy import make_folder, make_private

LEDGER_FILE = "ledger.duckdb"
INBOX_FILE = "inbox.sqlite"
_ROWS = 4 * database.ROW_GROUP
_INBOX = "inbox"


def contents(cursor: Cursor, underived: Iterable[pa.Buffer] = ()) -> Iterator[pa.Table]:
    """Every table in pieces, each named in its metadata."""
    version = database.setting(cursor, "schema_version") or ""
    try:
        for (name,) in cursor.execute("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall():
            for rows in cursor.sql(f"FROM {name}").to_arrow_reader(_ROWS):
                yield pa.table(rows).replace_schema_metadata({"table": name, "version": version})
    except OSError as error:
        raise StoreError(f"the store cannot be read: {error}") from error
    for packed in underived:
        yield pa.table({"packed": [packed.to_pybytes()]}, metadata={"table": _INBOX, "version": version})


def write(pieces: Iterable[pa.Table], directory: Path) -> None:
    """Make a store of `contents` in an empty, private directory."""
    steps = migrations.scripts()
    make_private(directory / INBOX_FILE)
    try:
        with (
            closing(Inbox(directory / INBOX_FILE)) as inbox,
            database.connect(directory / LEDGER_FILE, directory / "scratch", 512) as target,
        ):
            migrations.migrate(target, steps)
            target.execute("DELETE FROM settings")
            for rows in progress.counting("Copying", pieces):
                name, version = (rows.schema.metadata[key].decode() for key in (b"table", b"version"))
                if version != str(max(steps)):
                    raise StoreError("the running `serve` is another version; use its own otel-cpt")
                if name == _INBOX:
                    inbox.put(map(unpack, rows["packed"].to_pylist()))
                else:
                    with database.visible(target, piece=rows):
                        target.execute(f"INSERT INTO {name} FROM piece")
            # Closing checkpoints too, but says nothing if that fails.
            target.execute("CHECKPOINT")
    except duckdb.Error as error:
        raise StoreError(f"cannot write a copy of the store in {directory.parent}: {error}") from error
    make_private(directory / LEDGER_FILE)


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A private directory in which to make files before they are moved into `parent`."""
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as name:
            yield Path(name)
    except OSError as error:
        raise StoreError(f"cannot write in {parent}: {error.strerror or error}") from error


def discard_staged(parent: Path) -> None:
    """What a killed process left."""
    for folder in parent.glob(".partial-*"):
        shutil.rmtree(folder, ignore_errors=True)


def make_room(directory: Path) -> None:
    if any((directory / name).exists() for name in (LEDGER_FILE, f"{LEDGER_FILE}.wal", f"{INBOX_FILE}-wal")):
        raise UsageError(f"{directory} already holds a store; name a new folder, or move that store away")
    make_folder(directory)


def install(pieces: Iterable[pa.Table], directory: Path) -> None:
    """Make a store in `directory`. Its ledger appears last, and whole."""
    make_room(directory)
    with staging(directory) as staged:
        write(pieces, staged)
        for name in (INBOX_FILE, LEDGER_FILE):
            move(staged / name, directory)


def move(file: Path, directory: Path) -> None:
    """Durably."""
    file.replace(directory / file.name)
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
