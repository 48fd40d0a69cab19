"""The CPU time of a replay and of the live job: `python -m benchmarks.drift_speed [ATTEMPTS]`."""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.drift_traffic import traffic
from otel_cpt.alerting import schedule
from otel_cpt.alerting.replay import replay
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.importers import import_files
from otel_cpt.store import Ledger, Selection, temporary_ledger

TASK_TYPES = 20
HOURLY = 100


def attempts(count: int) -> pa.Table:
    """One task type gets 30% dearer two days before the end."""
    days, tables = count / TASK_TYPES / HOURLY / 24, []
    for index in range(TASK_TYPES):
        run = traffic(index, days, HOURLY)
        run.price[run.hour > 24 * (days - 2)] *= 1.3 if index == 0 else 1
        table = run.table(f"type-{index}").select(
            ["task_id", "task_type", "started_at", "outcome", "cost_usd"]
        )
        tables.append(table.set_column(0, "task_id", table["task_id"].cast(pa.string())))
    return pa.concat_tables(tables)


def load(ledger: Ledger, table: pa.Table) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.parquet.write_table(table, path := Path(folder) / "attempts.parquet")
        import_files(ledger, [path])


def timed(name: str, work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    took = time.process_time() - start
    print(f"{name:44}{took:8.3f} CPU-s", flush=True)
    return took


def main() -> None:
    table = attempts(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000)
    starts, settings = table["started_at"].to_numpy(), AlertSettings()
    now = starts.max().item().replace(tzinfo=UTC)
    last_minute = starts > starts.max() - np.timedelta64(1, "m")
    with temporary_ledger() as ledger:
        loading = timed(f"Import {len(table):,} attempts", lambda: load(ledger, table.filter(~last_minute)))
        found = []
        took = timed("Replay them", lambda: found.extend(replay(ledger, settings, Selection()).alerts))
        assert any((alert.kind, alert.task_type) == ("cpt", "type-0") for alert in found)
        (job,) = schedule.jobs(ledger, settings, [])
        first = timed("The job's first run", lambda: job.run(now - timedelta(minutes=10)))
        job.run(now)
        load(ledger, table.filter(last_minute))
        later = timed("Its run after a minute of new attempts", lambda: job.run(now + timedelta(minutes=2)))
        timed("Its run when nothing has changed", lambda: job.run(now + timedelta(minutes=8)))
    print(
        f"A replay takes {took / loading:.2f} of an import, and a later run {later / first:.3f} of the first."
    )


if __name__ == "__main__":
    main()
