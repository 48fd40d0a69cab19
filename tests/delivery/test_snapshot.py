import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal
from itertools import count

import duckdb
import pytest
from pydantic import ValidationError

from benchmarks import traffic
from benchmarks.dashboards import flooding, reading_in_a_loop
from otel_cpt.config import Config
from otel_cpt.dashboards import snapshot
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import StoreError
from otel_cpt.server import running
from otel_cpt.store import snapshot as tables
from tests.delivery.mocks import firing, record
from tests.delivery.traffic import LATER, fill, publisher_of, run_rules
from tests.support import ROOT, attempt, send, traces

OLD_PYTHON = ROOT / ".cache" / "duckdb-1.4" / "bin" / "python"
SOON = LATER + timedelta(minutes=1)


def query(path, sql):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.sql(sql).fetchall()


def versions(store):
    return list(store.directory.glob(".dashboard-*"))


@pytest.fixture
def publisher(store):
    fill(store)
    run_rules(store)
    publisher = publisher_of(store)
    publisher.run(LATER)
    return publisher


def test_the_tables_agree_with_the_ledger(store, publisher):
    assert publisher.path == store.directory / "dashboard.duckdb"
    for table in ("attempts", "tasks"):
        with duckdb.connect(publisher.path, read_only=True) as published:
            assert published.sql(f"FROM {table} ORDER BY ALL").to_arrow_table() == store.query(
                f"FROM {table} ORDER BY ALL"
            )
    spend = "SELECT sum(COLUMNS('cost_usd|calls')) FROM spend_hourly"
    assert query(publisher.path, spend) == [(18, 1, 1, Decimal("0.48"))]
    assert query(publisher.path, "FROM snapshot") == [
        (LATER.replace(tzinfo=None), store.prices().version, store.prices().sha256)
    ]


@pytest.mark.parametrize("table", ["cpt_hourly", "cpt_daily"])
def test_windows_keep_their_sums(published, table):
    sql = f"SELECT sum(costed_cost) / sum(costed_passed), sum(attempts) FROM {table} WHERE config = 'v1'"
    assert query(published, sql) == [(pytest.approx(0.15), 5)]


def test_prices_have_a_row_for_each_period(published):
    sql = "SELECT valid_from, valid_until, input_usd_per_mtok FROM prices WHERE model = 'gpt-5.6-luna'"
    assert query(published, sql) == [(None, date(2026, 7, 30), 1), (date(2026, 7, 30), None, 0.2)]


def test_the_manual_names_every_table_and_column(published):
    manual = (ROOT / "docs" / "dashboards.md").read_text()
    columns = query(published, "SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal")
    assert [name for pair in columns for name in pair if f"`{name}`" not in manual] == []


def test_duckdb_1_4_reads_every_row(published):
    if not OLD_PYTHON.exists():
        pytest.skip("DuckDB 1.4 is absent: .ci/setup.d/duckdb-1.4.sh installs it")
    script = """
import duckdb, json, sys
file = duckdb.connect(sys.argv[1], read_only=True)
names = file.sql("SHOW TABLES").fetchall()
rows = {name: sorted(map(repr, file.table(name).fetchall())) for (name,) in names}
print(json.dumps([duckdb.__version__, rows]))"""
    (old, old_rows), (_, rows) = (
        json.loads(subprocess.check_output([python, "-c", script, published]))
        for python in (OLD_PYTHON, sys.executable)
    )
    assert old.startswith("1.4.")
    assert old_rows == rows
    assert len(rows["attempts"]) == 8


def test_it_is_replaced_when_anything_changes_and_only_then(store, publisher):
    def published_after(minutes):
        now = LATER + timedelta(minutes=minutes)
        publisher.run(now)
        return query(publisher.path, "SELECT published_at FROM snapshot") == [(now.replace(tzinfo=None),)]

    assert not published_after(1)
    send(store, traces=traces(attempt("new", "pass")))
    assert published_after(2)
    run_rules(store)
    assert published_after(3)
    record(store, firing())
    assert published_after(4)
    publisher.path.unlink()
    assert published_after(5)
    assert not published_after(6)


def test_an_open_reader_keeps_its_version_however_long_the_build(store, publisher, monkeypatch):
    monkeypatch.setattr(snapshot, "monotonic", count(step=100).__next__)
    followed, before = publisher.path.resolve(), publisher.path.read_bytes()
    with duckdb.connect(publisher.path, read_only=True) as reader:
        send(store, traces=traces(attempt("new", "pass")))
        publisher.run(SOON)
        assert query(publisher.path, "SELECT count(*) FROM attempts") == [(9,)]
        publisher.run(SOON + timedelta(seconds=101))
        assert followed.read_bytes() == before, "a reader may be between its two opens of the file"
        publisher.run(SOON + timedelta(minutes=10))
        assert not followed.exists()
        assert reader.sql("SELECT count(DISTINCT attempt_id) FROM attempts").fetchall() == [(8,)]


def test_the_directory_can_be_mounted_elsewhere(store, tmp_path):
    publisher_of(store, snapshot_dir=tmp_path / "here").run(LATER)
    assert query((tmp_path / "here").rename(tmp_path / "there") / "dashboard.duckdb", "FROM tasks") == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory to any group")
def test_a_setgid_directory_gives_the_snapshot_its_group(store, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    os.chown(shared, -1, 4242)
    shared.chmod(0o2750)
    publisher_of(store, snapshot_dir=shared, snapshot_readers="group").run(LATER)
    assert {path.stat().st_gid for path in shared.rglob("*")} == {4242}


def test_ingest_goes_on_during_a_build_which_sees_one_moment(store, publisher, monkeypatch):
    def copy_then_ingest(rows, target, name, stop, copy=tables._copy):
        copy(rows, target, name, stop)
        if name == "attempts":
            with ThreadPoolExecutor(1) as pool:
                pool.submit(send, store, traces=traces(attempt("new", "pass"))).result(60)

    publisher.path.unlink()
    monkeypatch.setattr(tables, "_copy", copy_then_ingest)
    publisher.run(SOON)
    assert query(publisher.path, "SELECT sum(cost_usd) FROM spend_hourly") == [(Decimal("0.48"),)]
    monkeypatch.undo()
    publisher.run(SOON + timedelta(minutes=1))
    assert query(publisher.path, "SELECT sum(cost_usd) FROM spend_hourly") == [(Decimal("0.51"),)]


def test_a_failed_or_abandoned_build_leaves_the_last_snapshot_and_no_litter(store, publisher, monkeypatch):
    def full_disk(*_):
        raise duckdb.FatalException("No space left on device")

    before = publisher.path.read_bytes()
    record(store, firing())
    with (
        monkeypatch.context() as patch,
        pytest.raises(StoreError, match=r"^cannot write the dashboard.*No space"),
    ):
        patch.setattr(tables, "_copy", full_disk)
        publisher.run(SOON)
    publisher.stop()
    publisher.run(SOON + timedelta(minutes=1))
    assert publisher.path.read_bytes() == before
    assert versions(store) == [publisher.path.resolve().parent]


def test_an_empty_store_is_published_over_what_a_killed_build_left(store):
    (store.directory / ".dashboard-build").mkdir()
    (store.directory / ".dashboard-build" / "dashboard.duckdb").write_text("half a file")
    publisher_of(store).run(LATER)
    assert query(store.directory / "dashboard.duckdb", "SELECT count(*) FROM tasks") == [(0,)]
    assert len(versions(store)) == 1


@pytest.mark.parametrize(
    ("readers", "modes"), [("owner", (0o700, 0o400)), ("group", (0o750, 0o440)), ("everyone", (0o755, 0o444))]
)
def test_sharing_the_snapshot_leaves_the_store_private(store, tmp_path, readers, modes):
    publisher = publisher_of(store, snapshot_dir=tmp_path / "shared", snapshot_readers=readers)
    publisher.run(LATER)
    paths = (tmp_path / "shared", publisher.path.resolve().parent, publisher.path, store.directory)
    assert tuple(stat.S_IMODE(path.stat().st_mode) for path in paths) == (modes[0], *modes, 0o700)


def test_readers_need_a_directory_they_can_enter():
    with pytest.raises(ValidationError, match="snapshot_dir"):
        PublishSettings(snapshot_readers="group")


def test_an_unusable_directory_is_named(store, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"cannot publish .*file/dashboard.duckdb: Not a directory"):
        publisher_of(store, snapshot_dir=tmp_path / "file").run(LATER)


def test_another_process_reads_it_in_a_loop_during_full_rate_ingest(tmp_path):
    recording = traffic.spans(1024)
    config = Config(publish={"snapshot_interval_s": 0.05, "cpu_share": 1})
    with running(tmp_path, config) as server, reading_in_a_loop(tmp_path / "dashboard.duckdb") as versions:
        next(versions)
        with flooding(server.http, recording, senders=1) as done:
            during = [next(versions)["attempts"] for _ in range(3)]
        assert any(version["attempts"] == len(done) * recording.attempts for version in versions)
    assert during == sorted(during)
    assert during[-1] > 0
