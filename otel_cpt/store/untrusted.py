"""Queries that a user wrote: one SELECT each, which reaches nothing but the ledger."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from otel_cpt.errors import StoreError, UsageError
from otel_cpt.store.database import Cursor, bound, is_storage_error
from otel_cpt.store.ledger import Params

_ONLY_QUERIES = "only one read-only query is allowed: SELECT, DESCRIBE, SHOW or SUMMARIZE"
# DuckDB's own switch still lets table functions read the store's files, and some act on the database.
_HARMLESS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|histogram(_values)?|summary"
    r"|pg_timezone_names|pragma_(table_info|database_size|storage_info|version)"
    r"|duckdb_(tables|views|columns|functions|keywords|types|settings|memory)"
)
# DuckDB builds one value without heeding its memory limit or an interrupt. These arguments size one.
_SIZED = dict.fromkeys(("range", "generate_series"), slice(2)) | dict.fromkeys(
    ("repeat", "lpad", "rpad", "list_resize", "array_resize", "bitstring"), slice(1, 2)
)
_MAX_SIZE = 1000
_ROWS = 65_536

Node = dict[str, Any]


def pieces(cursor: Cursor, sql: str, params: Params, *, shared: bool = False) -> Iterator[pa.Table]:
    """The result, in at least one piece. A fault of the query becomes a UsageError.

    `shared` is for a process that has other work to keep alive.
    """
    try:
        statements = cursor.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UsageError(_ONLY_QUERIES)
        _check_functions(cursor, sql, shared=shared)
        reader = cursor.sql(sql, params=bound(params) or None).to_arrow_reader(_ROWS)
        first = next(reader, None)
        yield reader.schema.empty_table() if first is None else pa.table(first)
        yield from map(pa.table, reader)
    except (duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
        raise StoreError(f"the query could not run: {error}") from error
    except duckdb.Error as error:
        if is_storage_error(error) or isinstance(error, duckdb.InterruptException):
            raise
        raise UsageError(str(error)) from error
    except (OSError, pa.ArrowException) as error:
        # Once rows flow, DuckDB's errors come through Arrow as mere text.
        ours = str(error).startswith(("IO", "Out of Memory", "FATAL", "INTERRUPT"))
        raise (StoreError if ours else UsageError)(str(error)) from error


def _check_functions(cursor: Cursor, sql: str, *, shared: bool) -> None:
    parsed = "SELECT json_serialize_sql(?, skip_default := true, skip_empty := true, skip_null := true)"
    ((tree,),) = cursor.execute(parsed, [sql]).fetchall()
    if tree.startswith('{"error":true'):
        raise UsageError(_ONLY_QUERIES)
    if "TABLE_FUNCTION" not in tree and not (shared and any(f':"{name}"' in tree for name in _SIZED)):
        return
    calls: list[Node] = []

    def visit(node: Node) -> Node:
        if node.get("type") == "TABLE_FUNCTION":
            calls.remove(node["function"])
            if not _HARMLESS.fullmatch(name := node["function"]["function_name"].lower()):
                raise UsageError(f"{name}() is not allowed: a query can read only the ledger")
        elif "function_name" in node:
            calls.append(node)
        return node

    try:
        json.loads(tree, object_hook=visit)
    except RecursionError:
        raise UsageError("the query is nested too deeply") from None
    for call in calls if shared else ():
        _check_size(call)


def _check_size(call: Node) -> None:
    if sizes := _SIZED.get(name := call["function_name"].lower()):
        given = [
            each["expression"].get("literal", {}).get("text", "") for each in call.get("arguments", ())[sizes]
        ]
        if not given or not all(text.isdecimal() and int(text) <= _MAX_SIZE for text in given):
            raise UsageError(
                f"while `serve` runs, {name}() takes only plain numbers up to {_MAX_SIZE} as its size; "
                "`FROM range(...)` has no such limit"
            )
