"""The calls that mark up an agent: tasks, judges, stages, verdicts and costs."""

from contextlib import AbstractContextManager, nullcontext
from typing import SupportsFloat, Unpack

from otel_cpt import attributes as cpt
from otel_cpt.errors import UsageError
from otel_cpt.sdk.blocks import Block, CostKind, TaskId, current
from otel_cpt.sdk.labels import Grader, Grades, Labels, Name, checked, to_attributes


def task(id: TaskId, **labels: Unpack[Labels]) -> Block:
    """One attempt at a task. An exception that leaves the block marks the attempt failed."""
    if id is None:
        raise UsageError("the task id is None")
    return Block("task", to_attributes(labels, Labels), id)


def judge(task_id: TaskId | None = None, **labels: Unpack[Labels]) -> Block:
    """Grading, whose spend is kept apart from the agent's. Outside a task, name the one being graded."""
    return Block("judge", {**to_attributes(labels, Labels), cpt.ROLE: "judge"}, task_id)


def simulator() -> Block:
    """A simulated user or environment, whose spend is kept apart from the agent's."""
    return Block("simulator", {cpt.ROLE: "simulator"})


def stage(name: Name) -> Block:
    """A step of the pipeline, for `otel-cpt explain --by stage`."""
    return Block("stage", {cpt.STAGE: checked(cpt.STAGE, name, "the stage")})


def verify(passed: bool, *, by: Grader | None = None, **grades: Unpack[Grades]) -> None:
    """`Block.verify` for the current task, as inside a decorated function."""
    with _here() as block:
        block.verify(passed, by=by, **grades)


def claim(passed: bool) -> None:
    """`Block.claim` for the current task."""
    with _here() as block:
        block.claim(passed)


def cost(usd: SupportsFloat, kind: CostKind = "other") -> None:
    """`Block.cost` for the current task. Outside any, the cost is unattributed."""
    with _here() as block:
        block.cost(usd, kind)


def _here() -> AbstractContextManager[Block]:
    block = current()
    return nullcontext(block) if block else Block("otel_cpt", {})
