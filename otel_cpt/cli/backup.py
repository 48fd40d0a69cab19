"""`otel-cpt backup`"""

import argparse
from pathlib import Path

from otel_cpt.cli import options, output
from otel_cpt.cli.rebuild import TOTALS
from otel_cpt.wording import counted, dollars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backup", type=Path, metavar="FOLDER", help="a new folder for the copy")
    options.add_store(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.store.opening import back_up_store

    back_up_store(options.store_path(args), args.backup)
    return show(args.backup, args.format)


def show(target: Path, style: str) -> int:
    from otel_cpt.store import open_ledger

    with open_ledger(target) as ledger:
        totals = ledger.query(TOTALS).to_pylist()[0]
    if style == "json":
        output.print_json({"path": str(target), **totals})
    else:
        print(
            f"{output.plain(target)} holds {counted(totals['attempts'], 'attempt')} and "
            f"{counted(totals['model_calls'], 'model call')}, with {dollars(totals['spend'])} of spend."
        )
    return 0
