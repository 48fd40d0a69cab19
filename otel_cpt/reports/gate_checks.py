"""The gate's checks besides the Pareto rule, and its reasons in words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.analysis.arrays import Bools
from otel_cpt.analysis.comparison import Pair
from otel_cpt.analysis.cpt import MIN_PASSING_TASKS
from otel_cpt.analysis.gate import (
    MAX_UNVERIFIED,
    MUST_DETECT,
    SLACK,
    Decision,
    Move,
    Rules,
    Verdict,
    across_repeats,
)
from otel_cpt.arrays import values_of
from otel_cpt.reports.sides import Side
from otel_cpt.store import Selection
from otel_cpt.store.spend import spend_by_kind
from otel_cpt.store.views import Views
from otel_cpt.wording import counted, dollars, listed, percent


@dataclass(frozen=True)
class Reason:
    verdict: Verdict
    code: str
    message: str


def data_faults(name: str, side: Side, rules: Rules) -> Iterator[Reason]:
    sample, doctor = side.sample, "; see `otel-cpt doctor`"
    if unpriced := int(sample.more["unpriced_calls"].sum()):
        message = f"the {name} has {counted(unpriced, 'call')} with no price{doctor}"
        yield Reason(Verdict.BAD_DATA, "missing_prices", message)
    elif (share := 1 - sample.costed.mean()) > rules.max_uncosted + SLACK:
        message = f"{percent(share)} of the {name}'s attempts have no cost{doctor}"
        yield Reason(Verdict.BAD_DATA, "missing_costs", message)
    if (share := 1 - np.average(sample.graded, weights=sample.outcome_weight)) > MAX_UNVERIFIED + SLACK:
        message = f"{percent(share)} of the {name}'s attempts have no verdict{doctor}"
        yield Reason(Verdict.BAD_DATA, "missing_verdicts", message)


def missing_cases(before: Side, both: Pair, rules: Rules) -> Iterator[Reason]:
    if rules.paired and (missing := len(both.only_baseline)):
        names = listed(before.task_ids(both.only_baseline).sort()[:5].to_pylist(), total=missing)
        hint = "" if both.paired else "; for a canary on live traffic, use --unpaired"
        message = f"the candidate did not run {missing:,} of the baseline's tasks: {names}{hint}"
        yield Reason(Verdict.BAD_DATA, "missing_cases", message)


def matching(side: Side, patterns: tuple[str, ...]) -> Bools:
    """Which of a side's tasks any pattern names."""
    ids = side.task_ids(slice(None))
    found: Bools = values_of(pc.is_in(ids, value_set=pa.array(patterns, ids.type)))
    for pattern in patterns:
        if "*" in pattern:
            found = found | values_of(
                pc.match_like(ids, re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%"))
            )
    return found


def unmatched(sides: list[Side], patterns: tuple[str, ...]) -> Iterator[Reason]:
    ids = {task for side in sides for task in side.task_ids(matching(side, patterns)).to_pylist()}
    absent = [
        pattern
        for pattern in patterns
        if pattern not in ids and not ("*" in pattern and any(matching(s, (pattern,)).any() for s in sides))
    ]
    if absent:
        message = f"the candidate did not run the critical tasks {listed(absent)}"
        yield Reason(Verdict.BAD_DATA, "missing_cases", message)


def limits_broken(after: Side, rules: Rules) -> Iterator[Reason]:
    """The limits that need no baseline and no interval. They cover all the candidate's tasks."""
    sample = after.sample
    if rules.floor is not None and sample.success_rate < rules.floor - SLACK:
        message = (
            f"the success rate, {percent(sample.success_rate)}, is below the floor of {percent(rules.floor)}"
        )
        yield Reason(Verdict.FAIL, "floor", message)
    if rules.critical:
        unsolved = np.bincount(sample.task_of_repeat, ~sample.solved) > 0
        if names := after.task_ids(unsolved & matching(after, rules.critical)).sort().to_pylist():
            yield Reason(
                Verdict.FAIL, "critical", f"critical tasks not solved in every repeat: {listed(names)}"
            )
    if rules.budget is not None:
        cpt = across_repeats(sample, rules.budget_percentile)
        if cpt is None or cpt > rules.budget * (1 + SLACK):
            figure = "unbounded, as a repeat solved nothing" if cpt is None else dollars(cpt)
            message = f"P{rules.budget_percentile:g} of CPT across repeats is {figure}"
            yield Reason(Verdict.FAIL, "budget", f"{message}; the budget is {dollars(rules.budget)}")


def judge_overspent(sides: list[Side], views: Views, candidate: Selection, rules: Rules) -> Iterator[Reason]:
    if rules.judge_budget is None:
        return
    spend = sum(float(side.sample.more["judge_cost"].sum()) for side in sides)
    if spend > rules.judge_budget * (1 + SLACK):
        message = f"the judge cost {dollars(spend)}, over its budget of {dollars(rules.judge_budget)}"
        yield Reason(Verdict.FAIL, "judge_budget", message)
    elif unknown := sum(
        line["calls"]
        for line in spend_by_kind(views, candidate)
        if line["role"] == "judge" and line["unknown"] and (line["has_usage"] or not line["failed"])
    ):
        message = (
            f"the judge budget cannot be checked: the judge made {counted(unknown, 'call')} of unknown cost"
        )
        yield Reason(Verdict.BAD_DATA, "missing_prices", message)


def explained(decision: Decision, rules: Rules) -> Reason:
    cost, success = decision.cost_move, decision.success_move
    moves = f"{_cost(cost, rules)} and {_success(success)}"
    match decision.verdict:
        case Verdict.FAIL:
            code, message = "dominated", f"dominated: {moves}"
        case Verdict.NEEDS_DECISION:
            code, message = "trade_off", f"a trade-off: {moves}; record a decision with --accept REASON"
        case Verdict.INCONCLUSIVE:
            code, message = "unconfirmed", f"{moves}{_remedy(decision, 'settle it')}"
        case Verdict.PASS:
            code, message = "improved" if decision.improved else "unchanged", moves
        case Verdict.BAD_DATA:
            reach = f"fewer than {MIN_PASSING_TASKS} tasks pass with a cost on a side"
            if decision.detectable_change is not None:
                reach = f"it detects {decision.detectable_change:+.0%}{_remedy(decision, 'do')}"
            code, message = (
                "too_small",
                f"the suite is too small to detect {MUST_DETECT:+.0%} in CPT: {reach}",
            )
    return Reason(decision.verdict, code, message)


def _cost(move: Move, rules: Rules) -> str:
    name = "CPT" if rules.percentile is None else f"P{rules.percentile:g} of CPT across repeats"
    if move.change is None:
        return f"{name} {'cannot be compared' if move.direction == 'same' else 'rose beyond measure'}"
    return _moved(name, move.change, percent(abs(move.change)), move)


def _success(move: Move) -> str:
    change = move.change or 0
    return _moved("the success rate", change, f"{abs(change) * 100:.1f} points", move)


def _moved(name: str, change: float, size: str, move: Move) -> str:
    if abs(change) < SLACK:
        return f"{name} did not move"
    standing = " (inside its band)" if move.direction == "same" else " (which may be noise)" * move.open
    return f"{name} {'rose' if change > 0 else 'fell'} {size}{standing}"


def _remedy(decision: Decision, does: str) -> str:
    ways = []
    if decision.more_repeats:
        ways.append(f"{counted(decision.more_repeats, 'more repeat')} of each task on both sides")
    if decision.more_tasks:
        ways.append(counted(decision.more_tasks, "more task"))
    futile = "more repeats alone would not, but " if ways and not decision.more_repeats else ""
    return f"; {futile}about {', or '.join(ways)}{',' * (len(ways) > 1)} would {does}" if ways else ""
