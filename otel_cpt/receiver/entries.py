"""The attributes of many records. Most repeat, so each distinct one is read once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Hashes, Mask, hash_texts, mix, rows_of, sum_by, unnest, values_of
from otel_cpt.observations import INVALID
from otel_cpt.processor.reading import matches
from otel_cpt.receiver import limits
from otel_cpt.receiver.skimming import skimmed
from otel_cpt.receiver.wire import parse_attributes

_NUMBER = r"^\s*\+?(?P<digits>\d+\.?\d*(?:[eE][+-]?\d{1,3})?|\.\d+)\s*$"


@dataclass
class Entries:
    """An entry is one record's use of one attribute; an attribute is a key with a value."""

    count: int
    """The number of records."""
    rows: Array
    """Each entry's record."""
    of: Array
    """Each entry's attribute."""
    keys: Array
    """Each attribute's position in `names`."""
    names: list[str]
    values: pa.StructArray
    """Each attribute's value as bytes, a boolean, an integer or a float. A list or a map is none of them."""
    encoded: pa.Array | None = None
    """Each attribute as it was sent."""

    @classmethod
    def parse(cls, attributes: pa.Array, is_read: Callable[[str], bool] | None = None) -> Self:
        """From a column of lists of encoded KeyValue messages. A key that is not read may lose its value."""
        sent, offsets = unnest(attributes)
        distinct = (skimmed(sent, is_read) if is_read else sent).dictionary_encode()
        names, values = parse_attributes(distinct.dictionary)
        keys = names.dictionary_encode()
        limits.NAMES.check(len(keys.dictionary))
        return cls(
            count=len(attributes),
            rows=rows_of(offsets),
            of=distinct.indices.to_numpy().astype(np.intp),
            keys=keys.indices.to_numpy().astype(np.intp),
            names=[name.decode(errors="replace") for name in keys.dictionary.to_pylist()],
            values=values,
            encoded=distinct.dictionary,
        )

    def with_keys(self, *names: str) -> Mask:
        """Of the attributes."""
        return np.array([name in names for name in self.names], bool)[self.keys]

    def records_with(self, attributes: Mask) -> Mask:
        found = np.zeros(self.count, bool)
        if attributes.any():
            found[self.rows.compress(attributes.take(self.of))] = True
        return found

    def matching(self, name: str, patterns: tuple[str, ...]) -> Mask:
        """The attributes with this key whose value matches a pattern."""
        found = self.with_keys(name)
        texts = self.texts(np.flatnonzero(found)).to_pylist()
        found[found] = [matches((text or b"").decode(errors="replace"), patterns) for text in texts]
        return found

    def texts(self, attributes: Array) -> pa.Array:
        """Their values as bytes, with scalars of other types spelled out. Null for anything else."""
        indices = pa.array(attributes)
        texts = self.values.field(0).take(indices)
        if texts.null_count:
            others = (self.values.field(index).take(indices) for index in (1, 2, 3))
            spelled = [one.cast(pa.string()).cast(pa.binary()) for one in others if one.null_count < len(one)]
            texts = pc.coalesce(texts, *spelled)
        return texts

    def numbers(self, attributes: Array, parse: Mask) -> Array:
        """Their values as floats: NaN for none, and INVALID for what is negative or no number.

        Text is read as a number only where `parse` is true.
        """
        indices = pa.array(attributes)
        whole = self.values.field(2).take(indices)
        if not whole.null_count:
            return np.maximum(values_of(whole), INVALID)
        typed = pc.coalesce(whole.cast(pa.float64(), safe=False), self.values.field(3).take(indices))
        numbers = values_of(typed, INVALID).copy()
        if typed.null_count:
            untyped = np.flatnonzero(values_of(typed.is_null()))
            texts = self.texts(attributes[untyped])
            digits = pc.struct_field(pc.extract_regex(texts, _NUMBER), "digits").cast(pa.string())
            numbers[untyped] = values_of(digits.cast(pa.float64()), INVALID)
        numbers[~(np.isfinite(numbers) & (numbers >= 0))] = INVALID
        if typed.null_count:
            numbers[untyped[~parse[untyped] | (values_of(pc.binary_length(texts)) == 0)]] = np.nan
        return numbers

    def identities(self, wanted: Mask) -> Hashes:
        """For each record a hash of its `wanted` entries, in whatever order they came."""
        used = np.zeros(len(self.keys), bool)
        used[self.of[wanted]] = True
        at, hashes = np.flatnonzero(used), np.zeros(len(self.keys), np.uint64)
        texts = self.texts(at)
        if texts.null_count and self.encoded is not None:
            texts = pc.coalesce(texts, self.encoded.take(at))
        hashes[at] = mix(hash_texts(pa.array(self.names, pa.string()))[self.keys[at]], hash_texts(texts))
        return sum_by(self.rows[wanted], hashes[self.of[wanted]], self.count)
