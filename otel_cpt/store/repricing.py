"""Pricing stored lines again as they are read, with no change to the store."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import numpy as np
import pyarrow as pa

from otel_cpt.pricing import PriceTable
from otel_cpt.pricing.billing import NAMES
from otel_cpt.pricing.tariff import since_epoch
from otel_cpt.processor import spend
from otel_cpt.processor.tokens import CLASSES, DETAILS
from otel_cpt.store import following, lines
from otel_cpt.store.ledger import Ledger, Params, Results, Selection, Statement

T = TypeVar("T")

_LINES_AT_ONCE = 2**18
_MOST_THREADS = 4
KINDS_OF_CALL = f"SELECT DISTINCT {', '.join(NAMES)} FROM profiles"
_LINES_OF = {
    "costs": "attributed_lines WHERE true",
    "lines": "lines WHERE true",
    "metered": "lines WHERE source = 'metric'",
}


@dataclass(frozen=True)
class Repricing:
    table: PriceTable
    at: datetime | None = None
    """Price every call as if it had been made then."""

    def changes(self, ledger: Ledger) -> bool:
        """False if every stored call has these rates already."""
        if not self.table.charges_as(ledger.prices(), ledger.query(KINDS_OF_CALL)):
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


def repriced_lines(
    ledger: Ledger, view: str, columns: Sequence[str], selection: Selection, repricing: Repricing
) -> pa.Table:
    """Columns of the view `costs`, `lines` or `metered`. Text that lines share comes as dictionaries."""
    condition, params = selection.where()
    following.check_repricing(ledger, repricing.table)
    with ledger.streams(reading_lines(columns, f"{_LINES_OF[view]} AND {condition}", params)) as results:
        return pa.concat_tables(priced_shares(results, repricing, lambda piece: piece.select(columns)))


def repriced_sums(
    ledger: Ledger, columns: Sequence[str], selection: Selection, repricing: Repricing
) -> pa.Table:
    """The counted lines in a period, with `requests`, tokens and `cost_usd` summed over like lines.

    Those share the `columns` of their profile, `attributed` (to a task) and `unknown` (no cost).
    """
    condition, params = selection.where()
    following.check_repricing(ledger, repricing.table)

    def summed(priced: pa.Table) -> pa.Table:
        marks = {"attributed": priced["part"].is_valid(), "unknown": priced["cost_usd"].is_null()}
        values = {name: priced[name] for name in CLASSES} | {
            "requests": priced["requests"].fill_null(1),
            "cost_usd": priced["cost_usd"].cast(pa.decimal128(38, 12)),
        }
        # Pricing sets these two line by line; the other columns follow from the profile.
        keys = {name: priced[name] for name in ("profile", "cost_source", "assumptions")} | marks
        table = pa.table(keys | values | {"row": np.arange(len(priced))})
        sums = table.group_by(list(keys), use_threads=False).aggregate(
            [("row", "min"), *((name, "sum") for name in values)]
        )
        first = priced.select(columns).take(sums["row_min"])
        own = {name: sums[name] for name in marks} | {name: sums[f"{name}_sum"] for name in values}
        return pa.table(dict(zip(columns, first.columns, strict=True)) | own)

    read = reading_lines(["part", *columns], f"cost_lines WHERE counted AND {condition}", params)
    with ledger.streams(read) as results:
        return pa.concat_tables(priced_shares(results, repricing, summed))


def reading_lines(columns: Sequence[str], source: str, params: Params) -> list[Statement]:
    """The profiles and then the narrow lines, with these columns and those that pricing reads."""
    needed = [name for name in dict.fromkeys((*columns, *spend.PRICING_INPUTS)) if name not in spend.PRICED]
    # An attempt lends its lines an environment and dimensions.
    shared = [
        name for name in needed if name in lines.PROFILE_COLUMNS and name not in ("environment", "dims")
    ]
    own = dict.fromkeys(["profile", "details", *(name for name in needed if name not in (*shared, *DETAILS))])
    return [
        (f"SELECT profile, {', '.join(shared)} FROM profiles", None),
        (f"SELECT {', '.join(map(quoted, own))} FROM {source}", params),
    ]


def priced_shares(results: Results, repricing: Repricing, use: Callable[[pa.Table], T]) -> list[T]:
    """What `use` makes of each share of the lines, once priced. Only a few are in memory at a time."""
    profiles, count = pa.concat_tables(next(results)), min(os.cpu_count() or 1, _MOST_THREADS)

    def work(share: pa.Table) -> T:
        return use(spend.priced(lines.join(share.combine_chunks(), profiles), repricing.table, repricing.at))

    begun: list[Future[T]] = []
    with ThreadPoolExecutor(count) as threads:
        for share in _shares(next(results)):
            begun.append(threads.submit(work, share))
            if len(begun) > count:
                begun[-count - 1].result()
    return [each.result() for each in begun]


def _shares(pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """At least one."""
    share = next(pieces)
    for piece in pieces:
        if len(share) >= _LINES_AT_ONCE:
            yield share
            share = piece
        else:
            share = pa.concat_tables([share, piece])
    yield share


def quoted(name: str) -> str:
    return f'"{name}"'
