"""Bringing one task type's monitor up to date, from the last checkpoint that new data has not undone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import TypeAdapter

from otel_cpt.alerting.findings import id_of
from otel_cpt.alerting.histories import COLUMNS, DETAILS, Scope, by_scope, instant, micros, nothing
from otel_cpt.analysis.arrays import Ints
from otel_cpt.analysis.drift.attempts import DAY, HOUR, Attempts
from otel_cpt.analysis.drift.baseline import Tuning
from otel_cpt.analysis.drift.monitor import Monitor, Rebaseline
from otel_cpt.analysis.drift.track import Context
from otel_cpt.analysis.drift.watch import Episode
from otel_cpt.store import Ledger, Repricing, Selection, read_attempts
from otel_cpt.store import alerts as tables
from otel_cpt.store.ledger import Statement

MOST_ATTEMPTS = 1_000_000
"""In one baseline or one read. A busier task type is watched on a sample of its tasks."""
_FEW_ATTEMPTS = 100_000
"""A history this short is read again whole when data older than every checkpoint changes."""
_DAILY_CHECKPOINTS = 14
_HOURLY_CHECKPOINTS = 6
_LONGEST_WAIT = 3 * DAY
_FORGET_AFTER = 30 * DAY
MONITOR = TypeAdapter(Monitor)
_FORMAT = id_of(MONITOR.json_schema())


@dataclass(frozen=True)
class Stream:
    """One task type's attempts in the ledger."""

    ledger: Ledger
    scope: Scope
    hours: Ints
    counts: Ints
    """Attempts in each of the `hours` that has any."""
    unverified: Ints
    repricing: Repricing | None
    tuning: Tuning
    decisions: Sequence[Rebaseline]

    @cached_property
    def thinning(self) -> int:
        """One task in this many is read: a power of 4, so that it seldom changes."""
        totals = np.concatenate([[0], np.cumsum(self.counts)])
        busiest = (
            totals[1:] - totals[np.searchsorted(self.hours, self.hours - self.tuning.span // HOUR)]
        ).max()
        return int(4 ** max(np.ceil(np.emath.logn(4, busiest / MOST_ATTEMPTS)), 0))

    def basis(self, cursor: int) -> str:
        """A checkpoint holds only while this stays the same."""
        decided = [decision for decision in self.decisions if decision.time < cursor]
        rates = self.ledger.prices().sha256, self.repricing and self.repricing.at
        return id_of(_FORMAT, rates, self.tuning, self.thinning, decided)


@dataclass(frozen=True)
class Resumed:
    monitor: Monitor
    episodes: list[Episode]
    context: Context
    """For explaining episodes."""
    statements: list[Statement]
    """They save its new checkpoints."""


def resume(stream: Stream, changed_from: int, now: int, settled: int) -> Resumed:
    """`changed_from` is the earliest start of an attempt that has changed since the last run."""
    monitor, kept = _restore(stream, changed_from)
    awaited = stream.hours[(stream.hours >= settled // HOUR) & (stream.unverified > 0)]
    settled = max(settled, int(awaited.min(initial=now // HOUR - 1)) * HOUR)
    reader = _Reader(stream, COLUMNS)
    context = monitor.context(reader.between, stream.tuning, settled)
    # Clocks run ahead, but an attempt dated next year must not move the monitor there.
    end = now + HOUR
    saves = _checkpoint_times(stream, max(settled, now - _LONGEST_WAIT))
    episodes, fresh = [], []
    for until in sorted({*saves, *_chunk_ends(stream, end), end}):
        if until <= monitor.cursor:
            continue
        reader.prefetch(monitor.cursor, until, end)
        episodes += monitor.advance(until, context, stream.decisions)
        if until in saves and monitor.tracks:
            episodes += monitor.forget(until - _FORGET_AFTER)
            fresh.append((until, monitor.horizon, stream.basis(until), MONITOR.dump_json(monitor).decode()))
    kept = [cursor for cursor in kept if cursor in saves or cursor == kept[0]]
    detailed = replace(context, history=_Reader(stream, COLUMNS + DETAILS).between)
    return Resumed(
        monitor, episodes + monitor.episodes(), detailed, tables.checkpointing(stream.scope, kept, fresh)
    )


def _restore(stream: Stream, changed_from: int) -> tuple[Monitor, list[int]]:
    """A monitor, and the cursors of the checkpoints that still hold, latest first."""
    saved = [
        row
        for row in tables.checkpoints(stream.ledger, stream.scope)
        if row["basis"] == stream.basis(row["cursor"])
    ]
    kept = [row["cursor"] for row in saved if row["horizon"] <= changed_from]
    too_old = not kept
    if too_old and stream.counts.sum() > _FEW_ATTEMPTS:
        kept = [row["cursor"] for row in saved[-1:]]
    state = tables.checkpoint_state(stream.ledger, stream.scope, kept[0]) if kept else None
    if state is None:
        return Monitor(), []
    monitor = MONITOR.validate_json(state)
    # A few stragglers from weeks ago are not worth reading a long history again, but a backfill is.
    earlier = stream.counts[stream.hours < monitor.cursor // HOUR].sum()
    if too_old and abs(earlier - monitor.seen * stream.thinning) > 0.02 * earlier:
        return Monitor(), []
    return monitor, kept


def _checkpoint_times(stream: Stream, settled: int) -> set[int]:
    hour = min(settled // HOUR, int(stream.hours[-1]) + 1)
    hourly = {(hour - back) * HOUR for back in range(_HOURLY_CHECKPOINTS)}
    return hourly | {(hour // 24 - back) * DAY for back in range(_DAILY_CHECKPOINTS)}


def _chunk_ends(stream: Stream, end: int) -> list[int]:
    chunk = np.cumsum(stream.counts) // (MOST_ATTEMPTS * stream.thinning // 2)
    starts: list[int] = (stream.hours[1:][np.diff(chunk) > 0] * HOUR).tolist()
    return [start for start in starts if start < end]


@dataclass(frozen=True)
class _Sample(Selection):
    thinning: int = 1

    def where(self, time: str = "started_at") -> tuple[str, list[object]]:
        condition, params = super().where(time)
        if self.environment is None:
            condition += " AND environment IS NULL"
        if self.thinning > 1:
            condition += f" AND hash(task_id) % {self.thinning} = 0"
        return condition, params


class _Reader:
    """Keeps one long span at hand, and reads any other when it is asked for."""

    def __init__(self, stream: Stream, columns: Sequence[str]) -> None:
        self._stream, self._columns, self._thinning = stream, columns, stream.thinning
        self._bounds = int(stream.hours[0]) * HOUR, (int(stream.hours[-1]) + 1) * HOUR
        self._spans: dict[str, tuple[int, int, Attempts]] = {}

    def prefetch(self, since: int, until: int, end: int) -> None:
        """From `since` to `end` if that is not too much, else to `until`."""
        rest = self._stream.counts[self._stream.hours >= since // HOUR].sum()
        self._span("ahead", since, end if rest <= MOST_ATTEMPTS * self._thinning else until)

    def between(self, since: int, until: int) -> Attempts:
        return self._span("other", since, until)

    def _span(self, slot: str, since: int, until: int) -> Attempts:
        since, until = (min(max(time, self._bounds[0]), self._bounds[1]) for time in (since, until))
        for first, last, attempts in self._spans.values():
            if first <= since and until <= last:
                return attempts.between(since, until)
        self._spans[slot] = since, until, self._read(since, until)
        return self._spans[slot][2]

    def _read(self, since: int, until: int) -> Attempts:
        stream, repricing = self._stream, self._stream.repricing
        if repricing and repricing.at and since >= micros(repricing.at):
            repricing = None
        environment, task_type = stream.scope
        sample = _Sample(instant(since), instant(until), task_type, environment, thinning=self._thinning)
        table = read_attempts(stream.ledger, self._columns, sample, repricing)
        attempts = next((attempts for _, attempts in by_scope(table)), None) or nothing(table)
        return replace(
            attempts,
            weight=attempts.weight * self._thinning,
            outcome_weight=attempts.outcome_weight * self._thinning,
        )
