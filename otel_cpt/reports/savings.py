"""The few changes that would save most per solved task. Each is an estimate, and says what it assumes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from otel_cpt.analysis.arrays import ratio
from otel_cpt.analysis.cpt import MIN_PASSING_TASKS
from otel_cpt.pricing import PriceTable
from otel_cpt.reports.tool_output import ContextUse
from otel_cpt.store.views import TOKEN_CLASSES, Row

SHOWN = 4
SMALLEST_SHARE = 0.01
_RATE_OF = dict(
    zip(TOKEN_CLASSES, ("input", "cache_read", "cache_write", "reasoning", "output"), strict=True)
)

Rates = dict[tuple[str, str], dict[str, float]]


@dataclass(frozen=True)
class Saving:
    kind: str
    action: str
    per_solved_task: float
    assumes: str
    estimate: bool = True


class _Idea(NamedTuple):
    kind: str
    action: str
    saved: float
    assumes: str


def savings(group: Row, stages: list[Row], use: ContextUse, prices: PriceTable) -> list[Saving]:
    """Largest first. They overlap, so they do not add up. The rows are those of store/anatomy.py."""
    if not group["cpt_passes"]:
        return []
    models = {(row["priced_provider"], row["priced_model"]) for row in stages if row["priced_model"]}
    rates = {model: found for model in models if (found := prices.rates(*model, group["latest"]))}
    ideas = [
        *_shorter_tool_output(use),
        *_cheaper_model(stages, rates),
        *_caching(stages, use, rates),
        *_stopping_runaways(group),
        *_not_retrying(group),
        *_smaller_tax(group),
    ]
    worthwhile = [idea for idea in ideas if idea.saved > SMALLEST_SHARE * group["cpt_cost"]]
    return [
        Saving(idea.kind, idea.action, idea.saved / group["cpt_passes"], idea.assumes)
        for idea in sorted(worthwhile, key=lambda idea: (-idea.saved, idea.action))[:SHOWN]
    ]


def _shorter_tool_output(use: ContextUse) -> Iterator[_Idea]:
    for row in sorted(use.by_tool, key=lambda row: -row["cpt_cost"])[:2]:
        action = f"Halve the output of the tool {row['after_tool']}"
        yield _Idea("tool_output", action, row["cpt_cost"] / 2, "the agent does as well with half")


def _cheaper_model(stages: list[Row], rates: Rates) -> Iterator[_Idea]:
    """The stage that gains most from the next cheaper model among those this config already uses."""
    saved: dict[tuple[str, str, str], float] = defaultdict(float)
    for row in stages:
        own = row["priced_provider"], row["priced_model"]
        listed = {
            model: sum(row[f"cpt_{name}"] * rate[_RATE_OF[name]] for name in TOKEN_CLASSES)
            for model, rate in rates.items()
            if rate["output"] > 0
        }
        cheaper = [(cost, model) for model, cost in listed.items() if cost < 0.8 * listed.get(own, 0)]
        if row["stage"] is not None and cheaper:
            cost, model = max(cheaper)
            saved[row["stage"], own[1], model[1]] += row["cpt_cost"] * (1 - cost / listed[own])
    if saved:
        amount, (stage, before, after) = max((amount, move) for move, amount in saved.items())
        action = f"Run the stage {stage} on {after} in place of {before}"
        yield _Idea("model", action, amount, "success rate and token counts are unchanged")


def _caching(stages: list[Row], use: ContextUse, rates: Rates) -> Iterator[_Idea]:
    saved = 0.0
    for missed in use.by_model:
        model = missed["priced_provider"], missed["priced_model"]
        if (rate := rates.get(model)) is None:
            continue
        rows = [row for row in stages if (row["priced_provider"], row["priced_model"]) == model]
        fresh, written = (sum(row[f"cpt_{name}"] for row in rows) for name in ("fresh_input", "cache_write"))
        read = min(missed["uncached"], fresh + written)
        now = fresh * rate["input"] + written * rate["cache_write"]
        # Whatever is not read from the cache has to be written to it.
        then = read * rate["cache_read"] + (fresh + written - read) * rate["cache_write"]
        saved += max(now - then, 0) / 1e6
    action = "Cache the context that each call sends again"
    yield _Idea("caching", action, saved, "the prefix stays unchanged and the cache stays warm")


def _stopping_runaways(group: Row) -> Iterator[_Idea]:
    if group["costed_passed"] >= MIN_PASSING_TASKS:
        cap = group["dearest_pass"]
        saved = sum(weight * max(cost - cap, 0) for cost, weight in group["dearest_failures"] or ())
        action = f"Stop an attempt once it has cost ${cap:,.4f}, as much as the dearest pass"
        yield _Idea("attempt_cap", action, saved, "no later pass needs more")


def _not_retrying(group: Row) -> Iterator[_Idea]:
    first = ratio(
        group["cpt_cost"] - group["cpt_retry_cost"], group["cpt_passes"] - group["cpt_retry_passes"]
    )
    if first is not None and group["retries"]:
        lost = group["cpt_retry_passes"] / group["cpt_passes"]
        saved = group["cpt_cost"] - first * group["cpt_passes"]
        yield _Idea(
            "retries", "Do not retry", saved, f"you give up the {lost:.0%} of passes that retries won"
        )


def _smaller_tax(group: Row) -> Iterator[_Idea]:
    if group["tax"]:
        action = f"Halve the {group['tax']:,.0f} tokens of context that the agent loads before any work"
        yield _Idea("context_tax", action, group["cpt_tax_cost"] / 2, "success rate is unchanged")
