"""The ledger's attempts, in the form that detection reads."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from otel_cpt.analysis.arrays import Floats, Ints, run_starts
from otel_cpt.analysis.drift.attempts import HOUR, Attempts
from otel_cpt.analysis.drift.split import Usage
from otel_cpt.arrays import values_of
from otel_cpt.store.views import TOKEN_CLASSES, money_of

COLUMNS = (
    "environment", "task_type", "config", "task_id", "attempt_id", "started_at", "outcome", "control",
    "cost_usd", "chain_cost_usd", "judge_cost_usd", "weight", "outcome_weight",
)  # fmt: skip
DETAILS = ("trace_id", "model_calls", *TOKEN_CLASSES, *money_of(TOKEN_CLASSES))
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Scope(NamedTuple):
    """Figures are never pooled across these."""

    environment: str | None
    task_type: str


def micros(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def instant(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


def by_scope(table: pa.Table) -> Iterator[tuple[Scope, Attempts]]:
    """From `COLUMNS` of the view `attempts`, and `DETAILS` if alerts are to be explained."""
    table = table.combine_chunks()
    (environments, environment), (types, task_type) = _codes(table["environment"]), _codes(table["task_type"])
    scope = environment * len(types) + task_type
    real = np.flatnonzero(
        ~values_of(table["control"], False) & values_of(table["started_at"].is_valid(), False)
    )
    rows = real[np.argsort(scope[real], kind="stable")]
    columns = _Columns(table)
    for own in np.split(rows, np.flatnonzero(run_starts(scope[rows]))[1:]) if len(rows) else ():
        yield Scope(environments[environment[own[0]]], types[task_type[own[0]]]), columns.attempts(own)


def nothing(table: pa.Table) -> Attempts:
    return _Columns(table.slice(0, 0).combine_chunks()).attempts(np.zeros(0, np.int64))


class _Columns:
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._start = values_of(table["started_at"].cast(pa.int64()), 0)
        self._configs, self._config = _codes(table["config"])
        self._task = values_of(pc.dictionary_encode(table["task_id"]).combine_chunks().indices, -1)
        self._passed = values_of(pc.equal(table["outcome"], "pass"), False)
        self._unverified = values_of(pc.equal(table["outcome"], "unverified"), True)
        self._costed = values_of(table["cost_usd"].is_valid(), False)
        self._filled: dict[str, NDArray[Any]] = {}

    def attempts(self, rows: Ints) -> Attempts:
        rows = rows[np.argsort(self._start[rows])]
        # Ties are ordered by id, so that the order of arrival never matters.
        ids = self._column("attempt_id")[rows].astype(np.uint32)
        rows = rows[np.argsort(np.cumsum(run_starts(self._start[rows])) << 32 | ids, kind="stable")]
        start, costed = self._start[rows], self._costed[rows]
        codes, config = np.unique(self._config[rows], return_inverse=True)
        hour = np.cumsum(run_starts(start // HOUR))
        return Attempts(
            configs={self._configs[code]: index for index, code in enumerate(codes.tolist())},
            details=self,
            start=start,
            config=config,
            task=np.unique(hour << 32 | self._task[rows].astype(np.int64) + 1, return_inverse=True)[1],
            passed=self._passed[rows],
            unverified=self._unverified[rows],
            costed=costed,
            cost=self._column("cost_usd")[rows],
            chain_cost=self._column("chain_cost_usd")[rows],
            judge_cost=self._column("judge_cost_usd")[rows],
            weight=self._column("weight", 1)[rows] * costed,
            outcome_weight=self._column("outcome_weight", 1)[rows],
            row=rows,
        )

    def usage(self, attempts: Attempts) -> Usage:
        def total(values: NDArray[Any]) -> float:
            return float((values * attempts.weight).sum())

        def totals(suffix: str) -> Floats:
            return np.array([total(self._column(name + suffix)[attempts.row]) for name in TOKEN_CLASSES])

        return Usage(
            attempts=float(attempts.weight.sum()),
            passes=total(attempts.passed),
            cost=total(attempts.cost),
            calls=total(self._column("model_calls")[attempts.row]),
            tokens=totals(""),
            token_costs=totals("_usd"),
        )

    def traces(self, attempts: Attempts) -> tuple[str, ...]:
        traces = (self._table["trace_id"][row].as_py() for row in attempts.row.tolist())
        return tuple(dict.fromkeys(filter(None, traces)))

    def _column(self, name: str, unknown: int = 0) -> NDArray[Any]:
        if name not in self._filled:
            self._filled[name] = values_of(self._table[name], unknown)
        return self._filled[name]


def _codes(column: pa.ChunkedArray) -> tuple[list[Any], Ints]:
    encoded = pc.dictionary_encode(column.cast(pa.string()), null_encoding="encode").combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)
