"""Fitting a rule to a baseline: its usual level, and how much evidence of a rise is enough."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from otel_cpt.analysis.arrays import Floats, run_starts
from otel_cpt.analysis.drift.attempts import DAY, HOUR, Attempts
from otel_cpt.analysis.drift.cusum import cusum, tilt
from otel_cpt.analysis.drift.cycle import Cycle, find_cycle, follow
from otel_cpt.analysis.drift.rules import Marks, Rule

MIN_ATTEMPTS = 200
GROWTH = 0.25
"""A baseline is fitted again when this share of it is new."""

_CHART_RISK = np.array([0.8, 0.12, 0.08])
"""Most of the risk buys speed on the smallest rise, which is the slowest to find."""
_LEAST_LIMIT = 7
_LARGEST_STEP = 2.5
"""The most evidence in one attempt, so that no few attempts can raise an alert."""
_CLEAR_OF_ROUTINE = 2.5
_BUSY = 100
"""Attempts an hour above which waiting costs little, and keeps out changes that are real but small."""


@dataclass(frozen=True)
class Tuning:
    min_effect: float = 0.10
    baseline_days: float = 7
    false_alerts: float = 0.02
    """The chance of a false alert of any kind, in one stratum, in 30 days."""

    @property
    def span(self) -> int:
        return round(self.baseline_days * DAY)


@dataclass(frozen=True)
class Chart:
    """Adds `scale` × (numerator − `reference` × denominator) for each attempt, and signals at 1."""

    reference: float
    scale: float


@dataclass(frozen=True)
class Baseline:
    since: int
    until: int
    marks: Marks
    cycle: Cycle
    height: float
    ceiling: float
    rising: tuple[Chart, ...]
    recovering: Chart


def fit(rule: Rule, sample: Attempts, tuning: Tuning) -> Baseline | None:
    """None while there is too little to go on."""
    marks = rule.marks(sample, tuning.min_effect) if len(sample) >= MIN_ATTEMPTS else None
    if marks is None:
        return None
    top, (bottom, *_) = rule.terms(sample, marks)
    size, usual = len(sample), float(bottom.mean())
    level = float(top.mean()) / usual
    references = rule.references(level, tuning.min_effect)
    gaps = (references - level) * usual
    squares, dispersion, cycle = _noise(sample, top, level * bottom)
    bottom = follow(cycle, sample, bottom)
    largest = max(top.max(), marks.cap) if marks.cap else bottom.max()
    tilts = _tilts(top, bottom, references, gaps, largest) / dispersion

    limits = _limits(rule, sample, tuning, drifts=tilts * gaps)
    # The errors of the baseline's level and cycle are common to all attempts until the next fit.
    tilts /= 1 + np.minimum(limits / (tilts * gaps * size), GROWTH)
    if cycle:
        tilts /= 1 + 24 / len(sample.hour_starts)
    climbs = np.maximum(limits / tilts, _CLEAR_OF_ROUTINE * _daily_climb(sample, top, bottom, references))

    error = (dispersion * squares) ** 0.5 / size / usual
    height, ceiling = rule.bounds(sample, tuning.min_effect, level, error)
    recovered = level + max(0.75 * (references[0] - level), 1.5 * error)
    return Baseline(
        since=int(sample.start[0]),
        until=int(sample.start[-1]) + 1,
        marks=marks,
        cycle=cycle,
        height=float(height),
        ceiling=float(ceiling),
        rising=tuple(map(Chart, references.tolist(), (1 / climbs).tolist())),
        recovering=Chart(float(recovered), float(-1 / climbs[0])),
    )


def _limits(rule: Rule, sample: Attempts, tuning: Tuning, drifts: Floats) -> Floats:
    """The log-likelihood ratio at which each chart signals.

    A chart that drifts down by d an attempt reaches h about once in exp(h) / d attempts.
    """
    hourly = len(sample) * HOUR / max(sample.start[-1] - sample.start[0], DAY)
    risks = tuning.false_alerts * rule.risk * _CHART_RISK
    limits: Floats = np.maximum(np.log(30 * 24 * hourly * drifts / risks), _LEAST_LIMIT)
    return limits + 4 * math.log(max(hourly / _BUSY, 1))


def _tilts(top: Floats, bottom: Floats, references: Floats, gaps: Floats, largest: float) -> Floats:
    moments = []
    for reference, gap in zip(references, gaps, strict=True):
        centred = top - reference * bottom + gap
        # A baseline that has never seen a failure does not prove that there are none: allow for one more.
        moments.append([_sum_of(*[centred] * power) + largest**power for power in (2, 3)])
    variance, third = np.transpose(moments) / len(top)
    return np.minimum(tilt(gaps, variance, third), _LARGEST_STEP / largest)


def _noise(sample: Attempts, top: Floats, expected: Floats) -> tuple[float, float, Cycle]:
    """The sum of squared residuals, their dispersion, and the daily cycle in them."""
    residuals = top - expected
    squares = _sum_of(residuals, residuals)
    # Rounding errors in costs that never vary would look like perfectly dependent noise.
    if squares <= 1e-18 * _sum_of(expected, expected):
        return 0, 1, ()
    dispersion = _dispersion(sample, residuals, squares)
    return squares, dispersion, find_cycle(sample, expected, residuals, dispersion * squares / len(sample))


def _dispersion(sample: Attempts, residuals: Floats, squares: float) -> float:
    """How much more sums vary than they would if attempts were independent."""
    tasks = np.bincount(sample.task - sample.task.min(), residuals)
    # Differences of successive hours are blind to a trend or a step, which must not pass for noise.
    hours = sample.hour_starts
    counts = np.diff(hours, append=len(sample))
    steps = np.diff(np.add.reduceat(residuals, hours) / counts) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    by_hour = float(steps.mean()) * len(sample) / squares if len(steps) else 1
    clear = by_hour > 1 + 3 * math.sqrt(3 / len(hours))
    return max(1, _sum_of(tasks, tasks) / squares, by_hour if clear else 1)


def _daily_climb(sample: Attempts, top: Floats, bottom: Floats, references: Floats) -> Floats:
    """How far each chart climbs on an ordinary day, from whatever the cycle does not describe."""
    hours = sample.hour_starts
    days = np.flatnonzero(run_starts(sample.start[hours] // DAY))
    hourly = np.add.reduceat(top, hours) - references[:, None] * np.add.reduceat(bottom, hours)
    climbs = np.sort(np.maximum.reduceat(cusum(hourly), days, axis=1), axis=1)
    return climbs[:, (len(days) - 1) // 2]


def _sum_of(*factors: NDArray[Any]) -> float:
    """Of their products, with no array in between."""
    return float(np.einsum(",".join("i" * len(factors)), *factors))
