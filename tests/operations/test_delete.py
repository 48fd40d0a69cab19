import json
from datetime import UTC, datetime

import duckdb
import pytest

from otel_cpt.errors import StoreError
from otel_cpt.server import running
from otel_cpt.store import Store, open_ledger, temporary_ledger
from otel_cpt.store.deletion import Target
from tests.operations.processes import sql, until
from tests.server.clients import post
from tests.support import T0, attempt, chat, cli, log, logs, metrics, point, rows, send, span, traces

ATTEMPTS = "SELECT task_id, run_id, config, outcome, cost_usd, dims FROM attempts ORDER BY ALL"
SPEND = "SELECT task_id, sum(cost_usd) FROM costs GROUP BY 1 ORDER BY 1"


@pytest.fixture
def store():
    with temporary_ledger() as opened:
        yield opened


def assert_left(store, attempts, spend, gone):
    for _ in ("as deleted", "derived again"):
        assert (rows(store, ATTEMPTS), rows(store, SPEND)) == (attempts, spend)
        assert not any(
            gone in str(table.to_pylist())
            for table in store.contents()
            if "content" not in table.column_names
        )
        store.rebuild(store.rules())


def test_other_tasks_of_the_trace_stay_whole(store):
    summed = {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "claude-sonnet-5"}
    harness = span(summed | {"gen_ai.usage.input_tokens": 10_000, "cpt.cost.amount": 0.5})
    labels = {"cpt.config": "b", "cpt.run.id": "r", "cpt.dim.team": "x", "cpt.outcome": "fail"}
    doomed = span({"cpt.task.id": "DOOMED", **labels}, harness)
    step = span({}, doomed)
    inner = span({"cpt.task.id": "inner", "cpt.outcome": "pass"}, step)
    orphan = chat(span({}, harness))
    lone = span(summed | {"gen_ai.usage.input_tokens": 10_000})
    body = traces(
        [
            harness,
            doomed,
            step,
            inner,
            orphan,
            chat(step),
            chat(inner),
            lone,
            chat(lone, {"cpt.task.id": "DOOMED"}),
        ]
    )
    send(store, traces=body)
    send(store, traces=body, logs=logs([log({"cpt.task.id": "DOOMED", "cpt.outcome": "pass"}, 60)]))
    assert store.delete(Target(task_id="DOOMED"))
    assert_left(
        store, [("inner", "r", "b", "pass", 0.03, '{"team":"x"}')], [("inner", 0.03), (None, 0.53)], "DOOMED"
    )


def test_fallback_labels_and_a_verdict_for_nobody_keep_their_meaning(store):
    doomed = span({"test.case.name": "DOOMED", "deployment.environment": "ci"})
    outer = span({"test.case.name": "outer"}, doomed)
    inner = span({"test.case.name": "inner"}, outer)
    other = attempt("other")
    verdict = log({"cpt.outcome": "pass"}, 5, within=other[0])
    verdict.span_id = b""
    beside = span({"cpt.task.id": "DOOMED"})
    beside.trace_id = other[0].trace_id
    send(
        store,
        traces=traces([doomed, outer, inner, chat(outer), chat(inner), *other, beside]),
        logs=logs([verdict]),
    )
    assert store.delete(Target(task_id="DOOMED"))
    names = ("inner", "other", "outer")
    kept = [(name, None, "default", "unverified", 0.03, None) for name in names]
    assert_left(store, kept, [(name, 0.03) for name in names], "DOOMED")
    assert rows(store, "SELECT count(*) FROM attempts WHERE environment = 'ci'") == [(2,)]


def test_a_run_goes_with_its_verdicts_metrics_and_spend_outside_tasks(store):
    def run(name, at):
        resource = {"cpt.run.id": name, "cpt.dim.customer": name}
        send(store, traces=traces([*attempt("t", at=at), chat(at=at)], resource))
        send(store, logs=logs([log({"cpt.task.id": "t", "cpt.outcome": "pass"}, at + 30)]))
        labels = {"gen_ai.token.type": "input", "cpt.run.id": name}
        points = [point("gen_ai.client.token.usage", 1000 * n, 400 * n, labels, count=n) for n in (1, 2)]
        send(store, metrics=metrics(points, {"service.name": "meter"}))

    run("kept", 0)
    run("DOOMED", 100)
    assert store.delete(Target(run_id="DOOMED"))
    kept = [("t", "kept", "default", "pass", 0.03, '{"customer":"kept"}')]
    assert_left(store, kept, [("t", 0.03), (None, 0.034)], "DOOMED")


def test_labels_narrow_it_and_retired_attempts_go_too(store):
    for name in ("a", None):
        send(
            store,
            traces=traces(attempt("t", "pass", {"cpt.task.type": name, "cpt.config": name or "DOOMED"})),
        )
    store.raise_horizon(datetime.fromtimestamp(T0 + 86400, UTC))
    store.retire()
    assert not store.delete(Target(task_id="t", environment="prod"))
    assert store.delete(Target(task_id="t", task_type="default"))
    assert_left(store, [("t", None, "a", "pass", 0.03, None)], [("t", 0.03)], "DOOMED")


def test_nothing_is_left_in_the_files_of_a_running_server(tmp_path):
    doomed = attempt("DOOMED someone@example.com", "pass", {"cpt.task.type": "DOOMED"})
    kept, other = attempt("kept", "pass"), attempt("DOOMED someone@example.com", "fail")
    examples = [trace[0].trace_id.hex() for trace in (other, kept)]
    alert = """INSERT INTO alerts (id, kind, state, started_at, updated_at, task_type, summary, cause, parts,
               example_traces) VALUES (?, 'cpt', 'resolved', now(), now(), ?, '', '', '{}', ?)"""
    message = "INSERT INTO outbox VALUES (1, 'm', 'hook', ?, ?, now(), 0, now(), NULL)"
    with open_ledger(tmp_path, create=True) as store:
        send(store, traces=traces([*doomed, *kept]))
        for name in ("DOOMED", "default"):
            told = json.dumps({"id": name, "example_traces": examples, "config": None})
            store.write([(alert, [name, name, examples]), (message, [name, told])])
    with running(tmp_path) as server:
        assert post(server.http, traces(other)).status == 200
        until(
            lambda: (tmp_path / "dashboard.duckdb").exists() and len(rows(server.store, "FROM strata")) == 2
        )
        command = ("delete", "--task", "DOOMED someone@example.com", "--data", tmp_path)
        assert cli(*command, "--dry-run").out == "Would delete 2 attempts at 1 task, with $0.0600 of spend.\n"
        assert cli(*command, "--format", "json").json() == {
            "deleted": True,
            "attempts": 2,
            "tasks": 1,
            "spend": 0.06,
        }
        for file in filter(lambda path: path.is_file() and path.name != "inbox.sqlite", tmp_path.rglob("*")):
            assert b"DOOMED" not in file.read_bytes(), file
        with duckdb.connect(tmp_path / "dashboard.duckdb", read_only=True) as snapshot:
            assert snapshot.sql("SELECT task_id FROM tasks").fetchall() == [("kept",)]
            assert snapshot.sql("SELECT task_type, attempts FROM cpt_daily").fetchall() == [("default", 1)]
        assert rows(server.store, "SELECT example_traces FROM alerts WHERE kind = 'cpt'") == [(examples[1:],)]
        ((told,),) = rows(server.store, "SELECT alert FROM outbox")
        assert json.loads(told) == {"id": "default", "example_traces": examples[1:], "config": None}
        assert (
            cli(*command).code,
            cli("delete", "--task", "kept", "--run", "", "--data", tmp_path).code,
        ) == (2, 2)
        assert post(server.http, traces(attempt("kept", "pass", at=60))).status == 200
        assert not server.health.failing_jobs
    assert b"DOOMED" not in (tmp_path / "inbox.sqlite").read_bytes()
    assert sql(tmp_path, "SELECT task_id, attempt FROM attempts ORDER BY 2") == [("kept", 1), ("kept", 2)]


def test_a_deletion_that_failed_halfway_is_finished_by_the_next(tmp_path, monkeypatch):
    def full(_):
        raise StoreError("the disk is full")

    with open_ledger(tmp_path, create=True) as store:
        send(store, traces=traces([*attempt("DOOMED"), *attempt("kept")]))
    with monkeypatch.context() as patch:
        patch.setattr(Store, "erase", full)
        assert "run this again" in cli("delete", "--task", "DOOMED", "--data", tmp_path).err
    assert cli("delete", "--task", "DOOMED", "--data", tmp_path).code == 0
    assert not any(b"DOOMED" in file.read_bytes() for file in tmp_path.glob("*.*"))
