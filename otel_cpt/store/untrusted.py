"""Queries that a user wrote: one SELECT each, which reaches nothing but the ledger."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from otel_cpt.errors import StoreError, UsageError
from otel_cpt.store.database import STORAGE_ERRORS, Cursor, bound
from otel_cpt.store.ledger import Params

_ONLY_QUERIES = "only one read-only query is allowed: SELECT, DESCRIBE, SHOW or SUMMARIZE"
# DuckDB's own switch still lets table functions read the store's files, and some act on the database.
_HARMLESS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|histogram(_values)?|summary"
    r"|pg_timezone_names|pragma_(table_info|database_size|storage_info|version)"
    r"|duckdb_(tables|views|columns|functions|keywords|types|settings|memory)"
)


@contextmanager
def selecting(cursor: Cursor, sql: str, params: Params) -> Iterator[duckdb.DuckDBPyRelation]:
    """Fetch the rows inside the block, where a fault of the query becomes a UsageError."""
    try:
        statements = cursor.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UsageError(_ONLY_QUERIES)
        _check_functions(cursor, sql)
        yield cursor.sql(sql, params=bound(params) or None)
    except (duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
        raise StoreError(f"the query could not run: {error}") from error
    except (*STORAGE_ERRORS, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        raise UsageError(str(error)) from error


def _check_functions(cursor: Cursor, sql: str) -> None:
    parsed = "SELECT json_serialize_sql(?, skip_default := true, skip_empty := true, skip_null := true)"
    ((tree,),) = cursor.execute(parsed, [sql]).fetchall()
    try:
        if tree.startswith('{"error":true') or "TABLE_FUNCTION" in tree:
            json.loads(tree, object_hook=_check_node)
    except RecursionError:
        raise UsageError("the query is nested too deeply") from None


def _check_node(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("error"):
        raise UsageError(_ONLY_QUERIES)
    if node.get("type") == "TABLE_FUNCTION":
        name = node["function"]["function_name"]
        if not _HARMLESS.fullmatch(name.lower()):
            raise UsageError(f"{name}() is not allowed: a query can read only the ledger")
    return node
