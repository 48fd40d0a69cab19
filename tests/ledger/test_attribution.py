"""Which attempt gets a call or a verdict, when the telemetry is scattered or incomplete."""

import pytest

from tests.ledger.reports import API_REQUEST, CLAUDE_CODE, ONE_PASS, groups_of, usage_points
from tests.support import attempt, chat, log, logs, metrics, span, traces


def test_harness_span_around_calls_in_another_trace(report):
    harness = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, at=0, seconds=60)
    assert groups_of(report(traces([harness, chat(None, {"cpt.task.id": "t"}, at=5)]))) == ONE_PASS


def test_harness_span_around_claude_code_logs(report):
    harness = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, at=0, seconds=60)
    events = logs([log(API_REQUEST, at=5)], {"service.name": "claude-code", "cpt.task.id": "t"}, CLAUDE_CODE)
    assert groups_of(report(traces([harness]), events)) == ONE_PASS


def test_harness_span_around_labelled_metrics(report):
    harness = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, at=0, seconds=60)
    assert (
        groups_of(
            report(traces([harness]), metrics(usage_points(10_000, 1_000, 90, {"cpt.task.id": "t"}, start=5)))
        )
        == ONE_PASS
    )


def test_test_case_name_beneath_a_task_id(report):
    root, call = attempt("t", "fail")
    unit = span({"test.case.name": "test_add"}, root, at=2)
    r = report(traces([root, call, unit, chat(unit, at=2)]))
    assert [(g["tasks"], g["attempts"]) for g in r["groups"]] == [(1, 1)]


def test_resource_task_id_outranks_test_case_name(report):
    root = span({"test.case.name": "x", "cpt.outcome": "pass"}, seconds=10)
    other = chat(None, at=-20)
    r = report(traces([root, chat(root), other], {"cpt.task.id": "t"}))
    assert groups_of(r) == [("default", 1, 1, 0, 0.06)]


def test_merged_call_keeps_the_task_of_its_other_record(report):
    root = span(seconds=100)
    task = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, root, at=1, seconds=50)
    r = report(
        traces([root, task, chat(task, at=2, seconds=10)], scope="a"),
        traces([chat(root, at=3, seconds=5)], scope="b"),
    )
    assert (r["totals"]["spend"]["unattributed"], groups_of(r)) == (0, ONE_PASS)


def test_orphan_when_the_task_id_is_on_the_resource(report):
    root = span({"cpt.config": "A", "cpt.outcome": "pass"}, seconds=100)
    lost = span({}, root)
    r = report(traces([root, chat(root, at=1), chat(lost, at=2)], {"cpt.task.id": "t"}))
    assert groups_of(r) == [("A", 1, 1, 0, 0.06)]


def test_orphan_when_the_config_is_on_the_calls(report):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, seconds=100)
    lost = span({}, root)
    r = report(traces([root, chat(root, {"cpt.config": "A"}, at=1), chat(lost, {"cpt.config": "A"}, at=2)]))
    assert groups_of(r) == [("A", 1, 1, 0, 0.06)]


def test_verdict_log_with_a_trace_id_and_no_span_id(report):
    root, call = attempt("t")
    verdict = log({"cpt.outcome": "pass"}, at=20, within=root)
    verdict.span_id = b""
    assert groups_of(report(traces([root, call]), logs([verdict]))) == ONE_PASS


def test_long_retry_reason_keeps_the_span(report):
    assert groups_of(report(traces(attempt("t", "pass", {"cpt.retry.reason": "x" * 1100})))) == ONE_PASS


def test_session_resumed_after_a_verdict_is_a_retry(report):
    events = logs(
        [log(API_REQUEST, at=5), log(API_REQUEST, at=100)],
        {"service.name": "claude-code", "cpt.task.id": "t"},
        CLAUDE_CODE,
    )
    verdicts = logs(
        [log({"cpt.task.id": "t", "cpt.outcome": o}, at=at) for o, at in (("fail", 50), ("pass", 150))]
    )
    assert groups_of(report(events, verdicts)) == [("default", 2, 1, 0, 0.06)]


def test_sampled_away_retry_does_not_lower_cpt(report):
    gone = span()
    verdict = log({"cpt.task.id": "t", "cpt.outcome": "pass"}, at=100, within=gone)
    r = report(traces(attempt("t", "fail") + attempt("u", "pass")), logs([verdict]))
    assert r["groups"][0]["cpt"] == pytest.approx(0.06)


def test_sampling_weights_reach_the_estimates(report):
    spans = []
    for task, outcome, state in (("a", "pass", "ot=th:c"), ("b", "fail", "ot=th:0")):
        for s in attempt(task, outcome):
            s.trace_state = state
            spans.append(s)
    g = report(traces(spans))["groups"][0]
    assert (g["cpt"], g["success_rate"]) == (pytest.approx(0.0375), pytest.approx(0.8))
