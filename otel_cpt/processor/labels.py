"""Which task, role and stage each row belongs to."""

import json

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Groups, contains, mix, pick, positions
from otel_cpt.observations import RESOURCE
from otel_cpt.processor.frame import Frame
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
        self.dims = sorted(name for name in fields if name.startswith("dim."))
        names = (*ATTEMPT_KEY, *DESCRIPTIVE, *self.dims, "role", "stage", "graded_by")
        self.codes = {name: self._inherited(name) for name in names}
        self.opener = forest.nearest(frame.each("opens", bool) & frame.is_span)
        """The enclosing span that says that it opens an attempt, or -1."""
        if (orphans := forest.broken & (self["task_id"] == 0)).any():
            self._adopt(np.flatnonzero(orphans))

    def __getitem__(self, name: str) -> Array:
        return self.codes[name]

    def _inherited(self, name: str) -> Array:
        codes = self._forest.inherit(self._frame.text(name))
        if self._frame.has(RESOURCE + name):
            codes = np.where(codes != 0, codes, self._forest.inherit(self._frame.text(RESOURCE + name)))
        return codes

    def attempt_keys(self, rows: Array) -> Array:
        """Equal for the rows of one trace that belong to one attempt."""
        codes = [self[name][rows] for name in ATTEMPT_KEY]
        return mix(self._frame.unit[rows], self.opener[rows], *(column for column in codes if column.any()))

    def _adopt(self, orphans: Array) -> None:
        """Give rows with a broken parent chain to their trace's attempt, if it has only one."""
        frame = self._frame
        labelled = np.flatnonzero(
            (self["task_id"] != 0) & frame.is_span & contains(frame.unit, frame.unit[orphans])
        )
        traces, keys = Groups(frame.unit[labelled]), self.attempt_keys(labelled)
        # The outermost span lends its labels.
        donors = labelled[
            traces.best(None, -frame.start[labelled], frame.end[labelled], frame.span[labelled])
        ]
        donors = np.where(traces.min(keys) == traces.max(keys), donors, -1)
        donor = pick(donors, positions(frame.unit[orphans], traces.keys), -1)
        orphans, donor = orphans[donor >= 0], donor[donor >= 0]
        self.opener[orphans] = self.opener[donor]
        for name in (*ATTEMPT_KEY, *DESCRIPTIVE, *self.dims):
            own = self[name][orphans]
            self[name][orphans] = np.where((own == 0) | (name in ATTEMPT_KEY), self[name][donor], own)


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
