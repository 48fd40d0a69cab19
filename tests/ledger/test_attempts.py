import pytest

from otel_cpt.processor.rules import Rules
from otel_cpt.store import temporary_ledger
from tests.support import attempt, chat, key_values, log, logs, nanos, rows, send, span, traces

DAY = 86400
ATTEMPTS = "SELECT attempt, outcome, cost_usd FROM attempts ORDER BY started_at, outcome"


def verdict(task, outcome, at, **labels):
    return log({"cpt.task.id": task, "cpt.outcome": outcome} | {f"cpt.{k}": v for k, v in labels.items()}, at)


def test_a_label_comes_from_the_span_then_its_ancestors_then_the_resource(ledger):
    root = span({"cpt.task.id": "t", "cpt.stage": "plan"})
    inner = span({"cpt.stage": "act"}, root)
    spans = [root, inner, chat(root), chat(inner, at=1), chat(inner, {"cpt.stage": "own"}, at=2)]
    send(ledger, traces=traces(spans, {"cpt.stage": "resource", "cpt.config": "B"}))
    assert rows(ledger, "SELECT stage, config FROM calls ORDER BY started_at") == [
        ("plan", "B"),
        ("act", "B"),
        ("own", "B"),
    ]


def test_a_downstream_service_without_labels_stays_in_its_callers_attempt(ledger):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"})
    send(ledger, traces=traces([root], {"deployment.environment.name": "prod", "cpt.config": "B"}))
    send(ledger, traces=traces([chat(root)], {"service.name": "gateway"}))
    assert rows(ledger, "SELECT environment, config, cost_usd FROM attempts") == [("prod", "B", 0.03)]


def test_a_broken_chain_joins_the_traces_only_attempt(ledger):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"})
    send(ledger, traces=traces([root, chat(span({}, root))]))
    assert rows(ledger, ATTEMPTS) == [(1, "pass", 0.03)]
    send(ledger, traces=traces([span({"cpt.task.id": "other"}, root)]))
    assert rows(ledger, "SELECT attributed FROM calls") == [(False,)]


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([("fail", "human"), ("pass", "verifier")], ("fail", "human")),
        ([("pass", "verifier"), ("fail", "judge")], ("pass", "verifier")),
        ([("pass", "judge"), ("fail", "judge")], ("fail", "judge")),
        ([("pass", "self")], ("unverified", None)),
        ([("PASS", "judge"), ("unverified", "verifier")], ("pass", "judge")),
    ],
)
def test_the_highest_rank_wins_and_then_the_latest(ledger, verdicts, expected):
    records = [verdict("t", outcome, 20 + at, graded_by=by) for at, (outcome, by) in enumerate(verdicts)]
    send(ledger, traces=traces(attempt("t")), logs=logs(records))
    assert rows(ledger, "SELECT outcome, graded_by FROM attempts") == [expected]


def test_a_verdict_may_be_a_span_event_and_takes_the_judges_rank_beneath_a_judge(ledger):
    spans = attempt("t")
    judge = span({"cpt.role": "judge"}, spans[0])
    judge.events.add(time_unix_nano=nanos(5), attributes=key_values({"cpt.outcome": "pass"}))
    send(ledger, traces=traces([*spans, judge]))
    assert rows(ledger, "SELECT outcome, graded_by FROM attempts") == [("pass", "judge")]


def test_a_day_of_silence_closes_an_attempt(ledger):
    spans = [*attempt("t"), *attempt("t", at=DAY + 9), *attempt("t", "pass", at=2 * DAY + 19)]
    send(ledger, traces=traces(spans))
    assert rows(ledger, ATTEMPTS) == [(1, "unverified", 0.06), (2, "pass", 0.03)]


def test_overlapping_traces_with_their_own_verdicts_are_two_attempts(ledger):
    send(ledger, traces=traces([*attempt("t", "fail"), *attempt("t", "pass", at=1)]))
    assert rows(ledger, ATTEMPTS) == [(1, "fail", 0.03), (2, "pass", 0.03)]


def test_a_late_verdict_parts_two_traces_that_were_one_attempt(ledger):
    send(ledger, traces=traces([*attempt("t"), *attempt("t", "pass", at=100)]))
    assert rows(ledger, ATTEMPTS) == [(1, "pass", 0.06)]
    send(ledger, logs=logs([verdict("t", "fail", 50)]))
    assert rows(ledger, ATTEMPTS) == [(1, "fail", 0.03), (2, "pass", 0.03)]
    assert rows(ledger, "SELECT chain_cost_usd FROM attempts ORDER BY attempt") == [(None,), (0.06,)]


def test_a_verdict_on_the_root_goes_to_the_last_numbered_attempt_beneath_it(ledger):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"}, seconds=10)
    send(ledger, traces=traces([root, *(chat(root, {"cpt.attempt": n}, at=n) for n in (1, 2))]))
    assert rows(ledger, "SELECT attempt, outcome FROM attempts ORDER BY 1") == [
        (1, "unverified"),
        (2, "pass"),
    ]


def test_a_verdict_that_fits_two_configs_is_held_until_it_says_which(ledger):
    spans = [*attempt("t", None, {"cpt.config": "A"}), *attempt("t", None, {"cpt.config": "B"}, at=1)]
    send(
        ledger,
        traces=traces(spans),
        logs=logs([verdict("t", "pass", 30), verdict("t", "fail", 31, config="A")]),
    )
    assert rows(ledger, "SELECT config, outcome FROM attempts ORDER BY 1") == [
        ("A", "fail"),
        ("B", "unverified"),
    ]
    assert rows(ledger, "SELECT task_id, outcome FROM held_verdicts") == [("t", "pass")]


def test_a_judge_trace_joins_the_attempt_before_it_and_opens_none(ledger):
    judged = [*attempt("t", None, {"cpt.config": "A"}), *attempt("t", "pass", {"cpt.role": "judge"}, at=60)]
    send(ledger, traces=traces([*judged, *attempt("alone", None, {"cpt.role": "judge"})]))
    assert rows(ledger, "SELECT config, outcome, cost_usd, judge_cost_usd FROM attempts") == [
        ("A", "pass", 0.03, 0.03)
    ]
    assert rows(ledger, "SELECT sum(cost_usd) FROM calls WHERE role = 'judge'") == [(0.06,)]


def test_a_verdict_with_no_spans_is_an_uncosted_attempt_until_they_come(ledger):
    send(ledger, logs=logs([verdict("t", "pass", 30)]))
    assert rows(ledger, ATTEMPTS) == [(1, "pass", None)]
    send(ledger, traces=traces(attempt("t")))
    assert rows(ledger, ATTEMPTS) == [(1, "pass", 0.03)]


def test_the_pass_of_a_retry_that_was_sampled_away_does_not_go_to_the_failure_that_was_kept(ledger):
    passed = log({"cpt.task.id": "t", "cpt.outcome": "pass", "cpt.attempt.opens": True}, 60, within=span())
    send(ledger, traces=traces(attempt("t", "fail")), logs=logs([passed]))
    assert rows(ledger, ATTEMPTS) == [(1, "fail", 0.03), (2, "pass", None)]


@pytest.mark.parametrize(
    ("state", "weight"), [("ot=th:0", 1), ("a=b,ot=rv:1;th:c", 4), ("ot=th:8", 2), ("x=th:8", 1)]
)
def test_a_sampling_threshold_weights_the_attempt(ledger, state, weight):
    spans = attempt("t", "pass")
    for one in spans:
        one.trace_state = state
    send(ledger, traces=traces(spans))
    assert rows(ledger, "SELECT weight, outcome_weight FROM attempts") == [(weight, weight)]


def test_non_token_costs_go_to_their_role_and_time_is_priced_by_the_hour():
    root, call = attempt("t", "pass", {"cpt.review.minutes": 6})
    spans = [
        span({"cpt.cost.amount": 0.25, "cpt.cost.kind": "tool"}, root),
        span({"cpt.cost.amount": "0.5", "cpt.role": "judge"}, root),
        span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "sandbox"}, root, seconds=1800),
    ]
    with temporary_ledger(
        Rules(costs={"review_hourly_usd": 90, "tool_hourly_usd": {"sandbox": 2}})
    ) as ledger:
        send(ledger, traces=traces([root, call, *spans]))
        assert rows(ledger, "SELECT cost_usd, judge_cost_usd FROM attempts") == [(10.28, 0.5)]
        assert rows(ledger, "SELECT kind, cost_usd FROM costs WHERE role = 'agent' ORDER BY 2") == [
            ("model", 0.03),
            ("tool", 0.25),
            ("compute", 1),
            ("review", 9),
        ]


def test_an_unreadable_amount_is_unknown_and_not_zero(ledger):
    send(ledger, traces=traces(attempt("t", "pass", {"cpt.cost.amount": "a lot"})))
    assert rows(ledger, "SELECT costed, agent_cost_usd FROM attempts") == [(False, 0.03)]


def test_an_evaluation_is_a_verdict_only_when_the_rules_name_it():
    def evaluation(name, within, **score):
        scores = {f"gen_ai.evaluation.score.{key}": value for key, value in score.items()}
        return log({"gen_ai.evaluation.name": name} | scores, 20, within, "gen_ai.evaluation.result")

    a, b, c = attempt("a"), attempt("b"), attempt("c")
    events = [
        evaluation("toxicity", a[1], label="pass"),
        evaluation("correctness", b[1], label="Correct"),
        evaluation("rubric", c[1], value=0.7, label="pass"),
    ]
    with temporary_ledger(Rules(evaluations={"correctness": {}, "rubric": {"pass_score": 0.8}})) as ledger:
        send(ledger, traces=traces(a + b + c), logs=logs(events))
        assert rows(ledger, "SELECT outcome FROM attempts ORDER BY task_id") == [
            ("unverified",),
            ("pass",),
            ("fail",),
        ]


def test_cycles_and_very_deep_chains_keep_their_costs(ledger):
    chain = [span({"cpt.task.id": "deep", "cpt.outcome": "pass"})]
    for _ in range(10_000):
        chain.append(span({}, chain[-1]))
    first = span({"cpt.task.id": "cycle"})
    second = span({}, first)
    first.parent_span_id = second.span_id
    send(ledger, traces=traces([*chain, chat(chain[-1]), first, second, chat(second)]))
    assert rows(ledger, "SELECT task_id, cost_usd FROM attempts ORDER BY 1") == [
        ("cycle", 0.03),
        ("deep", 0.03),
    ]
