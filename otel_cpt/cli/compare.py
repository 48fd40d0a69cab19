"""`otel-cpt compare`."""

import argparse
from datetime import UTC, datetime

from otel_cpt.cli import options, statistics_options
from otel_cpt.cli.output import print_json
from otel_cpt.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With neither side, it gives the frontier of all configs."
    statistics_options.add_sides(parser)
    options.add_format(parser, "markdown")
    pairing = parser.add_mutually_exclusive_group()
    pairing.add_argument(
        "--paired", action="store_const", const=True, help="use the shared tasks, however few they are"
    )
    pairing.add_argument(
        "--unpaired", dest="paired", action="store_const", const=False, help="use all tasks of both sides"
    )
    statistics_options.add_risk(parser)
    statistics_options.add_resampling(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.cli.blocks import print_blocks
    from otel_cpt.cli.compare_text import compare_blocks
    from otel_cpt.reports.assumptions import Assumptions
    from otel_cpt.reports.choices import baseline_of, candidate_of
    from otel_cpt.reports.compare import compare, only_frontier
    from otel_cpt.store.views import Views

    if args.candidate is not None and args.baseline is None:
        raise UsageError("--candidate needs a --baseline: config=NAME, run=ID or a baseline file")
    within, now = options.selection_of(args), datetime.now(UTC)
    resampling = statistics_options.resampling_of(args)
    assumptions = Assumptions(cleanup_cost=args.cleanup_cost, leak_rates=dict(args.leak_rate))
    baseline = None if args.baseline is None else baseline_of(args.baseline, within)
    with options.open_source(args) as ledger:
        views = Views(ledger, options.repricing_of(args, ledger))
        if baseline is None:
            result = only_frontier(views, within, now, resampling)
        else:
            candidate = candidate_of(args.candidate, within, ledger)
            result = compare(
                views,
                baseline,
                candidate,
                now,
                paired=args.paired,
                resampling=resampling,
                assumptions=assumptions,
            )
    result = {"baseline": args.baseline, "candidate": args.candidate, **result}
    if args.format == "json":
        print_json(result)
    else:
        print_blocks(compare_blocks(result), args.format)
    return 0
