"""Whatever was acknowledged is counted exactly once, however the process ends."""

import contextlib
import http.client
import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import grpc
import pytest

from otel_cpt.errors import StoreError
from otel_cpt.store.remote import RemoteLedger
from tests.operations.processes import Serve, calls_by_request, numbered, sql, until
from tests.server.clients import export, post

KILLS = int(os.environ.get("CPT_TEST_KILLS") or (100 if os.environ.get("CI") else 4))
# The snapshot is being written nearly all the time.
BUSY = "[publish]\nsnapshot_interval_s = 0.05\ncpu_share = 1"


class Load:
    """Senders on both ports, and a reader that keeps derivation going. Each stops at its first failure."""

    def __init__(self):
        self.numbers, self.acknowledged = itertools.count(), set()

    @contextlib.contextmanager
    def on(self, server):
        with ThreadPoolExecutor() as pool:
            work = [
                pool.submit(self._send, lambda body: post(server.http, body).status == 200),
                pool.submit(self._send, lambda body: export(server.grpc, body) == b""),
                pool.submit(self._read, RemoteLedger.find(server.data)),
            ]
            try:
                yield
            finally:
                server.process.kill()
        for each in work:
            each.result()

    def _send(self, send):
        with contextlib.suppress(OSError, http.client.HTTPException, grpc.RpcError):
            while send(numbered(number := next(self.numbers))):
                self.acknowledged.add(number)
                time.sleep(0.01)

    def _read(self, ledger):
        with contextlib.suppress(StoreError):
            while True:
                ledger.generation()
                time.sleep(0.02)

    def wait_for_more(self):
        before = len(self.acknowledged)
        until(lambda: len(self.acknowledged) > before + 1)

    def assert_counted_once(self, data):
        counted = calls_by_request(data)
        assert self.acknowledged <= set(counted)
        assert set(counted.values()) == {40}


def test_sigkill_at_random_moments(tmp_path):
    data, load, chance = tmp_path / "store", Load(), random.Random(7)
    for kill in range(KILLS):
        with Serve(data, BUSY) as server, load.on(server.ready()):
            # Every fifth lands while it is still deriving what the last one left.
            if kill % 5 != 3:
                load.wait_for_more()
            time.sleep(chance.uniform(0, 0.1 if kill % 5 == 3 else 1))
        assert '"error"' not in server.log()
        if (data / "dashboard.duckdb").exists():
            with duckdb.connect(data / "dashboard.duckdb", read_only=True) as snapshot:
                assert snapshot.sql("SELECT count(*) FROM snapshot").fetchall() == [(1,)]

    with Serve(data) as server:
        server.ready()
        load.assert_counted_once(data)
        # An exporter sends again whatever it has no answer to.
        last = next(load.numbers)
        for number in set(range(last + 1)) - load.acknowledged:
            assert post(server.http, numbered(number)).status == 200
        assert sql(
            data, "SELECT count(*), sum(cost_usd), count(*) FILTER (outcome = 'pass') FROM attempts"
        ) == [(20 * last, pytest.approx(1.2 * last, abs=1e-9), 20 * last)]
        assert sql(data, "SELECT count(*) FROM calls") == [(40 * (last + 1),)]


def test_sigterm_answers_the_requests_under_way(tmp_path):
    data, load, body = tmp_path / "store", Load(), numbered(10**6)
    with Serve(data, BUSY) as server, load.on(server.ready()):
        slow = http.client.HTTPConnection(server.http)
        slow.request(
            "POST",
            "/v1/traces",
            body[:100],
            {"Content-Type": "application/x-protobuf", "Content-Length": len(body)},
        )
        load.wait_for_more()
        server.process.terminate()
        until(lambda: "stopping" in server.log())
        time.sleep(0.5)
        slow.send(body[100:])
        assert slow.getresponse().status == 200
        slow.close()
        load.acknowledged.add(10**6)
        assert server.process.wait(120) == 0
    assert [event["message"] for event in server.events()] == ["ready", "stopping", "stopped"]
    assert not (data / "control.json").exists()
    load.assert_counted_once(data)
