"""Observations to priced cost lines and parts. Each trace must be whole: all that has arrived of it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Groups, has_repeats, pick
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.calls import Calls, find_calls
from otel_cpt.processor.coverage import Coverage
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import Labels
from otel_cpt.processor.lines import Lines
from otel_cpt.processor.metering import meter
from otel_cpt.processor.parts import Parts, review_minutes
from otel_cpt.processor.reading import Reader
from otel_cpt.processor.spend import priced, sums
from otel_cpt.processor.tree import Forest


@dataclass
class Derived:
    lines: pa.Table
    parts: pa.Table


def derive_traces(
    observations: Observations, reader: Reader, prices: PriceTable, coverage: Coverage
) -> Derived:
    """From spans, events and log records. What they show of `coverage` is added to it."""
    frame = _without_resends(Frame(observations, reader))
    forest = Forest(frame)
    return _account(frame, forest, find_calls(frame, forest, coverage), prices)


def derive_metrics(
    points: Observations, since: Array, reader: Reader, prices: PriceTable, coverage: Coverage
) -> Derived:
    """From metric points. A point before its `since` only tells how far its series had come."""
    frame, calls = meter(Frame(points, reader), since, coverage)
    return _account(frame, Forest(frame), calls, prices)


def _without_resends(frame: Frame) -> Frame:
    return frame.take(latest_copies(frame)) if has_repeats(frame.unit + frame.span) else frame


def latest_copies(frame: Frame) -> Array:
    """For each record, the row of the copy that counts."""
    records = Groups(frame.unit + frame.span)
    numbers, digest = frame.richness()
    # A span may be sent again once it has ended; a log record with no time is dated as it first arrived.
    return records.best(None, numbers, np.where(frame.is_span, frame.end, -frame.end), digest)


def _account(frame: Frame, forest: Forest, calls: Calls, prices: PriceTable) -> Derived:
    labels, minutes = Labels(frame, forest), review_minutes(frame, forest)
    lines = Lines(frame, forest, labels, calls, minutes)
    parts = Parts(frame, labels, lines)
    table = priced(lines.table(pa.array(pick(parts.ids, parts.of_lines, 0), mask=parts.of_lines < 0)), prices)
    return Derived(table, parts.table(sums(table, parts.of_lines, parts.count), minutes))
