"""Success rates: Wilson's interval, consistency across repeats, and capped retries."""

import math
from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Floats, Interval
from otel_cpt.analysis.distributions import Z95

MAX_K = 100


def wilson(rate: float, size: float) -> Interval:
    """The 95% interval of a share observed in `size` trials, which may be an effective size."""
    pull = Z95**2 / size
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (0.0 if rate == 0 else centre - half), (1.0 if rate == 1 else centre + half)


def effective_size(passes: Floats, attempts: Floats, independent: float) -> float:
    """How many independent trials the attempts are worth, from each task's passes and attempts.

    `independent` is the answer if attempts at one task were unrelated: their number, when unweighted.
    """
    tasks, total = len(attempts), attempts.sum()
    rate = passes.sum() / total
    if tasks == 1 or rate in (0, 1):
        # Nothing shows how alike one task's attempts are, so they count as one.
        return float(total**2 / (attempts**2).sum())
    # Both variances carry their small-sample factor, so that single attempts give their own number.
    between = ((passes - rate * attempts) ** 2).sum() / total**2 * tasks / (tasks - 1)
    binomial = rate * (1 - rate) / max(independent - 1, 1e-9)
    return float(independent / max(between / binomial, 1))


def pass_k(solved: Floats, repeats: Floats, weights: Floats) -> dict[int, float]:
    """For each k, the chance that k repeats of a task are all solved: the mean of C(c,k) / C(n,k)."""
    rates = {}
    chance = np.ones(len(solved))
    for k in range(1, min(int(repeats.max(initial=0)), MAX_K) + 1):
        enough = repeats >= k
        if not enough.all():
            solved, repeats, weights, chance = (part[enough] for part in (solved, repeats, weights, chance))
        chance = chance * np.maximum(solved - k + 1, 0) / (repeats - k + 1)
        rates[k] = float((chance * weights).sum() / weights.sum())
    return rates


@dataclass(frozen=True)
class CappedRetries:
    max_attempts: int
    success_rate: float
    expected_attempts: float
    cost_per_task_attempted: float | None


def capped_retries(rate: float, attempt_cost: float | None, max_attempts: int) -> CappedRetries:
    """What a policy of at most `max_attempts` would give, if attempts were independent."""
    success = 1 - (1 - rate) ** max_attempts
    expected = success / rate if rate else float(max_attempts)
    return CappedRetries(
        max_attempts, success, expected, None if attempt_cost is None else attempt_cost * expected
    )
