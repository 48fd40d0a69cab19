"""What the ledger already holds of the files that are being imported."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

from otel_cpt.arrays import hash_texts
from otel_cpt.store.ledger import Ledger

_DATED = "SELECT min(dated_at) FROM undated_tables WHERE digest = ?::UBIGINT"
_OF_TRACES = "left(trace_id, 16) IN (SELECT unnest(string_split(?, ',')))"


def first_time(ledger: Ledger, digest: int, default: datetime) -> datetime:
    """The time that this table's undated rows were given, which is `default` if it is new."""
    found: datetime | None = ledger.query(_DATED, [str(digest)])[0][0].as_py()
    if found is None:
        ledger.write([("INSERT INTO undated_tables VALUES (?::UBIGINT, ?)", [str(digest), default])])
    return found or default


def stored_attempts(ledger: Ledger, traces: Sequence[str]) -> dict[str, dict[str, Any]]:
    labels = "environment, task_type, config, run_id, task_id, repeat"
    return _by_trace(ledger, traces, f"SELECT trace_id, started_at, {labels} FROM attempts WHERE true")


def stored_totals(ledger: Ledger, traces: Sequence[str]) -> dict[str, dict[str, Any]]:
    """For traces whose usage is one running total: the span that counts, its tokens and its model."""
    tokens = "fresh_input + cache_read + cache_write + reasoning + visible_output"
    return _by_trace(
        ledger, traces, f"SELECT trace_id, span_id, {tokens} AS tokens, model FROM lines WHERE has_usage"
    )


def _by_trace(ledger: Ledger, traces: Sequence[str], query: str) -> dict[str, dict[str, Any]]:
    if not traces:
        return {}
    # The first half of an imported trace's id is the hash of its name.
    names = {f"{high:016x}": name for high, name in zip(hash_texts(pa.array(traces)), traces, strict=True)}
    rows = ledger.query(f"{query} AND {_OF_TRACES}", [",".join(names)]).to_pylist()
    return {names[row["trace_id"][:16]]: row for row in rows}
