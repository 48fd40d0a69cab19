"""`otel-cpt reconcile`: the ledger beside a provider's bill."""

import argparse
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from otel_cpt.cli import options
from otel_cpt.cli.blocks import print_blocks
from otel_cpt.cli.import_files import add_notation, notation_of
from otel_cpt.cli.output import print_json
from otel_cpt.cli.reconcile_text import reconciliation_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="Anthropic or OpenAI usage and cost reports, or FOCUS, AWS CUR or Google Cloud billing files; "
        "any telemetry files among them are read in place of a store",
    )
    options.add_store(parser)
    parser.add_argument("--since", type=_day, metavar="DATE", help="the first UTC day (default: the bills')")
    parser.add_argument("--until", type=_day, metavar="DATE", help="the end, which is not included")
    parser.add_argument(
        "--exchange-rate",
        type=_exchange_rate,
        action="append",
        default=[],
        metavar="EUR=1.08",
        help="dollars per unit of a bill's currency",
    )
    parser.add_argument("--all", action="store_true", help="print every row, not only the largest gaps")
    options.add_repricing(parser)
    add_notation(parser)
    options.add_format(parser, "csv", "markdown")


def run(args: argparse.Namespace) -> int:
    from otel_cpt.finops.bills import Currencies, NotABill, read_bills
    from otel_cpt.finops.reconcile import reconcile
    from otel_cpt.store.views import Views

    bills, telemetry = [], {}
    for path in args.paths:
        try:
            bills += read_bills(path, Currencies(dict(args.exchange_rate)), notation_of(args))
        except NotABill as error:
            telemetry[path] = error
    if telemetry and (args.data or not bills):
        raise next(reversed(telemetry.values()))
    args.files = list(telemetry)
    with options.open_source(args) as ledger:
        document = reconcile(Views(ledger, options.repricing_of(args, ledger)), bills, args.since, args.until)
    if args.format in ("json", "csv"):
        (print_json if args.format == "json" else _print_csv)(document)
    else:
        print_blocks(reconciliation_blocks(document, args.all), args.format)
    return 0


def _print_csv(document: Any) -> None:
    from otel_cpt.finops.files import rows_as_csv

    unmapped = [
        {"day": line["first_day"], "provider": line["provider"], "description": line["description"]}
        | dict.fromkeys(("invoice", "gap", "unmapped"), line["cost"])
        for line in document["unmapped"]
    ]
    print(rows_as_csv([*document["rows"], *unmapped], ["day"]), end="")


def _day(text: str) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(text), time(), UTC)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2027-01-31") from None


def _exchange_rate(text: str) -> tuple[str, Decimal]:
    found = re.fullmatch(r"([A-Za-z]{3})=(\d{1,6}(?:\.\d+)?)", text)
    if not found or not Decimal(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate such as EUR=1.08")
    return found[1].upper(), Decimal(found[2])
