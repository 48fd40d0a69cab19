"""Logged attempts as spans, given what the ledger already has of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import hash_texts
from otel_cpt.errors import InputError
from otel_cpt.importers.choices import Choices
from otel_cpt.importers.logs.records import Attempt, Call
from otel_cpt.importers.spans import BATCH_SPANS, micros, undated_time
from otel_cpt.store import Ledger
from otel_cpt.store.imports import stored_attempts, stored_totals

Row = dict[str, Any]


def spans_of_logs(ledger: Ledger, logged: Sequence[Attempt], choices: Choices) -> Iterator[pa.Table]:
    attempts = _merged(logged)
    stored = stored_attempts(ledger, [attempt.name for attempt in attempts])
    running = [
        each.name for each in attempts if each.name in stored and any(c.running_total for c in each.calls)
    ]
    totals = stored_totals(ledger, running)
    undated = choices.started_at or undated_time(ledger)
    rows: list[Row] = []
    for attempt in attempts:
        if earlier := stored.get(attempt.name):
            _refuse_other_labels(earlier, choices)
        attempt.start = attempt.start or (earlier["started_at"] if earlier else undated)
        rows += _spans(attempt, choices, is_new=not earlier, total=totals.get(attempt.name))
    return (_table(rows[start : start + BATCH_SPANS]) for start in range(0, len(rows), BATCH_SPANS))


def _merged(logged: Sequence[Attempt]) -> list[Attempt]:
    """Continuations, copies and sub-agents join the attempt that they belong to."""
    owners = {name: each.name for each in logged for name in each.helpers if name != each.name}
    merged: dict[str, Attempt] = {}
    for part in sorted(
        logged, key=lambda each: (each.name in owners, micros(each.start) if each.start else 0)
    ):
        name, seen = part.name, set()
        while name in owners and name not in seen:
            seen.add(name)
            name = owners[name]
        whole = merged.setdefault(name, replace(part, name=name, calls=[]))
        whole.calls += part.calls
        whole.end = max(filter(None, (whole.end, part.end)), key=micros, default=None)
        if whole.outcome is None:
            whole.outcome, whole.graded_by = part.outcome, part.graded_by
    return list(merged.values())


def _refuse_other_labels(earlier: Row, choices: Choices) -> None:
    for label, value in choices.labels.items():
        if earlier[label] != value:
            raise InputError(
                f"this attempt is already in the store with {label} {earlier[label]!r}, not {value!r}; "
                "stored labels cannot change, so import it into a new store"
            )


def _spans(attempt: Attempt, choices: Choices, *, is_new: bool, total: Row | None) -> Iterator[Row]:
    assert attempt.start
    start = micros(attempt.start)
    end = max(start, micros(attempt.end) if attempt.end else start + round(attempt.seconds * 1e6))
    beneath = {"trace": attempt.name, "parent": attempt.name, "start": start, "end": end}
    if is_new:
        labels = attempt.labels | dict(choices.labels)
        yield beneath | labels | {"span": attempt.name, "parent": None, "opens": True, "whole": True}
    # Verdicts have spans of their own, so that a log that was scored later adds to its attempts.
    verdicts = {attempt.graded_by: attempt.outcome}
    if attempt.outcome is None or attempt.graded_by == "self":
        verdicts["verifier"] = choices.outcome
    for graded_by, outcome in verdicts.items():
        if outcome:
            yield beneath | {
                "span": f"{graded_by}/{outcome}",
                "start": end,
                "outcome": outcome,
                "graded_by": graded_by,
            }
    for order, call in enumerate(attempt.calls):
        if not call.running_total:
            yield beneath | _call(call, choices, min(start + order, end)) | {"operation": "chat"}
    for call in sorted((c for c in attempt.calls if c.running_total), key=_tokens)[-1:]:
        yield from _replacing(total, beneath | _call(call, choices, start), _tokens(call))


def _call(call: Call, choices: Choices, undated: int) -> Row:
    start = micros(call.start) if call.start else undated
    return {
        "span": f"call/{call.name}",
        "start": start,
        "end": max(start, micros(call.end)) if call.end else start,
        "model": call.model or (None if call.details.get("role") == "judge" else choices.model),
        "requests": call.requests,
        "cost": call.cost,
        "failed": call.failed,
        **(vars(call.usage) if call.usage else {}),
        **call.details,
    }


def _tokens(call: Call) -> int:
    return call.usage.input + call.usage.output if call.usage else 0


def _replacing(total: Row | None, span: Row, tokens: int) -> Iterator[Row]:
    """A larger or better-named total goes beneath the stored one, which then only wraps it."""
    span["model"] = span["model"] or (total and total["model"])
    span["span"] = f"total/{tokens}/{span['model']}"
    if total is None:
        yield span
    elif (tokens, bool(span["model"])) > (total["tokens"], bool(total["model"])):
        yield span | {"parent": None, "parent_id": int(total["span_id"], 16)}


def _table(rows: list[Row]) -> pa.Table:
    columns = {name: [row.get(name) for row in rows] for name in set().union(*rows)}
    stored = pa.array(columns.pop("parent_id", [None] * len(rows)), pa.uint64())
    names = pa.array(columns.pop("parent"), pa.string())
    parents = pc.if_else(names.is_valid(), hash_texts(names), stored)
    return pa.table(columns | {"parent": parents})
