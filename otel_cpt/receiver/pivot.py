"""From attribute entries to observations, keeping only what the allow-list names."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Mask, fingerprints, offsets_of, rows_of, sizes_of
from otel_cpt.observations import Kind, Observations
from otel_cpt.processor.reading import matches
from otel_cpt.receiver import limits
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList, Keep, countable_name
from otel_cpt.receiver.contexts import Context
from otel_cpt.receiver.embedded import embedded_values
from otel_cpt.receiver.entries import Entries
from otel_cpt.receiver.shaping import FIXED, NUMBER, TEXT, Kept, Shaping

_STORAGE = {
    Keep.NOTHING: -1,
    **dict.fromkeys((Keep.FIXED, Keep.PRESENCE), FIXED),
    Keep.TEXT: TEXT,
    **dict.fromkeys((Keep.NUMBER, Keep.IF_NUMERIC, Keep.FINGERPRINT), NUMBER),
}


class Pivot:
    """Collects what is kept of some records, then builds their observations."""

    def __init__(
        self, kind: Kind, entries: Entries, contexts: Sequence[Context], context_of: Array, allowed: AllowList
    ) -> None:
        self._kind, self._entries, self._allowed = kind, entries, allowed
        self._contexts, self._context_of = contexts, context_of
        if any(excess := [max(context.size - limits.ORDINARY_LABELS, 0) for context in contexts]):
            limits.COPIED_BYTES.check(np.array(excess)[context_of].sum())
        self.too_long: Mask = np.array([context.too_long for context in contexts], bool)[context_of]
        """Records with a label past the limit."""
        self.invalid: Mask = np.zeros(entries.count, bool)
        """Records with a count or an amount that is no usable number."""
        compared = allowed.only_compared if kind == "span" else ()
        self._keeps = [
            Keep.FINGERPRINT if name in compared else allowed.keep(name, kind == "metric")
            for name in entries.names
        ]
        storage = np.array([_STORAGE[keep] for keep in self._keeps], np.int8)[entries.keys]
        readers = (self._fixed, self._texts, self._numbers)
        self._pieces = [[read(np.flatnonzero(storage == index))] for index, read in enumerate(readers)]
        if any(context.texts for context in contexts):
            self._add_resource_texts()
        for key, keep, rows, of, values in embedded_values(entries, contexts, context_of, allowed):
            if keep == Keep.NUMBER:
                self._add(NUMBER, key, rows, of, np.array(values, float))
            else:
                self._add(_STORAGE[keep], key, rows, of, pa.array(values) if keep == Keep.TEXT else values)

    def add_fixed(self, key: str, rows: Array, values: pa.Array | None = None) -> None:
        """A fact that is not an attribute in OTLP."""
        if len(rows) and values is None:
            self._add(FIXED, key, rows, np.zeros_like(rows), [b"true"])
        elif len(rows) and values is not None:
            encoded = values.dictionary_encode()
            self._add(FIXED, key, rows, encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    def add_numbers(self, key: str, values: Array) -> None:
        """One for every record."""
        self._add(NUMBER, key, np.arange(len(values)), np.arange(len(values)), values.astype(float))

    def has_numbers(self) -> Mask:
        rows = np.concatenate([kept.rows for kept in self._pieces[NUMBER]])
        return np.bincount(rows, minlength=self._entries.count) > 0

    def observations(self, columns: Mapping[str, Array], wanted: Mask) -> Observations:
        """The `wanted` records, given their id and time columns."""
        shaping = Shaping(self._entries.count, self._pieces)
        shape, shapes = shaping.shapes(self._kind, self._contexts, self._context_of, wanted)
        arrays = [*(columns[name] for name in obs.SCHEMA.names[:-3]), shape, *shaping.lists()]
        table = pa.Table.from_arrays(arrays, schema=obs.SCHEMA)
        return Observations(table if wanted.all() else table.filter(wanted), shapes, self._unkept_keys())

    def _add(
        self, storage: int, key: str, rows: Array, of: Array, values: pa.Array | Array | list[bytes]
    ) -> None:
        self._pieces[storage].append(Kept(rows, of, np.zeros(len(values), np.intp), [key], values))

    def _kept(self, attributes: Array, values: pa.Array | Array | list[bytes], names: list[str]) -> Kept:
        entries = self._entries
        place = np.full(len(entries.keys), -1, np.int32)
        place[attributes] = np.arange(len(attributes))
        of = place.take(entries.of)
        at = np.flatnonzero(of >= 0)
        return Kept(entries.rows.take(at), of.take(at), entries.keys[attributes], names, values)

    def _records_with(self, attributes: Array) -> Mask:
        return self._entries.records_with(np.bincount(attributes, minlength=len(self._entries.keys)) > 0)

    def _usable_texts(self, attributes: Array) -> tuple[Array, pa.Array]:
        entries = self._entries
        texts = entries.texts(attributes)
        if (usable := _fit(texts)).all():
            return attributes, texts
        is_label = np.array([self._allowed.is_vital(name) for name in entries.names])[
            entries.keys[attributes]
        ]
        self.too_long |= self._records_with(attributes[(sizes_of(texts) > MAX_TEXT_BYTES) & is_label])
        return attributes[usable], texts.filter(usable)

    def _fixed(self, attributes: Array) -> Kept:
        attributes, texts = self._usable_texts(attributes)
        names, values, wanted = list(self._entries.names), texts.to_pylist(), []
        for at, key in enumerate(self._entries.keys[attributes].tolist()):
            if self._keeps[key] is Keep.PRESENCE:
                names[key], values[at] = obs.FAILED, b"true"
            patterns = self._allowed.patterns.get(names[key])
            if not patterns or matches(values[at].decode(errors="replace"), patterns):
                wanted.append(at)
        return self._kept(attributes[wanted], [values[at] for at in wanted], names)

    def _texts(self, attributes: Array) -> Kept:
        return self._kept(*self._usable_texts(attributes), self._entries.names)

    def _numbers(self, attributes: Array) -> Kept:
        entries = self._entries
        keeps = np.array(self._keeps, np.int8)[entries.keys[attributes]]
        read, ids, numbers = keeps == Keep.NUMBER, keeps == Keep.FINGERPRINT, np.empty(len(attributes))
        numbers[~ids] = entries.numbers(attributes[~ids], parse=read[~ids])
        if ids.any():
            texts = entries.texts(attributes[ids])
            numbers[ids] = np.where(_fit(texts), fingerprints(texts), np.nan)
        if not (numbers >= 0).all():
            self.invalid |= self._records_with(attributes[(numbers < 0) & read])
            attributes, numbers = attributes[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
        return self._kept(attributes, numbers, entries.names)

    def _add_resource_texts(self) -> None:
        names, texts = zip(*(pair for context in self._contexts for pair in context.texts), strict=True)
        starts = offsets_of(np.array([len(context.texts) for context in self._contexts]))
        offsets = offsets_of(np.diff(starts)[self._context_of])
        rows = rows_of(offsets)
        of = starts[self._context_of[rows]] + np.arange(len(rows)) - offsets[rows]
        self._pieces[TEXT].append(Kept(rows, of, np.arange(len(names)), names, pa.array(texts, pa.binary())))

    def _unkept_keys(self) -> Counter[str]:
        entries, counts = self._entries, Counter[str]()
        seen = np.bincount(entries.keys.take(entries.of), minlength=len(entries.names)).tolist()
        for key, keep, times in zip(entries.names, self._keeps, seen, strict=True):
            if not keep and (name := countable_name(key)):
                counts[name] = counts.get(name, 0) + times
        for context, records in zip(self._contexts, np.bincount(self._context_of).tolist(), strict=False):
            for name in context.unkept:
                counts[name] = counts.get(name, 0) + records
        return counts


def _fit(texts: pa.Array) -> Mask:
    sizes = sizes_of(texts)
    return (sizes > 0) & (sizes <= MAX_TEXT_BYTES)
