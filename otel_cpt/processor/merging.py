"""One billed request, recorded by several libraries, is one call."""

from collections.abc import Callable, Iterator

import numpy as np

from otel_cpt.arrays import Array, Groups, Mask, contains, mix, pick
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.tokens import Usage
from otel_cpt.processor.tree import Forest

# Two records of one request start close together, so a record is tried against this many at a time.
_NEIGHBOURS = 32
Pairs = tuple[Array, Array]


def same_request(whole: Frame, forest: Forest, rows: Array, usage: Usage) -> Array:
    """For each of these records of a call, a key that it shares with the other records of its request."""
    frame = whole.take(rows)
    response = frame.fingerprint("response_id")
    by_id = Groups(frame.unit + np.where(response != 0, mix(response), frame.span))
    recorder, spans = frame.text("recorder"), frame.is_span
    if not spans.any() or recorder[spans].min() == recorder[spans].max():
        return by_id.of
    place = np.full(len(whole), -1)
    place[rows] = np.arange(len(rows))
    pairing = _Pairing(frame, by_id, recorder, pick(place, forest.nearest_above(place >= 0)[rows], -1))
    task = forest.inherit(whole.text("task_id"))[rows]
    pairing.join(
        spans & usage.known, mix(frame.unit, usage.processed_input), lambda *pairs: _agree(task, *pairs)
    )

    # A library that loses the usage of a stream still records the request that the other one measured.
    # Equal counts cannot vouch for that pair, so nothing else may speak against it.
    measured = by_id.any(usage.known)[by_id.of]
    if (spans & ~measured).any():

        def plausible(left: Array, right: Array) -> Mask:
            agreeing = _agree(task, left, right) & _agree(response, left, right)
            return ~(measured[left] & measured[right]) & agreeing & _models_agree(frame, left, right)

        tool = forest.nearest(whole.operation_is("tool"))[rows]
        bucket = mix(frame.unit, tool, frame.each("failed", bool))
        pairing.join(spans & contains(bucket, bucket[spans & ~measured]), bucket, plausible, measured)
    return pairing.requests()


def _agree(codes: Array, left: Array, right: Array) -> Mask:
    agreeing: Mask = (codes[left] == codes[right]) | (codes[left] == 0) | (codes[right] == 0)
    return agreeing


def _models_agree(frame: Frame, left: Array, right: Array) -> Mask:
    """One library may name the model with its date or its router, and another without."""
    models, asked = frame.text("model"), frame.text("request_model")
    pairs = Groups(mix(models[left], models[right]))
    ones, others = (
        frame.strings(models[side[pairs.first]]).fill_null("").to_pylist() for side in (left, right)
    )
    alike = np.array([one in other or other in one for one, other in zip(ones, others, strict=True)], bool)
    agreeing: Mask = alike[pairs.of] | ((asked[left] == asked[right]) & (asked[left] != 0))
    return agreeing


class _Pairing:
    """Joins records one to one, tightest first, so that no request has two records by one library."""

    def __init__(self, frame: Frame, by_id: Groups, recorder: Array, enclosing: Array) -> None:
        self._frame, self._by_id, self._recorder, self._enclosing = frame, by_id, recorder, enclosing
        self._leader: dict[int, int] = {}
        self._recorders: dict[int, set[int]] = {}
        self._measured: set[int] = set()

    def join(
        self,
        eligible: Mask,
        bucket: Array,
        plausible: Callable[[Array, Array], Mask],
        measured: Mask | None = None,
    ) -> None:
        """Pair eligible records of one bucket whose times nest, but never two `measured` requests."""
        frame, request, recorder = self._frame, self._by_id.of, self._recorder
        scope, response = frame.text("scope"), frame.fingerprint("response_id")
        if not len(rows := self._mixed(np.flatnonzero(eligible), bucket)):
            return
        members = np.flatnonzero(contains(request, request[rows]) & frame.is_span)
        for group, library in zip(request[members].tolist(), recorder[members].tolist(), strict=True):
            self._recorders.setdefault(self._find(group), set()).add(library)
        self._measured = (
            set() if measured is None else set(map(self._find, request[rows[measured[rows]]].tolist()))
        )
        rows = rows[np.lexsort((frame.span[rows], frame.start[rows], bucket[rows]))]
        while len(rows):
            inner = rows[pick(eligible, self._enclosing[rows], False)]
            neighbours = list(self._neighbours(rows, bucket))
            left, right = map(np.concatenate, zip((self._enclosing[inner], inner), *neighbours, strict=True))
            early, late = frame.start[right] - frame.start[left], frame.end[left] - frame.end[right]
            nested = (np.sign(early) * np.sign(late) >= 0) & (bucket[left] == bucket[right])
            direct = np.arange(len(left)) < len(inner)
            # Under one scope, only a parent and its child can be two libraries' records.
            apart = (scope[left] != scope[right]) | (direct & _agree(response, left, right))
            pairs = np.flatnonzero(nested & apart & plausible(left, right))
            ranks = (frame.span[right], frame.span[left], np.abs(early + late), ~direct)
            pairs = pairs[np.lexsort([rank[pairs] for rank in ranks])]
            sides = zip(request[left[pairs]].tolist(), request[right[pairs]].tolist(), strict=True)
            joined = pairs[np.array([self._unite(*map(self._find, pair)) for pair in sides], bool)]
            if len(neighbours) < _NEIGHBOURS or not len(joined):
                return
            # With the paired records out of the way, others become neighbours.
            rows = rows[~contains(rows, np.concatenate([left[joined], right[joined]]))]

    def _mixed(self, rows: Array, bucket: Array) -> Array:
        """Those in a bucket that holds several requests and several libraries."""
        buckets = Groups(bucket[rows])
        varied = [
            buckets.min(codes[rows]) != buckets.max(codes[rows]) for codes in (self._recorder, self._by_id.of)
        ]
        mixed: Array = rows[(varied[0] & varied[1])[buckets.of]]
        return mixed

    def requests(self) -> Array:
        leaders = np.arange(self._by_id.count)
        leaders[list(self._leader)] = [self._find(group) for group in self._leader]
        joined: Array = leaders[self._by_id.of]
        return joined

    def _neighbours(self, rows: Array, bucket: Array) -> Iterator[Pairs]:
        for step in range(1, _NEIGHBOURS + 1):
            left, right = rows[:-step], rows[step:]
            overlapping = (bucket[left] == bucket[right]) & (
                self._frame.start[right] <= self._frame.end[left]
            )
            if not overlapping.any():
                return
            yield left[overlapping], right[overlapping]

    def _find(self, group: int) -> int:
        while group in self._leader:
            group = self._leader[group]
        return group

    def _unite(self, one: int, other: int) -> bool:
        if not self._recorders[one].isdisjoint(self._recorders[other]) or {one, other} <= self._measured:
            return False
        self._leader[other] = one
        self._recorders[one] |= self._recorders[other]
        if other in self._measured:
            self._measured.add(one)
        return True
