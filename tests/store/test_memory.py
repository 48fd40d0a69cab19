"""Work on the ledger is done in shares of bounded memory, whatever the labels' length."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.decode import decode
from otel_cpt.store import Store, database, reworking
from tests.support import attempt, cli, rows, traces

LONG = "x" * 1000
LABELS = {
    "ids": {"cpt.run.id": LONG},
    "dimensions": {"cpt.dim.team": LONG},
    "fixed labels": dict.fromkeys(("cpt.task.type", "cpt.config", "cpt.verifier", "cpt.condition"), LONG),
}


def ten_attempts(number, labels):
    spans = [one for task in range(10) for one in attempt(f"{number}-{task}", "pass", labels)]
    return decode("traces", [traces(spans)], Rules()).observations


def test_the_bulk_of_ordinary_rows_is_their_number():
    assert ten_attempts(0, {"cpt.run.id": "nightly-2026-01-01", "cpt.dim.team": "search"}).bulk == 20
    assert Observations().bulk == 0


@pytest.mark.parametrize(
    ("labels", "several"),
    [({}, False), *((labels, True) for labels in LABELS.values())],
    ids=["short", *LABELS],
)
def test_long_labels_make_smaller_shares_and_the_same_figures(tmp_path, monkeypatch, labels, several):
    monkeypatch.setattr(reworking, "ROWS_AT_ONCE", 200)
    data, prices = tmp_path / "store", tmp_path / "prices.toml"
    prices.write_text("[[discount]]\npercent = 50\n")
    totals = "SELECT count(*), sum(cost_usd), (SELECT count(DISTINCT batch) > 2 FROM parts) FROM attempts"
    data.mkdir()
    with closing(Store(data)) as store:
        store.append([ten_attempts(number, labels) for number in range(8)])
        assert rows(store, totals) == [(80, 2.4, several)]
        store.rebuild(store.rules())
        assert rows(store, totals) == [(80, 2.4, several)]

    shares, repriced = [], reworking.repriced
    monkeypatch.setattr(reworking, "repriced", lambda *share: shares.append(share) or repriced(*share))
    assert cli("prices", "pin", prices, "--data", data).code == 0
    assert (len(shares) > 2) == several
    with closing(Store(data)) as store:
        assert rows(store, totals) == [(80, 1.2, several)]


def test_a_transaction_does_not_keep_the_tables_that_it_has_read(tmp_path):
    with database.connect(None, tmp_path, None) as connection, database.transaction(connection) as cursor:
        cursor.execute("CREATE TABLE numbers (n BIGINT)")
        before = pa.total_allocated_bytes()
        for _ in range(10):
            database.insert(cursor, "numbers", pa.table({"n": pa.repeat(np.int64(1), 125_000)}))
        assert pa.total_allocated_bytes() - before < 2_000_000
        assert cursor.execute("SELECT sum(n) FROM numbers").fetchall() == [(1_250_000,)]


def test_appending_empties_the_cache_once_it_is_full(tmp_path):
    used = "SELECT sum(memory_usage_bytes) FROM duckdb_memory()"
    with closing(Store(tmp_path, memory_mb=128)) as store:
        for number in range(6):
            with store.deriving(appending=True) as (cursor, _):
                assert cursor.execute(used).fetchone()[0] < 128e6
                cursor.execute(f"CREATE TABLE wide_{number} AS SELECT hash(range) FROM range(7000000)")
