"""All the spend of a selection: its totals, and its showback by dimension."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from decimal import Decimal

from otel_cpt.analysis.windows import UNITS, windows_of
from otel_cpt.arrays import flat
from otel_cpt.reports.groups import Document
from otel_cpt.store import Selection
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.samples import DIMENSION, set_aside
from otel_cpt.store.spend import PARTS, measured, spend_by_kind, spend_by_label
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views


def totals(views: Views, selection: Selection) -> Document:
    lines = spend_by_kind(views, selection)
    calls = [line for line in lines if line["kind"] == "model"]
    unpriced = [line for line in calls if line["has_usage"] and line["unknown"]]
    reported = [line for line in calls if line["cost_source"] == "reported"]
    assumed: Counter[str] = Counter()
    for line in calls:
        assumed.update(dict.fromkeys(filter(None, (line["assumptions"] or "").split(",")), line["calls"]))
    unpriced_models: Counter[str] = Counter()
    for line in unpriced:
        unpriced_models[line["model"] or "(no model name)"] += line["calls"]
    held, control = set_aside(views, selection)
    return {
        "model_calls": _count(calls),
        "unpriced_calls": _count(unpriced),
        "calls_without_usage": _count(line for line in calls if not line["has_usage"]),
        "tokens": {name: sum(line[name] or 0 for line in calls) for name in TOKEN_CLASSES},
        "spend": {
            "total": float(_cost(lines)),
            **{part: float(_cost(line for line in lines if line["spend_part"] == part)) for part in PARTS},
        },
        **metering(views, selection, _cost(line for line in lines if line["source"] == "metric")),
        "unpriced_models": dict(unpriced_models.most_common()),
        "calls_missing_usage": _count(
            line for line in calls if line["unknown"] and not line["has_usage"] and not line["failed"]
        ),
        "assumed_rates": dict(sorted(assumed.items())),
        "reported_cost": {"calls": _count(reported), "spend": float(_cost(reported))},
        "non_token_spend": float(_cost(line for line in lines if line["kind"] != "model")),
        "subscription_spend": float(_cost(line for line in lines if line["billing"] == "subscription")),
        "held_verdicts": held,
        "control": control,
    }


def _count(lines: Iterable[Row]) -> int:
    return sum(line["calls"] for line in lines)


def _cost(lines: Iterable[Row], column: str = "cost_usd") -> Decimal:
    return Decimal(sum(line[column] or 0 for line in lines))


def metering(views: Views, selection: Selection, only_metered: Decimal) -> Document:
    """Coverage is a share of tokens: many metrics do not tell cached input from fresh, so their dollars
    are not those of the calls."""
    metered = measured(views, selection)
    if metered is None:
        return {"metered_spend": None, "span_coverage": None, "metered_excess": 0.0}
    excess = metered_excess(views, selection)
    unseen = min((_cost(excess, "tokens") + metered["alone"]) / metered["tokens"], 1)
    spend = metered["spend"]
    if spend is None and (unseen_cost := _cost(excess, "cost") + only_metered):
        # Metrics that name no model take the rates of the calls.
        spend = unseen_cost / unseen
    return {
        "metered_spend": None if spend is None else float(spend),
        "span_coverage": None if spend is None else float(1 - unseen),
        "metered_excess": float(_cost(excess, "cost")),
    }


def showback(
    views: Views, selection: Selection, by: Sequence[str], excess: float, zone: tzinfo = UTC
) -> Document | None:
    """Spend by the `dim.*` names and the unit of time in `by`. A call belongs to the window it began in."""
    labels = [name for name in by if name.startswith(DIMENSION)]
    if not labels:
        return None
    unit = next((name for name in by if name in UNITS), None)
    table = spend_by_label(views, labels, unit is not None, selection)
    keys = {name: table[f"label_{index}"].to_pylist() for index, name in enumerate(labels)}
    if unit:
        windows, index = windows_of(flat(table["slot"]).to_numpy(zero_copy_only=False), unit, zone)
        keys[unit] = [windows[at].label if at >= 0 else None for at in index]
    names = [name for name in by if name in keys]
    lines = defaultdict(list)
    for key, line in zip(zip(*(keys[name] for name in names), strict=True), table.to_pylist(), strict=True):
        lines[key].append(line)
    rows, total = [], Decimal(0)
    for key in sorted(lines, key=lambda key: [value or "" for value in key]):
        parts = {part: _cost(lines[key], part) for part in PARTS}
        total += (whole := sum(parts.values()))
        spend = {"total": float(whole), **{part: float(amount) for part, amount in parts.items()}}
        unpriced = int(_cost(lines[key], "unpriced_calls"))
        rows.append({**dict(zip(names, key, strict=True)), "spend": spend, "unpriced_calls": unpriced})
    return {"by": names, "rows": rows, "metered_excess": excess, "total": float(total) + excess}
