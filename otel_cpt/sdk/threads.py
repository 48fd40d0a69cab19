"""Carries the current task into other threads, which Python starts with an empty context."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from opentelemetry import context
from opentelemetry.context import Context

from otel_cpt.sdk.stamping import BLOCK

P = ParamSpec("P")
R = TypeVar("R")


@contextmanager
def attached(where: Context) -> Iterator[None]:
    token = context.attach(where)
    try:
        yield
    finally:
        context.detach(token)


def bind(function: Callable[P, R]) -> Callable[P, R]:
    """`function`, made to run in the current task wherever and whenever it is called."""
    here = context.get_current()

    @functools.wraps(function)
    def bound(*args: P.args, **kwargs: P.kwargs) -> R:
        with attached(here):
            return function(*args, **kwargs)

    return bound


@functools.cache
def follow_threads() -> None:
    """Bind the threads and thread-pool jobs that a task starts. Outside a task nothing changes."""
    if "threading" in os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", ""):
        return
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_bound(thread: threading.Thread) -> None:
        # A daemon is a worker that will serve later tasks too, and must not charge them to this one.
        if context.get_value(BLOCK) and not thread.daemon:
            thread.run = bind(thread.run)  # type: ignore[method-assign]
        start(thread)

    @functools.wraps(submit)
    def submit_bound(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not context.get_value(BLOCK):
            return submit(pool, job, *args, **kwargs)
        bound = bind(job)
        with attached(Context()):  # The same goes for the worker that this may start.
            return submit(pool, bound, *args, **kwargs)

    threading.Thread.start = start_bound  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_bound  # type: ignore[method-assign, assignment]
