"""From attribute entries to shapes and rows, keeping only what the allow-list names."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Groups, Hashes, Mask, bytes_of, mix, offsets_of, rows_of, sum_by, values_of
from otel_cpt.observations import Kind, Observations, Shape
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList, Keep, countable_name, without_addresses
from otel_cpt.receiver.contexts import Context
from otel_cpt.receiver.embedded import embedded_values
from otel_cpt.receiver.entries import Entries

_MAX_REMEMBERED_SHAPES = 50_000
# Keyed by Python's own hashes, which hold for this process only. The values are stable.
_shapes: dict[int, tuple[int, str]] = {}


class _Kept:
    """Entries of one storage class, gathered from several sources."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pieces: list[tuple[Array, Array, pa.Array]] = []

    def add(self, rows: Array, keys: Array, values: pa.Array) -> None:
        if len(rows) or not self._pieces:
            self._pieces.append((rows, keys, values))

    def close(self) -> None:
        """Order the entries by record."""
        self.rows, self.keys, self.values = self._pieces[0]
        if len(self._pieces) > 1 or (self.rows[1:] < self.rows[:-1]).any():
            rows, keys, values = zip(*self._pieces, strict=True)
            order = np.argsort(np.concatenate(rows), kind="stable")
            self.rows, self.keys = np.concatenate(rows)[order], np.concatenate(keys)[order]
            self.values = pa.concat_arrays(values).take(order)
        self.offsets = offsets_of(np.bincount(self.rows, minlength=self._count))

    def layout(self, name_hashes: Hashes) -> Hashes:
        """A hash of each record's keys, in order."""
        places = np.arange(len(self.rows)) - self.offsets[self.rows]
        return sum_by(self.rows, mix(name_hashes[self.keys] + places.view(np.uint64)), self._count)

    def of(self, row: int) -> slice:
        return slice(self.offsets[row], self.offsets[row + 1])

    def as_lists(self, values: pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), values)


class Pivot:
    """Collects what is kept of some records, then builds their observations."""

    def __init__(
        self, kind: Kind, entries: Entries, contexts: Sequence[Context], context_of: Array, allowed: AllowList
    ) -> None:
        self._kind, self._entries, self._allowed = kind, entries, allowed
        self._contexts, self._context_of = contexts, context_of
        self._names = list(entries.names)
        self._kept = {keep: _Kept(entries.count) for keep in (Keep.FIXED, Keep.TEXT, Keep.NUMBER)}
        self.too_long: Mask = np.array([context.too_long for context in contexts], bool)[context_of]
        """Records with a label past the limit."""
        self.invalid: Mask = np.zeros(entries.count, bool)
        """Records with a count or an amount that is no usable number."""
        self.has_numbers: Mask = np.zeros(entries.count, bool)
        self._keeps = np.array([allowed.keep(name, kind == "metric") for name in entries.names], np.int8)
        keeps = self._keeps[entries.keys]
        self._add_texts(Keep.FIXED, np.flatnonzero(keeps == Keep.FIXED))
        self._add_texts(Keep.TEXT, np.flatnonzero(keeps == Keep.TEXT))
        self._add_numbers(keeps)
        for name in (entries.names[index] for index in np.flatnonzero(self._keeps == Keep.IF_MATCHING)):
            if len(at := entries.matching(name, allowed.patterns[name])):
                self._add_texts(Keep.FIXED, at)
        if Keep.PRESENCE in self._keeps:
            self.add_fixed(obs.FAILED, np.unique(entries.rows[keeps == Keep.PRESENCE]))
        if any(context.texts for context in contexts):
            self._add_resource_texts()
        for key, keep, rows, found in embedded_values(entries, contexts, context_of, allowed):
            values = pa.array(found, pa.binary())
            if keep == Keep.NUMBER:
                self.add_numbers(key, rows, values_of(values.cast(pa.string()).cast(pa.float64())))
            else:
                self._kept[keep].add(rows, self._key(key, rows), values)

    def add_fixed(self, key: str, rows: Array, values: pa.Array | None = None) -> None:
        """A fact that is not an attribute in OTLP."""
        if len(rows):
            values = pa.repeat(pa.scalar(b"true"), len(rows)) if values is None else values
            self._kept[Keep.FIXED].add(rows, self._key(key, rows), values)

    def add_numbers(self, key: str, rows: Array, values: Array) -> None:
        self._kept[Keep.NUMBER].add(rows, self._key(key, rows), pa.array(values, pa.float64()))
        self.has_numbers[rows] = True

    def observations(self, columns: Mapping[str, Array], wanted: Mask) -> Observations:
        """The `wanted` records, given their id and time columns."""
        for kept in self._kept.values():
            kept.close()
        shape, shapes = self._shapes(wanted)
        texts, numbers = self._kept[Keep.TEXT], self._kept[Keep.NUMBER]
        lists = {"texts": texts.as_lists(_decoded(texts.values)), "numbers": numbers.as_lists(numbers.values)}
        table = pa.table({**columns, "shape": shape, **lists}, schema=obs.SCHEMA)
        return Observations(table if wanted.all() else table.filter(wanted), shapes, self._unkept_keys())

    def _key(self, name: str, rows: Array) -> Array:
        self._names.append(name)
        return np.full(len(rows), len(self._names) - 1)

    def _add_texts(self, keep: Keep, at: Array) -> None:
        entries = self._entries
        values = entries.texts(at)
        sizes = np.diff(bytes_of(values)[0])
        usable = (sizes > 0) & (sizes <= MAX_TEXT_BYTES)
        if not usable.all():
            labels = np.array([self._allowed.is_label(name) for name in entries.names])
            self.too_long[entries.rows[at[(sizes > MAX_TEXT_BYTES) & labels[entries.keys[at]]]]] = True
            at, values = at[usable], values.filter(usable)
        self._kept[keep].add(entries.rows[at], entries.keys[at], values)

    def _add_numbers(self, keeps: Array) -> None:
        entries = self._entries
        at = np.flatnonzero((keeps == Keep.NUMBER) | (keeps == Keep.IF_NUMERIC))
        numbers = entries.numbers(at, parse=keeps[at] == Keep.NUMBER)
        if not (numbers >= 0).all():
            self.invalid[entries.rows[at[(numbers < 0) & (keeps[at] == Keep.NUMBER)]]] = True
            at, numbers = at[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
        self._kept[Keep.NUMBER].add(entries.rows[at], entries.keys[at], pa.array(numbers))
        self.has_numbers[entries.rows[at]] = True

    def _add_resource_texts(self) -> None:
        pairs = [pair for context in self._contexts for pair in context.texts]
        keys = np.arange(len(pairs)) + len(self._names)
        self._names += [key for key, _ in pairs]
        starts = offsets_of(np.array([len(context.texts) for context in self._contexts]))
        offsets = offsets_of(np.diff(starts)[self._context_of])
        rows = rows_of(offsets)
        at = starts[self._context_of[rows]] + np.arange(len(rows)) - offsets[rows]
        self._kept[Keep.TEXT].add(rows, keys[at], pa.array([text for _, text in pairs], pa.binary()).take(at))

    def _shapes(self, wanted: Mask) -> tuple[Hashes, dict[int, str]]:
        fixed = self._kept[Keep.FIXED]
        names, values = _hashes(self._names), pc.dictionary_encode(fixed.values)
        pairs = mix(names[fixed.keys] * 3 + _hashes(values.dictionary.to_pylist())[values.indices.to_numpy()])
        groups = Groups(
            _hashes([(self._kind, context.fixed) for context in self._contexts])[self._context_of]
            + sum_by(fixed.rows, pairs, len(wanted))
            + self._kept[Keep.TEXT].layout(names)
            + self._kept[Keep.NUMBER].layout(~names)
        )
        if len(_shapes) > _MAX_REMEMBERED_SHAPES:
            _shapes.clear()
        ids, shapes = np.zeros(groups.count, np.uint64), {}
        for group in np.flatnonzero(groups.any(wanted)).tolist():
            key = int(groups.keys[group])
            known = _shapes.get(key) or _shapes.setdefault(key, self._shape(groups.first[group]).describe())
            ids[group], shapes[known[0]] = known
        return ids[groups.of], shapes

    def _shape(self, row: int) -> Shape:
        fixed, texts, numbers = (
            [self._names[k] for k in kept.keys[kept.of(row)]] for kept in self._kept.values()
        )
        kept = self._kept[Keep.FIXED]
        values = map(_text, kept.values[kept.of(row)].to_pylist())
        shared = dict(self._contexts[self._context_of[row]].fixed)
        return Shape(self._kind, shared | dict(zip(fixed, values, strict=True)), texts, numbers)

    def _unkept_keys(self) -> Counter[str]:
        entries, counts = self._entries, Counter[str]()
        seen = np.bincount(entries.keys, minlength=len(entries.names)).tolist()
        for index in np.flatnonzero(self._keeps == Keep.NOTHING).tolist():
            if name := countable_name(entries.names[index]):
                counts[name] += seen[index]
        for context, records in zip(self._contexts, np.bincount(self._context_of).tolist(), strict=False):
            counts.update({name: records for key in context.unkept if (name := countable_name(key))})
        return counts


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
    encoded = pc.dictionary_encode(values.filter(special))
    cleaned = pa.array([_text(value) for value in encoded.dictionary.to_pylist()], pa.string())
    return pc.replace_with_mask(values.view(pa.string()), special, cleaned.take(encoded.indices))
