"""The JSON that Anthropic's and OpenAI's reporting APIs return: one page, or several in one file."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.finops.bills import vendors
from otel_cpt.finops.bills.charge import DAY, Bill, Charge, Currencies, Period
from otel_cpt.importers.tables.sources import open_text

LONGEST = 256 << 20

_PAGE_KEYS = r'"\w+"\s*:\s*(?:"[^"]*"|\w+)\s*,\s*'
_BUCKET = r'\{\s*"(?:starting_at|ending_at|start_time|end_time)"[^{}]*"results"|\{\s*"object"\s*:\s*"bucket"'
_OPENING = re.compile(rf'[\s\[]*(?:{_BUCKET}|\{{\s*(?:{_PAGE_KEYS})*"data"\s*:\s*\[)')
_SPACE = re.compile(r"\s*")


def holds_pages(path: Path) -> bool:
    with open_text(path) as text:
        return _OPENING.match(text.read(4096)) is not None


def read_pages(path: Path, currencies: Currencies) -> list[Bill]:
    pages = list(_pages(path))
    bills = []
    for number, page in enumerate(pages, 1):
        name = f"{path}, page {number}" if len(pages) > 1 else str(path)
        try:
            bills.append(_bill(name, page, currencies))
        except KeyError as error:
            raise InputError(f"{name}: not a usage or cost report: {error} is missing") from None
        except (TypeError, AttributeError, ValueError, OverflowError, OSError) as error:
            raise InputError(f"{name}: not a usage or cost report: {error}") from None
    return bills


def _pages(path: Path) -> Iterator[Any]:
    with open_text(path) as stream:
        text = stream.read(LONGEST + 1).strip()
    if len(text) > LONGEST:
        raise TooLargeError(f"{path}: over {LONGEST >> 20} MiB; save each page in a file of its own")
    decoder, position = json.JSONDecoder(parse_float=Decimal), 0
    while position < len(text):
        try:
            document, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid JSON: {error}") from None
        position = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        items = document if isinstance(document, list) else [document]
        is_page = all(isinstance(item, dict) and "data" in item for item in items)
        yield from items if is_page else [{"data": items}]


def _bill(name: str, page: Any, currencies: Currencies) -> Bill:
    bill = Bill(name, "empty report", has_more=bool(page.get("has_more")))
    buckets = [(_bucket(bucket), bucket["results"]) for bucket in page["data"]]
    for bucket, results in buckets:
        for result in results:
            bill.grouping |= set(vendors.groupings(result))
            try:
                bill.charges += _charges(bucket, result, currencies)
            except InputError as error:
                raise InputError(f"{name}, {bucket.start:%Y-%m-%d}: {error}") from None
    series = bill.charges[0].series if bill.charges else None
    bill.periods = [Period(bucket.provider, series, bucket.start, bucket.end) for bucket, _ in buckets]
    if series:
        bill.format = f"{bill.periods[0].provider} {'cost' if series == 'cost' else 'usage'} API"
        bill.grouping |= {str(max(period.end - period.start for period in bill.periods))}
    return bill


def _bucket(bucket: Any) -> Charge:
    if "starting_at" in bucket:
        provider, times = "anthropic", (bucket["starting_at"], bucket.get("ending_at"))
    else:
        provider, times = "openai", (bucket["start_time"], bucket.get("end_time"))
    start = _time(times[0])
    return Charge(provider, "cost", start, start + DAY if times[1] is None else _time(times[1]), "")


def _time(value: str | int) -> datetime:
    time = (
        datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(int(value), UTC)
    )
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).replace(tzinfo=None)


def _charges(bucket: Charge, result: Any, currencies: Currencies) -> Iterator[Charge]:
    if "amount" not in result:
        if bucket.provider == "anthropic" and "uncached_input_tokens" not in result:
            raise InputError("a result has neither amount nor uncached_input_tokens")
        yield from (vendors.anthropic_usage if bucket.provider == "anthropic" else vendors.openai_usage)(
            bucket, result
        )
    elif bucket.provider == "anthropic":
        cents = _amount(result, "amount")
        yield vendors.anthropic_cost(bucket, result, currencies.dollars(cents / 100, result.get("currency")))
    else:
        amount = result["amount"] or {}
        yield vendors.openai_cost(
            bucket, result, currencies.dollars(_amount(amount, "value"), amount.get("currency"))
        )


def _amount(result: Any, name: str) -> Decimal:
    if (amount := vendors.number(result, name)) is None:
        raise InputError("a cost has no amount")
    return amount
