"""What `audit` and `plan` share: their actions, and the sheets that they write."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt.cli import output
from otel_cpt.cli.statistics_options import whole
from otel_cpt.errors import Error, UsageError
from otel_cpt.wording import counted

if TYPE_CHECKING:
    import pyarrow as pa


Handler = Callable[[argparse.Namespace], None]


def actions_of(parser: argparse.ArgumentParser) -> Callable[[str, str, Handler], argparse.ArgumentParser]:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, summary: str, handler: Handler) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=f"{summary}.")
        action.set_defaults(action=handler)
        return action

    return add


def positive(text: str) -> int:
    if not 0 < (count := whole(text)) <= 10**7:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 1 and 10,000,000")
    return count


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_sheet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=whole, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new file (default: standard output)"
    )
    parser.add_argument("--format", choices=("csv", "json"), default="csv")


def write_sheet(rows: pa.Table, args: argparse.Namespace) -> None:
    from otel_cpt.reports.spreadsheet import csv_text

    as_json = args.format == "json"
    text = output.to_json({"seed": args.seed, "rows": rows.to_pylist()}) + "\n" if as_json else csv_text(rows)
    if args.output is None:
        sys.stdout.write("\n".join(map(output.plain, text.split("\n"))) if sys.stdout.isatty() else text)
        return
    try:
        # Excel takes a file for UTF-8 only if it begins with a byte-order mark.
        with args.output.open("x", encoding="utf-8" if text.isascii() else "utf-8-sig", newline="") as sheet:
            sheet.write(text)
    except FileExistsError:
        raise UsageError(f"{args.output} exists and may hold someone's work; name a new file") from None
    except OSError as error:
        raise Error(f"cannot write {args.output}: {error.strerror}") from error
    print(
        output.plain(f"Wrote {counted(len(rows), 'row')} to {args.output}, seed {args.seed}."),
        file=sys.stderr,
    )
