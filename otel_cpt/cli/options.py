"""Options that several commands share: where the data is, which part of it, and at what prices."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from otel_cpt.cli import output
from otel_cpt.errors import UsageError

if TYPE_CHECKING:
    from otel_cpt.config import Config
    from otel_cpt.store import Ledger, Repricing, Selection

DEFAULT_STORE = "otel-cpt-data"


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help=f"the store (default: $OTEL_CPT_DATA or ./{DEFAULT_STORE})"
    )
    parser.add_argument(
        "--settings",
        type=Path,
        metavar="FILE",
        help="settings (default: $OTEL_CPT_SETTINGS or DIR/otel-cpt.toml)",
    )


def add_source(parser: argparse.ArgumentParser) -> None:
    """`FILE...` or `--data`. Open them with `open_source`."""
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="read these in place of a store")
    add_store(parser)


def add_format(parser: argparse.ArgumentParser, *others: str) -> None:
    parser.add_argument("--format", choices=("text", "json", *others), default="text")


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="TIME", help="ISO date or time, or an age such as 7d or 12h")
    parser.add_argument("--until", metavar="TIME", help="the end, which is not included")
    parser.add_argument("--timezone", type=zone, default=UTC, metavar="ZONE", help="default: UTC")
    parser.add_argument("--task-type", metavar="NAME", help="only this task type")
    parser.add_argument("--environment", metavar="NAME", help="only this environment")


def add_narrowing(parser: argparse.ArgumentParser) -> None:
    """The selection, and configs and runs too."""
    add_selection(parser)
    parser.add_argument(
        "--where", action="append", default=[], metavar="SELECTOR", help="only config=NAME or run=ID"
    )
    parser.add_argument(
        "--config",
        dest="where",
        action="append",
        type="config={}".format,
        metavar="NAME",
        help="only this config",
    )


def add_repricing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prices", metavar="TABLE", help="reprice with a price file or an earlier pin")
    parser.add_argument("--prices-at", metavar="DATE", help="reprice every call at the rates of this date")


def store_path(args: argparse.Namespace) -> Path:
    return Path(args.data or os.environ.get("OTEL_CPT_DATA") or DEFAULT_STORE)


def config_of(args: argparse.Namespace) -> Config:
    from otel_cpt.config import load_config

    if path := args.settings or os.environ.get("OTEL_CPT_SETTINGS"):
        return load_config(Path(path))
    beside = store_path(args) / "otel-cpt.toml"
    return load_config(beside if not getattr(args, "files", None) and beside.is_file() else None)


@contextmanager
def open_source(args: argparse.Namespace) -> Iterator[Ledger]:
    """The named files in a temporary store, else the store itself."""
    from otel_cpt.store import open_ledger, temporary_ledger

    if not getattr(args, "files", None):
        with open_ledger(store_path(args)) as ledger:
            yield ledger
        return
    if args.data:
        raise UsageError("give files or --data, not both; `otel-cpt import` adds files to a store")
    from otel_cpt.importers import import_files, notes_of

    with temporary_ledger(config_of(args).rules()) as ledger:
        output.print_notes(notes_of(import_files(ledger, args.files)))
        yield ledger


def selection_of(args: argparse.Namespace) -> Selection:
    from otel_cpt.reports.selectors import narrowed
    from otel_cpt.store import Selection

    since, until = instant(args.since, args), instant(args.until, args)
    if since and until and since >= until:
        raise UsageError(f"--since {args.since} is not before --until {args.until}")
    selection = Selection(since=since, until=until, task_type=args.task_type, environment=args.environment)
    return reduce(narrowed, getattr(args, "where", ()), selection)


def repricing_of(args: argparse.Namespace, ledger: Ledger) -> Repricing | None:
    from otel_cpt.store import Repricing
    from otel_cpt.store.pins import find_table

    if not args.prices and not args.prices_at:
        return None
    table = find_table(ledger, args.prices) if args.prices else ledger.prices()
    return Repricing(table, instant(args.prices_at, args))


def instant(text: str | None, args: argparse.Namespace) -> datetime | None:
    """A time in UTC. Text with no offset is read in `--timezone`."""
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,4})([mhdw])", text):
        unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[age[2]]
        return datetime.now(UTC) - timedelta(**{unit: int(age[1])})
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or getattr(args, "timezone", UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time; write 2027-01-31, 2027-01-31T09:00 or 7d") from None


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a time zone such as Europe/Paris") from None
