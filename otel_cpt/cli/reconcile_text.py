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
    yield Table(
        ["model", "invoice", "ledger", "gap"],
        [
            [row["model"] or "(no model)", *(_cents(row[name]) for name in ("invoice", "ledger", "gap"))]
            for row in document["models"]
        ],
    )
    yield from _gaps(document["rows"], everything)
    if document["unmapped"]:
        yield Heading("Invoice lines that could not be mapped")
        yield Table(
            ["line", "cost"],
            [
                [f"{one['description']} ({one['reason']})", _cents(one["cost"])]
                for one in document["unmapped"]
            ],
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
    yield Table(["day, model, class", "invoice", "ledger", "cause"], [_cells(row) for row in shown])
    if len(shown) < len(rows):
        others = len(differing) - len(shown)
        agree = f"{len(rows) - len(differing):,} of {len(rows):,} rows agree to the cent"
        yield f"{agree}{f' and {others:,} more differ' if others else ''}; --all prints every row."


def _cells(row: Document) -> list[str]:
    name = " ".join(str(row[label]) for label in ("day", "model", "token_class") if row[label])
    return [name, _cents(row["invoice"]), _cents(row["ledger"]), _why(row)]


def _why(row: Document) -> str:
    causes = [name for name in _CAUSES if abs(row.get(name) or 0) >= _CENT]
    short = (name.removesuffix("_difference").removesuffix("_excess") for name in causes)
    return ", ".join(short)
