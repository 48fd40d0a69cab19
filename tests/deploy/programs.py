"""Real programs on loopback: the Collector, `otel-cpt serve`, and a backend that records what it gets."""

import contextlib
import gzip
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import ROOT, attempt, cli, traces

OTEL_CPT = [sys.executable, "-m", "otel_cpt"]
SEND_TOKEN = "send-0123456789abcdef0123456789"
READ_TOKEN = "read-0123456789abcdef0123456789"
TOKENS = {"OTEL_CPT_SEND_TOKEN": SEND_TOKEN, "OTEL_CPT_READ_TOKEN": READ_TOKEN}


def program(name, setup="deploy"):
    return shutil.which(name) or pytest.skip(f"{name} is absent; .ci/setup.d/{setup}.sh provides it")


def run(*command, env=()):
    return subprocess.run(
        command, env={**os.environ, **dict(env)}, cwd=ROOT, capture_output=True, text=True, timeout=120
    )


def output(*command, env=()):
    result = run(*command, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{bound.getsockname()[1]}" for bound in sockets]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


class Process:
    """A program that runs for the length of a `with` block, entered once it has printed `ready`."""

    def __init__(self, command, env, ready):
        self.command, self.env, self.ready = command, env, ready

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.file = stack.enter_context(tempfile.TemporaryFile("a"))
            self.child = subprocess.Popen(
                self.command, env=os.environ | self.env, cwd=ROOT, stdout=self.file, stderr=self.file
            )
            stack.callback(self.kill)
            self.wait_for(self.ready)
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        print(self.log())
        self.cleanup.close()

    def log(self):
        return os.pread(self.file.fileno(), 1 << 20, 0).decode(errors="replace")

    def wait_for(self, text):
        wait_until(lambda: text in self.log() or self.child.poll() is not None)
        assert text in self.log(), self.log()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def stop(self):
        self.child.terminate()
        assert self.child.wait(120) == 0


def serve(arguments, env):
    return Process([*OTEL_CPT, *map(str, arguments)], env, "otel-cpt is ready")


def collector_command(config, *settings):
    # Its own metrics would listen on a fixed port.
    overrides = [f"--set={setting}" for setting in ("service.telemetry.metrics.level=none", *settings)]
    return [program("otelcol-cpt", "collector"), f"--config={config}", *overrides]


def collector(config, env, *settings):
    return Process(collector_command(config, *settings), env, "Everything is ready")


def quick_retries(exporter):
    return [f"exporters::{exporter}::retry_on_failure::{name}_interval=200ms" for name in ("initial", "max")]


@contextlib.contextmanager
def backend():
    """Yields an OTLP/HTTP endpoint, and the bodies sent to it by signal."""
    bodies = defaultdict(list)

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            bodies[self.path.removeprefix("/v1/")].append(gzip.decompress(body))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


def spans_in(bodies):
    resources = [r for body in bodies for r in ExportTraceServiceRequest.FromString(body).resource_spans]
    return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


def status(url, body=None, *, token=None, ca=None, headers=()):
    """The HTTP status of a GET, or of a POST of `body`."""
    sent = {"Content-Type": "application/x-protobuf"} if body else {}
    sent |= {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(url, body, sent | dict(headers))
    try:
        with urllib.request.urlopen(
            request, timeout=60, context=ca and ssl.create_default_context(cafile=ca)
        ):
            return 200
    except urllib.error.HTTPError as refusal:
        refusal.close()
        return refusal.code


def tasks(ids, attributes=()):
    """A request with a $0.06 attempt at each task. The even ones pass."""
    spans = []
    for n in ids:
        for span in attempt(f"t{n}", "fail" if n % 2 else "pass", attributes, calls=2):
            span.trace_id = random.Random(n).randbytes(16)  # Samplers need ids that look random.
            spans.append(span)
    return traces(spans)


def wait_for_tasks(data, count):
    """Waits until the ledger holds exactly `tasks(range(count))`."""
    query = "SELECT count(*) FROM attempts"
    wait_until(lambda: cli("sql", query, "--data", data, "--format", "csv").out.split()[-1] == str(count))
    report = cli("report", "--data", data, "--format", "json").json()
    (group,) = report["groups"]
    assert (group["attempts"], group["passed"]) == (count, count // 2)
    assert report["totals"]["model_calls"] == 2 * count
    assert report["totals"]["spend"]["total"] == pytest.approx(0.06 * count, abs=1e-9)
    assert group["cpt"] == pytest.approx(0.12, abs=1e-9)
