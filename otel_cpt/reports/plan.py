"""Planning a paired comparison: how large, on which tasks, and in what order."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from otel_cpt.analysis.power import (
    FEWEST_TASKS,
    MOST,
    Noise,
    assumed_noise,
    detectable_change,
    pilot_noise,
    repeats_needed,
    tasks_needed,
)
from otel_cpt.analysis.sampling import draw, lots, paired_order, proportional
from otel_cpt.arrays import Groups, Hashes, hash_rows
from otel_cpt.errors import Error, TooLargeError, UsageError
from otel_cpt.reports.groups import Document, read_groups
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.audits import known_tasks
from otel_cpt.store.samples import DIMENSION, LABELS, STRATUM
from otel_cpt.store.views import Views

MOST_RUNS = 10_000_000
REPEATS = (1, 2, 4, 8)


def sized(
    basis: Document, noise: Noise, change: float, power: float, tasks: int | None, repeats: int | None
) -> Document:
    """`basis` with sizes that detect the change or, given tasks and repeats, what those detect."""
    if change <= -1 or change == 0:
        raise UsageError("--change is a share such as 30%, or -20% for a saving, and not 0")
    if not 0.5 <= power < 1:
        raise UsageError("--power is at least 50% and under 100%")
    if tasks is not None and tasks < FEWEST_TASKS:
        raise UsageError(f"no interval can be given for fewer than {FEWEST_TASKS} tasks")
    effect = math.log1p(change)
    if tasks is None:
        sizes = [
            (tasks_needed(noise, effect, each, power), each) for each in ([repeats] if repeats else REPEATS)
        ]
    else:
        sizes = [(tasks, repeats or repeats_needed(noise, effect, tasks, power) or MOST)]
    if any(MOST in size for size in sizes):
        raise UsageError(f"no run of a practical size detects a change of {change:.2g}")
    cost = basis.get("pilot", {}).get("cost_per_run")
    designs = [
        {
            "tasks": count,
            "repeats": each,
            "runs_per_config": count * each,
            "cost_per_config": cost and count * each * cost,
            "detectable_change": math.expm1(
                math.copysign(math.log1p(detectable_change(noise, count, each, power)), change)
            ),
        }
        for count, each in sizes
    ]
    return basis | {"designs": designs}


def assumption(success_rate: float = 0.64, cost_cv: float = 1.2) -> tuple[Document, Noise]:
    if not (0 < success_rate <= 1 and 0 <= cost_cv <= 100):
        raise UsageError("--success-rate is above 0 and at most 100%, and --cost-cv between 0 and 100")
    return {"assumed": {"success_rate": success_rate, "cost_cv": cost_cv}}, assumed_noise(
        success_rate, cost_cv
    )


def pilots(ledger: Ledger, selection: Selection) -> list[tuple[Document, Noise]]:
    """The noise in each group of earlier runs, with what one run of a task cost there."""
    found = []
    for group in read_groups(Views(ledger, None), selection, STRATUM):
        sample = group.sample.take(group.sample.costed)
        if not len(sample):
            continue
        cost = sample.by_repeat(sample.cost)
        noise = pilot_noise(sample.task_of_repeat, cost, sample.by_repeat(sample.passed))
        if noise and len(sample.tasks) >= FEWEST_TASKS:
            facts = {"tasks": len(sample.tasks), "runs": len(cost), "cost_per_run": float(cost.mean())}
            found.append((group.labels | {"pilot": facts}, noise))
    if not found:
        raise Error(f"a pilot needs {FEWEST_TASKS} costed tasks and a pass; without data, noise is assumed")
    return found


def stored_tasks(ledger: Ledger, strata: Sequence[str], selection: Selection) -> pa.Table:
    for name in strata:
        if name not in LABELS and not name.startswith(DIMENSION):
            raise UsageError(
                f"the store has no label {name!r} to stratify by; write dim.{name} for cpt.dim.{name}"
            )
    return known_tasks(ledger, strata, selection)


def task_sample(tasks: pa.Table, size: int, seed: int, *, equal: bool) -> pa.Table:
    """`size` tasks of each type, spread over the other columns as the tasks are; or of each stratum."""
    if not tasks.num_rows:
        raise Error("there are no tasks to draw from in this selection")
    labels = [name for name in tasks.column_names if name != "task_id"]
    strata, types = (Groups(hash_rows(tasks.select(names))) for names in (labels, ["task_type"]))
    size = min(size, len(tasks))
    sizes = np.full(strata.count, size) if equal else proportional(strata, types, size, seed)
    chosen = tasks.take(draw(_ids(tasks), strata, sizes, seed))
    return chosen.sort_by([(name, "ascending") for name in (*labels, "task_id")])


def run_order(tasks: pa.Table, configs: Sequence[str], repeats: int, seed: int) -> pa.Table:
    if len(set(configs)) < max(len(configs), 2) or "" in configs:
        raise UsageError("name two or more different configs, as in --configs old,new")
    if len(tasks) * len(configs) * repeats > MOST_RUNS:
        raise TooLargeError(f"that is over {MOST_RUNS:,} runs; `otel-cpt plan sample` draws fewer tasks")
    ids = _ids(tasks)
    task, config, repeat = paired_order(ids, len(configs), repeats, seed)
    chosen = tasks.select(["task_id", "task_type"]).take(task)
    return pa.table(
        {
            "position": np.arange(1, len(task) + 1),
            **dict(zip(chosen.column_names, chosen.columns, strict=True)),
            "config": pa.array(configs).take(config),
            "repeat": repeat + 1,
            "seed": lots(ids[task] + repeat.astype(np.uint64), seed) >> np.uint64(33),
        }
    )


def _ids(tasks: pa.Table) -> Hashes:
    return hash_rows(tasks.select(["task_type", "task_id"]))
