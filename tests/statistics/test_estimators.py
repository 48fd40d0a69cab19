import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from otel_cpt.analysis.arrays import quantiles
from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.analysis.cpct import completed
from otel_cpt.analysis.cpt import cpt_interval
from otel_cpt.analysis.frontier import dominators
from otel_cpt.analysis.power import Noise, detectable_change, pilot_noise, repeats_needed, tasks_needed
from otel_cpt.analysis.risk import leak_rate
from otel_cpt.analysis.success import capped_retries, wilson
from otel_cpt.analysis.summary import summarise
from otel_cpt.analysis.windows import window_at, windows_of
from otel_cpt.reports.spreadsheet import csv_text, guarded, unguarded
from tests.statistics.samples import sample

DELTA = Resampling(0)
NAN = math.nan


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 999), st.booleans()), min_size=1)
)
def test_p90_follows_its_definition(attempts):
    attempts.sort(key=lambda attempt: attempt[:2])
    chains, pending = [], {}
    for task, repeat, cost, passed in attempts:
        pending[task, repeat] = pending.get((task, repeat), 0) + cost
        if passed:
            chains.append(pending.pop((task, repeat)))
    task, repeat, cost, passed = zip(*attempts, strict=True)
    summary = summarise(sample(cost, passed, task, repeat), DELTA)
    if chains:
        values = np.array(chains) + sum(pending.values()) / len(chains)
        assert (summary.cpt, summary.cpt_p90) == approx((values.mean(), np.percentile(values, 90)))
    else:
        assert (summary.cpt, summary.cpt_p90, summary.sunk_cost) == (None, None, sum(cost))


@given(st.lists(st.tuples(st.floats(0, 100), st.integers(1, 5)), min_size=1))
def test_a_weight_stands_for_copies(pairs):
    values, weights = map(np.array, zip(*pairs, strict=True))
    shares = [0, 0.25, 0.9, 1]
    expected = np.quantile(np.repeat(values, weights), shares)
    assert quantiles(values, shares, weights.astype(float)) == approx(expected)


def test_uncosted_attempts_leave_both_sides_of_cpt():
    summary = summarise(sample([2, 1, 0], [1, 0, 1], costed=[1, 1, 0]))
    assert (summary.cpt, summary.cpt_floor, summary.success_rate) == approx((3, 1.5, 2 / 3))


def test_an_uncosted_pass_ends_its_chain():
    summary = summarise(sample([1, 0, 6, 2], [0, 1, 1, 1], task=[0, 0, 0, 1], costed=[1, 0, 1, 1]))
    assert summary.cpt_p90 == approx(np.percentile([6.5, 2.5], 90))


def test_cpt_and_its_interval_never_fall_below_the_floor():
    summary = summarise(sample([1] * 10 + [50] * 10, [1] * 10 + [0] * 10, costed=[1] * 10 + [0] * 10))
    assert (summary.costed_cost, summary.costed_passed) == (10, 10)
    assert summary.cpt == summary.cpt_floor == summary.cpt_p90 == 51
    assert summary.cpt_ci[0] < 51 < summary.cpt_ci[1]


def test_tail_sampling_is_undone_by_the_weights():
    kept = summarise(sample([1] * 5 + [3] * 10, [1] * 5 + [0] * 10, weight=[10] * 5 + [1] * 10))
    assert (kept.cpt, kept.success_rate, kept.attempt_cost_p90) == approx((80 / 50, 50 / 60, 3))


def test_a_verdict_without_its_spans_does_not_lower_cpt():
    seen = [1, 1, 0, 0, 0, 0, 0, 0]
    summary = summarise(sample(seen, [1, 0] * 4, costed=seen, weight=[4, 4] + [1] * 6, outcome_weight=1))
    assert (summary.cpt, summary.success_rate) == (2, 0.5)


def test_graded_cpt_leaves_out_the_ungraded():
    summary = summarise(sample(1, [1, 0, 0, 0], graded=[1, 1, 0, 0]))
    assert (summary.cpt, summary.graded_cpt, summary.verdict_coverage) == (4, 2, 0.5)


def test_the_interval_needs_five_passing_tasks():
    assert (
        summarise(sample(range(1, 41), [1] * 40, np.repeat(range(4), 10), list(range(10)) * 4)).cpt_ci is None
    )
    assert summarise(sample(range(1, 11), [1, 0] * 5)).cpt_ci is not None


@pytest.mark.parametrize("tasks", [30, 1000])
def test_one_failure_among_identical_tasks_gives_a_modest_interval(tasks):
    low, high = cpt_interval(np.ones(tasks), np.arange(tasks).clip(max=1).astype(float))
    assert 1 - 1 / tasks < low < tasks / (tasks - 1) < high < 1 + 7 / tasks


def test_repeats_that_agree_add_nothing_to_the_success_interval():
    tasks = np.repeat(range(40), 4)
    low, high = summarise(sample(1, tasks < 30, tasks, [0, 1, 2, 3] * 40), DELTA).success_rate_ci
    assert (low, high) == approx(wilson(0.75, 40), abs=0.005)


def test_pass_k_counts_a_repeat_as_solved_if_any_try_passes():
    summary = summarise(sample(1, [0, 1, 1, 0, 1], task=[0, 0, 0, 0, 1], repeat=[0, 0, 1, 2, 0]))
    assert summary.pass_k == approx({"1": (2 / 3 + 1) / 2, "2": 1 / 3, "3": 0})


def test_capped_retries():
    assert list(vars(capped_retries(0.5, 2.0, 3)).values()) == [3, 0.875, 1.75, 3.5]
    assert list(vars(capped_retries(0, 2.0, 3)).values()) == [3, 0, 3, 6]


def test_cpct_by_level_with_a_cap_quality_and_time():
    work = sample(
        [1, 2, 10, 3],
        [1, 1, 0, 1],
        acceptance_level=[NAN, 2, 2, 2],
        quality=[1, 0.7, 0, 0.3],
        elapsed_s=[360, 720, 1800, 720],
    )
    first, second, third = completed(work, cap=4, hourly_value=60)
    assert (first.actual_cost, first.capped_cost, first.acceptance_rate) == (16, 10, 0.75)
    assert (first.cpct, first.qcpct, first.tcpct) == approx((10 / 3, 10 / 2, 70 / 3))
    assert (second.cpct, second.qcpct, second.tcpct) == approx((5, 10, 35))
    assert (third.cpct, third.qcpct, third.tcpct, third.accepted) == (None, None, None, 0)


def test_unknown_quality_and_time_are_not_zero():
    (level,) = completed(sample(1, [1, 1], acceptance_level=NAN, quality=[0.5, NAN], elapsed_s=NAN), None, 60)
    assert (level.qcpct, level.quality_coverage, level.tcpct) == (2, 0.5, None)


def test_a_leak_rate_is_trusted_only_when_two_raters_agree():
    def rated(rater, rejects):
        return [(item, rater, item not in rejects) for item in range(20)]

    agreed = leak_rate(rated("a", {0, 1, 2}) + rated("b", {0, 1, 2, 3}))
    assert (agreed.rate, agreed.raters, agreed.trusted) == (0.2, 2, True)
    assert not leak_rate(rated("a", {0, 1})).trusted
    assert not leak_rate(rated("a", {0, 1}) + rated("b", {2, 3})).trusted
    assert leak_rate(rated("a", {0}) + rated("b", ()) + rated("c", ())).rate == 0
    assert leak_rate([]) is None


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_frontier_holds_the_points_that_none_beats(points):
    def beats(one, other):
        return one != other and one[0] <= other[0] and one[1] >= other[1]

    for point, by in zip(points, dominators(points), strict=True):
        assert not any(beats(other, point) for other in points) if by is None else beats(points[by], point)


def test_sizes_are_the_least_that_detect_the_change():
    noise, effect = Noise(within=1.5, between=0.2), math.log1p(0.3)
    tasks, repeats = tasks_needed(noise, effect, 2), repeats_needed(noise, effect, 40)
    assert detectable_change(noise, tasks, 2) <= 0.3 < detectable_change(noise, tasks - 1, 2)
    assert detectable_change(noise, 40, repeats) <= 0.3 < detectable_change(noise, 40, repeats - 1)
    assert repeats_needed(noise, effect, 10) is None


def test_a_pilot_measures_noise_within_tasks_only():
    task, passes = np.array([0, 0, 1, 1]), np.ones(4)
    assert pilot_noise(task, np.array([1.0, 1, 9, 9]), passes).within == 0
    assert pilot_noise(task, np.array([1.0, 3, 1, 3]), passes).within == approx(1)


def test_windows_follow_the_zone_across_a_clock_change():
    paris = ZoneInfo("Europe/Paris")
    day = window_at(datetime(2026, 10, 25, 12, tzinfo=UTC), "day", paris)
    assert (day.label, day.end - day.start) == ("2026-10-25", timedelta(hours=25))
    times = np.array(["2026-10-25T01:30", "NaT", "2026-10-25T00:30", "2026-10-25T01:00"], "datetime64[us]")
    hours, index = windows_of(times, "hour", paris)
    assert [hour.label for hour in hours] == ["2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"]
    assert index.tolist() == [1, -1, 0, 1]
    new_year = datetime(2026, 12, 31, 23, 30, tzinfo=UTC)
    assert [window_at(new_year, unit, paris).label for unit in ("week", "month")] == ["2026-12-28", "2027-01"]


@given(st.lists(st.text("'=+-@ \t\ra1", max_size=4), min_size=1))
def test_spreadsheet_text_is_no_formula_and_can_be_read_back(texts):
    safe = guarded(pa.table({"name": texts}))["name"]
    assert not any(text.lstrip().startswith(tuple("=+-@")) for text in safe.to_pylist())
    assert unguarded(safe).to_pylist() == texts


def test_csv_keeps_negative_numbers_and_leaves_unknowns_empty():
    assert csv_text(pa.table({"=a": ["-1", None], "b": [-1.5, None]})) == '"\'=a","b"\n"\'-1",-1.5\n,\n'
