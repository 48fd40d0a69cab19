"""Cost lines as a store that follows a lake keeps them: like calls summed into one line.

Calls are alike when they share their part, their profile, their minute and their band of input size.
So every total over whole minutes is exact, and a line's mean request is charged what each of them was.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import money
from otel_cpt.arrays import Array, Groups, Hashes, flat, hash_rows, mix, values_of
from otel_cpt.pricing.billing import ROLLED_UP
from otel_cpt.processor.spend import CLASS_COSTS, equals
from otel_cpt.processor.tokens import CLASSES, DETAILS
from otel_cpt.store.lines import PROFILE_COLUMNS, pack_details

_SUMMED = (
    "requests", *CLASSES, "cache_write_1h", *DETAILS, "reported_cost_usd", "cost_usd", *CLASS_COSTS,
    "fees_usd",
)  # fmt: skip
_MINUTE_US = 60 * 10**6
_MOST_CALLS = 8192
"""In one line. With dearer calls left alone, a line's money then fits its type."""


def roll_up(lines: pa.Table, sizes: Sequence[int]) -> tuple[pa.Table, pa.Table]:
    """Rows for `cost_lines` and for `profiles`, which `hash` links. `sizes` part the bands."""
    # The tool before each call would keep most of them apart, and says nothing about a sum.
    shared = lines.select(PROFILE_COLUMNS).drop_columns("after_tool")
    profile = mix(hash_rows(shared))
    groups = Groups(_likeness(lines, profile, sizes))
    rolled = lines.select(["unit", "part", "counted", "trace_high", "trace_low"]).take(groups.first)
    started, ended = (values_of(lines[name].cast(pa.int64())) for name in ("started_at", "ended_at"))
    columns = {
        "hash": pa.array(profile[groups.first]),
        "span": pa.array(groups.min(values_of(lines["span"]))),
        "started_at": pa.array(groups.min(started), pa.timestamp("us")),
        "ended_at": pa.array(groups.max(ended), pa.timestamp("us")),
    }
    for name in _SUMMED:
        column = flat(lines[name])
        unknown = values_of(column.is_null())[groups.first]
        columns[name] = pa.array(groups.sum(_whole(column)), mask=unknown).view(column.type)
    rolled = pa.table(dict(zip(rolled.column_names, rolled.columns, strict=True)) | columns)
    return pack_details(rolled), _profiles(shared, profile)


def _likeness(lines: pa.Table, profile: Hashes, sizes: Sequence[int]) -> Hashes:
    number = {name: _whole(lines[name]) for name in _SUMMED if lines[name].null_count < len(lines)}
    zeros, row = np.zeros(len(lines), np.int64), np.arange(1, len(lines) + 1)
    # Where a sum would not be priced like its members, a call keeps a line to itself.
    alone = (number.get("requests", zeros) != 1) | equals(lines["source"], "metric")
    alone |= number.get("cache_write_1h", zeros) > number["cache_write"]
    for name in number.keys() & {*DETAILS, "fees_usd"}:
        alone |= number[name] != 0
    for name in number.keys() & {"cost_usd", "reported_cost_usd"}:
        alone |= number[name] >= money.LIMIT // _MOST_CALLS
    known = (number.get("reported_cost_usd", zeros) > 0) + 2 * (number["cache_write"] > 0)
    for name in number:
        known = 2 * known + values_of(lines[name].is_valid())
    return mix(
        values_of(lines["unit"]) + values_of(lines["counted"]),
        values_of(lines["part"]),
        profile,
        values_of(lines["started_at"].cast(pa.int64())) // _MINUTE_US,
        np.searchsorted(sizes, number["fresh_input"] + number["cache_read"] + number["cache_write"]),
        known,
        np.where(alone, -row, row // _MOST_CALLS),
    )


def _whole(column: pa.Array | pa.ChunkedArray) -> Array:
    return money.to_pico(column) if column.type == money.USD else values_of(column)


def _profiles(shared: pa.Table, profile: Hashes) -> pa.Table:
    kinds = Groups(profile)
    first = shared.take(kinds.first)
    columns = {
        name: column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
        for name, column in zip(first.column_names, first.columns, strict=True)
    }
    flags = pc.binary_join_element_wise(columns["flags"], ROLLED_UP, ",", null_handling="skip")
    return pa.table(columns | {"flags": flags, "hash": kinds.keys})
