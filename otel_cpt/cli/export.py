"""`otel-cpt export`: the ledger as CSV, Parquet or FOCUS."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt import progress
from otel_cpt.cli import options
from otel_cpt.errors import UsageError
from otel_cpt.wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = ("attempts", "tasks", "calls", "costs", "focus", "runs", "run-calls")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument(
        "--table",
        choices=TABLES,
        help="default: attempts. costs is calls and non-token costs; runs and run-calls are the schemas "
        "of the context-tax protocol",
    )
    parser.add_argument(
        "--format",
        choices=("csv", "parquet", "json", "focus"),
        help="default: by the ending of --output, else csv. focus is short for --table focus",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    options.add_narrowing(parser)
    options.add_repricing(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.finops import files
    from otel_cpt.finops.export import export
    from otel_cpt.store.views import Views

    table, encoding = _choices(args)
    selection = options.selection_of(args)
    with options.open_source(args) as ledger:
        batches = _noted(export(Views(ledger, options.repricing_of(args, ledger)), table, selection))
        chunks = (files.json_chunks if encoding == "json" else files.csv_chunks)(batches)
        if args.output is None:
            sys.stdout.writelines(chunk.decode() for chunk in chunks)
            return 0
        with files.replacing(args.output) as sink:
            if encoding == "parquet":
                files.write_parquet(batches, sink)
            else:
                sink.writelines(chunks)
    return 0


def _choices(args: argparse.Namespace) -> tuple[str, str]:
    table, encoding = args.table or "attempts", args.format
    if encoding == "focus":
        if args.table not in (None, "focus", "costs", "calls"):
            raise UsageError(f"FOCUS holds charges, not {args.table}; leave out --table")
        table, encoding = "focus", None
    ending = args.output.suffix.lower()[1:] if args.output else ""
    encoding = encoding or (ending if ending in ("parquet", "json") else "csv")
    if encoding == "parquet" and args.output is None:
        raise UsageError("Parquet is not text; name a file with --output")
    if args.output and args.output.resolve() in [path.resolve() for path in args.files]:
        raise UsageError(f"{args.output} is also an input; choose another --output")
    return table, encoding


def _noted(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for batch in progress.counting("Exporting", batches):
        if "BilledCost" in batch.column_names and (unknown := batch["ListCost"].null_count):
            print(
                f"otel-cpt: the cost is unknown, and so empty, in {counted(unknown, 'row')}, which FOCUS "
                "tools may refuse; `otel-cpt doctor` has the fix",
                file=sys.stderr,
            )
        yield batch
