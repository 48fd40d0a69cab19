"""Starting a server, sending it traffic, and reading what that cost it. Linux only: it reads /proc."""

import http.client
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc

from benchmarks.traffic import Traffic
from otel_cpt.store import open_ledger
from tests.server.clients import export_method

Send = Callable[[bytes], bool]
"""False when the server asks for a retry."""


def cpu_seconds(pid: int) -> float:
    """Of a process and all beneath it, user and system."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    children = " ".join(_text_or_nothing(file) for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return own + sum(cpu_seconds(int(child)) for child in children.split())


def _text_or_nothing(file: Path) -> str:
    try:
        return file.read_text()
    except (FileNotFoundError, ProcessLookupError):  # Its thread has ended.
        return ""


def memory_mb(pid: int, field: str = "VmHWM") -> float:
    """The peak by default; VmRSS is the present."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@dataclass
class Served:
    pid: int
    grpc: str
    http: str
    data: Path
    ready_s: float

    def totals(self) -> tuple:
        """Spend and attempts, once all that was acknowledged can be queried."""
        query = "SELECT coalesce(sum(cost_usd), 0), (SELECT count(*) FROM attempts) FROM lines WHERE counted"
        with open_ledger(self.data) as ledger:
            return tuple(column[0].as_py() for column in ledger.query(query).columns)


@contextmanager
def serve(data: Path) -> Iterator[Served]:
    """With the default settings, so that alerts and the snapshot run too."""
    command = [
        sys.executable,
        "-m",
        "otel_cpt",
        "serve",
        "--data",
        data,
        "--grpc",
        "127.0.0.1:0",
        "--http",
        "127.0.0.1:0",
    ]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            addresses = re.findall(r"=(\S+)", process.stdout.readline())
            yield Served(process.pid, *addresses, data, time.perf_counter() - started)
        finally:
            process.terminate()


@contextmanager
def over_http(address: str, traffic: Traffic, headers: Iterable[tuple[str, str]] = ()) -> Iterator[Send]:
    sent = {"Content-Type": "application/json" if traffic.json else "application/x-protobuf", **dict(headers)}

    def send(body: bytes) -> bool:
        connection.request("POST", f"/v1/{traffic.signal}", body, sent)
        response = connection.getresponse()
        reply = response.read()
        if response.status not in (200, 429, 503):
            raise RuntimeError(f"HTTP {response.status}: {reply[:200]}")
        return response.status == 200

    with closing(http.client.HTTPConnection(address)) as connection:
        yield send


@contextmanager
def over_grpc(address: str, traffic: Traffic) -> Iterator[Send]:
    def send(body: bytes) -> bool:
        try:
            export(body)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            return False
        return True

    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        export = export_method(channel, traffic.signal)
        yield send


def send_all(connect: Callable, bodies: Iterable[bytes], clients: int) -> None:
    """Each client sends its next request when the last is answered."""
    queue, lock = iter(bodies), threading.Lock()

    def take() -> bytes | None:
        with lock:
            return next(queue, None)

    def client(_: int) -> None:
        with connect() as send:
            for body in iter(take, None):
                while not send(body):
                    time.sleep(0.1)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
