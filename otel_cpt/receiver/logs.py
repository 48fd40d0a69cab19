"""Log records that carry usage, a verdict or a cost. Bodies are never read."""

import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import hash_texts, mix, values_of
from otel_cpt.observations import Observations
from otel_cpt.processor.frame import Frame
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.entries import Entries
from otel_cpt.receiver.pivot import Pivot
from otel_cpt.receiver.records import Records, read_ids, read_times
from otel_cpt.receiver.spans import has_verdict_or_cost, span_columns

_PLAIN_NAME = r"^[A-Za-z_][\w.\-]{0,63}$"


def read_logs(records: Records, allowed: AllowList) -> Observations:
    logs = records.items
    entries = Entries.parse(logs.field("attributes"))
    pivot = Pivot("log", entries, records.contexts, records.context_of, allowed)
    named = values_of(pc.match_substring_regex(logs.field("eventName"), _PLAIN_NAME))
    pivot.add_fixed(obs.EVENT_NAME, np.flatnonzero(named), logs.field("eventName").filter(named))

    (trace, _), (span, _) = read_ids(logs.field("traceId"), 2), read_ids(logs.field("spanId"), 1)
    stated, observed = read_times(logs, "timeUnixNano"), read_times(logs, "observedTimeUnixNano")
    at = np.where(stated != 0, stated, np.where(observed != 0, observed, time.time_ns()))
    wanted = records.screen(pivot, {"a time past the year 2262": at < 0})
    wanted &= pivot.has_numbers() | has_verdict_or_cost(entries, allowed)

    # A log record has no id, so a resend is known by all that it says.
    said = entries.identities(wanted[entries.rows])
    identity = mix(
        said, stated, observed, trace[:, 0], trace[:, 1], span[:, 0], records.resource_identities()
    )
    traced = trace.any(axis=1)
    columns = span_columns(trace[:, 0], trace[:, 1], identity, span[:, 0] * traced, at, at)
    return _with_units(pivot.observations(columns, wanted), allowed)


def _with_units(found: Observations, allowed: AllowList) -> Observations:
    """Outside a trace, records are derived with their session or their response, else alone."""
    frame = Frame(found, allowed.reader)
    session = np.where(frame.each("logs_by_session", bool), frame.text("session"), 0)
    together = np.where(session > 0, session, frame.text("response_id"))
    untraced = np.where(together > 0, hash_texts(frame.strings(together)), frame.span)
    units = np.where((frame.trace_high | frame.trace_low) > 0, frame.unit, untraced)
    return replace(found, table=found.table.set_column(0, "unit", pa.array(units)))
