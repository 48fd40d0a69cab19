"""Array types, and the few operations on them that every estimator needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Interval = tuple[float, float]


def ratio(numerator: float, denominator: float) -> float | None:
    """The quotient, which is undefined rather than infinite when the denominator is zero."""
    return float(numerator / denominator) if denominator > 0 else None


def mean(values: NDArray[Any], weights: Floats) -> float | None:
    """The weighted mean of the values that are known (not NaN)."""
    if not (known := ~np.isnan(values)).all():
        values, weights = values[known], weights[known]
    return ratio((values * weights).sum(), weights.sum())


def run_starts(*keys: NDArray[Any]) -> Bools:
    """True on the first row, and wherever any key differs from the row before."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def quantiles(values: Floats, shares: Sequence[float], weights: Floats | None = None) -> list[float]:
    """Linearly interpolated quantiles of at least one value. A weight of 3 stands for three copies."""
    if weights is None or (weights == 1).all():
        ordered = np.sort(values)
        ends = np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered, ends = values[order], np.cumsum(weights[order])
    rank = np.multiply(shares, max(ends[-1] - 1, 0))
    below = np.floor(rank)
    low, high = (
        ordered[np.minimum(np.searchsorted(ends, at, "right"), len(ends) - 1)] for at in (below, below + 1)
    )
    return [float(value) for value in low + (rank - below) * (high - low)]


def quantile(values: Floats, share: float, weights: Floats | None = None) -> float | None:
    return quantiles(values, [share], weights)[0] if len(values) else None
