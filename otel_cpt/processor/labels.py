"""Which task, role and stage each row belongs to."""

import json

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Groups, Mask, contains, mix, pick, positions
from otel_cpt.observations import RESOURCE
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.reading import label_field
from otel_cpt.processor.tree import Forest

ATTEMPT_KEY = ("environment", "task_type", "config", "run_id", "task_id", "repeat", "attempt")
DESCRIPTIVE = (
    "control",
    "condition",
    "retry_reason",
    "billing",
    "harness_version",
    "prompt_version",
    "verifier",
)


class Labels:
    """A label is the row's own, else its nearest ancestor's, else its resource's, else theirs."""

    def __init__(self, frame: Frame, forest: Forest) -> None:
        self._frame, self._forest = frame, forest
        fields = {name.removeprefix(RESOURCE) for name in frame.text_fields()}
        self._keys = frame.rules.label_keys()
        self.dims = sorted(name for name in fields | set(self._keys) if name.startswith("dim."))
        names = (*ATTEMPT_KEY, *DESCRIPTIVE, *self.dims, "role", "stage", "graded_by")
        self.codes = {name: self._inherited(name) for name in names}
        self.opener = forest.nearest(frame.each("opens", bool) & frame.is_span)
        """The enclosing span that says that it opens an attempt, or -1."""
        traced = (frame.trace_high | frame.trace_low) != 0
        if (orphans := forest.broken | (traced & ~frame.is_span & (frame.parent == 0))).any():
            self._adopt(orphans)

    def __getitem__(self, name: str) -> Array:
        return self.codes[name]

    def _inherited(self, name: str) -> Array:
        """A fallback attribute counts only where the better ones give nothing, at any level."""
        codes = np.zeros(len(self._frame), np.int32)
        for choice in range(len(self._keys.get(name, ())) or 1):
            for field in filter(
                self._frame.has, (label_field(name, choice), RESOURCE + label_field(name, choice))
            ):
                found = self._forest.inherit(self._frame.text(field))
                codes = np.where(codes != 0, codes, found) if codes.any() else found
        return codes

    def attempt_keys(self, rows: Array) -> Array:
        """Equal for the rows of one trace that belong to one attempt."""
        codes = [self[name][rows] for name in ATTEMPT_KEY]
        return mix(self._frame.unit[rows], self.opener[rows], *(column for column in codes if column.any()))

    def _adopt(self, orphans: Mask) -> None:
        """Give rows with a broken parent chain to their trace's attempt, if it has only one."""
        frame, task, role = self._frame, self["task_id"], self["role"]
        labelled = np.flatnonzero((task != 0) & frame.is_span & contains(frame.unit, frame.unit[orphans]))
        traces = Groups(frame.unit[labelled])
        ranks = (~orphans[labelled], -frame.start[labelled], frame.end[labelled], frame.span[labelled])
        outermost = labelled[traces.best(None, *(rank.astype(np.int64) for rank in ranks))]
        # The trace has one attempt if no label has two values. A judge's labels are its own.
        donors = (role[labelled] == role[outermost][traces.of]) | (role[labelled] == 0)
        key, single = {}, np.ones(traces.count, bool)
        for name, codes in ({name: self[name] for name in ATTEMPT_KEY} | {"opener": self.opener + 1}).items():
            given = codes[labelled] * (donors | (name == "task_id"))
            key[name] = traces.max(given)
            single &= ~traces.any((given != 0) & (given != key[name][traces.of]))

        rows = np.flatnonzero(orphans)
        trace = positions(frame.unit[rows], traces.keys)
        # The outermost span's own tree may hang from a caller that sends nothing here. That is no break.
        adopted = pick(single, trace, False) & (
            self._forest.root[rows] != self._forest.root[pick(outermost, trace, 0)]
        )
        adopted |= pick(single, trace, False) & (task[rows] == 0)
        rows, trace = rows[adopted], trace[adopted]
        taskless = task[rows] == 0
        self.opener[rows] = np.where(self.opener[rows] < 0, key.pop("opener")[trace] - 1, self.opener[rows])
        for name, codes in key.items():
            self[name][rows] = np.where(taskless | (self[name][rows] == 0), codes[trace], self[name][rows])
        for name in (*DESCRIPTIVE, *self.dims, "role"):
            self[name][rows] = np.where(self[name][rows] == 0, self[name][outermost[trace]], self[name][rows])


def dims_as_json(frame: Frame, dims: dict[str, Array], count: int) -> pa.Array:
    """Each row's dimensions as a JSON object, null for none."""
    if not dims:
        return pa.nulls(count, pa.string())
    combinations = Groups(mix(*dims.values()))
    names = [name.removeprefix("dim.") for name in dims]
    rows = zip(
        *(frame.strings(codes[combinations.first]).to_pylist() for codes in dims.values()), strict=True
    )
    objects = [{name: value for name, value in zip(names, row, strict=True) if value} for row in rows]
    texts = [
        json.dumps(found, ensure_ascii=False, separators=(",", ":")) if found else None for found in objects
    ]
    return pa.array(texts, pa.string()).take(combinations.of)
