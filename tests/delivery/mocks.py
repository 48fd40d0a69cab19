"""A loopback receiver that records what it is sent, and an alert to send it."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa

from otel_cpt.alerting.alert import Alert, State

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)


def firing(now=NOW, **changes):
    alert = Alert(
        id="a1",
        kind="cpt",
        state=State.FIRING,
        started_at=now - timedelta(hours=9),
        updated_at=now,
        fired_at=now,
        task_type="support",
        config="v2",
        summary="CPT rose 25%.",
        cause="Cache hits fell.",
        extra_usd_per_day=41.5,
        largest_part="cache_hits",
        example_traces=("ab" * 16,),
    )
    return replace(alert, **changes)


def resolved(alert):
    return replace(alert, state=State.RESOLVED, resolved_at=alert.updated_at, resolution="recovered")


def record(ledger, *alerts):
    """Make these the store's only alerts."""
    rows = pa.Table.from_pylist([alert.to_row() for alert in alerts])
    ledger.write([("DELETE FROM alerts", []), ("INSERT INTO alerts BY NAME FROM given", [])], {"given": rows})


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    status: int

    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Set `reply` to a function from a request's body to (status, headers, body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer(200)

    def answer(self, status, headers=None, body=b"ok"):
        self.reply = lambda _: (status, headers or {}, body)

    def accepted(self):
        return [request.json() for request in self.requests if request.status < 300]

    def handle_error(self, request, client_address):
        """A sender that timed out has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status, headers, reply = self.server.reply(body)
        received = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, received, body, status))
        self._send(status, headers, reply)

    def do_GET(self):
        self._send(200, {}, b"<html>a page</html>")

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "content-length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def closed_port():
    """The address of a port that we hold and nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
