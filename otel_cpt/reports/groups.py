"""Attempts, read from a ledger and split into the groups that figures are given for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, tzinfo
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.analysis.arrays import Ints, run_starts
from otel_cpt.analysis.sample import Sample
from otel_cpt.analysis.windows import UNITS, Window, windows_of
from otel_cpt.arrays import Array, flat, values_of
from otel_cpt.errors import UsageError
from otel_cpt.store import Selection
from otel_cpt.store.samples import DIMENSION, LABELS, STRATUM, read_sample
from otel_cpt.store.views import Views

Document = dict[str, Any]

MAX_GROUPS = 50_000


@dataclass(frozen=True)
class Group:
    labels: Document
    sample: Sample
    window: Window | None = None


def dimensions(by: Sequence[str]) -> list[str]:
    """The stratum, then each further name once."""
    for name in by:
        if name not in (*LABELS, *UNITS) and not (name.startswith(DIMENSION) and name != DIMENSION):
            known = ", ".join([*UNITS, *(label for label in LABELS if label not in STRATUM), "dim.NAME"])
            raise UsageError(
                f"cannot group by {name!r}; choose from {known}. "
                "`otel-cpt explain --by` splits spend by stage, model or tool"
            )
    names = list(dict.fromkeys([*STRATUM, *by]))
    if len(units := [name for name in names if name in UNITS]) > 1:
        raise UsageError(f"group by one unit of time, not by {' and '.join(units)}")
    return names


def read_groups(
    views: Views, selection: Selection, names: Sequence[str], more: Sequence[str] = (), zone: tzinfo = UTC
) -> list[Group]:
    """Sorted by `names`, with missing labels first. `more` names further columns of each sample."""
    labels = [name for name in names if name not in UNITS]
    if len(labels) < len(names):
        more = list(dict.fromkeys([*more, "started_at"]))
    return split(read_sample(views, labels, more, selection), names, zone)


def split(table: pa.Table, names: Sequence[str], zone: tzinfo = UTC) -> list[Group]:
    """Split the result of a sample query. A column of text stays in the table: see `Sample.more["row"]`."""
    if not table.num_rows:
        return []
    columns = (table[name] for name in table.column_names if name.startswith("label_"))
    coded: list[tuple[Sequence[Any], Ints]] = [
        _by_time(table["more_started_at"], name, zone) if name in UNITS else _by_label(next(columns))
        for name in names
    ]
    group = np.zeros(table.num_rows, np.int64)
    for values, codes in coded:
        if len(values) > 1:
            group = _compact(group) * len(values) + codes
    by_group = _stable_order(group)
    starts = np.flatnonzero(run_starts(group.take(by_group))).tolist()
    if len(starts) > MAX_GROUPS:
        raise UsageError(
            f"that makes {len(starts):,} groups, and the limit is {MAX_GROUPS:,}; select fewer attempts, "
            "or query the `tasks` and `attempts` views with `otel-cpt sql`"
        )
    bounds = list(pairwise([*starts, len(group)]))
    order = _in_order(table, by_group, bounds)
    core = {
        each.name: _taken(values_of(table[each.name]), order)
        for each in fields(Sample)
        if each.name != "more"
    }
    more = {
        name.removeprefix("more_"): _taken(_numpy(table[name]), order)
        for name in table.column_names
        if name.startswith("more_") and name != "more_task_id"
    }
    groups, everything = [], Sample(**core, more={**more, "row": order})
    for start, end in bounds:
        chosen = {
            name: values[codes[order[start]]] for name, (values, codes) in zip(names, coded, strict=True)
        }
        window = next((value for value in chosen.values() if isinstance(value, Window)), None)
        labels = {name: value.label if isinstance(value, Window) else value for name, value in chosen.items()}
        groups.append(Group(labels, everything.take(slice(start, end)), window))
    return groups


def _in_order(table: pa.Table, order: Ints, bounds: Sequence[tuple[int, int]]) -> Ints:
    """Sorts each stretch of `order` by task, repeat and attempt: as `lexsort` would, several times faster."""
    (_, repeats), (numbers, attempts) = _ranked(table["repeat"]), _ranked(table["attempt"])
    task, within_task = values_of(table["task"]), repeats * len(numbers) + attempts
    for start, end in bounds:
        rows = order[start:end]
        rows = rows.take(_stable_order(within_task.take(rows)))
        # Values sort faster than positions do, so each position rides in the low bits of its task's hash.
        tasks, low = task.take(rows), np.uint64(2 ** len(rows).bit_length() - 1)
        nearly = (np.sort(tasks & ~low | np.arange(len(rows), dtype=np.uint64)) & low).view(np.int64)
        # This parts the rare tasks that differ only in those bits, and takes one pass when there are none.
        order[start:end] = rows.take(nearly.take(np.argsort(tasks.take(nearly), kind="stable")))
    return order


def _stable_order(codes: Ints) -> Ints:
    # A stable sort of small integers is a radix sort.
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def _by_label(column: pa.ChunkedArray) -> tuple[list[Any], Ints]:
    values, codes = _ranked(column)
    return values.to_pylist(), codes


def _ranked(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct values in order, and each row's position among them."""
    only = np.broadcast_to(np.int64(0), len(column))
    if column.null_count == len(column):
        return pa.nulls(1), only
    encoded = flat(pc.dictionary_encode(column, null_encoding="encode"))
    order = pc.array_sort_indices(encoded.dictionary, null_placement="at_start")
    ranks = np.argsort(values_of(order))
    return encoded.dictionary.take(order), ranks.take(values_of(encoded.indices)) if len(ranks) > 1 else only


def _taken(column: Array, order: Ints) -> Array:
    """Several columns, such as the weights, mostly have one value throughout."""
    return column if (column == column[0]).all() else column.take(order)


def _by_time(column: pa.ChunkedArray, unit: str, zone: tzinfo) -> tuple[list[Window | None], Ints]:
    windows, index = windows_of(_numpy(column), unit, zone)
    return [None, *windows], index + 1


def _numpy(column: pa.ChunkedArray) -> Any:
    """Nulls become NaN or NaT."""
    return flat(column).to_numpy(zero_copy_only=False)


def _compact(codes: Ints) -> Ints:
    """Codes in the same order, small enough to be multiplied by a count of rows."""
    return codes if codes.max() < 2**31 else np.unique(codes, return_inverse=True)[1]
