"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Mask, bytes_of, cut_at, rows_of, sizes_of, values_of, words_at
from otel_cpt.processor.reading import matches
from otel_cpt.processor.rules import Dialect
from otel_cpt.receiver.allowlist import AllowList, Keep
from otel_cpt.receiver.contexts import Context
from otel_cpt.receiver.entries import Entries

# Usage follows the content in every provider's response.
_TAIL_BYTES = 4096


def embedded_values(
    entries: Entries, contexts: Sequence[Context], context_of: Array, allowed: AllowList
) -> Iterator[tuple[str, Keep, Array, Array, list[bytes]]]:
    """Each embedded key that was found: its records, their places among its values, and those values."""
    for attribute in sorted(allowed.embedded.keys() & set(entries.names)):
        holders = np.flatnonzero(entries.with_keys(attribute).take(entries.of))
        rows, readers = entries.rows.take(holders), allowed.embedded[attribute]
        dialects = {dialect.name: dialect for dialect, _, _ in readers}
        fits = {name: _in_dialect(one, entries, contexts, context_of)[rows] for name, one in dialects.items()}
        if not len(read := np.flatnonzero(reduce(np.logical_or, fits.values()))):
            continue
        tails = _Tails(entries.texts(entries.of.take(holders[read])))
        for dialect, key, keep in readers:
            for at, of, values in tails.find(
                key.split("#")[1], keep == Keep.NUMBER, fits[dialect.name][read]
            ):
                yield key, keep, rows[read[at]], of, values


class _Tails:
    """The ends of some texts, cut after each colon: a name ends one piece, and its value begins the next.

    Quotes in a JSON string are escaped, so a completion cannot imitate a name.
    """

    def __init__(self, texts: pa.Array) -> None:
        self._is_repr = values_of(pc.starts_with(texts, "{'"), False)
        if sizes_of(texts).max() > _TAIL_BYTES:
            texts = pc.binary_slice(texts, -_TAIL_BYTES)
        bounds, data = bytes_of(texts)
        padded = np.concatenate([np.zeros(8, np.uint8), data[: bounds[-1]]])
        cuts = padded[7:] == ord(":")
        cuts[bounds] = True
        offsets = np.flatnonzero(cuts)
        self._pieces = cut_at(data, offsets)
        self._firsts = np.searchsorted(offsets, bounds)
        self._text_of = rows_of(self._firsts)
        self._endings = words_at(padded, offsets[1:])
        """The last eight bytes of each piece, which rule out most names quickly."""
        self._uses: dict[str, Array] = {}

    def find(self, path: str, numeric: bool, among: Mask) -> Iterator[tuple[Array, Array, list[bytes]]]:
        """Texts, each with the first value of the path's last name after the last use of its first."""
        for quote, wanted in (('"', among & ~self._is_repr), ("'", among & self._is_repr)):
            first, last = (f"{quote}{path.split('.')[place]}{quote}:" for place in (0, -1))
            if not wanted.any() or not len(after := self._after(last)):
                continue
            since, text = np.full(len(among), len(self._pieces)), self._text_of[after]
            since[self._text_of[self._after(first)]] = self._after(first)
            after = after[(after >= since[text]) & wanted[text]]
            value = r" ?(\d{1,15})\W" if numeric else rf" ?{quote}([\w.\-]{{1,32}}){quote}"
            sent = self._pieces.take(after).dictionary_encode()
            found = list(map(re.compile(value.encode()).match, sent.dictionary.to_pylist()))
            usable, of = np.fromiter(found, bool, len(found)), values_of(sent.indices)
            text, of = self._text_of[after[usable[of]]], of[usable[of]]
            if len(earliest := np.flatnonzero(np.diff(text, prepend=-1))):
                values = [match[1] for match in found if match]
                yield text[earliest], (np.cumsum(usable) - 1)[of[earliest]], values

    def _after(self, name: str) -> Array:
        """The pieces that follow the name, in the same text."""
        if name not in self._uses:
            ending = name.encode()[-8:]
            named = np.flatnonzero(self._endings >> 64 - 8 * len(ending) == int.from_bytes(ending, "little"))
            if len(named):
                named = named[values_of(pc.ends_with(self._pieces.take(named), name))]
            self._uses[name] = named[named + 1 < self._firsts[self._text_of[named] + 1]] + 1
        return self._uses[name]


def _in_dialect(dialect: Dialect, entries: Entries, contexts: Sequence[Context], context_of: Array) -> Mask:
    """Of the records."""
    scopes = (dict(context.fixed).get(obs.SCOPE_NAME, "") for context in contexts)
    found: Mask = np.array([not dialect.scopes or matches(name, dialect.scopes) for name in scopes])[
        context_of
    ]
    for key, patterns in dialect.when.items():
        if found.any() and not key.startswith("otel."):
            found &= entries.records_with(entries.matching(key, patterns))
    return found
