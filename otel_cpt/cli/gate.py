"""`otel-cpt gate`."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from otel_cpt.cli import options, statistics_options
from otel_cpt.cli.output import print_json
from otel_cpt.cli.statistics_options import number, share, usd
from otel_cpt.errors import InputError, StoreError, UsageError

if TYPE_CHECKING:
    from otel_cpt.analysis.gate import Rules

_OPTIONAL = ("success_band", "cost_band", "floor", "percentile", "budget", "judge_budget", "max_uncosted")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 pass or inconclusive, 1 fail, 3 needs_decision, 4 bad_data."
    statistics_options.add_sides(parser)
    options.add_format(parser, "markdown", "junit")
    add = parser.add_argument
    add("--success-band", type=share, metavar="SHARE", help="a move that counts as none (default: 5%%)")
    add("--cost-band", type=share, metavar="SHARE", help="the same for CPT (default: 10%%)")
    add("--strict", action="store_true", help="use the bands alone, with no interval")
    add("--floor", type=share, metavar="SHARE", help="fail below this success rate")
    add(
        "--critical",
        action="append",
        default=[],
        metavar="TASK",
        help="must always be solved; * is a wildcard",
    )
    add("--critical-file", type=Path, metavar="FILE", help="critical tasks, one a line")
    add(
        "--percentile",
        type=number(float, "a percentile, such as 95"),
        metavar="P",
        help="apply the cost band and --budget to this percentile of CPT across repeats",
    )
    add("--budget", type=usd, metavar="USD", help="fail if P95 of CPT across repeats is above this")
    add("--judge-budget", type=usd, metavar="USD", help="fail if judging the candidate cost more in all")
    add("--max-uncosted", type=share, metavar="SHARE", help="of attempts, before bad_data (default: 5%%)")
    add("--unpaired", action="store_true", help="the sides run different tasks, as a canary does")
    add("--accept", metavar="REASON", help="take a trade-off, record why and move the baseline")
    saving = parser.add_mutually_exclusive_group()
    saving.add_argument("--save-baseline", type=Path, metavar="FILE", help="write the baseline here")
    saving.add_argument("--keep-baseline", action="store_true", help="never rewrite the --baseline file")
    add("--junit", type=Path, metavar="FILE", help="also write the result as JUnit XML")
    statistics_options.add_resampling(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.cli.blocks import print_blocks
    from otel_cpt.cli.gate_text import gate_blocks, junit
    from otel_cpt.reports.gate import EXIT_CODES, refusal

    try:
        result = _gate(args)
    except (InputError, StoreError) as error:
        # Exit status 1 would say that the build is worse.
        result = refusal(str(error))
    result = {"verdict": result["verdict"], "baseline": args.baseline, "candidate": args.candidate, **result}
    if args.format == "json":
        print_json(result)
    elif args.format == "junit":
        print(junit(result))
    else:
        print_blocks(gate_blocks(result), args.format)
    if args.junit:
        try:
            args.junit.parent.mkdir(parents=True, exist_ok=True)
            args.junit.write_text(junit(result), encoding="ascii")
        except OSError as error:
            raise UsageError(f"cannot write {args.junit}: {error.strerror}") from error
    return EXIT_CODES[result["verdict"]]


def _gate(args: argparse.Namespace) -> dict[str, Any]:
    from otel_cpt.reports.baseline import Baseline
    from otel_cpt.reports.choices import baseline_of, candidate_of
    from otel_cpt.reports.gate import Gate, gate
    from otel_cpt.store.views import Views

    within, rules, resampling = (
        options.selection_of(args),
        _rules(args),
        statistics_options.resampling_of(args),
    )
    baseline = None if args.baseline is None else baseline_of(args.baseline, within)
    in_place = Path(args.baseline) if isinstance(baseline, Baseline) and not args.keep_baseline else None
    with options.open_source(args) as ledger:
        candidate = candidate_of(args.candidate, within, ledger)
        request = Gate(baseline, candidate, rules, resampling, args.accept, args.save_baseline or in_place)
        return gate(Views(ledger, options.repricing_of(args, ledger)), request, datetime.now(UTC))


def _rules(args: argparse.Namespace) -> Rules:
    from otel_cpt.analysis.gate import Rules

    critical = list(args.critical)
    if args.critical_file:
        try:
            critical += filter(None, map(str.strip, args.critical_file.read_text("utf-8-sig").splitlines()))
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot read {args.critical_file}: {error}") from error
    given = {name: value for name in _OPTIONAL if (value := getattr(args, name)) is not None}
    return Rules(strict=args.strict, critical=tuple(critical), paired=not args.unpaired, **given)
