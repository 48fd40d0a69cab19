import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from otel_cpt.analysis.drift.budget import LOOKBACK_H, burns
from otel_cpt.analysis.drift.cusum import cusum, tilt
from otel_cpt.analysis.drift.silence import silences
from otel_cpt.analysis.drift.split import Usage, split

RATES = np.array([3, 0.3, 3.75, 15, 15]) / 1e6


def usage(passes=50, calls=4, tokens=(1000, 9000, 0, 0, 500), price=1, other=0):
    """Of 100 attempts. A call costs $0.0132."""
    totals = 100.0 * calls * np.array(tokens)
    costs = totals * RATES * price
    return Usage(100, passes, costs.sum() + 100 * other, 100 * calls, totals, costs)


@pytest.mark.parametrize(
    ("changed", "part", "dollars"),
    [
        ({"passes": 25}, "success_rate", 0.1056),
        ({"calls": 6}, "calls_per_attempt", 0.0528),
        ({"tokens": (2000, 18_000, 0, 0, 500)}, "input_tokens", 0.0456),
        ({"tokens": (10_000, 0, 0, 0, 500)}, "cache_hits", 0.1944),
        ({"tokens": (1000, 9000, 0, 1000, 500)}, "reasoning_tokens", 0.12),
        ({"tokens": (1000, 9000, 0, 0, 600)}, "output_tokens", 0.012),
        ({"price": 2}, "model_mix", 0.1056),
        ({"other": 0.01}, "other_costs", 0.02),
    ],
)
def test_one_factor_takes_the_whole_change(changed, part, dollars):
    parts = split(usage(), usage(**changed))
    assert parts == pytest.approx(dict.fromkeys(parts, 0) | {part: dollars}, abs=1e-12)


def test_two_factors_share_their_product_equally():
    parts = split(usage(), usage(passes=25, calls=8))
    assert parts["success_rate"] == parts["calls_per_attempt"] == pytest.approx(1.5 * 0.1056)


def test_costs_with_a_count_of_calls_but_no_tokens_grow_with_the_calls():
    none = (0,) * 5
    parts = split(usage(tokens=none, other=1), usage(calls=8, tokens=none, other=2))
    assert (parts["calls_per_attempt"], parts["other_costs"]) == pytest.approx((2, 0))


usages = st.builds(
    usage,
    st.integers(1, 100),
    st.integers(0, 9),
    st.tuples(*[st.sampled_from([0, 10, 5000])] * 5),
    st.sampled_from([0, 1, 3]),
    st.sampled_from([0, 0.5]),
)


@given(usages, usages)
def test_parts_sum_to_the_change(before, after):
    whole = after.cost / after.passes - before.cost / before.passes
    assert sum(split(before, after).values()) == pytest.approx(whole, abs=1e-9)


def test_the_cumulative_sum_follows_its_recursion():
    scores = np.random.default_rng(0).normal(-0.1, 1, 500)
    climb, expected = 2.0, []
    for score in scores:
        expected.append(climb := max(climb + score, 0))
    assert cusum(scores, 2.0) == pytest.approx(expected)


def test_the_tilt_is_close_to_the_exact_root_for_skewed_scores():
    costs = np.minimum(np.random.default_rng(0).lognormal(0, 0.94, 50_000), 9)
    centred = costs / costs.mean() - 1
    exact = brentq(lambda theta: np.exp(theta * (centred - 0.1)).mean() - 1, 0.01, 5)
    assert tilt(0.1, (centred**2).mean(), (centred**3).mean()) == pytest.approx(exact, rel=0.03)


def silent(active, until, hourly=100):
    hours = np.array([hour for hour in range(until) if active(hour)])
    return silences(hours, np.full(len(hours), hourly), until)


def test_a_busy_task_type_is_missed_after_an_hour():
    assert silent(lambda hour: hour < 200, 201) == [(200, 201, None)]


def test_an_outage_does_not_excuse_the_next():
    assert silent(lambda hour: not 100 <= hour < 130 and hour < 200, 203) == [
        (100, 101, 130),
        (200, 201, None),
    ]


def test_a_quiet_task_type_is_given_time():
    assert silent(lambda hour: hour < 300, 320, hourly=1) == []
    assert silent(lambda hour: hour < 300, 340, hourly=1) == [(300, 330, None)]


def test_weekends_are_no_silence_but_a_missing_week_is():
    def office(hour):
        return 9 <= hour % 24 < 17 and hour // 24 % 7 < 5 and hour < 21 * 24

    assert silent(office, 21 * 24) == []
    ((first, fired, _),) = silent(office, 28 * 24)
    assert first == 18 * 24 + 17
    assert 21 * 24 + 9 < fired < 24 * 24


def test_a_budget_on_course_is_quiet_and_a_doubled_rate_fires_before_it_is_spent():
    spend = np.ones(LOOKBACK_H + 720)
    assert burns(spend, 720, 750, 0.05) == []
    spend[LOOKBACK_H + 240 :] = 2
    (burn,) = burns(spend, 720, 750, 0.05)
    assert 240 < burn.fired < 240 + 24
    assert burn.spent < 300
    assert burn.ended is None


def test_a_spike_ends_once_it_is_no_longer_projected():
    spend = np.ones(LOOKBACK_H + 720)
    spend[LOOKBACK_H + 10] = 100
    (burn,) = burns(spend, 720, 1000, 0.05)
    assert (burn.fired, burn.ended) == (11, 11 + LOOKBACK_H)
