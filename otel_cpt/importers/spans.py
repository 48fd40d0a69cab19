"""The columns that every importer fills, and the span attributes that they become."""

from datetime import UTC, datetime, time

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import attributes as cpt
from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.columns import spans_from_columns
from otel_cpt.store import Ledger

BATCH_SPANS = 200_000
EARLIEST, LATEST = datetime(1970, 1, 1), datetime(2200, 1, 1)

LABELS = {
    "environment": "deployment.environment.name",
    "task_type": cpt.TASK_TYPE,
    "config": cpt.CONFIG,
    "run_id": cpt.RUN_ID,
    "task_id": cpt.TASK_ID,
    "repeat": cpt.REPEAT,
    "attempt": cpt.ATTEMPT,
}
OF_ATTEMPT = {
    "outcome": cpt.OUTCOME,
    "graded_by": cpt.GRADED_BY,
    "acceptance_level": cpt.ACCEPTANCE_LEVEL,
    "quality": cpt.QUALITY,
    "review_minutes": cpt.REVIEW_MINUTES,
    "value": cpt.VALUE,
    "harness_version": cpt.HARNESS_VERSION,
    "prompt_version": cpt.PROMPT_VERSION,
    "verifier": cpt.VERIFIER,
    "control": cpt.CONTROL,
    "condition": cpt.CONDITION,
    "retry_reason": cpt.RETRY_REASON,
}
TOKENS = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_write.input_tokens",
    "cache_write_1h": cpt.USAGE_CACHE_WRITE_1H_INPUT_TOKENS,
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}
"""Input includes the cache, and output the reasoning."""

_ATTRIBUTES = {
    **LABELS,
    **OF_ATTEMPT,
    **TOKENS,
    "opens": cpt.ATTEMPT_OPENS,
    "whole": cpt.ATTEMPT_WHOLE,
    "role": cpt.ROLE,
    "stage": cpt.STAGE,
    "billing": cpt.BILLING,
    "other_cost": cpt.COST_AMOUNT,
    "requests": cpt.USAGE_REQUESTS,
    "operation": "gen_ai.operation.name",
    "agent": "gen_ai.agent.name",
    "provider": "gen_ai.provider.name",
    "model": "gen_ai.request.model",
    "response_model": "gen_ai.response.model",
    "effort": "gen_ai.request.reasoning.level",
    "service_tier": "gen_ai.response.service_tier",
    "speed": "anthropic.usage.speed",
    "region": "anthropic.usage.inference_geo",
    "web_searches": "gen_ai.usage.web_search_requests",
    "cost": "gen_ai.usage.cost.amount",
    "cost_source": "gen_ai.usage.cost.source",
}


def to_observations(rules: Rules, spans: pa.Table) -> Observations:
    """Besides attributes: the ids trace, span and parent; start and end in µs; and failed."""
    columns = {name: spans[name] for name in spans.column_names if spans[name].null_count < len(spans)}
    attributes = {key: columns[name] for name, key in _ATTRIBUTES.items() if name in columns}
    attributes |= {name: column for name, column in columns.items() if name.startswith(cpt.DIM_PREFIX)}
    return spans_from_columns(
        rules,
        trace=spans["trace"],
        span=spans["span"],
        parent=columns.get("parent"),
        start_ns=pc.multiply(spans["start"], 1000),
        end_ns=pc.multiply(spans["end"], 1000),
        # A service of its own: call spans hide the usage logs of the service that sent them.
        attributes=attributes | {"service.name": "otel-cpt-import"},
        scope="otel_cpt.import",
        failed=columns.get("failed"),
    )


def micros(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


def undated_time(ledger: Ledger) -> datetime:
    """Work with no time is dated as the price table is: the same on every machine, at current rates."""
    return datetime.combine(ledger.prices().date, time(), UTC)
