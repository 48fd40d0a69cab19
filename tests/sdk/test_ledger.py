"""What the ledger makes of the SDK's output."""

import pytest
from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import otel_cpt
from tests.sdk.agents import Telemetry

COST = "task_id, outcome, cost_usd::DOUBLE"


@pytest.mark.parametrize("signals", [("traces", "logs"), ("traces",)])
def test_retries_judges_claims_and_late_verdicts(telemetry, signals):
    with telemetry.tracer.start_as_current_span("one request for all"):
        with pytest.raises(OSError), otel_cpt.task("a"):
            telemetry.chat()
            raise OSError
        with otel_cpt.task("a") as t:
            telemetry.chat()
            t.cost(0.5, "tool")
            with otel_cpt.judge():
                telemetry.chat()
                t.verify(True, quality=0.8, review_minutes=3)
    with otel_cpt.task("b") as t:
        telemetry.chat()
        t.claim(True)
    for name in "cd":
        with otel_cpt.task(name, type="support", config="v1", environment="prod"):
            telemetry.chat()
    otel_cpt.verdict("c", True, by="human", review_minutes=2)
    with otel_cpt.judge("d") as judge:
        telemetry.chat()
        judge.verify(False)

    columns = f"{COST}, attempt, graded_by, coalesce(judge_cost_usd, 0)::DOUBLE, review_minutes"
    assert telemetry.attempts(columns, signals) == [
        ("a", "fail", 0.03, 1, "verifier", 0, None),
        ("a", "pass", 0.53, 2, "judge", 0.03, 3),
        ("b", "unverified", 0.03, 1, None, 0, None),
        ("c", "pass", 0.03, 1, "human", 0, 2),
        ("d", "fail", 0.03, 1, "judge", 0.03, None),
    ]


def test_an_attempt_that_fails_before_any_call_is_not_a_verdict_on_the_last_one(telemetry):
    with otel_cpt.task("a") as t:
        telemetry.chat()
        t.verify(True)
    with pytest.raises(OSError), otel_cpt.task("a"):
        raise OSError
    assert telemetry.attempts(COST) == [("a", "pass", 0.03), ("a", "fail", None)]


def test_where_attempts_begin_and_end(telemetry):
    for _ in range(2):
        with otel_cpt.task("chat") as turn:
            telemetry.chat()
    turn.verify(True)
    with otel_cpt.task("checked-twice") as t:
        for passed in (False, True):
            telemetry.chat()
            t.verify(passed)
    with pytest.raises(OSError), otel_cpt.task("fails-late") as t:
        telemetry.chat()
        t.verify(True)
        raise OSError
    for passed in (False, True):
        with otel_cpt.task("new-traces") as t:
            telemetry.chat(Context())
            with otel_cpt.judge():
                telemetry.chat(Context())
            t.verify(passed)
    with otel_cpt.task("outer") as outer:
        telemetry.chat()
        with otel_cpt.task("sub") as inner:
            telemetry.chat()
            inner.verify(False)
            outer.cost(1)
        outer.verify(True)
    assert telemetry.attempts(COST) == [
        ("chat", "pass", 0.06),
        ("checked-twice", "pass", 0.06),
        ("fails-late", "fail", 0.03),
        ("new-traces", "fail", 0.03),
        ("new-traces", "pass", 0.03),
        ("outer", "pass", 1.03),
        ("sub", "fail", 0.03),
    ]


def test_a_call_keeps_its_task_when_the_process_dies_inside_it(telemetry):
    with otel_cpt.task("a", config="v1"), otel_cpt.stage("plan"):
        telemetry.chat()
    assert telemetry.attempts(f"{COST}, config", keep=lambda span: span.name == "chat") == [
        ("a", "unverified", 0.03, "v1")
    ]


def test_a_verdict_survives_head_sampling(fresh_sdk):
    telemetry = Telemetry(sampler=ALWAYS_OFF)
    with otel_cpt.task("a", config="v1") as t:
        telemetry.chat()
        t.verify(True)
    assert not telemetry.spans
    assert telemetry.attempts(f"{COST}, config") == [("a", "pass", None, "v1")]


def test_the_pass_of_a_retry_that_was_sampled_away_is_not_given_to_the_failure_before_it(telemetry):
    for passed in (False, True):
        with otel_cpt.task("a") as t:
            telemetry.chat()
            t.verify(passed)
    lost = t.span.get_span_context().trace_id
    kept = telemetry.attempts(COST, keep=lambda span: span.context.trace_id != lost)
    assert kept == [("a", "fail", 0.03), ("a", "pass", None)]


def test_the_sdk_grades_a_task_that_plain_attributes_opened(telemetry):
    with telemetry.tracer.start_as_current_span("plain", attributes={"cpt.task.id": "a"}):
        telemetry.chat()
        otel_cpt.cost(1)
        otel_cpt.verify(True)
    assert telemetry.attempts(COST) == [("a", "pass", 1.03)]


def test_work_in_another_service_joins_the_attempt(telemetry):
    with otel_cpt.task("a", config="v1"):
        telemetry.chat()
        headers = otel_cpt.headers()
    with otel_cpt.resume(headers) as t:
        telemetry.chat()
        t.verify(True)
    assert telemetry.attempts(COST) == [("a", "pass", 0.06)]
