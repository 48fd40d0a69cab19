"""Runs a function of any kind inside a block: plain, async, generator or async generator."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import Any, Protocol

from opentelemetry import context
from opentelemetry.context import Context

from otel_cpt.sdk.threads import attached


class Openable(Protocol):
    def open(self) -> Context: ...
    def close(self, error: BaseException | None) -> None: ...


class _Call:
    """One call's block. Its context is current only during `step`, so a generator's never leaks out."""

    def __init__(self, block: Openable) -> None:
        self._block = block

    def __enter__(self) -> "_Call":
        self._context = self._block.open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._block.close(error)

    @contextmanager
    def step(self) -> Iterator[None]:
        with attached(self._context):
            yield
            # The generator may have stopped inside a span or block of its own.
            self._context = context.get_current()


def decorate(function: Callable[..., Any], block_for: Callable[..., Openable]) -> Any:
    """`block_for` makes a new block from the arguments of each call."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as opened:
            call = opened.enter_context(_Call(block_for(*args, **kwargs)))
            with call.step():
                result = function(*args, **kwargs)
            # Another decorator may hide an async function, whose work is then still to come.
            return awaited(result, call, opened.pop_all()) if inspect.iscoroutine(result) else result

    async def awaited(work: Awaitable[Any], call: _Call, opened: ExitStack) -> Any:
        with opened, call.step():
            return await work

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with _Call(block_for(*args, **kwargs)) as call, call.step():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with _Call(block_for(*args, **kwargs)) as call:
            items = function(*args, **kwargs)
            resume, sent = items.send, None
            while True:
                try:
                    with call.step():
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = items.send, (yield item)
                except BaseException as error:
                    resume, sent = items.throw, error

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with _Call(block_for(*args, **kwargs)) as call:
            items = function(*args, **kwargs)
            resume, sent = items.asend, None
            while True:
                try:
                    with call.step():
                        item = await resume(sent)
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = items.asend, (yield item)
                except BaseException as error:
                    resume, sent = items.athrow, error

    wrapper: Callable[..., Any] = plain
    if inspect.isasyncgenfunction(function):
        wrapper = async_generator
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    return functools.wraps(function)(wrapper)
