"""What stops a server from starting or storing: a clear message, and recovery when the cause has gone."""

import itertools
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from benchmarks.serving import memory_mb
from otel_cpt.errors import StoreError
from otel_cpt.server import running
from otel_cpt.store import open_ledger, settling
from tests.operations.processes import Serve, calls_by_request, numbered, sql, until
from tests.server.clients import export, export_method, post, request
from tests.support import attempt, cli, rows, traces

linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit and /proc")


def failure(data, *arguments, settings=""):
    with Serve(data, settings, *arguments) as server:
        code = server.process.wait(120)
        assert "Traceback" not in server.log()
        return code, server.log()


def test_a_second_server_and_a_port_in_use(tmp_path):
    with running(tmp_path / "store", jobs=False) as first:
        code, message = failure(tmp_path / "store")
        assert (code, "another `otel-cpt serve` is running" in message) == (1, True)
        for flag, address in (("--grpc", first.grpc), ("--http", first.http)):
            code, message = failure(tmp_path / "other", flag, address)
            assert code == 2
            assert f"cannot listen on {address}" in message
            assert f"choose another with {flag}" in message
        assert post(first.http, numbered(0)).status == 200
        assert calls_by_request(tmp_path / "store") == {0: 40}
    with running(tmp_path / "other", grpc=first.grpc, http=first.http, jobs=False) as second:
        assert export(second.grpc, numbered(0)) == b""


def test_a_store_from_a_newer_version_is_left_alone(tmp_path):
    with open_ledger(tmp_path / "store", create=True) as ledger:
        ledger.write([("UPDATE settings SET value = '999' WHERE name = 'schema_version'", [])])
    before = (tmp_path / "store" / "ledger.duckdb").read_bytes()
    code, message = failure(tmp_path / "store")
    assert (code, "a newer version wrote it, so upgrade otel-cpt" in message) == (1, True)
    assert (tmp_path / "store" / "ledger.duckdb").read_bytes() == before


def test_a_typo_stops_the_start(tmp_path):
    code, message = failure(tmp_path / "store", settings="[server]\nretention_day = 30")
    assert (code, "unknown key server.retention_day; did you mean retention_days?" in message) == (2, True)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("name", ["ledger.duckdb", "inbox.sqlite"])
def test_a_damaged_store_is_named_and_not_replaced(tmp_path, name):
    with open_ledger(tmp_path, create=True):
        pass
    (tmp_path / name).write_bytes(b"damaged " * 4096)
    result = cli("report", "--data", tmp_path)
    assert (result.code, "the store" in result.err) == (1, True)
    assert (tmp_path / name).read_bytes() == b"damaged " * 4096


@linux
@pytest.mark.parametrize("room", [2**16, 3 * 2**20], ids=["the inbox fails", "the ledger fails"])
def test_a_full_disk(tmp_path, room):
    import resource

    data, numbers, acknowledged = tmp_path / "store", itertools.count(), set()

    def refused():
        reply = post(server.http, numbered(number := next(numbers), 200))
        acknowledged.update([number] * (reply.status == 200))
        # Reading keeps the inbox short, so that the ledger's own log is what outgrows the room.
        cli("sql", "SELECT 1", "--data", data)
        return reply.status != 200 and reply

    with Serve(data) as server:
        server.ready()
        assert not refused()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        reply = until(refused)
        assert (reply.status, reply.headers["Retry-After"], b"the store" in reply.body) == (503, "1", True)
        assert [request(server.http, "GET", path).status for path in ("/healthz", "/readyz")] == [200, 503]
        assert b"cpt_store_writable 0" in request(server.http, "GET", "/metrics").body
        with pytest.raises(grpc.RpcError) as raised:
            export(server.grpc, numbered(next(numbers), 200))
        assert raised.value.code() == grpc.StatusCode.UNAVAILABLE

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        until(lambda: request(server.http, "GET", "/readyz").status == 200)
        assert calls_by_request(data) == dict.fromkeys(acknowledged, 400)
        last = next(numbers)
        for number in set(range(last + 1)) - acknowledged:
            assert post(server.http, numbered(number, 200)).status == 200
        assert server.stop() == 0
    assert sql(data, "SELECT count(*), sum(model_calls) FROM attempts") == [(200 * last, 400 * last)]
    messages = [event["message"] for event in server.events()]
    assert any(message.startswith("refusing telemetry, as retryable") for message in messages)
    assert "the store can be written again" in messages


@linux
def test_ten_times_too_much_load(tmp_path):
    """Senders always offer ten times what the queue holds, and pause only briefly when refused."""
    data, numbers, acknowledged, refused = tmp_path / "store", itertools.count(), set(), []

    def over_http(body):
        status = post(server.http, body).status
        assert status in (200, 503)
        return status == 200

    def over_grpc(body):
        try:
            return export_method(channel)(body, timeout=120) == b""
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE
            return False

    def offer(number):
        body = numbered(number, 100, 10_000)
        (acknowledged.add if (over_http, over_grpc)[number % 2](body) else refused.append)(number)

    def wave(count):
        offers = [pool.submit(offer, next(numbers)) for _ in range(count)]
        while not all(each.done() for each in offers):
            assert [request(server.http, "GET", path).status for path in ("/healthz", "/readyz")] == [
                200,
                200,
            ]
        for each in offers:
            each.result()
        return memory_mb(server.process.pid)

    with Serve(data, "[server]\nqueue_mb = 4") as server, ThreadPoolExecutor(40) as pool:
        with grpc.insecure_channel(server.ready().grpc) as channel:
            wave(40)
            calls_by_request(data)
            first, later = wave(100), wave(300)
        assert len(refused) > len(acknowledged) > 0
        assert later < first + 150, "300 MB more were offered"
        assert calls_by_request(data) == dict.fromkeys(acknowledged, 200)
        assert sum(event.get("reason") == "busy" for event in server.events()) in (1, 2, 3)


def test_what_cannot_be_derived_shows_in_health_and_metrics(tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "assemble", None)
    with running(tmp_path / "store", jobs=False) as server:
        assert post(server.http, traces(attempt("t", "pass"))).status == 200
        until(lambda: b"could not be derived" in request(server.http, "GET", "/readyz").body)
        assert request(server.http, "GET", "/readyz").status == 200
        assert b'cpt_job_failing{job_name="derivation"} 1' in request(server.http, "GET", "/metrics").body
        monkeypatch.undo()
        assert cli("backup", tmp_path / "copy", "--data", tmp_path / "store").code == 0
    for store in ("store", "copy"):
        assert sql(tmp_path / store, "SELECT cost_usd FROM attempts") == [(0.03,)]


def test_closing_a_store_stops_its_readers(tmp_path):
    with ThreadPoolExecutor() as pool:
        with open_ledger(tmp_path, create=True) as ledger:
            endless = pool.submit(
                ledger.query, "SELECT count(*) FROM range(1000000000000000) WHERE range < 0"
            )
            repeated = pool.submit(lambda: [rows(ledger, "FROM attempts") for _ in itertools.count()])
            assert rows(ledger, "SELECT 1") == [(1,)]
        for reader in (endless, repeated):
            with pytest.raises(StoreError):
                reader.result(60)
    assert sql(tmp_path, "SELECT 1") == [(1,)]


def test_the_log_is_json_and_quotes_no_request(tmp_path):
    with Serve(tmp_path / "store") as server:
        host, port = server.ready().http.split(":")
        heads = [
            b"SECRET prompt\r\n\r\n",
            b"POST /v1/traces HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nSECRET\r\n",
        ]
        for head in heads:
            with socket.create_connection((host, int(port))) as sender:
                sender.sendall(head)
                assert b" 400 " in sender.recv(100)
        assert post(server.http, b'{"SECRET', headers={"Content-Type": "application/json"}).status == 400
        assert post(server.http, traces(attempt("SECRET" * 200))).status == 200
        assert server.stop() == 0
    ready, damaged, rejected, *_ = server.events()
    assert (ready["level"], ready["http"], ready["time"][-1]) == ("info", server.http, "Z")
    assert (damaged["level"], damaged["reason"], damaged["total"]) == ("warning", "damaged", 1)
    assert (rejected["signal"], "a label of over" in rejected["message"]) == ("traces", True)
    assert "SECRET" not in server.log()
