"""Records that are well formed and still turned away: too old for the store, or too various."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from otel_cpt import attributes as cpt
from otel_cpt.arrays import Mask, contains, values_of
from otel_cpt.observations import RESOURCE, Observations, Shape
from otel_cpt.receiver import limits
from otel_cpt.receiver.records import Receipt
from otel_cpt.store import horizon

SHAPES_A_DAY = limits.SHAPES.most
DIMENSIONS_A_DAY = 100
ALL_SERVICES = 5
"""All services together may use this many times what one may."""
_DAY_S = 86_400


class _Budget:
    """Each service has its own, so that one with an id in a label does not shut out the others."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used: Counter[str] = Counter()
        self.known: set[object] = set()

    def admits(self, service: str, wanted: set[object]) -> bool:
        new = wanted - self.known
        if new and (
            self._used[service] + len(new) > self._limit
            or len(self.known) + len(new) > self._limit * ALL_SERVICES
        ):
            return False
        self._used[service] += len(new)
        self.known |= new
        return True


class Screen:
    def __init__(self, horizon_ns: Callable[[], int] = lambda: 0) -> None:
        self._horizon_ns = horizon_ns
        self._begin_day()

    def _begin_day(self) -> None:
        self._day = time.time() // _DAY_S
        self._shapes, self._dimensions = _Budget(SHAPES_A_DAY), _Budget(DIMENSIONS_A_DAY)
        self._values: dict[str, set[int]] = defaultdict(set)
        """Hashes of each attribute's values, to name the one at fault."""

    def faults(self, found: Observations) -> dict[str, Mask]:
        """Each cause of rejection that applies, with its rows."""
        if time.time() // _DAY_S != self._day:
            self._begin_day()
        faults: dict[str, Mask] = {}
        if (limit := self._horizon_ns()) and (old := horizon.before(found, limit)).any():
            faults[f"a time before {horizon.named(limit)}"] = old
        refused = defaultdict(list)
        for shape in found.shapes.keys() - self._shapes.known:
            if fault := self._fault_of(shape, Shape.read(found.shapes[shape])):
                refused[fault].append(shape)
        for fault, shapes in refused.items():
            most = max(self._values, key=lambda key: len(self._values[key]), default="")
            rows = contains(values_of(found.table["shape"]), np.array(shapes, np.uint64))
            faults[fault.format(most=most.removeprefix(RESOURCE))] = rows
        return faults

    def _fault_of(self, number: int, shape: Shape) -> str | None:
        service = shape.fixed.get(f"{RESOURCE}service.name", "")
        dimensions: set[object] = {key.removeprefix(RESOURCE) for key in shape.texts if cpt.DIM_PREFIX in key}
        if not self._dimensions.admits(service, dimensions):
            return f"too many {cpt.DIM_PREFIX}* names ({DIMENSIONS_A_DAY} a day for a service)"
        if not self._shapes.admits(service, {number}):
            return (
                f"too many combinations of labels ({SHAPES_A_DAY:,} a day for a service); {{most}} has the "
                f"most values, and ids belong in {cpt.TASK_ID}, {cpt.RUN_ID} or {cpt.DIM_PREFIX}*"
            )
        for key, value in shape.fixed.items():
            self._values[key].add(hash(value))
        return None


def without(found: Observations, faults: dict[str, Mask], receipt: Receipt) -> Observations:
    """What is left of one request, whose receipt is told why."""
    table, good = found.table, np.ones(len(found), bool)
    shapes, span, parent = (values_of(table[name]) for name in ("shape", "span", "parent"))
    is_event, unit = found.of_kind("event"), values_of(table["unit"])
    for fault, rows in faults.items():
        # An event is no record of its own: it goes with its span.
        rejected = rows & good & ~is_event
        good &= ~rows & ~(is_event & contains(unit + parent, (unit + span)[rejected]))
        count = int(rejected.sum())
        receipt.accepted -= count
        receipt.rejected += count
        receipt.problems.append(f"{count or 'span events'} rejected for {fault}")
    used = np.unique(shapes[good]).tolist()
    return replace(found, table=table.filter(good), shapes={shape: found.shapes[shape] for shape in used})
