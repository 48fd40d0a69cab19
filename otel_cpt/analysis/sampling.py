"""Seeded samples and run orders.

Items are ranked by a hash of their id and the seed. A draw so depends neither on the order of the
items nor on NumPy's version, and a larger one from a stratum contains every smaller one.
"""

import numpy as np

from otel_cpt.analysis.arrays import Ints
from otel_cpt.arrays import Groups, Hashes, mix, offsets_of


def lots(ids: Hashes, *seeds: int) -> Hashes:
    return mix(ids, *(np.full(len(ids), seed % 2**64, np.uint64) for seed in seeds))


def draw(ids: Hashes, strata: Groups, sizes: Ints, seed: int) -> Ints:
    """The rows of a simple random sample of each stratum, in random order."""
    lot = lots(ids, seed)
    chosen = np.flatnonzero(_ranks(lot, strata) < sizes[strata.of])
    return chosen[np.argsort(mix(lot[chosen]))]


def proportional(strata: Groups, pools: Groups, size: int, seed: int) -> Ints:
    """For each stratum, its share of `size` items from the pool that it lies in, by largest remainder."""
    counts, pool = strata.sizes(), pools.of[strata.first]
    available = pools.sizes()[pool]
    wanted = np.minimum(available, size)
    shares, remainders = np.divmod(counts * wanted, available)
    within = Groups(pool)
    spare = wanted - within.sum(shares)[within.of]
    tie = np.argsort(np.argsort(lots(strata.keys, seed)))
    return np.asarray(shares + (_ranks(-(remainders * strata.count + tie), within) < spare))


def paired_order(ids: Hashes, configs: int, repeats: int, seed: int) -> tuple[Ints, Ints, Ints]:
    """The task, config and repeat of each run.

    Every repeat shuffles the tasks afresh. A task's configs run back to back, so that they meet the
    same load, and take turns to go first, so that none gains from a cache that another warmed.
    """
    tasks = np.concatenate([np.argsort(lots(ids, seed, repeat)) for repeat in range(repeats)])
    repeat = np.repeat(np.arange(repeats), len(ids))
    first = np.argsort(np.argsort(lots(ids, seed, repeats)))[tasks] + repeat
    config = (first[:, None] + np.arange(configs)) % configs
    return np.repeat(tasks, configs), config.ravel(), np.repeat(repeat, configs)


def _ranks(values: Hashes | Ints, groups: Groups) -> Ints:
    """Each row's place in its group, by rising value."""
    order = np.lexsort((values, groups.of))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - offsets_of(groups.sizes())[groups.of[order]]
    return ranks
