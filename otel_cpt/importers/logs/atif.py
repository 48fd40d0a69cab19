"""ATIF trajectories, as Harbor and others write them. A session is an attempt, and a step a call."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from otel_cpt.importers.choices import Imported
from otel_cpt.importers.logs.records import Attempt, Call, Usage
from otel_cpt.importers.logs.shapes import Count, Dollars, Shape, Time, dig, fingerprint, parse

_CONTINUED = re.compile(r"-cont-\d+$")


def _count(*names: str) -> Any:
    return Field(0, validation_alias=AliasChoices(*(AliasPath(*name.split(".")) for name in names)))


class _Metrics(Shape):
    prompt_tokens: Count = _count("prompt_tokens", "total_prompt_tokens")
    completion_tokens: Count = _count("completion_tokens", "total_completion_tokens")
    cached_tokens: Count = _count("cached_tokens", "total_cached_tokens")
    written: Count = _count("extra.cache_creation_input_tokens", "extra.total_cache_creation_input_tokens")
    written_1h: Count = _count("extra.cache_creation.ephemeral_1h_input_tokens")
    reasoning: Count = _count("extra.reasoning_tokens", "extra.reasoning_output_tokens")
    cost_usd: Dollars | None = Field(None, validation_alias=AliasChoices("cost_usd", "total_cost_usd"))

    def usage(self) -> Usage | None:
        counts = (
            self.prompt_tokens,
            self.completion_tokens,
            self.cached_tokens,
            self.written,
            self.reasoning,
        )
        return replace(Usage.by_total(0, *counts), cache_write_1h=self.written_1h) if any(counts) else None


class _Reference(Shape):
    session_id: str | None = None


class _Result(Shape):
    subagent_trajectory_ref: list[_Reference] | None = None


class _Step(Shape):
    step_id: int
    timestamp: Time | None = None
    model_name: str | None = None
    reasoning_effort: str | None = None
    is_copied_context: bool | None = None
    llm_call_count: Count = 1
    metrics: _Metrics | None = None
    results: list[_Result] | None = Field(None, validation_alias=AliasPath("observation", "results"))


class _Agent(Shape):
    name: str
    version: str | None = None
    model_name: str | None = None


class _Trajectory(Shape):
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: _Agent
    steps: list[_Step]
    final_metrics: _Metrics | None = None
    subagent_trajectories: list["_Trajectory"] | None = None


def recognises(document: Any) -> bool:
    return str(dig(document, "schema_version")).upper().startswith("ATIF")


def read(place: str, document: Any, file: Imported) -> list[Attempt]:
    trajectory = parse(_Trajectory, document, place)
    agent, calls = trajectory.agent, list(_calls(trajectory))
    session = _CONTINUED.sub("", trajectory.session_id or trajectory.trajectory_id or fingerprint(document))
    stated, counted = trajectory.final_metrics, sum(call.usage.input for call in calls if call.usage)
    if stated and stated.prompt_tokens > counted:
        file.notes.append(
            f"{file.path}: its steps have {counted:,} of the {stated.prompt_tokens:,} input tokens in its "
            "totals; the rest counts only if its earlier parts and sub-agents' trajectories are imported"
        )
    labels = {
        "task_id": session,
        "config": "/".join(filter(None, (agent.name, agent.model_name))),
        "harness_version": f"{agent.name} {agent.version or ''}".strip(),
    }
    times = [step.timestamp for step in trajectory.steps if step.timestamp and not step.is_copied_context]
    results = [result for step in trajectory.steps for result in step.results or []]
    helpers = [f"atif/{ref.session_id}" for result in results for ref in result.subagent_trajectory_ref or []]
    start, end = (times[0], times[-1]) if times else (None, None)
    return [Attempt(f"atif/{session}", labels, calls, start=start, end=end, helpers=helpers)]


def _calls(trajectory: _Trajectory) -> Iterator[Call]:
    """Steps, not totals: a continuation's totals include the trajectories before it."""
    agent, ids = trajectory.agent, (trajectory.session_id, trajectory.trajectory_id)
    steps = [(step, step.metrics) for step in trajectory.steps if step.metrics and not step.is_copied_context]
    for step, metrics in steps:
        name = fingerprint(
            *ids, step.step_id, step.timestamp, metrics.prompt_tokens, metrics.completion_tokens
        )
        details = {"agent": agent.name, "effort": step.reasoning_effort}
        model, cost = step.model_name or agent.model_name, metrics.cost_usd or None
        if metrics.usage() or cost:
            yield Call(
                name, model, metrics.usage(), step.llm_call_count, cost, step.timestamp, details=details
            )
    if not any(metrics.usage() or metrics.cost_usd for _, metrics in steps) and (
        total := trajectory.final_metrics
    ):
        yield Call(fingerprint(*ids), agent.model_name, total.usage(), 0, total.cost_usd or None)
    for helper in trajectory.subagent_trajectories or []:
        yield from _calls(helper)
