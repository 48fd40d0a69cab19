"""A store that drops old observations keeps the figures of one that drops nothing."""

import time
from datetime import UTC, datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_cpt.config import Config
from otel_cpt.errors import InputError
from otel_cpt.server import running
from otel_cpt.store import open_ledger, temporary_ledger
from tests.operations.processes import until
from tests.server.clients import post
from tests.support import T0, attempt, chat, cli, key_values, log, logs, metrics, point, rows, send, traces

DAY = 86400
HORIZON = 10 * DAY
PRICES = '[[model]]\nprovider = "anthropic"\nname = "claude-sonnet-5"\ninput = 1\noutput = 5'
FIGURES = (
    "SELECT task_id, config, attempt, outcome, chain_cost_usd, cost_usd, ended_at FROM attempts ORDER BY ALL",
    "SELECT service, source, task_id, started_at, cost_usd FROM costs ORDER BY ALL",
    "SELECT service, counted, ended_at, fresh_input FROM metered ORDER BY ALL",
)


class Twins:
    def __init__(self, whole, retaining):
        self.whole, self.retaining = whole, retaining

    def send(self, **bodies):
        for store in (self.whole, self.retaining):
            send(store, **bodies)

    def retire(self, at=HORIZON):
        self.retaining.raise_horizon(datetime.fromtimestamp(T0 + at, UTC))
        self.retaining.retire()

    def assert_alike(self):
        expected = [rows(self.whole, query) for query in FIGURES]
        assert [rows(self.retaining, query) for query in FIGURES] == expected
        self.retaining.rebuild(self.retaining.rules())
        assert [rows(self.retaining, query) for query in FIGURES] == expected
        assert not self.retaining.underived


@pytest.fixture
def twins():
    with temporary_ledger() as whole, temporary_ledger() as retaining:
        yield Twins(whole, retaining)


def tokens(value, at, service="meter", **options):
    return metrics(
        [point("gen_ai.client.token.usage", value, at, {"gen_ai.token.type": "input"}, count=1, **options)],
        {"service.name": service},
    )


def test_old_traces_go_and_late_records_still_find_their_attempts(twins):
    by_label, by_parent, resumed = (attempt(task, None, {"cpt.config": "b"}) for task in ("a", "b", "c"))
    long = attempt("long", "pass", seconds=HORIZON + DAY)
    twins.send(traces=traces([*by_label, *by_parent, *resumed, *long, *attempt("retried", "fail"), chat()]))
    twins.retire()
    assert rows(twins.retaining, "SELECT count(*) FROM observations") == [(len(long),)]
    twins.assert_alike()

    late = HORIZON + DAY
    twins.send(logs=logs([log({"cpt.task.id": "a", "cpt.outcome": "pass"}, late)]))
    twins.send(logs=logs([log({"cpt.outcome": "pass"}, late, within=by_parent[0])]))
    twins.send(traces=traces([chat(resumed[0], at=late), *attempt("retried", "pass", at=late)]))
    twins.assert_alike()
    twins.retire(2 * HORIZON)
    assert rows(twins.retaining, "FROM observations") == []
    twins.send(traces=traces([chat(resumed[0], {"cpt.outcome": "pass"}, at=3 * HORIZON)]))
    twins.assert_alike()
    assert rows(
        twins.retaining, "SELECT task_id, chain_cost_usd FROM attempts WHERE outcome = 'pass' ORDER BY 1"
    ) == [("a", 0.03), ("b", 0.03), ("c", 0.09), ("long", 0.03), ("retried", 0.06)]


def test_metrics_keep_their_differences_and_old_hours_their_coverage(twins):
    usage = {"gen_ai.request.model": "claude-sonnet-5", "gen_ai.usage.input_tokens": 10_000}
    twins.send(traces=traces([chat(at=5)]), logs=logs([log(usage, 5), log(usage, DAY)]))
    for service in ("meter", "agent"):
        for value, at in ((1000, 60), (3000, 2 * DAY), (7000, 3 * DAY)):
            twins.send(metrics=tokens(value, at, service))
    twins.send(metrics=tokens(500, 60, "delta", cumulative=False))
    twins.retire()
    assert rows(twins.retaining, "SELECT count(*) FROM metric_points") == [(2,)]
    twins.assert_alike()
    twins.send(metrics=tokens(15_000, HORIZON + DAY) + tokens(15_000, HORIZON + DAY, "agent"))
    twins.assert_alike()
    assert rows(twins.retaining, "SELECT sum(fresh_input) FROM costs WHERE service = 'meter'") == [(15_000,)]
    twins.send(traces=traces([chat(at=HORIZON + DAY)]))
    twins.assert_alike()


def test_history_is_repriced_and_the_horizon_outlives_the_process(tmp_path):
    data, body = tmp_path / "store", traces(attempt("t", "pass"))
    with open_ledger(data, create=True) as store:
        send(store, traces=body)
        store.raise_horizon(datetime.fromtimestamp(T0 + HORIZON, UTC))
        store.retire()
        store.raise_horizon(datetime.fromtimestamp(T0 - DAY, UTC))
        with pytest.raises(InputError, match="2026-12-20 11:00 UTC, the retention horizon"):
            send(store, metrics=tokens(1, 60))
    (tmp_path / "old.pb").write_bytes(body + traces(attempt("new", at=2 * HORIZON)))
    (tmp_path / "old.csv").write_text("task_id,started_at,cost_usd\nt,2026-12-01,1\n")
    for name in ("old.pb", "old.csv"):
        result = cli("import", tmp_path / name, "--data", data)
        assert (result.code, "nothing was stored" in result.err) == (1, True)
    (tmp_path / "prices.toml").write_text(PRICES)
    assert cli("prices", "pin", tmp_path / "prices.toml", "--data", data).code == 0
    assert cli("rebuild", "--data", data, "--format", "json").json()["after"] == {
        "attempts": 1,
        "model_calls": 1,
        "spend": 0.015,
    }


def test_a_server_drops_and_refuses_by_its_setting(tmp_path):
    now = time.time() - T0
    old, recent = attempt("old", "pass", at=now - 40 * DAY), attempt("recent", "pass", at=now - DAY)
    old[0].events.add(time_unix_nano=time.time_ns(), attributes=key_values({"cpt.outcome": "fail"}))
    with open_ledger(tmp_path, create=True) as store:
        send(store, traces=traces(attempt("stored", "pass", at=now - 40 * DAY)))
    with running(tmp_path, Config(server={"retention_days": 30}, publish={"snapshot": False})) as server:
        until(lambda: not rows(server.store, "FROM observations"))
        reply = ExportTraceServiceResponse.FromString(post(server.http, traces([*old, *recent])).body)
        assert reply.partial_success.rejected_spans == 2
        assert "retention horizon" in reply.partial_success.error_message
        (tmp_path / "old.pb").write_bytes(traces(old))
        assert "retention horizon" in cli("import", tmp_path / "old.pb", "--data", tmp_path).err
        assert rows(server.store, "SELECT task_id, cost_usd FROM attempts ORDER BY 1") == [
            ("recent", 0.03),
            ("stored", 0.03),
        ]
        assert rows(server.store, "SELECT count(*) FROM observations") == [(2,)]
