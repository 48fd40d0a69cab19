"""`otel-cpt settle`"""

import argparse
import sys
import time
from dataclasses import asdict

from otel_cpt.cli import options, output
from otel_cpt.errors import StoreError, UsageError
from otel_cpt.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lake", required=True, metavar="URL", help="a folder, or s3://BUCKET/PREFIX")
    parser.add_argument(
        "--ray",
        default="local",
        metavar="ADDRESS",
        help="HOST:PORT, auto, or local to start Ray here (default)",
    )
    options.add_store(parser)
    options.add_format(parser)
    parser.add_argument("--every", type=float, metavar="SECONDS", help="go on, settling this often")
    parser.add_argument(
        "--partition-rows", type=int, default=250_000, metavar="N", help="a worker's share (default: 250000)"
    )


def add_ray(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="for a store that follows a lake (default: that of the last settle)"
    )


def run(args: argparse.Namespace) -> int:
    from otel_cpt.cluster.engine import require_ray

    if args.partition_rows < 1 or not (args.every is None or 0 < args.every < 10**9):
        raise UsageError("--partition-rows and --every must be above 0")
    require_ray()
    from otel_cpt.cluster.engine import connected
    from otel_cpt.cluster.lake import writable

    lake = writable(args.lake)
    with connected(args.ray):
        while True:
            started = time.monotonic()
            try:
                _settle(args, lake.url)
            except StoreError as error:
                if args.every is None:
                    raise
                print(f"otel-cpt: {error}", file=sys.stderr)
            if args.every is None:
                return 0
            time.sleep(max(0, started + args.every - time.monotonic()))


def _settle(args: argparse.Namespace, url: str) -> None:
    from otel_cpt.cluster.lake import Lake
    from otel_cpt.cluster.settling import only_settler, settle
    from otel_cpt.store import open_ledger

    directory, rules = options.store_path(args), options.config_of(args).rules()
    with open_ledger(directory, create=True, rules=rules) as ledger, only_settler(directory):
        if ledger.rules() != rules:
            output.print_notes(["the store keeps its pinned dialects and mappings; `rebuild` applies yours"])
        progress = settle(ledger, Lake(url), args.ray, limit=args.partition_rows)
    if args.format == "json":
        output.print_json(asdict(progress))
    else:
        print(
            f"Settled {counted(progress.observations, 'observation')} from {counted(progress.files, 'file')}."
        )
    sys.stdout.flush()
