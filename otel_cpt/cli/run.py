"""`otel-cpt run`"""

from __future__ import annotations

import argparse
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt import attributes as cpt
from otel_cpt.cli import options
from otel_cpt.cli.output import plain
from otel_cpt.cli.statistics_options import whole
from otel_cpt.errors import UsageError

if TYPE_CHECKING:
    from otel_cpt.sdk.labels import Attributes

_NO_TELEMETRY = """\
otel-cpt: no telemetry arrived: the command reported no model call and no task.
  1. Instrument the model client. For OpenAI in Python, install
     opentelemetry-instrumentation-genai-openai and call
     OpenAIInstrumentor().instrument(); docs/instrumentation.md lists the others.
  2. In Python, install otel-cpt beside the code, and wrap the work in
     `with otel_cpt.task("id"):` or run it under pytest. In other languages,
     export OTLP to $OTEL_EXPORTER_OTLP_ENDPOINT, and flush before exit.
  3. A container must be given the OTEL_* variables, and reach 127.0.0.1."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    parser.add_argument("--config", metavar="NAME", help="the config label: what is being compared")
    parser.add_argument("--run", metavar="ID", help="the run label (default: a new one)")
    parser.add_argument("--task-type", metavar="NAME", help="the task type label")
    parser.add_argument("--repeat", type=whole, metavar="N", help="run the command N times")
    parser.add_argument("--task", metavar="ID", help="the whole command is one attempt at this task")
    parser.add_argument("--verify", metavar="CMD", help="with --task: a shell command that exits 0 on a pass")
    parser.add_argument("--data", type=Path, metavar="DIR", help="add the run to this store")
    parser.add_argument("--settings", type=Path, metavar="FILE", help="dialects and label mappings")
    options.add_format(parser, "csv", "markdown")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="with its arguments")


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise UsageError("name a command, as in: otel-cpt run -- pytest")
    if args.verify is not None and not (args.task and args.verify.strip()):
        raise UsageError("--verify takes a command, and needs --task to say which task it grades")
    if args.repeat is not None and args.repeat < 1:
        raise UsageError("--repeat must be 1 or more")
    labels = _labels(args)

    from otel_cpt.cli.report import print_report
    from otel_cpt.reports.report import Request, report
    from otel_cpt.runner.receiving import receiving
    from otel_cpt.runner.runs import Run, has_telemetry
    from otel_cpt.store.views import Views

    job = Run(command, labels, args.repeat, args.verify, keep_stdout=args.format != "text")
    with receiving(options.config_of(args), args.data) as (store, port):
        job.execute(port.endpoint)
        if not port.wait_until_quiet():
            _say("otel-cpt: something that the command started is still sending; the rest is left out")
        if not has_telemetry(store):
            _say(_NO_TELEMETRY)
            return job.status or 1
        job.record_verdicts(store)
        result = report(Views(store), Request(), datetime.now(UTC))
    kept = f"kept in {args.data}" if args.data else "not kept; --data DIR keeps it"
    _say(plain(f"otel-cpt: run {labels[cpt.RUN_ID]}, {kept}"))
    print_report(result, args.format)
    return job.status


def _labels(args: argparse.Namespace) -> Attributes:
    from otel_cpt.sdk import environment
    from otel_cpt.sdk.labels import Labels, labels_in, task_label, to_attributes

    return {
        cpt.RUN_ID: environment.new_run_id(),
        **labels_in(os.environ.get(environment.RESOURCE, "")),
        **to_attributes({"run": args.run, "config": args.config, "type": args.task_type}, Labels),
        **({} if args.task is None else task_label(args.task)),
    }


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
