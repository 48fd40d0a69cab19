"""Makes each test that is marked or calls a model a task, and its result the verdict."""

import functools
import hashlib
import inspect
import os
import re
from collections.abc import Generator
from typing import Any

import pytest
from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_cpt import attributes as cpt
from otel_cpt.errors import UsageError
from otel_cpt.sdk import environment, export, verdicts
from otel_cpt.sdk.blocks import Block
from otel_cpt.sdk.labels import Attributes, Labels, task_label, to_attributes
from otel_cpt.sdk.threads import attached

_SPEND = (
    "gen_ai.request.model",
    "gen_ai.response.model",
    "gen_ai.usage.",
    "llm.model_name",
    "llm.token_count.",
    "embedding.model_name",
    cpt.COST_AMOUNT,
)
"""How the attribute names of a model call start, in every dialect that Python libraries speak."""


class _Test(Block):
    """A test with its fixtures. Its span is labelled at the end, when we know whether it was an attempt."""

    in_attempt = True

    def __init__(self, labels: Attributes, marked: bool) -> None:
        super().__init__("test", labels)
        self.absorbs_tasks = self._marked = marked
        self.passed: bool | None = None
        self.skipped = self._spent = False
        # Tasks that the test's own code opened: the outermost span of the last try, and the last verdict.
        self._inner: dict[frozenset[tuple[str, Any]], ReadableSpan] = {}
        self._graded_at: dict[frozenset[tuple[str, Any]], int] = {}

    def watch(self, span: ReadableSpan) -> None:
        attributes = dict(span.attributes or {})
        if attributes.get(cpt.TASK_ID, self.labels[cpt.TASK_ID]) == self.labels[cpt.TASK_ID]:
            self._spent |= any(name.startswith(_SPEND) for name in attributes)
            return
        key = frozenset(verdicts.attempt_key(attributes).items())
        if span.name != cpt.VERDICT_EVENT:
            self._inner[key] = span
        if attributes.get(cpt.OUTCOME) in ("pass", "fail") and attributes.get(cpt.GRADED_BY) != "self":
            self._graded_at[key] = span.end_time or 0

    def finish(self) -> None:
        if isinstance(self.span, ReadableSpan):
            self.watch(self.span)  # LiteLLM writes its usage on its caller's span.
        if self._inner:
            self._grade_inner_tasks()
        elif not self.skipped and (self._marked or self._spent):
            self.span.set_attributes({**self.labels, cpt.ATTEMPT_OPENS: True})
            if self.passed is not None:
                self.verify(self.passed)
        self.__exit__(None, None, None)

    def _grade_inner_tasks(self) -> None:
        if self.skipped or self.passed is None:
            return
        said = {cpt.OUTCOME: verdicts.outcome(self.passed), cpt.GRADED_BY: "verifier"}
        for key, span in list(self._inner.items()):
            if span.context and self._graded_at.get(key, 0) < (span.start_time or 0):
                verdicts.send({**dict(key), **said}, trace.NonRecordingSpan(span.context), opens=True)

    def _resolve_labels(self, outer: Block | None) -> Attributes:
        self.labels = {**export.default_labels(), **self._own}
        return {}

    def _surroundings(self) -> tuple[Block | None, Context]:
        return None, Context()


class _Watcher(SpanProcessor):
    test: _Test | None = None

    def on_end(self, span: ReadableSpan) -> None:
        if self.test:
            self.test.watch(span)


class Recorder:
    """The plugin's hooks."""

    def __init__(self, config: pytest.Config) -> None:
        self._watcher = _Watcher()
        export.add_processor(self._watcher)
        # Through the environment, so that xdist's workers and any subprocess share the run.
        run = config.option.cpt_run or export.default_labels().get(cpt.RUN_ID) or environment.new_run_id()
        labels = to_attributes({"run": run, "config": config.option.cpt_config}, Labels)
        patch = pytest.MonkeyPatch()
        patch.setenv(environment.RESOURCE, environment.with_labels(os.environ, labels)[environment.RESOURCE])
        config.add_cleanup(patch.undo)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Refuse a bad marker before any money is spent."""
        for item in session.items:
            try:
                _labels_of(item)
            except UsageError as error:
                raise pytest.UsageError(f"{item.nodeid}: @pytest.mark.cpt: {error}") from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        # Not before now, so that a provider that conftest.py or a test module sets is the one used.
        if not export.has_provider():
            export.setup()
        self._finish()
        test = _Test(_labels_of(item), marked=item.get_closest_marker("cpt") is not None)
        self._watcher.test = test.__enter__()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """An async runner that outlives one test would run the later ones in the first one's context."""
        function, here = pyfuncitem.obj, context.get_current()
        if not inspect.iscoroutinefunction(function):
            return (yield)

        @functools.wraps(function)
        async def in_test(*args: Any, **kwargs: Any) -> Any:
            with attached(here):
                return await function(*args, **kwargs)

        pyfuncitem.obj = in_test
        try:
            return (yield)
        finally:
            pyfuncitem.obj = function

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        test = self._watcher.test
        if call.when == "teardown":
            self._finish()
        elif test:
            # An expected failure that ran is a failure, and an unexpected pass is a pass.
            ran_and_xfailed = call.when == "call" and hasattr(report, "wasxfail")
            test.skipped = report.skipped and not ran_and_xfailed
            if call.excinfo and not test.skipped:
                test.passed = False
            elif call.when == "call" and test.passed is None:  # Each subtest reports before its test.
                test.passed = True
        return report

    def pytest_sessionfinish(self) -> None:
        if test := self._watcher.test:
            test.passed = None  # Interrupted.
        self._finish()
        export.flush()

    def _finish(self) -> None:
        test, self._watcher.test = self._watcher.test, None
        if test:
            test.finish()


def _labels_of(item: pytest.Item) -> Attributes:
    """The closest marker wins, label by label."""
    labels = task_label(_name_of(item))
    for marker in reversed(list(item.iter_markers("cpt"))):
        named = dict(marker.kwargs)
        task_id = named.pop("id", marker.args[0] if marker.args else None)
        labels |= to_attributes(named, Labels) | ({} if task_id is None else task_label(task_id))
    return labels


def _name_of(item: pytest.Item) -> str:
    """The node id. pytest puts string parameters in it, so any that may be a prompt become a digest."""
    path, _, name = item.nodeid.partition("::")
    name, bracket, parameters = name.partition("[")
    if not bracket or re.fullmatch(r"[\w.:/=+-]{0,80}\]", parameters, re.ASCII):
        return item.nodeid
    return f"{path}::{name}[{hashlib.sha256(ascii(parameters).encode()).hexdigest()[:12]}]"
