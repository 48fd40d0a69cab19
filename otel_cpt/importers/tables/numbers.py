"""Numbers with either decimal mark and any grouping of thousands."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.importers.tables.cells import by_distinct, cast_or_none, matches, refuse, to_value

_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} '’]\d{{2,3}})*[{0} '’]\d{{3}}"
_SPELLING = {
    mark: rf"[+-]?(?:(?:\d+|{_GROUPED.format(group)})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    for mark, group in [(".", ","), (",", ".")]
}
_DOLLARS = r"^([(+-]?) ?(?:us\$|\$|usd) ?| ?(?:us\$|\$|usd)$"

MarkOf = Callable[[str], str | None]
"""Given the mark in a cell such as 1,234, the table's decimal mark, or None if nothing shows it."""


def to_numbers(text: pa.Array, mark_of: MarkOf, *, money: bool) -> pa.Array:
    numbers = cast_or_none(text, pa.float64())
    if numbers is not None and (not pc.any(_unclear(text, ".")).as_py() or mark_of(".") == "."):
        return numbers
    return by_distinct(text, lambda spellings: _spelled(_bare(spellings, money), mark_of, money))


def _spelled(text: pa.Array, mark_of: MarkOf, money: bool) -> pa.Array:
    point, comma = matches(text, _SPELLING["."]), matches(text, _SPELLING[","])
    expected = "an amount in US dollars" if money else "a number"
    refuse(pc.and_not(text.is_valid(), pc.or_(point, comma)), f"is not {expected}")
    for seen in ".,":
        if pc.any(unclear := _unclear(text, seen)).as_py():
            if (mark := mark_of(seen)) is None:
                refuse(unclear, "has a decimal or a thousands mark; give --decimal point or --decimal comma")
            point = pc.if_else(unclear, mark == ".", point)
    with_point = pc.replace_substring_regex(text, "[, '’]", "")
    with_comma = pc.replace_substring(pc.replace_substring_regex(text, "[. '’]", ""), ",", ".")
    return pc.if_else(point, with_point, with_comma).cast(pa.float64())


def marks_shown(text: pa.Array) -> set[str]:
    """The decimal marks that cells such as 0,5 or 1,234.5 prove."""
    text = _bare(text.unique(), money=True)
    point, comma = matches(text, _SPELLING["."]), matches(text, _SPELLING[","])
    proofs = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, proof in proofs.items() if pc.any(proof).as_py()}


def _unclear(text: pa.Array, mark: str) -> pa.Array:
    return matches(text, rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")


def _bare(text: pa.Array, money: bool) -> pa.Array:
    text = pc.replace_substring(to_value(text), "−", "-")
    if money:
        text = pc.replace_substring_regex(text, _DOLLARS, r"\1")
        text = pc.replace_substring_regex(text, r"^\((.+)\)$", r"-\1")
    return text
