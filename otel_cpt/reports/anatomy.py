"""What makes up one config's cost per solved task: stages, failures, retries, fan-out and context."""

from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal

from otel_cpt.analysis.arrays import ratio
from otel_cpt.analysis.cpt import cpt
from otel_cpt.reports.savings import Saving, savings
from otel_cpt.reports.tool_output import GROUP, ContextUse, ToolOutput
from otel_cpt.store import Selection
from otel_cpt.store.anatomy import Group, attempt_figures, retry_tokens, stage_costs
from otel_cpt.store.views import Row, Views


@dataclass(frozen=True)
class Floor:
    """No saving on the other stages can take CPT below what the dearest one costs."""

    stage: str
    share: float
    per_solved_task: float | None


@dataclass(frozen=True)
class Portion:
    attempts: int
    cost: Decimal
    share: float | None


@dataclass(frozen=True)
class Context:
    tax: float
    """Median processed input of the config's control task."""
    control_attempts: int
    control_range: tuple[int, int]
    median_processed_input: float | None
    median_task_input: float | None
    useful_ratio: float | None


@dataclass(frozen=True)
class Condition:
    condition: str | None
    attempts: int
    passed: int
    median_processed_input: float | None
    median_cached_input: float | None
    median_output: float | None
    median_seconds: float | None
    median_cost: float | None
    useful_ratio: float | None
    agent_cost: Decimal
    cpt: float | None


@dataclass(frozen=True)
class Anatomy:
    task_type: str
    config: str
    environment: str | None
    attempts: int
    passed: int
    uncosted: int
    agent_cost: Decimal
    cpt: float | None
    floor: Floor | None
    failures: Portion
    unverified: Portion
    retries: Portion
    """Second and later attempts, whatever their outcome, so it overlaps the two above."""
    retry_amplification: float | None
    fanout_amplification: float | None
    median_seconds: float | None
    context: Context | None
    conditions: list[Condition]
    tools: list[ToolOutput]
    savings: list[Saving]


def anatomies(views: Views, selection: Selection, use: ContextUse) -> list[Anatomy]:
    """One for each task type, config and environment. `use` is `context_use` of the same selection."""
    groups = attempt_figures(views, selection)
    stages = _by_group(stage_costs(views, selection) if groups else [])
    any_condition = any(group["has_conditions"] for group in groups)
    conditions = _by_group(attempt_figures(views, selection, by_condition=True) if any_condition else [])
    any_retry = any(group["retries"] for group in groups)
    chains = _by_group(retry_tokens(views, selection) if any_retry else [])
    prices = views.prices()
    found = []
    for group in groups:
        key = group_of(group)
        anatomy = _anatomy(group, stages[key], chains[key], conditions[key])
        own = use.of(key)
        found.append(replace(anatomy, tools=own.tools(), savings=savings(group, stages[key], own, prices)))
    return found


def group_of(row: Row) -> Group:
    return tuple(row[label] for label in GROUP)


def cpt_of(figures: Row) -> float | None:
    return cpt(figures["cpt_cost"], figures["cpt_passes"], figures["known_cost"], figures["known_passes"])


def _by_group(rows: list[Row]) -> dict[Group, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[group_of(row)].append(row)
    return found


def _anatomy(group: Row, stages: list[Row], chains: list[Row], conditions: list[Row]) -> Anatomy:
    def portion(name: str) -> Portion:
        cost = group[f"{name}_cost"]
        return Portion(group[name], cost, ratio(cost, group["agent_cost"]))

    never_retried = 1.0 if group["median_processed_input"] and not group["retries"] else None
    return Anatomy(
        **{name: group[name] for name in (*GROUP, "attempts", "passed", "uncosted", "agent_cost")},
        cpt=cpt_of(group),
        floor=_floor(stages, group["cpt_passes"]),
        failures=portion("failures"),
        unverified=portion("unverified"),
        retries=portion("retries"),
        retry_amplification=ratio(chains[0]["tokens"], chains[0]["last"]) if chains else never_retried,
        fanout_amplification=_fanout(stages),
        median_seconds=group["median_seconds"],
        context=_context(group),
        conditions=[_condition(row) for row in conditions] if group["has_conditions"] else [],
        tools=[],
        savings=[],
    )


def _floor(stages: list[Row], passes: float) -> Floor | None:
    cost: dict[str | None, float] = defaultdict(float)
    for row in stages:
        cost[row["stage"]] += row["cpt_cost"]
    named = [(-amount, stage) for stage, amount in cost.items() if stage is not None and amount]
    if not named:
        return None
    stage = min(named)[1]
    return Floor(stage, cost[stage] / sum(cost.values()), ratio(cost[stage], passes))


def _fanout(stages: list[Row]) -> float | None:
    """Unknown, not 1, when no span says which agent made a call."""
    if all(row["delegated"] is None for row in stages):
        return None
    root = sum(row["tokens"] for row in stages if not row["delegated"])
    return ratio(sum(row["tokens"] for row in stages), root)


def _context(group: Row) -> Context | None:
    if group["tax"] is None:
        return None
    return Context(
        group["tax"],
        group["controls"],
        (group["least_control"], group["most_control"]),
        group["median_processed_input"],
        group["median_task_input"],
        group["useful_ratio"],
    )


def _condition(row: Row) -> Condition:
    return Condition(
        **{name: row[name] for name in Condition.__annotations__ if name != "cpt"}, cpt=cpt_of(row)
    )
