import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from otel_cpt.reports.groups import split

# Small hashes differ only in the bits that the sort lends to positions.
HASHES = st.integers(0, 3) | st.sampled_from([2**40, 2**40 + 1, 2**63, 2**64 - 1])


@given(st.lists(st.tuples(st.sampled_from(["", "a", "b"]), HASHES, HASHES, st.integers(0, 3)), min_size=1))
def test_each_group_is_ordered_by_task_repeat_and_attempt(rows):
    config, task, repeat, attempt = zip(*rows, strict=True)
    table = pa.table(
        {
            "label_0": pa.array([name or None for name in config], pa.string()),
            "task": pa.array(task, pa.uint64()),
            "repeat": pa.array(repeat, pa.uint64()),
            "attempt": attempt,
            "cost": np.arange(len(rows), dtype=float),
        }
        | dict.fromkeys(("passed", "graded", "costed", "weight", "outcome_weight"), np.ones(len(rows)))
    )
    found = [
        (group.labels["config"] or "", *map(int, row))
        for group in split(table, ["config"])
        for row in zip(
            *(getattr(group.sample, n) for n in ("task", "repeat", "attempt", "cost")), strict=True
        )
    ]
    assert found == sorted((*row, place) for place, row in enumerate(rows))
