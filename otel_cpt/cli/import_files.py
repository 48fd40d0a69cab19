"""`otel-cpt import`."""

import argparse
from pathlib import Path

from otel_cpt.cli import options, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE")
    options.add_store(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.importers import import_files
    from otel_cpt.store import open_ledger

    rules = options.config_of(args).rules()
    with open_ledger(options.store_path(args), create=True, rules=rules) as ledger:
        import_files(ledger, args.paths)
    if args.format == "json":
        output.print_json({"files": [{"path": str(path)} for path in args.paths]})
    else:
        print(f"Imported {len(args.paths)} file(s).")
    return 0
