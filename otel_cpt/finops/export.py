"""The ledger's tables for other tools, a slice of time at a time. Unknown is null, never zero."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from itertools import pairwise

import pyarrow as pa

from otel_cpt.errors import UsageError
from otel_cpt.finops import context_tax, focus
from otel_cpt.store import Selection
from otel_cpt.store.views import TOKEN_CLASSES, TOKENS, Views, money_of

ROWS_AT_ONCE = 250_000

_HEX_ID = "CASE WHEN attempt_id NOTNULL THEN printf('%016x', attempt_id) END"
_NO_TOKENS = {name: f"CASE WHEN {TOKENS} > 0 THEN {name} END" for name in TOKEN_CLASSES}
_UNKNOWN = {
    "costs": {"attempt_id": _HEX_ID}
    | {name: f"CASE WHEN has_usage THEN {name} END" for name in TOKEN_CLASSES},
    "attempts": {"attempt_id": _HEX_ID, **_NO_TOKENS}
    | {name: f"CASE WHEN costed OR {name} > 0 THEN {name} END" for name in ("agent_cost_usd", "other_usd")}
    | {
        name: f"CASE WHEN (costed AND {TOKENS} > 0) OR {name} > 0 THEN {name} END"
        for name in money_of(TOKEN_CLASSES)
    },
    "tasks": {"agent_cost_usd": "CASE WHEN uncosted = 0 OR agent_cost_usd > 0 THEN agent_cost_usd END"},
}
_ORDER = {"costs": "trace_id, span_id, model", "attempts": "attempt_id", "tasks": "task_id, config, run_id"}


def export(views: Views, table: str, selection: Selection) -> Iterator[pa.Table]:
    """At least one batch, in order of time."""
    if table == "focus":
        yield focus.charges(views, selection)
    elif table == "tasks":
        if views.repricing:
            raise UsageError("tasks cannot be repriced; export attempts, or pin the prices first")
        yield _rows(views, "tasks", selection)
    elif table in ("runs", "run-calls"):
        read = context_tax.runs if table == "runs" else context_tax.calls
        slices = [selection] if views.repricing else _slices(views, "attempts", selection, "model_calls + 1")
        yield from (read(views, part) for part in slices)
    elif table == "attempts":
        yield from (_rows(views, table, part) for part in _slices(views, table, selection))
    else:
        kinds = "kind = 'model'" if table == "calls" else "true"
        yield from (_rows(views, "costs", part, kinds) for part in _slices(views, "cost_lines", selection))


def _rows(views: Views, view: str, selection: Selection, condition: str = "true") -> pa.Table:
    where, params = selection.where()
    values = {name: f'"{name}"' for name in views.columns(view)} | _UNKNOWN[view]
    columns = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
    sql = f"SELECT {columns} FROM {view} WHERE {condition} AND {where} ORDER BY started_at, {_ORDER[view]}"
    return views.query(sql, params, selection)


def _slices(views: Views, table: str, selection: Selection, size: str = "1") -> Iterator[Selection]:
    """Periods that together are the selection's, with about ROWS_AT_ONCE rows in each."""
    where, params = Selection(since=selection.since, until=selection.until).where()
    starts = views.ledger.query(
        f"""WITH seconds AS (
                SELECT date_trunc('second', started_at) AS second, sum({size}) AS size
                FROM {table} WHERE started_at NOTNULL AND {where} GROUP BY ALL),
            numbered AS (
                SELECT second, sum(size) OVER (ORDER BY second) // {ROWS_AT_ONCE} AS slice FROM seconds)
            SELECT min(second) AS start FROM numbered GROUP BY slice ORDER BY start""",
        params,
    )["start"].to_pylist()
    edges = [selection.since, *(start.replace(tzinfo=UTC) for start in starts[1:]), selection.until]
    return (replace(selection, since=since, until=until) for since, until in pairwise(edges))
