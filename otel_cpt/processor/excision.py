"""Taking some records out of their traces, so that the others mean what they meant before."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Mask, pick
from otel_cpt.observations import SCHEMA, Observations, Shape
from otel_cpt.processor.calls import find_calls
from otel_cpt.processor.coverage import Coverage
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import Labels
from otel_cpt.processor.rules import AMOUNT_KEYS
from otel_cpt.processor.tree import Forest


def mended(
    records: Observations, frame: Frame, forest: Forest, labels: Labels, removed: Mask
) -> tuple[Mask, Observations]:
    """The other rows that must change, and what replaces them. `frame` holds `records`, row for row."""
    bereft = ~removed & pick(removed, forest.parent, False)
    # With one attempt fewer in its trace, a span whose parent is missing could be taken for the other's.
    stray = ~removed & forest.broken & (forest.parent < 0) & (labels["task_id"] == 0)
    stray &= np.isin(frame.unit, frame.unit[removed])
    wrappers = _wrappers(frame, forest, removed)
    changed: Mask = bereft | stray | wrappers
    parents = pick(frame.span, forest.nearest_above(~removed), 0)
    inherited = {
        name: frame.strings(np.where(bereft & (frame.text(name) == 0), codes, 0)[changed]).to_pylist()
        for name, codes in labels.codes.items()
    }
    keys, rows, shapes = frame.rules.label_keys(), records.table.filter(changed).to_pylist(), {}
    for index, (at, row) in enumerate(zip(np.flatnonzero(changed), rows, strict=True)):
        shape = Shape.read(records.shapes[row["shape"]])
        if bereft[at] or stray[at]:
            row["parent"] = int(parents[at])
        own = {name: values[index] for name, values in inherited.items() if values[index]}
        shape.fixed.update({keys.get(name, (f"cpt.{name}",))[0]: value for name, value in own.items()})
        row["shape"], shapes[row["shape"]] = (
            _without_usage(shape, row) if wrappers[at] else shape
        ).describe()
    return changed, Observations(pa.Table.from_pylist(rows, SCHEMA), shapes)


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
