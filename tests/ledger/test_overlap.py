"""The same traffic is never added twice, and different traffic is never taken for the same."""

import pytest

from tests.ledger.reports import API_REQUEST, CLAUDE_CODE, classes, usage_points
from tests.support import attempt, chat, log, logs, metrics, point, span, traces


def test_logs_of_another_service_in_a_trace_with_call_spans(report):
    root, call = attempt("t", "pass")
    events = logs(
        [log({**API_REQUEST, "input_tokens": 110_000}, at=5, within=root)],
        {"service.name": "claude-code"},
        CLAUDE_CODE,
    )
    r = report(traces([root, call]), events)
    assert (r["totals"]["model_calls"], r["totals"]["spend"]["total"]) == (2, pytest.approx(0.26))


@pytest.mark.parametrize(("n", "nested"), [(20, True), (100, True), (100, False)])
def test_many_parallel_identical_calls_by_two_libraries(report, n, nested):
    root = span({"cpt.task.id": "t"}, seconds=100)
    outer = [chat(root, at=1 + i / 1000, seconds=20) for i in range(n)]
    inner = [chat(o if nested else root, at=2 + i / 1000, seconds=10) for i, o in enumerate(outer)]
    assert report(traces([root, *outer], scope="a"), traces(inner, scope="b"))["totals"]["model_calls"] == n


def test_call_without_usage_is_not_an_unrelated_call(report):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, seconds=100)
    stream = chat(
        root,
        {"gen_ai.provider.name": "openai", "gen_ai.response.id": "chatcmpl-1"},
        model="gpt-5.6-sol",
        tokens=None,
        at=1,
        seconds=30,
    )
    other = chat(root, {"gen_ai.response.id": "msg_2"}, at=5)
    r = report(
        traces([root, stream], scope="opentelemetry.instrumentation.openai.v1"),
        traces([other], scope="com.anthropic.sdk.python"),
    )
    assert (r["totals"]["model_calls"], r["totals"]["calls_without_usage"], r["groups"][0]["uncosted"]) == (
        2,
        1,
        1,
    )


def test_one_scope_merges_only_on_response_id(report):
    root = span({"cpt.task.id": "t"}, seconds=100)
    a = chat(root, {"gen_ai.response.id": "1"}, at=1, seconds=30)
    b = chat(root, {"gen_ai.response.id": "2", "gen_ai.operation.name": None}, at=5)
    assert report(traces([root, a, b]))["totals"]["model_calls"] == 2


@pytest.mark.parametrize(("other", "calls"), [("msg_1", 1), ("msg_2", 2), ("", 2), ("x" * 2000, 2)])
def test_spans_with_one_response_id_are_one_call(report, other, calls):
    root = span({"cpt.task.id": "t"}, seconds=100)
    sent = [chat(root, {"gen_ai.response.id": name}, at=5 * at) for at, name in enumerate(("msg_1", other))]
    assert report(traces([root, *sent]))["totals"]["model_calls"] == calls


def test_litellm_metrics_beside_plain_spans(report):
    r = report(
        traces(attempt("t", "pass"), scope="opentelemetry.instrumentation.genai.anthropic"),
        metrics(usage_points(10_000, 1_000, 60), {"service.name": "litellm"}, "litellm"),
    )
    assert r["totals"]["spend"]["total"] == pytest.approx(0.03)


def test_two_metric_families_that_name_the_model_differently(report):
    old = usage_points(
        10_000,
        1_000,
        60,
        {"gen_ai.request.model": "claude-sonnet-4-5", "gen_ai.response.model": "claude-sonnet-4-5-20250929"},
    )
    new = [
        point(
            f"gen_ai.client.inference.usage.{t}_tokens", v, 60, {"gen_ai.request.model": "claude-sonnet-4-5"}
        )
        for t, v in (("input", 10_000), ("output", 1_000))
    ]
    assert classes(report(metrics(old + new)))[0] == 10_000


def test_metrics_for_hours_without_spans(report):
    """One cumulative point over three hours."""
    r = report(
        traces([chat(None, at=10)]),
        metrics(usage_points(10_000, 1_000, 60) + usage_points(30_000, 3_000, 3 * 3600, count=3)),
    )
    t = r["totals"]
    assert t["spend"]["total"] + t["metered_excess"] == pytest.approx(0.09)


def test_parallel_requests_of_two_tasks_in_one_trace_stay_apart(report):
    root = span(seconds=100)
    a, b = (span({"cpt.task.id": t, "cpt.outcome": "pass"}, root, seconds=50) for t in "ab")
    r = report(
        traces([root, a, b, chat(a, tokens=None, at=1, seconds=20)], scope="x"),
        traces([chat(b, at=2)], scope="y"),
    )
    assert r["totals"]["model_calls"] == 2
