"""The attempts of one group, and their sums by task and by repeat."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from otel_cpt.analysis.arrays import Bools, Floats, Ints, ratio, run_starts
from otel_cpt.analysis.cpt import cpt


@dataclass(frozen=True)
class Sample:
    """Rows are ordered by task, repeat and attempt, so that no sum depends on the order of arrival."""

    task: NDArray[Any]
    repeat: NDArray[Any]
    """Equal for the attempts of one run and repeat, across tasks."""
    attempt: NDArray[Any]
    passed: Bools
    graded: Bools
    costed: Bools
    cost: Floats
    """The known spend, which is only a part of the whole when the attempt is not costed."""
    weight: Floats
    outcome_weight: Floats
    more: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further columns, for the figures that need them. NaN means unknown."""

    def __len__(self) -> int:
        return len(self.task)

    def take(self, rows: Ints | Bools | slice) -> Sample:
        columns = {each.name: getattr(self, each.name)[rows] for each in fields(self) if each.name != "more"}
        return Sample(**columns, more={name: column[rows] for name, column in self.more.items()})

    def of_tasks(self, chosen: Bools) -> Sample:
        return (
            self if chosen.all() else self.take(np.repeat(chosen, np.diff(self.task_rows, append=len(self))))
        )

    def of_task(self, position: int) -> Sample:
        first, *following = self.task_rows[position : position + 2]
        return self.take(slice(first, following[0] if following else None))

    @cached_property
    def tasks(self) -> NDArray[Any]:
        return self.task[self.task_rows]

    @cached_property
    def opens_repeat(self) -> Bools:
        return run_starts(self.task, self.repeat)

    @cached_property
    def task_rows(self) -> Ints:
        """The first row of each task."""
        return np.flatnonzero(run_starts(self.task))

    @cached_property
    def repeat_rows(self) -> Ints:
        return np.flatnonzero(self.opens_repeat)

    @cached_property
    def task_of_repeat(self) -> Ints:
        """For each repeat of a task, that task's position."""
        return np.cumsum(run_starts(self.task[self.repeat_rows])) - 1

    @cached_property
    def solved(self) -> Bools:
        """For each repeat of a task, whether any of its attempts passed."""
        return self.by_repeat(self.passed) > 0

    def by_task(self, values: NDArray[Any]) -> Floats:
        return _sum_runs(values, self.task_rows)

    def by_repeat(self, values: NDArray[Any]) -> Floats:
        return _sum_runs(values, self.repeat_rows)

    @cached_property
    def costed_sides(self) -> tuple[Floats, Floats]:
        """Each attempt's part in the numerator and the denominator of CPT."""
        weight = self.weight * self.costed
        return self.cost * weight, self.passed * weight

    @cached_property
    def floor_sides(self) -> tuple[Floats, Floats]:
        """The same for the floor. A verdict that outlived its spans adds a pass and no cost."""
        return self.cost * self.outcome_weight, self.passed * self.outcome_weight

    @cached_property
    def cpt(self) -> float | None:
        return cpt(*(float(side.sum()) for side in (*self.costed_sides, *self.floor_sides)))

    def cpt_over(self, chosen: Bools) -> float | None:
        return cpt(*(float((side * chosen).sum()) for side in (*self.costed_sides, *self.floor_sides)))

    @cached_property
    def cpt_floor(self) -> float | None:
        cost, passes = self.floor_sides
        return ratio(cost.sum(), passes.sum())

    @property
    def cpt_sides(self) -> tuple[Floats, Floats]:
        """The sides of whichever ratio is reported as CPT."""
        return self.floor_sides if self.cpt is not None and self.cpt == self.cpt_floor else self.costed_sides

    @property
    def success_sides(self) -> tuple[Floats, Floats]:
        return self.floor_sides[1], self.outcome_weight

    @cached_property
    def success_rate(self) -> float:
        return float(self.floor_sides[1].sum() / self.outcome_weight.sum())


def _sum_runs(values: NDArray[Any], starts: Ints) -> Floats:
    floats = values.astype(float, copy=False)
    return floats if len(starts) == len(values) else np.add.reduceat(floats, starts)
