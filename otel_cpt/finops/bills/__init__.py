"""Billing files of every supported format, recognised by their content."""

from pathlib import Path

from otel_cpt.errors import InputError
from otel_cpt.finops.bills.charge import Bill, Currencies
from otel_cpt.finops.bills.clouds import CLOUDS, Cloud
from otel_cpt.finops.bills.consoles import CONSOLES, Console
from otel_cpt.finops.bills.pages import holds_pages, read_pages
from otel_cpt.importers.tables import Header, Notation, open_table

__all__ = ["Bill", "Currencies", "NotABill", "read_bills"]

_TABLES: tuple[Cloud | Console, ...] = (*CLOUDS, *CONSOLES)
_EXPECTED = "an Anthropic or OpenAI usage or cost report, or a FOCUS, AWS CUR or Google Cloud billing file"


class NotABill(InputError):
    """The file is in none of the billing formats."""


def read_bills(path: Path, currencies: Currencies, notation: Notation | None = None) -> list[Bill]:
    try:
        if holds_pages(path):
            return read_pages(path, currencies)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    try:
        table = open_table(path, lambda header: _format(header) is not None, notation)
    except InputError as error:
        raise NotABill(f"{error}; expected {_EXPECTED}") from None
    if (found := _format(table.header)) is None:
        raise NotABill(f"{path}: not {_EXPECTED}{_nearest(table.header)}")
    return [found.read(table, currencies)]


def _format(header: Header) -> Cloud | Console | None:
    return next((one for one in _TABLES if all(name in header for name in one.needs)), None)


def _nearest(header: Header) -> str:
    lacking = [
        f"{one.name} needs {' and '.join(name for name in one.needs if name not in header)}"
        for one in _TABLES
        if one.needs[0] in header or one.needs[1] in header
    ]
    return f" ({'; '.join(lacking)})" if lacking else ""
