"""Taking some records out of their traces, so that the others mean what they meant before."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Mask, pick
from otel_cpt.observations import RESOURCE, SCHEMA, Observations, Shape
from otel_cpt.processor.calls import find_calls
from otel_cpt.processor.coverage import Coverage
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import Labels
from otel_cpt.processor.reading import label_field
from otel_cpt.processor.rules import AMOUNT_KEYS
from otel_cpt.processor.tree import Forest


def mended(
    records: Observations, frame: Frame, forest: Forest, labels: Labels, removed: Mask
) -> tuple[Mask, Observations]:
    """The other rows that must change, and what replaces them. `frame` holds `records`, row for row."""
    bereft = ~removed & pick(removed, forest.parent, False)
    # With one attempt fewer in its trace, a record with no known parent could be taken for the other's.
    stray = ~removed & (forest.parent < 0) & (forest.broken | ~frame.is_span) & (labels["task_id"] == 0)
    stray &= np.isin(frame.unit, frame.unit[removed])
    wrappers = _wrappers(frame, forest, removed)
    changed: Mask = bereft | stray | wrappers
    parents = pick(frame.span, forest.nearest_above(~removed), 0)
    inherited = {
        key: frame.strings((codes * bereft)[changed]).to_pylist()
        for key, codes in _inherited(frame, forest, labels)
    }
    rows, shapes = records.table.filter(changed).to_pylist(), {}
    for index, (at, row) in enumerate(zip(np.flatnonzero(changed), rows, strict=True)):
        shape = Shape.read(records.shapes[row["shape"]])
        if bereft[at] or stray[at]:
            row["parent"] = int(parents[at])
        if stray[at] and not frame.is_span[at]:
            row["trace_high"] = row["trace_low"] = 0
        shape.fixed.update({key: values[index] for key, values in inherited.items() if values[index]})
        shape = _without_usage(shape, row) if wrappers[at] else shape
        row["shape"], shapes[row["shape"]] = shape.describe()
    return changed, Observations(pa.Table.from_pylist(rows, SCHEMA), shapes)


def _inherited(frame: Frame, forest: Forest, labels: Labels) -> Iterator[tuple[str, Array]]:
    """The labels that rows have from above, each under the attribute that gave it, which sets its rank."""
    keys = frame.rules.label_keys()
    for name, codes in labels.codes.items():
        for choice, key in enumerate(keys.get(name, (f"cpt.{name}",))):
            field = label_field(name, choice)
            given = [forest.inherit(frame.text(prefix + field)) == codes for prefix in ("", RESOURCE)]
            if (wanted := codes * ((given[0] | given[1]) & (frame.text(field) == 0))).any():
                yield key, wanted


def _wrappers(frame: Frame, forest: Forest, removed: Mask) -> Mask:
    """Spans that sum up the usage of removed ones. Left alone, they would pass for calls."""
    summing = ~removed & frame.is_span & frame.each("has_counts", bool)
    if not summing.any():
        return summing
    summing[find_calls(frame, forest, Coverage()).records] = False
    above, found = forest.nearest_above(summing), np.zeros(len(frame), bool)
    reached: Array = above[removed]
    while len(reached := np.unique(reached[(reached >= 0) & ~found[reached]])):
        found[reached] = True
        reached = above[reached]
    return found


def _without_usage(shape: Shape, row: dict[str, Any]) -> Shape:
    kept = [at for at, key in enumerate(shape.numbers) if key in AMOUNT_KEYS.values()]
    row["numbers"] = [row["numbers"][at] for at in kept]
    return replace(shape, numbers=[shape.numbers[at] for at in kept])
