"""The package as users get it: built from a git checkout, and run from somewhere else."""

import json
import os
import subprocess
import sys
import sysconfig

from tests.support import DATA, ROOT


def test_a_wheel_built_from_the_sources_runs_outside_the_checkout(tmp_path):
    target = tmp_path / "installed"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", target, ROOT], check=True)
    packaged = {path.relative_to(target) for path in (target / "otel_cpt").rglob("*.*")}
    sources = {path.relative_to(ROOT) for path in (ROOT / "otel_cpt").rglob("*.*") if path.suffix != ".pyc"}
    assert sources <= packaged

    # -S skips the .pth file of an editable install, which would lead back to the checkout.
    libraries = {"PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}
    command = [sys.executable, "-S", target / "bin" / "otel-cpt", "report", "--format", "json"]
    files = sorted((DATA / "cases" / "retries-and-p90").glob("[0-9]*"))
    printed = subprocess.check_output([*command, *files], cwd=tmp_path, env=os.environ | libraries)
    assert json.loads(printed)["groups"][0]["cpt"] == 0.075
