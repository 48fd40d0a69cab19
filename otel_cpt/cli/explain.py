"""`otel-cpt explain`: where the money went."""

import argparse
from typing import Any

from otel_cpt.cli import options
from otel_cpt.cli.blocks import print_blocks
from otel_cpt.cli.explain_text import explanation_blocks
from otel_cpt.cli.output import print_json
from otel_cpt.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="LABEL",
        help="stage, model, token_class, agent, tool, kind, role, provider, service, task_type, config, run, "
        "environment, outcome or dim.NAME; repeat to cross them (default: one table each for the first six)",
    )
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--attempt", metavar="ID", help="one attempt, call by call: its id or its trace's")
    one.add_argument("--task", metavar="ID", help="the attempts of one task, call by call")
    one.add_argument(
        "--what-if",
        action="append",
        default=[],
        nargs=2,
        metavar=("stage=NAME", "MODEL"),
        help="reprice a stage, agent=NAME or model=NAME at this model's rates; may be repeated",
    )
    parser.add_argument("--brief", action="store_true", help="only the tables of spend")
    options.add_narrowing(parser)
    options.add_repricing(parser)
    options.add_format(parser, "csv", "markdown")


def run(args: argparse.Namespace) -> int:
    from otel_cpt.reports.attempt_calls import find_attempts
    from otel_cpt.reports.breakdown import label_named
    from otel_cpt.reports.explanation import explain, explain_attempts
    from otel_cpt.reports.what_if import Swap
    from otel_cpt.store.views import Views

    by = list(dict.fromkeys(label_named(name) for names in args.by for name in names.split(",")))
    swaps = [Swap.parse(*pair) for pair in args.what_if]
    if swaps and args.format == "csv":
        raise UsageError("CSV holds only the table of spend; use --format json with --what-if")
    selection = options.selection_of(args)
    with options.open_source(args) as ledger:
        views = Views(ledger, options.repricing_of(args, ledger))
        if args.attempt is None and args.task is None:
            document = explain(views, selection, by, swaps, brief=args.brief or args.format == "csv")
        else:
            attempts = find_attempts(views, selection, attempt=args.attempt, task=args.task)
            document = explain_attempts(views, attempts, by)
    if args.format in ("json", "csv"):
        (print_json if args.format == "json" else _print_csv)(document)
    else:
        print_blocks(explanation_blocks(document), args.format)
    return 0


def _print_csv(document: Any) -> None:
    from otel_cpt.finops.files import rows_as_csv

    rows = [{name: row[name] for name in row if name != "tokens"} | row["tokens"] for row in document["rows"]]
    print(rows_as_csv(rows, [*document["by"], "cost", "share"]), end="")
