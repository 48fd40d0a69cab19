import numpy as np
import pytest
from pytest import approx

from benchmarks.statistics import Suite
from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.analysis.comparison import differences, pair
from otel_cpt.analysis.gate import Rules, across_repeats, decide
from tests.statistics.samples import sample

QUICK = Resampling(1000)


def build(passes, cpt=1.0, tasks=200, first=0):
    """Tasks `first` onwards pass, at the attempt cost that gives this CPT."""
    passed = (np.arange(tasks) - first) % tasks < passes
    return sample(cpt * max(passes, 1) / tasks, passed)


def decision(before, after, **rules):
    sides = pair(before, after)
    return decide(sides, differences(sides, QUICK), Rules(**rules))


@pytest.mark.parametrize(
    ("passes", "cpt", "verdict", "improved"),
    [
        (140, 1.0, "pass", False),
        (130, 1.1, "pass", False),
        (150, 0.9, "pass", False),
        (140, 1.11, "fail", False),
        (120, 1.0, "fail", False),
        (120, 1.5, "fail", False),
        (0, 1.0, "fail", False),
        (2, 50.0, "fail", False),
        (170, 1.5, "needs_decision", False),
        (110, 0.5, "needs_decision", False),
        (140, 0.8, "pass", True),
        (170, 1.0, "pass", True),
        (170, 0.5, "pass", True),
    ],
)
def test_the_pareto_rule(passes, cpt, verdict, improved):
    found = decision(build(140), build(passes, cpt))
    assert (found.verdict, found.improved) == (verdict, improved)


@pytest.mark.parametrize(("passes", "strict_verdict"), [(128, "fail"), (152, "pass")])
def test_a_move_that_may_be_noise_is_inconclusive_unless_strict(passes, strict_verdict):
    before, after = build(140), build(passes, first=50)
    found = decision(before, after)
    assert (found.verdict, found.improved) == ("inconclusive", False)
    assert found.more_repeats >= 1
    assert decision(before, after, strict=True).verdict == strict_verdict


def test_a_gain_that_may_be_noise_does_not_excuse_a_certain_loss():
    assert decision(build(140), build(152, 2.0, first=50)).verdict == "fail"


def test_a_certain_gain_does_not_hide_a_possible_loss():
    assert decision(build(140), build(128, 0.5, first=50)).verdict == "inconclusive"


def test_bands_can_be_widened():
    assert decision(build(140), build(120, 1.2), success_band=0.1, cost_band=0.25).verdict == "pass"


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("tasks", [1, 4, 8])
def test_a_few_tasks_that_agree_are_too_few_to_pass(tasks, strict):
    assert decision(build(tasks, tasks=tasks), build(tasks, tasks=tasks), strict=strict).verdict == "bad_data"


def test_a_noisy_suite_is_too_small_until_it_has_the_repeats_it_was_told_to_add():
    rng = np.random.default_rng(0)
    suite = Suite.draw(rng, 30, correlation=0)
    small = decision(suite.run(rng, 1), suite.run(rng, 1))
    assert (small.verdict, small.detectable_change > 0.5) == ("bad_data", True)
    repeats = 1 + small.more_repeats
    reach = [decision(suite.run(rng, repeats), suite.run(rng, repeats)).detectable_change for _ in range(21)]
    assert np.median(reach) == approx(0.5, abs=0.15)


def test_a_free_baseline_makes_any_cost_worse():
    assert decision(build(140, 0), build(140, 0)).verdict == "pass"
    assert decision(build(140, 0), build(140, 1)).verdict == "fail"


def repeated(costs, passes=(1, 1, 1, 1, 1)):
    return sample(np.tile(costs, 40), np.tile(passes, 40), np.repeat(range(40), 5), list(range(5)) * 40)


def test_one_dear_repeat_breaks_a_band_on_the_percentile():
    steady, erratic = repeated([1] * 5), repeated([1, 1, 1, 1, 1.4])
    assert across_repeats(erratic, 95) == approx(np.percentile([1, 1, 1, 1, 1.4], 95))
    assert decision(steady, erratic).verdict == "pass"
    assert decision(steady, erratic, percentile=95).verdict == "fail"


def test_a_repeat_that_solves_nothing_has_no_finite_cpt():
    once_empty = repeated([1] * 5, (1, 1, 1, 1, 0))
    assert (across_repeats(once_empty, 50), across_repeats(once_empty, 95)) == (1, None)
