"""Cells as text, and the error that marks one of them."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.reports.spreadsheet import unguarded

_NO_VALUE = pa.array(["n/a", "#n/a", "na", "<na>", "nan", "nat", "null", "none", "\\n", "-", "–", "—", "?"])


class BadCell(Exception):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def refuse(bad: pa.Array, cause: str) -> None:
    """Raise for the first cell at which `bad` is true."""
    if (row := pc.index(bad, True).as_py()) >= 0:
        raise BadCell(row, cause)


def blank_where(mask: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells


def to_text(cells: pa.Array) -> pa.Array:
    """Trimmed text in one Unicode form; null where empty."""
    if pa.types.is_floating(cells.type):
        cells = blank_where(pc.is_nan(cells), cells)
    text = cells.cast(pa.string())
    if pc.any(pc.starts_with(text, ' "')).as_py():
        text = pc.replace_substring_regex(text, r'^ +"([^"]*)"$', r"\1")
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = unguarded(text)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFC")
    return blank_where(pc.equal(text, ""), text)


def to_value(text: pa.Array) -> pa.Array:
    """Lower-case text for a parser; null where the cell says that it has no value."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKC")
    text = pc.utf8_lower(text)
    return blank_where(pc.is_in(text, _NO_VALUE), text)


def cast_or_none(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        # A cast that fails does so slowly, cell by cell, so try it on a few first.
        text[:64].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def by_distinct(text: pa.Array, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Parse each distinct cell once."""
    encoded = text.dictionary_encode()
    try:
        return parse(encoded.dictionary).take(encoded.indices)
    except BadCell as bad:
        raise BadCell(pc.index(encoded.indices, bad.row).as_py(), str(bad)) from None


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False)
