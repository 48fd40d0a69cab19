"""`otel-cpt restore`"""

import argparse
from pathlib import Path

from otel_cpt.cli import backup, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backup", type=Path, metavar="FOLDER", help="what `otel-cpt backup` wrote")
    options.add_store(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.store.opening import restore_store

    target = options.store_path(args)
    restore_store(args.backup, target)
    return backup.show(target, args.format)
