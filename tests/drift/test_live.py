"""The scheduled job on a real store, with the time as an argument."""

import json
from datetime import datetime

import pytest

from otel_cpt.alerting import actions, resuming, schedule
from otel_cpt.alerting.evaluation import evaluate
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.replay import replay
from otel_cpt.alerting.settings import AlertSettings, Budget
from otel_cpt.pricing import sources
from otel_cpt.store import Selection, open_ledger
from tests.drift.tables import add, at, rows

HOOKS = [Hook(url="http://127.0.0.1:9/never-called")]
ONLY_CPT = AlertSettings(disabled={"cpt_p90", "attempt_cost_p90", "success_rate", "no_data"})


def run(ledger, hour, settings=ONLY_CPT):
    return [(alert.kind, alert.state) for alert in evaluate(ledger, settings, HOOKS, at(hour))]


def stored(ledger):
    return actions.current(ledger, datetime.min)


def queued(ledger):
    alerts = ledger.query("SELECT alert FROM outbox ORDER BY position")["alert"].to_pylist()
    return [json.loads(alert)["state"] for alert in alerts]


def test_an_alert_goes_from_pending_to_firing_to_resolved_across_restarts(tmp_path):
    states = []
    for since, until, cost in (0, 72, 1), (72, 76, 1.6), (76, 84, 1.6), (84, 90, 1.6), (90, 130, 1):
        with open_ledger(tmp_path / "data", create=True) as ledger:
            add(ledger, tmp_path, rows(since, until, cost))
            run(ledger, until)
            states.append([(alert.state, alert.resolution) for alert in stored(ledger)])
            messages = queued(ledger)
    assert states == [[], [("pending", None)], *[[("firing", None)]] * 2, [("resolved", "recovered")]]
    assert messages == ["firing", "resolved"]


def test_a_backfill_in_any_order_fires_as_a_replay_does(store, tmp_path):
    news = []
    for since, until, cost in (72, 90, 1.6), (0, 10, 1), (10, 72, 1):
        add(store, tmp_path, rows(since, until, cost))
        news += run(store, 90)
    assert news == [("cpt", "firing")]
    (live,), (replayed,) = stored(store), replay(store, ONLY_CPT, Selection()).alerts
    assert (live.id, live.started_at, live.baseline) == (replayed.id, replayed.started_at, replayed.baseline)
    assert (live.baseline, live.value) == pytest.approx((1.25, 2), rel=0.02)
    assert len(live.example_traces) == 3


def test_an_episode_that_was_over_before_the_first_run_is_kept_but_not_sent(store, tmp_path):
    add(store, tmp_path, rows(0, 72) + rows(72, 84, 2) + rows(84, 130))
    assert run(store, 130) == run(store, 130.5) == []
    assert [alert.resolution for alert in stored(store)] == ["recovered"]
    add(store, tmp_path, rows(130, 142, 2) + rows(142, 190))
    assert run(store, 190) == [("cpt", "firing"), ("cpt", "resolved")]


def test_verdicts_that_come_days_late_are_counted_when_they_do(store, tmp_path):
    add(store, tmp_path, rows(0, 72) + rows(72, 120, outcome=""))
    assert run(store, 120) == [("unverified", "firing")]
    verdicts = [{"task_id": row["task_id"], "outcome": "fail"} for row in rows(72, 120)]
    add(store, tmp_path, verdicts)
    assert sorted(run(store, 121)) == [("cpt", "firing"), ("unverified", "resolved")]


def test_a_run_reads_only_recent_attempts_and_none_when_nothing_changed(store, tmp_path, monkeypatch):
    add(store, tmp_path, rows(0, 480))
    (job,) = schedule.jobs(store, AlertSettings(), [])
    job.run(at(480))
    read, original = [], resuming.read_attempts
    monkeypatch.setattr(resuming, "read_attempts", lambda *args: read.append(original(*args)) or read[-1])
    add(store, tmp_path, rows(480, 480.1))
    job.run(at(480.1))
    assert 0 < sum(map(len, read)) <= 30
    monkeypatch.setattr(store, "queries", None)
    job.run(at(480.15))


def test_a_task_type_too_busy_to_read_whole_is_watched_on_a_sample(store, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "MOST_ATTEMPTS", 2000)
    add(store, tmp_path, rows(0, 72, hourly=60) + rows(72, 100, 2, hourly=60))
    assert run(store, 100) == [("cpt", "firing")]
    assert stored(store)[0].extra_usd_per_day == pytest.approx(24 * 60, rel=0.2)


def test_environments_are_never_pooled(store, tmp_path):
    add(store, tmp_path, rows(0, 100) + rows(72, 100, 5, environment="staging"))
    assert run(store, 100) == []
    strata = store.query("SELECT environment, attempts FROM strata ORDER BY attempts").to_pylist()
    assert strata == [{"environment": "staging", "attempts": 280}, {"environment": None, "attempts": 1000}]


def test_silence_fires_once_the_backlog_is_in_and_resolves_with_data(store, tmp_path):
    settings = AlertSettings()
    add(store, tmp_path, rows(0, 72))
    assert run(store, 80, settings) == []
    assert run(store, 80.5, settings) == [("no_data", "firing")]
    add(store, tmp_path, rows(81, 82))
    assert run(store, 82, settings) == [("no_data", "resolved")]


def test_a_budget_fires_and_expires_with_its_month(store, tmp_path):
    settings = AlertSettings(budgets=[Budget(usd_per_month=5000, task_type="support")], disabled={"no_data"})
    add(store, tmp_path, rows(0, 72) + rows(0, 72, 9, task_type="other"))
    assert run(store, 72, settings) == [("budget", "firing")]
    assert stored(store)[0].value == pytest.approx(10 * 24 * 30, rel=0.01)
    assert run(store, 31 * 24, settings) == [("budget", "resolved")]


def test_a_new_baseline_ends_the_alert_and_is_then_watched(store, tmp_path):
    add(store, tmp_path, rows(0, 72) + rows(72, 110, 1.6))
    run(store, 110)
    (alert,) = stored(store)
    actions.accept(store, HOOKS, alert, at(110))
    add(store, tmp_path, rows(110, 150, 1.6))
    assert run(store, 150) == []
    add(store, tmp_path, rows(150, 170, 3))
    assert run(store, 170) == [("cpt", "firing")]
    assert [(each.resolution, round(each.baseline, 1)) for each in stored(store)] == [
        ("rebaselined", 1.2),
        (None, 2.0),
    ]


def test_what_a_command_without_hooks_changes_still_reaches_those_of_serve(store, tmp_path):
    add(store, tmp_path, rows(0, 72) + rows(72, 90, 2))
    (alert,) = evaluate(store, ONLY_CPT, [], at(90))
    (job,) = schedule.jobs(store, ONLY_CPT, HOOKS)
    job.run(at(90.01))
    actions.accept(store, [], alert, at(90.02))
    job.run(at(90.02))
    assert queued(store) == ["firing", "resolved"]


def test_a_second_regression_between_two_runs_is_a_new_alert(store, tmp_path):
    add(store, tmp_path, rows(0, 72) + rows(72, 84, 2))
    run(store, 84)
    add(store, tmp_path, rows(84, 130) + rows(130, 140, 2))
    assert run(store, 140) == [("cpt", "resolved"), ("cpt", "firing")]
    assert [alert.resolution for alert in stored(store)] == ["recovered", None]


def test_pinning_dearer_prices_is_a_notice_and_no_regression(store, tmp_path):
    usage = {
        "provider": "anthropic",
        "model": "claude-sonnet-4-5",
        "input_tokens": 10_000,
        "output_tokens": 0,
    }
    add(store, tmp_path, rows(0, 72, None, **usage))
    run(store, 72)
    prices = tmp_path / "prices.toml"
    prices.write_text(
        '[[model]]\nprovider = "anthropic"\nname = "claude-sonnet-4-5"\ninput = 6\noutput = 30\n'
    )
    store.pin(sources.read(prices, store.prices()))
    store.write([("UPDATE price_pins SET pinned_at = ?", [at(72)])])
    add(store, tmp_path, rows(72, 90, None, **usage))
    assert run(store, 90) == [("price_change", "firing")]
    assert (stored(store)[0].baseline, stored(store)[0].value) == pytest.approx((0.03, 0.06))
    assert run(store, 91) == []
    assert run(store, 97) == [("price_change", "resolved")]
