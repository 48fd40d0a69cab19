"""The Pareto rule: a verdict on one task type, from how cost and success moved."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from otel_cpt.analysis import MAX_UNCOSTED
from otel_cpt.analysis.arrays import Interval, quantiles
from otel_cpt.analysis.bootstrap import estimate
from otel_cpt.analysis.comparison import (
    Differences,
    Pair,
    cpt_noise,
    has_cpt_interval,
    log_change,
    mean_repeats,
    success_noise,
)
from otel_cpt.analysis.power import detectable_effect, repeats_needed, tasks_needed
from otel_cpt.analysis.ranges import require
from otel_cpt.analysis.sample import Sample

MUST_DETECT = 0.5
MAX_UNVERIFIED = 0.1
SLACK = 1e-9
"""A figure that lies on a limit, but for rounding, is inside it."""


class Verdict(StrEnum):
    """In order of severity."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    NEEDS_DECISION = "needs_decision"
    FAIL = "fail"
    BAD_DATA = "bad_data"


@dataclass(frozen=True)
class Rules:
    success_band: float = 0.05
    cost_band: float = 0.10
    strict: bool = False
    """Use the bands alone, with no interval."""
    floor: float | None = None
    critical: tuple[str, ...] = ()
    """Task ids that must be solved in every repeat. `*` matches any text."""
    percentile: float | None = None
    """Apply the cost band, and the budget, to this percentile of CPT across repeats."""
    budget: float | None = None
    judge_budget: float | None = None
    max_uncosted: float = MAX_UNCOSTED
    paired: bool = True

    def __post_init__(self) -> None:
        require("the success band", self.success_band, 0, 1)
        require("the cost band", self.cost_band, 0, 1)
        require("the floor", self.floor, 0, 1)
        require("the percentile", self.percentile, 1, 100)
        require("the budget", self.budget, 0)
        require("the judge budget", self.judge_budget, 0)
        require("the share of uncosted attempts", self.max_uncosted, 0, 1)

    @property
    def budget_percentile(self) -> float:
        return self.percentile or 95


@dataclass(frozen=True)
class Move:
    """`direction` is `same` inside the band. A move is `confirmed` by an interval that excludes none."""

    change: float | None
    direction: str
    confirmed: bool

    def shows(self, direction: str) -> bool:
        return self.confirmed and self.direction == direction

    @property
    def open(self) -> bool:
        return self.direction != "same" and not self.confirmed


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    cost_move: Move
    success_move: Move
    improved: bool
    detectable_change: float | None
    """The smallest rise in CPT that the suite detects four times in five."""
    more_repeats: int | None = None
    more_tasks: int | None = None
    """What would settle an inconclusive result, or make a small suite large enough: either will do."""


def across_repeats(sample: Sample, percentile: float) -> float | None:
    """A percentile of the CPTs of the suite's repeats. None where it reaches one that solved nothing."""
    repeat = np.unique(sample.repeat, return_inverse=True)[1]
    cost, passes = (np.bincount(repeat, side) for side in sample.cpt_sides)
    solving = passes > 0
    endless = np.full(np.count_nonzero(~solving & (cost > 0)), 1e300)
    if sample.cpt is None:
        return None
    (value,) = quantiles(np.append(cost[solving] / passes[solving], endless), [percentile / 100])
    return value if value < 1e200 else None


def decide(sides: Pair, moved: Differences, rules: Rules) -> Decision:
    success = _move(moved.success_difference, rules.success_band, moved.success_difference_ci, rules, -1)
    cost = _cost_move(sides, moved, rules, success)
    worse = cost.shows("worse") or success.shows("worse")
    better = cost.shows("better") or success.shows("better")
    detectable = _detectable(sides)
    needs: list[tuple[int | None, int | None]] = []
    if worse and not better:
        verdict = Verdict.FAIL
    elif detectable is None or detectable > MUST_DETECT:
        verdict = Verdict.BAD_DATA
        needs = [] if detectable is None else [_needs(sides, math.log1p(MUST_DETECT), on_cost=True)]
    elif worse:
        verdict = Verdict.NEEDS_DECISION
    elif doubts := [m for m in (cost, success) if m.open and (m.direction == "worse" or not better)]:
        verdict = Verdict.INCONCLUSIVE
        effects = {True: math.log1p(moved.cpt_change or 0), False: moved.success_difference}
        needs = [_needs(sides, effects[move is cost], on_cost=move is cost) for move in doubts]
    else:
        verdict = Verdict.PASS
    repeats, tasks = (_largest([need[kind] for need in needs]) for kind in (0, 1))
    return Decision(verdict, cost, success, verdict == Verdict.PASS and better, detectable, repeats, tasks)


def _move(change: float, band: float, interval: Interval | None, rules: Rules, worse: int = 1) -> Move:
    """`worse` is the sign of a change for the worse."""
    if abs(change) <= band + SLACK:
        return Move(change, "same", False)
    excludes = interval is not None and (interval[0] > SLACK if change > 0 else interval[1] < -SLACK)
    return Move(change, "worse" if change * worse > 0 else "better", rules.strict or excludes)


def _cost_move(sides: Pair, moved: Differences, rules: Rules, success: Move) -> Move:
    before, after = (
        side.cpt if rules.percentile is None else across_repeats(side, rules.percentile)
        for side in sides.sides
    )
    interval = moved.cpt_change_ci or moved.cpt_difference_ci
    if before and after is not None:
        return _move(after / before - 1, rules.cost_band, interval, rules)
    if before is None or after == before:
        return Move(None, "same", False)
    # The baseline was free, or the candidate solves nothing: the rise has no finite size.
    return Move(None, "worse", _move(math.inf, 0, interval, rules).confirmed or success.shows("worse"))


def _detectable(sides: Pair) -> float | None:
    if not has_cpt_interval(sides):
        return None
    # Sides that agree on every task show no noise, yet the next run may differ by a pass.
    error = 1 / min(int((side.passed & side.costed).sum()) for side in sides.sides)
    if sides.baseline.cpt and sides.candidate.cpt:
        error = max(error, estimate(sides.cpt_columns, log_change)[1])
    return math.expm1(detectable_effect(error, min(len(side.tasks) for side in sides.sides)))


def _needs(sides: Pair, effect: float, *, on_cost: bool) -> tuple[int | None, int | None]:
    """The further repeats, or else the further tasks, that detect an effect of this size."""
    if not effect or (on_cost and not (sides.baseline.cpt and sides.candidate.cpt)):
        return None, None
    noise = cpt_noise(sides) if on_cost else success_noise(sides)
    tasks, repeats = sides.success_columns.shape[1], mean_repeats(sides)
    needed = repeats_needed(noise, effect, tasks)
    more_tasks = tasks_needed(noise, effect, repeats) - tasks
    more_repeats = None if needed is None else max(math.ceil(needed - repeats - SLACK), 1)
    return more_repeats, more_tasks if more_tasks > 0 else None


def _largest(needs: list[int | None]) -> int | None:
    return None if None in needs else max(filter(None, needs), default=None)
