"""One attempt, call by call: tokens × rate, and how its context grew."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from otel_cpt.errors import InputError, UsageError
from otel_cpt.reports.tool_output import (
    CONVERSATION,
    GROWTH_COLUMNS,
    IS_TURN,
    ToolOutput,
    growth_of,
    summarise,
)
from otel_cpt.store import Selection
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views, money_of

MAX_ATTEMPTS = 20

_ATTEMPT = """printf('%016x', attempt_id) AS id, task_type, config, environment, run_id, task_id, repeat,
    attempt, started_at, ended_at, trace_id, outcome, graded_by, retry_reason, condition, control, costed,
    cost_usd AS cost, agent_cost_usd AS agent_cost, judge_cost_usd AS judge_cost,
    simulator_cost_usd AS simulator_cost, model_calls"""
_SHOWN = (
    "started_at", "ended_at", "trace_id", "span_id", "kind", "role", "stage", "agent", "agent_depth", "tool",
    "after_tool", "provider", "model", "priced_provider", "priced_model", "service_tier", "requests",
    "failed", "has_usage", "cost_source", "assumptions",
)  # fmt: skip
_LINES = f"""
SELECT {", ".join([*_SHOWN, *TOKEN_CLASSES, *money_of(TOKEN_CLASSES)])}, fees_usd, cost_usd,
       web_searches, file_searches, task_type, config, environment, 1::DOUBLE AS stride, weight AS cpt_weight,
       {IS_TURN} AS is_turn, hash({CONVERSATION}) AS conversation, {GROWTH_COLUMNS}
FROM costs WHERE attempt_id = ?::UBIGINT ORDER BY start_us, end_us, span_id"""


@dataclass(frozen=True)
class AttemptCalls:
    attempt: Row
    calls: list[Row]
    """Model calls and other costs, of every role, in order of start."""
    tools: list[ToolOutput]


def dearest_attempts(views: Views, selection: Selection, count: int = 5) -> list[Row]:
    where, params = selection.where()
    return views.rows(
        f"""SELECT {_ATTEMPT} FROM attempts WHERE NOT control AND agent_cost_usd > 0 AND {where}
            ORDER BY agent_cost_usd DESC, attempt_id LIMIT {int(count)}""",
        params,
    )


def find_attempts(
    views: Views, selection: Selection, *, attempt: str | None = None, task: str | None = None
) -> list[Row]:
    """A task's attempts, or those named by an attempt id (in hex or decimal) or a trace id."""
    where, params = selection.where()
    value: object = task
    if attempt is None:
        condition, wanted = "task_id = ?", f"of task {task!r}"
    elif re.fullmatch("[0-9a-fA-F]{32}", attempt):
        condition, wanted = "attempt_id IN (SELECT attempt_id FROM costs WHERE trace_id = ?)", "in that trace"
        value = attempt.lower()
    else:
        condition, wanted = "list_contains(?::UBIGINT[], attempt_id)", f"with the id {attempt}"
        value = _ids(attempt)
    found = views.rows(
        f"""SELECT {_ATTEMPT} FROM attempts WHERE {condition} AND {where}
            ORDER BY started_at, attempt, attempt_id LIMIT {MAX_ATTEMPTS + 1}""",
        [value, *params],
    )
    if not found:
        raise InputError(f"there is no attempt {wanted}; `otel-cpt explain` lists the dearest with their ids")
    if len(found) > MAX_ATTEMPTS:
        raise UsageError(
            f"there are over {MAX_ATTEMPTS} attempts {wanted}; narrow them with --where config=NAME, "
            f"--where run=ID or --since, or name one with --attempt (the first is {found[0]['id']})"
        )
    return found


def _ids(text: str) -> list[str]:
    """`explain` prints ids in hex, and SQL prints them in decimal."""
    spellings = (("[0-9a-fA-F]{16}", 16), ("[0-9]{1,20}", 10))
    ids = [int(text, base) for pattern, base in spellings if re.fullmatch(pattern, text)]
    if not ids:
        raise UsageError(f"{text!r} is neither an attempt id nor a trace id; for a task's id use --task")
    return [str(one) for one in ids if one < 2**64]


def attempt_calls(views: Views, attempt: Row) -> AttemptCalls:
    """For a row of `find_attempts` or `dearest_attempts`."""
    lines = views.query(_LINES, [str(int(attempt["id"], 16))])
    calls = [_call(number, line) for number, line in enumerate(lines.to_pylist(), 1)]
    numbered = lines.append_column("row", pa.array(np.arange(lines.num_rows)))
    turns = numbered.filter(lines["is_turn"]).sort_by([("conversation", "ascending"), ("row", "ascending")])
    if turns.num_rows:
        growth = growth_of(turns)
        for index, row in enumerate(turns["row"].to_pylist()):
            if growth.continues[index]:
                calls[row].update(added_input=int(growth.added[index]), rereads=int(growth.rereads[index]))
    return AttemptCalls(attempt, calls, summarise(turns).tools())


def _call(number: int, line: Row) -> Row:
    charges = [_charge(name, line[name], line[f"{name}_usd"]) for name in TOKEN_CLASSES if line[name]]
    return {
        "number": number,
        **{name: line[name] for name in _SHOWN},
        "processed_input": line["processed_input"] if line["has_usage"] else None,
        "added_input": None,
        "rereads": None,
        "charges": charges,
        "searches": (line["web_searches"] or 0) + (line["file_searches"] or 0),
        "fees": line["fees_usd"],
        "cost": line["cost_usd"],
    }


def _charge(token_class: str, tokens: int, cost: Decimal | None) -> Row:
    rate = None if cost is None else cost * 1_000_000 / tokens
    return {"token_class": token_class, "tokens": tokens, "usd_per_million": rate, "cost": cost}
