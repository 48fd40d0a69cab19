import subprocess
import sys

import pytest

from otel_cpt.server import running
from otel_cpt.store import open_ledger
from tests.sdk.agents import script
from tests.support import cli

SUITE = """
import unittest
import pytest

def test_passes(): chat()
def test_fails(): chat(); assert False
def test_no_model(): pass
@pytest.mark.cpt
def test_marked_no_model(): pass
@pytest.mark.cpt
@pytest.mark.skip
def test_skipped(): chat()
@pytest.mark.cpt
def test_skips_late(): chat(); pytest.skip()
@pytest.mark.xfail
def test_xfails(): chat(); assert False
@pytest.mark.xfail(strict=True)
def test_xpasses(): chat()

@pytest.fixture
def broken(): chat(); raise OSError
def test_fixture_fails(broken): pass
@pytest.fixture
def untidy(): chat(); yield; raise OSError
def test_teardown_fails(untidy): pass

def test_judged():
    chat()
    with otel_cpt.judge(): chat()

def test_subtests(subtests):
    for passed in (False, True):
        with subtests.test(): chat(); assert passed

@pytest.mark.parametrize("prompt", ["short", "Where is my money?"])
def test_prompt(prompt): chat()

@pytest.mark.cpt(type="chat", config="outer")
class TestMarks:
    @pytest.mark.cpt("named", config="inner")
    def test_absorbs(self):
        with otel_cpt.task("absorbed", type="other") as t: chat(); t.verify(False)

class TestUnit(unittest.TestCase):
    def test_fails(self): chat(); self.fail()

def test_own_tasks():
    with otel_cpt.task("own-graded") as t: chat(); t.verify(False)
    with pytest.raises(OSError), otel_cpt.task("own-retried"): chat(); raise OSError
    with otel_cpt.task("own-retried") as t: chat(); t.claim(False)

@pytest.fixture(scope="module")
def anyio_backend(): return "asyncio"
@pytest.fixture(scope="module")
async def client(): yield
@pytest.mark.anyio
@pytest.mark.parametrize("calls", [1, 2])
async def test_async(client, calls):
    for _ in range(calls): chat()
"""

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "otel_cpt"]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def attempts(store, columns):
    with open_ledger(store) as ledger:
        rows = ledger.query(f"SELECT {columns} FROM attempts ORDER BY task_id, attempt")
    return [tuple(row.values()) for row in rows.to_pylist()]


def test_each_kind_of_test_in_the_ledger(tmp_path):
    script(tmp_path, SUITE, "test_a.py")
    result = cli("run", "--data", "store", "--config", "v1", "--format", "json", "--", *PYTEST, "-p", "anyio")
    assert result.code == 1
    name = r"regexp_replace(replace(task_id, 'test_a.py::', ''), '[0-9a-f]{12}', 'digest')"
    assert attempts("store", f"{name}, outcome, cost_usd::DOUBLE") == [
        ("named", "pass", 0.03),
        ("own-graded", "fail", 0.03),
        ("own-retried", "fail", 0.03),
        ("own-retried", "pass", 0.03),
        ("TestUnit::test_fails", "fail", 0.03),
        ("test_async[1]", "pass", 0.03),
        ("test_async[2]", "pass", 0.06),
        ("test_fails", "fail", 0.03),
        ("test_fixture_fails", "fail", 0.03),
        ("test_judged", "pass", 0.03),
        ("test_marked_no_model", "pass", None),
        ("test_passes", "pass", 0.03),
        ("test_prompt[digest]", "pass", 0.03),
        ("test_prompt[short]", "pass", 0.03),
        ("test_subtests", "fail", 0.06),
        ("test_teardown_fails", "pass", 0.03),
        ("test_xfails", "fail", 0.03),
        ("test_xpasses", "pass", 0.03),
    ]
    report = result.json()
    assert [(group["task_type"], group["config"]) for group in report["groups"]] == [
        ("chat", "inner"),
        ("default", "v1"),
    ]
    assert (report["totals"]["spend"]["judge"], report["totals"]["spend"]["unattributed"]) == (0.03, 0.03)


def test_xdist_workers_export_to_a_server_as_one_run(tmp_path, monkeypatch):
    script(tmp_path, "def test_a(): chat()\ndef test_b(): chat()", "test_a.py")
    with running(tmp_path / "store", jobs=False) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{server.http}")
        subprocess.run([*PYTEST, "-p", "xdist", "-n", "2", "--cpt-config", "v2"], check=True)
    first, second = attempts("store", "config, outcome, run_id")
    assert first == second and first[:2] == ("v2", "pass") and first[2]


def test_it_is_inert_until_asked_for(tmp_path):
    test = "import pytest, sys\n@pytest.mark.cpt\ndef test_a(): assert 'opentelemetry' not in sys.modules"
    (tmp_path / "test_a.py").write_text(test)
    assert subprocess.run([*PYTEST, "--strict-markers"]).returncode == 0


def test_a_bad_marker_stops_the_run_before_any_test(tmp_path):
    (tmp_path / "test_a.py").write_text("import pytest\n@pytest.mark.cpt(typ='x')\ndef test_a(): pass")
    done = subprocess.run([*PYTEST, "--cpt"], capture_output=True, text=True)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "test_a.py::test_a: @pytest.mark.cpt: 'typ' is not an argument here; use type" in done.stderr
