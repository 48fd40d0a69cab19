"""Who may send, who may read, and what a query or another user of the machine can reach."""

import base64
import http.client
import json
import os
import shutil
import ssl
import subprocess
from contextlib import closing

import grpc
import pytest

from otel_cpt.config import Config
from otel_cpt.errors import UsageError
from otel_cpt.server import running
from otel_cpt.server.access import Address, require_tokens
from otel_cpt.server.settings import ServerSettings
from otel_cpt.store import open_ledger
from otel_cpt.store.remote import RemoteLedger
from tests.operations.processes import Serve, sql, until
from tests.server.clients import export, export_method, post, request
from tests.support import attempt, cli, rows, send, traces

BODY = traces(attempt("t", "pass"))
PAGES = ("/", "/metrics", "/api/report", "/no-such-page")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_the_defaults_are_loopback():
    assert (ServerSettings().grpc, ServerSettings().http) == ("127.0.0.1:4317", "127.0.0.1:4318")


@pytest.mark.parametrize("address", ["0.0.0.0:1", ":1", "[::]:1", "192.0.2.1:1", "localhost.example:1"])
def test_any_other_address_needs_its_tokens(address):
    local, other = Address.parse("[::1]:1"), Address.parse(address)
    require_tokens(ServerSettings(), local, Address.parse("localhost:1"))
    require_tokens(ServerSettings(send_token="s"), other, local)
    require_tokens(ServerSettings(send_token="s", read_token="r"), other, other)
    with pytest.raises(UsageError, match=r"set OTEL_CPT_SEND_TOKEN$"):
        require_tokens(ServerSettings(send_token=""), other, local)
    with pytest.raises(UsageError, match=r"set OTEL_CPT_READ_TOKEN$"):
        require_tokens(ServerSettings(send_token="s"), local, other)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    cert, key = (tmp_path_factory.mktemp("tls") / name for name in ("cert.pem", "key.pem"))
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    )
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *more], check=True, capture_output=True)
    return cert, key


def test_tls_and_separate_tokens_on_both_ports(tmp_path, certificate):
    cert, key = certificate
    tokens = {"OTEL_CPT_SEND_TOKEN": "s3nd\n", "OTEL_CPT_READ_TOKEN": "r3ad"}

    def status(method, path, headers=(), body=None):
        context = ssl.create_default_context(cafile=cert)
        with closing(http.client.HTTPSConnection(server.http, context=context)) as connection:
            connection.request(
                method, path, body, {"Content-Type": "application/x-protobuf", **dict(headers)}
            )
            return connection.getresponse().status

    def code(token):
        with grpc.secure_channel(server.grpc, grpc.ssl_channel_credentials(cert.read_bytes())) as channel:
            sent = [("authorization", f"Bearer {token}")] if token else []
            return export_method(channel).future(BODY, timeout=60, metadata=sent).code().name

    settings = f"[server]\ntls_cert = '{cert}'\ntls_key = '{key}'"
    with Serve(tmp_path / "store", settings, env=os.environ | tokens) as server:
        server.ready()
        for wrong in ({}, bearer("r3ad"), bearer("s3n"), bearer(""), {"Authorization": "Basic \xe9"}):
            assert status("POST", "/v1/traces", wrong, BODY) == 401
        assert [code(None), code("r3ad")] == ["UNAUTHENTICATED"] * 2
        with pytest.raises((OSError, http.client.HTTPException)):
            post(server.http, BODY, headers=bearer("s3nd"))
        with pytest.raises(grpc.RpcError):
            export(server.grpc, BODY, metadata=[("authorization", "Bearer s3nd")])
        assert sql(server.data, "FROM attempts") == []

        assert (status("POST", "/v1/traces", bearer("s3nd"), BODY), code("s3nd")) == (200, "OK")
        assert sql(server.data, "SELECT cost_usd FROM attempts") == [(0.03,)]
        browser = {"Authorization": "Basic " + base64.b64encode(b"anyone:r3ad").decode()}
        for page in PAGES:
            assert [status("GET", page, wrong) for wrong in ({}, bearer("s3nd"))] == [401, 401]
        for right in (bearer("r3ad"), browser, bearer("r3ad") | {"Host": "cpt.example"}):
            assert status("GET", "/metrics", right) == 200
        assert status("GET", "/metrics", browser | {"Origin": "https://site.example"}) == 403
        assert [status("GET", probe) for probe in ("/healthz", "/readyz")] == [200, 200]
        assert server.stop() == 0
    assert "s3nd" not in server.log()
    assert "r3ad" not in server.log()


def test_a_wrong_certificate_stops_the_start(tmp_path, certificate):
    for cert, key in ((certificate[0], certificate[0]), (tmp_path / "missing.pem", certificate[1])):
        with pytest.raises(UsageError, match="no TLS certificate and key"):
            running(tmp_path, Config(server={"tls_cert": cert, "tls_key": key}), jobs=False).__enter__()


def test_a_page_of_another_site_can_neither_read_nor_write(server):
    port = server.http.rpartition(":")[2]
    foreign = [
        *(
            {"Origin": origin}
            for origin in ("https://site.example", "null", "http://127.0.0.1:1", "http://[")
        ),
        *({"Host": f"{name}:{port}"} for name in ("site.example", "127.0.0.1.site.example", "0.0.0.0")),
        {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
    ]
    for headers in foreign:
        replies = [
            post(server.http, BODY, headers=headers),
            request(server.http, "OPTIONS", "/v1/traces", None, headers),
        ]
        replies += [request(server.http, "GET", page, None, headers) for page in PAGES]
        assert {reply.status for reply in replies} == {403}, headers
        assert not any("Access-Control-Allow-Origin" in reply.headers for reply in replies)
    # A form or a beacon needs no permission to be sent, but cannot name OTLP's content types.
    assert post(server.http, BODY, headers={"Content-Type": "text/plain"}).status == 415
    control = json.loads((server.store.directory / "control.json").read_text())["port"]
    assert request(f"127.0.0.1:{control}", "POST", "/rules").status == 401
    assert rows(server.store, "FROM attempts") == []
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert post(server.http, BODY, headers=own).status == 200


@pytest.fixture(scope="module")
def bounded(tmp_path_factory):
    data = tmp_path_factory.mktemp("bounded") / "store"
    with Serve(data, "[server]\nquery_timeout_s = 2\nquery_result_mb = 8\nmemory_mb = 128") as server:
        assert post(server.ready().http, BODY).status == 200
        yield server
        assert sql(data, "SELECT cost_usd FROM attempts") == [(0.03,)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM attempt_rows", "read-only"),
        ("SELECT 1; DROP TABLE parts", "read-only"),
        ("EXPLAIN ANALYZE DELETE FROM parts", "read-only"),
        ("COPY attempts TO '{}/out.csv'", "read-only"),
        ("SET memory_limit = '10GB'", "read-only"),
        ("LOAD httpfs", "read-only"),
        ("FROM '{}/control.json'", "disabled"),
        ("FROM read_blob('{}/ledger.duckdb')", "read_blob() is not allowed"),
        ("""SELECT (FROM system.main."GLOB" /**/ ('{}/scratch/*'))""", "is not allowed"),
        ("DESCRIBE FROM query('FROM force_checkpoint()')", "query() is not allowed"),
        ("SELECT count(*) FROM range(1000000000000000) WHERE range < 0", "stopped after 2 s"),
        ("FROM range(1000000000000000) WHERE range < 3000000 AND range % 100 = 0", "stopped after 2 s"),
        ("SELECT repeat('x', 1000) FROM range(1000000000000000)", "over 8 MiB"),
        ("SELECT list(repeat('x', 1000) || range) FROM range(1000000000)", "Out of Memory"),
        ("SELECT len(range(5000))", "up to 1000"),
        ("SELECT REPEAT('x', 2 + range) FROM range(1)", "up to 1000"),
        ("SELECT if(range < 5000000, true, error('too late')) FROM range(6000000)", "too late"),
    ],
)
def test_a_query_from_another_process_is_read_only_and_bounded(bounded, query, message):
    result = cli("sql", query.format(bounded.data), "--data", bounded.data)
    assert (result.code != 0, result.out) == (True, "")
    assert message in result.err


def test_results_cross_whole(bounded):
    queries = [
        "FROM range(200000)",
        "FROM attempts WHERE false",
        "SELECT 'a'::ENUM('a', 'b') AS e, range(1, 2) AS l",
    ]
    many, none, typed = RemoteLedger.find(bounded.data).queries([(query, None) for query in queries])
    assert many[0].to_pylist() == list(range(200000))
    assert (len(none), "cost_usd" in none.column_names) == (0, True)
    assert typed.to_pylist() == [{"e": "a", "l": [1]}]


def open_to_others(folder):
    return [path.name for path in folder.iterdir() if path.stat().st_mode & 0o077]


def test_the_files_are_private_whatever_the_umask(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store").chmod(0o777)
    with Serve(tmp_path / "store", umask=0) as server:
        assert post(server.ready().http, BODY).status == 200
        assert sql(server.data, "SELECT count(*) FROM attempts") == [(1,)]
        until((server.data / "dashboard.duckdb").exists)
        assert {"ledger.duckdb.wal", "inbox.sqlite-wal", "scratch"} <= {
            path.name for path in server.data.iterdir()
        }
        assert (open_to_others(server.data), server.data.stat().st_mode & 0o777) == ([], 0o700)


def test_a_folder_with_other_files_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch(0o644)
    tmp_path.chmod(0o755)
    with open_ledger(tmp_path, create=True) as ledger:
        send(ledger, traces=BODY)
        assert (open_to_others(tmp_path), tmp_path.stat().st_mode & 0o777) == (["notes.txt"], 0o755)
