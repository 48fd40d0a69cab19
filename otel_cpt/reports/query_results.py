"""The result of a user's query, whatever its types, as JSON values or as text."""

import json
import math
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def as_records(result: pa.Table) -> list[dict[str, Any]]:
    names = _distinct_names(result)
    columns = [map(_json_value, column.to_pylist()) for column in result.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def as_cells(result: pa.Table) -> pa.Table:
    """With only the types that a terminal or a CSV file can show."""
    return pa.table([_cells(column) for column in result.columns], names=_distinct_names(result))


def _distinct_names(result: pa.Table) -> list[str]:
    names = result.column_names
    return [
        f"{name}_{names[:at].count(name)}" if name in names[:at] else name for at, name in enumerate(names)
    ]


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_interval(kind):
        values = (None if v is None else json.dumps(_json_value(v), default=str) for v in column.to_pylist())
        return pa.array(values, pa.string())
    if pa.types.is_decimal(kind) and kind.scale:
        # Arrow writes small decimals with an exponent; the nearest double prints as people write it.
        return pc.cast(column.cast(pa.string()), pa.float64())
    return column.cast(pa.string()) if isinstance(kind, pa.BaseExtensionType) else column


def _json_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    return [_json_value(item) for item in value] if isinstance(value, list | tuple) else value
