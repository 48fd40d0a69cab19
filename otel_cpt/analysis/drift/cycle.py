"""A ratio that follows the clock, as where the day's tasks are harder than the night's."""

import numpy as np

from otel_cpt.analysis.arrays import Floats, Ints
from otel_cpt.analysis.drift.attempts import HOUR, Attempts

Cycle = tuple[float, ...]
"""For each hour of the UTC day, the ratio as a multiple of its average. Empty when it is flat."""

_ANGLES = np.arange(24) * 2 * np.pi / 24
_WAVES = np.transpose([np.ones(24), *(wave(n * _ANGLES) for n in (1, 2) for wave in (np.sin, np.cos))])
_CLEAR = 18
"""χ² with four degrees of freedom exceeds this once in 800 times."""


def find_cycle(sample: Attempts, expected: Floats, residuals: Floats, variance: float) -> Cycle:
    """From each attempt's expected numerator at the average ratio, and its departure from that."""
    hours = sample.hour_starts
    clock = _clock(sample.start[hours])
    usual, extra = (
        np.bincount(clock, np.add.reduceat(values, hours), 24) for values in (expected, residuals)
    )
    seen = usual > 0
    root = np.sqrt(usual[seen])
    waves = _WAVES[seen] @ np.linalg.lstsq(_WAVES[seen] * root[:, None], extra[seen] / root)[0]
    if (waves * extra[seen]).sum() * usual.sum() <= _CLEAR * variance * len(sample):
        return ()
    cycle = np.ones(24)
    cycle[seen] = np.maximum(1 + waves, 0.25)
    return tuple((cycle * usual.sum() / (cycle * usual).sum()).tolist())


def follow(cycle: Cycle, attempts: Attempts, denominators: Floats) -> Floats:
    """The denominators, scaled so that the ratio is flat through the day."""
    return denominators * np.array(cycle)[_clock(attempts.start)] if cycle else denominators


def _clock(times: Ints) -> Ints:
    return times // HOUR % 24
