"""The sums and medians behind `explain`, by task type, config and environment.

Columns named `cpt_*` cover what CPT covers: costed attempts that are no control task, weighted for
trace sampling. Divided by `cpt_passes` they are dollars per solved task.
"""

from dataclasses import replace

from otel_cpt.store import Selection
from otel_cpt.store.views import INPUT_USD, OUTPUT, PROCESSED, TOKEN_CLASSES, TOKENS, Row, Views, sums

Group = tuple[str | None, ...]

_GROUP = "task_type, config, environment"
_MEASURED = f"calls_without_usage = 0 AND {TOKENS} > 0"
_PASS = "outcome = 'pass'"


def _total(amount: str, condition: str = "true") -> str:
    return f"coalesce(sum({amount}) FILTER ({condition}), 0)"


def _portion(name: str, condition: str) -> str:
    return f"count(*) FILTER ({condition}) AS {name}, {_total('agent_cost_usd', condition)} AS {name}_cost"


def _median(amount: str) -> str:
    return f"median({amount}::DOUBLE) FILTER ({_MEASURED})"


# A control task often has a type or a run of its own. Those in the selected period are preferred.
_FIGURES = f"""
WITH controls AS (
    SELECT config, environment, {PROCESSED} AS input, coalesce({{controls}}, false) AS selected
    FROM attempts WHERE control AND {_MEASURED}
    QUALIFY selected = max(selected) OVER (PARTITION BY config, environment)),
taxes AS (
    SELECT config AS taxed, environment AS taxed_in, median(input::DOUBLE) AS tax, count(*) AS controls,
           min(input) AS least_control, max(input) AS most_control
    FROM controls GROUP BY ALL)
SELECT {{keys}}, count(*) AS attempts, count(*) FILTER ({_PASS}) AS passed,
       count(*) FILTER (NOT costed) AS uncosted, {_total("agent_cost_usd")} AS agent_cost,
       {_portion("failures", "outcome = 'fail'")}, {_portion("unverified", "outcome = 'unverified'")},
       {_portion("retries", "attempt > 1")},
       {_total("weight * cost_usd::DOUBLE")} AS cpt_cost,
       {_total("weight", f"costed AND {_PASS}")} AS cpt_passes,
       {_total("outcome_weight * agent_cost_usd::DOUBLE")} AS known_cost,
       {_total("outcome_weight", _PASS)} AS known_passes,
       {_total("weight * cost_usd::DOUBLE", "attempt > 1")} AS cpt_retry_cost,
       {_total("weight", f"costed AND {_PASS} AND attempt > 1")} AS cpt_retry_passes,
       {_total(f"weight * {INPUT_USD} * tax / greatest({PROCESSED}, tax, 1)", "costed")} AS cpt_tax_cost,
       count(*) FILTER (costed AND {_PASS}) AS costed_passed,
       max(cost_usd::DOUBLE) FILTER ({_PASS}) AS dearest_pass,
       arg_max([cost_usd::DOUBLE, weight], cost_usd, 1000)
           FILTER (costed AND outcome = 'fail') AS dearest_failures,
       {_median(PROCESSED)} AS median_processed_input,
       median(greatest({PROCESSED} - tax, 0)) FILTER (tax NOTNULL AND {_MEASURED}) AS median_task_input,
       median(greatest(1 - tax / {PROCESSED}, 0)) FILTER (tax NOTNULL AND {PROCESSED} > 0 AND {_MEASURED})
           AS useful_ratio,
       median(epoch(ended_at - started_at)) FILTER (ended_at > started_at) AS median_seconds,
       bool_or(condition NOTNULL) AS has_conditions, max(started_at) AS latest, min(tax) AS tax,
       min(controls) AS controls, min(least_control) AS least_control, min(most_control) AS most_control
       {{more}}
FROM attempts LEFT JOIN taxes ON config = taxed AND environment IS NOT DISTINCT FROM taxed_in
WHERE NOT control AND {{where}} GROUP BY {{keys}} ORDER BY {{order}}"""
_OF_CONDITION = f""", {_median("cache_read")} AS median_cached_input, {_median(OUTPUT)} AS median_output,
    median(cost_usd::DOUBLE) AS median_cost"""
_CONDITION_ORDER = "list_position(['cold', 'warm', 'continued', 'fanout'], condition), condition"

_RETRY_TOKENS = f"""
WITH chains AS (
    SELECT {_GROUP}, sum(weight * {TOKENS}) AS tokens, arg_max(weight * {TOKENS}, attempt) AS last
    FROM attempts WHERE NOT control AND {{where}} GROUP BY {_GROUP}, hash(run_id, task_id, repeat)
    HAVING max(calls_without_usage) = 0)
SELECT {_GROUP}, sum(tokens) AS tokens, sum(last) AS last FROM chains WHERE last > 0 GROUP BY ALL"""

OUTSIDE_CPT = "attempt_id IN (SELECT attempt_id FROM attempts WHERE control OR NOT costed)"
# Whole numbers are summed first and weighted afterwards, which is faster.
_STAGES = f"""
WITH apart AS (SELECT attempt_id, control FROM attempts WHERE control OR NOT costed),
summed AS (
    SELECT {_GROUP}, stage, priced_provider, priced_model, agent, agent_depth, weight, control,
           {sums([*TOKEN_CLASSES, "cost_usd"])}
    FROM costs LEFT JOIN apart USING (attempt_id) WHERE role = 'agent' AND attempt_id NOTNULL AND {{where}}
    GROUP BY ALL)
SELECT {_GROUP}, stage, priced_provider, priced_model,
       CASE WHEN agent NOTNULL OR agent_depth > 0 THEN agent_depth > 0 END AS delegated,
       {_total(f"weight * {TOKENS}")} AS tokens, {_total("weight * cost_usd::DOUBLE", "in_cpt")} AS cpt_cost,
       {", ".join(f"{_total(f'weight * {name}', 'in_cpt')} AS cpt_{name}" for name in TOKEN_CLASSES)}
FROM (SELECT *, control IS NULL AS in_cpt FROM summed WHERE control IS NOT TRUE) GROUP BY ALL"""


def attempt_figures(views: Views, selection: Selection, *, by_condition: bool = False) -> list[Row]:
    where, params = selection.where()
    controls, control_params = replace(selection, task_type=None).where()
    order = f"{_GROUP} NULLS FIRST"
    sql = _FIGURES.format(
        controls=controls,
        where=where,
        keys=f"{_GROUP}, condition" if by_condition else _GROUP,
        more=_OF_CONDITION if by_condition else "",
        order=f"{order}, {_CONDITION_ORDER}" if by_condition else order,
    )
    return views.rows(sql, [*control_params, *params])


def retry_tokens(views: Views, selection: Selection) -> list[Row]:
    """Tokens of all attempts, and of the last attempt of each run, task and repeat."""
    where, params = selection.where()
    return views.rows(_RETRY_TOKENS.format(where=where), params)


def stage_costs(views: Views, selection: Selection) -> list[Row]:
    """The agent's tokens and cost by stage and model, with sub-agents apart."""
    where, params = selection.where("attempt_started_at")
    return views.rows(_STAGES.format(where=where), params)
