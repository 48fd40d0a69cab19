import shutil

import pytest

from otel_cpt.config import Config
from otel_cpt.server import running
from otel_cpt.server.settings import ServerSettings
from tests.web.traffic import populate


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A server whose ledger no test may change."""
    # This starts before the environment is cleaned, so it must not take its tokens from there.
    config = Config().model_copy(update={"server": ServerSettings.model_construct()})
    with running(tmp_path_factory.mktemp("web") / "store", config, jobs=False) as server:
        populate(server.store)
        yield server


@pytest.fixture
def empty(tmp_path):
    with running(tmp_path / "store", jobs=False) as server:
        yield server


# Playwright keeps an event loop running in this thread, which must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed; .ci/setup.d/chromium.sh installs Debian's")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
