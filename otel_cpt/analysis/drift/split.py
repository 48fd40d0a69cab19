"""Splitting a change in CPT into parts that sum to it.

CPT = attempts per pass × (calls per attempt × Σ tokens per call × rate + other costs per attempt).
Each part is the Shapley value of one factor: its effect averaged over every order in which the
factors could have changed, so that no factor is favoured by coming last.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from otel_cpt.analysis.arrays import Floats

PARTS = (
    "success_rate",
    "calls_per_attempt",
    "input_tokens",
    "cache_hits",
    "reasoning_tokens",
    "output_tokens",
    "model_mix",
    "other_costs",
)


@dataclass(frozen=True)
class Usage:
    """Weighted sums over costed attempts."""

    attempts: float
    passes: float
    cost: float
    calls: float
    tokens: Floats
    """Fresh input, cache read, cache write, reasoning and visible output."""
    token_costs: Floats


def factors(usage: Usage, other: Usage) -> dict[str, Floats]:
    """What a side lacks, such as a rate for tokens that it never used, is taken from the other."""
    per_call = usage if usage.calls else other
    inputs = (usage if usage.tokens[:3].any() else other).tokens[:3]
    rated = usage.tokens > 0
    paid, tokens = (
        np.where(rated, usage.token_costs, other.token_costs),
        np.where(rated, usage.tokens, other.tokens),
    )
    sizes = per_call.tokens / (per_call.calls or 1)
    rest = (usage.cost - usage.token_costs.sum()) / (
        usage.calls if _all_calls(usage, other) else usage.attempts
    )
    values = (
        usage.passes / usage.attempts,
        usage.calls / usage.attempts,
        sizes[:3].sum(),
        inputs / (inputs.sum() or 1),
        sizes[3],
        sizes[4],
        paid / np.maximum(tokens, 1e-300),
        rest,
    )
    return {part: np.atleast_1d(np.asarray(value)) for part, value in zip(PARTS, values, strict=True)}


def split(before: Usage, after: Usage) -> dict[str, float]:
    """Dollars per solved task. Both sides need a pass."""
    old, new = factors(before, after), factors(after, before)
    subsets = np.arange(2 ** len(PARTS))
    changed = (subsets[:, None] >> np.arange(len(PARTS)) & 1).astype(bool)
    success, calls, inputs, mix, reasoning, output, rates, rest = (
        np.where(changed[:, [index]], new[part], old[part]) for index, part in enumerate(PARTS)
    )
    per_call = (np.hstack([inputs * mix, reasoning, output]) * rates).sum(axis=1, keepdims=True)
    cpt = ((calls * per_call + rest * (calls if _all_calls(before, after) else 1)) / success)[:, 0]
    orders = np.array([len(PARTS) * comb(len(PARTS) - 1, size) for size in range(len(PARTS))])
    parts = {}
    for index, part in enumerate(PARTS):
        without = subsets[~changed[:, index]]
        gains = cpt[without | 1 << index] - cpt[without]
        parts[part] = float((gains / orders[changed[without].sum(axis=1)]).sum())
    return parts


def _all_calls(one: Usage, other: Usage) -> bool:
    """Whether the costs are those of calls whose tokens are unknown, and so grow with the calls."""
    return all(side.calls > 0 and not side.token_costs.any() for side in (one, other))
