"""Cost lines are stored narrow: what many share stands once, in `profiles`."""

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Groups, flat, hash_rows, positions, values_of
from otel_cpt.store.numbering import Numbering

PROFILE_COLUMNS = (
    *("kind", "source", "service", "scope", "environment", "role", "stage", "agent", "agent_depth", "tool"),
    *(
        "after_tool",
        "billing",
        "dims",
        "provider",
        "model",
        "request_model",
        "service_tier",
        "speed",
        "region",
    ),
    *("effort", "reported_by", "failed", "has_usage", "flags", "weight"),
    *("priced_provider", "priced_model", "cost_source", "assumptions"),
)


def split(lines: pa.Table, numbering: Numbering) -> tuple[pa.Table, pa.Table]:
    """Rows for `cost_lines`, and those for `profiles` that `numbering` did not have."""
    shared = lines.select(PROFILE_COLUMNS)
    profiles = Groups(hash_rows(shared))
    numbers, new = numbering.assign(profiles.keys)
    narrow = lines.drop_columns(list(PROFILE_COLUMNS)).append_column(
        "profile", pa.array(numbers[profiles.of])
    )
    added = shared.take(profiles.first[new]).append_column("profile", pa.array(numbers[new]))
    return narrow, added.append_column("hash", pa.array(profiles.keys[new]))


def join(narrow: pa.Table, profiles: pa.Table) -> pa.Table:
    """The reverse, with text as dictionaries. `profiles` may have only some columns."""
    at = pa.array(positions(values_of(narrow["profile"]), values_of(profiles["profile"])))
    lines = narrow.drop_columns("profile")
    for name in (name for name in PROFILE_COLUMNS if name in profiles.column_names):
        column = flat(profiles[name])
        encoded = pc.dictionary_encode(column) if pa.types.is_string(column.type) else column
        lines = lines.append_column(name, encoded.take(at))
    return lines
