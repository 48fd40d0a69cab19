"""Token metrics as calls: one for each series and export, holding what was used since the last."""

import numpy as np

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Groups, Mask, mix
from otel_cpt.processor.calls import Calls
from otel_cpt.processor.coverage import Coverage
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.rules import COUNTS
from otel_cpt.processor.tokens import classify

BUCKET_NS = 300 * 10**9
"""A resource's points are derived together, this much time at once."""
_SAME_EXPORT_NS = 10**8


def meter(points: Frame, since: Array, coverage: Coverage) -> tuple[Frame, Calls]:
    """Points before `since` only tell how far their cumulative series had come."""
    points, tokens, requests = _increments(points, since)
    points.unit = bucket_units(points.unit, points.end)
    exports = Groups(_exports(points))
    adding = {name: _measuring(points, name) for name in COUNTS}
    sent: dict[str, Array] = {
        name: np.where(exports.any(adds), exports.sum(tokens * adds), np.nan)
        for name, adds in adding.items()
        if adds.any()
    }
    is_input = adding["input"]
    count = exports.sum(np.where(is_input, requests, 0))

    frame = points.take(exports.best(None, is_input.view(np.int8), points.span))
    frame.start, frame.end = exports.min(points.start), exports.max(points.end)
    frame.span = mix(frame.span, frame.start, frame.end)
    frame.parent = np.zeros_like(frame.span)
    usage = classify(frame, sent)
    count = _borrow_counts(frame, np.where(count > 0, count, np.nan), usage.processed_input)
    rows = np.flatnonzero(_one_family(frame, usage.classes.sum(axis=0)) & usage.known)
    frame, each = frame.take(rows), np.arange(len(rows))
    counted = ~coverage.covers(frame, "span", "log")
    return frame, Calls(each, usage.take(rows), Groups(each), each, counted, count[rows])


def bucket_units(resources: Array, times: Array) -> Array:
    return mix(resources, times // BUCKET_NS)


def _measuring(points: Frame, count: str) -> Mask:
    return points.each(lambda reading: count in reading.measures, bool)


def _increments(points: Frame, since: Array) -> tuple[Frame, Array, Array]:
    """Each point's growth, with the interval that it covers."""
    value = points.number(obs.METRIC_SUM)
    order = np.lexsort((-value, points.end, points.start, points.span))
    key = mix(points.span, points.start, points.end)[order]
    order = order[np.append(True, key[1:] != key[:-1])]
    points, value, since = points.take(order), value[order], since[order]
    count = points.number(obs.METRIC_COUNT)

    series = mix(points.span, points.start)
    follows = np.append(False, series[1:] == series[:-1]) & points.each("cumulative", bool)
    points.start = np.where(
        follows, np.roll(points.end, 1), np.where(points.start > 0, points.start, points.end)
    )
    # A counter that falls has restarted, even if its start time does not say so.
    follows &= value >= np.roll(value, 1)
    value, count = (now - np.where(follows, np.roll(now, 1), 0) for now in (value, count))
    rows = np.flatnonzero((points.end >= since) & (value > 0) & points.each(lambda r: bool(r.measures), bool))
    return points.take(rows), value[rows], count[rows]


def _exports(points: Frame) -> Array:
    """The same for the input, output and cache points that one export holds of one series."""
    stream = mix(points.unit, points.parent, points.each("family", np.int64))
    order = np.lexsort((points.end, stream))
    starts = (stream[order] != np.roll(stream[order], 1)) | (
        np.diff(points.end[order], prepend=0) > _SAME_EXPORT_NS
    )
    export = np.empty(len(points), np.int64)
    export[order] = np.cumsum(starts)
    return export


def _borrow_counts(frame: Frame, count: Array, processed: Array) -> Array:
    """Counters do not say how many requests they sum; a histogram of the same tokens does."""
    same = Groups(mix(frame.unit, frame.text("model"), processed))
    known = same.max(np.nan_to_num(count))[same.of]
    return np.where(np.isnan(count) & (known > 0), known, count)


def _served_models(frame: Frame) -> Array:
    """Where a series names only the model that was asked for, another may say which one answered."""
    model, asked = frame.text("model"), frame.text("request_model")
    alike = Groups(mix(frame.unit, asked))
    answered = alike.best((asked != 0) & (model != asked), frame.span)[alike.of]
    return np.where((model == asked) & (answered >= 0), model[answered], model)


def _one_family(frame: Frame, tokens: Array) -> Mask:
    """One process may measure a model's tokens several times over. Keep the most detailed measure."""
    model, family = _served_models(frame), frame.each("family", np.int64)
    models = Groups(mix(frame.unit, model))
    measures = Groups(mix(models.of, family, frame.text("scope")))
    ranks = (-family, measures.sum(tokens)[measures.of], measures.max(frame.span)[measures.of])
    chosen = measures.of == measures.of[models.best(None, *ranks)][models.of]
    # A framework's total that names no model repeats those that do.
    units = Groups(frame.unit)
    named = units.min(np.where(model != 0, family, len(frame.rules.dialects)))[units.of]
    kept: Mask = chosen & ((model != 0) | (named == family) | (named == len(frame.rules.dialects)))
    return kept
