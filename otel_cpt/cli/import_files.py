"""`otel-cpt import`."""

import argparse
from dataclasses import asdict
from datetime import UTC
from pathlib import Path

from otel_cpt.cli import options, output
from otel_cpt.errors import UsageError
from otel_cpt.importers import Choices, Notation, import_files, notes_of
from otel_cpt.wording import counted

_LABELS = {
    "task_id": "--task-id",
    "task_type": "--task-type",
    "config": "--config",
    "run_id": "--run",
    "repeat": "--repeat",
    "environment": "--environment",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE")
    options.add_store(parser)
    parser.add_argument("--lake", metavar="URL", help="write to this folder or bucket, not to the store")
    options.add_format(parser)
    given = parser.add_argument_group("what the files do not say")
    for label, option in _LABELS.items():
        given.add_argument(option, dest=f"label_{label}", metavar="NAME")
    given.add_argument("--outcome", choices=("pass", "fail"), help="what your own check found")
    given.add_argument("--model", metavar="NAME")
    given.add_argument("--judge-model", metavar="NAME", help="promptfoo's default grader")
    given.add_argument("--started-at", metavar="TIME", help="default: the date of the price table")
    given.add_argument(
        "--scorer", metavar="NAME", help="the Inspect scorer that decides (default: the first)"
    )
    given.add_argument("--pass-score", type=float, metavar="N", help="its lowest passing score (default: 1)")
    given.add_argument("--exact-labels", action="store_true", help="labels such as A and a are different")
    given.add_argument("--timezone", type=options.zone, default=UTC, metavar="ZONE", help="default: UTC")
    add_notation(parser)


def add_notation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--decimal", choices=("point", "comma"), help="how to read 1,234 and 1.234")
    parser.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2027")


def notation_of(args: argparse.Namespace) -> Notation:
    decimal = {"point": ".", "comma": ","}.get(args.decimal)
    return Notation(decimal, args.date_order, getattr(args, "timezone", UTC))


def run(args: argparse.Namespace) -> int:
    from otel_cpt.store import open_ledger

    choices, rules = _choices(args), options.config_of(args).rules()
    if args.lake is None:
        with open_ledger(options.store_path(args), create=True, rules=rules) as ledger:
            files = import_files(ledger, args.paths, choices)
    else:
        from otel_cpt.cluster.importing import import_to_lake
        from otel_cpt.cluster.lake import writable

        files = import_to_lake(writable(args.lake), rules, args.paths, choices)
    output.print_notes(notes_of(files))
    if args.format == "json":
        output.print_json({"files": [asdict(file) for file in files]})
        return 0
    for file in files:
        counts = {"attempt": file.attempts, "verdict": file.verdicts}
        held = [counted(count, name) for name, count in counts.items() if count]
        print(output.plain(f"{file.path}: {', '.join([file.format, *held])}"))
    return 0


def _choices(args: argparse.Namespace) -> Choices:
    given = {label: getattr(args, f"label_{label}") for label in _LABELS}
    labels = {label: value.strip() for label, value in given.items() if value is not None}
    for label in labels:
        if not labels[label]:
            raise UsageError(f"{_LABELS[label]} is empty")
    return Choices(
        labels=labels,
        outcome=args.outcome,
        model=args.model,
        judge_model=args.judge_model,
        started_at=options.instant(args.started_at, args),
        scorer=args.scorer,
        pass_score=args.pass_score,
        exact_labels=args.exact_labels,
        notation=notation_of(args),
    )
