"""Prompts are most of the bytes and nothing reads them, so they are cut off before any more is copied."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import bytes_of, cut_at, sizes_of, values_of

_LONG = 256
_KEY_TAG = 0x0A


def skimmed(attributes: pa.Array, is_read: Callable[[str], bool]) -> pa.Array:
    """Encoded KeyValue messages, of which the long ones that are not read keep only their key."""
    (bounds, data), rows = bytes_of(attributes), np.flatnonzero(sizes_of(attributes) > _LONG)
    # Every encoder writes the key first: its tag, its size in one byte if that is under 128, and its text.
    rows = rows[(data[bounds[rows]] == _KEY_TAG) & (data[bounds[rows] + 1] < 128)]
    if not len(rows):
        return attributes
    starts = bounds[rows]
    ends = starts + 2 + data[starts + 1]
    keys = cut_at(data, np.stack([starts, ends], axis=1).ravel()).take(2 * np.arange(len(rows)))
    keys = keys.dictionary_encode()
    read = np.array([is_read(key[2:].decode(errors="replace")) for key in keys.dictionary.to_pylist()])
    unread = ~read[values_of(keys.indices)]
    if not unread.any():
        return attributes
    after = rows[unread] + 1
    kept = np.ones(len(attributes) + len(after), bool)
    kept[after + np.arange(len(after))] = False
    return cut_at(data, np.insert(bounds, after, ends[unread])).filter(kept)
