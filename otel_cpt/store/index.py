"""Which batches hold a trace or a task, so that new data reads only the history that it touches.

A DuckDB index would halve the speed of ingest and double the disk. This one is a few sorted
arrays of 8 bytes an entry: 36 bits of the key's hash, then 28 bits of the batch. A false match only
costs a look at one more batch.
"""

import numpy as np

from otel_cpt.arrays import Array, Hashes, distinct, offsets_of, rows_of

_BATCH_MASK = np.uint64(2**28 - 1)


class KeyIndex:
    def __init__(self, entries: Hashes) -> None:
        self._runs: list[Hashes] = []
        self._insert(entries)

    def add(self, keys: Hashes, batch: int) -> Hashes:
        """Returns the new entries, to be stored."""
        entries = (keys & ~_BATCH_MASK) | np.uint64(batch)
        entries.sort()
        self._insert(entries.copy())
        return entries

    def find(self, keys: Hashes) -> tuple[Hashes, Array]:
        """Those of the keys that may have been added, and their batches."""
        keys = np.sort(keys)
        known, batches = np.zeros(len(keys), bool), [np.zeros(0, np.uint64)]
        for run in self._runs:
            first = np.searchsorted(run, keys & ~_BATCH_MASK)
            hits = np.flatnonzero((run.take(first, mode="clip") ^ keys) <= _BATCH_MASK)
            offsets = offsets_of(np.searchsorted(run, keys[hits] | _BATCH_MASK, side="right") - first[hits])
            owner = rows_of(offsets)
            batches.append(run[first[hits][owner] + np.arange(len(owner)) - offsets[owner]] & _BATCH_MASK)
            known[hits] = True
        return keys[known], np.sort(distinct(np.concatenate(batches)))

    def _insert(self, entries: Hashes) -> None:
        # Merging runs of like size keeps them few, and sorts each entry only a few times.
        while self._runs and len(self._runs[-1]) <= min(2 * len(entries), 4_000_000):
            entries = np.concatenate([self._runs.pop(), entries])
        if len(entries):
            entries.sort()
            self._runs.append(entries)
