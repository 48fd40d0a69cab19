"""Attempts and costs for analysis: money as floats, at the stored prices or at others."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from otel_cpt import money
from otel_cpt.arrays import Array, Groups, pick, positions, rows_of, unnest, values_of
from otel_cpt.pricing import PriceTable
from otel_cpt.pricing.billing import NAMES
from otel_cpt.pricing.tariff import since_epoch
from otel_cpt.processor import spend
from otel_cpt.processor.attempts import costs
from otel_cpt.processor.tokens import DETAILS
from otel_cpt.store import following, lines
from otel_cpt.store.ledger import Ledger, Selection

_LINES_AT_ONCE = 2**18
_MOST_THREADS = 4
_EVERYTHING = Selection()
_CHAIN = ("environment", "task_type", "config", "run_id", "task_id", "repeat")


@dataclass(frozen=True)
class Repricing:
    table: PriceTable
    at: datetime | None = None
    """Price every call as if it had been made then."""

    def changes(self, ledger: Ledger) -> bool:
        """False for the pinned table, if every call was made at the rates that held on the day of `at`."""
        if self.table.sha256 != ledger.prices().sha256:
            return True
        if self.at is None:
            return False
        names, day = ", ".join(NAMES), since_epoch(self.at).days
        used = ledger.query(
            f"""SELECT {names}, min(first) AS first, max(last) AS last FROM profiles JOIN (
                    SELECT profile, min(started_at) AS first, max(started_at) AS last
                    FROM cost_lines GROUP BY profile
                ) USING (profile) GROUP BY ALL"""
        )
        for *kind, first, last in zip(*used.to_pydict().values(), strict=True):
            days, tariff = (day, since_epoch(first).days, since_epoch(last).days), self.table.tariff(*kind)
            if tariff and any(min(days) < change <= max(days) for change in tariff.days):
                return True
        return False


def read_attempts(
    ledger: Ledger,
    columns: Sequence[str],
    selection: Selection = _EVERYTHING,
    repricing: Repricing | None = None,
) -> pa.Table:
    """Columns of the view `attempts`, with rows in no particular order."""
    if repricing:
        return _repriced_attempts(ledger, columns, selection, repricing)
    condition, params = selection.where()
    return ledger.query(f"SELECT {_as_floats(columns)} FROM attempts WHERE {condition}", params)


def read_costs(
    ledger: Ledger,
    columns: Sequence[str],
    selection: Selection = _EVERYTHING,
    repricing: Repricing | None = None,
    *,
    view: str = "costs",
) -> pa.Table:
    """Columns of the view `costs`, `calls`, `lines` or `metered`."""
    condition, params = selection.where()
    if not repricing:
        return ledger.query(f"SELECT {_as_floats(columns)} FROM {view} WHERE {condition}", params)
    following.check_repricing(ledger, repricing.table)
    needed = dict.fromkeys(name for name in (*columns, *spend.PRICING_INPUTS) if name not in spend.PRICED)
    stored = ledger.query(f"SELECT {', '.join(map(_quoted, needed))} FROM {view} WHERE {condition}", params)
    return _plain(spend.priced(stored, repricing.table, repricing.at).select(columns))


def _repriced_attempts(
    ledger: Ledger, columns: Sequence[str], selection: Selection, repricing: Repricing
) -> pa.Table:
    condition, params = selection.where()
    following.check_repricing(ledger, repricing.table)
    # A pass's chain cost includes earlier tries, which may lie outside the selection.
    wanted = f"task_hash IN (SELECT task_hash FROM attempt_rows WHERE {condition})" if params else "true"
    if "chain_cost_usd" not in columns:
        wanted = condition
    of_wanted = f"IN (SELECT unnest(parts) FROM attempt_rows WHERE {wanted})" if params else "IS NOT NULL"
    own = dict.fromkeys([*columns, "parts", "outcome", "attempt", "started_at", "attempt_id"])
    inputs = (*spend.PRICING_INPUTS, *spend.SUM_INPUTS)
    shared = [name for name in inputs if name in lines.PROFILE_COLUMNS]
    counts = [name for name in inputs if name not in (*shared, *DETAILS)]
    attempts, narrow, profiles = ledger.queries(
        [
            (
                f"SELECT {', '.join(map(_quoted, own))}, hash({', '.join(map(_quoted, _CHAIN))}) AS chain, "
                f"{condition} AS selected FROM attempt_rows WHERE NOT held AND {wanted}",
                params * 2,
            ),
            (
                f"SELECT part, profile, details, {', '.join(counts)} FROM cost_lines WHERE part {of_wanted}",
                params,
            ),
            (f"SELECT profile, {', '.join(shared)} FROM profiles", None),
        ]
    )
    parts, offsets = unnest(attempts["parts"])
    summed, by_part = _sums_by_part(narrow, profiles, repricing)
    owner = pick(rows_of(offsets), positions(summed, values_of(parts)), len(attempts))
    totals = {name: sums[:-1] for name, sums in spend.add_up(by_part, owner, len(attempts) + 1).items()}
    order = (values_of(attempts[name]) for name in ("attempt", "started_at", "attempt_id"))
    passed = spend.equals(attempts["outcome"], "pass")
    repriced = costs(totals, passed, values_of(attempts["chain"]), *order)
    table = pa.table({name: repriced[name] if name in repriced else attempts[name] for name in columns})
    return _plain(table.filter(attempts["selected"]) if params else table)


def _sums_by_part(
    narrow: pa.Table, profiles: pa.Table, repricing: Repricing
) -> tuple[Array, dict[str, Array]]:
    """Parts and their sums; a part may stand twice. Threads share the pieces."""

    def summed(start: int) -> tuple[Array, dict[str, Array]]:
        piece = lines.join(narrow.slice(start, _LINES_AT_ONCE).combine_chunks(), profiles)
        parts = Groups(values_of(piece["part"]))
        return parts.keys, spend.sums(
            spend.priced(piece, repricing.table, repricing.at), parts.of, parts.count
        )

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        ids, sums = zip(*threads.map(summed, range(0, max(len(narrow), 1), _LINES_AT_ONCE)), strict=True)
    return np.concatenate(ids), {name: np.concatenate([some[name] for some in sums]) for name in spend.SUMS}


def _quoted(name: str) -> str:
    return f'"{name}"'


def _as_floats(columns: Sequence[str]) -> str:
    return ", ".join(
        f"{name}::DOUBLE AS {name}" if name.endswith("_usd") else _quoted(name) for name in columns
    )


def _plain(table: pa.Table) -> pa.Table:
    """With the types that a query gives."""
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_decimal(column.type):
            dollars = pa.array(money.to_pico(column) / money.PICO, mask=values_of(column.is_null()))
            table = table.set_column(index, name, dollars)
        elif pa.types.is_dictionary(column.type):
            table = table.set_column(index, name, column.cast(pa.string()))
    return table
