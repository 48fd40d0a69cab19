"""`reconcile` for people."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any

from otel_cpt.cli.blocks import Block, Bullets, Heading, Table
from otel_cpt.wording import dollars

Document = dict[str, Any]

_MOST_ROWS = 20
_CENT = Decimal("0.005")
_CAUSES = {
    "metered_excess": "metered, but sampled out of traces",
    "unseen": "traffic we did not see",
    "rate_difference": "rate differences",
    "unpriced": "calls we saw and could not price",
    "unmapped": "lines we could not map",
    "unexplained": "unexplained",
}
_ALWAYS = ("unseen", "rate_difference", "unexplained")
_LEFT_OUT = {
    "subscription": "subscription use",
    "other_providers": "other providers",
    "other_times": "times between the bills",
}


def reconciliation_blocks(document: Document, everything: bool) -> Iterator[Block]:
    totals = document["totals"]
    yield Heading("; ".join(map(_period, document["periods"])) + " (UTC)")
    estimated = f" ({_cents(totals['estimated'])} of it estimated)" if totals["estimated"] else ""
    yield Table(
        ["", "USD"],
        [
            [f"Invoice{estimated}", _cents(totals["invoice"])],
            ["Ledger", _cents(totals["ledger"])],
            ["Gap", _cents(totals["gap"])],
            *([f"  {text}", _cents(totals[n])] for n, text in _CAUSES.items() if totals[n] or n in _ALWAYS),
        ],
    )
    yield from _gaps(document["rows"], everything)
    if document["unmapped"]:
        yield Heading("Invoice lines that could not be mapped")
        yield Table(
            ["line", "why", "cost"],
            [[line["description"], line["reason"], _cents(line["cost"])] for line in document["unmapped"]],
            text_columns=2,
        )
    left = [f"{dollars(cost)} for {_LEFT_OUT[name]}" for name, cost in document["left_out"].items() if cost]
    yield Bullets(
        [*([f"Left out of the ledger's side: {', '.join(left)}."] if left else []), *document["notes"]]
    )


def _period(period: Document) -> str:
    since, until = period["since"], period["until"]
    if since.hour or since.minute or until.hour or until.minute:
        return f"{period['provider']}, {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M}"
    return f"{period['provider']}, {since:%Y-%m-%d} to {until - timedelta(days=1):%Y-%m-%d}"


def _cents(amount: Decimal | None) -> str:
    """Bills are read in cents, so only an amount that would round to nothing gets more digits."""
    if amount is None or abs(amount) < _CENT:
        return dollars(amount)
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def _gaps(rows: list[Document], everything: bool) -> Iterator[Block]:
    sizes = [_CENT if row["gap"] is None else max(abs(row.get(name, 0)) for name in _CAUSES) for row in rows]
    differing = sorted((at for at, size in enumerate(sizes) if size >= _CENT), key=lambda at: -sizes[at])
    shown = rows if everything else [rows[index] for index in sorted(differing[:_MOST_ROWS])]
    yield Table(
        ["day", "model", "class", "invoice", "ledger", "cause"],
        [
            [
                row["day"],
                row["model"],
                row["token_class"],
                _cents(row["invoice"]),
                _cents(row["ledger"]),
                _why(row),
            ]
            for row in shown
        ],
        text_columns=3,
    )
    if len(shown) < len(rows):
        smaller = (
            f" and {len(differing) - len(shown):,} differ by less" if len(differing) > len(shown) else ""
        )
        yield f"Of {len(rows):,} rows, {len(rows) - len(differing):,} agree to the cent{smaller}; --all prints them."


def _why(row: Document) -> str:
    causes = [name for name in _CAUSES if abs(row.get(name) or 0) >= _CENT]
    short = {name: name.removesuffix("_difference").removesuffix("_excess") for name in causes}
    return ", ".join(f"{short[name]} {_cents(row[name])}" if causes[1:] else short[name] for name in causes)
