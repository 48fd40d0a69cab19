"""Writing results: JSON, and terminal output in which text from telemetry stays text."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Text with control characters spelled out, so that it cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def to_json(document: object, indent: int | None = 2) -> str:
    return json.dumps(document, indent=indent, default=_jsonable, allow_nan=False)


def print_json(document: object) -> None:
    print(to_json(document))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"otel-cpt: {plain(note)}", file=sys.stderr)


def print_records(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns where they fit the terminal, else one block of lines for each row. Nothing is cut."""
    cells = [["NULL" if cell is None else plain(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) <= shutil.get_terminal_size().columns or not rows:
        for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
        return
    width = max(map(len, cells[0]))
    for row in cells[1:]:
        print("".join(f"{name:>{width}}  {cell}\n" for name, cell in zip(cells[0], row, strict=True)))


def _jsonable(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return str(value)
