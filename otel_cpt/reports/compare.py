"""A comparison of two configs or runs, and the frontier of many."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

import pyarrow.compute as pc

from otel_cpt.analysis.arrays import Ints, mean
from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling
from otel_cpt.analysis.comparison import Differences, Pair, differences, movers, pair
from otel_cpt.analysis.frontier import dominators
from otel_cpt.analysis.risk import Leak, break_even, risk_adjusted_cpt
from otel_cpt.analysis.sample import Sample
from otel_cpt.analysis.summary import tally
from otel_cpt.errors import UsageError
from otel_cpt.reports.assumptions import NO_ASSUMPTIONS, Assumptions
from otel_cpt.reports.baseline import Baseline
from otel_cpt.reports.cautions import Caution
from otel_cpt.reports.documents import document
from otel_cpt.reports.fairness import pair_cautions, setup_cautions, stray_spend
from otel_cpt.reports.groups import Document
from otel_cpt.reports.report import Request, disclosed, groups, interval_method, prices
from otel_cpt.reports.sides import Side, Sides, read_sides, why_empty
from otel_cpt.store import Selection
from otel_cpt.store.samples import names_in_use
from otel_cpt.store.views import Views
from otel_cpt.wording import dollars

MOVERS = 10
NAMED = 1000
"""The most tasks that are named among those left out on a side. All are counted."""

_POINT = ("config", "tasks", "cpt", "cpt_ci", "success_rate", "success_rate_ci", "attempt_cost_mean")


def compare(
    views: Views,
    baseline: Selection | Baseline,
    candidate: Selection,
    now: datetime,
    *,
    paired: bool | None = None,
    resampling: Resampling = DEFAULT_RESAMPLING,
    assumptions: Assumptions = NO_ASSUMPTIONS,
    with_frontier: bool = True,
) -> Document:
    """One comparison for each task type and environment that both sides ran."""
    sides = read_sides(views, baseline, candidate, now)
    if problem := why_empty(sides):
        raise UsageError(problem)
    everyone = [*sides.baseline.values(), *sides.candidate.values()]
    assumptions.check_configs({config for side in everyone for config in side.setup.configs})
    compared, unmatched = [], []
    for labels, before, after in sides:
        if before and after:
            both = pair(before.sample, after.sample, paired)
            figures = comparison(before, after, both, differences(both, resampling), sides.views)
            compared.append(labels | figures | _risk(figures, before, after, assumptions))
        else:
            unmatched.append(labels | {"only_in": "baseline" if before else "candidate"})
    many = with_frontier and candidate.config is not None and len(names_in_use(views.ledger, "config")) > 2
    fronts = frontier(sides.views, replace(candidate, config=None), now, resampling) if many else []
    result: Document = document(
        {
            **heading(sides, baseline, resampling, now),
            "groups": compared,
            "unmatched": unmatched,
            "frontier": [front for front in fronts if len(front["configs"]) > 2],
        }
    )
    return result


def only_frontier(views: Views, selection: Selection, now: datetime, resampling: Resampling) -> Document:
    """The document of `compare`, for when no sides are named."""
    fronts = frontier(views, selection, now, resampling)
    result: Document = document(
        {
            **heading(Sides(views, (), {}, {}), None, resampling, now),
            "groups": [],
            "unmatched": [],
            "frontier": fronts,
        }
    )
    return result


def heading(
    sides: Sides, baseline: Selection | Baseline | None, resampling: Resampling, now: datetime
) -> Document:
    priced, warnings = prices(sides.views, now), list(stray_spend(sides))
    if isinstance(baseline, Baseline) and baseline.prices["sha256"] != priced["sha256"]:
        message = f"the baseline was saved under other prices ({baseline.prices['version']}) and is repriced"
        warnings.append(Caution("prices_differ", message))
    if priced["stale"]:
        warnings.append(Caution("stale_prices", priced["stale"]))
    return {"prices": priced, "interval": interval_method(resampling), "warnings": warnings}


def comparison(before: Side, after: Side, both: Pair, moved: Differences, views: Views) -> Document:
    return {
        "paired": both.paired,
        "shared_tasks": both.shared_tasks,
        "baseline": side_figures(before, both.baseline),
        "candidate": side_figures(after, both.candidate),
        **vars(moved),
        "left_out": {
            "baseline": _left_out(before, both.only_baseline[: None if both.paired else 0]),
            "candidate": _left_out(after, both.only_candidate[: None if both.paired else 0]),
        },
        "movers": _movers(after, both),
        "warnings": [*setup_cautions(before.setup, after.setup, views), *pair_cautions(both)],
    }


def side_figures(side: Side, sample: Sample) -> Document:
    return {
        "configs": side.setup.configs,
        **vars(tally(sample)),
        "judge_cost": float(sample.more["judge_cost"].sum()),
        "setup": disclosed(side.setup),
    }


def _left_out(side: Side, tasks: Ints) -> Document:
    ids = side.task_ids(tasks)
    return {"count": len(tasks), "tasks": ids.take(pc.sort_indices(ids)[:NAMED]).to_pylist()}


def _movers(after: Side, both: Pair) -> list[Document]:
    def fared(task: Sample) -> Document:
        cost = mean(task.cost, task.weight * task.costed)
        return {"attempts": len(task), "passed": int(task.passed.sum()), "attempt_cost_mean": cost}

    return [
        {
            "task_id": after.task_ids(slice(task, task + 1), both.candidate)[0].as_py(),
            "cpt_difference": part,
            "baseline": fared(both.baseline.of_task(task)),
            "candidate": fared(both.candidate.of_task(task)),
        }
        for task, part in movers(both, MOVERS)
    ]


def _risk(figures: Document, before: Side, after: Side, assumed: Assumptions) -> Document:
    """Both sides again, with their leak rates, and the cleanup cost at which they cost the same."""
    sides = {}
    for name, side in (("baseline", before), ("candidate", after)):
        leak = assumed.leak(side.setup.configs[0] if len(side.setup.configs) == 1 else None, side.leak)
        adjusted = risk_adjusted_cpt(figures[name]["cpt"], leak, assumed.cleanup_cost)
        sides[name] = figures[name] | {"leak": leak, "risk_adjusted_cpt": adjusted}
    (cpt_a, leak_a), (cpt_b, leak_b) = ((side["cpt"], side["leak"]) for side in sides.values())
    if None in (cpt_a, leak_a, cpt_b, leak_b):
        lacking = "a CPT" if None in (cpt_a, cpt_b) else "a leak rate, from `otel-cpt audit` or --leak-rate,"
        sentence = f"The break-even cleanup cost needs {lacking} on both sides."
        return sides | {"break_even": None, "break_even_sentence": sentence}
    cost = break_even(cpt_a, leak_a.rate, cpt_b, leak_b.rate)
    return sides | {"break_even": cost, "break_even_sentence": _sentence(cost, cpt_b - cpt_a, leak_a, leak_b)}


def _sentence(cost: float | None, dearer: float, before: Leak, after: Leak) -> str:
    safer, leakier = ("candidate", "baseline") if after.rate < before.rate else ("baseline", "candidate")
    if cost is None and not dearer:
        sentence = "The sides cost the same and leak alike, whatever a cleanup costs."
    elif cost is None:
        sentence = (
            f"The sides leak alike, so the {'baseline' if dearer > 0 else 'candidate'} is always cheaper."
        )
    elif cost <= 0:
        sentence = f"The {safer} costs no more and leaks less, so it wins at any cleanup cost."
    else:
        sentence = (
            f"The {safer} is the cheaper choice if cleaning up one wrong pass costs more than "
            f"{dollars(cost)}; below that, the {leakier} is."
        )
    doubtful = any(leak.audited and not leak.trusted for leak in (before, after))
    return sentence + (" A leak rate behind this is not trusted." if doubtful else "")


def frontier(
    views: Views, selection: Selection, now: datetime, resampling: Resampling = DEFAULT_RESAMPLING
) -> list[Document]:
    """For each task type, its configs from the cheapest, each over all of its own tasks."""
    strata = defaultdict(list)
    for group in groups(views, Request(selection, resampling=resampling, detail=False), now):
        strata[group["task_type"], group["environment"]].append({name: group[name] for name in _POINT})
    fronts = []
    for (task_type, environment), points in strata.items():
        placed = sorted(
            (point for point in points if point["cpt"] is not None), key=lambda point: point["cpt"]
        )
        beaten = dominators([(point["cpt"], point["success_rate"]) for point in placed])
        configs = [
            point | {"on_frontier": by is None, "dominated_by": None if by is None else placed[by]["config"]}
            for point, by in zip(placed, beaten, strict=True)
        ]
        configs += [p | {"on_frontier": False, "dominated_by": None} for p in points if p["cpt"] is None]
        fronts.append({"task_type": task_type, "environment": environment, "configs": configs})
    return fronts
