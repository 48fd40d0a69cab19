"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, bytes_of, cut_at, rows_of, sizes_of, values_of, words_at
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
        holders = np.flatnonzero(entries.with_keys(attribute)[entries.of])
        by_dialect: dict[str, Array] = {}
        tails: dict[bytes, _Tails] = {}
        for dialect, key, keep in allowed.embedded[attribute]:
            if dialect.name not in by_dialect:
                by_dialect[dialect.name] = _in_dialect(dialect, entries, holders, contexts, context_of)
            if not len(at := by_dialect[dialect.name]):
                continue
            if (same := at.tobytes()) not in tails:
                tails[same] = _Tails(entries, at)
            for found in tails[same].find(key.split("#")[1], keep == Keep.NUMBER):
                yield key, keep, *found


class _Tails:
    """The ends of some texts, cut after each colon: a name ends one piece, and its value begins the next.

    Quotes in a JSON string are escaped, so a completion cannot imitate a name.
    """

    def __init__(self, entries: Entries, at: Array) -> None:
        self._rows, texts = entries.rows[at], entries.texts(entries.of[at])
        is_repr = values_of(pc.starts_with(texts, "{'"), False)
        self._styles = [(quote, mask) for quote, mask in (('"', ~is_repr), ("'", is_repr)) if mask.any()]
        """The texts in JSON, and those in Python's repr."""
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

    def find(self, path: str, numeric: bool) -> Iterator[tuple[Array, Array, list[bytes]]]:
        """Records, each with the first value of the path's last name after the last use of its first."""
        for quote, in_style in self._styles:
            first, last = (f"{quote}{path.split('.')[place]}{quote}:" for place in (0, -1))
            if not len(after := self._after(last)):
                continue
            since, text = np.full(len(self._rows), len(self._pieces)), self._text_of[after]
            since[self._text_of[self._after(first)]] = self._after(first)
            after = after[(after >= since[text]) & in_style[text]]
            value = r" ?(\d{1,15})\W" if numeric else rf" ?{quote}([\w.\-]{{1,32}}){quote}"
            sent = self._pieces.take(after).dictionary_encode()
            found = list(map(re.compile(value.encode()).match, sent.dictionary.to_pylist()))
            usable, of = np.fromiter(found, bool, len(found)), values_of(sent.indices)
            text, of = self._text_of[after[usable[of]]], of[usable[of]]
            if len(earliest := np.flatnonzero(np.diff(text, prepend=-1))):
                values = [match[1] for match in found if match]
                yield self._rows[text[earliest]], (np.cumsum(usable) - 1)[of[earliest]], values

    def _after(self, name: str) -> Array:
        """The pieces that follow the name, in the same text."""
        if name not in self._uses:
            ending = name.encode()[-8:]
            named = np.flatnonzero(self._endings >> 64 - 8 * len(ending) == int.from_bytes(ending, "little"))
            if len(named):
                named = named[values_of(pc.ends_with(self._pieces.take(named), name))]
            self._uses[name] = named[named + 1 < self._firsts[self._text_of[named] + 1]] + 1
        return self._uses[name]


def _in_dialect(
    dialect: Dialect, entries: Entries, holders: Array, contexts: Sequence[Context], context_of: Array
) -> Array:
    """Those of the entries whose records are in the dialect."""
    scopes = (dict(context.fixed).get(obs.SCOPE_NAME, "") for context in contexts)
    fitting = np.array([not dialect.scopes or matches(name, dialect.scopes) for name in scopes])
    found: Array = holders if fitting.all() else holders[fitting[context_of[entries.rows[holders]]]]
    for key, patterns in dialect.when.items():
        if len(found) and not key.startswith("otel."):
            found = found[entries.records_with(entries.matching(key, patterns))[entries.rows[found]]]
    return found
