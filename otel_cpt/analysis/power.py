"""How many tasks and repeats a paired comparison needs to detect a change in CPT."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Floats, Ints
from otel_cpt.analysis.distributions import student

POWER = 0.8
FEWEST_TASKS = 5
MOST = 10**9


@dataclass(frozen=True)
class Noise:
    """The variance that one task adds to the difference between two sides, in two parts.

    `within` is run-to-run noise of both sides with one repeat each, which repeats average away.
    `between` is the change differing from task to task, which only more tasks reduce.
    """

    within: float
    between: float = 0.0

    def error(self, tasks: int, repeats: float) -> float:
        return math.sqrt((self.between + self.within / repeats) / tasks)


def assumed_noise(success_rate: float = 0.64, cost_cv: float = 1.2, task_share: float = 0.8) -> Noise:
    """Noise in log CPT with no pilot run: log-normal costs, and outcomes independent of the task.

    `task_share` is the part of the variance of log cost that lies between tasks.
    """
    spread = 1 + cost_cv**2
    return Noise(within=2 * (spread - spread**task_share + (1 - success_rate) / success_rate))


def pilot_noise(task: Ints, cost: Floats, passes: Floats) -> Noise | None:
    """Noise in log CPT from one config's run: one row per repeat of a task, tasks numbered from 0.

    With no repeated task, the spread between tasks stands in for it, which overstates the noise.
    """
    if len(task) < 2 or not cost.any() or not passes.any():
        return None
    influence = cost / cost.mean() - passes / passes.mean()
    within = within_variance(task, influence)
    return Noise(within=2 * (float(influence.var(ddof=1)) if within is None else within))


def within_variance(task: Ints, values: Floats) -> float | None:
    """The pooled variance among the repeats of one task."""
    sizes = np.bincount(task)
    freedom = len(task) - np.count_nonzero(sizes)
    means = np.bincount(task, values) / np.maximum(sizes, 1)
    return float(((values - means[task]) ** 2).sum() / freedom) if freedom else None


def detectable_effect(error: float, tasks: int, power: float = POWER) -> float:
    """The smallest true difference whose 95% interval excludes zero with this probability."""
    return (student(0.975, tasks - 1) + student(power, tasks - 1)) * error


def detectable_change(noise: Noise, tasks: int, repeats: int, power: float = POWER) -> float:
    """The smallest rise in CPT that this design detects: 0.3 is +30%."""
    return math.expm1(min(detectable_effect(noise.error(tasks, repeats), tasks, power), 700))


def tasks_needed(noise: Noise, effect: float, repeats: float, power: float = POWER) -> int:
    """For an effect on the scale of the noise: `math.log1p(0.3)` for +30% in CPT."""
    return bisect_left(
        range(MOST),
        True,
        lo=FEWEST_TASKS,
        key=lambda tasks: detectable_effect(noise.error(tasks, repeats), tasks, power) <= abs(effect),
    )


def repeats_needed(noise: Noise, effect: float, tasks: int, power: float = POWER) -> int | None:
    """None when no number of repeats would do, and only more tasks will."""
    room = tasks * (effect / detectable_effect(1, tasks, power)) ** 2 - noise.between
    return max(math.ceil(noise.within / room), 1) if room > 0 else None
