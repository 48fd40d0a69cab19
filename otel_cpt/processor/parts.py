"""Parts: what one trace, or one record outside any trace, contributes to one attempt."""

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Groups, Mask, contains, hash_texts, mix, pick
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import ATTEMPT_KEY, DESCRIPTIVE, Labels, dims_as_json
from otel_cpt.processor.lines import Lines
from otel_cpt.processor.spend import SUMS
from otel_cpt.processor.tree import Forest

GRADERS = ("self", "judge", "verifier", "human")
"""In rising rank. Rank 0 is recorded and never counts."""
RATINGS = ("acceptance_level", "quality", "value")

SCHEMA = pa.schema(
    [
        *((name, pa.uint64()) for name in ("unit", "part", "task_hash", "trace_high", "trace_low")),
        *((name, pa.string()) for name in (*ATTEMPT_KEY, *DESCRIPTIVE, "dims")),
        *((name, pa.int64()) for name in ("start_ns", "end_ns", "verdict_ns", "claim_ns")),
        # works: the agent worked here. whole: and all of the attempt is here.
        # nested: the agent worked on the task elsewhere in this trace. observer: only judges or simulators.
        # stranded: a verifier's log record, in a trace that has no spans.
        *((name, pa.bool_()) for name in ("works", "whole", "nested", "observer", "stranded")),
        *((name, pa.bool_()) for name in ("passed", "claimed_pass")),
        ("rank", pa.int8()),
        *((name, pa.float64()) for name in ("weight", "outcome_weight", "review_minutes", *RATINGS)),
        *((name, pa.int64()) for name in SUMS),
    ]
)


def review_minutes(frame: Frame, forest: Forest) -> Array:
    """NaN where none were sent. A verdict sent both as a span and as its log record counts once."""
    minutes = frame.number("review_minutes")
    if frame.has("review_minutes"):
        minutes[(minutes < 0) | (~frame.is_span & (minutes == pick(minutes, forest.parent, np.nan)))] = np.nan
    return minutes


def _moments(frame: Frame) -> Array:
    """Parts a metric's exports and an ungraded session's seconds, so that a verdict can fall between."""
    moments: Array = frame.span * frame.kind_is("metric")
    if (untraced := frame.kind_is("log") & ((frame.trace_high | frame.trace_low) == 0)).any():
        untraced &= ~contains(frame.unit, frame.unit[frame.text("outcome") != 0])
        moments[untraced] = frame.start[untraced] // 10**9
    return moments


class Parts:
    def __init__(self, frame: Frame, labels: Labels, lines: Lines) -> None:
        self._labels, self._lines = labels, lines
        self._rows = rows = np.flatnonzero(labels["task_id"])
        self._frame = frame.take(rows)
        self._groups = groups = Groups(labels.attempt_keys(rows) + _moments(self._frame))
        self.count = groups.count
        self.ids = mix(self._frame.unit[groups.first], groups.min(self._frame.span))
        part_of = np.full(len(frame), -1)
        part_of[rows] = groups.of
        self.of_lines: Array = np.where(lines.counted, lines.label(part_of + 1) - 1, -1)
        """Each line's part, or -1."""
        self._on_span = ~frame.kind_is("log")[lines.rows]

    def table(self, sums: dict[str, Array], minutes: Array) -> pa.Table:
        frame, groups, first = self._frame, self._groups, self._groups.first
        keys = {name: frame.strings(self._labels[name][self._rows[first]]) for name in ATTEMPT_KEY}
        # A verdict that is logged later says nothing about when the work was done.
        timed = frame.is_span | ~groups.any(frame.is_span)[groups.of]
        minutes = minutes[self._rows]
        columns = {
            "unit": frame.unit[first],
            "part": self.ids,
            "task_hash": hash_texts(keys["task_id"]),
            "trace_high": frame.trace_high[first],
            "trace_low": frame.trace_low[first],
            **keys,
            **{name: frame.strings(self._earliest(name)) for name in DESCRIPTIVE},
            "dims": dims_as_json(
                frame, {name: self._earliest(name) for name in self._labels.dims}, self.count
            ),
            "start_ns": groups.min(np.where(timed, frame.start, 2**63 - 1)),
            "end_ns": groups.max(frame.end * timed),
            "review_minutes": pa.array(groups.sum(np.nan_to_num(minutes)), mask=~groups.any(minutes >= 0)),
            **self._work(),
            **self._verdicts(),
            **sums,
        }
        traced = (frame.trace_high | frame.trace_low)[first] != 0
        by_verifier = columns["rank"] == GRADERS.index("verifier")
        columns["stranded"] = traced & by_verifier & ~groups.any(frame.is_span) & ~columns["nested"]
        table = pa.table(columns, schema=SCHEMA)
        # A metric that repeats known traffic is no evidence of an attempt.
        evident = columns["works"] | self._any_line(~self._lines.by_agent) | ~frame.kind_is("metric")[first]
        return table if evident.all() else table.filter(evident)

    def _earliest(self, label: str) -> Array:
        codes, frame = self._labels[label][self._rows], self._frame
        if not codes.any():
            return np.zeros(self.count, codes.dtype)
        return pick(codes, self._groups.best(codes != 0, -frame.start, frame.end, frame.span), 0)

    def _any_line(self, mask: Mask) -> Mask:
        return np.bincount(self.of_lines[mask & (self.of_lines >= 0)], minlength=self.count) > 0

    def _work(self) -> dict[str, Mask]:
        frame, groups, lines = self._frame, self._groups, self._lines
        spent = self._any_line(lines.by_agent & (lines.is_call | (self._on_span & ~lines.is_review)))
        role = self._labels["role"][self._rows]
        by_agent, opens = (role == 0) | (role == frame.code("agent")), frame.each("opens", bool)
        opened, logged = groups.any(opens & by_agent & frame.is_span), groups.any(opens & ~frame.is_span)
        tasks = Groups(mix(frame.unit[groups.first], self._labels["task_id"][self._rows[groups.first]]))
        # A span with no calls, around others that number their attempts, is not one more attempt.
        numbered = self._labels["attempt"][self._rows[groups.first]] != 0
        works = spent | (opened & (numbered | ~tasks.any(numbered & (spent | opened))[tasks.of]))
        nested = tasks.any(works)[tasks.of] & ~works
        # Its log record says that the attempt was in this trace, whose spans were sampled away.
        unsampled = logged & ~works & ~nested
        return {
            "works": works | unsampled,
            "whole": groups.any(frame.each("whole", bool)) | unsampled,
            "nested": nested,
            "observer": ~groups.any(by_agent) | (self._any_line(~lines.by_agent) & ~works),
        }

    def _verdicts(self) -> dict[str, Array | pa.Array]:
        frame, groups = self._frame, self._groups
        outcome, grader = frame.text("outcome"), self._labels["graded_by"][self._rows]
        given, passed = outcome != 0, outcome == frame.code("pass")
        if frame.has("evaluation_score"):
            needed = frame.each("pass_score", float)
            given, passed = given | ~np.isnan(needed), passed | (frame.number("evaluation_score") >= needed)
        judging = self._labels["role"][self._rows] == frame.code("judge")
        rank = np.where(judging, GRADERS.index("judge"), GRADERS.index("verifier")).astype(np.int8)
        for index, name in enumerate(GRADERS):
            rank[grader == frame.code(name)] = index
        # Of two verdicts of one rank at one instant, the failure stands.
        order = (frame.end, (~passed).view(np.int8), frame.span)
        verdict, claim = (
            groups.best(given & (rank > 0), rank, *order),
            groups.best(given & (rank == 0), *order),
        )
        weight = groups.max(frame.each("weight", float))
        columns = {
            "rank": pick(rank, verdict, 0),
            "passed": pick(passed, verdict, False),
            "verdict_ns": pick(frame.end, verdict, 0),
            "claimed_pass": pick(passed, claim, False),
            "claim_ns": pick(frame.end, claim, 0),
            "weight": weight,
            # Log records are not sampled with traces.
            "outcome_weight": np.where(groups.any(given & frame.kind_is("log")), 1.0, weight),
        }
        for name in RATINGS:
            values = frame.number(name)
            chosen = groups.best(values >= 0, rank * given, *order)
            columns[name] = pa.array(pick(values, chosen, 0), mask=chosen < 0)
        return columns
