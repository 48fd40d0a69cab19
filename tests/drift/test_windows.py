from datetime import UTC, datetime

import pytest

from otel_cpt.reports.report import Request, report
from otel_cpt.store import windows
from otel_cpt.store.views import Views
from tests.drift.tables import add, at, rows
from tests.support import T0, attempt, log, logs, send, traces

FIGURES = ("attempts", "passed", "unverified", "uncosted", "agent_cost", "cpt", "cpt_p90", "attempt_cost_p90")


def of_period(ledger, period):
    return ledger.query("FROM windows WHERE period = ? ORDER BY window_start, config", [period]).to_pylist()


def assert_day_matches_report(ledger):
    (day,), (group,) = of_period(ledger, "day"), report(Views(ledger), Request(), at(0))["groups"]
    assert {name: day[name] for name in FIGURES} == pytest.approx({name: group[name] for name in FIGURES})
    return day


def test_a_day_has_the_figures_of_the_report_and_hours_add_up_to_it(store, tmp_path):
    retried = [row | {"task_id": f"t{index // 2}"} for index, row in enumerate(rows(0, 5))]
    add(store, tmp_path, retried + rows(5, 6, None) + rows(6, 8, 7, outcome=""))
    windows.refresh(store, at(8))
    day, hours = assert_day_matches_report(store), of_period(store, "hour")
    assert len(hours) == 8
    for name in ("attempts", "costed_cost", "costed_passed", "floor_cost", "weighted_passed"):
        assert sum(hour[name] for hour in hours) == pytest.approx(day[name])
    assert hours[-1]["cpt"] is None
    assert day["price_version"] == store.prices().version


def test_sampled_attempts_are_weighted_as_in_the_report(store):
    spans = []
    for index in range(12):
        trace = attempt(f"t{index}", "pass" if index % 4 else "fail", calls=1 + index, at=index)
        for span in trace:
            span.trace_state = "ot=th:c" if index < 8 else ""
        spans += trace
    send(store, traces=traces(spans))
    windows.refresh(store, at(0))
    assert assert_day_matches_report(store)["weighted_attempts"] == 8 * 4 + 4


def test_a_window_is_provisional_until_its_verdicts_can_have_come(store):
    origin = datetime.fromtimestamp(T0, UTC)
    send(store, traces=traces(attempt("a") + attempt("b", at=3600)))
    send(store, logs=logs([log({"cpt.task.id": "a", "cpt.outcome": "pass"}, at=2 * 3600)]))
    for hour, provisional in (2.5, [True, True]), (3.5, [False, True]), (4.5, [False, False]):
        windows.refresh(store, at(hour, origin))
        assert [row["provisional"] for row in of_period(store, "hour")] == provisional


def test_a_late_verdict_updates_its_old_window(store, tmp_path):
    add(store, tmp_path, rows(0, 0.1, outcome="") + rows(100, 101))
    windows.refresh(store, at(101))
    add(store, tmp_path, [{"task_id": "t0", "outcome": "pass"}])
    windows.refresh(store, at(102), recount=True)
    assert [day["cpt"] for day in of_period(store, "day")] == pytest.approx([0.8, 1.25], rel=0.01)
