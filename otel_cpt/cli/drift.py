"""`otel-cpt drift`: run the alert rules once, or replay them over history."""

import argparse
import sys
from datetime import UTC, datetime, timedelta

from otel_cpt.cli import options
from otel_cpt.cli.alert_text import print_alerts, print_failures, print_strata
from otel_cpt.cli.output import print_json
from otel_cpt.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument(
        "--replay", action="store_true", help="show what would have fired; nothing is stored or sent"
    )
    parser.add_argument(
        "--baseline", nargs=2, metavar=("SINCE", "UNTIL"), help="with --replay: pin the baseline to this span"
    )
    options.add_selection(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    # Files have no state to keep between runs, so a replay is all that can be done with them.
    return _replay(args) if args.replay or args.files else _once(args)


def _replay(args: argparse.Namespace) -> int:
    from otel_cpt.alerting.replay import replay

    settings, selection = options.config_of(args).alerts, options.selection_of(args)
    since, until = (options.instant(text, args) for text in args.baseline or (None, None))
    if since and until and since >= until:
        raise UsageError(f"--baseline: {args.baseline[0]} is not before {args.baseline[1]}")
    with options.open_source(args) as ledger:
        result = replay(ledger, settings, selection, (since, until) if since and until else None)
    if result.strata and result.span < timedelta(minutes=1):
        print(
            "otel-cpt: these attempts span under a minute; a table needs a started_at column", file=sys.stderr
        )
    if args.format == "json":
        print_json({"alerts": [alert.to_json() for alert in result.alerts], "strata": result.strata})
    else:
        print_alerts(result.alerts, "No alert would have fired.", args.timezone)
        print_strata(result.strata, args.timezone)
    return 0


def _once(args: argparse.Namespace) -> int:
    from otel_cpt.alerting import outbox
    from otel_cpt.alerting.actions import current
    from otel_cpt.alerting.evaluation import evaluate
    from otel_cpt.store.alerts import strata

    if args.baseline or args.since or args.until or args.task_type or args.environment:
        raise UsageError("only --replay can look at a part of the store or at another baseline")
    config, now = options.config_of(args), datetime.now(UTC)
    with options.open_source(args) as ledger:
        evaluate(ledger, config.alerts, config.hooks, now)
        failures = outbox.deliver(ledger, config.hooks, now)
        alerts, watched = current(ledger, now), strata(ledger)
    if args.format == "json":
        print_json(
            {"alerts": [alert.to_json() for alert in alerts], "strata": watched, "undelivered": failures}
        )
    else:
        print_alerts(alerts, "No alert is firing.", args.timezone)
        print_strata(watched, args.timezone)
    print_failures(failures)
    return 1 if failures else 0
