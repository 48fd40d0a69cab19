"""Attempts for analysis: money as floats, at the stored prices or at others."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from otel_cpt import money
from otel_cpt.arrays import Array, Groups, pick, positions, rows_of, unnest, values_of
from otel_cpt.processor import spend
from otel_cpt.processor.attempts import costs
from otel_cpt.store import following
from otel_cpt.store.ledger import Ledger, Selection
from otel_cpt.store.repricing import Repricing, priced_shares, quoted, reading_lines

_EVERYTHING = Selection()
_CHAIN = ("environment", "task_type", "config", "run_id", "task_id", "repeat")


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
    read = (
        f"SELECT {', '.join(map(quoted, own))}, hash({', '.join(map(quoted, _CHAIN))}) AS chain, "
        f"{condition} AS selected FROM attempt_rows WHERE NOT held AND {wanted}"
    )
    their_lines = reading_lines(("part", *spend.SUM_INPUTS), f"cost_lines WHERE part {of_wanted}", params)
    with ledger.streams([(read, params * 2), *their_lines]) as results:
        attempts = pa.concat_tables(next(results))
        # A part that two shares have stands twice.
        ids, shares = zip(*priced_shares(results, repricing, _sums_by_part), strict=True)
    parts, offsets = unnest(attempts["parts"])
    owner = pick(rows_of(offsets), positions(np.concatenate(ids), values_of(parts)), len(attempts))
    by_part = {name: np.concatenate([share.pop(name) for share in shares]) for name in spend.SUMS}
    totals = {name: sums[:-1] for name, sums in spend.add_up(by_part, owner, len(attempts) + 1).items()}
    order = (values_of(attempts[name]) for name in ("attempt", "started_at", "attempt_id"))
    passed = spend.equals(attempts["outcome"], "pass")
    repriced = costs(totals, passed, values_of(attempts["chain"]), *order)
    table = pa.table({name: repriced[name] if name in repriced else attempts[name] for name in columns})
    return _plain(table.filter(attempts["selected"]) if params else table)


def _sums_by_part(priced: pa.Table) -> tuple[Array, dict[str, Array]]:
    parts = Groups(values_of(priced["part"]))
    return parts.keys, spend.sums(priced, parts.of, parts.count)


def _as_floats(columns: Sequence[str]) -> str:
    return ", ".join(
        f"{name}::DOUBLE AS {name}" if name.endswith("_usd") else quoted(name) for name in columns
    )


def _plain(table: pa.Table) -> pa.Table:
    """With money as floats."""
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_decimal(column.type):
            dollars = pa.array(money.to_pico(column) / money.PICO, mask=values_of(column.is_null()))
            table = table.set_column(index, name, dollars)
    return table
