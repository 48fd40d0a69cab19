"""Numbering the distinct kinds of row in a table, so that Python runs once a kind and not once a row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import values_of
from otel_cpt.pricing.usage import Integers


@dataclass(frozen=True)
class Groups:
    codes: Integers  # for each row, from 0 to count - 1, and every number is used
    count: int

    @classmethod
    def of(cls, table: pa.Table, columns: Sequence[str]) -> tuple["Groups", list[tuple[str | None, ...]]]:
        """Group by text columns, and give each group's values. A missing column is all null."""
        keys, bound = np.zeros(len(table), np.int64), 1
        encoded = {}
        for name in columns:
            if name in table.schema.names and table[name].null_count < len(table):
                column = encoded[name] = table[name].combine_chunks().dictionary_encode()
                size = len(column.dictionary) + 1
                if bound * size >= 2**62:
                    keys, bound = cls._numbered(keys, bound).codes, len(table)
                keys = keys * size + values_of(column.indices.cast(pa.int32()), size - 1)
                bound *= size
        groups = cls._numbered(keys, bound)
        rows = pa.array(groups.examples())
        absent = [None] * groups.count
        values = [encoded[name].take(rows).to_pylist() if name in encoded else absent for name in columns]
        return groups, list(zip(*values, strict=True))

    @classmethod
    def _numbered(cls, keys: Integers, bound: int) -> "Groups":
        if bound > 4 * len(keys):
            encoded = pa.array(keys).dictionary_encode()
            return cls(encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary))
        used = np.zeros(bound, np.bool_)
        used[keys] = True
        return cls((np.cumsum(used) - 1).take(keys), int(used.sum()))

    def split(self, kinds: "Groups", values: Integers, edges: Sequence[Sequence[int]]) -> "Groups":
        """Part the rows further, by how many of their kind's edges each value has reached."""
        if not any(edges):
            return self
        low, high = int(values.min()), int(values.max())
        inside = [[edge for edge in each if low < edge <= high] if each else [] for each in edges]
        most = max(map(len, inside))
        if most == 0:
            return self
        padded = np.array([each + [high + 1] * (most - len(each)) for each in inside])
        keys = self.codes * (most + 1)
        for edge in padded.T:
            keys += values >= edge.take(kinds.codes)
        return self._numbered(keys, self.count * (most + 1))

    def examples(self) -> Integers:
        """One row of each group."""
        rows = np.empty(self.count, np.int64)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def column(self, values: Sequence[str | None]) -> pa.Array:
        """A dictionary column with each group's value on all its rows."""
        return pa.array(values, pa.string()).dictionary_encode().take(pa.array(self.codes))
