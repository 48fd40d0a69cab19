"""Getting hold of a store: directly when it is free, else through the `serve` that holds it."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from otel_cpt.errors import StoreError, UsageError
from otel_cpt.processor.rules import Rules
from otel_cpt.store.inbox import LockedError
from otel_cpt.store.ledger import Ledger
from otel_cpt.store.local import LEDGER_FILE, Store

_PATIENCE_S = 120


@contextmanager
def open_ledger(path: Path, *, create: bool = False, rules: Rules | None = None) -> Iterator[Ledger]:
    """`rules` are pinned if the store is new."""
    ledger = reach(Path(path), create=create, rules=rules)
    try:
        yield ledger
    finally:
        if isinstance(ledger, Store):
            ledger.close()


def reach(path: Path, *, create: bool, rules: Rules | None, memory_mb: int | None = None) -> Ledger:
    """Waits while another command holds the store. The caller closes a `Store`."""
    try:
        if create:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not (path / LEDGER_FILE).exists():
            raise UsageError(
                f"there is no store in {path}. Name one with --data, or give files; `otel-cpt serve` "
                "and `otel-cpt import` make one"
            )
    except OSError as error:
        raise StoreError(f"{path} cannot hold a store: {error.strerror}") from error
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            return Store(path, rules, memory_mb=memory_mb)
        except LockedError:
            from otel_cpt.store.remote import RemoteLedger

            if remote := RemoteLedger.find(path):
                return remote
            if time.monotonic() > deadline:
                raise StoreError(f"another otel-cpt command has held {path} for {_PATIENCE_S} s") from None
            time.sleep(0.05)


@contextmanager
def temporary_ledger(rules: Rules | None = None) -> Iterator[Store]:
    with (
        tempfile.TemporaryDirectory(prefix="otel-cpt-") as scratch,
        closing(Store(Path(scratch), rules, durable=False)) as store,
    ):
        yield store
