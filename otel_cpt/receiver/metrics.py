"""The data points of token metrics. Other metrics are accepted and dropped."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, hash_texts, mix, rows_of, unnest, values_of
from otel_cpt.observations import Observations
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.entries import Entries
from otel_cpt.receiver.pivot import Pivot
from otel_cpt.receiver.records import Records, read_times

_DELTA, _CUMULATIVE = 1, 2
_NO_RECORDED_VALUE = 1
_MAX_TOKENS = 2.0**53


def read_metrics(records: Records, allowed: AllowList) -> Observations:
    names = pa.array(sorted(allowed.metrics), pa.binary())
    metrics = np.flatnonzero(values_of(pc.is_in(records.items.field("name"), value_set=names)))
    items = records.items.take(metrics)
    return Observations.concat(
        _read_points(items.field(kind), items.field("name"), metrics, records, allowed)
        for kind in ("sum", "histogram", "exponentialHistogram")
    )


def _read_points(
    data: pa.Array, names: pa.Array, metrics: Array, records: Records, allowed: AllowList
) -> Observations:
    points, offsets = unnest(data.field("dataPoints"))
    if not len(points):
        return Observations()
    owner, every = rows_of(offsets), np.arange(len(points))
    metric, temporality = metrics[owner], values_of(data.field("aggregationTemporality"))[owner]
    entries = Entries.parse(points.field("attributes"))
    pivot = Pivot("metric", entries, records.contexts, records.context_of[metric], allowed)
    pivot.add_fixed(obs.METRIC_NAME, every, names.take(owner))
    pivot.add_fixed(obs.CUMULATIVE, np.flatnonzero(temporality == _CUMULATIVE))
    if points.type.get_field_index("count") >= 0:
        sums = points.field("sum")
        pivot.add_numbers(obs.METRIC_COUNT, np.minimum(values_of(points.field("count")), _MAX_TOKENS))
    else:
        sums = pc.coalesce(points.field("asDouble"), points.field("asInt").cast(pa.float64(), safe=False))
    tokens = values_of(sums, np.nan)
    pivot.add_numbers(obs.METRIC_SUM, tokens)

    start, end = read_times(points, "startTimeUnixNano"), read_times(points, "timeUnixNano")
    recorded = (values_of(points.field("flags")) & _NO_RECORDED_VALUE) == 0
    faults = {
        "a time that is missing or past the year 2262": (end <= 0) | (start < 0),
        "a temporality that is neither delta nor cumulative": ~np.isin(temporality, (_DELTA, _CUMULATIVE)),
        "a token sum that is missing, negative or absurd": recorded
        & ~((tokens >= 0) & (tokens < _MAX_TOKENS)),
    }
    good = records.screen(pivot, faults, records.request_of[metric])

    resource = records.resource_identities()[metric]
    scopes = pa.array([dict(context.fixed).get(obs.SCOPE_NAME) for context in records.contexts], pa.string())
    varying = entries.with_keys(*allowed.series_parts)[entries.of]
    stream = mix(resource, hash_texts(scopes)[records.context_of[metric]], entries.identities(~varying))
    nothing = np.zeros(len(points), np.uint64)
    columns = {
        "unit": resource,
        "trace_high": nothing,
        "trace_low": nothing,
        "span": mix(stream, hash_texts(names)[owner], entries.identities(varying)),
        "parent": stream,
        "start_ns": np.minimum(start, end),
        "end_ns": end,
    }
    return pivot.observations(columns, good & recorded)
