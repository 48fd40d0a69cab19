"""CSV that a spreadsheet opens safely: text never becomes a formula, and empty means unknown."""

import string
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from otel_cpt.arrays import bytes_of, flat

# Text that already has apostrophes before such a character gets one more, so `unguarded` is exact.
_FORMULA = r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])"
_HARMLESS_FIRST = f"{string.ascii_letters}{string.digits}{{".encode()
"""Most columns begin only with these, and then need no pattern tried on each cell."""


def guarded(table: pa.Table) -> pa.Table:
    """With an apostrophe before any text, or column name, that a spreadsheet would evaluate."""
    columns = [_guard(column) if _is_text(column.type) else column for column in table.columns]
    return pa.table(columns, names=_guard(pa.array(table.column_names, pa.string())).to_pylist())


def unguarded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column that `guarded` wrote, as it was before."""
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1", max_replacements=1)


def write_csv(table: pa.Table, sink: BinaryIO, *, header: bool = True) -> None:
    """Write UTF-8. To stream batches, pass `header=False` after the first."""
    safe = guarded(table)
    # Given an empty chunk first and no header, Arrow writes out its uninitialised buffer.
    safe = pa.Table.from_batches(filter(len, safe.to_batches()), safe.schema)
    pyarrow.csv.write_csv(safe, sink, pyarrow.csv.WriteOptions(include_header=header))


def csv_text(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    write_csv(table, sink)
    text: str = sink.getvalue().to_pybytes().decode()
    return text


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _guard(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    text = flat(text.cast(pa.string()))
    bounds, data = bytes_of(text)
    if not data.take(bounds[:-1][np.diff(bounds) > 0]).tobytes().translate(None, _HARMLESS_FIRST):
        return text
    risky = pc.match_substring_regex(text, f"^{_FORMULA}")
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
