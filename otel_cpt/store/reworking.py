"""Deriving the whole ledger again, under new rules or new prices, a bounded share at a time."""

import pyarrow as pa

from otel_cpt import progress
from otel_cpt.arrays import distinct, positions, values_of
from otel_cpt.observations import LABEL_BYTES, SHAPE_BYTES
from otel_cpt.pricing import PriceTable
from otel_cpt.processor import spend
from otel_cpt.processor.attempts import assemble
from otel_cpt.processor.coverage import HOUR_NS, Coverage
from otel_cpt.processor.labels import ATTEMPT_KEY, DESCRIPTIVE
from otel_cpt.store import lines
from otel_cpt.store.database import Cursor, fetch, insert
from otel_cpt.store.repricing import KINDS_OF_CALL
from otel_cpt.store.settling import Settler

ROWS_AT_ONCE = 250_000


def _bulk(label_bytes: str) -> str:
    """`Observations.bulk` as an aggregate, given an expression for each row's bytes of labels."""
    return f"greatest(count(*), sum({label_bytes}) // {LABEL_BYTES})::BIGINT"


_LABELS = f"strlen(array_to_string(texts, '')) + greatest(strlen(description) - {SHAPE_BYTES}, 0)"
_OF_OBSERVATIONS = f"""SELECT batch, {_bulk(_LABELS)} AS size
    FROM observations JOIN shapes USING (shape_number) GROUP BY batch"""
_OF_PARTS = _bulk(f"strlen(concat({', '.join([*ATTEMPT_KEY, *DESCRIPTIVE, 'dims'])}))")
_OF_LINES = f"""SELECT batch, greatest(lines, bulk) AS size
    FROM (SELECT batch, count(*) AS lines FROM cost_lines GROUP BY batch)
    LEFT JOIN (SELECT batch, {_OF_PARTS} AS bulk FROM parts GROUP BY batch) USING (batch)"""


def rebuild(cursor: Cursor, settler: Settler) -> None:
    cursor.execute(f"DELETE FROM coverage WHERE hour >= {settler.retired_ns // HOUR_NS}")
    settler.coverage = Coverage(cursor.execute("SELECT sender, source, hour FROM coverage").fetchall())
    settler.begin_batch(cursor)
    points = fetch(
        cursor,
        "SELECT unit, min(end_ns) AS end_ns, count(*) AS size FROM metric_points "
        f"WHERE end_ns >= {settler.retired_ns} GROUP BY unit",
    )
    points, sizes = points.drop_columns("size"), values_of(points["size"])
    for condition in progress.through("Rebuilding traces", _batch_ranges(cursor, _OF_OBSERVATIONS)):
        units = values_of(fetch(cursor, f"SELECT DISTINCT unit FROM observations WHERE {condition}")["unit"])
        settler.derive(cursor, units, points[:0])
    shares = sizes.cumsum() // ROWS_AT_ONCE
    for share in progress.through("Rebuilding metrics", distinct(shares).tolist()):
        settler.derive(cursor, values_of(points["unit"])[:0], points.filter(shares == share))


def reprice(cursor: Cursor, settler: Settler, before: PriceTable) -> None:
    """From the cost lines alone, so that it needs no observations."""
    settler.begin_batch(cursor)
    # Most updates touch no model that is in use.
    if settler.prices.charges_as(before, fetch(cursor, KINDS_OF_CALL)):
        cursor.execute("UPDATE windows SET price_version = ?", [settler.prices.version])
        return
    for condition in progress.through("Repricing calls", _batch_ranges(cursor, _OF_LINES)):
        narrow = f"FROM cost_lines WHERE {condition}"
        profiles = fetch(cursor, f"FROM profiles WHERE profile IN (SELECT profile {narrow})")
        stored = lines.join(fetch(cursor, narrow), profiles)
        parts = fetch(cursor, f"SELECT * EXCLUDE ({', '.join(spend.SUMS)}) FROM parts WHERE {condition}")
        priced, parts = repriced(stored.drop_columns(["profile", *spend.PRICED]), parts, settler.prices)
        cursor.execute(f"DELETE {narrow}; DELETE FROM parts WHERE {condition}")
        settler.save_lines(cursor, priced)
        insert(cursor, "parts", parts)

    cursor.execute("DELETE FROM attempt_rows")
    shares = fetch(cursor, f"SELECT {_OF_PARTS} FROM parts")[0][0].as_py() // ROWS_AT_ONCE + 1
    for share in progress.through("Repricing attempts", range(shares)):
        if len(parts := fetch(cursor, f"FROM parts WHERE task_hash % {shares} = {share}")):
            insert(cursor, "attempt_rows", assemble(parts), batch=settler.batch)
            settler.index(cursor, values_of(parts["task_hash"]))


def repriced(unpriced: pa.Table, parts: pa.Table, prices: PriceTable) -> tuple[pa.Table, pa.Table]:
    """Lines with their prices, and their parts with their sums."""
    priced = spend.priced(unpriced, prices)
    owner = positions(values_of(priced["part"]), values_of(parts["part"]))
    for name, column in spend.sums(priced, owner, len(parts)).items():
        parts = parts.append_column(name, pa.array(column))
    return priced, parts


def batch_ranges(sizes: str) -> str:
    """From a query for each `batch` and its `size`, one for conditions that each select a share of them."""
    return f"""SELECT format('batch BETWEEN {{}} AND {{}}', min(batch), max(batch)) FROM (
                   SELECT batch, sum(size) OVER (ORDER BY batch) // {ROWS_AT_ONCE} AS share FROM ({sizes})
               ) GROUP BY share ORDER BY share"""


def _batch_ranges(cursor: Cursor, sizes: str) -> list[str]:
    return [condition for (condition,) in cursor.execute(batch_ranges(sizes)).fetchall()]
