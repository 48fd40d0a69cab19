"""The `otel-cpt` command.

A command is a module with `add_arguments(parser)` and `run(args) -> int`. Only the chosen one is
imported, and it imports NumPy, Arrow and DuckDB inside `run`, so that `--help` stays instant.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from otel_cpt import progress
from otel_cpt.errors import Error, UsageError

COMMANDS = {
    "demo": ("demo", "Run a simulated agent against a fresh store"),
    "serve": ("serve", "Receive OTLP, keep the ledger and raise alerts"),
    "import": ("import_files", "Read OTLP files, attempt tables and eval logs into a store"),
    "run": ("run", "Run a command, collect its telemetry and report on it"),
    "report": ("report", "Cost per solved task, by task type and config"),
    "explain": ("explain", "Where the money went"),
    "doctor": ("doctor", "What the telemetry lacks, and how to fix it"),
    "compare": ("compare", "Compare two configs or runs"),
    "gate": ("gate", "Pass or fail a release on cost and success"),
    "audit": ("audit", "Sample passes for raters and measure the leak rate"),
    "plan": ("plan", "Sample tasks, order a paired run and size it"),
    "drift": ("drift", "Run the alert rules once, or replay them over history"),
    "alerts": ("alerts", "List, acknowledge, re-baseline and test alerts"),
    "reconcile": ("reconcile", "Set the ledger beside an invoice"),
    "export": ("export", "Write the ledger as CSV, Parquet or FOCUS"),
    "prices": ("prices", "Show, compare, update and pin price tables"),
    "sql": ("sql", "Run a read-only query on the ledger"),
    "settle": ("settle", "Bring a store up to date with a lake, on Ray"),
    "rebuild": ("rebuild", "Derive the ledger again after a dialect or mapping changed"),
    "backup": ("backup", "Copy a store, also while it is served"),
    "restore": ("restore", "Make a store from a backup"),
    "delete": ("delete", "Delete one run or task for good"),
}
_WITHOUT_PROGRESS = ("demo", "serve", "run")
"""They last as long as the user likes, or share the terminal with another program."""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    args = _parser(arguments[0] if arguments else None).parse_args(arguments)
    try:
        with nullcontext() if arguments[0] in _WITHOUT_PROGRESS else progress.shown():
            status: int = args.handler(args)
        sys.stdout.flush()
    except Error as error:
        print(f"otel-cpt: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has gone; without this Python complains as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="otel-cpt", description="What one solved task costs your AI agents."
    )
    if chosen == "--version":
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=f"otel-cpt {version('otel-cpt')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name == chosen:
            module = importlib.import_module(f"otel_cpt.cli.{module_name}")
            module.add_arguments(command)
            command.set_defaults(handler=module.run)
    return parser
