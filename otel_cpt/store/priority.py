"""What a thread's queries may ask of the store, so that repeated work does not break up ingest's batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto


class Priority(Enum):
    ASKED = auto()
    """Someone waits for the answer. Each query settles the inbox, and has every core."""
    SCHEDULED = auto()
    """Only `generation` settles the inbox. Queries take the ledger and its threads as they are."""
    POLL = auto()
    """The same, for queries so small that they need no memory limit."""


current = ContextVar("priority", default=Priority.ASKED)


@contextmanager
def running_as(priority: Priority) -> Iterator[None]:
    """Also a decorator."""
    token = current.set(priority)
    try:
        yield
    finally:
        current.reset(token)
