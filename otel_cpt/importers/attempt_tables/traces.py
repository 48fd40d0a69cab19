"""The second pass over a table: its rows as spans, a batch at a time."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Groups, Mask, flat, mix, positions, values_of
from otel_cpt.errors import InputError
from otel_cpt.importers.attempt_tables.grouping import attempts_of, key_of, reject, repeated, roots_of
from otel_cpt.importers.attempt_tables.staging import Staged
from otel_cpt.importers.attempt_tables.tokens import Columns, accounting_of, cache_is_apart, counts, totals
from otel_cpt.importers.spans import BATCH_SPANS, LABELS, OF_ATTEMPT, TOKENS, micros, undated_time
from otel_cpt.store import Ledger
from otel_cpt.store.imports import first_time
from otel_cpt.wording import counted

_SECOND = 10**6


def spans_of_tables(ledger: Ledger, tables: Sequence[Staged]) -> Iterator[pa.Table]:
    for table in tables:
        table.file.attempts = table.file.verdicts = 0
    traces = [_Traces(ledger, table) for table in tables if len(table.rows)]
    runs = [each for each in traces if each.table.layout.protocol and not each.table.layout.of_calls]
    return itertools.chain.from_iterable(
        [each.calls_beneath(runs) if each.table.layout.needs_runs else each.spans() for each in traces]
    )


class _Traces:
    def __init__(self, ledger: Ledger, table: Staged) -> None:
        self.table, rows = table, table.rows
        self._accounting = accounting_of(rows, raw_counts=table.layout.raw_counts)
        self._rounding = _rounding(rows) if table.layout.verdicts_only else 0
        self._undated = 0
        if "start" not in rows.column_names or rows["start"].null_count:
            # A verdict goes to the latest attempt before it, so it cannot be dated in the past.
            default = datetime.now(UTC) if table.layout.verdicts_only else undated_time(ledger)
            self._undated = micros(first_time(ledger, table.digest, default))

    def spans(self) -> Iterator[pa.Table]:
        table, rows = self.table, self.table.rows
        groups = attempts_of(table)
        if table.layout.verdicts_only:
            table.file.verdicts = len(rows)
        else:
            table.file.attempts = groups.count if groups else len(rows)
        if groups is None:
            starts = range(0, len(rows), BATCH_SPANS)
            return (self._row_each(_columns(rows.slice(start, BATCH_SPANS))) for start in starts)
        batch = ((np.cumsum(groups.sizes()) - 1) // BATCH_SPANS)[groups.of]
        chosen = (batch == number for number in np.unique(batch))
        return (self._grouped(_columns(rows.filter(mask)), Groups(groups.of[mask])) for mask in chosen)

    def calls_beneath(self, runs: Sequence["_Traces"]) -> Iterator[pa.Table]:
        """A protocol call table has no tasks. Its rows take the place of their run's totals."""
        table = self.table
        if not runs:
            raise InputError(f"{table.file.path}: these calls name no task; import the run table with them")
        shared = [f for f in LABELS if all(f in each.table.layout.columns for each in (self, *runs))]
        run_keys, keys = np.concatenate([key_of(run.table, shared) for run in runs]), key_of(table, shared)
        of = positions(keys, run_keys)
        reject(table, of < 0, "no row of the run table has this experiment_id and run_id")
        reject(table, np.isin(keys, run_keys[repeated(run_keys)]), "several runs have this call's run_id")
        roots = _columns(pa.concat_tables([run._as_parents() for run in runs]).take(of))
        calls = _columns(table.rows)
        complete = _add_up(calls, roots, Groups(keys))
        if not complete.all():
            table.file.notes.append(
                f"{table.file.path}: left out {counted(int((~complete).sum()), 'call')}. Where calls do not "
                "add up to their run's cost or count of calls, the run's own totals stand"
            )
        apart = values_of(roots["cache_apart"]) | cache_is_apart(calls, self._accounting)
        spans = self._parts(calls, values_of(roots["id"]), values_of(roots["start"]), apart)
        return iter([pa.table(spans).filter(complete)])

    def _as_parents(self) -> pa.Table:
        rows = _columns(self.table.rows)
        apart = cache_is_apart(rows, self._accounting)
        known = {name: counts(rows, name) for name in ("cost", "requests")}
        return pa.table(known | {"id": rows["id"], "start": self._times(rows)[0], "cache_apart": apart})

    def _row_each(self, rows: Columns) -> pa.Table:
        start, end = self._times(rows)
        start += self._rounding * ~np.isnan(counts(rows, "start"))
        roots = self._roots(rows, start, np.maximum(start, end))
        if self.table.layout.verdicts_only:
            roots = {name: column for name, column in roots.items() if name not in ("model", "failed")}
        else:
            roots |= self._usage(rows)
        return _stacked(roots, *_other_roles(rows, values_of(rows["id"]), start))

    def _grouped(self, rows: Columns, groups: Groups) -> pa.Table:
        roots = roots_of(rows, groups)
        ids, stated = values_of(roots["id"]), counts(rows, "start")
        earliest = groups.min(np.where(np.isnan(stated), np.inf, stated))
        dated = np.isfinite(earliest)
        start, _ = self._times(roots | {"start": pa.array(earliest, mask=~dated)})
        parts = self._parts(rows, ids[groups.of], start[groups.of])
        ends = values_of(parts["end"])
        end = np.where(dated, groups.max(ends), start + groups.sum(ends - values_of(parts["start"])))
        spans = {name: column for name, column in self._roots(roots, start, end).items() if name != "model"}
        return _stacked(spans, parts, *_other_roles(rows, ids[groups.of], start[groups.of]))

    def _times(self, rows: Columns, default: Array | None = None) -> tuple[Array, Array]:
        if default is None:
            # The order of rows must not matter, and among tries at a task a pass is the last.
            passed = values_of(pc.equal(rows["outcome"], "pass"), False) if "outcome" in rows else False
            default = np.asarray(self._undated + passed * (not self.table.layout.verdicts_only) * _SECOND)
        stated, ended = counts(rows, "start"), counts(rows, "end")
        duration = np.nan_to_num(counts(rows, "seconds")) * _SECOND
        start = np.where(np.isnan(stated), np.where(np.isnan(ended), default, ended - duration), stated)
        return start.astype(np.int64), np.where(np.isnan(ended), start + duration, ended).astype(np.int64)

    def _roots(self, rows: Columns, start: Array, end: Array) -> Columns:
        roots = rows | {
            "trace": rows["id"],
            "span": rows["id"],
            "start": pa.array(start),
            "end": pa.array(end),
        }
        roots["whole"] = pa.repeat(True, len(start))
        if not self.table.layout.verdicts_only:
            roots["opens"] = roots["whole"]
        if "scaffold" in rows and "config" not in rows:
            # In the CPCT schema what is compared is a scaffold with a model.
            named = [rows[name] for name in ("scaffold", "model") if name in rows]
            roots["config"] = pc.coalesce(pc.binary_join_element_wise(*named, "/"), *named)
        return roots

    def _parts(self, rows: Columns, trace: Array, begun: Array, cache_apart: Mask | None = None) -> Columns:
        start, end = self._times(rows, begun + np.nan_to_num(counts(rows, "call_index")))
        own = {name: column for name, column in rows.items() if name not in LABELS | OF_ATTEMPT}
        placed = {"trace": trace, "parent": trace, "span": values_of(rows["id"]), "start": start, "end": end}
        return own | self._usage(rows, cache_apart) | {name: pa.array(each) for name, each in placed.items()}

    def _usage(self, rows: Columns, cache_apart: Mask | None = None) -> Columns:
        layout, usage = self.table.layout, totals(rows, self._accounting, cache_apart)
        cost, has_usage = counts(rows, "cost"), np.zeros(len(rows["id"]), bool)
        for name in usage.keys() & TOKENS:
            has_usage |= values_of(usage[name].is_valid())
        # A part with neither cost nor tokens is a call without usage, which leaves its attempt uncosted.
        is_call = has_usage | np.isnan(cost) & ("stage" in rows) | layout.of_calls | layout.protocol
        if "model" in rows:
            is_call |= values_of(rows["model"].is_valid())
        stated = is_call & ~np.isnan(cost)
        requests = np.nan_to_num(counts(rows, "requests"), nan=layout.of_calls)
        # A run's totals are no request of their own, so that its calls can take their place.
        is_request = is_call & ~((layout.protocol and not layout.of_calls) & (has_usage | (cost > 0)))
        return usage | {
            "operation": pc.if_else(is_request, "chat", pa.scalar(None, pa.string())),
            "requests": pa.array(requests, mask=~is_call),
            "cost": pa.array(cost, mask=~stated),
            "cost_source": pc.if_else(stated, "stated", pa.scalar(None, pa.string())),
            "other_cost": pa.array(cost, mask=is_call | np.isnan(cost)),
        }


def _rounding(rows: pa.Table) -> int:
    """How much later than written these times may be: a verdict of 10 May is after that day's attempts."""
    times = values_of(rows["start"]) if "start" in rows.column_names else np.zeros(1, int)
    return next(unit - 1 for unit in (86_400 * _SECOND, _SECOND, 1) if not (times % unit).any())


def _add_up(calls: Columns, runs: Columns, groups: Groups) -> Mask:
    """For each call, whether its run's calls are all there and account for the cost that it states."""
    count, cost = values_of(runs["requests"]), values_of(runs["cost"])
    costs = groups.sum(counts(calls, "cost"))[groups.of]
    all_there = np.isnan(count) | (count == groups.sizes()[groups.of])
    return np.asarray(all_there & (np.isnan(cost) | np.isclose(costs, cost, rtol=1e-6, atol=1e-9)))


def _other_roles(rows: Columns, trace: Array, start: Array) -> Iterator[Columns]:
    for number, role in enumerate(("judge", "simulator"), 1):
        if (cost := rows.get(f"{role}_cost")) is not None:
            span = mix(values_of(rows["id"]), np.full(len(trace), number))
            spans = {"trace": trace, "span": span, "parent": trace, "start": start, "end": start}
            table = pa.table(spans | {"role": pa.repeat(role, len(trace)), "other_cost": cost})
            yield _columns(table.filter(pc.greater(cost, 0)))


def _columns(table: pa.Table) -> Columns:
    return {name: flat(table[name]) for name in table.column_names}


def _stacked(*spans: Columns) -> pa.Table:
    return pa.concat_tables(map(pa.table, spans), promote_options="permissive")
