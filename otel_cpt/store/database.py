"""Connections to DuckDB, and the few ways in which tables cross them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pyarrow as pa

from otel_cpt.errors import StoreError
from otel_cpt.store.ledger import Params, in_utc

Cursor = duckdb.DuckDBPyConnection

ROW_GROUP = 32_768
"""DuckDB compresses a whole row group straight into the file. Fewer rows go through its log and are
written twice, so its default of 122,880 would send most of a batch that way."""


def is_storage_error(error: duckdb.Error) -> bool:
    """As opposed to a fault in a statement. A corrupt block has no class of its own."""
    classes = (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError)
    return isinstance(error, classes) or type(error) is duckdb.Error


def connect(file: Path | None, scratch: Path, memory_mb: int | None) -> Cursor:
    """No statement on this connection can reach a file, load an extension or change a setting."""
    if file and (misread := set("?\\") & set(file.absolute().as_posix())):
        raise StoreError(f"DuckDB cannot keep a store under a path with {min(misread)} in it: {file.parent}")
    settings: dict[str, str | bool | int | float | list[str]] = {
        "temp_directory": str(scratch),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        # A checkpoint compresses the newest rows of every table again, so it should be rare.
        "checkpoint_threshold": "48MB",
        "write_buffer_row_group_count": 1,
        "default_block_size": 2**17,
    }
    if memory_mb:
        settings["memory_limit"] = f"{memory_mb}MB"
    connection = duckdb.connect(config=settings)
    if file:
        path = duckdb.ConstantExpression(str(file.absolute()))
        try:
            connection.execute(
                f"ATTACH {path} AS ledger (ROW_GROUP_SIZE {ROW_GROUP}); USE ledger; DETACH memory"
            )
        except duckdb.Error:
            connection.close()
            raise
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false;"
        "SET allowed_configs = ['threads', 'memory_limit'];"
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


class _Lent:
    """DuckDB keeps what was registered until the transaction ends. This lets go of its table before."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


@contextmanager
def visible(cursor: Cursor, **tables: pa.Table) -> Iterator[None]:
    """Let statements read these tables by name."""
    lent = {name: _Lent(table) for name, table in tables.items()}
    for name, one in lent.items():
        cursor.register(name, one)
    yield
    for name, one in lent.items():
        cursor.unregister(name)
        del one.table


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
    update = "UPDATE settings SET value = ? WHERE name = ?"
    ((updated,),) = cursor.execute(update, [str(value), name]).fetchall()
    if not updated:
        cursor.execute("INSERT INTO settings VALUES (?, ?)", [name, str(value)])
