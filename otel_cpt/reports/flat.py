"""A report as one table, for CSV and Arrow."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from otel_cpt.reports.groups import Document

_EMPTY = ("task_type", "config", "environment", "tasks", "attempts", "passed", "success_rate", "cpt")


def groups_table(groups: list[Document]) -> pa.Table:
    """One row per group. Nested figures get dotted names, and intervals `_low` and `_high`."""
    rows = [dict(cell for name, value in group.items() for cell in _cells(name, value)) for group in groups]
    names = dict.fromkeys(name for row in rows for name in row) if rows else dict.fromkeys(_EMPTY)
    # A figure that one group lacks is already there, empty, under the names of its parts.
    parents = {name.rpartition(".")[0] for name in names}
    return pa.table({name: [row.get(name) for row in rows] for name in names if name not in parents})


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
    elif name.endswith(("_ci", ".ci")) and not name.startswith("dim."):
        yield from zip((f"{name}_low", f"{name}_high"), value or (None, None), strict=True)
    elif isinstance(value, dict):
        for part, inner in value.items():
            yield from _cells(f"{name}.{part}", inner)
    else:
        yield name, value
