"""The attempts and calls that a baseline file keeps, and those attempts as a sample again."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa

from otel_cpt.processor.tokens import DETAILS
from otel_cpt.store import Selection
from otel_cpt.store.samples import sample_query
from otel_cpt.store.views import TOKEN_CLASSES, Views

_COUNTS = ("requests", *TOKEN_CLASSES, "cache_write_1h", *DETAILS)
_NAMES = ("provider", "model", "request_model", "service_tier", "speed", "region")

CALL = pa.struct(
    [
        *((name, pa.string()) for name in _NAMES),
        *((name, pa.int64()) for name in _COUNTS),
        ("microseconds", pa.int64()),
    ]
)
ATTEMPT = pa.schema(
    [
        *(pa.field(name, pa.string(), nullable=False) for name in ("task_type", "config", "task_id")),
        *((name, pa.string()) for name in ("environment", "run_id", "repeat")),
        ("attempt", pa.int64()),
        pa.field("outcome", pa.string(), nullable=False),
        pa.field("costed", pa.bool_(), nullable=False),
        *((name, pa.float64()) for name in ("fixed_cost_usd", "judge_cost_usd", "weight", "outcome_weight")),
        ("calls", pa.list_(CALL)),
    ]
)
"""`calls` are the agent's calls that a price table priced; `fixed_cost_usd` is the rest of the cost."""


def with_calls(views: Views, selection: Selection) -> pa.Table:
    """The selected attempts, as `ATTEMPT`."""
    where, params = selection.where()
    call = ", ".join(f"{name} := {name}" for name in (*_NAMES, *_COUNTS))
    duration = "CASE WHEN source <> 'metric' THEN epoch_us(ended_at) - epoch_us(started_at) END"
    table = views.query(
        f"""WITH chosen AS (SELECT * FROM attempts WHERE NOT control AND {where})
            SELECT task_type, config, task_id, environment, run_id, repeat, attempt, outcome, costed,
                   nullif(agent_cost_usd - coalesce(priced_usd, 0), 0)::DOUBLE AS fixed_cost_usd,
                   nullif(judge_cost_usd, 0)::DOUBLE AS judge_cost_usd,
                   nullif(weight, 1) AS weight, nullif(outcome_weight, 1) AS outcome_weight, calls
            FROM chosen LEFT JOIN (
                SELECT attempt_id, sum(cost_usd) AS priced_usd,
                       list_sort(list(struct_pack({call}, microseconds := {duration}))) AS calls
                FROM costs WHERE role = 'agent' AND cost_source = 'table'
                           AND attempt_id IN (SELECT attempt_id FROM chosen)
                GROUP BY attempt_id) USING (attempt_id)
            ORDER BY task_type, environment, config, task_id, run_id, repeat, attempt""",
        params,
        Selection(config=selection.config, run_id=selection.run_id),
    )
    return table.cast(ATTEMPT)


def sample_from(
    attempts: pa.Table, labels: Sequence[str], more: Sequence[str], selection: Selection
) -> pa.Table:
    """`read_sample`, on a table with the columns of the view `attempts` that it needs."""
    sql, params = sample_query(labels, more, selection)
    with duckdb.connect(config={"enable_external_access": False}) as scratch:
        scratch.register("attempts", attempts)
        return scratch.sql(sql, params=params).to_arrow_table()
