"""What backup, restore, delete and retention cost, beside storing the same spans.

python -m benchmarks.housekeeping [SPANS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import traffic
from otel_cpt import housekeeping
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.receiver.decode import decode
from otel_cpt.store import Store, open_ledger
from otel_cpt.store.deletion import Target
from otel_cpt.store.opening import back_up_store, restore_store

_RECORDED = 20_000


def measure(folder: Path, spans: int) -> None:
    data, recording = folder / "store", traffic.spans(_RECORDED)

    def ingest(store: Store) -> None:
        for number in range(spans // _RECORDED):
            store.inbox.put([decode("traces", list(recording.replay(number)), store.rules()).observations])
        store.settle()

    def delete(store: Store) -> None:
        task = store.query("SELECT min(task_id) FROM attempts")[0][0].as_py()
        housekeeping.delete(store, Target(task_id=task), PublishSettings())

    def retire(store: Store) -> None:
        store.raise_horizon(datetime.now(UTC) + timedelta(days=1))
        store.retire()

    def on_store(work: Callable[[Store], None]) -> None:
        with open_ledger(data, create=True) as store:
            work(store)

    steps = {
        "decode and store": lambda: on_store(ingest),
        "backup": lambda: back_up_store(data, folder / "backup"),
        "restore": lambda: restore_store(folder / "backup", folder / "restored"),
        "delete one task": lambda: on_store(delete),
        "retire everything": lambda: on_store(retire),
    }
    first = 0.0
    for name, step in steps.items():
        started = time.process_time()
        step()
        took = time.process_time() - started
        first = first or took
        size = (data / "ledger.duckdb").stat().st_size / 2**20
        print(f"{name:18} {took:6.2f} CPU-s  {took / first:5.2f}x  ledger {size:6.1f} MiB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
