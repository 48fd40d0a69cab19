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


def embedded_values(
    entries: Entries, contexts: Sequence[Context], context_of: Array, allowed: AllowList
) -> Iterator[tuple[str, Keep, Array, Array, list[bytes]]]:
    """Each embedded key that was found: its records, their places among its values, and those values."""
    for attribute in sorted(allowed.embedded.keys() & set(entries.names)):
        holders = np.flatnonzero(entries.with_keys(attribute)[entries.of])
        tails: dict[str, tuple[Array, list[bytes]]] = {}
        for dialect, key, keep in allowed.embedded[attribute]:
            if dialect.name not in tails:
                at = holders[_in_dialect(dialect, entries, contexts, context_of)[entries.rows[holders]]]
                tails[dialect.name] = entries.rows[at], _tails(entries, at) if len(at) else []
            rows, texts = tails[dialect.name]
            found = _find(texts, key, keep == Keep.NUMBER)
            if values := {value: place for place, value in enumerate(set(found) - {b""})}:
                of = np.array([values.get(value, -1) for value in found])
                yield key, keep, rows[of >= 0], of[of >= 0], list(values)


def _tails(entries: Entries, at: Array) -> list[bytes]:
    tails: list[bytes] = pc.binary_slice(
        entries.texts(entries.of[at]).fill_null(b""), -_TAIL_BYTES
    ).to_pylist()
    return tails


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


def _find(texts: list[bytes], key: str, numeric: bool) -> list[bytes]:
    """In each text, the value after the last use of the first name on the key's path; else b""."""
    values = []
    in_json, in_repr = _path(key, numeric, '"'), _path(key, numeric, "'")
    for text in texts:
        # Quotes inside a JSON string are escaped, so a completion cannot imitate a name.
        first, rest = in_repr if text.startswith(b"{'") else in_json
        found = rest.search(text, at) if (at := text.rfind(first)) >= 0 else None
        values.append(found[1] if found else b"")
    return values


@cache
def _path(key: str, numeric: bool, quote: str) -> tuple[bytes, re.Pattern[bytes]]:
    names = [f"{quote}{name}{quote}" for name in key.split("#")[1].split(".")]
    value = r"(\d{1,15})\b" if numeric else rf"{quote}([\w.\-]{{1,32}}){quote}"
    return names[0].encode(), re.compile(f"{re.escape(names[-1])}: ?{value}".encode())
