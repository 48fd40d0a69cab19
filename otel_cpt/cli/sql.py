"""`otel-cpt sql`"""

import argparse

from otel_cpt.cli import options, output

_SHOWN_ROWS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", metavar="QUERY", help="DuckDB SQL on calls, costs, attempts, tasks and others"
    )
    options.add_source(parser)
    options.add_format(parser, "csv")


def run(args: argparse.Namespace) -> int:
    from otel_cpt.reports.query_results import as_cells, as_records
    from otel_cpt.reports.spreadsheet import csv_text

    with options.open_source(args) as ledger:
        result = ledger.query(args.query)
    if args.format == "json":
        print(output.to_json(as_records(result), indent=2 if len(result) <= _SHOWN_ROWS else None))
    elif args.format == "csv":
        print(csv_text(as_cells(result)), end="")
    else:
        shown = as_cells(result[:_SHOWN_ROWS])
        output.print_records(
            shown.column_names, list(zip(*(c.to_pylist() for c in shown.columns), strict=True))
        )
        if len(result) > _SHOWN_ROWS:
            print(f"{_SHOWN_ROWS:,} of {len(result):,} rows; --format csv or json prints them all.")
    return 0
