"""Two sides of one task type: the differences in CPT and success rate, with their intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otel_cpt.analysis.arrays import Bools, Floats, Interval, Ints
from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling, Statistic, estimate, interval
from otel_cpt.analysis.cpt import MIN_PASSING_TASKS
from otel_cpt.analysis.power import Noise, within_variance
from otel_cpt.analysis.sample import Sample


def log_change(sums: Floats) -> tuple[Floats, Floats]:
    """log(c/d) − log(a/b), of the sums a, b, c and d."""
    signs = np.array([[-1.0], [1.0], [1.0], [-1.0]])
    return (signs * np.log(sums)).sum(axis=0), signs / sums


def log_level(sums: Floats) -> tuple[Floats, Floats]:
    """The mean of log(a/b) and log(c/d)."""
    signs = np.array([[0.5], [-0.5], [0.5], [-0.5]])
    return (signs * np.log(sums)).sum(axis=0), signs / sums


def difference(sums: Floats) -> tuple[Floats, Floats]:
    """c/d − a/b."""
    a, b, c, d = sums
    return c / d - a / b, np.stack([-1 / b, a / b**2, 1 / d, -c / d**2])


@dataclass(frozen=True)
class Pair:
    """The attempts that are compared: those of the shared tasks when paired, else all."""

    baseline: Sample
    candidate: Sample
    paired: bool
    shared_tasks: int
    only_baseline: Ints
    only_candidate: Ints
    """The tasks that one side alone ran, as positions among all the tasks of that side."""

    @property
    def sides(self) -> tuple[Sample, Sample]:
        return self.baseline, self.candidate

    @cached_property
    def cpt_columns(self) -> Floats:
        return self._by_task([side.cpt_sides for side in self.sides])

    @cached_property
    def success_columns(self) -> Floats:
        return self._by_task([side.success_sides for side in self.sides])

    def _by_task(self, ratios: list[tuple[Floats, Floats]]) -> Floats:
        """Four sums for each task that either side ran. A shared task is one column, even unpaired."""
        before, after = (
            np.stack([side.by_task(part) for part in parts])
            for side, parts in zip(self.sides, ratios, strict=True)
        )
        if self.paired:
            return np.vstack([before, after])
        tasks = before.shape[1]
        columns = np.zeros((4, tasks + len(self.only_candidate)))
        places = np.searchsorted(self.baseline.tasks, self.candidate.tasks)
        places[self.only_candidate] = np.arange(tasks, columns.shape[1])
        columns[:2, :tasks], columns[2:, places] = before, after
        return columns


def pair(baseline: Sample, candidate: Sample, paired: bool | None = None) -> Pair:
    """Unless told, pairs when the sides share half of the smaller one's tasks, or ten and a quarter."""
    in_baseline, in_candidate = _among(baseline, candidate), _among(candidate, baseline)
    shared, smaller = int(in_baseline.sum()), min(len(in_baseline), len(in_candidate))
    if paired is None:
        paired = 2 * shared >= smaller or (shared >= 10 and 4 * shared >= smaller)
    if paired := paired and shared > 0:
        baseline, candidate = baseline.of_tasks(in_baseline), candidate.of_tasks(in_candidate)
    return Pair(
        baseline, candidate, paired, shared, np.flatnonzero(~in_baseline), np.flatnonzero(~in_candidate)
    )


def _among(side: Sample, other: Sample) -> Bools:
    places = np.minimum(np.searchsorted(other.tasks, side.tasks), len(other.tasks) - 1)
    found: Bools = other.tasks[places] == side.tasks
    return found


@dataclass(frozen=True)
class Differences:
    """Candidate minus baseline. `cpt_change` is relative: 0.13 is 13% dearer."""

    cpt_difference: float | None
    cpt_difference_ci: Interval | None
    cpt_change: float | None
    cpt_change_ci: Interval | None
    success_difference: float
    success_difference_ci: Interval | None


def differences(sides: Pair, resampling: Resampling = DEFAULT_RESAMPLING) -> Differences:
    before, after = sides.baseline.cpt, sides.candidate.cpt
    difference_ci = change_ci = success_ci = None
    if has_cpt_interval(sides) and before and after:
        change = interval(sides.cpt_columns, log_change, resampling, "symmetric")
        change_ci = math.expm1(change[0]), math.expm1(change[1])
        difference_ci = _in_dollars(before, after, change, interval(sides.cpt_columns, log_level, resampling))
    elif has_cpt_interval(sides):
        difference_ci = interval(sides.cpt_columns, difference, resampling, "symmetric")
    if min(len(side.tasks) for side in sides.sides) >= MIN_PASSING_TASKS:
        low, high = interval(sides.success_columns, difference, resampling, "percentile")
        success_ci = max(low, -1.0), min(high, 1.0)
    return Differences(
        cpt_difference=None if before is None or after is None else after - before,
        cpt_difference_ci=difference_ci,
        cpt_change=after / before - 1 if before and after is not None else None,
        cpt_change_ci=change_ci,
        success_difference=sides.candidate.success_rate - sides.baseline.success_rate,
        success_difference_ci=success_ci,
    )


def _in_dollars(before: float, after: float, change: Interval, level: Interval) -> Interval:
    """after − before = level × 2·sinh(change / 2), so its margins are theirs, added in quadrature.

    Bootstrapping the difference itself covered 93% at 30 tasks, and could contradict `change`.
    """
    middle, gap = math.sqrt(before * after), after - before
    by_change = 2 * middle * np.sinh(np.divide(change, 2)) - gap
    by_level = np.sort(gap * np.exp(level) / middle) - gap
    below, above = np.hypot(by_change, by_level)
    return gap - float(below), gap + float(above)


def has_cpt_interval(sides: Pair) -> bool:
    defined = all(side.cpt is not None for side in sides.sides)
    return defined and np.count_nonzero(sides.cpt_columns[1::2], axis=1).min() >= MIN_PASSING_TASKS


def cpt_noise(sides: Pair) -> Noise:
    """Of the change in log CPT."""
    return _noise(sides, sides.cpt_columns, [side.cpt_sides for side in sides.sides], log_change)


def success_noise(sides: Pair) -> Noise:
    return _noise(sides, sides.success_columns, [side.success_sides for side in sides.sides], difference)


def _noise(sides: Pair, columns: Floats, ratios: list[tuple[Floats, Floats]], statistic: Statistic) -> Noise:
    tasks = columns.shape[1]
    total = estimate(columns, statistic)[1] ** 2
    slopes = statistic(columns.sum(axis=1, keepdims=True))[1].reshape(2, 2)
    within = 0.0
    for side, (top, bottom), slope in zip(sides.sides, ratios, slopes, strict=True):
        influence = side.by_repeat(slope[0] * top + slope[1] * bottom)
        variance = within_variance(side.task_of_repeat, influence)
        within += total if variance is None else variance * len(influence)
    # The rest counts as a real difference between tasks only beyond twice its own sampling error.
    if total - within < 2 * total * math.sqrt(2 / tasks):
        within = total
    return Noise(within=within * tasks * mean_repeats(sides), between=(total - within) * tasks)


def mean_repeats(sides: Pair) -> float:
    """The harmonic mean over the sides, because the one with fewer repeats brings more of the noise."""
    return 2 / sum(len(side.tasks) / len(side.repeat_rows) for side in sides.sides)


def contributions(sides: Pair) -> Floats | None:
    """Each shared task's part in the CPT difference. The parts sum to it."""
    before = sides.baseline.cpt
    if not sides.paired or before is None or sides.candidate.cpt is None:
        return None
    cost_before, passes_before, cost, passes = sides.cpt_columns
    scale = len(sides.candidate.repeat_rows) / len(sides.baseline.repeat_rows)
    parts: Floats = (cost - before * passes - scale * (cost_before - before * passes_before)) / passes.sum()
    return parts


def movers(sides: Pair, most: int) -> list[tuple[int, float | None]]:
    """The shared tasks that moved CPT most, or success where there is no CPT, with their parts in it."""
    if not sides.paired:
        return []
    parts = contributions(sides)
    passed_before, attempts_before, passed, attempts = sides.success_columns
    size = np.abs(passed / attempts - passed_before / attempts_before if parts is None else parts)
    scale = 1 if parts is None else (sides.baseline.cpt or 0) / len(size)
    moved = np.flatnonzero(size > max(1e-9 * scale, np.sort(size)[-most:][0] * (1 - 1e-12)))
    ranked = moved[np.argsort(-size[moved], kind="stable")[:most]]
    return [(int(task), None if parts is None else float(parts[task])) for task in ranked]
