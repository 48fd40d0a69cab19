"""Pricing cost lines, and what they add up to in an attempt."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import money
from otel_cpt.arrays import Array, Mask, flat, pick, sum_by, values_of
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.tokens import CLASSES, DETAILS

CLASS_COSTS = tuple(f"{name}_usd" for name in CLASSES)
PRICED = (
    "priced_provider", "priced_model", "cost_source", "assumptions", "cost_usd", *CLASS_COSTS, "fees_usd",
)  # fmt: skip
"""The columns that pricing adds to a line."""
PRICING_INPUTS = (
    "provider", "model", "request_model", "service_tier", "speed", "region", "started_at", "ended_at",
    "requests", "has_usage", *CLASSES, "cache_write_1h", *DETAILS, "reported_cost_usd", "reported_by",
    "source", "flags",
)  # fmt: skip
SUM_INPUTS = ("kind", "role", "failed")
"""What `sums` reads of a line besides those."""
MONEY_SUMS = ("agent_cost_usd", "judge_cost_usd", "simulator_cost_usd", *CLASS_COSTS)
COUNT_SUMS = ("model_calls", "unpriced_calls", "calls_without_usage", *CLASSES)
SUMS = (*MONEY_SUMS, *COUNT_SUMS, "known_costs", "unknown_costs")


def priced(lines: pa.Table, table: PriceTable, at: datetime | None = None) -> pa.Table:
    """The lines with their prices. A cost that a user's own table states outranks the price table."""
    # A metric's interval is not the time that its requests took.
    metered = equals(lines["source"], "metric")
    ended = pc.if_else(metered, None, lines["ended_at"]) if metered.any() else lines["ended_at"]
    prices = table.price(lines.drop_columns("ended_at").append_column("ended_at", ended), at)
    stated = equals(lines["reported_by"], "stated")
    instead = {"cost_usd": flat(lines["reported_cost_usd"]).cast(money.USD), "cost_source": "reported"}
    for name in PRICED:
        column = flat(prices[name])
        if stated.any():
            column = _replaced(column, stated, instead.get(name))
        lines = lines.append_column(name, column)
    return lines


def _replaced(column: pa.Array, where: Mask, value: pa.Array | str | None) -> pa.Array:
    if column.type == money.USD:
        pico = value.view(pa.int64()) if isinstance(value, pa.Array) else None
        return pc.if_else(where, pico, column.view(pa.int64())).view(money.USD)
    return pc.dictionary_encode(pc.if_else(where, pa.scalar(value, pa.string()), column.cast(pa.string())))


def equals(column: pa.Array | pa.ChunkedArray, text: str) -> Mask:
    column = flat(column)
    if pa.types.is_dictionary(column.type):
        matching = values_of(pc.equal(column.dictionary, text), False)
        if not matching.any():
            return np.zeros(len(column), bool)
        return pick(matching, values_of(column.indices, -1), False)
    return values_of(pc.equal(column, text), False)


def sums(lines: pa.Table, owner: Array, count: int) -> dict[str, Array]:
    """What priced lines add to each of `count` owners. A line whose owner is -1 adds to none."""
    owner = np.where(owner < 0, count, owner)
    agent, judge = equals(lines["role"], "agent"), equals(lines["role"], "judge")
    call = equals(lines["kind"], "model") & agent
    cost, known = money.to_pico(lines["cost_usd"]), values_of(lines["cost_usd"].is_valid())
    measured, requests = values_of(lines["has_usage"]), values_of(lines["requests"], 1)
    values = {
        "agent_cost_usd": cost * agent,
        "judge_cost_usd": cost * judge,
        "simulator_cost_usd": cost * ~(agent | judge),
        **{name: money.to_pico(lines[name]) * agent for name in CLASS_COSTS},
        "model_calls": requests * call,
        "unpriced_calls": requests * (call & measured & ~known),
        "calls_without_usage": requests * (call & ~measured),
        **{name: values_of(lines[name]) * agent for name in CLASSES},
        # Review time alone does not make an attempt costed: its calls may have been sampled away.
        "known_costs": agent & known & ~equals(lines["kind"], "review"),
        "unknown_costs": agent & ~known & (measured | ~(call & values_of(lines["failed"]))),
    }
    return {name: column[:count] for name, column in add_up(values, owner, count + 1).items()}


def add_up(values: dict[str, Array], owner: Array, count: int) -> dict[str, Array]:
    """Sums by owner. One whose money would not fit the ledger's type is capped and counts as unknown."""
    totals = {name: sum_by(owner, values[name], count) for name in SUMS}
    for name in MONEY_SUMS:
        if values[name].sum(dtype=float) >= money.LIMIT / 2:
            over = np.bincount(owner, values[name], count) >= money.LIMIT * (1 - 1e-9)
            totals[name][over] = money.LIMIT - 1
            totals["unknown_costs"] += over
    return totals
