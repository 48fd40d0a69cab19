"""The parent links of many traces. Every walk doubles its stride, so depth costs only its logarithm."""

import numpy as np

from otel_cpt.arrays import Array, Groups, Mask, pick, positions
from otel_cpt.processor.frame import Frame


class Forest:
    def __init__(self, frame: Frame) -> None:
        # `unit` is a hash, so adding it keeps the ids of different traces apart.
        children = np.flatnonzero(frame.parent)
        wanted = Groups(frame.unit[children] + frame.parent[children])
        # Parents are few, so the rows are looked up among them rather than the other way round.
        row_of = np.full(wanted.count + 1, -1)
        row_of[positions(frame.unit + frame.span, wanted.keys)] = np.arange(len(frame))
        self.parent: Array = np.full(len(frame), -1)
        """Each row's parent row, or -1."""
        self.parent[children] = row_of[wanted.of]
        self._rows = np.arange(len(frame))
        self._climbed: tuple[Mask, Array] | None = None
        root = self._climb(self.parent < 0)
        if (circling := self.parent[root] >= 0).any():
            self.parent[root[circling]] = -1
            root = self._climb(self.parent < 0)
        self.root: Array = root
        self.broken: Mask = frame.parent[root] != 0
        """Rows beneath a span that has not arrived, or on a cycle."""

    def nearest(self, marked: Mask) -> Array:
        """The row itself if it is marked, else its nearest marked ancestor, else -1."""
        if not marked.any():
            return np.full(len(marked), -1)
        reached = self._climb(marked | (self.parent < 0))
        return np.where(marked.take(reached), reached, -1)

    def nearest_above(self, marked: Mask) -> Array:
        return pick(self.nearest(marked), self.parent, -1)

    def inherit(self, codes: Array) -> Array:
        """Each row's code, else its nearest ancestor's."""
        if not codes.any() or codes.all():
            return codes
        inherited: Array = codes.take(self._climb((codes != 0) | (self.parent < 0)))
        return inherited

    def count_above(self, marked: Mask) -> Array:
        """How many of each row's ancestors are marked."""
        link = self.nearest_above(marked)
        count = (link >= 0).astype(np.int32)
        while len(rows := np.flatnonzero(link >= 0)):
            count[rows] += count[link[rows]]
            link[rows] = link[link[rows]]
        return count

    def _climb(self, stop: Mask) -> Array:
        """The first row at or above each one where `stop` holds. On a cycle, some row of the cycle."""
        # Labels mostly stand on the same spans, so the last answer often serves again.
        if self._climbed and np.array_equal(stop, self._climbed[0]):
            return self._climbed[1]
        link = np.where(stop, self._rows, self.parent)
        for _ in range(len(link).bit_length()):
            further = link.take(link)
            if np.array_equal(further, link):
                break
            link = further
        self._climbed = stop, link
        return link
