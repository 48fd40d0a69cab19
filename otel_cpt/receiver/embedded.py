"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Mask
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
        tails: dict[str, _Tails] = {}
        for dialect, key, keep in allowed.embedded[attribute]:
            if dialect.name not in tails:
                fitting = _in_dialect(dialect, entries, contexts, context_of)
                tails[dialect.name] = _Tails(entries, holders[fitting[entries.rows[holders]]])
            if found := tails[dialect.name].find(key.split("#")[1].split("."), numeric=keep == Keep.NUMBER):
                places: dict[bytes, int] = {}
                of = [places.setdefault(value, len(places)) for value in found.values()]
                yield key, keep, np.array(list(found)), np.array(of), list(places)


class _Tails:
    """The ends of one attribute's texts. Quotes inside a JSON string are escaped, so a completion
    cannot imitate a name."""

    def __init__(self, entries: Entries, at: Array) -> None:
        texts = (
            pc.binary_slice(entries.texts(entries.of[at]).fill_null(b""), -_TAIL_BYTES) if len(at) else None
        )
        self._by_quote: dict[str, dict[int, bytes]] = {}
        for row, text in zip(entries.rows[at].tolist(), texts.to_pylist() if texts else (), strict=True):
            self._by_quote.setdefault("'" if text[:2] == b"{'" else '"', {})[row] = text
        self._sections: dict[str, tuple[bytes, list[int]]] = {}

    def find(self, path: list[str], *, numeric: bool) -> dict[int, bytes]:
        """By record, the first value of the path's last name after the last use of its first."""
        found: dict[int, bytes] = {}
        for quote, texts in self._by_quote.items():
            joined, ends = self._after(f"{quote}{path[0]}{quote}", texts.values())
            value = r"(\d{1,15})\b" if numeric else rf"{quote}([\w.\-]{{1,32}}){quote}"
            rows = list(texts)
            for match in re.finditer(f"{quote}{re.escape(path[-1])}{quote}: ?{value}".encode(), joined):
                found.setdefault(rows[bisect.bisect(ends, match.start())], match[1])
        return found

    def _after(self, name: str, texts: Iterable[bytes]) -> tuple[bytes, list[int]]:
        """Each text from its last use of the name on, joined so that one search covers them all."""
        if name not in self._sections:
            encoded = name.encode()
            sections = [text[at:] + b"\0" if (at := text.rfind(encoded)) >= 0 else b"" for text in texts]
            self._sections[name] = b"".join(sections), list(itertools.accumulate(map(len, sections)))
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
