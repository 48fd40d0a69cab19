"""The pipelines in collector_config/, run by a real Collector against a real otel-cpt."""

import contextlib
from pathlib import Path

import grpc
import pytest

from tests.deploy.programs import (
    SEND_TOKEN,
    TOKENS,
    backend,
    collector,
    collector_command,
    free_addresses,
    quick_retries,
    run,
    serve,
    spans_in,
    status,
    tasks,
    wait_for_tasks,
    wait_until,
)
from tests.support import DATA, cli

GATEWAY = "collector_config/gateway.yaml"
GATEWAY_TOKEN = "gateway-token"
PROMPT = "the user's own words"
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@contextlib.contextmanager
def beside_a_backend(name, cpt, *settings, **env):
    """Yields the Collector, with its `grpc` and `http` addresses and the bodies that its backend `got`."""
    grpc_address, http = free_addresses(2)
    env |= {"COLLECTOR_GRPC": grpc_address, "COLLECTOR_HTTP": http, "CPT_ENDPOINT": f"http://{cpt}"}
    with (
        backend() as (url, got),
        collector(f"collector_config/{name}.yaml", env | {"BACKEND_ENDPOINT": url}, *settings) as running,
    ):
        running.grpc, running.http, running.got = grpc_address, f"http://{http}", got
        yield running


@pytest.mark.parametrize("name", ["beside-backend", "tail-sampling"])
def test_every_signal_reaches_the_ledger_and_the_backend(name, server, data):
    # Calls from spans, calls from logs, and token metrics.
    files = [
        file
        for case in ("otel-genai-anthropic", "claude-code")
        for file in DATA.glob(f"captures/{case}/*.pb")
    ]
    with beside_a_backend(name, server.http, SAMPLE_PERCENT="100", DECISION_WAIT="1s") as running:
        for file in files:
            assert status(f"{running.http}/v1/{file.name.split('.')[1]}", file.read_bytes()) == 200
        wait_until(lambda: len(running.got) == 3)
        running.stop()
    through, direct = (
        cli("report", *source, "--format", "json").json() for source in (("--data", data), files)
    )
    assert through["totals"]["spend"]["total"] > 0
    assert (through["totals"], through["groups"]) == (direct["totals"], direct["groups"])
    assert server.store.query("FROM metered").num_rows > 0


def test_the_backend_gets_a_sample_with_content_and_otel_cpt_every_call(server, data):
    with beside_a_backend("tail-sampling", server.http, DECISION_WAIT="1s") as running:
        assert status(f"{running.http}/v1/traces", tasks(range(200), {"input.value": PROMPT})) == 200
        wait_for_tasks(data, 200)
        wait_until(lambda: running.got)
        running.stop()
    roots = [span.SerializeToString() for span in spans_in(running.got["traces"]) if not span.parent_span_id]
    assert sum(b"fail" in root for root in roots) == 100
    assert 0 < sum(b"pass" in root for root in roots) < 30
    assert all(PROMPT.encode() in root for root in roots)


def test_a_batch_of_long_prompts_is_not_refused(server, data):
    body = tasks(range(22), {"input.value": "x" * 1_000_000})
    with (
        beside_a_backend("beside-backend", server.http) as running,
        grpc.insecure_channel(running.grpc) as channel,
    ):
        channel.unary_unary(EXPORT)(body)
        assert status(f"{running.http}/v1/traces", body) == 200
        wait_for_tasks(data, 22)


def test_totals_are_exact_after_otel_cpt_was_down(data):
    (address,) = free_addresses(1)
    arguments = ["serve", "--data", data, "--grpc", "127.0.0.1:0", "--http", address]
    with beside_a_backend("beside-backend", address, *quick_retries("otlp_http/cpt"), **TOKENS) as running:

        def send(ids):
            for task in ids:
                assert status(f"{running.http}/v1/traces", tasks([task])) == 200

        with serve(arguments, TOKENS):
            send(range(10))
            wait_for_tasks(data, 10)
            send(range(10, 30))
        # Leaving the block killed otel-cpt.
        send(range(30, 80))
        wait_until(lambda: running.log().count("Will retry") >= 4)
        wait_until(lambda: len(spans_in(running.got["traces"])) == 80 * 3)
        with serve(arguments, TOKENS):
            send(range(80, 100))
            wait_for_tasks(data, 100)


@pytest.fixture
def gateway_env(tmp_path, certificate):
    grpc_address, http, cpt = free_addresses(3)
    cert, key = certificate
    return TOKENS | {
        "COLLECTOR_GRPC": grpc_address,
        "COLLECTOR_HTTP": http,
        "CPT_ENDPOINT": cpt,
        "CPT_CA": cert,
        "GATEWAY_CERT": cert,
        "GATEWAY_KEY": key,
        "GATEWAY_TOKEN": GATEWAY_TOKEN,
        "QUEUE_DIR": str(tmp_path / "queue"),
    }


def test_the_gateway_queue_outlives_both_processes_and_holds_no_content(
    gateway_env, certificate, tmp_path, data
):
    cert, key = certificate
    config = tmp_path / "otel-cpt.toml"
    config.write_text(f"[server]\ntls_cert = '{cert}'\ntls_key = '{key}'\n")
    gateway = collector(GATEWAY, gateway_env, *quick_retries("otlp_grpc/cpt"))

    def send(ids):
        url = f"https://{gateway_env['COLLECTOR_HTTP']}/v1/traces"
        for task in ids:
            assert status(url, tasks([task], {"input.value": PROMPT}), token=GATEWAY_TOKEN, ca=cert) == 200

    for first, end in ((0, gateway.kill), (20, gateway.stop)):
        with gateway:
            send(range(first, first + 10))
            gateway.wait_for("Will retry")
            send(range(first + 10, first + 20))
            end()
    queued = b"".join(file.read_bytes() for file in (tmp_path / "queue").iterdir())
    assert b"cpt.task.id" in queued
    assert PROMPT.encode() not in queued

    addresses = ["--grpc", gateway_env["CPT_ENDPOINT"], "--http", "127.0.0.1:0"]
    with serve(["serve", "--data", data, "--settings", config, *addresses], TOKENS), gateway:
        send(range(40, 50))
        wait_for_tasks(data, 50)


def test_the_gateway_needs_tls_and_its_token(gateway_env, certificate):
    cert, body = certificate[0], tasks([0])
    url = f"://{gateway_env['COLLECTOR_HTTP']}/v1/traces"
    trust = grpc.ssl_channel_credentials(Path(cert).read_bytes())
    with (
        collector(GATEWAY, gateway_env),
        grpc.secure_channel(gateway_env["COLLECTOR_GRPC"], trust) as channel,
    ):
        statuses = [
            status(f"https{url}", body, token=token, ca=cert) for token in (None, SEND_TOKEN, GATEWAY_TOKEN)
        ]
        assert statuses == [401, 401, 200]
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            channel.unary_unary(EXPORT)(body)
        channel.unary_unary(EXPORT)(body, metadata=[("authorization", f"Bearer {GATEWAY_TOKEN}")])


@pytest.mark.parametrize("unset", ["GATEWAY_TOKEN", "OTEL_CPT_SEND_TOKEN", "GATEWAY_CERT GATEWAY_KEY"])
def test_the_gateway_does_not_start_without_a_secret(gateway_env, unset):
    env = {name: value for name, value in gateway_env.items() if name not in unset.split()}
    result = run(*collector_command(GATEWAY), env=env)
    assert result.returncode == 1
    assert "Everything is ready" not in result.stderr
