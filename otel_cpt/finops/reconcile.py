"""Bills beside the ledger, by UTC day, model and token class, with every dollar of the gap assigned."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

from otel_cpt.errors import InputError
from otel_cpt.finops.bills.charge import TOTAL, Bill, Charge
from otel_cpt.finops.gap import CAUSES, ZERO
from otel_cpt.finops.ledger_side import entries
from otel_cpt.finops.sheet import Sheet
from otel_cpt.finops.statement import Statement, statement_of
from otel_cpt.store import Selection
from otel_cpt.store.views import Row, Views


def reconcile(
    views: Views, bills: Sequence[Bill], since: datetime | None = None, until: datetime | None = None
) -> Row:
    """`since` and `until` are UTC midnights. The invoice is the ledger plus the causes and `unmapped`."""
    statement = _within(statement_of(bills), since, until)
    if not statement.periods:
        raise InputError("the billing files have no lines" + (" in that period" if since or until else ""))
    sheet = Sheet(statement, views.prices())
    edges = [time for period in statement.periods for time in (period.start, period.end)]
    unit = "minute" if any(t.minute for t in edges) else "hour" if any(t.hour for t in edges) else "day"
    period = Selection(since=min(edges).replace(tzinfo=UTC), until=max(edges).replace(tzinfo=UTC))
    for entry in entries(views, period, unit):
        sheet.add_entry(entry)
    for charge in statement.charges:
        sheet.add_charge(charge)
    rows, unmapped = sheet.rows(), _listed(sheet.unmapped)
    totals = _sums(rows)
    totals["unmapped"] = sum((line["cost"] or 0 for line in unmapped), ZERO)
    totals["invoice"] += totals["unmapped"]
    totals["gap"] += totals["unmapped"]
    by_model = defaultdict(list)
    for row in rows:
        by_model[row["provider"], row["model"]].append(row)
    models = [{"provider": key[0], "model": key[1], **_sums(own)} for key, own in by_model.items()]
    return {
        "prices": {"version": sheet.prices.version, "sha256": sheet.prices.sha256},
        "bills": [{"name": bill.name, "format": bill.format} for bill in bills],
        "periods": [
            {"provider": provider, "since": start, "until": end}
            for provider, spans in sorted(sheet.spans.items())
            for start, end in spans
        ],
        "totals": _rounded(totals),
        "models": [_rounded(row) for row in sorted(models, key=lambda row: -row["invoice"])],
        "rows": [_rounded(row) for row in rows],
        "unmapped": unmapped,
        "left_out": _rounded(sheet.left_out),
        "notes": [*statement.notes, *_notes(rows, sheet.calls_without_usage)],
    }


def _sums(rows: list[Row]) -> Row:
    amounts = ("invoice", "ledger", "gap", *CAUSES, "estimated")
    return {name: sum((row[name] for row in rows if row["invoice"] is not None), ZERO) for name in amounts}


def _within(statement: Statement, since: datetime | None, until: datetime | None) -> Statement:
    start = since.astimezone(UTC).replace(tzinfo=None) if since else datetime.min
    end = until.astimezone(UTC).replace(tzinfo=None) if until else datetime.max
    for charge in statement.charges:
        if charge.token_class and (charge.start < start < charge.end or charge.start < end < charge.end):
            raise InputError(
                f"{charge.description!r} is billed from {charge.start} to {charge.end} in one line, "
                "which --since or --until would cut"
            )
    periods = [replace(p, start=max(p.start, start), end=min(p.end, end)) for p in statement.periods]
    return replace(
        statement,
        charges=[charge for charge in statement.charges if start <= charge.start < end],
        periods=[period for period in periods if period.start < period.end],
    )


def _notes(rows: list[Row], calls_without_usage: int) -> list[str]:
    found = {
        "Some of the invoice is token usage valued at the price table, as no cost line covers it; "
        "add the cost report to see rate differences.": any(row["estimated"] for row in rows),
        "Some cost lines have no token count, so more traffic cannot be told from another rate; "
        "add the usage report, grouped by model.": any(
            row["invoice_tokens"] is None and row["unexplained"] and row["model"] for row in rows
        ),
        "The cost report gives only each day's total; group it by description (Anthropic) or line_item "
        "(OpenAI).": any(row["token_class"] == TOTAL for row in rows),
        "Some usage has neither a cost line nor a price, and is in no total.": any(
            row["invoice"] is None for row in rows
        ),
        f"{calls_without_usage:,} calls in the ledger reported no usage, so their tokens count as "
        "unseen; `otel-cpt doctor` has the fix.": calls_without_usage,
    }
    return [note for note, applies in found.items() if applies]


def _listed(charges: list[Charge]) -> list[Row]:
    lines: dict[tuple[str, str, str | None], list[Charge]] = defaultdict(list)
    for charge in charges:
        lines[charge.provider, charge.description, charge.problem].append(charge)

    def total(amounts: list[Decimal | None]) -> Decimal | None:
        known = [amount for amount in amounts if amount is not None]
        return sum(known, ZERO) if known else None

    listed: list[Row] = [
        {
            "provider": provider,
            "description": description,
            "reason": reason,
            "first_day": min(charge.start for charge in same).date(),
            "last_day": max(charge.start for charge in same).date(),
            "quantity": total([charge.tokens for charge in same]),
            "cost": total([charge.cost for charge in same]),
        }
        for (provider, description, reason), same in lines.items()
    ]
    return sorted(listed, key=lambda line: (-abs(line["cost"] or 0), line["description"]))


def _rounded(row: Row) -> Row:
    """Dividing leaves dust in the 28th digit."""
    return {
        name: round(value, 10) + 0 if isinstance(value, Decimal) else value for name, value in row.items()
    }
