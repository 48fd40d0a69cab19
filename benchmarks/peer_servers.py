"""Other programs that take OTLP, each started on loopback with nothing that calls out."""

import http.client
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import ROOT

PATIENCE_S = 180
_PHOENIX_WITHOUT_GRPC = """
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

async def stay_closed(self): pass

GrpcServer.__aenter__ = stay_closed
main()
"""
"""Its gRPC port listens on every interface, whatever PHOENIX_HOST says. The spans go over HTTP."""


def installed(peer: str, program: str) -> Path | None:
    """Where install-peers.sh puts it."""
    path = Path(os.environ.get("OTEL_CPT_PEERS") or ROOT / ".cache" / "peers", peer, "bin", program)
    return path.absolute() if path.exists() else None


def installed_collector() -> str | None:
    return shutil.which("otelcol-cpt") or shutil.which("otelcol-cpt", path=ROOT / ".cache" / "bin")


def version_of(package: str, program: Path) -> str:
    found = program.parent.parent.glob(f"lib/*/site-packages/{package.replace('-', '_')}-*.dist-info")
    return next(found).stem.rpartition("-")[2]


@dataclass
class Peer:
    pid: int
    http: str
    file: Path
    query: str = ""
    """For the spans, priced calls and spend in its SQLite file."""
    headers: dict[str, str] = field(default_factory=dict)

    def totals(self) -> tuple[int, int, float]:
        with closing(sqlite3.connect(f"file:{self.file}?mode=ro", uri=True, timeout=PATIENCE_S)) as database:
            return database.execute(self.query).fetchone()


def wait_until(reached: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not reached():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s for {what}")
        time.sleep(0.1)


@contextmanager
def collector(program: str, folder: Path, encoding: str) -> Iterator[Peer]:
    """No processor, no compression and no fsync: the least that a Collector can do with a span."""
    address, file = _free_address(), folder / "spans"
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
        "exporters": {"file": {"path": str(file), "format": encoding, "flush_interval": "100ms"}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["file"]}},
        },
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    with _started([program, "--config", "config.yaml"], folder, address, {}) as pid:
        yield Peer(pid, address, file)


@contextmanager
def mlflow(program: Path, folder: Path) -> Iterator[Peer]:
    """One worker and no job runners, whose idling would count against it."""
    address, file = _free_address(), folder / "mlflow.db"
    host, port = address.split(":")
    command = [program, "server", "--host", host, "--port", port, "--workers", "1"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{file}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    query = "SELECT count(*), count(total_cost), total(total_cost) FROM spans"
    with _started(command, folder, address, settings) as pid:
        yield Peer(pid, address, file, query, {"x-mlflow-experiment-id": "0"})


@contextmanager
def phoenix(program: Path, folder: Path) -> Iterator[Peer]:
    address = _free_address()
    host, port = address.split(":")
    command = [program.with_name("python"), "-c", _PHOENIX_WITHOUT_GRPC, "serve"]
    settings = {
        "PHOENIX_HOST": host,
        "PHOENIX_PORT": port,
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
    }
    query = "SELECT (SELECT count(*) FROM spans), count(total_cost), total(total_cost) FROM span_costs"
    with _started(command, folder, address, settings) as pid:
        yield Peer(pid, address, folder / "phoenix.db", query)


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def _started(command: list, folder: Path, address: str, settings: dict[str, str]) -> Iterator[int]:
    """It inherits no settings, so it cannot reach a real tracking server or database."""
    environment = {"PATH": os.defpath, "HOME": str(folder), "DO_NOT_TRACK": "true", **settings}

    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} stopped:\n{(folder / 'log').read_text()[-2000:]}")
        with suppress(ConnectionError), closing(http.client.HTTPConnection(address)) as connection:
            connection.request("GET", "/health")
            return bool(connection.getresponse())
        return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            wait_until(answers, f"{command[0]} to start")
            yield process.pid
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
