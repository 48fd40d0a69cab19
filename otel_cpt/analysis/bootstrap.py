"""95% intervals for smooth functions of per-task sums, by resampling whole tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from otel_cpt.analysis.arrays import Floats, Interval, quantiles
from otel_cpt.analysis.distributions import Z95, student
from otel_cpt.analysis.ranges import require

Statistic = Callable[[Floats], tuple[Floats, Floats]]
"""Maps sums, shaped (columns, resamples), to the statistic and its gradient in those sums."""

Kind = Literal["studentised", "symmetric", "percentile"]
"""`symmetric` is studentised, for differences, whose skew is mostly noise. `percentile` suits counts."""

BLOCKS = 256
"""Beyond this many tasks, they are dealt into this many random blocks and those are resampled.

Resampling only supplies the shape of the studentised statistic, which blocking preserves; the
standard error always comes from the single tasks. So the cost no longer grows with their number.
"""

_AT_ONCE = 250
"""Resamples counted in one step: few enough to stay in the processor's cache."""

_SMALLEST_ERROR = 0.25
"""A resample of identical tasks has no spread. It is given this share of the sample's."""


@dataclass(frozen=True)
class Resampling:
    """With no resamples, intervals come from the delta method, which is instant."""

    resamples: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        require("the number of resamples", self.resamples or None, 200, 100_000)
        require("the seed", self.seed, 0, 2**64)

    @property
    def method(self) -> str:
        if not self.resamples:
            return "delta method over tasks"
        return f"studentised bootstrap of tasks (at most {BLOCKS} random blocks)"


DEFAULT_RESAMPLING = Resampling()


def estimate(columns: Floats, statistic: Statistic) -> tuple[float, float]:
    """The statistic and its standard error, from columns that have one entry per task."""
    value, gradient = statistic(columns.sum(axis=1, keepdims=True))
    influence = (gradient * columns).sum(axis=0)
    return float(value[0]), float(np.sqrt(influence.var(ddof=1) * len(influence)))


def interval(
    columns: Floats, statistic: Statistic, resampling: Resampling, kind: Kind = "studentised"
) -> Interval:
    value, error = estimate(columns, statistic)
    if error <= 1e-12 * max(abs(value), 1):
        return value, value
    reach = student(0.975, columns.shape[1] - 1)
    if not resampling.resamples:
        return value - reach * error, value + reach * error
    pivots = _pivots(_in_blocks(columns, resampling.seed), statistic, resampling, kind != "percentile")
    if kind == "symmetric":
        (reach,) = quantiles(np.abs(pivots), [0.95])
        return value - reach * error, value + reach * error
    low, high = quantiles(pivots, [0.025, 0.975])
    if kind == "percentile":
        # Plain percentiles run narrow on few tasks, by the factor that Student's t corrects.
        return value + low * error * reach / Z95, value + high * error * reach / Z95
    return value - high * error, value - low * error


def _pivots(columns: Floats, statistic: Statistic, resampling: Resampling, studentise: bool) -> Floats:
    """(resampled − observed) / the standard error: the resample's own, or else the sample's."""
    width, size = columns.shape
    value, error = estimate(columns, statistic)
    centre = columns.mean(axis=1, keepdims=True)
    centred = columns - centre
    first, second = np.triu_indices(width if studentise else 0)
    moments = np.vstack([centred, centred[first] * centred[second]]) @ _counts(size, resampling)
    shift, products = moments[:width], moments[width:]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        sums = shift + centre * size
        values, gradient = statistic(np.where(sums > 1e-9 * centre * size, sums, 0))
        covariances = products - shift[first] * shift[second] / size
        twice = np.where(first == second, 1.0, 2.0)
        variance = twice @ (gradient[first] * gradient[second] * covariances) * size / (size - 1)
        own = np.sqrt(np.maximum(variance, (_SMALLEST_ERROR * error) ** 2)) if studentise else error
        pivots: Floats = (values - value) / own
    # A resample with no pass, or with no cost, counts as the most extreme of the others on its side.
    defined = pivots[np.isfinite(pivots)]
    extremes = np.where(values < value, defined.min(initial=0), defined.max(initial=0))
    return np.where(np.isfinite(pivots), pivots, extremes)


def _in_blocks(columns: Floats, seed: int) -> Floats:
    size = columns.shape[1]
    if size <= BLOCKS:
        return columns
    # Drawn independently: blocks of equal size would need a shuffle, which is ten times slower.
    block = np.append(np.arange(BLOCKS), np.random.default_rng(seed).integers(BLOCKS, size=size - BLOCKS))
    centre = columns.mean(axis=1, keepdims=True)
    # Centring keeps the unequal sizes of the blocks from adding variance.
    sums = np.stack([np.bincount(block, column, BLOCKS) for column in columns - centre])
    blocks: Floats = sums + centre * size / BLOCKS
    return blocks


@lru_cache(maxsize=2)
def _counts(size: int, resampling: Resampling) -> Floats:
    """How often each of `size` units is drawn in each resample."""
    resamples = resampling.resamples
    drawn = np.random.default_rng(resampling.seed).integers(size, size=(resamples, size), dtype=np.uint8)
    counts = np.empty((resamples, size))
    offsets = np.arange(_AT_ONCE)[:, None] * size
    for first in range(0, resamples, _AT_ONCE):
        some = drawn[first : first + _AT_ONCE]
        cells = np.bincount((some + offsets[: len(some)]).ravel(), minlength=some.size)
        counts[first : first + _AT_ONCE] = cells.reshape(some.shape)
    return counts.T
