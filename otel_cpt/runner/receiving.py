"""The receiver of one run."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from otel_cpt.config import Config
from otel_cpt.errors import StoreError
from otel_cpt.runner.port import SharedPort, shared_port
from otel_cpt.server import running
from otel_cpt.server.settings import ServerSettings
from otel_cpt.store import Store, open_ledger
from otel_cpt.store.copying import observations_of


@contextmanager
def receiving(config: Config, keep_in: Path | None) -> Iterator[tuple[Store, SharedPort]]:
    """A scratch store, whose contents are added to `keep_in` on leaving.

    So the report covers exactly this run, and the user's store stays free during a long eval.
    """
    pinned = None
    if keep_in:  # Before the command runs: a store that cannot be written must not cost a whole eval.
        with open_ledger(keep_in, create=True, rules=config.rules()) as ledger:
            pinned = ledger.rules(), ledger.prices()
    # The tokens and certificates of the user's own server are not for this one.
    config = config.model_copy(update={"server": ServerSettings.model_construct(), "hooks": ()})
    scratch, is_only_copy = Path(tempfile.mkdtemp(prefix="otel-cpt-run-")), False
    try:
        with running(scratch, config, jobs=False) as server:
            if pinned:
                server.store.rebuild(pinned[0])
                server.store.pin(pinned[1])
            try:
                with shared_port(server.grpc, server.http) as port:
                    yield server.store, port
            finally:
                if keep_in:
                    is_only_copy = True
                    _keep(server.store, keep_in)
                    is_only_copy = False
    finally:
        if not is_only_copy:
            shutil.rmtree(scratch, ignore_errors=True)


def _keep(store: Store, keep_in: Path) -> None:
    try:
        with open_ledger(keep_in, create=True, rules=store.rules()) as ledger:
            ledger.append(observations_of(store))
    except StoreError as error:
        raise StoreError(
            f"{error}. The run is kept as a store of its own: --data {store.directory}"
        ) from error
