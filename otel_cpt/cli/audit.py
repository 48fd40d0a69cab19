"""`otel-cpt audit`."""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from otel_cpt.cli import options, output, sheets
from otel_cpt.cli.blocks import Block, Bullets, Table, print_blocks
from otel_cpt.cli.report_text import between
from otel_cpt.wording import counted, percent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = sheets.actions_of(parser)
    sample = action("sample", "Draw passes at random, as a sheet for raters", _sample)
    score = action("score", "Store the raters' sheets, and give kappa and the leak rate", _score)
    for each in (sample, score):
        options.add_source(each)
        options.add_narrowing(each)
    sample.add_argument(
        "--size", type=sheets.positive, default=50, metavar="N", help="per task type and config (default: 50)"
    )
    sample.add_argument("--raters", type=sheets.names, default=["a", "b"], metavar="NAME,NAME")
    sheets.add_sheet(sample)
    score.add_argument(
        "--ratings",
        type=Path,
        nargs="+",
        action="extend",
        metavar="SHEET",
        help="default: those stored earlier",
    )
    options.add_format(score)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _sample(args: argparse.Namespace) -> None:
    from otel_cpt.reports.audit import sheet

    with options.open_source(args) as ledger:
        rows = sheet(ledger, options.selection_of(args), args.size, args.raters, args.seed)
    sheets.write_sheet(rows, args)


def _score(args: argparse.Namespace) -> None:
    from otel_cpt.importers.sheets import read_ratings
    from otel_cpt.reports.audit import findings, record

    selection, ratings = options.selection_of(args), read_ratings(args.ratings or [])
    with options.open_source(args) as ledger:
        stale = record(ledger, ratings, datetime.now(UTC)) if args.ratings else 0
        groups = findings(ledger, selection)
    if args.format == "json":
        output.print_json({"ratings_read": len(ratings), "ratings_of_former_passes": stale, "groups": groups})
    else:
        print_blocks(_blocks(groups, stale), args.format)


def _blocks(groups: list[dict[str, Any]], stale: int) -> Iterator[Block]:
    if not groups:
        yield "No pass has been rated. `otel-cpt audit sample` draws a sheet; give it back with --ratings."
    rows, notes = [], []
    for group in groups:
        leak = group["leak"]
        name = " / ".join(filter(None, (group["task_type"], group["config"], group["environment"])))
        kappa = None if leak["kappa"] is None else f"{leak['kappa']:.2f}"
        rate = (percent(leak["rate"]), between(leak["ci"], percent))
        rows.append((name, leak["audited"], leak["rejected"], *rate, leak["raters"], kappa))
        if not leak["trusted"]:
            notes.append(f"{name}: not trusted: {_doubt(leak)}.")
    if stale:
        notes.append(f"Left out, as the verdict has since changed: {counted(stale, 'rating')}.")
    yield Table(("group", "audited", "rejected", "leak rate", "95% interval", "raters", "kappa"), rows)
    yield Bullets(notes)


def _doubt(leak: dict[str, Any]) -> str:
    if leak["raters"] < 2:
        return "it needs a second rater"
    if leak["kappa"] is None:
        return "kappa is undefined until two raters rate the same passes and give both answers; audit more"
    return "kappa is under 0.6; sharpen the rubric and rate again"
