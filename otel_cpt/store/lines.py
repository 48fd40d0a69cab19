"""Cost lines are stored narrow: what many share stands once, in `profiles`, and rare counts in one list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Groups, flat, hash_rows, offsets_of, positions, take, unnest, values_of
from otel_cpt.processor.tokens import DETAILS
from otel_cpt.store.numbering import Numbering

PROFILE_COLUMNS = (
    "kind", "source", "service", "scope", "environment", "role", "stage", "agent", "agent_depth", "tool",
    "after_tool", "billing", "dims", "provider", "model", "request_model", "service_tier", "speed", "region",
    "effort", "reported_by", "failed", "has_usage", "flags", "weight", "priced_provider", "priced_model",
    "cost_source", "assumptions",
)  # fmt: skip


def split(lines: pa.Table, numbering: Numbering) -> tuple[pa.Table, pa.Table]:
    """Rows for `cost_lines`, and those for `profiles` that `numbering` did not have."""
    shared = lines.select(PROFILE_COLUMNS)
    profiles = Groups(hash_rows(shared))
    numbers, new = numbering.assign(profiles.keys)
    narrow = pack_details(lines.drop_columns(list(PROFILE_COLUMNS)))
    narrow = narrow.append_column("profile", pa.array(numbers[profiles.of]))
    added = shared.take(profiles.first[new]).append_column("profile", pa.array(numbers[new]))
    return narrow, added.append_column("hash", pa.array(profiles.keys[new]))


def join(narrow: pa.Table, profiles: pa.Table) -> pa.Table:
    """The reverse, with text as dictionaries. `profiles` may have only some columns."""
    at = pa.array(positions(values_of(narrow["profile"]), values_of(profiles["profile"])))
    lines = unpack_details(narrow)
    for name in (name for name in PROFILE_COLUMNS if name in profiles.column_names):
        column = flat(profiles[name])
        encoded = pc.dictionary_encode(column) if pa.types.is_string(column.type) else column
        lines = lines.append_column(name, encoded.take(at))
    return lines


def pack_details(lines: pa.Table) -> pa.Table:
    """DuckDB spends as long on a column of nulls as on a full one, and most lines have none of these."""
    columns, sizes = [flat(lines[name]) for name in DETAILS], np.zeros(len(lines), np.int64)
    for place, column in enumerate(columns, 1):
        if column.null_count < len(column):
            sizes[values_of(column.is_valid())] = place
    details = pa.nulls(len(lines), pa.list_(pa.int64()))
    if sizes.any():
        rows, places = np.nonzero(np.arange(len(DETAILS)) < sizes[:, None])
        values = pa.concat_arrays(columns).take(places * len(lines) + rows)
        details = pa.ListArray.from_arrays(offsets_of(sizes), values, mask=pa.array(sizes == 0))
    return lines.drop_columns(list(DETAILS)).append_column("details", details)


def unpack_details(lines: pa.Table) -> pa.Table:
    values, offsets = unnest(lines["details"])
    sizes = np.diff(offsets) * values_of(lines["details"].is_valid())
    longest, nothing = sizes.max(initial=0), pa.nulls(len(lines), pa.int64())
    for place, name in enumerate(DETAILS):
        column = (
            take(values, np.where(place < sizes, offsets[:-1] + place, -1)) if place < longest else nothing
        )
        lines = lines.append_column(name, column)
    return lines.drop_columns("details")
