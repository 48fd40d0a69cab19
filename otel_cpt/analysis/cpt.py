"""Cost per solved task: the estimate, its floor, its 90th percentile and its interval."""

import numpy as np

from otel_cpt.analysis.arrays import Bools, Floats, Interval, mean, quantile, ratio
from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling, interval

MIN_PASSING_TASKS = 5


def cpt(costed_cost: float, costed_passed: float, known_cost: float = 0, passed: float = 0) -> float | None:
    """ΣC / passes over costed attempts, but never below the floor: all known spend / all passes."""
    costed = ratio(costed_cost, costed_passed)
    return None if costed is None else max(costed, ratio(known_cost, passed) or 0)


def p90_cpt(chain_cost: Floats, cpt: float | None, weights: Floats | None = None) -> float | None:
    """From the chain cost of each costed pass. Spend that led to no pass is shared equally."""
    weights = np.ones(len(chain_cost)) if weights is None else weights
    tail, average = quantile(chain_cost, 0.9, weights), mean(chain_cost, weights)
    return None if cpt is None or tail is None or average is None else tail + cpt - average


def chain_costs(cost: Floats, passed: Bools, opens_repeat: Bools) -> Floats:
    """For each pass, its cost and that of the attempts since the last pass of the same repeat."""
    opens = opens_repeat.copy()
    opens[:1] = True
    opens[1:] |= passed[:-1]
    chain = np.cumsum(opens) - 1
    totals: Floats = np.bincount(chain, cost).astype(float, copy=False).take(chain.compress(passed))
    return totals


def log_ratio(sums: Floats) -> tuple[Floats, Floats]:
    cost, passes = sums
    return np.log(cost / passes), np.stack([1 / cost, -1 / passes])


def cpt_interval(
    cost: Floats, passes: Floats, resampling: Resampling = DEFAULT_RESAMPLING
) -> Interval | None:
    """From each task's summed cost and passes, in an order that does not depend on arrival."""
    if np.count_nonzero(passes) < MIN_PASSING_TASKS:
        return None
    if not cost.any():
        return 0.0, 0.0
    low, high = np.exp(interval(np.stack([cost, passes]), log_ratio, resampling))
    return float(low), float(high)
