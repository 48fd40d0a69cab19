"""A table's token columns as totals: input with its cache, output with its reasoning."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Hashes, Mask, contains, distinct, hash_texts, values_of

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class Accounting:
    """The models whose input column leaves the cache out, and whose output leaves reasoning out.

    One row that proves it settles it for all of that model's rows.
    """

    cache_apart: Hashes
    reasoning_apart: Hashes


def accounting_of(rows: pa.Table, *, raw_counts: bool) -> Accounting:
    cache_apart, reasoning_apart = [np.zeros(0, np.uint64)], [np.zeros(0, np.uint64)]
    if {"cache_read", "cache_write", "reasoning"} & set(rows.column_names):
        for batch in rows.to_batches():
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            for found, proof in zip(
                (cache_apart, reasoning_apart), _proofs(columns, raw_counts), strict=True
            ):
                found.append(distinct(_models(columns)[proof]))
    return Accounting(np.concatenate(cache_apart), np.concatenate(reasoning_apart))


def totals(columns: Columns, accounting: Accounting, cache_apart: Mask | None = None) -> Columns:
    """The token columns of spans. A row that knows only one side cannot be priced, so has neither."""
    models = _models(columns)
    apart = contains(models, accounting.cache_apart) if cache_apart is None else cache_apart
    cache, reasoning = _cache(columns), _part(columns, "reasoning")
    sides = {
        "input": _first(
            counts(columns, "processed_input"),
            counts(columns, "fresh_input") + cache,
            counts(columns, "input") + cache * apart,
        ),
        "output": _first(
            counts(columns, "whole_output"),
            counts(columns, "visible_output") + reasoning,
            counts(columns, "output") + reasoning * contains(models, accounting.reasoning_apart),
        ),
    }
    unusable = np.isnan(sides["input"] + sides["output"]) & np.isnan(counts(columns, "cost"))
    parts = ("cache_read", "cache_write", "cache_write_1h", "reasoning")
    sides |= {name: counts(columns, name) for name in parts if name in columns}
    return {name: pa.array(values, mask=unusable | np.isnan(values)) for name, values in sides.items()}


def cache_is_apart(columns: Columns, accounting: Accounting) -> Mask:
    return contains(_models(columns), accounting.cache_apart)


def counts(columns: Columns, name: str) -> Array:
    """A numeric column as floats, NaN where unknown."""
    if name not in columns:
        return np.full(len(columns["id"]), np.nan)
    return values_of(columns[name].cast(pa.float64(), safe=False), np.nan)


def _proofs(columns: Columns, raw_counts: bool) -> Iterator[Mask]:
    given, output = counts(columns, "input"), counts(columns, "output")
    cache, reasoning = _cache(columns), _part(columns, "reasoning")
    excess = counts(columns, "total") - given - output
    omitted = _first(counts(columns, "processed_input") - given, excess)
    anthropic = raw_counts & np.isnan(omitted) & _is_anthropic(columns)
    yield (cache > 0) & ((cache > given) | (omitted == cache) | (excess == cache + reasoning) | anthropic)
    omitted = _first(counts(columns, "whole_output") - output, excess)
    yield (reasoning > 0) & ((reasoning > output) | (omitted == reasoning) | (excess == cache + reasoning))


def _is_anthropic(columns: Columns) -> Mask:
    found = np.zeros(len(columns["id"]), bool)
    for name in columns.keys() & {"model", "provider"}:
        pattern = "claude|anthropic|sonnet|opus|haiku"
        found |= values_of(pc.match_substring_regex(columns[name], pattern, ignore_case=True), False)
    return found


def _models(columns: Columns) -> Hashes:
    return hash_texts(columns["model"]) if "model" in columns else np.zeros(len(columns["id"]), np.uint64)


def _part(columns: Columns, name: str) -> Array:
    return np.nan_to_num(counts(columns, name))


def _cache(columns: Columns) -> Array:
    return _part(columns, "cache_read") + _part(columns, "cache_write")


def _first(*candidates: Array) -> Array:
    found = candidates[0]
    for candidate in candidates[1:]:
        found = np.where(np.isnan(found), candidate, found)
    return found
