"""The rules on simulated heavy-tailed traffic. benchmarks/drift.py repeats these over many seeds."""

from datetime import timedelta

import numpy as np
import pytest

from benchmarks import drift as scenarios
from benchmarks.drift import ONSET, after, hours_after_onset
from benchmarks.drift_traffic import START, alerts_of, traffic
from otel_cpt.alerting.alert import State
from otel_cpt.alerting.histories import by_scope
from otel_cpt.alerting.resuming import MONITOR
from otel_cpt.analysis.drift.attempts import HOUR, NEVER
from otel_cpt.analysis.drift.baseline import Tuning
from otel_cpt.analysis.drift.monitor import Monitor, Rebaseline


def of_kind(run, kind="cpt", **options):
    return [alert for alert in alerts_of(run, **options) if alert.kind == kind]


def time_at(hour):
    return int(START.astype(np.int64) + hour * HOUR)


def test_a_quiet_month_raises_nothing():
    assert alerts_of(traffic(1, 37)) == []


@pytest.mark.parametrize("cause", [scenario.name for scenario in scenarios.CAUSES])
def test_a_rise_is_found_and_its_cause_named(cause):
    run = traffic(2, 9)
    run.plant(cause, 0.3, after(run))
    (alert,) = of_kind(run)
    assert 0 < hours_after_onset(alert) < 12
    assert alert.largest_part == cause
    assert sum(alert.parts.values()) == pytest.approx(alert.value - alert.baseline, rel=1e-9)
    assert abs(alert.started_at - alert.fired_at) < timedelta(hours=16)
    # 2,400 attempts a day at about $0.17, and CPT up by about 30%.
    assert 70 < alert.extra_usd_per_day < 250


@pytest.mark.parametrize(
    "nuisance",
    [
        scenarios.late_verdicts,
        scenarios.still_running,
        scenarios.cost_cycle,
        scenarios.one_runaway,
        scenarios.daily_configs,
        scenarios.retries,
    ],
)
def test_a_nuisance_is_no_regression(nuisance):
    run = traffic(3, 12)
    nuisance(run)
    assert alerts_of(run) == []


def test_late_verdicts_are_no_regression_even_when_their_delay_is_unknown():
    run = traffic(3, 9)
    run.unverified = run.passed & scenarios.last(run, 12)
    assert [alert.kind for alert in alerts_of(run)] == ["unverified"]


def test_nights_and_weekends_off_raise_nothing():
    assert alerts_of(traffic(4, 30, 40, scenarios.office_hours)) == []


def test_verdicts_that_stop_are_their_own_alert():
    run = traffic(5, 9)
    run.unverified = after(run)
    assert [alert.kind for alert in alerts_of(run)] == ["unverified"]


def test_a_large_rise_is_found_even_with_no_verdicts_and_is_not_blamed_on_them():
    run = traffic(5, 8)
    run.unverified = after(run)
    run.plant("calls_per_attempt", 2, after(run))
    (alert,) = of_kind(run)
    assert alert.largest_part == "calls_per_attempt"
    assert "overdue verdicts" in alert.summary


def test_grading_more_of_the_attempts_is_no_regression():
    run = traffic(6, 12)
    run.unverified = ~after(run) & run.chance(0.8)
    assert alerts_of(run) == []


def test_a_rise_is_found_when_only_a_sample_is_graded():
    run = traffic(6, 12)
    run.unverified = run.chance(0.8)
    run.plant("input_tokens", 0.5, after(run))
    assert [alert.largest_part for alert in of_kind(run)] == ["input_tokens"]


def test_a_fall_to_no_passes_fires_within_the_hour():
    run = traffic(7, 8)
    scenarios.no_passes(run)
    (alert,) = of_kind(run)
    assert hours_after_onset(alert) < 1
    assert alert.largest_part == "success_rate"


def test_a_rise_is_found_promptly_where_costs_follow_the_clock():
    run = traffic(7, 9)
    scenarios.cost_cycle(run)
    run.price[after(run)] *= 1.3
    (alert,) = of_kind(run)
    assert 0 < hours_after_onset(alert) < 12


def test_a_creep_too_slow_for_a_trailing_baseline_fires():
    run = traffic(8, 100, 40)
    scenarios.creep(0.003)(run)
    assert 25 * 24 < hours_after_onset(of_kind(run)[0]) < 75 * 24


def test_a_regression_stays_firing_for_longer_than_the_baseline():
    run = traffic(9, 30)
    run.price[after(run)] *= 1.3
    assert [alert.state for alert in of_kind(run)] == [State.FIRING]


def test_an_incident_resolves_and_does_not_blunt_the_next_alert():
    run = traffic(10, 15)
    run.price[after(run) & (run.hour < ONSET + 48)] *= 2
    run.price[run.hour > 13 * 24] *= 1.3
    first, second = of_kind(run)
    assert first.resolution == "recovered"
    assert first.resolved_at - first.started_at < timedelta(hours=48 + 24)
    assert second.baseline == pytest.approx(first.baseline, rel=0.05)


def test_a_change_under_the_minimum_effect_is_left_alone_however_certain():
    run = traffic(11, 3, 2000)
    run.price[run.hour > 48] *= 1.05
    assert of_kind(run) == []
    assert len(of_kind(run, min_effect=0.02)) == 1


def test_a_runaway_in_the_baseline_hides_nothing():
    run = traffic(12, 9)
    run.calls[12_000] = 1e6
    run.price[after(run)] *= 1.3
    (alert,) = of_kind(run)
    assert alert.value / alert.baseline == pytest.approx(1.3, abs=0.15)


@pytest.mark.parametrize("kind", ["runaway", "judge_spend", "unpriced", "attempt_cost_p90", "cpt_p90"])
def test_each_kind_fires_for_its_own_change(kind):
    run = traffic(13, 10)
    if kind == "runaway":
        scenarios.runaways(run)
    elif kind == "judge_spend":
        run.judge[after(run)] *= 1.3
    elif kind == "unpriced":
        run.cost = np.where(after(run) & run.chance(0.2), np.nan, sum(run.token_costs().values()))
    else:
        run.price[after(run)] *= 1.4
    alerts = alerts_of(run)
    (alert,) = (alert for alert in alerts if alert.kind == kind)
    assert hours_after_onset(alert) > 0
    assert alert.value > alert.baseline
    assert len(alerts) == 1 or kind not in ("judge_spend", "unpriced")


def test_a_new_config_is_judged_by_the_one_before_and_a_rollback_ends_its_alert():
    run = traffic(14, 10)
    run.config = (after(run) & (run.hour < ONSET + 24)).astype(np.int64)
    run.price[run.config == 1] *= 1.5
    (alert,) = of_kind(run)
    assert (alert.config, alert.resolution) == ("v1", "retired")
    assert hours_after_onset(alert) < 5


def test_a_fix_is_not_blamed_for_the_config_it_replaces():
    run = traffic(15, 12)
    run.config = after(run).astype(np.int64) + (run.hour > ONSET + 24)
    run.price[run.config == 1] *= 2
    assert {alert.config for alert in alerts_of(run)} == {"v1"}


@pytest.mark.parametrize(("rise", "blamed"), [(1, []), (1.6, ["v2"])])
def test_configs_side_by_side_keep_their_own_baselines(rise, blamed):
    """The dear one takes most of the traffic, and the cheap one is replaced."""
    run = traffic(16, 11, 200)
    dear = run.chance(np.where(run.hour > 100, 0.6, 0.3))
    run.config = np.where(dear, 1, 2 * after(run))
    run.price *= np.array([1, 4, rise])[run.config]
    assert [alert.config for alert in of_kind(run)] == blamed


def test_configs_that_take_turns_each_night_keep_their_own_baselines():
    run = traffic(17, 12, 400, lambda hour: hour % 24 < 3)
    run.config = (run.hour % 24).astype(np.int64)
    run.price *= 1 + 2 * run.config
    assert alerts_of(run) == []


def test_too_little_history_raises_nothing():
    run = traffic(18, 0.9)
    run.price[run.hour > 12] *= 5
    assert alerts_of(run) == []


def test_a_pinned_baseline_does_not_follow_an_improvement():
    run = traffic(19, 22)
    run.price[after(run) & (run.hour < 19 * 24)] *= 0.6
    assert len(of_kind(run)) == 1
    assert of_kind(run, decisions=[Rebaseline(time_at(0), time_at(ONSET))]) == []


def test_a_decision_dated_before_its_config_began_still_holds():
    run = traffic(20, 12)
    run.config = (run.hour > ONSET + 1).astype(np.int64)
    run.price[after(run)] *= 1.3
    assert [alert.config for alert in of_kind(run)] == ["v1"]
    assert of_kind(run, decisions=[Rebaseline(time_at(ONSET), config="v1")]) == []


@pytest.mark.parametrize("seed", range(3))
def test_saving_and_resuming_at_any_time_changes_nothing(seed):
    run = traffic(seed, 14, 40)
    run.hour = np.floor(run.hour * 4) / 4
    run.config = (run.hour // 100).astype(np.int64)
    run.price[after(run) & (run.hour < ONSET + 60)] *= 2
    ((_, attempts),) = by_scope(run.table())

    def episodes(stops):
        monitor, ended = Monitor(), []
        for stop in stops:
            monitor = MONITOR.validate_json(MONITOR.dump_json(monitor))
            ended += monitor.advance(stop, monitor.context(attempts.between, Tuning(), NEVER))
        return sorted(
            (each.kind, each.config, each.onset, each.fired or 0, each.ended or 0)
            for each in ended + monitor.episodes()
        )

    whole = episodes([NEVER])
    assert whole
    assert episodes([*map(time_at, np.sort(run.rng.uniform(0, 14 * 24, 20))), NEVER]) == whole
