"""A report as one table, for CSV and Arrow."""

import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import pyarrow as pa

from otel_cpt.analysis.risk import Leak, Value
from otel_cpt.analysis.summary import Observed, Spread
from otel_cpt.reports.groups import Document
from otel_cpt.store.samples import DIMENSION

_SHAPES: dict[str, Any] = {"leak": Leak, "value": Value, "retries.first": Observed, "retries.later": Observed}
_EMPTY = ("task_type", "config", "environment", "tasks", "attempts", "passed", "success_rate", "cpt")


def groups_table(groups: list[Document]) -> pa.Table:
    """One row per group. Nested figures get dotted names, and intervals `_low` and `_high`."""
    rows = [dict(cell for name, value in group.items() for cell in _cells(name, value)) for group in groups]
    names = dict.fromkeys(name for row in rows for name in row) if rows else dict.fromkeys(_EMPTY)
    return pa.table({name: [row.get(name) for row in rows] for name in names})


def report_table(report: Document) -> pa.Table:
    """The groups, each with the price version. With showback, its lines follow, told apart by `line`."""
    rows = report["groups"]
    if showback := report.get("showback"):
        rows = [
            *({"line": "group", **group} for group in rows),
            *({"line": "showback", **line} for line in showback["rows"]),
            {"line": "metered_excess", "spend": {"total": showback["metered_excess"]}},
        ]
    return groups_table([{**row, "price_version": report["prices"]["version"]} for row in rows])


def _cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if name == "warnings":
        yield name, " ".join(warning["code"] for warning in value) or None
    elif name == "cpct":
        for level in value:
            yield from _cells(f"cpct.{level['level']}", {k: v for k, v in level.items() if k != "level"})
    elif name.endswith(("_ci", ".ci")) and not name.startswith(DIMENSION):
        yield from zip((f"{name}_low", f"{name}_high"), value or (None, None), strict=True)
    elif shape := (Spread if re.fullmatch(r"quartiles\.\w+", name) else _SHAPES.get(name)):
        # A missing figure has its columns all the same, so that they do not depend on the data.
        for field in fields(shape):
            yield from _cells(f"{name}.{field.name}", value and value[field.name])
    elif isinstance(value, dict):
        for part, inner in value.items():
            yield from _cells(f"{name}.{part}", inner)
    else:
        yield name, value
