"""The CSV files that Anthropic's and OpenAI's consoles offer for download."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pyarrow.compute as pc

from otel_cpt.errors import InputError
from otel_cpt.finops.bills import vendors
from otel_cpt.finops.bills.charge import DAY, Bill, Charge, Currencies, Period, whole_days
from otel_cpt.importers.tables import Kind, Table

Row = dict[str, Any]


@dataclass(frozen=True)
class Console:
    name: str
    provider: str
    needs: tuple[str, ...]
    """The columns that mark the format. The first is the start of each row's period."""
    kinds: Mapping[str, Kind]
    charges: Callable[[Charge, Row, Currencies], Iterator[Charge]]
    renamed: Mapping[str, str] = field(default_factory=dict)
    """To the API's names."""

    def read(self, table: Table, currencies: Currencies) -> Bill:
        bill, start = Bill(str(table.path), self.name), self.needs[0]
        kinds = dict.fromkeys(vendors.GROUPINGS, Kind.TEXT) | {start: Kind.TIME, "end_time": Kind.TIME}
        for rows in table.read(kinds | dict(self.kinds)):
            rows.reject(pc.is_null(rows[start]), f"{start} is empty")
            columns = {
                self.renamed.get(name, name): cells.to_pylist() for name, cells in rows.columns.items()
            }
            for index, cells in enumerate(zip(*columns.values(), strict=True)):
                row = dict(zip(columns, cells, strict=True))
                if "output_tokens" not in table.header:
                    row["object"] = "embeddings"
                bucket = Charge(self.provider, "cost", row[start], row["end_time"] or _end(row[start]), "")
                bill.grouping |= set(vendors.groupings(row))
                if row["end_time"]:
                    bill.periods.append(Period(self.provider, None, bucket.start, bucket.end))
                try:
                    bill.charges += self.charges(bucket, row, currencies)
                except InputError as error:
                    raise rows.error(index, str(error)) from None
        series = bill.charges[0].series if bill.charges else None
        stated = {Period(self.provider, series, period.start, period.end) for period in bill.periods}
        bill.periods = list(stated) or whole_days(bill.charges)
        return bill


def _end(start: Any) -> Any:
    return start + (timedelta(minutes=1) if start.hour or start.minute else DAY)


def _anthropic_cost(bucket: Charge, row: Row, _: Currencies) -> Iterator[Charge]:
    if (dollars := vendors.number(row, "cost_usd")) is None:
        raise InputError("cost_usd is empty")
    yield vendors.anthropic_cost(bucket, row, dollars)


def _openai_cost(bucket: Charge, row: Row, currencies: Currencies) -> Iterator[Charge]:
    amount: Decimal | None = vendors.number(row, "amount_value")
    if amount is not None:
        yield vendors.openai_cost(bucket, row, currencies.dollars(amount, row["amount_currency"]))
    elif row["line_item"]:
        raise InputError("amount_value is empty")


_ANTHROPIC_COUNTS = dict(
    zip(
        (
            *("usage_input_tokens_no_cache", "usage_input_tokens_cache_read"),
            *("usage_input_tokens_cache_write_5m", "usage_input_tokens_cache_write_1h"),
            *("usage_output_tokens", "web_search_count"),
        ),
        vendors.ANTHROPIC_COUNTS,
        strict=True,
    )
)
_OPENAI_COUNTS = ("input_tokens", "input_cached_tokens", "input_cache_write_tokens", "output_tokens")

CONSOLES = (
    Console(
        "anthropic usage CSV",
        "anthropic",
        ("usage_date_utc", "model_version", "usage_input_tokens_no_cache"),
        {"model_version": Kind.TEXT} | dict.fromkeys(_ANTHROPIC_COUNTS, Kind.COUNT),
        lambda bucket, row, _: vendors.anthropic_usage(bucket, row),
        {"model_version": "model", **_ANTHROPIC_COUNTS},
    ),
    Console(
        "anthropic cost CSV",
        "anthropic",
        ("usage_date_utc", "cost_usd"),
        {"cost_usd": Kind.MONEY},
        _anthropic_cost,
    ),
    Console(
        "openai usage CSV",
        "openai",
        ("start_time", "num_model_requests", "input_tokens"),
        dict.fromkeys((*_OPENAI_COUNTS, "input_cache_write_12h_tokens"), Kind.COUNT),
        lambda bucket, row, _: vendors.openai_usage(bucket, row),
    ),
    Console(
        "openai cost CSV",
        "openai",
        ("start_time", "amount_value"),
        {"amount_value": Kind.MONEY, "quantity": Kind.NUMBER}
        | dict.fromkeys(("amount_currency", "quantity_unit"), Kind.TEXT),
        _openai_cost,
    ),
)
