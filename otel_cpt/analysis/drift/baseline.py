"""Fitting a rule to a baseline: its usual level, and how much evidence of a rise is enough."""

from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import Floats, Ints, run_starts
from otel_cpt.analysis.drift.attempts import DAY, HOUR, Attempts
from otel_cpt.analysis.drift.cusum import cusum, tilt
from otel_cpt.analysis.drift.rules import Marks, Rule

MIN_ATTEMPTS = 200
GROWTH = 0.25
"""A baseline is fitted again when this share of it is new."""

_CHART_RISK = np.array([0.8, 0.12, 0.08])
_LEAST_LIMIT = 7
_LARGEST_STEP = 2.5
"""The most evidence in one attempt, so that no few attempts can raise an alert."""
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
    size, usual = len(sample), bottom.mean()
    level = float(top.mean() / usual)
    references = rule.references(level, tuning.min_effect)
    gaps = (references - level) * usual
    # Rounding errors in costs that never vary would look like perfectly dependent noise.
    residuals = np.where(np.isclose(top, level * bottom, rtol=1e-9, atol=0), 0, top - level * bottom)
    hours = np.flatnonzero(run_starts(sample.start // HOUR))
    dispersion = _dispersion(sample, residuals, hours)

    scores = top - references[:, None] * bottom
    largest = max(top.max(), marks.cap) if marks.cap else bottom.max()
    tilts = _tilts(scores, gaps, largest) / dispersion
    since, until = int(sample.start[0]), int(sample.start[-1]) + 1
    hourly = size * HOUR / max(until - since, DAY)
    starts_a_month = 720 * hourly * tilts * gaps
    limits = np.log(starts_a_month / (tuning.false_alerts * rule.risk * _CHART_RISK))
    limits = np.maximum(limits, _LEAST_LIMIT) + 4 * np.log(max(hourly / _BUSY, 1))
    # The baseline's own error is common to all attempts until the next fit.
    tilts /= 1 + np.minimum(limits / (tilts * gaps * size), GROWTH)
    climbs = np.maximum(limits / tilts, 2.5 * _daily_climb(sample, scores, hours))

    error = float(np.sqrt(dispersion * (residuals**2).mean() / size) / usual)
    recovered = level + max(0.75 * (references[0] - level), 1.5 * error)
    return Baseline(
        since,
        until,
        marks,
        *map(float, rule.bounds(sample, tuning.min_effect, level, error)),
        rising=tuple(map(Chart, references.tolist(), (1 / climbs).tolist())),
        recovering=Chart(float(recovered), float(-1 / climbs[0])),
    )


def _tilts(scores: Floats, gaps: Floats, largest: float) -> Floats:
    centred = scores + gaps[:, None]
    squares = centred * centred
    # A baseline that has never seen a failure does not prove that there are none: allow for one more.
    size = scores.shape[1]
    variance = (squares.sum(axis=1) + largest**2) / size
    third = (np.einsum("ij,ij->i", squares, centred) + largest**3) / size
    return np.minimum(tilt(gaps, variance, third), _LARGEST_STEP / largest)


def _dispersion(sample: Attempts, residuals: Floats, hours: Ints) -> float:
    """How much more sums vary than they would if attempts were independent."""
    squares = float((residuals**2).sum())
    if not squares:
        return 1
    by_task = (np.bincount(sample.task - sample.task.min(), residuals) ** 2).sum() / squares
    # Differences of successive hours are blind to a trend or a step, which must not pass for noise.
    counts = np.diff(hours, append=len(sample))
    steps = np.diff(np.add.reduceat(residuals, hours) / counts) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    by_hour = steps.mean() * len(sample) / squares if len(steps) else 1
    clear = by_hour > 1 + 3 * np.sqrt(3 / len(hours))
    return float(max(1, by_task, by_hour if clear else 1))


def _daily_climb(sample: Attempts, scores: Floats, hours: Ints) -> Floats:
    """How far each chart climbs on an ordinary day, which is far where costs follow the clock."""
    days = np.flatnonzero(run_starts(sample.start[hours] // DAY))
    hourly = np.add.reduceat(scores, hours, axis=1)
    climbs = np.sort(np.maximum.reduceat(cusum(hourly), days, axis=1), axis=1)
    return climbs[:, (len(days) - 1) // 2]
