"""Queries on alerts, strata, re-baselines and the saved states of detection."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from otel_cpt.store.ledger import Ledger, Selection, Statement
from otel_cpt.store.views import Row

Scope = tuple[str | None, str]
"""An environment and a task type."""

STRATA = pa.schema(
    {
        **dict.fromkeys(("environment", "task_type", "config", "status"), pa.string()),
        **dict.fromkeys(("last_seen", "baseline_since", "baseline_until", "changed_at"), pa.timestamp("us")),
        "attempts": pa.int64(),
        "pinned": pa.bool_(),
    }
)
_NEWS_LIFE = timedelta(days=1)
_IN_SCOPE = "environment IS NOT DISTINCT FROM ? AND task_type = ?"


def _rows(ledger: Ledger, sql: str, *params: object) -> list[Row]:
    rows: list[Row] = ledger.query(sql, params).to_pylist()
    return rows


def alerts_since(ledger: Ledger, resolved_since: datetime) -> list[Row]:
    """The open ones and those resolved since then, in order of firing."""
    return _rows(
        ledger,
        "FROM alerts WHERE state <> 'resolved' OR resolved_at >= ? ORDER BY fired_at, started_at, id",
        resolved_since,
    )


def alerts_named(ledger: Ledger, prefix: str) -> list[Row]:
    return _rows(ledger, "FROM alerts WHERE starts_with(id, ?) ORDER BY id", prefix)


def insertion(row: Mapping[str, object]) -> Statement:
    """Does nothing if another run has just stored the same alert."""
    return (
        f"""INSERT INTO alerts ({", ".join(row)}) SELECT {", ".join("?" * len(row))}
            WHERE NOT EXISTS (FROM alerts WHERE id = ?)""",
        [*row.values(), row["id"]],
    )


def update(alert_id: str, changes: Mapping[str, object]) -> Statement:
    """Only the named columns of a firing alert, so that what a person did meanwhile stands."""
    columns = ", ".join(f"{name} = ?" for name in changes)
    return f"UPDATE alerts SET {columns} WHERE id = ? AND state = 'firing'", [*changes.values(), alert_id]


def removal(alert_id: str) -> Statement:
    return "DELETE FROM alerts WHERE id = ? AND state = 'pending'", [alert_id]


def keeping_untold(alerts: Sequence[str], now: datetime) -> list[Statement]:
    """For a day, after which it is no longer news."""
    keep = "INSERT INTO untold SELECT coalesce(max(position), 0) + 1, ?, ? FROM untold"
    return [
        ("DELETE FROM untold WHERE kept_at < ?", [now - _NEWS_LIFE]),
        *((keep, [now, alert]) for alert in alerts),
    ]


def untold(ledger: Ledger, now: datetime) -> tuple[list[str], Statement]:
    """Alerts as JSON, in order, and the statement that forgets them."""
    rows = _rows(ledger, "FROM untold WHERE kept_at >= ? ORDER BY position", now - _NEWS_LIFE)
    last = rows[-1]["position"] if rows else 0
    return [row["alert"] for row in rows], ("DELETE FROM untold WHERE position <= ?", [last])


def strata(ledger: Ledger) -> list[Row]:
    return _rows(ledger, "FROM strata ORDER BY task_type, config, environment")


def arrivals(ledger: Ledger) -> dict[Scope, datetime]:
    """When each last had new data."""
    rows = _rows(ledger, "SELECT environment, task_type, max(changed_at) AS time FROM strata GROUP BY ALL")
    return {(row["environment"], row["task_type"]): row["time"].replace(tzinfo=UTC) for row in rows}


def strata_replacement(scope: Scope) -> list[Statement]:
    """From the table `fresh_strata`."""
    return [
        (f"DELETE FROM strata WHERE {_IN_SCOPE}", scope),
        (f"INSERT INTO strata BY NAME FROM fresh_strata WHERE {_IN_SCOPE}", scope),
    ]


def rebaselines(ledger: Ledger) -> list[Row]:
    return _rows(ledger, "FROM rebaselines ORDER BY decided_at, config")


def rebaselining(
    scope: Scope, config: str | None, since: datetime, until: datetime | None, now: datetime
) -> list[Statement]:
    """It replaces the earlier decisions that would take effect after it."""
    return [
        (
            f"""DELETE FROM rebaselines WHERE {_IN_SCOPE} AND coalesce(until, since) >= ?
                AND (?::VARCHAR IS NULL OR config = ?)""",
            [*scope, until or since, config, config],
        ),
        ("INSERT INTO rebaselines VALUES (?, ?, ?, ?, ?, ?)", [now, *scope, config, since, until]),
    ]


def checkpoints(ledger: Ledger, scope: Scope) -> list[Row]:
    """Without their states, latest first."""
    return _rows(
        ledger,
        f"SELECT cursor, horizon, basis FROM drift_checkpoints WHERE {_IN_SCOPE} ORDER BY 1 DESC",
        *scope,
    )


def checkpoint_state(ledger: Ledger, scope: Scope, cursor: int) -> str | None:
    rows = _rows(
        ledger, f"SELECT state FROM drift_checkpoints WHERE {_IN_SCOPE} AND cursor = ?", *scope, cursor
    )
    return rows[0]["state"] if rows else None


def checkpointing(scope: Scope, kept: list[int], fresh: list[tuple[int, int, str, str]]) -> list[Statement]:
    """Keeps those with the `kept` cursors, and adds rows of cursor, horizon, basis and state."""
    return [
        (f"DELETE FROM drift_checkpoints WHERE {_IN_SCOPE} AND cursor NOT IN ?::BIGINT[]", [*scope, kept]),
        *(("INSERT INTO drift_checkpoints VALUES (?, ?, ?, ?, ?, ?)", [*scope, *row]) for row in fresh),
    ]


def priced_models(ledger: Ledger) -> list[Row]:
    return _rows(
        ledger,
        """SELECT DISTINCT priced_provider AS provider, priced_model AS model FROM profiles
           WHERE cost_source = 'table' ORDER BY ALL""",
    )


def hourly_spend(ledger: Ledger, selection: Selection) -> list[Row]:
    """`hour` and `cost`, of every role."""
    where, params = selection.where()
    source = "costs WHERE" if selection.task_type or selection.environment else "lines WHERE counted AND"
    return _rows(
        ledger,
        f"""SELECT date_trunc('hour', started_at) AS hour, sum(cost_usd) AS cost
            FROM {source} {where} GROUP BY 1""",
        *params,
    )


def calls_by_model(ledger: Ledger, selection: Selection) -> list[Row]:
    """The agent's `calls` and their `cost`, by `model` and tier."""
    where, params = selection.where()
    return _rows(
        ledger,
        f"""SELECT concat_ws(' ', priced_model, '(' || service_tier || ')') AS model,
                   sum(coalesce(requests, 1))::BIGINT AS calls, sum(cost_usd)::DOUBLE AS cost
            FROM calls WHERE role = 'agent' AND cost_source = 'table' AND {where} GROUP BY 1""",
        *params,
    )
