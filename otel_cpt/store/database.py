"""Connections to DuckDB, and the few ways in which tables cross them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pyarrow as pa

from otel_cpt.store.ledger import Params, in_utc

Cursor = duckdb.DuckDBPyConnection


def is_storage_error(error: duckdb.Error) -> bool:
    """As opposed to a fault in a statement. A corrupt block has no class of its own."""
    classes = (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError)
    return isinstance(error, classes) or type(error) is duckdb.Error


def connect(file: Path | None, scratch: Path, memory_mb: int | None) -> Cursor:
    """No statement on this connection can reach a file, load an extension or change a setting."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "temp_directory": str(scratch),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        # A checkpoint compresses the newest rows of every table again, so it should be rare.
        "checkpoint_threshold": "128MB",
    }
    if memory_mb:
        settings["memory_limit"] = f"{memory_mb}MB"
    connection = duckdb.connect(file or ":memory:", config=settings)
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false;"
        "SET allowed_configs = ['threads'];"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


@contextmanager
def transaction(cursor: Cursor, mode: str = "") -> Iterator[Cursor]:
    cursor.execute(f"BEGIN TRANSACTION {mode}")
    try:
        yield cursor
    except BaseException:
        with suppress(duckdb.Error):
            cursor.rollback()
        raise
    cursor.commit()


@contextmanager
def single_threaded(cursor: Cursor) -> Iterator[None]:
    """Appending gains nothing from more threads, and the caller would spin while it waits for them."""
    cursor.execute("SET threads = 1")
    try:
        yield
    finally:
        with suppress(duckdb.Error):
            cursor.execute("RESET threads")


@contextmanager
def visible(cursor: Cursor, **tables: pa.Table) -> Iterator[None]:
    """Let statements read these tables by name."""
    for name, table in tables.items():
        cursor.register(name, table)
    yield
    for name in tables:
        cursor.unregister(name)


def bound(params: Params) -> Params:
    if isinstance(params, Mapping):
        return {name: in_utc(value) for name, value in params.items()}
    return [in_utc(value) for value in params or ()]


def fetch(cursor: Cursor, sql: str, params: Params = None) -> pa.Table:
    return cursor.sql(sql, params=bound(params) or None).to_arrow_table()


def insert(cursor: Cursor, into: str, rows: pa.Table, **constants: int) -> None:
    if len(rows):
        # Columns with no values are left out: DuckDB fills them faster than it reads them.
        rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
        more = "".join(f", {value} AS {name}" for name, value in constants.items())
        with visible(cursor, new_rows=rows):
            cursor.execute(f"INSERT INTO {into} BY NAME SELECT *{more} FROM new_rows")


def setting(cursor: Cursor, name: str) -> str | None:
    row = cursor.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def set_setting(cursor: Cursor, name: str, value: object) -> None:
    if not cursor.execute("UPDATE settings SET value = ? WHERE name = ?", [str(value), name]).fetchall()[0][
        0
    ]:
        cursor.execute("INSERT INTO settings VALUES (?, ?)", [name, str(value)])
