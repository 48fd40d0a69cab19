"""Getting hold of a store: directly when it is free, else through the `serve` that holds it."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from otel_cpt.errors import StoreError, UsageError
from otel_cpt.processor.rules import Rules
from otel_cpt.store import backup
from otel_cpt.store.backup import INBOX_FILE, LEDGER_FILE
from otel_cpt.store.inbox import LockedError
from otel_cpt.store.local import Store
from otel_cpt.store.privacy import make_folder, make_private

if TYPE_CHECKING:
    from otel_cpt.store.remote import RemoteLedger

SETTINGS_FILE = "otel-cpt.toml"
_PATIENCE_S = 120
_TEMPORARY_MB = 4096
"""A temporary store is in memory up to this size, and spills to its folder beyond it."""


@contextmanager
def open_ledger(
    path: Path, *, create: bool = False, rules: Rules | None = None
) -> Iterator["Store | RemoteLedger"]:
    """`rules` are pinned if the store is new."""
    ledger = reach(Path(path), create=create, rules=rules)
    try:
        yield ledger
    finally:
        if isinstance(ledger, Store):
            ledger.close()


def reach(
    path: Path, *, create: bool, rules: Rules | None, memory_mb: int | None = None
) -> "Store | RemoteLedger":
    """Waits while another command holds the store. The caller closes a `Store`."""
    try:
        if create:
            make_folder(path)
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
        closing(Store(Path(scratch), rules, durable=False, memory_mb=_TEMPORARY_MB)) as store,
    ):
        yield store


def back_up_store(source: Path, target: Path) -> None:
    """The copy is itself a store, with all that was acknowledged before this began."""
    with open_ledger(source) as ledger:
        backup.install(ledger.contents(), target)
    _copy_settings(source, target)


def restore_store(source: Path, target: Path) -> None:
    """The backup is only read, so it can be on read-only media and stays as it is."""
    if not (source / LEDGER_FILE).is_file():
        raise UsageError(f"{source} is not a backup: it has no {LEDGER_FILE}")
    backup.make_room(target)
    with backup.staging(target) as staged:
        for file in (*source.glob(f"{LEDGER_FILE}*"), *source.glob(f"{INBOX_FILE}*")):
            shutil.copyfile(file, staged / file.name)
        with closing(Store(staged)) as store:
            backup.install(store.contents(), target)
    _copy_settings(source, target)


def _copy_settings(source: Path, target: Path) -> None:
    if (source / SETTINGS_FILE).is_file() and not (target / SETTINGS_FILE).exists():
        with backup.staging(target) as staged:
            make_private(staged / SETTINGS_FILE)
            backup.move(shutil.copyfile(source / SETTINGS_FILE, staged / SETTINGS_FILE), target)
