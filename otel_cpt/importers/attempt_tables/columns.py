"""Which of a table's columns mean what."""

import re
from dataclasses import dataclass

from otel_cpt.attributes import DIM_PREFIX
from otel_cpt.importers.tables import Header, Kind

# Each field, with the column names that hold it. The first that a table has is read.
_FIELDS = {
    Kind.TEXT: {
        "task_id": "task_id cpt.task.id task_id/stage task_prompt_hash instance_id case_id sample_id",
        "task_type": "task_type cpt.task.type",
        "config": "config cpt.config configuration configuration_id config_id",
        "run_id": "run_id cpt.run.id run experiment_id",
        "repeat": "repeat cpt.repeat trial epoch repetition seed",
        "environment": "environment",
        "stage": "stage",
        "call_id": "call_id span_id",
        "scaffold": "agent_scaffold",
        "agent": "agent_id",
        "model": "model model_name",
        "provider": "provider vendor",
        "effort": "effort reasoning_effort reasoning_setting",
        "service_tier": "service_tier",
        "harness_version": "harness_version cli_version",
        "prompt_version": "prompt_version",
        "verifier": "verifier",
        "retry_reason": "retry_reason",
    },
    Kind.KEYWORD: {
        "outcome": "outcome cpt.outcome verdict verified_completion success passed pass resolved solved",
        "acceptance_level": "acceptance_level success_level",
        "graded_by": "graded_by",
        "role": "role",
        "control": "control",
        "condition": "condition",
        "billing": "billing",
        "currency": "cost_currency currency",
        "cost_authority": "cost_authority",
        "error_type": "error_type",
    },
    Kind.TIME: {
        "start": "started_at started_at_utc start_time verdict_at graded_at timestamp created_at date",
        "end": "ended_at ended_at_utc end_time finished_at",
    },
    Kind.MONEY: {
        "cost": "cost_usd total_cost_usd total_cost reported_cost cost",
        "judge_cost": "judge_cost_usd judge_cost",
        "simulator_cost": "simulator_cost_usd user_simulator_cost_usd",
        "value": "value value_usd",
    },
    Kind.NUMBER: {
        "seconds": "duration_seconds elapsed_seconds runtime_seconds duration_s",
        "quality": "quality review_score",
        "review_minutes": "review_minutes",
    },
    Kind.COUNT: {
        "attempt": "attempt cpt.attempt",
        "call_index": "call_index sequence_index",
        "requests": "model_calls total_model_calls requests",
        "input": "input_tokens prompt_tokens raw_input_tokens",
        "fresh_input": "fresh_input fresh_input_tokens uncached_input_tokens",
        "processed_input": "normalized_processed_input_tokens",
        "cache_read": "cache_read cache_read_tokens cache_read_input_tokens cached_tokens "
        "cached_input_tokens raw_cache_read_tokens",
        "cache_write": "cache_write cache_write_tokens cache_write_input_tokens cache_creation_tokens "
        "cache_creation_input_tokens raw_cache_write_tokens",
        "cache_write_1h": "cache_write_1h cache_write_1h_tokens",
        "output": "output_tokens completion_tokens raw_output_tokens",
        "visible_output": "visible_output visible_output_tokens",
        "whole_output": "normalized_output_tokens",
        "reasoning": "reasoning_tokens reasoning_output_tokens raw_reasoning_tokens",
        "total": "total_tokens",
    },
}
_DIMENSION = re.compile(r"(?:cpt[._])?dim[._ ](.+)", re.IGNORECASE)
_SPEND = ("cost", "input", "fresh_input", "processed_input", "output", "visible_output", "whole_output")

KINDS = {field: kind for kind, fields in _FIELDS.items() for field in fields}


@dataclass(frozen=True)
class Layout:
    columns: dict[str, str]
    """The column that holds each field."""
    raw_counts: bool
    """Counts are as the provider's API gave them, so Anthropic's input leaves the cache out."""
    protocol: bool
    """The run or call schema of the context-tax protocol."""

    @property
    def verdicts_only(self) -> bool:
        graded = "outcome" in self.columns or "acceptance_level" in self.columns
        return graded and not any(field in self.columns for field in _SPEND)

    @property
    def of_calls(self) -> bool:
        return "call_id" in self.columns or "call_index" in self.columns

    @property
    def needs_runs(self) -> bool:
        return self.protocol and self.of_calls and "outcome" not in self.columns


def layout_of(header: Header) -> Layout:
    columns = {
        field: found
        for fields in _FIELDS.values()
        for field, names in fields.items()
        if (found := header.first(*names.split()))
    }
    protocol = "experiment_id" in header and bool(
        header.first("task_prompt_hash", "configuration_id", "call_id")
    )
    if protocol and "run_id" in header:
        columns |= {"run_id": "experiment_id", "repeat": "run_id"}
    if "visible_output" in columns and "reasoning" in header:
        # Alone, a column of this name is more likely to hold a model's words than their count.
        columns.setdefault("reasoning", "reasoning")
    if columns.get("cost") == "total_cost":
        # The CPCT schema's total includes review, which a configured rate would add again.
        columns.pop("review_minutes", None)
    for name in header.names:
        if dimension := _DIMENSION.fullmatch(name.strip()):
            columns[DIM_PREFIX + dimension[1].lower()] = name
    raw = header.first("raw_input_tokens", "cache_creation_input_tokens", "agent_scaffold", "success_level")
    return Layout(columns, bool(raw), protocol)


def is_header(header: Header, *, task_given: bool = False) -> bool:
    layout = layout_of(header)
    if "task_id" in layout.columns or layout.needs_runs:
        return True
    # Cells such as `pass` and `control` are also names of columns, but a header holds no numbers.
    return task_given and bool(layout.columns) and not any(name[:1].isdigit() for name in header.names)
