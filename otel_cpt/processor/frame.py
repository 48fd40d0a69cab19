"""Observations as NumPy columns, one per field that the rules name."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from otel_cpt.arrays import (
    Array,
    Groups,
    Hashes,
    Mask,
    fingerprints,
    hash_texts,
    mix,
    sum_runs,
    unnest,
    values_of,
)
from otel_cpt.observations import Observations
from otel_cpt.processor.reading import Reader, Reading

_COLUMNS = ("unit", "trace_high", "trace_low", "span", "parent", "start", "end", "shape")
_BY_ROW = (*_COLUMNS, "is_span", "_reading_of", "_texts_at", "_numbers_at")


class Frame:
    """Text comes as integer codes: equal codes are equal text, and 0 is none."""

    unit: Hashes
    trace_high: Hashes
    trace_low: Hashes
    span: Hashes
    parent: Hashes
    start: Array
    end: Array
    shape: Hashes
    _whole: "Frame"
    _rows: Array

    def __init__(self, observations: Observations, reader: Reader) -> None:
        table = observations.table
        self.rules = reader.rules
        for name, column in zip(_COLUMNS, table.columns, strict=False):
            setattr(self, name, values_of(column))
        shapes = Groups(self.shape)
        self._readings = [reader.read(observations.shapes[shape]) for shape in shapes.keys.tolist()]
        self._reading_of = shapes.of
        texts, text_offsets = unnest(table["texts"])
        numbers, number_offsets = unnest(table["numbers"])
        self._numbers, self._number_offsets = values_of(numbers), number_offsets
        self._text_offsets = text_offsets
        self._numbers_at, self._texts_at = number_offsets[:-1], text_offsets[:-1]
        self._locate(texts)

    def _locate(self, texts: pa.Array) -> None:
        """Per field and shape: a constant's code, or the position in the row as a negative number."""
        count = len(self._readings)
        self._constants = {"": 0}
        self._text_sources: dict[str, Array] = defaultdict(lambda: np.zeros(count, np.int32))
        self._number_sources: dict[str, Array] = defaultdict(lambda: np.full(count, -1, np.int32))
        for index, reading in enumerate(self._readings):
            for name, source in reading.texts.items():
                fixed = isinstance(source, str) and self._constants.setdefault(source, len(self._constants))
                self._text_sources[name][index] = ~source if isinstance(source, int) else fixed
            for name, position in reading.numbers.items():
                self._number_sources[name][index] = position
        encoded = pc.dictionary_encode(
            pa.concat_arrays([pa.array(list(self._constants), pa.string()), texts])
        )
        self._vocabulary = encoded.dictionary
        self._codes = encoded.indices.to_numpy()[len(self._constants) :]

    def __len__(self) -> int:
        return len(self._reading_of)

    def take(self, rows: Array) -> Self:
        """Some rows, with the same codes. A column is copied when it is first read."""
        part = object.__new__(type(self))
        vars(part).update({name: value for name, value in vars(self).items() if name not in _BY_ROW})
        part._whole, part._rows = self, rows
        return part

    def __getattr__(self, name: str) -> Array:
        if name not in _BY_ROW:
            raise AttributeError(name)
        column: Array = vars(self).setdefault(name, getattr(self._whole, name).take(self._rows))
        return column

    def each(self, fact: str | Callable[[Reading], object], dtype: DTypeLike) -> Array:
        """A fact of each row's shape."""
        read = attrgetter(fact) if isinstance(fact, str) else fact
        return np.array(list(map(read, self._readings)), dtype).take(self._reading_of)

    def kind_is(self, *kinds: str) -> Mask:
        return self.each(lambda reading: reading.kind in kinds, bool)

    def operation_is(self, *operations: str) -> Mask:
        return self.each(lambda reading: reading.operation in operations, bool)

    @cached_property
    def is_span(self) -> Mask:
        return self.kind_is("span")

    def text_fields(self) -> list[str]:
        return list(self._text_sources)

    def has(self, name: str) -> bool:
        """Whether any row may have the field."""
        return name in self._text_sources or name in self._number_sources

    def text(self, name: str) -> Array:
        if name not in self._text_sources:
            return np.zeros(len(self), np.int32)
        codes: Array = self._text_sources[name].take(self._reading_of)
        if self._text_sources[name].min() < 0:
            rows = np.flatnonzero(codes < 0)
            codes[rows] = self._codes[self._texts_at[rows] + ~codes[rows]]
        return codes

    def number(self, name: str) -> Array:
        """NaN where it was not sent; negative where what was sent is no usable number."""
        numbers = np.full(len(self), np.nan)
        if name in self._number_sources:
            positions = self._number_sources[name].take(self._reading_of)
            rows = np.flatnonzero(positions >= 0)
            numbers[rows] = self._numbers[self._numbers_at[rows] + positions[rows]]
        return numbers

    def fingerprint(self, name: str) -> Array:
        """Of an id that was kept as text or as its fingerprint; 0 for none."""
        found = np.fmax(self.number(name), 0)
        if len(rows := np.flatnonzero(codes := self.text(name))):
            found[rows] = fingerprints(self.strings(codes[rows]))
        return found.astype(np.int64)

    def code(self, constant: str) -> int:
        """The code of a text that is fixed in some shape; else one that no row has."""
        return self._constants.get(constant, -1)

    def strings(self, codes: Array) -> pa.Array:
        if not codes.any():
            return pa.nulls(len(codes), pa.string())
        return self._vocabulary.take(pa.array(codes, mask=codes == 0))

    def richness(self) -> tuple[Array, Hashes]:
        """How many numbers each row has, and a hash of all its values: to choose between two copies."""
        sizes = np.diff(self._number_offsets)
        numbers = sum_runs(mix(self._numbers), self._number_offsets)
        texts = sum_runs(hash_texts(self._vocabulary)[self._codes], self._text_offsets)
        return sizes, mix(self.shape, self.parent, self.start, numbers, texts)
