"""What each rule watches: a ratio of two sums over attempts, and how far it must rise to matter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Floats, mean, quantile, quantiles, ratio
from otel_cpt.analysis.cpt import cpt, p90_cpt
from otel_cpt.analysis.drift.attempts import Attempts

MIN_EVENTS = 20
"""Passes, costs or judged attempts that a baseline needs."""
SURE = 3.5
"""Standard errors beyond which a baseline has really moved."""


@dataclass(frozen=True)
class Marks:
    """What a rule takes from its baseline, to measure all attempts by."""

    cap: float = 0
    """No attempt counts for more."""
    threshold: float = 0
    """Attempts that cost more are counted."""
    unverified: float = 0
    """The usual share of attempts with no verdict."""


class Rule(ABC):
    kind: str
    risk = 0.05
    """Its share of the false alerts."""
    awaits_verdicts = False
    """Whether it must leave out attempts whose verdicts may yet come."""

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        """None when the baseline has too little of what the rule measures."""
        return Marks()

    @abstractmethod
    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        """Each attempt's numerator and denominator. Given two denominators, both must show the rise."""

    def references(self, level: float, effect: float) -> Floats:
        """The ratios to test against: the smallest that matters, then larger ones, which tell sooner."""
        return np.array([level * (1 + effect * times) for times in (1, 2.5, 6)])

    def bounds(self, baseline: Attempts, effect: float, level: float, error: float) -> tuple[float, float]:
        """The baseline's height, and the most to which later baselines may follow it."""
        return level, level + max(SURE * error, (self.references(level, effect)[0] - level) / 2)

    @abstractmethod
    def figure(self, attempts: Attempts) -> float | None:
        """What people are told: the figure as `report` defines it, with no cap."""


class Cpt(Rule):
    kind = "cpt"
    risk = 0.7

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        costed = baseline.where(baseline.costed)
        cap = _cap(costed.cost, costed.weight)
        if not cap or np.count_nonzero(costed.passed) < MIN_EVENTS:
            return None
        return Marks(cap, unverified=float(np.average(costed.unverified, weights=costed.weight)))

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        capped = np.minimum(attempts.cost, marks.cap)
        return capped * attempts.weight, _passes(attempts, attempts.weight, marks)

    def figure(self, attempts: Attempts) -> float | None:
        return _cpt(attempts)


class SuccessRate(Rule):
    """Watches attempts per pass."""

    kind = "success_rate"

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        if np.count_nonzero(baseline.passed) < MIN_EVENTS:
            return None
        return Marks(unverified=float(np.average(baseline.unverified, weights=baseline.outcome_weight)))

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        return attempts.outcome_weight, _passes(attempts, attempts.outcome_weight, marks)

    def figure(self, attempts: Attempts) -> float | None:
        return ratio(attempts.outcome_weight[attempts.passed].sum(), attempts.outcome_weight.sum())


class _Percentile(Rule):
    """A 90th percentile has risen past a mark when over a tenth of the values lie above the mark."""

    @abstractmethod
    def values(self, attempts: Attempts) -> tuple[Floats, Floats]:
        """Each attempt's value, and its weight: 0 if it has none."""

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        values, weights = _weighty(*self.values(baseline))
        figure = self.figure(baseline)
        if len(values) < 5 * MIN_EVENTS or not figure:
            return None
        return Marks(threshold=(quantile(values, 0.9, weights) or 0) + effect * figure)

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        values, weights = self.values(attempts)
        return (values > marks.threshold) * weights, [weights]

    def references(self, level: float, effect: float) -> Floats:
        return np.array([max(0.1, 1.2 * level) * times for times in (1, 1.5, 3)])

    def bounds(self, baseline: Attempts, effect: float, level: float, error: float) -> tuple[float, float]:
        values, weights = _weighty(*self.values(baseline))
        share = min(0.9 + SURE * 0.3 / len(values) ** 0.5, 1)
        height, sure = quantiles(values, [0.9, share], weights)
        return height, max(sure, height * (1 + effect / 2))


class CptP90(_Percentile):
    kind = "cpt_p90"

    def values(self, attempts: Attempts) -> tuple[Floats, Floats]:
        return attempts.chain_cost, attempts.weight * attempts.passed

    def figure(self, attempts: Attempts) -> float | None:
        chains, weights = _weighty(*self.values(attempts))
        return p90_cpt(chains, _cpt(attempts), weights)


class AttemptCostP90(_Percentile):
    kind = "attempt_cost_p90"

    def values(self, attempts: Attempts) -> tuple[Floats, Floats]:
        return attempts.cost, attempts.weight

    def figure(self, attempts: Attempts) -> float | None:
        costs, weights = _weighty(*self.values(attempts))
        return quantile(costs, 0.9, weights)


class Runaway(Rule):
    """The tail that the cap hides from the CPT rule, and that is too thin to move a 90th percentile."""

    kind = "runaway"

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        cap = _cap(*_weighty(baseline.cost, baseline.weight))
        return Marks(threshold=3 * cap) if cap else None

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        return (attempts.cost > marks.threshold) * attempts.weight, [attempts.weight]

    def references(self, level: float, effect: float) -> Floats:
        return np.array([2 * level + share for share in (0.002, 0.005, 0.02)])

    def figure(self, attempts: Attempts) -> float | None:
        return mean(attempts.cost, attempts.weight)


class JudgeSpend(Rule):
    """Watches judge spend per attempt, so that more traffic is no regression."""

    kind = "judge_spend"

    def marks(self, baseline: Attempts, effect: float) -> Marks | None:
        judged = baseline.where(baseline.judge_cost > 0)
        cap = _cap(judged.judge_cost, judged.outcome_weight)
        return Marks(cap) if cap else None

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        weight = attempts.outcome_weight
        return np.minimum(attempts.judge_cost, marks.cap) * weight, [weight]

    def figure(self, attempts: Attempts) -> float | None:
        return mean(attempts.judge_cost, attempts.outcome_weight)


class _Share(Rule):
    """A share that is often zero, so that its rise is counted in points: half the minimum effect."""

    def references(self, level: float, effect: float) -> Floats:
        return np.array([level + effect * times for times in (0.5, 1.25, 3)])

    def figure(self, attempts: Attempts) -> float | None:
        counted, (weight,) = self.terms(attempts, Marks())
        return ratio(counted.sum(), weight.sum())


class Unpriced(_Share):
    kind = "unpriced"

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        return ~attempts.costed * attempts.outcome_weight, [attempts.outcome_weight]


class Unverified(_Share):
    kind = "unverified"
    awaits_verdicts = True

    def terms(self, attempts: Attempts, marks: Marks) -> tuple[Floats, list[Floats]]:
        return attempts.unverified * attempts.outcome_weight, [attempts.outcome_weight]


RULES = {
    rule.kind: rule
    for rule in (
        Cpt(),
        SuccessRate(),
        CptP90(),
        AttemptCostP90(),
        Runaway(),
        JudgeSpend(),
        Unpriced(),
        Unverified(),
    )
}


def _passes(attempts: Attempts, weight: Floats, marks: Marks) -> list[Floats]:
    """The passes so far, and as many as there will be if every overdue verdict is a pass.

    A rise that shows in both cannot come from late verdicts, whichever of them are late.
    """
    hoped = (attempts.passed | attempts.unverified) - marks.unverified
    return [attempts.passed * weight, hoped * weight]


def _cap(costs: Floats, weights: Floats) -> float | None:
    """The 99th percentile, raised where costs are so even that it would hide any rise."""
    if len(costs) < MIN_EVENTS:
        return None
    top = quantile(costs, 0.99, weights) or float(costs.max())
    return max(top, 3 * float(np.average(np.minimum(costs, top), weights=weights)))


def _cpt(attempts: Attempts) -> float | None:
    return cpt(float((attempts.cost * attempts.weight).sum()), attempts.weight[attempts.passed].sum())


def _weighty(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if weights.all():
        return values, weights
    kept = np.flatnonzero(weights > 0)
    return values[kept], weights[kept]
