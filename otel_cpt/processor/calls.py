"""Which spans and log records are billed model requests."""

from dataclasses import dataclass

import numpy as np

from otel_cpt.arrays import Array, Groups, Mask, contains, mix, pick
from otel_cpt.processor.coverage import Coverage, service_of
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.merging import same_request
from otel_cpt.processor.tokens import Usage, classify, sent_counts
from otel_cpt.processor.tree import Forest


@dataclass
class Calls:
    """The records of calls. One request may have several, of which one is kept."""

    records: Array
    """Rows of the frame."""
    usage: Usage
    """Of each record."""
    requests: Groups
    """The records, by request."""
    kept: Array
    """For each request, the position of its record among `records`."""
    counted: Mask
    count: Array
    """For each, how many requests it sums up; NaN if that is not known."""

    @property
    def rows(self) -> Array:
        rows: Array = self.records[self.kept]
        return rows

    def filled(self, values: Array, present: Mask, frame: Frame) -> Array:
        """For each request the kept record's value; where it has none, another record's."""
        chosen = self.kept
        if self.requests.count < len(self.records) and present.any():
            is_kept = np.zeros(len(self.records), bool)
            is_kept[self.kept] = True
            best = self.requests.best(present, is_kept.view(np.int8), frame.span[self.records])
            chosen = np.where(best >= 0, best, chosen)
        result: Array = values[chosen]
        return result


def find_calls(frame: Frame, forest: Forest, coverage: Coverage) -> Calls:
    """Also adds to `coverage` what these records show."""
    candidates, usage, is_request, measured = record_coverage(frame, coverage)
    spans, logs = (measured & frame.is_span) | is_request, measured & ~frame.is_span
    is_call = spans & ~_wrappers(frame, forest, is_request, measured & frame.is_span)
    repeats = np.zeros(len(frame), bool)
    if logs.any():
        events = frame.take(np.flatnonzero(logs))
        sender = mix(frame.unit, service_of(frame))
        repeats[logs] = coverage.covers(events, "span") | contains(sender[logs], sender[spans])

    # A log record that repeats a span is never a call, but it may know what the span lacks.
    chosen = np.flatnonzero((is_call | logs)[candidates])
    return _merged(frame, forest, candidates[chosen], usage.take(chosen), repeats)


def record_coverage(frame: Frame, coverage: Coverage) -> tuple[Array, Usage, Mask, Mask]:
    """Traces need not be whole. Returns the possible calls, their usage, and which rows are requests and
    which have usage."""
    is_request = frame.operation_is("request", "embeddings") & frame.is_span
    counts = frame.each(lambda reading: reading.has_counts and reading.kind in ("span", "log"), bool)
    candidates = np.flatnonzero(is_request | counts)
    records = frame.take(candidates)
    usage = classify(records, sent_counts(records))
    measured = np.zeros(len(frame), bool)
    measured[candidates] = usage.known | (records.number("cost") > 0)
    measured &= is_request | ~frame.each("only_requests", bool)
    spans = ((measured & frame.is_span) | is_request)[candidates]
    coverage.record(records if spans.all() else records.take(np.flatnonzero(spans)), "span")
    if (logs := measured & ~frame.is_span).any():
        coverage.record(frame.take(np.flatnonzero(logs)), "log")
    return candidates, usage, is_request, measured


def _wrappers(frame: Frame, forest: Forest, is_request: Mask, measured: Mask) -> Mask:
    """Spans that only sum up, or only wrap, the requests beneath them."""
    wrappers = np.zeros(len(frame), bool)
    if (measured & ~is_request).any():
        above = forest.nearest_above(measured)[measured]
        wrappers[above[above >= 0]] = True
        wrappers &= ~is_request
        agents = np.flatnonzero(measured & ~wrappers & frame.operation_is("agent"))
        if len(agents) and (cut_off := forest.broken & is_request & measured).any():
            wrappers[agents] = _encloses_a_branch(frame, forest, agents, np.flatnonzero(cut_off))
    if (silent := is_request & ~measured & ~frame.each("failed", bool)).any():
        above = forest.nearest_above(is_request | frame.operation_is("tool"))[is_request | measured]
        wrappers[above[pick(silent, above, False)]] = True
    return wrappers


def _encloses_a_branch(frame: Frame, forest: Forest, agents: Array, requests: Array) -> Mask:
    """Whether, during each agent's span, its service made a request that hangs from another, missing span."""
    rows = np.concatenate([agents, requests])
    sender, missing = mix(frame.unit[rows], service_of(frame)[rows]), frame.parent[forest.root[rows]]
    order = np.lexsort((frame.span[rows], np.arange(len(rows)) >= len(agents), frame.start[rows], sender))
    place = np.argsort(order)[: len(agents)]
    in_order = order[order >= len(agents)]
    following = np.searchsorted(np.flatnonzero(order >= len(agents)), place)
    # Requests that hang from the same span as the agent are known not to be beneath it.
    stretches = np.append(np.flatnonzero(np.diff(missing[in_order])) + 1, len(in_order))
    beside = pick(missing[in_order], following, 0) == missing[: len(agents)]
    following[beside] = pick(
        stretches, np.searchsorted(stretches, following[beside], side="right"), len(in_order)
    )
    found = pick(in_order, following, -1)
    encloses: Mask = (
        (found >= 0)
        & (sender[found] == sender[: len(agents)])
        & (frame.end[rows[found]] <= frame.end[agents])
    )
    return encloses


def _merged(frame: Frame, forest: Forest, rows: Array, usage: Usage, repeats: Mask) -> Calls:
    records = frame.take(rows)
    request = same_request(frame, forest, rows, usage)
    if repeats.any():
        real = np.flatnonzero(contains(request, request[~repeats[rows]]))
        rows, usage, records, request = rows[real], usage.take(real), records.take(real), request[real]
    requests = Groups(request)
    kept = requests.first
    if requests.count < len(rows):
        # The record with the most non-zero classes; on a tie, the inner one.
        depth = forest.count_above(np.ones(len(frame), bool))[rows]
        ranks = (np.count_nonzero(usage.classes, axis=0), records.start - records.end, depth, records.span)
        kept = requests.best(~repeats[rows], *ranks)
    stated = records.number("requests")[kept]
    count = np.where(np.isnan(stated), 1, np.where((stated >= 1) & (stated < 2**31), stated, np.nan))
    return Calls(rows, usage, requests, kept, np.ones(requests.count, bool), count)
