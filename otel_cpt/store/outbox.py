"""Queries on the table `outbox`, and on the alerts that outsiders are told of."""

from datetime import UTC, datetime
from typing import Any

from otel_cpt.store.ledger import Ledger, Statement


def insertion(message_id: str, hook: str, alert_id: str, alert: str, now: datetime) -> Statement:
    return (
        "INSERT INTO outbox SELECT coalesce(max(position), 0) + 1, ?, ?, ?, ?, ?, 0, ?, NULL FROM outbox",
        [message_id, hook, alert_id, alert, now, now],
    )


def next_due(ledger: Ledger, hook: str, now: datetime) -> dict[str, Any] | None:
    """The oldest message that is due and waits for no earlier one about the same alert."""
    rows = ledger.query(
        """SELECT id, alert, queued_at, tries FROM outbox WHERE hook = ?
           QUALIFY position = min(position) OVER (PARTITION BY alert_id) AND next_try_at <= ?
           ORDER BY position LIMIT 1""",
        [hook, now],
    ).to_pylist()
    return rows[0] | {"queued_at": rows[0]["queued_at"].replace(tzinfo=UTC)} if rows else None


def remove(ledger: Ledger, message_id: str) -> None:
    ledger.write([("DELETE FROM outbox WHERE id = ?", [message_id])])


def postpone(ledger: Ledger, message_id: str, error: str, until: datetime, *, whole_hook: bool) -> None:
    statements: list[Statement] = [
        (
            "UPDATE outbox SET tries = tries + 1, last_error = ?, next_try_at = ? WHERE id = ?",
            [error, until, message_id],
        )
    ]
    if whole_hook:
        statements.append(
            (
                """UPDATE outbox SET next_try_at = greatest(next_try_at, ?::TIMESTAMP)
                   WHERE hook = (SELECT hook FROM outbox WHERE id = ?)""",
                [until, message_id],
            )
        )
    ledger.write(statements)


def make_due(ledger: Ledger, hook: str, now: datetime) -> None:
    ledger.write([("UPDATE outbox SET next_try_at = ? WHERE hook = ?", [now, hook])])


def backlog(ledger: Ledger) -> list[dict[str, Any]]:
    """For each hook with messages waiting: hook, messages, oldest and last_error."""
    rows: list[dict[str, Any]] = ledger.query(
        """SELECT hook, count(*) AS messages, min(queued_at) AS oldest,
                  arg_max(last_error, tries) AS last_error
           FROM outbox GROUP BY hook ORDER BY hook"""
    ).to_pylist()
    return [row | {"oldest": row["oldest"].replace(tzinfo=UTC)} for row in rows]


def drop(ledger: Ledger, hook: str, before: datetime) -> None:
    ledger.write([("DELETE FROM outbox WHERE hook = ? AND queued_at < ?", [hook, before])])


def announced_alerts(ledger: Ledger, resolved_since: datetime) -> list[dict[str, Any]]:
    """Rows of the alerts that are firing, or were until lately."""
    rows: list[dict[str, Any]] = ledger.query(
        """FROM alerts WHERE state = 'firing' OR (fired_at IS NOT NULL AND updated_at >= ?)
           ORDER BY state, fired_at DESC, id""",
        [resolved_since],
    ).to_pylist()
    return rows


def alert_counts(ledger: Ledger) -> dict[str, int]:
    rows = ledger.query("SELECT state, count(*) AS alerts FROM alerts GROUP BY state").to_pylist()
    return {row["state"]: row["alerts"] for row in rows}
