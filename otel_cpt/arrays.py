"""Vectorised hashing and grouping. Hashes are stored, so their values must never change."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FINISH = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_TAIL_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def mix(*columns: Array) -> Hashes:
    """One 64-bit hash per row of integer columns, finished as SplitMix64 is."""
    state, shifted = np.zeros(len(columns[0]), np.uint64), np.empty(len(columns[0]), np.uint64)
    for column in columns:
        state += column.view(np.uint64) if column.dtype.itemsize == 8 else column.astype(np.uint64)
        state *= _GOLDEN
        state ^= np.right_shift(state, 32, out=shifted)
    for multiplier in _FINISH:
        state += _GOLDEN
        state *= multiplier
        state ^= np.right_shift(state, 29, out=shifted)
    return state


def flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    # `combine_chunks` would copy even a single chunk.
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def values_of(column: pa.Array | pa.ChunkedArray, null: object = 0) -> Array:
    """A column in NumPy, with `null` in place of nulls."""
    column = flat(column)
    values: Array = (column.fill_null(null) if column.null_count else column).to_numpy(zero_copy_only=False)
    return values


def bytes_of(texts: pa.Array) -> tuple[Array, Array]:
    """The offsets and the data of a string or binary array."""
    _, offsets, data = texts.buffers()
    large = texts.type in (pa.large_string(), pa.large_binary())
    bounds = np.frombuffer(offsets, np.int64 if large else np.int32)[texts.offset :][: len(texts) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)


def cut_at(data: Array, bounds: Array) -> pa.Array:
    """The reverse, with no copy of the bytes."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def sizes_of(texts: pa.Array) -> Array:
    """In bytes."""
    bounds = bytes_of(texts)[0]
    sizes: Array = bounds[1:] - bounds[:-1]
    return sizes


def words_at(data: Array, starts: Array) -> Hashes:
    """The eight bytes from each start on, with the first as the lowest."""
    words: Hashes = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))[starts]
    return words


def hash_texts(texts: pa.Array | pa.ChunkedArray) -> Hashes:
    """Null hashes like the empty string."""
    texts = flat(texts)
    if not len(texts):
        return np.zeros(0, np.uint64)
    if pa.types.is_dictionary(texts.type):
        entries = np.append(hash_texts(texts.dictionary), mix(np.zeros(1, np.uint64)))
        return entries[values_of(texts.indices, len(texts.dictionary))]
    bounds, data = bytes_of(texts)
    sizes = np.diff(bounds) * values_of(texts.is_valid())
    padded = np.concatenate([data[bounds[0] : bounds[-1]], np.zeros(8, np.uint8)])
    offsets = offsets_of((sizes + 7) // 8)
    row = rows_of(offsets)
    within = (np.arange(offsets[-1]) - offsets[row]) * 8
    words = words_at(padded, bounds[row] - bounds[0] + within)
    words &= _TAIL_MASKS[np.minimum(sizes[row] - within, 8)]
    return mix(sum_runs(mix(within, words), offsets) + sizes.astype(np.uint64))


def fingerprints(texts: pa.Array) -> Array:
    """Floats that tell apart the ids within a trace. 50 bits are too few to do so across a store."""
    return (hash_texts(texts) >> 14).astype(float)


def hash_rows(table: pa.Table) -> Hashes:
    """One hash per row of text, boolean and 64-bit columns."""
    total = np.zeros(len(table), np.uint64)
    # A null adds nothing, so that an empty column costs nothing.
    for place, column in enumerate(map(flat, table.columns), 1):
        if column.null_count == len(column):
            continue
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        values = encoded.dictionary
        primitive = pa.types.is_primitive(values.type)
        hashes = values_of(values.cast(pa.float64(), safe=False)) if primitive else hash_texts(values)
        hashes = mix(np.full(len(values), place), hashes) * values_of(values.is_valid())
        constant = len(values) == 1 and not column.null_count
        total += hashes[0] if constant else pick(hashes, values_of(encoded.indices, -1), 0)
    return total


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def rows_of(offsets: Array) -> Array:
    """For each element of a list column, the row that holds it."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def unnest(lists: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The elements of a list column, and its offsets into them."""
    lists = flat(lists)
    offsets = lists.offsets.to_numpy()
    first, last, values = int(offsets[0]), int(offsets[-1]), lists.values
    return (values, offsets) if last - first == len(values) else (values[first:last], offsets - first)


def sum_runs(values: Array, offsets: Array) -> Array:
    """The sum of each run between offsets. Unlike `reduceat`, an empty run gives 0."""
    running = np.zeros(len(values) + 1, values.dtype)
    values.cumsum(out=running[1:])
    edges = running[offsets]
    sums: Array = edges[1:] - edges[:-1]
    return sums


def contains(keys: Array, wanted: Array) -> Mask:
    return values_of(pc.is_in(pa.array(keys), value_set=pa.array(wanted)))


def positions(keys: Array, among: Array) -> Array:
    """Where each key first stands in `among`, or -1."""
    return values_of(pc.index_in(pa.array(keys), value_set=pa.array(among)), -1).astype(np.intp)


def has_repeats(keys: Array) -> bool:
    # A short sample usually settles it, and sorting is several times quicker than a large hash table.
    samples = (np.sort(keys[:size]) for size in (256, len(keys)))
    return any((ordered[1:] == ordered[:-1]).any() for ordered in samples)


def distinct(keys: Array) -> Array:
    return Groups(keys).keys


class Groups:
    """Rows grouped by equal key. `of` is each row's group, `first` each group's first row."""

    def __init__(self, keys: Array) -> None:
        # The rows of a trace mostly stand together, so only the first of each run is looked up.
        starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
        self.keys: Array = keys[starts]
        self.first: Array = starts
        self.of: Array = np.arange(len(starts))
        if has_repeats(self.keys):
            encoded = pa.array(self.keys).dictionary_encode()
            self.keys, self.of = encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.intp)
            self.first = np.empty(len(self.keys), np.intp)
            self.first[self.of[::-1]] = starts[::-1]
        if len(starts) < len(keys):
            self.of = np.repeat(self.of, np.diff(starts, append=len(keys)))
        self.count = len(self.keys)

    def sizes(self) -> Array:
        return np.bincount(self.of, minlength=self.count)

    def sum(self, values: Array) -> Array:
        return sum_by(self.of, values, self.count)

    def any(self, mask: Mask) -> Mask:
        found = np.zeros(self.count, bool)
        found[self.of[mask]] = True
        return found

    def min(self, values: Array) -> Array:
        least = values[self.first]
        np.minimum.at(least, self.of, values)
        return least

    def max(self, values: Array) -> Array:
        most = values[self.first]
        np.maximum.at(most, self.of, values)
        return most

    def best(self, mask: Mask | None, *ranks: Array) -> Array:
        """Each group's row with the greatest ranks, in order of weight, among `mask`; -1 for none."""
        rows = np.arange(len(self.of)) if mask is None else np.flatnonzero(mask)
        chosen = np.full(self.count, -1)
        chosen[self.of[rows]] = rows
        rows = rows[np.bincount(self.of[rows], minlength=self.count)[self.of[rows]] > 1]
        for rank in ranks:
            group, value = self.of[rows], rank[rows]
            top = np.empty(self.count, rank.dtype)
            top[group] = value
            np.maximum.at(top, group, value)
            rows = rows[value == top[group]]
        chosen[self.of[rows]] = rows
        return chosen


def sum_by(group: Array, values: Array, count: int) -> Array:
    """Exact for integers, which `bincount` is not."""
    values = values.astype(np.int64) if values.dtype == bool else values
    sums = np.zeros(count, values.dtype)
    if values.any():
        np.add.at(sums, group, values)
    return sums


def pick(values: Array, rows: Array, missing: object) -> Array:
    """`values[rows]`, with `missing` where a row is -1."""
    picked: Array = np.append(values, np.array([missing], values.dtype)).take(rows)
    return picked


def take(column: pa.Array | pa.ChunkedArray, rows: Array) -> pa.Array:
    """`column[rows]`, null where a row is -1."""
    return flat(column).take(pa.array(rows, mask=rows < 0))
