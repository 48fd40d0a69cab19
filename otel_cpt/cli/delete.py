"""`otel-cpt delete`"""

import argparse
from dataclasses import asdict

from otel_cpt.cli import options, output
from otel_cpt.errors import UsageError
from otel_cpt.wording import counted, dollars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", metavar="ID", help="everything with this cpt.run.id")
    parser.add_argument("--task", metavar="ID", help="every attempt at this task; with --run, in that run")
    parser.add_argument("--task-type", metavar="NAME", help="only in this task type")
    parser.add_argument("--environment", metavar="NAME", help="only in this environment")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")
    options.add_store(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt import housekeeping
    from otel_cpt.receiver.allowlist import without_addresses
    from otel_cpt.store import Store, open_ledger
    from otel_cpt.store.deletion import Target

    labels = (args.run, args.task, args.task_type, args.environment)
    # An empty value is more likely an unset shell variable than a wish to delete more.
    if not (args.run or args.task) or "" in labels:
        raise UsageError("name what to delete with --run ID or --task ID; no label can be empty")
    target = Target(*(label and without_addresses(label) for label in labels))
    publish = options.config_of(args).publish
    with open_ledger(options.store_path(args)) as ledger:
        if args.dry_run:
            deleted = housekeeping.preview(ledger, target)
        elif isinstance(ledger, Store):
            deleted = housekeeping.delete(ledger, target, publish)
        else:
            deleted = housekeeping.Deleted(**ledger.delete(asdict(target)))
    if args.format == "json":
        output.print_json({"deleted": not args.dry_run, **asdict(deleted)})
    else:
        print(
            f"{'Would delete' if args.dry_run else 'Deleted'} {counted(deleted.attempts, 'attempt')} "
            f"at {counted(deleted.tasks, 'task')}, with {dollars(deleted.spend)} of spend."
        )
    return 0
