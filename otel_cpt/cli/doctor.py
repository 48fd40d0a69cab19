"""`otel-cpt doctor`"""

import argparse
import shutil
import textwrap
from datetime import UTC, datetime
from typing import Any

from otel_cpt.cli import options
from otel_cpt.cli.output import plain, print_json
from otel_cpt.wording import counted, dollars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    options.add_selection(parser)
    options.add_format(parser)


def run(args: argparse.Namespace) -> int:
    from otel_cpt.reports.doctor import diagnose

    selection = options.selection_of(args)
    with options.open_source(args) as ledger:
        result = diagnose(ledger, selection, datetime.now(UTC))
    if args.format == "json":
        print_json(result)
        return 0
    seen = f"{counted(result['model_calls'], 'call')}, {counted(result['attempts'], 'attempt')}"
    found = counted(len(result["findings"]), "finding") if result["findings"] else "nothing to fix"
    print(f"{seen}, {dollars(result['spend'])}: {found}.")
    for number, finding in enumerate(result["findings"], 1):
        _print_finding(number, finding)
    return 0


def _print_finding(number: int, finding: dict[str, Any]) -> None:
    stake = "about " * finding["estimated"] + dollars(finding["dollars"]) if finding["dollars"] else "nothing"
    print(f"\n{number}. At stake: {'unknown' if finding['dollars'] is None else stake}")
    width = shutil.get_terminal_size().columns - 3
    for text in (finding["title"], f"Fix: {finding['fix']}"):
        print(textwrap.indent(textwrap.fill(plain(text), width, break_on_hyphens=False), "   "))
    for line in finding["snippet"].split("\n") if finding["snippet"] else ():
        print(f"       {plain(line)}")
