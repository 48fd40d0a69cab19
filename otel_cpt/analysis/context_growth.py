"""What a conversation's growth costs, from nothing but the token counts of its calls.

Each call sends the previous call's input again, then that call's output, then whatever is new:
mostly a tool's result. So growth beyond the previous output is the size of that result, and every
later call reads it once more, until the context shrinks.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

SHORTEST_CACHED_PREFIX = 1024
"""Providers cache nothing shorter."""


@dataclass(frozen=True)
class Calls:
    """Model calls, sorted by conversation and then by start. An unknown cost is NaN."""

    conversation: NDArray[np.uint64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    processed: Numbers
    output: Numbers
    cache_read: Numbers
    cache_read_usd: Numbers
    input_usd: Numbers


@dataclass(frozen=True)
class Growth:
    """Row for row with the calls."""

    continues: NDArray[np.bool_]
    """Whether the call carries on from the one before it."""
    added: Numbers
    """Tokens that are new in this call and were not the previous call's output."""
    rereads: Numbers
    """How many later calls read them again."""
    cost: Numbers
    """What reading them cost, in this call and the later ones."""
    uncached: Numbers
    """Tokens that this call sent again and the cache did not serve."""


def context_growth(calls: Calls) -> Growth:
    before = np.roll(calls.processed, 1)
    continues = (
        (calls.conversation == np.roll(calls.conversation, 1))
        & (calls.start >= np.roll(calls.end, 1))
        & (calls.processed >= before)
    )
    continues[:1] = False
    prefix = np.where(continues, before, 0.0)
    added = np.where(continues, np.maximum(calls.processed - prefix - np.roll(calls.output, 1), 0), 0.0)

    # The cache serves a prefix, so cheap reads go to the old tokens first.
    cached = np.minimum(calls.cache_read, prefix)
    full_rate = _per(calls.input_usd - calls.cache_read_usd, calls.processed - calls.cache_read)
    prefix_usd = cached * _per(calls.cache_read_usd, calls.cache_read) + (prefix - cached) * full_rate
    first_rate = _per(calls.input_usd - prefix_usd, calls.processed - prefix)
    reread_rate = _per(prefix_usd, prefix)

    last = np.flatnonzero(np.append(~continues[1:], True))[np.cumsum(~continues) - 1]
    later_rates = _sum_after(np.nan_to_num(reread_rate), last)
    later_rates[_sum_after(np.isnan(reread_rate).astype(float), last) > 0] = np.nan
    return Growth(
        continues=continues,
        added=added,
        rereads=(last - np.arange(len(last))).astype(float),
        cost=added * (first_rate + later_rates),
        uncached=np.where(prefix >= SHORTEST_CACHED_PREFIX, prefix - cached, 0.0),
    )


def _per(amount: Numbers, count: Numbers) -> Numbers:
    rate: Numbers = np.divide(amount, count, out=np.zeros(len(count)), where=count > 0)
    return rate


def _sum_after(values: Numbers, last: NDArray[np.intp]) -> Numbers:
    """For each row, the sum of the rows after it, up to row `last`."""
    running = np.cumsum(values)
    sums: Numbers = running[last] - running
    return sums
