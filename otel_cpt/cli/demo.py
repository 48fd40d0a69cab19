"""`otel-cpt demo`"""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from otel_cpt.cli import options
from otel_cpt.cli.blocks import Block, Bullets, Heading, print_blocks
from otel_cpt.cli.output import plain, print_json
from otel_cpt.demo import scenario
from otel_cpt.errors import UsageError

_INTRODUCTION = (
    "SIMULATED DATA: no model is called and no money is spent. A support agent answers "
    f"{scenario.TICKETS:,} tickets over {scenario.DAYS} days with two configs, retries and a judge, and "
    f"exports its traces over OTLP. A release {scenario.RELEASE_HOURS_AGO} hours ago broke one config's "
    "prompt cache."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="keep the store in this new or empty folder")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="of the page (default: a free one)")
    parser.add_argument(
        "--serve",
        action=argparse.BooleanOptionalAction,
        help="go on serving the page until Ctrl-C (default: only in a terminal)",
    )
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    as_text = args.format == "text"
    stays = (as_text and sys.stdin.isatty() and sys.stdout.isatty()) if args.serve is None else args.serve
    with _stopped_by_sigterm(), _fresh_store(args.data) as data:
        if as_text:
            _show(_INTRODUCTION, "Sending, then waiting for the scheduled job to raise its alert...")

        from otel_cpt.cli.report import print_report
        from otel_cpt.demo import session
        from otel_cpt.reports.report import Request, report
        from otel_cpt.store.views import Views

        with session.serving(data, args.port) as (server, inbox):
            alert = session.wait_for_alert(inbox)["data"]
            result = report(Views(server.store), Request(), datetime.now(UTC))
            page = f"http://{server.http}/"
            if as_text:
                print_report(result, "text")
                print()
                _show(*_alert_blocks(alert, inbox.url))
                _show_next_steps(page, data if stays or args.data else None, stays)
            else:
                print_json({"simulated": True, "page": page, "alert": alert, **result})
            sys.stdout.flush()
            with suppress(KeyboardInterrupt):
                while stays:
                    time.sleep(0.5)
    return 0


@contextmanager
def _fresh_store(data: Path | None) -> Iterator[Path]:
    if data is None:
        with tempfile.TemporaryDirectory(prefix="otel-cpt-demo-") as scratch:
            yield Path(scratch)
    elif data.exists() and (not data.is_dir() or any(data.iterdir())):
        raise UsageError(f"{data} is not an empty folder, and simulated data must not mix with real data")
    else:
        yield data


@contextmanager
def _stopped_by_sigterm() -> Iterator[None]:
    """As by Ctrl-C, so that the scratch store is removed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _alert_blocks(alert: dict[str, Any], url: str) -> Iterator[Block]:
    yield Heading(f"ALERT, received by the demo's webhook at {url}")
    facts = [f"{alert['title']}: {alert['task_type']} / {alert['config']}", alert["summary"], alert["cause"]]
    yield Bullets([fact for fact in facts if fact])


def _show_next_steps(page: str, data: Path | None, stays: bool) -> None:
    print(f"Web page: {page}" + ("" if stays else " (closes now; --serve keeps it open)"))
    if data:
        first, second = (f"config={config.name}" for config in scenario.CONFIGS)
        print("Try" + (", in another terminal:" if stays else ":"))
        for command in ("explain --by stage", f"compare --baseline {first} --candidate {second}"):
            print(plain(f"  otel-cpt {command} --data {shlex.quote(str(data))}"))
    if stays:
        print("Ctrl-C stops the demo.")


def _show(*blocks: Block) -> None:
    print_blocks(blocks, "text")
    print(flush=True)
