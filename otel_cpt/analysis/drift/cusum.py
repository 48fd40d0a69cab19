"""Page's cumulative sum, and the scale that makes it a log-likelihood ratio.

If scores x drift downwards and θ solves E[exp(θx)] = 1, the chance that the sum of θx ever climbs by h
is at most exp(−h), however often one looks (Ville's inequality).
"""

import numpy as np

from otel_cpt.analysis.arrays import Floats


def cusum(scores: Floats, start: Floats | float = 0) -> Floats:
    """Along the last axis: the running sum, put back to zero whenever it would fall below."""
    path = np.cumsum(scores, axis=-1) + np.expand_dims(start, -1)
    climb: Floats = path - np.minimum(np.minimum.accumulate(path, axis=-1), 0)
    return climb


def tilt(gap: Floats, variance: Floats, third: Floats) -> Floats:
    """θ for scores of mean −gap, from their central moments. A left skew is ignored, which is safe."""
    half = variance / 2
    root: Floats = 2 * gap / (half + np.sqrt(half**2 + 2 / 3 * np.maximum(third, 0) * gap))
    return root
