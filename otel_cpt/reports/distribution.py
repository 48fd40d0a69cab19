"""How the costs of attempts are spread: a histogram on a logarithmic scale, by outcome."""

import math

import numpy as np

from otel_cpt.analysis.arrays import Floats, quantile
from otel_cpt.arrays import values_of
from otel_cpt.reports.groups import Document
from otel_cpt.store import Selection
from otel_cpt.store.samples import read_sample
from otel_cpt.store.views import Views

MAX_BINS = 40
_STEPS = ((1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8), (1, 1.6, 2.5, 4, 6.4), (1, 2, 5), (1,))
"""Round numbers that divide a power of ten about evenly, from fine to coarse."""


def distribution(views: Views, selection: Selection) -> Document:
    """Of the costed attempts. Counts are as recorded; the percentiles are weighted for sampling."""
    table = read_sample(views, (), (), selection)
    costed = values_of(table["costed"])
    cost, weight, passed, graded = (
        values_of(table[name])[costed] for name in ("cost", "weight", "passed", "graded")
    )
    edges = _edges(cost)
    index = np.searchsorted(edges, cost, "right") - 1
    outcomes = {"passed": passed, "failed": graded & ~passed, "unverified": ~graded}
    counts = {name: np.bincount(index[own], minlength=len(edges)) for name, own in outcomes.items()}
    return {
        "attempts": table.num_rows,
        "uncosted": table.num_rows - len(cost),
        "median": quantile(cost, 0.5, weight),
        "p90": quantile(cost, 0.9, weight),
        "p99": quantile(cost, 0.99, weight),
        "bins": [
            {"min_cost": edges[at], "max_cost": edges[at + 1]}
            | {name: int(count[at]) for name, count in counts.items()}
            for at in range(len(edges) - 1)
        ],
    }


def _edges(cost: Floats) -> list[float]:
    """From the last round number at or below the least cost, to the first above the greatest."""
    if not len(cost):
        return []
    paid = cost[cost > 0]
    if not len(paid):
        return [0.0, 0.01]
    least, most = float(paid.min()), float(paid.max())
    powers = range(math.floor(math.log10(least)) - 1, math.floor(math.log10(most)) + 2)
    for steps in _STEPS:
        ladder = [float(f"{step}e{power}") for power in powers for step in steps]
        first, last = np.searchsorted(ladder, [least, most], "right")
        if last - first < MAX_BINS:
            break
    return [0.0] * (len(paid) < len(cost)) + ladder[first - 1 : last + 1]
