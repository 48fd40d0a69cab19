"""What the same tokens would have cost at another model's rates."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.errors import UsageError
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.tokens import DETAILS
from otel_cpt.reports.anatomy import cpt_of, group_of
from otel_cpt.reports.tool_output import GROUP
from otel_cpt.store import Selection
from otel_cpt.store.anatomy import OUTSIDE_CPT, attempt_figures
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views

ASSUMES = "success rate and token counts are assumed unchanged"

_MATCHES = {
    "stage": "stage = ?",
    "agent": "agent = ?",
    "model": "? IN (model, priced_model, request_model)",
}
_USAGE = (
    "started_at", "ended_at", "requests", "has_usage", "service_tier", "region", *TOKEN_CLASSES,
    "cache_write_1h", *DETAILS,
)  # fmt: skip
_CALLS = f"""
SELECT {", ".join([*GROUP, *_USAGE])}, coalesce(priced_provider, provider) AS host,
       coalesce(priced_model, model) AS own_model, cost_usd, cost_source = 'reported' AS reported,
       CASE WHEN attempt_id IS NULL OR {OUTSIDE_CPT} THEN 0 ELSE weight END AS cpt_weight,
       if(attempt_id IN (SELECT attempt_id FROM attempts WHERE NOT control), 1, 0) AS in_floor
FROM costs WHERE kind = 'model' AND role = 'agent' AND has_usage AND {{condition}}"""


@dataclass(frozen=True)
class Swap:
    """Price the agent's calls whose `label` is `value` as if they had gone to the model `to`."""

    label: str
    value: str
    to: str

    @classmethod
    def parse(cls, selector: str, to: str) -> "Swap":
        label, _, value = selector.partition("=")
        if label not in _MATCHES or not value:
            raise UsageError(
                f"--what-if {selector!r}: write stage=NAME, model=NAME or agent=NAME, then a model"
            )
        return cls(label, value, to)


@dataclass(frozen=True)
class WhatIf:
    swaps: list[Row]
    """Each swap with its `calls`, and their `cost` and `cost_after`. Unpriced calls are left out of both."""
    groups: list[Row]
    """Each task type, config and environment that is affected, with its `cpt` and `cpt_after`."""
    assumes: str = ASSUMES
    estimate: bool = True


def what_if(views: Views, selection: Selection, swaps: Sequence[Swap]) -> WhatIf:
    """Each call is priced again on its own, so tiers apply. A call goes to the first swap that fits it."""
    results, changes = [], []
    for index, swap in enumerate(swaps):
        calls = _calls(views, selection, swap, swaps[:index])
        unpriced = calls["cost_usd"].null_count
        calls = calls.filter(calls["cost_usd"].is_valid())
        after = _cost_after(views, calls, swap.to)
        totals = {"cost": _sum(calls["cost_usd"]), "cost_after": _sum(after)}
        results.append({**vars(swap), "calls": len(calls), "unpriced_calls": unpriced, **totals})
        change = pc.subtract(after, calls["cost_usd"].cast(pa.float64()))
        changes.append(
            calls.select(GROUP)
            .append_column("cpt_cost", pc.multiply(change, calls["cpt_weight"]))
            .append_column("known_cost", pc.multiply(change, calls["in_floor"]))
        )
    summed = pa.concat_tables(changes).group_by(GROUP).aggregate([("cpt_cost", "sum"), ("known_cost", "sum")])
    by_group = {group_of(row): row for row in summed.to_pylist()}
    groups = []
    for figures in attempt_figures(views, selection):
        if change := by_group.get(group_of(figures)):
            moved = figures | {
                name: figures[name] + change[f"{name}_sum"] for name in ("cpt_cost", "known_cost")
            }
            labels = {label: figures[label] for label in GROUP}
            groups.append({**labels, "cpt": cpt_of(figures), "cpt_after": cpt_of(moved)})
    return WhatIf(results, groups)


def _calls(views: Views, selection: Selection, swap: Swap, earlier: Sequence[Swap]) -> pa.Table:
    where, params = selection.where("coalesce(attempt_started_at, started_at)")
    conditions = [where, _MATCHES[swap.label], *(f"({_MATCHES[one.label]}) IS NOT TRUE" for one in earlier)]
    values = [one.value for one in (swap, *earlier)]
    calls = views.query(_CALLS.format(condition=" AND ".join(conditions)), [*params, *values])
    if not len(calls):
        raise UsageError(
            f"--what-if: no agent call has the {swap.label} {swap.value!r}; "
            f"`otel-cpt explain --by {swap.label}` lists them"
        )
    return calls


def _cost_after(views: Views, calls: pa.Table, model: str) -> pa.ChunkedArray:
    hosts = pc.unique(calls["host"])
    sellers = pa.array([_seller(views.prices(), host, model) for host in hosts.to_pylist()], pa.string())
    after = _priced(
        views, calls, sellers.take(pc.index_in(calls["host"], hosts)), pa.repeat(model, len(calls))
    )
    if after.null_count:
        raise UsageError(f"--what-if: {model!r} has no price for {after.null_count:,} of these calls")
    if not pc.any(calls["reported"]).as_py():
        return after
    # A reported cost may cover more than the tokens sent with it, so it moves in proportion to their price.
    own = _priced(views, calls, calls["host"], calls["own_model"])
    scaled = pc.multiply(
        calls["cost_usd"].cast(pa.float64()), pc.divide(after, pc.if_else(pc.equal(own, 0), None, own))
    )
    return pc.if_else(calls["reported"], pc.coalesce(scaled, after), after)


def _priced(views: Views, calls: pa.Table, provider: pa.Array, model: pa.Array) -> pa.ChunkedArray:
    named = calls.select(_USAGE).append_column("provider", provider).append_column("model", model)
    return (
        views.prices()
        .price(named, views.repricing.at if views.repricing else None)["cost_usd"]
        .cast(pa.float64())
    )


def _seller(table: PriceTable, host: str | None, model: str) -> str | None:
    """The call's own provider if it sells the model, else whoever the name implies."""
    for provider in (host, None):
        if table.matcher.match(provider, model, None):
            return provider
    near = table.suggest(None, model)
    raise UsageError(f"--what-if: {model!r} is not in the price table" + (f"; try {near}" if near else ""))


def _sum(money: pa.ChunkedArray) -> float:
    return round(float(pc.sum(money.cast(pa.float64()), min_count=0).as_py()), 10)
