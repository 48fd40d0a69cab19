"""Passes to audit, their ratings, and the tasks that a plan may draw from."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa

from otel_cpt.store.ledger import Ledger, Selection
from otel_cpt.store.samples import label_of

_PASS = "outcome = 'pass' AND NOT control"
_CHOSEN = "attempt_id IN (SELECT unnest(string_split(?, ','))::UBIGINT)"


def passes(ledger: Ledger, selection: Selection) -> pa.Table:
    where, params = selection.where()
    stratum = "hash(task_type, config, environment) AS stratum"
    return ledger.query(f"SELECT attempt_id, {stratum} FROM attempts WHERE {_PASS} AND {where}", params)


def described(ledger: Ledger, ids: Sequence[int]) -> pa.Table:
    """What a rater needs to find these attempts' work, and whether each still counts as a pass."""
    return ledger.query(
        f"""SELECT attempt_id, {_PASS} AS passed, task_type, config, environment, run_id, task_id, repeat,
                   attempt, strftime(started_at, '%Y-%m-%dT%H:%M:%SZ') AS started_at, trace_id
            FROM attempts WHERE {_CHOSEN}""",
        [",".join(map(str, ids))],
    )


def store_ratings(ledger: Ledger, ratings: pa.Table, now: datetime) -> None:
    """`ratings` has attempt_id, rater and accepted. Each replaces that rater's earlier one."""
    replaced = "(attempt_id, rater) IN (SELECT attempt_id, rater FROM ratings)"
    ledger.write(
        [
            (f"DELETE FROM audit_ratings WHERE {replaced}", []),
            ("INSERT INTO audit_ratings SELECT attempt_id, rater, accepted, ? FROM ratings", [now]),
        ],
        {"ratings": ratings},
    )


def known_tasks(ledger: Ledger, labels: Sequence[str], selection: Selection) -> pa.Table:
    """Each task once, with the value of each label in its latest attempt."""
    where, params = selection.where()
    named = [label_of(name) for name in labels]
    columns = "".join(f", arg_max({sql}, (started_at, attempt_id))::VARCHAR" for sql, _ in named)
    tasks = ledger.query(
        f"SELECT task_id, task_type{columns} FROM attempts WHERE NOT control AND {where} GROUP BY 1, 2",
        [*(param for _, own in named for param in own), *params],
    )
    return tasks.rename_columns(["task_id", "task_type", *labels])
