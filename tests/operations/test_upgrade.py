"""Stores written by earlier versions. See stored_versions.py."""

import tarfile

import pytest

from otel_cpt.store import migrations, open_ledger, temporary_ledger
from tests.operations.stored_versions import FOLDER, tokens
from tests.support import cli, log, logs, rows, send

ATTEMPTS = "SELECT task_id, attempt, outcome, cost_usd FROM attempts ORDER BY ALL"
COLUMNS = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"


@pytest.mark.parametrize("version", migrations.scripts())
def test_a_stored_version_opens_and_goes_on(tmp_path, version):
    with tarfile.open(FOLDER / f"version-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    data = ("--data", tmp_path / "store")
    with open_ledger(data[1]) as store, temporary_ledger() as new:
        assert rows(store, COLUMNS) == rows(new, COLUMNS), "a change of the schema needs a migration"
    assert cli("report", *data, "--format", "json").json()["totals"]["spend"]["total"] == 0.662

    # Ids are hashes. If one were computed differently now, these would be counted twice.
    assert cli("import", *tmp_path.glob("*.*"), *data).code == 0
    with open_ledger(data[1]) as store:
        send(store, logs=logs([log({"cpt.task.id": "open", "cpt.outcome": "pass"}, 99)]))
        send(store, metrics=tokens(3000, 120))
        for _ in ("as migrated", "derived again"):
            assert rows(store, "SELECT sum(cost_usd) FROM costs") == [(0.666,)]
            assert rows(store, ATTEMPTS) == [
                ("imported", 1, "pass", 0.5),
                ("open", 1, "pass", 0.03),
                ("retried", 1, "fail", 0.03),
                ("retried", 2, "pass", 0.03),
                ("waiting", 1, "pass", 0.03),
            ]
            store.rebuild(store.rules())
    assert cli("drift", *data).code == 0
