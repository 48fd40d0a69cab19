import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from otel_cpt.demo.webhook import listening
from otel_cpt.store import open_ledger
from tests.support import cli


def test_it_alerts_reports_serves_and_leaves_the_users_things_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.setenv("OTEL_CPT_DATA", str(tmp_path / "real"))
    monkeypatch.setenv("OTEL_CPT_SETTINGS", str(tmp_path / "absent.toml"))
    monkeypatch.setenv("OTEL_CPT_SEND_TOKEN", "for-the-real-server")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    demo = subprocess.Popen(
        [sys.executable, "-m", "otel_cpt", "demo", "--serve"], stdout=subprocess.PIPE, text=True
    )
    try:
        out = ""
        while (line := demo.stdout.readline()) and "Ctrl-C" not in line:
            out += line
        assert out.startswith("SIMULATED DATA") and "Cost per solved task rose: support / careful" in out
        assert "Cache hits fell" in out

        page = re.search(r"Web page: (\S+)", out)[1]
        assert not page.endswith(":4318/")
        assert urllib.request.urlopen(f"{page}healthz").status == 200
        store = re.search(r"--data (\S+)", out)[1]
        groups = cli("report", "--data", store, "--format", "json").json()["groups"]
        assert [(group["config"], group["tasks"], group["uncosted"]) for group in groups] == [
            ("careful", 1000, 0),
            ("quick", 1000, 0),
        ]
        assert all(group["attempts"] > group["tasks"] and group["judge_cost"] > 0 for group in groups)
        with open_ledger(Path(store)) as ledger:
            assert ledger.query("SELECT DISTINCT config FROM alerts").to_pylist() == [{"config": "careful"}]
    finally:
        demo.terminate()
        demo.communicate()
    assert demo.returncode == 0
    assert not Path(store).exists()
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]


def test_it_refuses_a_folder_that_is_in_use(tmp_path):
    (tmp_path / "ledger.duckdb").write_text("real")
    result = cli("demo", "--data", tmp_path)
    assert result.code == 2 and "not an empty folder" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["ledger.duckdb"]


def test_its_webhook_takes_only_signed_messages():
    with listening() as inbox, pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(inbox.url, b"{}")
    assert inbox.messages.empty()
