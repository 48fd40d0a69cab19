"""Sending a verdict."""

import time
from collections.abc import Mapping
from typing import Any, Unpack

from opentelemetry import context, trace
from opentelemetry.context import Context

from otel_cpt import attributes as cpt
from otel_cpt.sdk import export
from otel_cpt.sdk.labels import (
    ATTEMPT_KEY,
    ENVIRONMENT,
    Attributes,
    Grader,
    Grades,
    Labels,
    Name,
    checked,
    task_label,
    to_attributes,
    truth,
)
from otel_cpt.sdk.threads import attached


class LateVerdict(Labels, Grades, total=False):
    pass


def verdict(task_id: Name, passed: bool, *, by: Grader = "verifier", **details: Unpack[LateVerdict]) -> None:
    """Grade the latest attempt at a task, from any process and at any later time.

    Give `type`, `config`, `run`, `repeat` or `attempt` where the id alone could mean several.
    """
    attributes = {
        **grader_labels(),
        **task_label(task_id),
        cpt.OUTCOME: outcome(passed),
        cpt.GRADED_BY: checked(cpt.GRADED_BY, by, "by"),
        **to_attributes(details, LateVerdict),
    }
    send(attributes, trace.INVALID_SPAN)
    export.flush_in_worker()


def grader_labels() -> Attributes:
    """The one default that a grader shares with the attempt; its config may be a later release's."""
    return {key: value for key, value in export.default_labels().items() if key == ENVIRONMENT}


def outcome(passed: object) -> str:
    return "pass" if truth(passed, "passed") else "fail"


def attempt_key(labels: Mapping[str, Any]) -> Attributes:
    return {key: value for key, value in labels.items() if key in ATTEMPT_KEY}


def send(attributes: Attributes, parent: trace.Span, *, opens: bool = False) -> None:
    """Send one verdict as a span and as a log event, which the ledger counts once.

    The span arrives where only traces are exported, and the event where traces are sampled.
    `opens` says that the attempt is in this trace, so that the verdict of a retry that was
    sampled away is not given to the attempt before it.
    """
    now = time.time_ns()
    with attached(trace.set_span_in_context(parent, Context())):
        span = export.tracer().start_span(cpt.VERDICT_EVENT, attributes=attributes, start_time=now)
        span.end(now)
        export.logger().emit(
            timestamp=now,
            event_name=cpt.VERDICT_EVENT,
            context=trace.set_span_in_context(span, context.get_current()),
            attributes={**attributes, cpt.ATTEMPT_OPENS: True} if opens else attributes,
        )
