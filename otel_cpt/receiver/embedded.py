"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Mask, bytes_of, unnest, values_of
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
        by_dialect: dict[str, _Tails] = {}
        by_records: dict[bytes, _Tails] = {}
        for dialect, key, keep in allowed.embedded[attribute]:
            if dialect.name not in by_dialect:
                at = holders[_in_dialect(dialect, entries, contexts, context_of)[entries.rows[holders]]]
                by_dialect[dialect.name] = by_records.setdefault(at.tobytes(), _Tails(entries, at))
            for rows, values in by_dialect[dialect.name].find(
                key.split("#")[1].split("."), keep == Keep.NUMBER
            ):
                encoded = pa.array(values, pa.binary()).dictionary_encode()
                yield key, keep, rows, values_of(encoded.indices), encoded.dictionary.to_pylist()


class _Tails:
    """The ends of some texts. Quotes in a JSON string are escaped, so a completion cannot imitate a name."""

    def __init__(self, entries: Entries, at: Array) -> None:
        self._entries, self._at = entries, at
        self._sections: dict[str, tuple[Array, Array, bytes]] = {}

    @cached_property
    def _by_quote(self) -> dict[str, tuple[Array, pa.Array]]:
        """The records and the texts in JSON, and those in Python's repr."""
        if not len(self._at):
            return {}
        texts = self._entries.texts(self._entries.of[self._at])
        is_repr, rows = values_of(pc.starts_with(texts, "{'"), False), self._entries.rows[self._at]
        if np.diff(bytes_of(texts)[0]).max() > _TAIL_BYTES:
            texts = pc.binary_slice(texts, -_TAIL_BYTES)
        styles = (('"', ~is_repr), ("'", is_repr))
        return {
            q: (rows[mask], texts if mask.all() else texts.filter(mask)) for q, mask in styles if mask.any()
        }

    def find(self, path: list[str], numeric: bool) -> Iterator[tuple[Array, list[bytes]]]:
        """Records, each with the first value of the path's last name after the last use of its first."""
        for quote in self._by_quote:
            rows, bounds, joined = self._after(quote, f"{quote}{path[0]}{quote}")
            value = r"(\d{1,15})\b" if numeric else rf"{quote}([\w.\-]{{1,32}}){quote}"
            if found := list(re.finditer(f"{quote}{re.escape(path[-1])}{quote}: ?{value}".encode(), joined)):
                owners = np.searchsorted(bounds, list(map(re.Match.start, found)), side="right") - 1
                first = np.flatnonzero(np.diff(owners, prepend=-1))
                yield rows[owners[first]], [found[at][1] for at in first.tolist()]

    def _after(self, quote: str, name: str) -> tuple[Array, Array, bytes]:
        """Each text from its last use of the name on, end to end so that one search covers them all."""
        if name not in self._sections:
            rows, texts = self._by_quote[quote]
            pieces, offsets = unnest(pc.split_pattern(texts, name, max_splits=1, reverse=True))
            named = np.diff(offsets) == 2
            sections = pc.binary_join_element_wise(name.encode(), pieces.take(offsets[1:][named] - 1), b"")
            bounds, data = bytes_of(sections)
            self._sections[name] = rows[named], bounds, data[: bounds[-1]].tobytes()
        return self._sections[name]


def _in_dialect(dialect: Dialect, entries: Entries, contexts: Sequence[Context], context_of: Array) -> Mask:
    scopes = (dict(context.fixed).get(obs.SCOPE_NAME, "") for context in contexts)
    fitting: Mask = np.array([not dialect.scopes or matches(name, dialect.scopes) for name in scopes])[
        context_of
    ]
    for key, patterns in dialect.when.items():
        if not fitting.any() or key.startswith("otel."):
            continue
        fitting &= entries.records_with(entries.matching(key, patterns))
    return fitting
