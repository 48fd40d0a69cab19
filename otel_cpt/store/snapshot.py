"""The tables of the dashboard snapshot, and writing them to a file that older DuckDB releases open."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa

from otel_cpt.errors import StoreError
from otel_cpt.pricing import PriceTable
from otel_cpt.store import Ledger, Selection, Store
from otel_cpt.store.ledger import in_utc
from otel_cpt.store.spend import counted_lines
from otel_cpt.store.views import TOKEN_CLASSES, money_of, sums

_SETTINGS = {
    "storage_compatibility_version": "v1.4.0",
    "threads": "1",
    "memory_limit": "128MB",
    "autoinstall_known_extensions": "false",
}
_BATCH_ROWS = 32_768
_RATES = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_AMOUNTS = [*TOKEN_CLASSES, "cost_usd", *money_of(TOKEN_CLASSES)]
_LINES, _ = counted_lines(Selection(), _AMOUNTS, "date_trunc('hour', started_at) AS hour")

_SPEND = f"""
SELECT hour AS window_start, environment, service, role, attributed, kind, stage, billing,
       coalesce(priced_provider, provider) AS provider, coalesce(priced_model, model) AS model,
       coalesce(sum(requests) FILTER (kind = 'model'), 0)::BIGINT AS model_calls,
       coalesce(sum(requests) FILTER (kind = 'model' AND unknown AND has_usage), 0)::BIGINT AS unpriced_calls,
       coalesce(sum(requests) FILTER (kind = 'model' AND NOT has_usage), 0)::BIGINT AS calls_without_usage,
       {sums(_AMOUNTS)}
FROM ({_LINES}) GROUP BY ALL ORDER BY window_start"""

_COPIED = {
    "attempts": "FROM attempts",
    "cpt_hourly": "SELECT * EXCLUDE (period) FROM windows WHERE period = 'hour' ORDER BY window_start",
    "cpt_daily": "SELECT * EXCLUDE (period) FROM windows WHERE period = 'day' ORDER BY window_start",
    "spend_hourly": _SPEND,
    "alerts": "FROM alerts",
    "strata": "FROM strata",
}


def fingerprint(ledger: Ledger) -> object:
    """Differs whenever the snapshot would."""
    generation = ledger.generation()
    written_by_jobs = ledger.query(
        """SELECT (SELECT sum(hash(a))::VARCHAR FROM alerts a), (SELECT sum(hash(s))::VARCHAR FROM strata s),
                  (SELECT sum(hash(window_start, attempts, passed, failed, agent_cost, judge_cost, cpt_p90,
                                   provisional, price_version))::VARCHAR FROM windows)"""
    )
    return generation, written_by_jobs.to_pylist()


def write_snapshot(store: Store, path: Path, now: datetime, stop: threading.Event) -> None:
    """Write a new file, spilling beside it. The store cannot touch files, so a second DuckDB does."""
    table = store.prices()
    with (
        _own_errors(),
        duckdb.connect(path, config={**_SETTINGS, "temp_directory": f"{path}.spill"}) as target,
    ):
        # The inner guard keeps the store from taking a failure of the new file for one of its own.
        with store.reading() as source, _own_errors():
            for name, query in _COPIED.items():
                _copy(source.sql(query).to_arrow_reader(_BATCH_ROWS), target, name, stop)
            _copy(_prices(source, table, now).to_reader(), target, "prices", stop)
            ((tasks,),) = source.execute(
                "SELECT sql FROM duckdb_views() WHERE view_name = 'tasks'"
            ).fetchall()
        target.execute(tasks.replace("CREATE VIEW", "CREATE TABLE", 1))
        target.execute(
            "CREATE TABLE snapshot AS SELECT ? AS published_at, ? AS price_version, ? AS price_sha256",
            [in_utc(now), table.version, table.sha256],
        )
        # Closing checkpoints too, but says nothing if that fails.
        target.execute("CHECKPOINT")


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise StoreError(f"cannot write the dashboard snapshot: {error}") from error


def _copy(
    rows: pa.RecordBatchReader, target: duckdb.DuckDBPyConnection, name: str, stop: threading.Event
) -> None:
    target.begin()
    target.from_arrow(rows.schema.empty_table()).create(name)
    for batch in rows:
        if stop.is_set():
            raise InterruptedError
        target.from_arrow(batch).insert_into(name)
    target.commit()


def _prices(source: duckdb.DuckDBPyConnection, table: PriceTable, now: datetime) -> pa.Table:
    """The standard rates of the models in use, with a row for each period between changes."""
    schema = pa.schema(
        [(name, pa.string()) for name in ("provider", "model", "price_version")]
        + [(name, pa.date32()) for name in ("valid_from", "valid_until")]
        + [(f"{rate}_usd_per_mtok", pa.float64()) for rate in _RATES]
    )
    in_use = "SELECT DISTINCT priced_provider, priced_model FROM profiles WHERE priced_model IS NOT NULL"
    rows = []
    for provider, model in source.execute(f"{in_use} ORDER BY ALL").fetchall():
        changes = table.rate_changes(provider, model)
        for start, end in zip([None, *changes], [*changes, None], strict=True):
            day = start or (end and end - timedelta(days=1)) or now.date()
            if rates := table.rates(provider, model, datetime.combine(day, time(), UTC)):
                values = [provider, model, table.version, start, end, *map(rates.get, _RATES)]
                rows.append(dict(zip(schema.names, values, strict=True)))
    return pa.Table.from_pylist(rows, schema)
