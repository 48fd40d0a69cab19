"""One run: the command, its repeats, and the verdicts that come from outside it."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from otel_cpt import attributes as cpt
from otel_cpt.errors import UsageError
from otel_cpt.observations import Observations
from otel_cpt.receiver.columns import spans_from_columns
from otel_cpt.runner.process import Exit, execute
from otel_cpt.runner.variables import exporting_to
from otel_cpt.sdk import environment
from otel_cpt.sdk.labels import Attributes
from otel_cpt.store import Ledger

_NOT_RUN = (126, 127)
"""The shell's statuses for a command that it could not start."""


@dataclass
class Run:
    command: Sequence[str]
    labels: Attributes
    repeats: int | None = None
    verify: str | None = None
    keep_stdout: bool = False

    status: int = 0
    """The first exit status that was not 0."""
    _verdicts: list[tuple[int, Attributes]] = field(default_factory=list)

    def execute(self, endpoint: str) -> None:
        variables = exporting_to(endpoint, os.environ)
        # Tests that a coding agent runs are part of its task, and no tasks of their own.
        variables[environment.PYTEST] = "0" if cpt.TASK_ID in self.labels else "1"
        for repeat in range(1, (self.repeats or 1) + 1):
            labels = {**self.labels, cpt.REPEAT: str(repeat)} if self.repeats else self.labels
            last = self._start(self.command, variables, labels)
            self.status = self.status or last.status
            if cpt.TASK_ID in labels and not last.interrupted:
                last = self._grade(last, variables, labels)
            if last.interrupted:
                self.status = self.status or 130
                return

    def record_verdicts(self, ledger: Ledger) -> None:
        ledger.append(_span(ledger, at, attributes) for at, attributes in self._verdicts)

    def _grade(self, command: Exit, variables: Mapping[str, str], labels: Attributes) -> Exit:
        last, grader = command, "verifier"
        if self.verify:
            last = self._start(self.verify, variables, {**labels, cpt.ROLE: "judge"})
            if last.status in _NOT_RUN:
                raise UsageError(f"--verify could not be run (status {last.status}), so there is no verdict")
        elif command.status == 0:
            grader = "self"
        if not last.interrupted:
            said = {cpt.OUTCOME: "fail" if last.status else "pass", cpt.GRADED_BY: grader}
            self._verdicts.append((time.time_ns(), {**labels, **said}))
        return last

    def _start(self, command: Sequence[str] | str, variables: Mapping[str, str], labels: Attributes) -> Exit:
        return execute(command, environment.with_labels(variables, labels), keep_stdout=self.keep_stdout)


def has_telemetry(ledger: Ledger) -> bool:
    found = ledger.query("SELECT 1 FROM attempts UNION ALL SELECT 1 FROM lines LIMIT 1")
    return bool(found.num_rows)


def _span(ledger: Ledger, at: int, attributes: Attributes) -> Observations:
    name, times = pa.array([os.urandom(16).hex()]), pa.array([at])
    return spans_from_columns(
        ledger.rules(),
        trace=name,
        span=name,
        parent=None,
        start_ns=times,
        end_ns=times,
        attributes={key: pa.array([value]) for key, value in attributes.items()},
        scope="otel_cpt.run",
    )
