"""`otel-cpt alerts`: list, acknowledge, re-baseline and test."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from otel_cpt.cli import options
from otel_cpt.cli.alert_text import print_alerts, print_failures, print_strata
from otel_cpt.cli.output import plain, print_json
from otel_cpt.errors import UsageError
from otel_cpt.wording import counted

if TYPE_CHECKING:
    from otel_cpt.alerting.alert import Alert
    from otel_cpt.config import Config
    from otel_cpt.store import Ledger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "ack", "rebaseline", "test"),
        help="list (the default); ack ID; rebaseline ID or --task-type; test every hook",
    )
    parser.add_argument("id", nargs="?", metavar="ID", help="an alert's id, or the start of it")
    parser.add_argument("--all", action="store_true", help="list resolved alerts too")
    group = parser.add_argument_group("rebaseline without an ID")
    group.add_argument("--task-type", metavar="NAME")
    group.add_argument("--environment", metavar="NAME")
    group.add_argument("--config", metavar="NAME", help="default: every config")
    group.add_argument("--since", metavar="TIME", help="forget all before this time (default: now)")
    group.add_argument("--until", metavar="TIME", help="pin the baseline to the span from --since to this")
    options.add_store(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    by_name = args.task_type or args.environment or args.config or args.since or args.until
    if by_name and (args.action != "rebaseline" or args.id):
        raise UsageError(
            "--task-type, --environment, --config, --since and --until are for rebaseline with no ID"
        )
    if args.id and args.action in ("list", "test"):
        raise UsageError(f"{args.action} takes no ID")
    config = options.config_of(args)
    if args.action == "test":
        return _test(args, config)
    with options.open_source(args) as ledger:
        return _list(args, ledger) if args.action == "list" else _act(args, config, ledger)


def _list(args: argparse.Namespace, ledger: Ledger) -> int:
    from otel_cpt.alerting.actions import current
    from otel_cpt.store.alerts import strata
    from otel_cpt.store.outbox import backlog

    alerts = current(ledger, datetime.min if args.all else datetime.max)
    watched, waiting = strata(ledger), backlog(ledger)
    if args.format == "json":
        print_json({"alerts": [alert.to_json() for alert in alerts], "strata": watched, "outbox": waiting})
        return 0
    print_alerts(
        alerts, "No alert is firing." if watched else "Nothing is watched yet: run `serve` or `drift`."
    )
    print_strata(watched)
    for row in waiting:
        reason = row["last_error"] or "not tried yet"
        print(plain(f"Hook {row['hook']} has {counted(row['messages'], 'message')} queued: {reason}"))
    return 0


def _act(args: argparse.Namespace, config: Config, ledger: Ledger) -> int:
    from otel_cpt.alerting import actions, outbox
    from otel_cpt.store import Store

    now = datetime.now(UTC)
    if args.action == "rebaseline":
        alerts = _rebaseline(args, config, ledger, now)
    elif args.id:
        alerts = [actions.acknowledge(ledger, config.hooks, actions.find(ledger, args.id), now)]
    else:
        raise UsageError("ack needs an alert's ID; `otel-cpt alerts` lists them")
    if args.format == "json":
        print_json({"alerts": [alert.to_json() for alert in alerts]})
    else:
        print_alerts(alerts, "The baseline is set. No alert was firing.")
    # When `serve` holds the store, it delivers.
    if isinstance(ledger, Store):
        print_failures(outbox.deliver(ledger, config.hooks, now))
    return 0


def _rebaseline(args: argparse.Namespace, config: Config, ledger: Ledger, now: datetime) -> list[Alert]:
    from otel_cpt.alerting import actions
    from otel_cpt.alerting.histories import Scope

    if args.id:
        return actions.accept(ledger, config.hooks, actions.find(ledger, args.id), now)
    if not args.task_type:
        raise UsageError("rebaseline needs an alert's ID or --task-type")
    if args.until and not args.since:
        raise UsageError("--until needs --since")
    chosen = options.selection_of(args)
    scope, span = Scope(args.environment, args.task_type), (chosen.since or now, chosen.until)
    return actions.rebaseline(ledger, config.hooks, scope, args.config, span, now)


def _test(args: argparse.Namespace, config: Config) -> int:
    from otel_cpt.alerting.outbox import send_test

    if not config.hooks:
        raise UsageError("no hook is configured; add a [[hooks]] section to otel-cpt.toml")
    errors = send_test(config.hooks)
    if args.format == "json":
        print_json({"hooks": [{"name": name, "error": error} for name, error in errors.items()]})
    else:
        for name, error in errors.items():
            print(plain(f"{name}: {error or 'delivered'}"))
    return 1 if any(errors.values()) else 0
