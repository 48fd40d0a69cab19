"""Passing the current task to another process. Nothing leaves this one unless the user sends it."""

import os
from collections.abc import Mapping

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_cpt import attributes as cpt
from otel_cpt.sdk import environment, export
from otel_cpt.sdk.blocks import Block, current
from otel_cpt.sdk.labels import Attributes, labels_among, labels_in

HEADER = "cpt-labels"
"""Not `baggage`, which an instrumented service would pass on to every host that it calls."""


def headers() -> dict[str, str]:
    """The current trace and labels, to send with a request or message to a service of your own."""
    carrier, labels = _trace_context(), _labels()
    if (block := current()) and block.in_attempt:
        labels[cpt.ATTEMPT_OPENS] = True
    return {**carrier, HEADER: environment.format_pairs(labels)} if labels else carrier


def resume(headers: Mapping[str, str]) -> Block:
    """Go on with the task that `headers()` described. With no task in them, the block adds no labels."""
    return _Resumed({name.lower(): value for name, value in headers.items()})


def child_env() -> dict[str, str]:
    """`os.environ` for a subprocess in any language, such as Claude Code, that works on the current task."""
    joined = {name.upper(): value for name, value in _trace_context().items()}
    return {**environment.with_labels(os.environ, _labels()), **joined}


class _Resumed(Block):
    def __init__(self, carrier: Mapping[str, str]) -> None:
        sent = carrier.get(HEADER, "")
        super().__init__("resume", labels_in(sent))
        self.in_attempt = cpt.ATTEMPT_OPENS in environment.parse_pairs(sent)
        self._caller = trace.get_current_span(TraceContextTextMapPropagator().extract(carrier))

    def _surroundings(self) -> tuple[Block | None, Context]:
        caller, here = self._caller.get_span_context(), trace.get_current_span().get_span_context()
        # A server's instrumentation may have joined the trace already, and then its span is the parent.
        if not caller.is_valid or caller.trace_id == here.trace_id:
            return super()._surroundings()
        return None, trace.set_span_in_context(self._caller, context.get_current())


def _trace_context() -> dict[str, str]:
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier


def _labels() -> Attributes:
    """The resource's too: the other side has its own, and would file its calls under another config."""
    block = current()
    plain = labels_among(getattr(trace.get_current_span(), "attributes", {}))
    return {**export.resource_labels(), **(block.labels if block else {}), **plain}
