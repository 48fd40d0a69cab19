"""The attempts that statistics are computed on, with only the columns asked for."""

from collections.abc import Sequence

import pyarrow as pa

from otel_cpt.analysis.windows import VERDICT_SHARE
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.views import OUTPUT, PROCESSED, TOKENS, Row, Views

STRATUM = ("task_type", "config", "environment")
LABELS = {
    **{name: name for name in STRATUM},
    "run": "run_id",
    "task": "task_id",
    "attempt": "attempt",
    **{name: name for name in ("run_id", "task_id", "repeat", "condition", "retry_reason", "billing")},
    **{name: name for name in ("harness_version", "prompt_version", "verifier")},
}
DIMENSION = "dim."

_CORE = """hash(task_id) AS task, hash(run_id, repeat) AS repeat, coalesce(attempt, 1) AS attempt,
    outcome = 'pass' AS passed, outcome <> 'unverified' AS graded, costed,
    coalesce(agent_cost_usd::DOUBLE, 0) AS cost,
    coalesce(weight, 1) AS weight, coalesce(outcome_weight, 1) AS outcome_weight"""

_MORE = {
    "task_id": "task_id",
    "started_at": "nullif(started_at, TIMESTAMP 'epoch')",
    "judge_cost": "coalesce(judge_cost_usd::DOUBLE, 0)",
    "simulator_cost": "coalesce(simulator_cost_usd::DOUBLE, 0)",
    "unpriced_calls": "coalesce(unpriced_calls, 0)",
    "acceptance_level": "acceptance_level",
    "quality": "CASE WHEN quality BETWEEN 0 AND 1 THEN quality END",
    "value": "value",
    "elapsed_s": "CASE WHEN ended_at > started_at THEN (epoch_us(ended_at) - epoch_us(started_at)) / 1e6 END",
    # A table of costs alone says nothing of tokens or calls, which is not to say there were none.
    **{
        name: f"CASE WHEN {TOKENS} > 0 AND calls_without_usage = 0 THEN {amount}::DOUBLE END"
        for name, amount in {
            "processed_input": PROCESSED,
            "cache_read": "cache_read",
            "output": OUTPUT,
        }.items()
    },
}


def label_of(name: str) -> tuple[str, list[object]]:
    """SQL and parameters for a name in `LABELS`, or for `dim.NAME`."""
    if name in LABELS:
        return LABELS[name], []
    pointer = "/" + name.removeprefix(DIMENSION).replace("~", "~0").replace("/", "~1")
    return "json_extract_string(dims, ?)", [pointer]


def sample_query(
    labels: Sequence[str], more: Sequence[str], selection: Selection
) -> tuple[str, list[object]]:
    """The fields of a `Sample`, then `label_0`, `label_1` and so on, then `more_NAME`."""
    where, params = selection.where()
    named = [label_of(name) for name in labels]
    columns = [
        _CORE,
        *(f"{sql} AS label_{index}" for index, (sql, _) in enumerate(named)),
        *(f"{_MORE[name]} AS more_{name}" for name in more),
    ]
    sql = f"SELECT {', '.join(columns)} FROM (SELECT * FROM attempts WHERE NOT control AND {where})"
    return sql, [*(param for _, own in named for param in own), *params]


def read_sample(views: Views, labels: Sequence[str], more: Sequence[str], selection: Selection) -> pa.Table:
    return views.query(*sample_query(labels, more, selection), within=selection)


def verdict_delays(ledger: Ledger) -> dict[str, float]:
    """By task type, the seconds from an attempt's start within which nearly all verdicts were given."""
    delays = ledger.query(
        f"""SELECT task_type,
                   quantile_disc(epoch_us(verdict_at) - epoch_us(started_at), {VERDICT_SHARE}) AS micros
            FROM attempts WHERE verdict_at IS NOT NULL GROUP BY ALL"""
    )
    return {row["task_type"]: row["micros"] / 1e6 for row in delays.to_pylist()}


def ratings(ledger: Ledger, labels: Sequence[str], selection: Selection) -> list[Row]:
    """Each rater's latest word on each attempt that still stands as a pass, with the attempt's labels."""
    where, params = selection.where()
    named = [label_of(name) for name in labels]
    columns = "".join(f", {sql} AS label_{index}" for index, (sql, _) in enumerate(named))
    rows: list[Row] = ledger.query(
        f"""SELECT attempt_id, rater, accepted, started_at{columns}
            FROM (SELECT attempt_id, rater, arg_max(accepted, (rated_at, NOT accepted)) AS accepted
                  FROM audit_ratings GROUP BY ALL)
            JOIN attempts USING (attempt_id)
            WHERE outcome = 'pass' AND NOT control AND {where} ORDER BY attempt_id, rater""",
        [*(param for _, own in named for param in own), *params],
    ).to_pylist()
    return rows


def set_aside(views: Views, selection: Selection) -> tuple[int, Row]:
    """What no group holds: the number of held verdicts, and the control attempts with their spend."""
    where, params = selection.where()
    held = views.ledger.query(
        f"SELECT count(*) AS n FROM held_verdicts WHERE outcome <> 'unverified' AND {where}", params
    )
    control = f"""SELECT count(*) AS attempts, coalesce(sum(agent_cost_usd), 0)::DOUBLE AS agent_cost
                  FROM attempts WHERE control AND {where}"""
    (row,) = views.ledger.query(control, params).to_pylist()
    if row["attempts"] and views.reprices:
        (row,) = views.query(control, params, selection).to_pylist()
    return held["n"][0].as_py(), row


def names_in_use(ledger: Ledger, label: str, most: int = 8) -> list[str]:
    """The commonest values of a label, to suggest when a selector matches nothing."""
    column = LABELS[label]
    names: list[str] = ledger.query(
        f"""SELECT {column} AS name FROM attempts WHERE name IS NOT NULL
            GROUP BY ALL ORDER BY count(*) DESC, name LIMIT {most}"""
    )["name"].to_pylist()
    return names


def alternatives(ledger: Ledger, label: str, selection: Selection) -> list[str]:
    """The values of a label in the first task type and environment that has more than one."""
    where, params = selection.where()
    found: list[list[str]] = ledger.query(
        f"""SELECT list_sort(list(DISTINCT coalesce({LABELS[label]}, '(none)'))) AS names
            FROM attempts WHERE NOT control AND {where} GROUP BY task_type, environment
            HAVING len(names) > 1 ORDER BY task_type, environment LIMIT 1""",
        params,
    )["names"].to_pylist()
    return found[0] if found else []
