"""Cost per completed task: capped spend over accepted work, with its quality and time forms."""

from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.arrays import mean, ratio
from otel_cpt.analysis.cpt import cpt
from otel_cpt.analysis.sample import Sample

LEVELS = (1, 2, 3)


@dataclass(frozen=True)
class Completed:
    level: int
    accepted: int
    acceptance_rate: float
    actual_cost: float
    capped_cost: float
    cpct: float | None
    qcpct: float | None
    quality_coverage: float | None
    """The share of accepted attempts that have a quality. Their mean stands in for the others."""
    tcpct: float | None


def completed(sample: Sample, cap: float | None = None, hourly_value: float | None = None) -> list[Completed]:
    """At level 1, and at each higher level once any attempt records a level.

    Needs `acceptance_level`, `quality` and `elapsed_s`. A pass with no level has reached level 1.
    """
    weight = sample.weight * sample.costed
    capped = sample.cost if cap is None else np.minimum(sample.cost, cap)
    actual_cost, capped_cost = float((sample.cost * weight).sum()), float((capped * weight).sum())
    known_cost = float((capped * sample.outcome_weight).sum())
    elapsed = None if hourly_value is None else mean(sample.more["elapsed_s"], weight)
    time_cost = (
        None if hourly_value is None or elapsed is None else hourly_value * elapsed / 3600 * weight.sum()
    )
    reached, quality = sample.more["acceptance_level"], sample.more["quality"]

    def at(level: int) -> Completed:
        accepted = sample.passed if level == 1 else sample.passed & (reached >= level)
        costed, everyone = accepted * weight, float((accepted * sample.outcome_weight).sum())
        cpct = cpt(capped_cost, float(costed.sum()), known_cost, everyone)
        return Completed(
            level=level,
            accepted=int(accepted.sum()),
            acceptance_rate=everyone / float(sample.outcome_weight.sum()),
            actual_cost=actual_cost,
            capped_cost=capped_cost,
            cpct=cpct,
            qcpct=None if cpct is None else ratio(cpct, mean(quality, costed) or 0),
            quality_coverage=ratio(costed[~np.isnan(quality)].sum(), costed.sum()),
            tcpct=None if cpct is None or time_cost is None else float(cpct + time_cost / costed.sum()),
        )

    return [at(level) for level in (LEVELS[:1] if np.isnan(reached).all() else LEVELS)]
