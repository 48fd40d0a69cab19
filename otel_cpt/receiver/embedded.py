"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, bytes_of, values_of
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
            for rows, values in tails[same].find(key.split("#")[1], keep == Keep.NUMBER):
                encoded = pa.array(values, pa.binary()).dictionary_encode()
                yield key, keep, rows, values_of(encoded.indices), encoded.dictionary.to_pylist()


class _Tails:
    """The ends of some texts. Quotes in a JSON string are escaped, so a completion cannot imitate a name."""

    def __init__(self, entries: Entries, at: Array) -> None:
        self._rows, texts = entries.rows[at], entries.texts(entries.of[at])
        is_repr = values_of(pc.starts_with(texts, "{'"), False)
        if np.diff(bytes_of(texts)[0]).max(initial=0) > _TAIL_BYTES:
            texts = pc.binary_slice(texts, -_TAIL_BYTES)
        self._bounds, data = bytes_of(texts)
        self._joined = data.tobytes()
        self._styles = [
            (q, np.flatnonzero(mask)) for q, mask in (('"', ~is_repr), ("'", is_repr)) if mask.any()
        ]
        """The texts in JSON, and those in Python's repr."""
        self._sections: dict[bytes, tuple[Array, list[int], list[int]]] = {}

    def find(self, path: str, numeric: bool) -> Iterator[tuple[Array, list[bytes]]]:
        """Records, each with the first value of the path's last name after the last use of its first."""
        for quote, texts in self._styles:
            first, last = (f"{quote}{path.split('.')[place]}{quote}".encode() for place in (0, -1))
            if last not in self._joined:
                continue
            rows, starts, ends = self._after(first, texts)
            value = r"(\d{1,15})\b" if numeric else rf"{quote}([\w.\-]{{1,32}}){quote}"
            search = re.compile(re.escape(last) + f": ?{value}".encode()).search
            found = list(map(search, repeat(self._joined), starts, ends))
            if values := [match[1] for match in found if match]:
                yield rows[np.fromiter(found, bool, len(found))], values

    def _after(self, name: bytes, texts: Array) -> tuple[Array, list[int], list[int]]:
        """The records whose text has the name, and where it runs from the last use of it on."""
        if name not in self._sections:
            ends = self._bounds[texts + 1]
            uses = map(self._joined.rfind, repeat(name), self._bounds[texts].tolist(), ends.tolist())
            starts = np.fromiter(uses, np.int64, len(texts))
            named = starts >= 0
            self._sections[name] = self._rows[texts[named]], starts[named].tolist(), ends[named].tolist()
        return self._sections[name]


def _in_dialect(
    dialect: Dialect, entries: Entries, holders: Array, contexts: Sequence[Context], context_of: Array
) -> Array:
    """Those of the entries whose records are in the dialect."""
    scopes = (dict(context.fixed).get(obs.SCOPE_NAME, "") for context in contexts)
    fitting = np.array([not dialect.scopes or matches(name, dialect.scopes) for name in scopes])
    found: Array = holders[fitting[context_of[entries.rows[holders]]]]
    for key, patterns in dialect.when.items():
        if len(found) and not key.startswith("otel."):
            found = found[entries.records_with(entries.matching(key, patterns))[entries.rows[found]]]
    return found
