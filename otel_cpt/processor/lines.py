"""Cost lines: model calls and non-token costs, with all that is known of where they arose."""

import numpy as np
import pyarrow as pa

from otel_cpt import money
from otel_cpt.arrays import Array, Groups, contains, flat, mix, pick
from otel_cpt.processor.calls import Calls
from otel_cpt.processor.coverage import HOUR_NS, service_of
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import Labels, dims_as_json
from otel_cpt.processor.tokens import CLASSES, DETAILS
from otel_cpt.processor.tree import Forest

COST_KINDS = ("tool", "compute", "review", "other")
_KINDS = ("model", *COST_KINDS)
_SOURCES = {"span": "span", "event": "span", "log": "log", "metric": "metric"}
_FLAGS = ("merged", "partial_usage", "tool_rounds_lost")
_OF_THE_REQUEST = ("provider", "model", "request_model", "service_tier", "speed", "region", "effort")


class Lines:
    """Calls first, then the other costs. `rows` are their rows in the frame."""

    def __init__(self, frame: Frame, forest: Forest, labels: Labels, calls: Calls, minutes: Array) -> None:
        self._frame, self._forest, self._labels, self._calls = frame, forest, labels, calls
        self._others, other_kinds, self._amounts = _other_costs(frame, minutes)
        self.rows: Array = np.concatenate([calls.rows, self._others])
        self._kind = np.concatenate([np.zeros(len(calls.rows), np.int64), other_kinds])
        self.is_call = self._kind == 0
        self.is_review = self._kind == _KINDS.index("review")
        self.counted = self._padded(calls.counted, True)
        self._role = self.label(labels["role"])
        self.by_agent = (self._role == 0) | (self._role == frame.code("agent"))

    def table(self, part: pa.Array) -> pa.Table:
        """With every column of the ledger's lines but those that pricing adds."""
        frame, calls, rows = self._frame, self._calls, self.rows
        usage = calls.usage.take(calls.kept)
        columns = {
            "unit": frame.unit[rows],
            "part": part,
            "counted": self.counted,
            "trace_high": frame.trace_high[rows],
            "trace_low": frame.trace_low[rows],
            "span": frame.span[rows],
            "started_at": timestamps(frame.start[rows]),
            "ended_at": timestamps(frame.end[rows]),
            "requests": _counts(self._padded(calls.count, np.nan)),
            **{name: self._padded(counts, 0) for name, counts in zip(CLASSES, usage.classes, strict=True)},
        }
        for name in ("cache_write_1h", *DETAILS):
            counts = calls.usage.details.get(name)
            columns[name] = (
                pa.nulls(len(rows), pa.int64()) if counts is None else _counts(self._number(counts))
            )
        stated = np.isin(
            frame.text("cost_authority")[calls.records], [frame.code("stated"), frame.code("provider")]
        )
        cost = frame.number("cost")[calls.records]
        # Libraries write 0 when they have no price.
        cost = self._number(np.where((cost > 0) | (stated & (cost == 0)), cost, np.nan))
        cost[len(calls.rows) :] = self._amounts
        known = (cost >= 0) & (cost < money.LIMIT / money.PICO)
        pico = np.rint(np.where(known, cost, 0) * money.PICO).astype(np.int64)
        columns["reported_cost_usd"] = money.to_usd(pico, known)
        marks = (calls.requests.sizes() > 1, usage.partial & usage.known, self._tool_rounds_lost())
        flags = self._padded(np.packbits(marks, axis=0, bitorder="little")[0], 0)
        return pa.table(columns | self._profiles(self._padded(usage.known, False), known, flags))

    def _tool_rounds_lost(self) -> Array:
        frame, rows = self._frame, self._calls.rows
        hiding: Array = frame.each("hides_tool_rounds", bool)[rows]
        return (
            hiding & contains(rows, self._forest.parent[frame.operation_is("tool")])
            if hiding.any()
            else hiding
        )

    def _profiles(self, has_usage: Array, reported: Array, flags: Array) -> dict[str, pa.Array]:
        """The columns that many lines share, as dictionaries."""
        frame, labels, rows = self._frame, self._labels, self.rows
        codes = {name: self._padded(self._filled(frame.text(name)), 0) for name in _OF_THE_REQUEST}
        if (
            inherits := frame.each("model_from_ancestor", bool)[rows] & self.is_call & (codes["model"] == 0)
        ).any():
            codes["model"] = np.where(
                inherits, self._forest.inherit(frame.text("model"))[rows], codes["model"]
            )
        codes |= {
            name: self.label(labels[name]) for name in ("environment", "stage", "billing", *labels.dims)
        }
        codes |= {
            "role": self._role,
            "authority": self._padded(self._filled(frame.text("cost_authority")), 0),
        }
        codes |= self._surroundings()
        facts = (frame.shape[rows], self._kind, has_usage, reported, flags, *codes.values())
        profiles = Groups(mix(*(fact for fact in facts if fact.any()), self._kind))
        first, own = profiles.first, frame.take(rows[profiles.first])
        depth, dims = codes.pop("agent_depth")[first], {name: codes.pop(name)[first] for name in labels.dims}
        texts = {name: frame.strings(column[first]) for name, column in codes.items()}
        authority = texts.pop("authority").to_pylist()
        texts |= {
            "role": texts["role"].fill_null("agent"),
            "kind": pa.array(_KINDS).take(self._kind[first]),
            "source": own.each(lambda reading: _SOURCES[reading.kind], object),
            "service": frame.strings(service_of(own)),
            "scope": frame.strings(own.text("scope")),
            "dims": dims_as_json(frame, dims, profiles.count),
            "reported_by": [
                (name if name in ("provider", "stated") else "library") if sent else None
                for name, sent in zip(authority, (reported & self.is_call)[first], strict=True)
            ],
            "flags": [
                ",".join(
                    [*(name for bit, name in enumerate(_FLAGS) if bits >> bit & 1), *filter(None, [more])]
                )
                or None
                for bits, more in zip(
                    flags[first], own.each(lambda r: ",".join(r.flags), object), strict=True
                )
            ],
        }
        at = pa.array(profiles.of)
        shared = {name: _spread(pa.array(column, pa.string()), at) for name, column in texts.items()}
        return shared | {
            "agent_depth": pa.array(depth, pa.int32()).take(at),
            "failed": pa.array(own.each("failed", bool)).take(at),
            "has_usage": pa.array(has_usage),
            "weight": pa.array(own.each("weight", float)).take(at),
        }

    def _surroundings(self) -> dict[str, Array]:
        """The agent and the tool around each line, and the tool whose output its input grew by."""
        frame, forest = self._frame, self._forest
        is_agent, is_tool = frame.operation_is("agent"), frame.operation_is("tool") & frame.is_span
        tool, agent = frame.text("tool") * is_tool, forest.nearest(is_agent)
        depth = np.maximum(forest.count_above(is_agent) + is_agent - 1, 0)
        calls, tools = self._calls.rows, np.flatnonzero(tool)
        after = np.zeros(len(calls), np.int32)
        if len(tools) and len(calls):
            rows = np.concatenate([tools, calls])
            branch = frame.unit[rows] + agent[rows].view(np.uint64)
            order = _by_branch_and_time(
                branch, np.concatenate([frame.end[tools], frame.start[calls]]), frame.span[rows], len(tools)
            )
            follows = (order[1:] >= len(tools)) & (branch[order[1:]] == branch[order[:-1]])
            after[order[1:][follows] - len(tools)] = pick(
                tool[tools], np.minimum(order[:-1][follows], len(tools)), 0
            )
        return {
            "agent": self.label(forest.inherit(frame.text("agent"))),
            "agent_depth": depth[self.rows],
            "tool": self.label(forest.inherit(tool)),
            "after_tool": self._padded(after, 0),
        }

    def _filled(self, codes: Array) -> Array:
        codes = codes[self._calls.records]
        return self._calls.filled(codes, codes != 0, self._frame)

    def label(self, codes: Array) -> Array:
        """Each line's code. A call takes it from another of its records if its own is 0."""
        return np.concatenate([self._filled(codes), codes[self._others]])

    def _number(self, of_records: Array) -> Array:
        return self._padded(self._calls.filled(of_records, ~np.isnan(of_records), self._frame), np.nan)

    def _padded(self, of_calls: Array, other: object) -> Array:
        return np.concatenate([of_calls, np.full(len(self._others), other, of_calls.dtype)])


def _spread(values: pa.Array, at: pa.Array) -> pa.Array:
    encoded = values.dictionary_encode()
    return pa.nulls(len(at), encoded.type) if values.null_count == len(values) else encoded.take(at)


def _by_branch_and_time(branch: Array, time: Array, span: Array, tools: int) -> Array:
    """An order in which a tool comes before a call that starts as it ends."""
    branches = Groups(branch)
    micros = np.minimum((time - branches.min(time)[branches.of]) // 1000, 2**37 - 1)
    key = (branches.of << 38) | (micros << 1) | (np.arange(len(time)) >= tools)
    order = np.argsort(key)
    return np.lexsort((span, key)) if (np.diff(key[order]) == 0).any() else order


def _other_costs(frame: Frame, minutes: Array) -> tuple[Array, Array, Array]:
    """The rows, kinds and dollars of stated amounts, review time and tools priced by the hour."""
    rates, amounts = frame.rules.costs, frame.number("amount")
    rows = np.flatnonzero(~np.isnan(amounts))
    kinds, named = np.full(len(rows), _KINDS.index("other")), frame.text("cost_kind")[rows]
    for kind in COST_KINDS:
        kinds[named == frame.code(kind)] = _KINDS.index(kind)
    found = [(rows, kinds, amounts[rows])]
    if rates.review_hourly_usd is not None:
        rows = np.flatnonzero(minutes > 0)
        found.append(
            (rows, np.full(len(rows), _KINDS.index("review")), minutes[rows] * rates.review_hourly_usd / 60)
        )
    for tool, rate in rates.tool_hourly_usd.items():
        timed = frame.is_span & frame.operation_is("tool") & np.isnan(amounts)
        rows = np.flatnonzero(timed & (frame.text("tool") == frame.code(tool)))
        hours = (frame.end[rows] - frame.start[rows]) / HOUR_NS
        found.append((rows, np.full(len(rows), _KINDS.index("compute")), hours * rate))
    rows, kinds, amounts = map(np.concatenate, zip(*found, strict=True))
    return rows, kinds, amounts


def timestamps(nanoseconds: Array, known: Array | None = None) -> pa.Array:
    return pa.array(nanoseconds // 1000, pa.timestamp("us"), mask=None if known is None else ~known)


def _counts(counts: Array) -> pa.Array:
    unknown = np.isnan(counts)
    return flat(pa.array(np.where(unknown, 0, counts).astype(np.int64), mask=unknown))
