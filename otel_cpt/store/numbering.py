"""Small numbers for the hashes of shapes and profiles. A hash in every row would take 8 bytes there."""

import numpy as np

from otel_cpt.arrays import Array, Hashes, Mask, values_of
from otel_cpt.store.database import Cursor, fetch


class Numbering:
    def __init__(self, cursor: Cursor, table: str, column: str) -> None:
        stored = fetch(cursor, f"SELECT hash, {column} FROM {table} ORDER BY hash")
        self._hashes, self._numbers = map(values_of, stored.columns)

    def __len__(self) -> int:
        return len(self._hashes)

    def assign(self, hashes: Hashes) -> tuple[Array, Mask]:
        """The numbers of these distinct hashes, and which of them are new and so must be stored."""
        new = np.searchsorted(self._hashes, hashes) == np.searchsorted(self._hashes, hashes, side="right")
        if new.any():
            added = np.sort(hashes[new])
            at, first = np.searchsorted(self._hashes, added), self._numbers.max(initial=0) + 1
            self._hashes = np.insert(self._hashes, at, added)
            self._numbers = np.insert(self._numbers, at, first + np.arange(len(added)))
        return self._numbers[np.searchsorted(self._hashes, hashes)], new
