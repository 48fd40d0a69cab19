"""The examples in the docs run as written."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.statistics.samples import rows, write_table
from tests.support import ROOT, cli


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_python_example(capsys):
    write_table(Path("runs.csv"), rows("v1", 32, 40, 1.0) + rows("v2", 32, 40, 0.5))
    exec(example("python-api.md", "python"), {})
    printed = capsys.readouterr().out
    assert "risk_adjusted_cpt: [[null,1.625]]" in printed
    assert "default -0.5 (-0.5, -0.5)" in printed


def test_the_workflows_gate_command():
    steps = yaml.safe_load(example("gate.md", "yaml"))["jobs"]["gate"]["steps"]
    command = next(step["run"] for step in steps if step.get("name") == "Gate")
    cli("gate", write_table(Path("main.csv"), rows("main", 32, 40)), "--save-baseline", "cost-baseline.json")
    cli("import", write_table(Path("pr.csv"), rows("pr", 32, 40, 1.3)), "--data", "evals")
    result = cli(*shlex.split(command.partition(">")[0])[1:])
    assert (result.code, result.out.splitlines()[0]) == (1, "### Cost gate: fail")
    assert "<failure" in Path("gate.xml").read_text()
