"""Counts that a library sends only inside a JSON or Python-repr string, beside the completion."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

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
_VALUE = {True: re.compile(rb": ?(\d{1,15})\b"), False: re.compile(rb""": ?["']([\w.\-]{1,32})["']""")}


def embedded_values(
    entries: Entries, contexts: Sequence[Context], context_of: Array, allowed: AllowList
) -> Iterator[tuple[str, Keep, Array, list[bytes]]]:
    """Each embedded key that was found, with its records and their values."""
    for attribute in allowed.embedded.keys() & set(entries.names):
        holders = entries.with_key(attribute)
        tails: dict[str, tuple[Array, list[bytes]]] = {}
        for dialect, key, keep in allowed.embedded[attribute]:
            if dialect.name not in tails:
                at = holders[_in_dialect(dialect, entries, contexts, context_of)[entries.rows[holders]]]
                texts = pc.binary_slice(entries.texts(at).fill_null(b""), -_TAIL_BYTES)
                tails[dialect.name] = entries.rows[at], texts.to_pylist()
            rows, texts = tails[dialect.name]
            path, pattern = _quoted(key), _VALUE[keep == Keep.NUMBER]
            values = [_find(text, path, pattern) for text in texts]
            if any(values):
                yield key, keep, rows[np.fromiter(map(bool, values), bool)], list(filter(None, values))


def _in_dialect(dialect: Dialect, entries: Entries, contexts: Sequence[Context], context_of: Array) -> Mask:
    scopes = (dict(context.fixed).get(obs.SCOPE_NAME, "") for context in contexts)
    fitting: Mask = np.array([not dialect.scopes or matches(name, dialect.scopes) for name in scopes])[
        context_of
    ]
    for key, patterns in dialect.when.items():
        if not fitting.any() or key.startswith("otel."):
            continue
        found = np.zeros(entries.count, bool)
        found[entries.rows[entries.matching(key, patterns)]] = True
        fitting &= found
    return fitting


@cache
def _quoted(key: str) -> dict[bool, list[bytes]]:
    """The names on the key's path: as JSON quotes them, and as Python does."""
    names = key.split("#")[1].split(".")
    return {
        is_repr: [f"{q}{name}{q}".encode() for name in names] for is_repr, q in ((False, '"'), (True, "'"))
    }


def _find(text: bytes, path: dict[bool, list[bytes]], pattern: re.Pattern[bytes]) -> bytes | None:
    # Quotes inside a JSON string are escaped, so a completion cannot imitate a name.
    first, *others = path[text.startswith(b"{'")]
    at, name = text.rfind(first), first
    for name in others:
        at = text.find(name, at) if at >= 0 else at
    found = pattern.match(text, at + len(name)) if at >= 0 else None
    return found[1] if found else None
