"""The attempts of one task type in one environment, in order of their start."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from otel_cpt.analysis.arrays import Bools, Floats, Ints, run_starts
from otel_cpt.analysis.drift.split import Usage

HOUR = 3600 * 10**6
DAY = 24 * HOUR
NEVER = 2**62


class Details(Protocol):
    """What only the explanation of an alert needs."""

    def usage(self, attempts: "Attempts") -> Usage: ...

    def traces(self, attempts: "Attempts") -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Attempts:
    configs: Mapping[str, int]
    """Each config's code in `config`, counted from 0 in this order."""
    details: Details
    start: Ints
    config: Ints
    task: Ints
    """Equal for a task's attempts within one hour, which are not independent of each other."""
    passed: Bools
    unverified: Bools
    costed: Bools
    cost: Floats
    """0 when not costed."""
    chain_cost: Floats
    judge_cost: Floats
    weight: Floats
    """How many attempts this one stands for in CPT: 0 when not costed."""
    outcome_weight: Floats
    row: Ints
    """Where `details` keeps the rest of this attempt."""

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | Bools | Ints) -> Self:
        return type(self)(self.configs, self.details, *(getattr(self, name)[rows] for name in _COLUMNS))

    @cached_property
    def hour_starts(self) -> Ints:
        """The position of each hour's first attempt."""
        return np.flatnonzero(run_starts(self.start // HOUR))

    def index(self, time: int) -> int:
        """The position of the first attempt that starts at or after this time."""
        return int(np.searchsorted(self.start, time))

    def between(self, since: int, until: int) -> Self:
        return self[self.index(since) : self.index(until)]

    def where(self, keep: Bools) -> Self:
        return self if keep.all() else self[np.flatnonzero(keep)]


_COLUMNS = [column.name for column in fields(Attempts)][2:]

History = Callable[[int, int], Attempts]
"""The attempts that start at or after one time and before another."""
