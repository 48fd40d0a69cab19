"""`otel-cpt report`."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from otel_cpt.cli import options, statistics_options
from otel_cpt.cli.output import print_json
from otel_cpt.cli.statistics_options import usd, whole

if TYPE_CHECKING:
    from otel_cpt.reports.report import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    options.add_format(parser, "csv", "markdown", "html")
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="NAMES",
        help="also group by hour, day, week, month, run, repeat, task, condition or dim.NAME; repeatable",
    )
    options.add_narrowing(parser)
    options.add_repricing(parser)
    parser.add_argument("--all", action="store_true", help="print every table: retries, CPCT and quartiles")
    statistics_options.add_risk(parser)
    parser.add_argument("--value", type=usd, metavar="USD", help="of a solved task (default: cpt.value)")
    parser.add_argument("--retry-cap", type=whole, metavar="N", help="most attempts at a task (default: 3)")
    parser.add_argument("--cost-cap", type=usd, metavar="USD", help="most that an attempt counts for in CPCT")
    parser.add_argument("--hourly-value", type=usd, metavar="USD", help="of elapsed time, for TCPCT")
    statistics_options.add_resampling(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.reports.report import report
    from otel_cpt.store.views import Views

    request, now, retries = request_of(args), datetime.now(UTC), args.retry_cap is not None
    with options.open_source(args) as ledger:
        views = Views(ledger, options.repricing_of(args, ledger))
        result = report(views, request, now)
        if args.format == "html":
            from otel_cpt.cli.report_text import report_blocks
            from otel_cpt.web.standalone import render

            print(render(views, request, now, report_blocks(result, args.all, retries)))
            return 0
    print_report(result, args.format, everything=args.all, retries=retries)
    return 0


def request_of(args: argparse.Namespace) -> Request:

    from otel_cpt.reports.assumptions import Assumptions
    from otel_cpt.reports.report import Request

    return Request(
        selection=options.selection_of(args),
        by=tuple(name.strip() for names in args.by for name in names.split(",")),
        zone=args.timezone,
        resampling=statistics_options.resampling_of(args),
        assumptions=Assumptions(
            retry_cap=Assumptions.retry_cap if args.retry_cap is None else args.retry_cap,
            cleanup_cost=args.cleanup_cost,
            leak_rates=dict(args.leak_rate),
            value=args.value,
            cost_cap=args.cost_cap,
            hourly_value=args.hourly_value,
        ),
    )


def print_report(
    result: dict[str, Any], form: str, *, everything: bool = False, retries: bool = False
) -> None:
    """Print a document from `otel_cpt.reports.report.report` as json, csv, markdown or text."""
    if form == "json":
        print_json(result)
    elif form == "csv":
        from otel_cpt.reports.flat import report_table
        from otel_cpt.reports.spreadsheet import csv_text

        print(csv_text(report_table(result)), end="")
    else:
        from otel_cpt.cli.blocks import print_blocks
        from otel_cpt.cli.report_text import report_blocks

        print_blocks(report_blocks(result, everything, retries), form)
