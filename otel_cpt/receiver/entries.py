"""The attributes of many records, as one long list of entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Hashes, hash_texts, mix, rows_of, sum_by, unnest, values_of
from otel_cpt.observations import INVALID
from otel_cpt.processor.reading import matches

_NUMBER = r"^\s*\+?(?P<digits>\d+\.?\d*(?:[eE][+-]?\d{1,3})?|\.\d+)\s*$"


@dataclass
class Entries:
    count: int
    """The number of records."""
    rows: Array
    """Each entry's record."""
    keys: Array
    """Each entry's position in `names`."""
    names: list[str]
    values: pa.StructArray
    """OTLP's AnyValue: stringValue, boolValue, intValue, doubleValue, and perhaps more."""

    @classmethod
    def of(cls, attributes: pa.Array) -> Self:
        """From a column of OTLP attribute lists."""
        pairs, offsets = unnest(attributes)
        keys = pc.dictionary_encode(pairs.field("key"))
        names = [name.decode(errors="replace") for name in keys.dictionary.to_pylist()]
        return cls(len(attributes), rows_of(offsets), keys.indices.to_numpy(), names, pairs.field("value"))

    def with_key(self, name: str) -> Array:
        if name not in self.names:
            return np.zeros(0, np.intp)
        return np.flatnonzero(self.keys == self.names.index(name))

    def texts(self, at: Array) -> pa.Array:
        """The values as bytes, with scalars of other types spelled out. Null for anything else."""
        indices = pa.array(at)
        texts = self.values.field(0).take(indices)
        if texts.null_count:
            others = (self.values.field(index).take(indices) for index in (1, 2, 3))
            spelled = [
                other.cast(pa.string()).cast(pa.binary()) for other in others if other.null_count < len(at)
            ]
            texts = pc.coalesce(texts, *spelled)
        return texts

    def matching(self, name: str, patterns: Sequence[str]) -> Array:
        """The entries with this key whose value matches a pattern."""
        at = self.with_key(name)
        values = pc.dictionary_encode(self.texts(at), null_encoding="encode")
        good = [
            matches((value or b"").decode(errors="replace"), patterns)
            for value in values.dictionary.to_pylist()
        ]
        return np.compress(np.array(good, bool)[values_of(values.indices)], at)

    def numbers(self, at: Array, parse: Array) -> Array:
        """The values as floats: NaN for none, and INVALID for what is negative or no number.

        Text is read as a number only where `parse` is true.
        """
        indices = pa.array(at)
        whole = self.values.field(2).take(indices)
        if not whole.null_count:
            return np.maximum(values_of(whole), INVALID)
        typed = pc.coalesce(whole.cast(pa.float64(), safe=False), self.values.field(3).take(indices))
        numbers = values_of(typed, INVALID).copy()
        if typed.null_count:
            untyped = np.flatnonzero(values_of(typed.is_null()))
            texts = self.texts(at[untyped])
            digits = pc.struct_field(pc.extract_regex(texts, _NUMBER), "digits").cast(pa.string())
            numbers[untyped] = values_of(digits.cast(pa.float64()), INVALID)
        numbers[~(np.isfinite(numbers) & (numbers >= 0))] = INVALID
        if typed.null_count:
            numbers[untyped[~parse[untyped] | (values_of(pc.binary_length(texts)) == 0)]] = np.nan
        return numbers

    def identities(self, wanted: Array | None = None) -> Hashes:
        """A hash of each record's attributes, in whatever order they came. `wanted` limits the entries."""
        at = np.arange(len(self.rows)) if wanted is None else np.flatnonzero(wanted)
        parts = [hash_texts(pa.array(self.names, pa.string()))[self.keys[at]], hash_texts(self.texts(at))]
        parts += [hash_texts(self.values.field(i).take(at)) for i in range(4, self.values.type.num_fields)]
        return sum_by(self.rows[at], mix(*parts), self.count)
