"""The disclosure checklist: what someone needs to know to reproduce a report."""

from collections import defaultdict
from typing import Any

from otel_cpt.wording import counted, dollars, listed, percent

NOT_RECORDED = "not recorded"
_STRATUM = ("task_type", "config", "environment")
_LISTS = {
    "models": "models",
    "effort": "effort",
    "harness version": "harness_version",
    "prompt version": "prompt_version",
    "verifier": "verifier",
    "graded by": "graded_by",
    "judge models": "judge_models",
}


def checklist(report: dict[str, Any]) -> list[str]:
    stated, groups = report["disclosure"], report["groups"]
    setups, interval = stated["setups"], stated["interval"]
    items = {name: _each(setups, [listed(s[key]) for s in setups]) for name, key in _LISTS.items()}
    items["cache hit rate"] = _each(setups, [_hit_rate(setup["cache_hit_rate"]) for setup in setups])
    items["tasks and repeats"] = _sizes(groups)
    items["leak rate and kappa"] = _each(groups, [_leak(group.get("leak")) for group in groups])
    items["cleanup cost K"] = (
        NOT_RECORDED if stated["cleanup_cost"] is None else dollars(stated["cleanup_cost"])
    )
    items["prices"] = prices_line(report["prices"])
    items["intervals"] = interval_line(interval) + "; Wilson for rates"
    return [f"{name}: {value}" for name, value in items.items()]


def prices_line(prices: dict[str, Any]) -> str:
    at = f", at the rates of {prices['at'][:10]}" if prices["at"] else ""
    return f"{prices['version']} of {prices['date']} ({prices['sha256'][:12]}){at}"


def interval_line(interval: dict[str, Any]) -> str:
    drawn = f", {interval['resamples']:,} resamples, seed {interval['seed']}" if interval["resamples"] else ""
    return f"95%, {interval['method']}{drawn}"


def _each(strata: list[dict[str, Any]], values: list[str]) -> str:
    """The one value that all share, else each value with the strata that have it."""
    varying = [name for name in _STRATUM if len({stratum[name] for stratum in strata}) > 1]
    holders: dict[str, dict[str, None]] = defaultdict(dict)
    for stratum, value in zip(strata, values, strict=True):
        holders[value or NOT_RECORDED]["/".join(stratum[name] for name in varying if stratum[name])] = None
    if len(holders) == 1 or not varying:
        return "; ".join(holders)
    return "; ".join(f"{value} ({listed(list(names))})" for value, names in holders.items())


def _hit_rate(rate: float | None) -> str:
    return "" if rate is None else percent(rate) if rate else "no cache reads recorded"


def _sizes(groups: list[dict[str, Any]]) -> str:
    def span(key: str, noun: str) -> str:
        low, high = min(group[key] for group in groups), max(group[key] for group in groups)
        return ("" if low == high else f"{low:,} to ") + counted(high, noun)

    return f"{span('tasks', 'task')}, {span('repeats', 'repeat')} of each"


def _leak(leak: dict[str, Any] | None) -> str:
    if leak is None:
        return ""
    if not leak["audited"]:
        return f"{percent(leak['rate'])} as stated, kappa {NOT_RECORDED}"
    kappa = "undefined" if leak["kappa"] is None else f"{leak['kappa']:.2f}"
    return (
        f"{percent(leak['rate'])} of {leak['audited']:,}, {counted(leak['raters'], 'rater')}, kappa {kappa}"
    )
