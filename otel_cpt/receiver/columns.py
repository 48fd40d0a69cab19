"""Spans made from columns, so that imported tables and logs are read exactly as OTLP is."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Hashes, flat, hash_texts, mix, values_of
from otel_cpt.errors import TooLargeError
from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList
from otel_cpt.receiver.contexts import Context
from otel_cpt.receiver.entries import Entries
from otel_cpt.receiver.pivot import Pivot
from otel_cpt.receiver.spans import span_columns

_VALUE_TYPES = (pa.binary(), pa.bool_(), pa.int64(), pa.float64())


def spans_from_columns(
    rules: Rules,
    *,
    trace: pa.Array,
    span: pa.Array,
    parent: pa.Array | None,
    start_ns: pa.Array,
    end_ns: pa.Array,
    attributes: Mapping[str, pa.Array],
    scope: str,
    failed: pa.Array | None = None,
) -> Observations:
    """Ids are names or 64-bit hashes: equal ones are a resend, and a null parent marks a root.

    An attribute is a column, null where it is absent, or one value for every span.
    """
    high, count = _ids(trace), len(trace)
    if not count:
        return Observations()
    context = Context(fixed=((obs.SCOPE_NAME, scope),))
    pivot = Pivot("span", _entries(attributes, count), [context], np.zeros(count, np.intp), AllowList(rules))
    if pivot.too_long.any():
        raise TooLargeError(f"a task id or another label is over {MAX_TEXT_BYTES} bytes")
    if failed is not None:
        pivot.add_fixed(obs.FAILED, np.flatnonzero(values_of(_column(failed), False)))
    parents = np.zeros(count, np.uint64) if parent is None else _ids(parent)
    start, end = (values_of(_column(times).cast(pa.int64())) for times in (start_ns, end_ns))
    return pivot.observations(
        span_columns(high, mix(high), _ids(span), parents, start, end), np.ones(count, bool)
    )


def _column(values: pa.Array | Array) -> pa.Array:
    column = flat(values) if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _ids(names: pa.Array) -> Hashes:
    column = _column(names)
    if pa.types.is_integer(column.type) or pa.types.is_null(column.type):
        return values_of(column.cast(pa.uint64(), safe=False))
    return np.where(values_of(column.is_valid()), hash_texts(column), np.uint64(0))


def _entries(attributes: Mapping[str, pa.Array], count: int) -> Entries:
    rows: list[Array] = []
    of: list[Array] = []
    keys: list[Array] = []
    fields: list[list[pa.Array]] = [[] for _ in _VALUE_TYPES]
    for key, values in enumerate(attributes.values()):
        constant = isinstance(values, str | int | float)
        column = _column(pa.array([values]) if constant else values)
        own = _value_field(column.type)
        encoded = column.cast(_VALUE_TYPES[own]).dictionary_encode()
        rows.append(np.arange(count) if constant else np.flatnonzero(values_of(column.is_valid())))
        of.append(
            np.broadcast_to(values_of(encoded.indices.drop_null()), len(rows[-1])) + sum(map(len, keys))
        )
        keys.append(np.full(len(encoded.dictionary), key))
        for index, kind in enumerate(_VALUE_TYPES):
            fields[index].append(encoded.dictionary if index == own else pa.nulls(len(keys[-1]), kind))
    values = pa.StructArray.from_arrays([pa.concat_arrays(pieces) for pieces in fields], names=list("sbid"))
    return Entries(
        count, np.concatenate(rows), np.concatenate(of), np.concatenate(keys), list(attributes), values
    )


def _value_field(kind: pa.DataType) -> int:
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return 3
    return 1 if pa.types.is_boolean(kind) else 2 if pa.types.is_integer(kind) else 0
