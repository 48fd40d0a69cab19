"""What changed in an episode: the figures before and since, their split, and attempts to look at."""

from dataclasses import dataclass, replace

import numpy as np

from otel_cpt.analysis.arrays import Floats, ratio
from otel_cpt.analysis.drift.attempts import DAY, Attempts
from otel_cpt.analysis.drift.rules import RULES
from otel_cpt.analysis.drift.split import Usage, split
from otel_cpt.analysis.drift.track import Context
from otel_cpt.analysis.drift.watch import Episode

_COUNTS_PASSES = ("cpt", "cpt_p90", "success_rate")
_SPLIT = (*_COUNTS_PASSES, "attempt_cost_p90", "runaway")
_EXAMPLES = 3
_LONGEST = 4
"""An episode is measured over this many baseline lengths at most."""


@dataclass(frozen=True)
class Change:
    before: Attempts
    after: Attempts
    baseline: float | None
    value: float | None
    assumes_verdicts: bool
    omits_runaways: bool
    usage: tuple[Usage, Usage]
    parts: dict[str, float]
    largest_part: str | None
    extra_per_day: float | None
    examples: tuple[str, ...]


def measure(episode: Episode, until: int, context: Context) -> Change | None:
    """None if the attempts of either side are no longer stored."""
    kind, track = episode.kind, context.tracks[episode.config]
    rule = RULES[kind]
    before = track.attempts(episode.baseline.since, episode.baseline.until, context)
    if watch := track.watches.get(kind):
        before = watch.ordinary(before)
    since = max(episode.onset, until - _LONGEST * context.tuning.span)
    after = track.attempts(since, until, context)
    if not len(before) or not len(after):
        return None
    # Traffic follows the clock, so a few hours say little about a day.
    days = after if until - since >= DAY else track.attempts(until - DAY, until, context)
    daily = days.outcome_weight.sum() * DAY / max(until - since, DAY)
    completed = _with_overdue_verdicts(before, after) if kind in _COUNTS_PASSES else None
    tamed = _without_runaways(before) if kind in _SPLIT else None
    before, after = tamed or before, completed or after
    old, new = before.details.usage(before), after.details.usage(after)
    parts = split(old, new) if kind in _SPLIT and old.passes and new.passes else {}
    baseline, value = rule.figure(before), rule.figure(after)
    extra = _extra_per_attempt(kind, old, new, baseline, value)
    return Change(
        before,
        after,
        baseline,
        value,
        completed is not None,
        tamed is not None,
        (old, new),
        parts,
        _largest(kind, parts, new),
        None if extra is None else float(extra * daily),
        after.details.traces(after[np.argsort(-_telling(kind, parts, after), kind="stable")[:_EXAMPLES]]),
    )


def _with_overdue_verdicts(before: Attempts, after: Attempts) -> Attempts | None:
    """If more verdicts are missing than usual, the excess passing at the usual rate, evenly spread."""
    usual, missing = before.unverified.mean(), after.unverified.mean()
    if missing <= usual + 3 * np.sqrt(usual * (1 - usual) / len(after)) + 0.01:
        return None
    rate = before.passed.mean() / (1 - usual) * (missing - usual) / missing
    assumed = np.diff(np.round(np.cumsum(after.unverified) * rate), prepend=0) > 0
    chain_cost = np.where(assumed, after.cost, after.chain_cost)
    return replace(after, passed=after.passed | assumed, chain_cost=chain_cost)


def _without_runaways(before: Attempts) -> Attempts | None:
    """One enormous attempt in the baseline would make any rise look like a fall."""
    wild = before.cost > max(before.cost.sum() / 50, 30 * np.quantile(before.cost, 0.9))
    return before.where(~wild) if 0 < wild.mean() <= 0.005 else None


def _largest(kind: str, parts: dict[str, float], new: Usage) -> str | None:
    if kind == "success_rate" or (kind in _COUNTS_PASSES and new.attempts and not new.passes):
        return "success_rate"
    movers = [part for part in parts if kind in _COUNTS_PASSES or part != "success_rate"]
    return max(movers, key=parts.__getitem__, default=None)


def _extra_per_attempt(
    kind: str, old: Usage, new: Usage, baseline: float | None, value: float | None
) -> float | None:
    if kind == "judge_spend":
        return None if baseline is None or value is None else value - baseline
    if kind not in _SPLIT or not old.attempts:
        return None
    if kind in _COUNTS_PASSES and old.passes:
        # What was spent, less what the same passes used to cost.
        return ratio(new.cost - new.passes * old.cost / old.passes, new.attempts)
    return ratio(new.cost - new.attempts * old.cost / old.attempts, new.attempts)


def _telling(kind: str, parts: dict[str, float], attempts: Attempts) -> Floats:
    """Higher for better examples."""
    if kind == "success_rate" or (kind == "cpt" and parts and max(parts.values()) == parts["success_rate"]):
        return np.where(attempts.passed | attempts.unverified, -1, attempts.cost)
    if kind in ("unpriced", "unverified"):
        return (attempts.unverified if kind == "unverified" else ~attempts.costed).astype(float)
    return {"judge_spend": attempts.judge_cost, "cpt_p90": attempts.chain_cost}.get(kind, attempts.cost)
