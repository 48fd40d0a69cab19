"""Cost lines are stored narrow: what many share stands once, in `profiles`."""

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Groups, flat, hash_rows, positions, values_of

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


def split(lines: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Rows for `cost_lines`, and the distinct rows for `profiles`."""
    shared = lines.select(PROFILE_COLUMNS)
    ids = hash_rows(shared)
    profiles = shared.append_column("profile", pa.array(ids)).take(Groups(ids).first)
    return lines.drop_columns(list(PROFILE_COLUMNS)).append_column("profile", pa.array(ids)), profiles


def join(narrow: pa.Table, profiles: pa.Table) -> pa.Table:
    """The reverse, with text as dictionaries. `profiles` may have only some columns."""
    at = pa.array(positions(values_of(narrow["profile"]), values_of(profiles["profile"])))
    lines = narrow.drop_columns("profile")
    for name in profiles.drop_columns("profile").column_names:
        column = flat(profiles[name])
        encoded = pc.dictionary_encode(column) if pa.types.is_string(column.type) else column
        lines = lines.append_column(name, encoded.take(at))
    return lines
