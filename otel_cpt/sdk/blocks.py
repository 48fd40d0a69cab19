"""A block: a stretch of code, with a span of its own, whose model calls are filed under some labels."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Any, Literal, Self, SupportsFloat, TypeVar, Unpack, cast

from opentelemetry import context, trace
from opentelemetry.context import Context

from otel_cpt import attributes as cpt
from otel_cpt.errors import UsageError
from otel_cpt.sdk import export, verdicts
from otel_cpt.sdk.decorating import decorate
from otel_cpt.sdk.labels import Attributes, Grader, Grades, Name, checked, task_label, to_attributes
from otel_cpt.sdk.stamping import BLOCK

F = TypeVar("F", bound=Callable[..., Any])
TaskId = Name | Callable[..., Name]
"""On a decorator, a function gives the id from the arguments of each call."""
CostKind = Literal["tool", "compute", "review", "other"]


class Block:
    """Use it with `with` or `async with`, or as a decorator. `task`, `judge` and `stage` make one."""

    absorbs_tasks = False
    """Whether tasks opened inside are only parts of this one."""
    in_attempt = False
    """Whether the task's own span is in this trace."""

    def __init__(self, name: str, own: Attributes, task_id: TaskId | None = None) -> None:
        self._name, self._own = name, own
        self._id_from = task_id if callable(task_id) else None
        if task_id is not None and not callable(task_id):
            self._own = {**own, **task_label(task_id)}
        self.labels: Attributes = {}
        """All that apply inside, those of enclosing blocks too."""
        self.span: trace.Span = trace.INVALID_SPAN
        self._state: Literal["new", "open", "closed"] = "new"
        self._is_attempt = self._may_have_task = False

    def verify(self, passed: bool, *, by: Grader | None = None, **grades: Unpack[Grades]) -> None:
        """Record whether the task was solved, as an independent check found. It may follow the block."""
        # `with judge(): t.verify(...)` is the judge's word, though `t` is the agent's block.
        roles = (self.labels.get(cpt.ROLE), (current() or self).labels.get(cpt.ROLE))
        grader = checked(cpt.GRADED_BY, by or ("judge" if "judge" in roles else "verifier"), "by")
        self._grade(verdicts.outcome(passed), str(grader), to_attributes(grades, Grades))

    def claim(self, passed: bool) -> None:
        """Record what the agent says of its own work. It is kept, and never counts as a pass."""
        self._grade(verdicts.outcome(passed), "self", {})

    def cost(self, usd: SupportsFloat, kind: CostKind = "other") -> None:
        """Add a cost that is not tokens, such as a paid search or a sandbox."""
        self._require_entered()
        amount = {
            cpt.COST_AMOUNT: checked(cpt.COST_AMOUNT, usd, "usd"),
            cpt.COST_KIND: checked(cpt.COST_KIND, kind, "kind"),
        }
        # From inside, the cost belongs to the stage, tool or judge that is running now.
        inside = (block := current()) and block._task_span is self._task_span
        parent = trace.get_current_span() if inside else self.span
        export.tracer().start_span("cost", trace.set_span_in_context(parent), attributes=amount).end()

    def __enter__(self) -> Self:
        self._token = context.attach(self.open())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        context.detach(self._token)
        self.close(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        if not callable(function):
            raise UsageError(f"this decorator needs its parentheses: @otel_cpt.{self._name}(...)")

        def block_for(*args: Any, **kwargs: Any) -> Block:
            task = task_label(self._id_from(*args, **kwargs)) if self._id_from else {}
            return Block(self._name, {**self._own, **task})

        return cast(F, decorate(function, block_for))

    def open(self) -> Context:
        """Start the span. Returns the context in which the block's code must run."""
        if self._state == "open":
            raise UsageError(f"this block is already open; call otel_cpt.{self._name}(...) once for each use")
        if self._id_from:
            raise UsageError("only a decorator can take its task id from a function")
        outer, where = self._surroundings()
        self.absorbs_tasks |= bool(outer and outer.absorbs_tasks)
        self._is_attempt = self._name == "task" and not self.absorbs_tasks
        self.span = export.tracer().start_span(self._name, where, attributes=self._resolve_labels(outer))
        self._find_task(outer, where)
        self._state = "open"
        return context.set_value(BLOCK, self, trace.set_span_in_context(self.span, where))

    def close(self, error: BaseException | None) -> None:
        if error is not None and _is_failure(error):
            # The class only: a message or a traceback often quotes the prompt or the answer.
            self.span.set_attribute("error.type", type(error).__qualname__)
            self.span.set_status(trace.StatusCode.ERROR)
            if self._is_attempt:
                self._grade("fail", "verifier", {})
        self.span.end()
        self._state = "closed"
        if cpt.TASK_ID in self._own:
            export.flush_in_worker()

    def _surroundings(self) -> tuple["Block | None", Context]:
        outer, where = current(), context.get_current()
        if outer and outer._state == "closed" and cpt.TASK_ID in self._own:
            # A worker that an earlier task started has moved on to a task of its own.
            stale = trace.get_current_span() is outer.span
            return None, trace.set_span_in_context(trace.INVALID_SPAN, where) if stale else where
        return outer, where

    def _resolve_labels(self, outer: "Block | None") -> Attributes:
        """Set `labels`, and return the attributes of the block's span."""
        inherited = outer.labels if outer else {}
        if self._is_attempt:
            self.labels = {**export.default_labels(), **inherited, **self._own}
            return {**self.labels, cpt.ATTEMPT_OPENS: True}
        own = {} if self._name == "task" else self._own
        if cpt.TASK_ID in own and not inherited:
            own = {**verdicts.grader_labels(), **own}
        self.labels = {**inherited, **own}
        return own

    def _find_task(self, outer: "Block | None", where: Context) -> None:
        if outer and not self._is_attempt and outer.labels.get(cpt.TASK_ID) == self.labels.get(cpt.TASK_ID):
            self._task_span: trace.Span = outer._task_span
            self._may_have_task = outer._may_have_task
            self.in_attempt |= outer.in_attempt
            return
        self._task_span = self.span
        self.in_attempt |= self._is_attempt
        # A plain span, a calling service or the resource may name the task, and only the ledger can tell.
        self._may_have_task = (
            cpt.TASK_ID in self.labels
            or trace.get_current_span(where).get_span_context().is_valid
            or cpt.TASK_ID in export.resource_labels()
        )

    def _grade(self, outcome: str, grader: str, grades: Attributes) -> None:
        self._require_entered()
        if not self._may_have_task:
            raise UsageError(
                "there is no task here: open otel_cpt.task(id), or call otel_cpt.verdict(id, ...)"
            )
        said = {cpt.OUTCOME: outcome, cpt.GRADED_BY: grader, **grades}
        verdicts.send({**verdicts.attempt_key(self.labels), **said}, self.span, opens=self.in_attempt)

    def _require_entered(self) -> None:
        if self._state == "new":
            raise UsageError(f"this block was never entered: write `with otel_cpt.{self._name}(...) as t:`")


def current() -> Block | None:
    return cast(Block | None, context.get_value(BLOCK))


def _is_failure(error: BaseException) -> bool:
    """A timeout cancels, and that is a failure. Ctrl-C, a skipped test and a closed stream are not."""
    if isinstance(error, SystemExit):
        return bool(error.code)
    return isinstance(error, Exception | asyncio.CancelledError)
