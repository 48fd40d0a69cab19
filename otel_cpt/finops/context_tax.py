"""The run and call tables of the context-tax protocol: one row for each attempt, and for each agent call.

Control tasks are left out: the schemas cannot mark them, so a reader would count them as solved tasks.
"""

import pyarrow as pa

from otel_cpt.store import Selection
from otel_cpt.store.views import OUTPUT, PROCESSED, TOKENS, Views

RUN_COLUMNS = """experiment_id run_id configuration_id vendor product_surface cli_version model
reasoning_setting repository_hash task_prompt_hash condition started_at_utc elapsed_seconds exit_code
root_agent_id total_agent_branches total_model_calls top_level_retries automatic_retries instruction_files
instruction_bytes repository_rule_files repository_rule_bytes enabled_tools tool_schema_bytes history_turns
history_bytes prompt_export_bytes raw_input_tokens raw_cache_read_tokens raw_cache_write_tokens
raw_output_tokens raw_reasoning_tokens normalized_processed_input_tokens normalized_output_tokens
reported_cost cost_currency cost_authority plan_usage_delta changed_files_count disallowed_changes
test_command test_exit_code completion_checks_passed verified_completion raw_event_log_sha256 notes"""
CALL_COLUMNS = """experiment_id run_id call_id parent_call_id agent_id parent_agent_id sequence_index model
started_at_utc elapsed_seconds raw_input_tokens raw_cache_read_tokens raw_cache_write_tokens raw_output_tokens
raw_reasoning_tokens reported_cost stop_reason error_type retry_of_call_id tool_calls_count"""

# The two tables join on experiment and run alone, so a repeat that several attempts share gets their id.
_ALONE = """alone AS (
    SELECT min(attempt_id) AS attempt_id, true AS is_alone FROM attempts WHERE repeat NOTNULL
    GROUP BY run_id, repeat HAVING count(*) = 1)"""
_SHARED = {
    "experiment_id": "run_id",
    "run_id": "CASE WHEN is_alone THEN repeat ELSE concat_ws('-', repeat, printf('%016x', attempt_id)) END",
    "model": "model",
    "started_at_utc": "started_at",
    "elapsed_seconds": "CASE WHEN ended_at > started_at THEN epoch(ended_at - started_at) END",
}
_AGENT_CALLS = """FROM costs WHERE kind = 'model' AND role = 'agent' AND attempt_id NOTNULL AND {where}
    AND attempt_id NOT IN (SELECT attempt_id FROM attempts WHERE control)"""


def _tokens(known: str, **more: str) -> dict[str, str]:
    """Raw input is as the vendor counts it: with cached tokens, except at Anthropic and Bedrock."""
    exclusive = "vendor IN ('anthropic', 'aws') OR model ILIKE '%claude%'"
    counts = {
        "raw_input_tokens": f"CASE WHEN {exclusive} THEN fresh_input ELSE {PROCESSED} END",
        "raw_cache_read_tokens": "cache_read",
        "raw_cache_write_tokens": "cache_write",
        "raw_output_tokens": OUTPUT,
        "raw_reasoning_tokens": "reasoning",
    }
    return {name: f"CASE WHEN {known} THEN {count} END" for name, count in (counts | more).items()}


_RUN = _SHARED | {
    "configuration_id": "config",
    "vendor": "vendor",
    "product_surface": "billing",
    "cli_version": "harness_version",
    "reasoning_setting": "effort",
    "task_prompt_hash": "task_id",
    "condition": "condition",
    "root_agent_id": "root_agent",
    "total_agent_branches": "nullif(agents, 0)",
    "total_model_calls": "CASE WHEN calls_counted THEN model_calls END",
    "top_level_retries": "attempt - 1",
    **_tokens(
        f"calls_without_usage = 0 AND {TOKENS} > 0",
        normalized_processed_input_tokens=PROCESSED,
        normalized_output_tokens=OUTPUT,
    ),
    "reported_cost": "cost_usd",
    "cost_currency": "CASE WHEN costed THEN 'USD' END",
    "cost_authority": """CASE WHEN NOT costed THEN 'unavailable' WHEN from_table THEN 'rate_card_calculation'
                              ELSE 'local_estimate' END""",
    "verified_completion": "CASE outcome WHEN 'pass' THEN 1 WHEN 'fail' THEN 0 END",
    "notes": """concat_ws('; ', 'task type ' || task_type, 'environment ' || environment,
                          'retried: ' || retry_reason)""",
}
_CALL = _SHARED | {
    "call_id": "span_id",
    "agent_id": "agent",
    "sequence_index": "row_number() OVER (PARTITION BY attempt_id ORDER BY started_at, ended_at, span_id)",
    **_tokens("has_usage"),
    "reported_cost": "cost_usd",
    "error_type": "CASE WHEN failed THEN 'error' END",
}


def runs(views: Views, selection: Selection) -> pa.Table:
    """`model` is the one on which the attempt used most tokens."""
    of_attempts, params = selection.where()
    of_calls, call_params = selection.where("attempt_started_at")
    return views.query(
        f"""WITH {_ALONE},
            models AS (
                SELECT attempt_id, model, coalesce(priced_provider, provider) AS vendor, effort, agent,
                       agent_depth, sum({TOKENS}) AS used, bool_and(cost_source = 'table') AS from_table,
                       bool_and(requests NOTNULL) AS calls_counted
                {_AGENT_CALLS.format(where=of_calls)} GROUP BY ALL),
            main AS (
                SELECT attempt_id,
                       unnest(arg_max({{'model': model, 'vendor': vendor, 'effort': effort}}, on_model)),
                       min(agent) FILTER (agent_depth = 0) AS root_agent, count(DISTINCT agent) AS agents,
                       bool_and(from_table) AS from_table, bool_and(calls_counted) AS calls_counted
                FROM (SELECT *, sum(used) OVER (PARTITION BY attempt_id, model) AS on_model FROM models)
                GROUP BY attempt_id)
            SELECT {_columns(RUN_COLUMNS, _RUN)}
            FROM attempts LEFT JOIN main USING (attempt_id) LEFT JOIN alone USING (attempt_id)
            WHERE NOT control AND {of_attempts} ORDER BY started_at, attempt_id""",
        [*call_params, *params],
    )


def calls(views: Views, selection: Selection) -> pa.Table:
    where, params = selection.where("attempt_started_at")
    return views.query(
        f"""WITH {_ALONE}
            SELECT {_columns(CALL_COLUMNS, _CALL)}
            FROM (SELECT *, coalesce(priced_provider, provider) AS vendor {_AGENT_CALLS.format(where=where)})
            LEFT JOIN alone USING (attempt_id) ORDER BY attempt_started_at, attempt_id, sequence_index""",
        params,
    )


def _columns(names: str, values: dict[str, str]) -> str:
    return ", ".join(f"{values.get(name, 'NULL::VARCHAR')} AS {name}" for name in names.split())
