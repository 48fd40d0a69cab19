"""How telemetry is read: the dialects, and the user's own mappings. A store pins its rules."""

import tomllib
from functools import cache
from importlib import resources
from typing import Literal, get_args

from pydantic import Field, NonNegativeFloat

from otel_cpt import attributes as cpt
from otel_cpt.settings import Section

Keys = tuple[str, ...]
Count = Literal[
    "input",
    "output",
    "total",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "reasoning",
    "audio_input",
    "audio_cache_read",
    "audio_output",
    "image_input",
    "image_cache_read",
    "image_output",
    "web_searches",
    "file_searches",
]
Fact = Literal[
    "operation",
    "provider",
    "model",
    "request_model",
    "service_tier",
    "speed",
    "region",
    "effort",
    "streamed",
    "agent",
    "tool",
    "cost_authority",
    "token_type",
    "modality",
]
Identifier = Literal["response_id", "session"]
Operation = Literal["request", "embeddings", "agent", "tool"]

COUNTS: tuple[Count, ...] = get_args(Count)
FACTS: tuple[Fact, ...] = get_args(Fact)
IDENTIFIERS: tuple[Identifier, ...] = get_args(Identifier)


class Dialect(Section):
    """One library's way of reporting. Of the dialects that fit a record, the earlier one wins."""

    name: str
    scopes: Keys = ()
    """Patterns for the instrumentation scope's name; any scope when empty."""
    when: dict[str, Keys] = Field(default_factory=dict)
    """Attributes that must be present, each with patterns for its value."""
    unless: Keys = ()
    """Attributes that must be absent."""
    metrics: dict[str, Count] = Field(default_factory=dict)
    """Metric names, or `name:token type`. With these, the dialect fits those metrics only."""

    keys: dict[Count | Fact | Identifier | Literal["cost"], Keys] = Field(default_factory=dict)
    """Where each field is. `attribute#path.name` reads a value out of JSON or a Python repr."""
    only_values: dict[str, Keys] = Field(default_factory=dict)
    """Attributes whose values are kept only when they match one of these patterns."""
    assume: dict[Fact, str] = Field(default_factory=dict)
    """Values for facts that no attribute gives."""
    operations: dict[Operation, Keys] = Field(default_factory=dict)
    """Patterns for the values of `operation`."""

    input_includes_cache: bool | None = None
    output_includes_reasoning: bool | None = None
    total_excess: Literal["reasoning", "input"] | None = None
    """What the tokens are that only the total accounts for."""
    only_requests: bool | None = None
    """Usage on anything but a model request is never a call."""
    model_from_ancestor: bool | None = None
    logs_by_session: bool | None = None
    """Log records outside a trace are read together, session by session, as a trace would be."""
    gateway: bool | None = None
    """Its metrics go by a service name of their own, and repeat the calls of any service."""
    hides_tool_rounds: bool | None = None
    """A request with a tool beneath it stands for several, and has only the last one's usage."""
    flag: str | None = None
    """Recorded on each call, for `doctor`."""


class Labels(Section):
    """The user's own attributes for our labels. They are read where the `cpt.*` one is absent."""

    task_id: Keys = ()
    task_type: Keys = ()
    config: Keys = ()
    run_id: Keys = ()
    repeat: Keys = ()
    attempt: Keys = ()
    role: Keys = ()
    stage: Keys = ()
    outcome: Keys = ()
    environment: Keys = ()
    dims: dict[str, Keys] = Field(default_factory=dict)
    judge_values: Keys = ()
    """Patterns for values of the role attribute that mean a judge."""
    simulator_values: Keys = ()


class Evaluation(Section):
    """A `gen_ai.evaluation.result` event that is a verdict."""

    pass_labels: Keys = ("pass", "passed", "correct", "true")
    pass_score: float | None = None
    """The least score that passes. When set, it is read before the label."""
    graded_by: Literal["verifier", "judge", "human"] = "judge"


class Costs(Section):
    review_hourly_usd: NonNegativeFloat | None = None
    tool_hourly_usd: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """By tool name: its spans' durations become `compute` costs."""


@cache
def builtin_dialects() -> tuple[Dialect, ...]:
    text = resources.files(__package__).joinpath("dialects.toml").read_text("utf-8")
    return tuple(Dialect.model_validate(entry) for entry in tomllib.loads(text)["dialects"])


class Rules(Section):
    dialects: tuple[Dialect, ...] = Field(default_factory=builtin_dialects)
    labels: Labels = Labels()
    evaluations: dict[str, Evaluation] = Field(default_factory=dict)
    costs: Costs = Costs()

    def label_keys(self) -> dict[str, Keys]:
        """Every label's attributes, best first."""
        own = self.labels
        return {
            "task_id": (cpt.TASK_ID, *own.task_id, "test.case.name"),
            "task_type": (cpt.TASK_TYPE, *own.task_type),
            "config": (cpt.CONFIG, *own.config),
            "run_id": (cpt.RUN_ID, *own.run_id),
            "repeat": (cpt.REPEAT, *own.repeat),
            "attempt": (cpt.ATTEMPT, *own.attempt),
            "environment": (*own.environment, "deployment.environment.name", "deployment.environment"),
            "role": (cpt.ROLE, *own.role),
            "stage": (cpt.STAGE, *own.stage),
            "billing": (cpt.BILLING,),
            "control": (cpt.CONTROL,),
            "condition": (cpt.CONDITION,),
            "retry_reason": (cpt.RETRY_REASON,),
            "harness_version": (cpt.HARNESS_VERSION,),
            "prompt_version": (cpt.PROMPT_VERSION,),
            "verifier": (cpt.VERIFIER,),
            "graded_by": (cpt.GRADED_BY,),
            "service": ("service.name",),
            "outcome": (cpt.OUTCOME, *own.outcome, "test.case.result.status"),
            "opens": (cpt.ATTEMPT_OPENS,),
            "whole": (cpt.ATTEMPT_WHOLE,),
            "cost_kind": (cpt.COST_KIND,),
            "evaluation": ("gen_ai.evaluation.name",),
            "evaluation_label": ("gen_ai.evaluation.score.label",),
        } | {f"dim.{name}": (cpt.DIM_PREFIX + name, *keys) for name, keys in own.dims.items()}


AMOUNT_KEYS = {
    "requests": cpt.USAGE_REQUESTS,
    "amount": cpt.COST_AMOUNT,
    "review_minutes": cpt.REVIEW_MINUTES,
    "acceptance_level": cpt.ACCEPTANCE_LEVEL,
    "quality": cpt.QUALITY,
    "value": cpt.VALUE,
    "evaluation_score": "gen_ai.evaluation.score.value",
}
"""The numbers that are not token counts."""
