"""Passes that were wrong: the leak rate, the raters' agreement, and what cleaning up costs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from otel_cpt.analysis.arrays import Interval, ratio
from otel_cpt.analysis.success import wilson

MIN_KAPPA = 0.6


@dataclass(frozen=True)
class Leak:
    """A leak rate. One that the user states has no audit behind it: `audited` is 0."""

    rate: float
    ci: Interval | None = None
    audited: int = 0
    rejected: int = 0
    raters: int = 0
    kappa: float | None = None
    trusted: bool = False


def cohens_kappa(first: Sequence[bool], second: Sequence[bool]) -> float | None:
    """Agreement beyond chance. Undefined when both raters gave one and the same answer throughout."""
    size, yes_first, yes_second = len(first), sum(first), sum(second)
    agreed = sum(one == other for one, other in zip(first, second, strict=True))
    chance = yes_first * yes_second + (size - yes_first) * (size - yes_second)
    return ratio(agreed * size - chance, size**2 - chance)


def leak_rate(ratings: Iterable[tuple[Hashable, str, bool]]) -> Leak | None:
    """From (pass, rater, accepted). A pass is rejected when at least half of its raters reject it.

    With more than two raters, κ is the mean over the pairs that rated passes in common.
    """
    by_pass: dict[Hashable, dict[str, bool]] = defaultdict(dict)
    for item, rater, accepted in ratings:
        by_pass[item][rater] = accepted
    if not by_pass:
        return None
    rejected = sum(2 * sum(votes.values()) <= len(votes) for votes in by_pass.values())
    rate = rejected / len(by_pass)
    kappa = _mean_kappa(by_pass.values())
    return Leak(
        rate=rate,
        ci=wilson(rate, len(by_pass)),
        audited=len(by_pass),
        rejected=rejected,
        raters=len({rater for votes in by_pass.values() for rater in votes}),
        kappa=kappa,
        trusted=kappa is not None and kappa >= MIN_KAPPA,
    )


def _mean_kappa(passes: Iterable[dict[str, bool]]) -> float | None:
    pairs: dict[tuple[str, str], list[tuple[bool, bool]]] = defaultdict(list)
    for votes in passes:
        for one, other in combinations(sorted(votes), 2):
            pairs[one, other].append((votes[one], votes[other]))
    kappas = [cohens_kappa(*zip(*answers, strict=True)) for answers in pairs.values()]
    defined = [kappa for kappa in kappas if kappa is not None]
    return fmean(defined) if defined else None


def risk_adjusted_cpt(cpt: float | None, leak: Leak | None, cleanup_cost: float | None) -> float | None:
    return None if cpt is None or leak is None or cleanup_cost is None else cpt + leak.rate * cleanup_cost


def break_even(cpt_a: float, leak_a: float, cpt_b: float, leak_b: float) -> float | None:
    """The cleanup cost at which A and B cost the same. Negative: one of them wins at any cost."""
    return None if leak_a == leak_b else (cpt_b - cpt_a) / (leak_a - leak_b)


@dataclass(frozen=True)
class Value:
    """What a solved task is worth, set against its risk-adjusted CPT where there is one."""

    per_task: float
    net: float
    ratio: float | None
    risk_adjusted: bool


def value_of(per_task: float, cpt: float, risk_adjusted: float | None) -> Value:
    cost = cpt if risk_adjusted is None else risk_adjusted
    return Value(per_task, per_task - cost, ratio(per_task, cost), risk_adjusted is not None)
