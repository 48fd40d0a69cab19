"""One billed request, recorded by several libraries, is one call."""

import itertools
from collections.abc import Iterator

import numpy as np

from otel_cpt.arrays import Array, Groups, Mask, mix
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.tokens import Usage

# Two records of one request start close together, so a record is tried against this many neighbours.
_NEIGHBOURS = 32


def same_request(frame: Frame, usage: Usage, enclosing_tool: Array) -> Array:
    """For each record of a call, a key that it shares with the other records of that request."""
    response = frame.text("response_id")
    by_id = Groups(frame.unit + np.where(response != 0, mix(response), frame.span))
    recorder, spans = frame.text("recorder"), frame.is_span
    if not spans.any() or recorder[spans].min() == recorder[spans].max():
        return by_id.of
    pairing = _Pairing(frame, by_id, recorder)
    known, failed = usage.known, frame.each("failed", bool)
    pairing.join(spans & known, mix(frame.unit, usage.processed_input), np.ones(len(frame), bool))
    # A library that loses the usage of a stream still records the request that the other one measured.
    lost = ~by_id.any(known)[by_id.of]
    if (lost & spans).any():
        pairing.join(spans, mix(frame.unit, enclosing_tool, failed), lost)
    return pairing.requests()


class _Pairing:
    """Joins records one to one, tightest first, so that no request has two records by one library."""

    def __init__(self, frame: Frame, by_id: Groups, recorder: Array) -> None:
        self._frame, self._by_id, self._recorder = frame, by_id, recorder
        self._leader: dict[int, int] = {}
        self._recorders: dict[int, set[int]] = {}
        self._measured: set[int] = set()

    def join(self, eligible: Mask, bucket: Array, needed: Mask) -> None:
        """Pair eligible records of one bucket whose times nest, and of which at least one is `needed`."""
        frame, request = self._frame, self._by_id.of
        rows = np.flatnonzero(eligible)
        buckets = Groups(bucket[rows])
        mixed = buckets.min(self._recorder[rows]) != buckets.max(self._recorder[rows])
        mixed &= (buckets.min(request[rows]) != buckets.max(request[rows])) & buckets.any(needed[rows])
        rows = rows[mixed[buckets.of]]
        if not len(rows):
            return
        rows = rows[np.lexsort((frame.span[rows], frame.start[rows], bucket[rows]))]
        left, right = (np.concatenate(side) for side in zip(*self._nested(rows, bucket, needed), strict=True))
        slack = np.abs(frame.start[left] - frame.start[right]) + np.abs(frame.end[left] - frame.end[right])
        order = np.lexsort((frame.span[right], frame.span[left], slack))
        for group, recorder in zip(request[rows].tolist(), self._recorder[rows].tolist(), strict=True):
            self._recorders.setdefault(self._find(group), set()).add(recorder)
        self._measured = {self._find(group) for group in request[rows[~needed[rows]]].tolist()}
        for one, other in zip(request[left[order]].tolist(), request[right[order]].tolist(), strict=True):
            self._unite(self._find(one), self._find(other))

    def requests(self) -> Array:
        leaders = np.arange(self._by_id.count)
        leaders[list(self._leader)] = [self._find(group) for group in self._leader]
        joined: Array = leaders[self._by_id.of]
        return joined

    def _nested(self, rows: Array, bucket: Array, needed: Mask) -> Iterator[tuple[Array, Array]]:
        start, end = self._frame.start, self._frame.end
        for step in itertools.islice(itertools.count(1), _NEIGHBOURS):
            left, right = rows[:-step], rows[step:]
            overlapping = (bucket[left] == bucket[right]) & (start[right] <= end[left])
            nested = overlapping & ((end[right] <= end[left]) | (start[right] == start[left]))
            nested &= (self._recorder[left] != self._recorder[right]) & (needed[left] | needed[right])
            yield left[nested], right[nested]
            if not overlapping.any():
                return

    def _find(self, group: int) -> int:
        while group in self._leader:
            group = self._leader[group]
        return group

    def _unite(self, one: int, other: int) -> None:
        if self._recorders[one].isdisjoint(self._recorders[other]) and not {one, other} <= self._measured:
            self._leader[other] = one
            self._recorders[one] |= self._recorders[other]
            if other in self._measured:
                self._measured.add(one)
