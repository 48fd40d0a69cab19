"""The document that `explain` prints, assembled from the parts that a caller can also ask for alone."""

from collections.abc import Sequence
from dataclasses import asdict

from otel_cpt.reports.anatomy import anatomies
from otel_cpt.reports.attempt_calls import attempt_calls, dearest_attempts
from otel_cpt.reports.breakdown import ROLES, STANDARD, breakdowns
from otel_cpt.reports.tool_output import context_use
from otel_cpt.reports.what_if import Swap, what_if
from otel_cpt.store import Selection
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views

_READING = ("reread_tokens", "reading_cost")


def explain(
    views: Views,
    selection: Selection,
    by: Sequence[str] = (),
    swaps: Sequence[Swap] = (),
    *,
    brief: bool = False,
) -> Row:
    """`rows` is the table by the labels `by`. Without them it is by stage, and `tables` has the others."""
    document = _spend(views, selection, by)
    if swaps:
        document["what_if"] = asdict(what_if(views, selection, swaps))
    if brief and tuple(by) != ("tool",):
        return document
    use = context_use(views, selection)
    tools = [asdict(tool) for tool in use.tools()]
    _add_tool_output(document, tools)
    if brief:
        return document
    return document | {
        "tools": tools,
        "tools_sampled": use.sampled,
        "groups": [asdict(anatomy) for anatomy in anatomies(views, selection, use)],
        "dearest_attempts": dearest_attempts(views, selection),
    }


def explain_attempts(views: Views, attempts: Sequence[Row], by: Sequence[str] = ()) -> Row:
    """The same tables for the rows of `find_attempts`, and each of them call by call."""
    document = _spend(views, Selection(), by, [int(attempt["id"], 16) for attempt in attempts])
    details = [asdict(attempt_calls(views, attempt)) for attempt in attempts]
    return document | {"attempts": [detail.pop("attempt") | detail for detail in details]}


def _spend(views: Views, selection: Selection, by: Sequence[str], attempt_ids: Sequence[int] = ()) -> Row:
    found = breakdowns(views, selection, [by] if by else STANDARD, attempt_ids)
    prices = views.prices()
    first = next(iter(found.tables))
    return {
        "prices": {"version": prices.version, "sha256": prices.sha256},
        "by": list(by or [first]),
        "rows": found.tables[first],
        **vars(found),
    }


def _add_tool_output(document: Row, tools: list[Row]) -> None:
    """Reading a tool's output is paid for by model calls, so it stands beside `cost` and is no part of it."""
    rows = document["tables"].get("tool")
    if rows is None:
        return
    free = dict.fromkeys(["cost", "share", *(f"{role}_cost" for role in ROLES), "calls"], 0)
    free |= {"unpriced_calls": 0, "calls_without_usage": 0}
    by_name = {row["tool"]: row for row in rows}
    for tool in tools:
        if tool["tool"] not in by_name:
            by_name[tool["tool"]] = {"tool": tool["tool"], **free, "tokens": dict.fromkeys(TOKEN_CLASSES, 0)}
        by_name[tool["tool"]] |= {"reread_tokens": tool["reread_tokens"], "reading_cost": tool["cost"]}
    rows[:] = sorted(
        (row | {name: row.get(name) for name in _READING} for row in by_name.values()),
        key=lambda row: (row["tool"] is None, -float(row["cost"] or 0) - (row["reading_cost"] or 0)),
    )
