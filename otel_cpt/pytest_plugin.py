"""The pytest entry point. Until it is asked for, it only declares its options and its marker."""

import os

import pytest

from otel_cpt.sdk import environment


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("otel-cpt", "cost per solved task")
    group.addoption(
        "--cpt", action="store_true", help="make each test that is marked or calls a model a task"
    )
    group.addoption("--no-cpt", action="store_true", help="do not, even under `otel-cpt run`")
    group.addoption("--cpt-config", metavar="NAME", help="the config label; implies --cpt")
    group.addoption("--cpt-run", metavar="ID", help="the run id (default: a new one); implies --cpt")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cpt(id=None, **labels): this test is a task for otel-cpt")
    options = config.option
    asked = options.cpt or options.cpt_config or options.cpt_run or os.environ.get(environment.PYTEST) == "1"
    if asked and not options.no_cpt:
        from otel_cpt.sdk.pytest_tasks import Recorder

        config.pluginmanager.register(Recorder(config), "otel-cpt-recorder")
