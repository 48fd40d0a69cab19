"""Spans, and the span events that carry a verdict or a cost."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Mask, bytes_of, mix, rows_of, unnest, values_of
from otel_cpt.observations import Observations
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.entries import Entries
from otel_cpt.receiver.pivot import Pivot
from otel_cpt.receiver.records import Records, read_ids, read_times

_ERROR = 2
_THRESHOLD = r"(?:^|,)\s*ot=(?:[^,]*;)?th:(?P<hex>[0-9a-f]{1,14})\s*(?:[;,]|$)"


def read_spans(records: Records, allowed: AllowList) -> Observations:
    spans = records.items
    entries = Entries.parse(spans.field("attributes"), allowed.is_read)
    pivot = Pivot("span", entries, records.contexts, records.context_of, allowed)
    pivot.add_fixed(obs.FAILED, np.flatnonzero(values_of(spans.field("status").field("code")) == _ERROR))
    pivot.add_fixed(obs.DROPPED, np.flatnonzero(values_of(spans.field("droppedAttributesCount"))))
    if len(bytes_of(spans.field("traceState"))[1]):
        found = pc.struct_field(pc.extract_regex(spans.field("traceState"), _THRESHOLD), "hex")
        pivot.add_fixed(obs.THRESHOLD, np.flatnonzero(values_of(found.is_valid())), found.drop_null())

    (trace, _), (span, _) = read_ids(spans.field("traceId"), 2), read_ids(spans.field("spanId"), 1)
    parent, parent_size = read_ids(spans.field("parentSpanId"), 1)
    start, end = read_times(spans, "startTimeUnixNano"), read_times(spans, "endTimeUnixNano")
    start = np.where(start == 0, end, start)
    faults = {
        "a trace id that is not 16 bytes or is all zero": (trace[:, 0] | trace[:, 1]) == 0,
        "a span id that is not 8 bytes or is all zero": span[:, 0] == 0,
        "a parent span id that is not 8 bytes": (parent_size != 0) & (parent_size != 8),
        "a time that is missing or past the year 2262": (start <= 0) | (end < 0),
    }
    good = records.screen(pivot, faults)
    columns = span_columns(trace[:, 0], trace[:, 1], span[:, 0], parent[:, 0], start, end)
    found = pivot.observations(columns, good)
    events, offsets = unnest(spans.field("events"))
    if not len(events):
        return found
    return Observations.concat(
        [found, _read_events(events, rows_of(offsets), columns, good, records, allowed)]
    )


def span_columns(
    high: Array, low: Array, span: Array, parent: Array, start: Array, end: Array
) -> dict[str, Array]:
    return {
        "unit": mix(high, low),
        "trace_high": high,
        "trace_low": low,
        "span": span,
        "parent": parent,
        "start_ns": start,
        "end_ns": np.maximum(start, end),
    }


def has_verdict_or_cost(entries: Entries, allowed: AllowList) -> Mask:
    return entries.records_with(entries.with_keys(*allowed.verdict_keys))


def _read_events(
    events: pa.Array, owner: Array, spans: dict[str, Array], good: Mask, records: Records, allowed: AllowList
) -> Observations:
    entries = Entries.parse(events.field("attributes"))
    wanted = has_verdict_or_cost(entries, allowed) & good[owner]
    if not wanted.any():
        return Observations()
    pivot = Pivot("event", entries, records.contexts, records.context_of[owner], allowed)
    columns = {name: column[owner] for name, column in spans.items()}
    time = read_times(events, "timeUnixNano")
    time = np.where(time > 0, time, columns["end_ns"])
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    identity = mix(columns["span"], time, place, entries.identities(wanted[entries.rows]))
    columns |= {"span": identity, "parent": columns["span"], "start_ns": time, "end_ns": time}
    return pivot.observations(columns, wanted & ~pivot.too_long)
