"""The demo's moving parts: a real server, the agent in a process of its own, and the webhook."""

import os
import queue
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.config import Config
from otel_cpt.demo.webhook import Inbox, listening
from otel_cpt.errors import Error
from otel_cpt.runner.variables import loopback_unproxied
from otel_cpt.server import Server, running
from otel_cpt.server.settings import ServerSettings

_PATIENCE_S = 120


@contextmanager
def serving(data: Path, port: int) -> Iterator[tuple[Server, Inbox]]:
    """A server that has received the agent's history.

    It reads no settings, and leaves 4317 and 4318 alone, where real telemetry could arrive.
    """
    os.environ.update(loopback_unproxied(os.environ))
    with listening() as inbox:
        hook = Hook.model_validate({"name": "demo-inbox", "url": inbox.url, "secret": inbox.secret})
        config = Config(alerts=AlertSettings.model_validate({"interval_s": 1}), hooks=(hook,))
        config = config.model_copy(update={"server": ServerSettings.model_construct()})
        # The jobs wait, or they would take a history that is half sent for an agent that has gone silent.
        with running(data, config, http=f"127.0.0.1:{port}", jobs=False) as receiver:
            _run_agent(receiver)
        with running(data, config, http=receiver.http) as server:
            yield server, inbox


def _run_agent(server: Server) -> None:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    agent = subprocess.run(
        [sys.executable, "-m", "otel_cpt.demo.agent"],
        env={**variables, "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{server.http}"},
        # `-m` imports from the working directory, and the user's may hold a random.py.
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if agent.returncode or not server.health.accepted["traces"]:
        raise Error(f"the simulated agent could not send its traces:\n{agent.stderr}")


def wait_for_alert(inbox: Inbox) -> dict[str, Any]:
    """The first message that says CPT has risen, as the webhook received it."""
    deadline = time.monotonic() + _PATIENCE_S
    with suppress(queue.Empty):
        while True:
            message = inbox.messages.get(timeout=max(0, deadline - time.monotonic()))
            if message["type"] == "alert.firing" and message["data"]["kind"] == "cpt":
                return message
    raise Error(f"no alert reached the demo's webhook in {_PATIENCE_S} s")
