"""Copies task labels onto every span, so that a call keeps its task when the task's span is lost."""

from typing import Protocol, cast

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor
from opentelemetry.trace import get_current_span
from opentelemetry.trace.span import Span as AnySpan

from otel_cpt import attributes as cpt
from otel_cpt.sdk.labels import ATTEMPT_KEY, Attributes

BLOCK = context.create_key("otel_cpt.block")
"""A context value, not baggage: HTTP instrumentation sends baggage to every host, model providers too."""

_STAMPED = (*sorted(ATTEMPT_KEY), cpt.ROLE, cpt.STAGE, cpt.CONTROL)


class Labelled(Protocol):
    labels: Attributes
    span: AnySpan


class LabelProcessor(SpanProcessor):
    """Stamps the attempt's key, the role and the stage. A span's own attributes are never replaced."""

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        # The parent decides, not the caller's context: a callback or a shared worker may start
        # spans for one task while it runs in the context of another.
        try:
            # The SDK's own dicts: its public accessors take twice the time that we allow for a span,
            # to check values that it has already checked on the parent.
            inherited = get_current_span(parent_context)._attributes._dict  # type: ignore[attr-defined]
            keep = span._attributes._dict.setdefault  # type: ignore[union-attr]
        except AttributeError:
            if labels := _enclosing_labels(span):
                span.set_attributes({key: labels[key] for key in labels.keys() - set(span.attributes or ())})
            return
        for key in _STAMPED:
            if (value := inherited.get(key)) is not None:
                keep(key, value)


def _enclosing_labels(span: Span) -> Attributes:
    """Labels for a span with no local parent, such as a library's new trace inside a task."""
    block = cast(Labelled | None, context.get_value(BLOCK))
    if block is None or not block.span.is_recording():
        return {}
    here = block.span.get_span_context()
    if span.parent and (span.parent.trace_id, span.parent.span_id) != (here.trace_id, here.span_id):
        return {}  # A parent that we cannot see may have other labels, and the ledger will find them.
    return block.labels
