"""Agreement with SciPy and statsmodels, wherever they have the statistic."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats import inter_rater
from statsmodels.stats.proportion import proportion_confint

from benchmarks.statistics import Suite, coverage, stopped
from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.analysis.comparison import differences, pair
from otel_cpt.analysis.cpt import cpt_interval
from otel_cpt.analysis.distributions import student
from otel_cpt.analysis.power import Noise, tasks_needed
from otel_cpt.analysis.risk import cohens_kappa
from otel_cpt.analysis.summary import summarise
from tests.statistics.samples import sample


@pytest.mark.parametrize(("passed", "size"), [(0, 1), (1, 1), (1, 2), (0, 10), (3, 10), (10, 10), (172, 200)])
def test_wilson(passed, size):
    interval = summarise(sample(1, np.arange(size) < passed), Resampling(0)).success_rate_ci
    assert interval == approx(proportion_confint(passed, size, method="wilson"), abs=1e-12)


@pytest.mark.parametrize("freedom", [4, 9, 29, 1000])
def test_student(freedom):
    assert [student(share, freedom) for share in (0.8, 0.975)] == approx(
        stats.t.ppf([0.8, 0.975], freedom), 1e-3
    )


def test_kappa():
    rng = np.random.default_rng(1)
    first = rng.random(60) < 0.8
    second = first ^ (rng.random(60) < 0.1)
    table = stats.contingency.crosstab(first, second).count
    assert cohens_kappa(first.tolist(), second.tolist()) == approx(inter_rater.cohens_kappa(table).kappa)
    assert cohens_kappa([True] * 5, [True] * 5) is None


def test_pass_k_is_hypergeometric():
    passed = np.random.default_rng(2).random((20, 6)) < 0.7
    summary = summarise(
        sample(1, passed.ravel(), np.repeat(range(20), 6), list(range(6)) * 20), Resampling(0)
    )
    expected = [stats.hypergeom.pmf(k, 6, passed.sum(axis=1), k).mean() for k in range(1, 7)]
    assert list(summary.pass_k.values()) == approx(expected)


def test_the_tasks_needed_give_a_t_test_its_power():
    tasks = tasks_needed(Noise(within=1.0), 0.4, repeats=1)
    power = [stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, 0.4 * n**0.5) for n in (tasks - 2, tasks)]
    assert power[0] < 0.8 <= power[1]


def ratio(cost, passes, axis=-1):
    return cost.sum(axis) / passes.sum(axis)


def reference(data, statistic, **options):
    found = stats.bootstrap(data, statistic, n_resamples=4000, rng=np.random.default_rng(0), **options)
    return np.array(found.confidence_interval)


def assert_close(ours, theirs, share=0.06):
    assert ours == approx(theirs, abs=share * (theirs[1] - theirs[0]))


def by_task(run):
    return [run.by_task(side) for side in run.costed_sides]


@pytest.mark.parametrize("tasks", [200, 800])
def test_the_cpt_interval_is_close_to_bca_with_or_without_blocks(tasks):
    rng = np.random.default_rng(3)
    columns = by_task(Suite.draw(rng, tasks).run(rng, 2))
    assert_close(cpt_interval(*columns), reference(columns, ratio, paired=True))


def test_the_studentised_interval_equals_a_plain_loop():
    rng = np.random.default_rng(4)
    cost, passes = by_task(Suite.draw(rng, 30).run(rng, 4))

    def estimate(cost, passes):
        influence = cost / cost.mean(-1, keepdims=True) - passes / passes.mean(-1, keepdims=True)
        return np.log(ratio(cost, passes)), stats.sem(influence, axis=-1)

    drawn = np.random.default_rng(0).integers(30, size=(10_000, 30), dtype=np.uint8)
    (value, error), (values, errors) = estimate(cost, passes), estimate(cost[drawn], passes[drawn])
    expected = np.exp(value - error * np.quantile((values - value) / errors, [0.975, 0.025]))
    assert cpt_interval(cost, passes) == approx(expected)


def test_paired_differences():
    rng = np.random.default_rng(5)
    suite = Suite.draw(rng, 200)
    before, after = suite.run(rng, 2), suite.run(rng, 2, 1.2)
    moved, columns = differences(pair(before, after)), [*by_task(before), *by_task(after)]

    def difference(a, b, c, d, axis=-1):
        return ratio(c, d, axis) - ratio(a, b, axis)

    assert_close(moved.cpt_difference_ci, reference(columns, difference, paired=True, method="percentile"))
    assert_close(
        moved.success_difference_ci, stats.ttest_rel(columns[3] / 2, columns[1] / 2).confidence_interval()
    )


def test_the_unpaired_interval_is_welchs_when_all_pass():
    rng = np.random.default_rng(6)
    before, after = rng.normal(10, 1, 400), rng.normal(11, 2, 60)
    sides = pair(sample(before, [1] * 400), sample(after, [1] * 60, range(400, 460)))
    assert not sides.paired
    welch = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert_close(differences(sides).cpt_difference_ci, welch)


def test_a_short_simulation_is_near_the_nominal_rates():
    rng, quick = np.random.default_rng(7), Resampling(300)
    assert min(coverage(rng, 150, 30, 4, quick).values()) >= 0.9
    assert stopped(rng, 100, 90, 2, 1.0, resampling=quick)[0] <= 0.08
    assert stopped(rng, 100, 90, 2, 1.3, resampling=quick)[0] >= 0.72
