"""The figures of one group of attempts."""

from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Bools, Floats, Interval, mean, quantile, quantiles
from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling
from otel_cpt.analysis.cpt import chain_costs, cpt_interval, p90_cpt
from otel_cpt.analysis.sample import Sample
from otel_cpt.analysis.success import effective_size, pass_k, wilson


@dataclass(frozen=True)
class Tally:
    """Counts and spend are as recorded; rates and ratios are weighted for sampling."""

    tasks: int
    repeats: int
    """The median number of repeats of a task."""
    attempts: int
    passed: int
    failed: int
    unverified: int
    uncosted: int
    agent_cost: float
    costed_cost: float
    costed_passed: float
    success_rate: float
    cpt: float | None
    cpt_floor: float | None


@dataclass(frozen=True)
class Headline(Tally):
    success_rate_ci: Interval
    cpt_ci: Interval | None
    cpt_p90: float | None


@dataclass(frozen=True)
class Summary(Headline):
    graded_cpt: float | None
    verdict_coverage: float
    sunk_cost: float | None
    """All known spend, when nothing passed."""
    attempt_cost_mean: float | None
    attempt_cost_p90: float | None
    pass_k: dict[str, float]
    sampled: bool


def tally(sample: Sample) -> Tally:
    passed, graded = int(sample.passed.sum()), int(sample.graded.sum())
    costed_cost, costed_passed = (float(side.sum()) for side in sample.costed_sides)
    repeats = np.sort(np.bincount(sample.task_of_repeat))
    return Tally(
        tasks=len(repeats),
        repeats=int(repeats[(len(repeats) - 1) // 2]),
        attempts=len(sample),
        passed=passed,
        failed=graded - passed,
        unverified=len(sample) - graded,
        uncosted=len(sample) - int(sample.costed.sum()),
        agent_cost=float(sample.cost.sum()),
        costed_cost=costed_cost,
        costed_passed=int(costed_passed) if costed_passed.is_integer() else costed_passed,
        success_rate=sample.success_rate,
        cpt=sample.cpt,
        cpt_floor=sample.cpt_floor if sample.cost.any() or sample.costed.any() else None,
    )


def headline(sample: Sample, resampling: Resampling) -> Headline:
    cost, passes = (sample.by_task(side) for side in sample.cpt_sides)
    costed = sample.costed
    passing = np.flatnonzero(sample.passed)
    known = costed.take(passing)
    chains = chain_costs(sample.cost * costed, sample.passed, sample.opens_repeat)[known]
    return Headline(
        **vars(tally(sample)),
        success_rate_ci=success_interval(sample),
        cpt_ci=None if sample.cpt is None else cpt_interval(cost, passes, resampling),
        cpt_p90=p90_cpt(chains, sample.cpt, sample.weight.take(passing)[known]),
    )


def summarise(sample: Sample, resampling: Resampling = DEFAULT_RESAMPLING) -> Summary:
    counts, known = headline(sample, resampling), (sample.cost, sample.weight)
    cost, weight = known if sample.costed.all() else (column[sample.costed] for column in known)
    return Summary(
        **vars(counts),
        graded_cpt=sample.cpt_over(sample.graded),
        verdict_coverage=_share(sample.graded, sample.outcome_weight),
        sunk_cost=None if counts.passed else counts.agent_cost,
        attempt_cost_mean=mean(cost, weight),
        attempt_cost_p90=quantile(cost, 0.9, weight),
        pass_k={str(k): rate for k, rate in _pass_k(sample).items()},
        sampled=bool((sample.weight != 1).any()),
    )


def success_interval(sample: Sample) -> Interval:
    weight = sample.outcome_weight
    independent = float(weight.sum() ** 2 / (weight**2).sum())
    size = effective_size(sample.by_task(sample.success_sides[0]), sample.by_task(weight), independent)
    return wilson(sample.success_rate, size)


def _pass_k(sample: Sample) -> dict[int, float]:
    task = sample.task_of_repeat
    solved, repeats = np.bincount(task, sample.solved).astype(float), np.bincount(task).astype(float)
    return pass_k(solved, repeats, sample.outcome_weight[sample.task_rows])


def _share(mask: Bools, weights: Floats) -> float:
    return float((mask * weights).sum() / weights.sum())


@dataclass(frozen=True)
class Observed:
    attempts: int
    success_rate: float
    attempt_cost_mean: float | None


def first_and_later(sample: Sample) -> tuple[Observed | None, Observed | None]:
    """How first tries and retries fared, to set beside a formula that takes them to be alike."""
    # A selection can begin in the middle of a repeat, and attempts may be numbered from 0 or 1.
    first = sample.opens_repeat & (sample.attempt <= 1)
    return _observed(sample, first), _observed(sample, ~first)


def _observed(sample: Sample, chosen: Bools) -> Observed | None:
    if not chosen.any():
        return None
    return Observed(
        attempts=int(chosen.sum()),
        success_rate=_share(sample.passed, sample.outcome_weight * chosen),
        attempt_cost_mean=mean(sample.cost, sample.weight * (chosen & sample.costed)),
    )


@dataclass(frozen=True)
class Spread:
    min: float
    q1: float
    median: float
    q3: float
    max: float


def spread(values: Floats, weights: Floats | None = None) -> Spread | None:
    """Of the values that are known."""
    known = ~np.isnan(values)
    if not known.all():
        values, weights = values[known], None if weights is None else weights[known]
    return Spread(*quantiles(values, [0, 0.25, 0.5, 0.75, 1], weights)) if len(values) else None
