"""Samples and attempt tables, written briefly."""

import csv

import numpy as np

from otel_cpt.analysis.sample import Sample
from tests.support import cli


def sample(
    cost, passed, task=None, repeat=0, costed=True, graded=True, weight=1.0, outcome_weight=None, **more
):
    """Rows must come in order of task and repeat. By default each is a task of its own."""
    size = len(passed)

    def column(values, kind):
        return np.broadcast_to(np.asarray(values, kind), size).copy()

    return Sample(
        task=np.arange(size) if task is None else column(task, int),
        repeat=column(repeat, int),
        attempt=np.ones(size, int),
        passed=column(passed, bool),
        graded=column(graded, bool),
        costed=column(costed, bool),
        cost=column(cost, float),
        weight=column(weight, float),
        outcome_weight=column(weight if outcome_weight is None else outcome_weight, float),
        more={name: column(values, float) for name, values in more.items()},
    )


def rows(config, passes, tasks, cost=1.0, repeats=1, first=0, **labels):
    """The first `passes` of `tasks` pass in every repeat. `cost` may be a function of the task's number."""
    return [
        {
            "task_id": f"t{first + task}",
            "config": config,
            "repeat": repeat,
            "outcome": "pass" if task < passes else "fail",
            "cost_usd": cost(task) if callable(cost) else cost,
            **labels,
        }
        for task in range(tasks)
        for repeat in range(repeats)
    ]


def write_table(path, records):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for record in records for name in record))
        writer.writeheader()
        writer.writerows(records)
    return path


def store(folder, *files):
    result = cli("import", *files, "--data", folder / "store")
    assert result.code == 0, result.err
    return folder / "store"


def run_json(*arguments):
    return cli(*arguments, "--format", "json").json()


def codes(result, key="warnings"):
    return [note["code"] for note in result[key]]
