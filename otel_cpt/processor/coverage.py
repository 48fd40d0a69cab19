"""The hours in which a service's calls are known from spans or logs, so that no traffic is added twice."""

from collections.abc import Iterable

import numpy as np

from otel_cpt.arrays import Array, Groups, Mask, distinct
from otel_cpt.processor.frame import Frame

HOUR_NS = 3600 * 10**9
EVERYONE = "all services"
Covered = tuple[str, str, int]
"""A sender, a source (span or log) and an hour since 1970."""


class Coverage:
    """It only ever grows, whatever the order of arrival."""

    def __init__(self, covered: Iterable[Covered] = ()) -> None:
        self._hours: dict[tuple[str, str], set[int]] = {}
        self.added: list[Covered] = []
        """What `record` has found that was not known."""
        for sender, source, hour in covered:
            self._hours.setdefault((sender, source), set()).add(hour)

    def record(self, calls: Frame, source: str) -> None:
        for sender, rows in _senders(calls, np.ones(len(calls), bool)):
            known = self._hours.setdefault((sender, source), set())
            hours = distinct(np.concatenate([calls.start[rows], calls.end[rows]]) // HOUR_NS)
            self.added += [(sender, source, hour) for hour in hours.tolist() if hour not in known]
            known.update(hours.tolist())

    def covers(self, records: Frame, *sources: str) -> Mask:
        """Whether any hour of each record's interval is covered."""
        covered = np.zeros(len(records), bool)
        for sender, rows in _senders(records, records.each("gateway", bool) & records.kind_is("metric")):
            hours = np.array(
                sorted(set().union(*(self._hours.get((sender, s), ()) for s in sources))), np.int64
            )
            first, last = records.start[rows] // HOUR_NS, records.end[rows] // HOUR_NS
            covered[rows] |= np.searchsorted(hours, last, side="right") > np.searchsorted(hours, first)
        return covered


def service_of(frame: Frame) -> Array:
    resource = frame.text("resource:service")
    return np.where(resource != 0, resource, frame.text("service"))


def _senders(frame: Frame, everyones: Mask) -> Iterable[tuple[str, Array]]:
    """Each service with its rows, and then the rows that stand for all services."""
    services = Groups(service_of(frame))
    members = np.split(np.argsort(services.of, kind="stable"), np.cumsum(services.sizes()))
    for name, rows in zip(frame.strings(services.keys).to_pylist(), members, strict=False):
        yield f"service {name or ''}", rows
    if everyones.any():
        yield EVERYONE, np.flatnonzero(everyones)
