import threading
from concurrent.futures import ThreadPoolExecutor

from otel_cpt.errors import StoreError
from otel_cpt.server import running
from otel_cpt.store import Store, open_ledger
from tests.operations.processes import calls_by_request, numbered, sql, until
from tests.server.clients import post
from tests.support import cli, send


def contents(data):
    with open_ledger(data) as store:
        return {table.schema.metadata[b"table"]: table.to_pylist() for table in store.contents()}


def test_a_backup_under_load_restores_to_a_store_that_goes_on(tmp_path):
    data, backup, restored = (tmp_path / name for name in ("store", "backup", "restored"))
    sent, stop = [], threading.Event()

    def keep_sending():
        while not stop.wait(0.02):
            assert post(server.http, numbered(len(sent))).status == 200
            sent.append(len(sent))

    with running(data) as server, ThreadPoolExecutor() as pool:
        (data / "otel-cpt.toml").write_text("[costs]\nreview_hourly_usd = 60")
        sending = pool.submit(keep_sending)
        try:
            before = until(lambda: len(sent) > 3 and len(sent))
            saved = cli("backup", backup, "--data", data, "--format", "json").json()
        finally:
            stop.set()
        sending.result()
    held = len(calls_by_request(backup))
    assert calls_by_request(backup) == dict.fromkeys(range(held), 40)
    assert (held >= before, saved["model_calls"], saved["attempts"]) == (True, 40 * held, 20 * (held - 1))
    assert not any(path.stat().st_mode & 0o077 for path in (backup, *backup.iterdir()))

    untouched = (backup / "ledger.duckdb").read_bytes()
    assert f"{saved['model_calls']:,} model calls" in cli("restore", backup, "--data", restored).out
    assert (backup / "ledger.duckdb").read_bytes() == untouched
    assert contents(restored) == contents(backup)
    assert "review_hourly_usd" in (restored / "otel-cpt.toml").read_text()
    with open_ledger(restored) as store:
        send(store, traces=b"".join(map(numbered, sent)))
    assert sql(restored, "FROM tasks ORDER BY ALL") == sql(data, "FROM tasks ORDER BY ALL")


def test_nothing_is_overwritten_and_no_part_passes_for_a_store(tmp_path, monkeypatch):
    data, backup, other = (tmp_path / name for name in ("store", "backup", "other"))
    with open_ledger(data, create=True) as store:
        send(store, traces=numbered(1))
    assert cli("backup", backup, "--data", data).code == 0
    for command in ("backup", "restore"):
        result = cli(command, backup, "--data", data)
        assert (result.code, "already holds a store" in result.err) == (2, True)
    assert "is not a backup" in cli("restore", tmp_path, "--data", other).err

    whole = (backup / "ledger.duckdb").read_bytes()
    (backup / "ledger.duckdb").write_bytes(whole[:20_000] + b"damage" + whole[20_006:])
    assert (cli("restore", backup, "--data", other).code, list(other.iterdir())) == (1, [])

    def failing(store, contents=Store.contents):
        yield from list(contents(store))[:3]
        raise StoreError("the disk failed")

    monkeypatch.setattr(Store, "contents", failing)
    with running(data, jobs=False):
        assert (cli("backup", other, "--data", data).code, list(other.iterdir())) == (1, [])
