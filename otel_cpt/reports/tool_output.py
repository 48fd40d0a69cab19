"""Which tool's output was read again and again, and how much re-sent input missed the cache."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from otel_cpt.analysis.context_growth import Calls, Growth, context_growth
from otel_cpt.arrays import values_of
from otel_cpt.pricing.billing import ROLLED_UP
from otel_cpt.store import Selection
from otel_cpt.store.views import INPUT_USD, OUTPUT, PROCESSED, Row, Views

GROUP = ("task_type", "config", "environment")
MAX_CALLS = 300_000

CONVERSATION = "role, agent, agent_depth, tool, coalesce(priced_model, model)"
"""What tells apart the conversations of one attempt."""
GROWTH_COLUMNS = f"""
    epoch_us(started_at) AS start_us, epoch_us(coalesce(ended_at, started_at)) AS end_us,
    {PROCESSED} AS processed_input, {OUTPUT} AS output, cache_read AS cached,
    cache_read_usd::DOUBLE AS cached_usd, {INPUT_USD} AS input_usd"""
IS_TURN = f"""kind = 'model' AND has_usage AND source <> 'metric' AND coalesce(requests, 0) = 1
    AND NOT contains(coalesce(flags, ''), '{ROLLED_UP}')"""

_COLUMNS = f"after_tool, priced_provider, priced_model, {GROWTH_COLUMNS}"
# Groups share the budget equally. A sample takes whole attempts, since growth is read within one.
_OF_ATTEMPTS = f"""
WITH strides AS (
    SELECT task_type, config, environment,
           CASE WHEN sum(sum(model_calls)) OVER () <= {{budget}} THEN 1
                ELSE greatest(1, ceil(sum(model_calls) * count(*) OVER () / {{budget}})) END::UBIGINT
               AS stride
    FROM attempts WHERE NOT control AND {{where}} GROUP BY task_type, config, environment),
chosen AS (
    SELECT attempt_id, stride, CASE WHEN costed THEN weight ELSE 0 END AS cpt_weight
    FROM (SELECT * FROM attempts WHERE NOT control AND {{where}}) a JOIN strides s
      ON a.task_type = s.task_type AND a.config = s.config
     AND a.environment IS NOT DISTINCT FROM s.environment
    WHERE hash(attempt_id) % stride = 0)
SELECT task_type, config, environment, stride::DOUBLE AS stride, cpt_weight,
       hash(attempt_id, {CONVERSATION}) AS conversation, {_COLUMNS}
FROM costs JOIN chosen USING (attempt_id) WHERE role = 'agent' AND {IS_TURN}
ORDER BY conversation, start_us, end_us"""
_UNATTRIBUTED = f"FROM lines WHERE counted AND part IS NULL AND role = 'agent' AND {IS_TURN} AND {{where}}"
_WITHOUT_TASK = f"""
SELECT NULL::VARCHAR AS task_type, NULL::VARCHAR AS config, NULL::VARCHAR AS environment,
       {{stride}}::DOUBLE AS stride, 0::DOUBLE AS cpt_weight,
       hash(trace_id, {CONVERSATION}) AS conversation, {_COLUMNS}
{_UNATTRIBUTED} AND trace_id NOTNULL AND hash(trace_id) % {{stride}} = 0
ORDER BY conversation, start_us, end_us"""


@dataclass(frozen=True)
class ToolOutput:
    """An estimate from the growth of input between calls."""

    tool: str
    results: int
    output_tokens: int
    reread_tokens: int
    """Each result's tokens, times the calls that read it after the first."""
    cost: float | None
    """Of the first reading and the later ones. None when any of those calls has no token price."""


@dataclass(frozen=True)
class ContextUse:
    """Sums by task type, config and environment, which are None for calls with no task."""

    by_tool: list[Row]
    by_model: list[Row]
    sampled: bool

    def of(self, group: tuple[str | None, ...]) -> "ContextUse":
        def keep(rows: list[Row]) -> list[Row]:
            return [row for row in rows if tuple(row[label] for label in GROUP) == group]

        return replace(self, by_tool=keep(self.by_tool), by_model=keep(self.by_model))

    def tools(self) -> list[ToolOutput]:
        """The most re-read first."""
        rows: dict[str, list[Row]] = {}
        for row in self.by_tool:
            rows.setdefault(row["after_tool"], []).append(row)
        found = []
        for tool, parts in rows.items():
            results, added, reread, cost = (
                sum(part[name] for part in parts) for name in ("results", "added", "reread", "cost")
            )
            known = None if np.isnan(cost) else cost
            found.append(ToolOutput(tool, round(results), round(added), round(reread), known))
        return sorted(found, key=lambda one: (-one.reread_tokens, -one.output_tokens, one.tool))


def context_use(views: Views, selection: Selection, max_calls: int = MAX_CALLS) -> ContextUse:
    """Past `max_calls`, a fixed sample of attempts is read and the sums are scaled up."""
    where, params = selection.where()
    tables = [views.query(_OF_ATTEMPTS.format(where=where, budget=int(max_calls)), params * 2)]
    if not (selection.task_type or selection.config or selection.run_id):
        [count] = views.rows(f"SELECT count(*) AS calls {_UNATTRIBUTED.format(where=where)}", params)
        if count["calls"]:
            stride = -(-count["calls"] // max_calls)
            tables.append(views.query(_WITHOUT_TASK.format(where=where, stride=stride), params))
    return summarise(pa.concat_tables(tables))


def growth_of(calls: pa.Table) -> Growth:
    """For a table with `conversation` and GROWTH_COLUMNS, sorted by conversation and start."""
    exact = (values_of(calls[name]) for name in ("conversation", "start_us", "end_us"))
    amounts = ("processed_input", "output", "cached", "cached_usd", "input_usd")
    return context_growth(Calls(*exact, *(values_of(calls[n].cast(pa.float64()), np.nan) for n in amounts)))


def summarise(calls: pa.Table) -> ContextUse:
    if not calls.num_rows:
        return ContextUse([], [], sampled=False)
    growth = growth_of(calls)
    stride = values_of(calls["stride"])
    in_cpt = stride * values_of(calls["cpt_weight"])
    by_tool = _sums(
        calls,
        [*GROUP, "after_tool"],
        results=stride * growth.continues,
        added=stride * growth.added,
        reread=stride * growth.added * growth.rereads,
        cost=stride * np.where(growth.added > 0, growth.cost, 0),
        cpt_cost=in_cpt * np.nan_to_num(growth.cost),
    )
    by_model = _sums(calls, [*GROUP, "priced_provider", "priced_model"], uncached=in_cpt * growth.uncached)
    tools = [row for row in by_tool if row["after_tool"] is not None and row["results"]]
    return ContextUse(tools, by_model, sampled=bool(stride.max() > 1))


def _sums(calls: pa.Table, keys: list[str], **amounts: object) -> list[Row]:
    table = pa.table({key: calls[key] for key in keys} | amounts)
    summed = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in amounts])
    rows: list[Row] = summed.rename_columns({f"{name}_sum": name for name in amounts}).to_pylist()
    return rows
