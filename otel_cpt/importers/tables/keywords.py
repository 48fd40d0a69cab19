"""Columns in which each cell is one of a few words."""

from collections.abc import Mapping
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.importers.tables.table import Rows

YES = "yes y true t 1 ✓ ✅ wahr vrai verdadero"
NO = "no n false f 0 ✗ ❌ falsch faux falso"

Meaning = TypeVar("Meaning")


def words(spellings: Mapping[Meaning, str]) -> dict[str, Meaning]:
    """From each meaning's spellings, separated by spaces, to each spelling's meaning."""
    return {word: meaning for meaning, spelled in spellings.items() for word in spelled.split()}


def meanings(rows: Rows, column: str, vocabulary: Mapping[str, object]) -> pa.Array:
    """Translate a KEYWORD column. A final full stop, or the .0 of a number, makes no difference."""
    cells = rows[column].dictionary_encode()
    bare = pc.replace_substring_regex(cells.dictionary, r"\.$|[.,]0+$", "")
    found = pc.index_in(bare, pa.array(list(vocabulary))).take(cells.indices)
    first_words = {meaning: word for word, meaning in reversed(list(vocabulary.items()))}
    expected = ", ".join(first_words[meaning] for meaning in dict.fromkeys(vocabulary.values()))
    rows.reject(pc.and_not(cells.is_valid(), found.is_valid()), f"is not one of {expected}", column)
    return pa.array(list(vocabulary.values())).take(found)
