"""`otel-cpt plan`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from otel_cpt.cli import options, output, sheets
from otel_cpt.cli.blocks import Block, Heading, Table, print_blocks
from otel_cpt.cli.statistics_options import number, share
from otel_cpt.errors import UsageError
from otel_cpt.wording import dollars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = sheets.actions_of(parser)
    size = action(
        "size", "How many tasks and repeats detect a change in CPT; files or --data are a pilot", _size
    )
    size.add_argument(
        "--change", type=share, default=0.3, metavar="SHARE", help="default: 30%%; a saving is --change=-20%%"
    )
    size.add_argument("--power", type=share, default=0.8, metavar="SHARE", help="default: 80%%")
    size.add_argument("--tasks", type=sheets.positive, metavar="N", help="the tasks that you have")
    size.add_argument("--repeats", type=sheets.positive, metavar="N")
    size.add_argument("--success-rate", type=share, metavar="SHARE", help="with no pilot (default: 64%%)")
    size.add_argument(
        "--cost-cv",
        type=number(float, "a number"),
        metavar="N",
        help="with no pilot: the standard deviation of cost over its mean (default: 1.2)",
    )
    options.add_source(size)
    options.add_narrowing(size)
    options.add_format(size)

    sample = action("sample", "Draw a stratified sample of tasks", _sample)
    sample.add_argument(
        "corpus", nargs="?", type=Path, metavar="TABLE", help="default: the tasks in the store"
    )
    sample.add_argument(
        "--size", type=sheets.positive, default=30, metavar="N", help="per task type (default: 30)"
    )
    sample.add_argument("--by", type=sheets.names, default=[], metavar="COLUMN,...", help="further strata")
    sample.add_argument("--equal", action="store_true", help="--size from each stratum, not in proportion")
    options.add_store(sample)
    options.add_narrowing(sample)
    sheets.add_sheet(sample)

    order = action("order", "Write a paired, randomised run order", _order)
    order.add_argument("corpus", type=Path, metavar="TABLE", help="the tasks, as from `plan sample`")
    order.add_argument("--configs", type=sheets.names, required=True, metavar="NAME,NAME")
    order.add_argument("--repeats", type=sheets.positive, default=4, metavar="N", help="default: 4")
    sheets.add_sheet(order)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _size(args: argparse.Namespace) -> None:
    from otel_cpt.reports.documents import document
    from otel_cpt.reports.plan import assumption, pilots, sized

    given = {
        name: value for name in ("success_rate", "cost_cv") if (value := getattr(args, name)) is not None
    }
    if not (args.files or args.data):
        bases = [assumption(**given)]
    elif given:
        raise UsageError("a pilot gives the noise; leave out --success-rate and --cost-cv")
    else:
        with options.open_source(args) as ledger:
            bases = pilots(ledger, options.selection_of(args))
    groups = [
        sized(basis, noise, args.change, args.power, args.tasks, args.repeats) for basis, noise in bases
    ]
    if args.format == "json":
        output.print_json(document({"change": args.change, "power": args.power, "groups": groups}))
    else:
        print_blocks(_blocks(groups, args), args.format)


def _blocks(groups: list[dict[str, Any]], args: argparse.Namespace) -> Iterator[Block]:
    yield f"A paired comparison of CPT with a 95% interval finds the change {args.power:.0%} of the time."
    for group in groups:
        if pilot := group.get("pilot"):
            name = " / ".join(filter(None, (group["task_type"], group["config"], group["environment"])))
            single = "; with no repeats, these sizes are too large" if pilot["runs"] == pilot["tasks"] else ""
            yield Heading(f"{name}: from {pilot['runs']:,} runs of {pilot['tasks']:,} tasks{single}")
        else:
            rate, spread = group["assumed"]["success_rate"], group["assumed"]["cost_cv"]
            yield Heading(f"Assumed: {rate:.0%} pass, and the coefficient of variation of cost is {spread:g}")
        rows = [
            [
                *(f"{design[name]:,}" for name in ("tasks", "repeats", "runs_per_config")),
                f"{design['detectable_change']:+.0%}",
                dollars(design["cost_per_config"]),
            ]
            for design in group["designs"]
        ]
        yield Table(("tasks", "repeats", "runs per config", "detects", "cost per config"), rows)


def _sample(args: argparse.Namespace) -> None:
    from otel_cpt.importers.sheets import read_tasks
    from otel_cpt.reports.plan import stored_tasks, task_sample
    from otel_cpt.store import Selection

    strata = [name for name in dict.fromkeys(args.by) if name not in ("task_type", "task_id")]
    if args.corpus and (args.data or options.selection_of(args) != Selection()):
        raise UsageError("--data, --where and the other selections are for a store, not for a table of tasks")
    if args.corpus:
        tasks = read_tasks(args.corpus, strata)
    else:
        with options.open_source(args) as ledger:
            tasks = stored_tasks(ledger, strata, options.selection_of(args))
    sheets.write_sheet(task_sample(tasks, args.size, args.seed, equal=args.equal), args)


def _order(args: argparse.Namespace) -> None:
    from otel_cpt.importers.sheets import read_tasks
    from otel_cpt.reports.plan import run_order

    sheets.write_sheet(run_order(read_tasks(args.corpus), args.configs, args.repeats, args.seed), args)
