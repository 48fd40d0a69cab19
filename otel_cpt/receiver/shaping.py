"""What is kept of some records, split into their shapes and their own values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Groups, Hashes, Mask, bytes_of, offsets_of, sum_runs
from otel_cpt.attributes import DIM_PREFIX
from otel_cpt.observations import Kind, Shape
from otel_cpt.receiver import limits
from otel_cpt.receiver.allowlist import without_addresses
from otel_cpt.receiver.contexts import Context

FIXED, TEXT, NUMBER = range(3)
_MAX_REMEMBERED_SHAPES = 50_000
# Keyed by Python's own hashes, which hold for this process only. The values are stable.
_shapes: dict[int, tuple[int, str]] = {}


@dataclass
class Kept:
    """Entries of one storage class."""

    rows: Array
    of: Array
    """Each entry's attribute, which indexes `keys` and `values`."""
    keys: Array
    names: Sequence[str]
    values: pa.Array | Array | list[bytes]
    """Bytes in a list for FIXED, in Arrow for TEXT; floats for NUMBER."""

    def hashes(self, storage: int) -> Hashes:
        """Of what each entry adds to its shape."""
        if storage == FIXED:
            return _hashes(
                list(zip(map(self.names.__getitem__, self.keys.tolist()), self.values, strict=True))
            )[self.of]
        return _hashes([(storage, name) for name in self.names]).take(self.keys).take(self.of)

    def joined(self, *others: "Kept") -> "Kept":
        """With the others' entries, ordered by record."""
        every = (self, *others)
        names, attributes = (
            offsets_of(np.array([len(getattr(one, part)) for one in every])) for part in ("names", "keys")
        )
        rows = np.concatenate([one.rows for one in every])
        order = np.argsort(rows, kind="stable")
        values = [one.values for one in every]
        return Kept(
            rows[order],
            np.concatenate([one.of + first for one, first in zip(every, attributes, strict=False)])[order],
            np.concatenate([one.keys + first for one, first in zip(every, names, strict=False)]),
            [name for one in every for name in one.names],
            pa.concat_arrays(values)
            if isinstance(self.values, pa.Array)
            else np.concatenate(values)
            if isinstance(self.values, np.ndarray)
            else [value for some in values for value in some],
        )


class Shaping:
    def __init__(self, count: int, pieces: Sequence[list[Kept]]) -> None:
        """`pieces` are by storage class."""
        self._kept = [
            first.joined(*more) if more or (first.rows[1:] < first.rows[:-1]).any() else first
            for first, *more in pieces
        ]
        sizes = [np.bincount(kept.rows, minlength=count) for kept in self._kept]
        limits.KEPT_VALUES.check(max(size.max(initial=0) for size in sizes))
        if len(names := self._kept[TEXT].names) > limits.DIMENSIONS.most:
            limits.DIMENSIONS.check(sum(DIM_PREFIX in name for name in set(names)))
        self._offsets = list(map(offsets_of, sizes))

    def lists(self) -> tuple[pa.Array, pa.Array]:
        """Each record's texts and numbers."""
        texts, numbers = self._kept[TEXT], self._kept[NUMBER]
        return (
            pa.ListArray.from_arrays(
                self._offsets[TEXT].astype(np.int32), _decoded(texts.values).take(texts.of)
            ),
            pa.ListArray.from_arrays(
                self._offsets[NUMBER].astype(np.int32), np.asarray(numbers.values)[numbers.of]
            ),
        )

    def shapes(
        self, kind: Kind, contexts: Sequence[Context], context_of: Array, wanted: Mask
    ) -> tuple[Hashes, dict[int, str]]:
        """The id of each wanted record's shape, and the shapes' stored forms."""
        keys = _hashes([(kind, context.fixed) for context in contexts])[context_of]
        for storage, (kept, offsets) in enumerate(zip(self._kept, self._offsets, strict=True)):
            # A shape gives the order of its values, so each is weighted by its place.
            places = (np.arange(len(kept.rows)) - offsets[kept.rows]).view(np.uint64)
            keys += sum_runs(kept.hashes(storage) * (2 * places + 1), offsets)
        rows = np.flatnonzero(wanted)
        alike = Groups(keys[rows])
        limits.SHAPES.check(alike.count)
        if len(_shapes) > _MAX_REMEMBERED_SHAPES:
            _shapes.clear()
        shapes = [
            _shapes.get(key)
            or _shapes.setdefault(key, self._shape(kind, contexts[context_of[row]], row).describe())
            for key, row in zip(alike.keys.tolist(), rows[alike.first].tolist(), strict=True)
        ]
        keys[rows] = np.array([shape for shape, _ in shapes], np.uint64)[alike.of]
        return keys, dict(shapes)

    def _shape(self, kind: Kind, context: Context, row: int) -> Shape:
        own = [
            kept.of[offsets[row] : offsets[row + 1]]
            for kept, offsets in zip(self._kept, self._offsets, strict=True)
        ]
        fixed, texts, numbers = (
            [kept.names[key] for key in kept.keys[at]] for kept, at in zip(self._kept, own, strict=True)
        )
        values = (_text(self._kept[FIXED].values[at]) for at in own[FIXED])
        return Shape(kind, dict(context.fixed) | dict(zip(fixed, values, strict=True)), texts, numbers)


def _hashes(values: Sequence[object]) -> Hashes:
    return np.fromiter(map(hash, values), np.int64, len(values)).view(np.uint64)


def _text(value: bytes) -> str:
    return without_addresses(value.decode(errors="replace"))


def _decoded(values: pa.Array) -> pa.Array:
    """Bytes as text. Only values that are not plain ASCII, or that hold an @, pass through Python."""
    bounds, data = bytes_of(values)
    data = data[bounds[0] : bounds[-1]]
    marks = np.flatnonzero((data > 127) | (data == ord("@")))
    if not len(marks):
        return values.view(pa.string())
    special = np.zeros(len(values), bool)
    special[np.searchsorted(bounds - bounds[0], marks, side="right") - 1] = True
    cleaned = pa.array([_text(value) for value in values.filter(special).to_pylist()], pa.string())
    return pc.replace_with_mask(values.view(pa.string()), special, cleaned)
