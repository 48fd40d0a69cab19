"""Whether the intervals cover and the gate decides as they should, on simulated suites.

    python -m benchmarks.statistics [--suites 2000] [--resamples 1000]

Attempt costs are log-normal with a coefficient of variation of 1.2, four fifths of the log variance
lying between tasks. 64% of attempts pass, and tasks differ in difficulty as in the public tau-bench
airline runs, whose pass^1 of 0.420 and pass^2 of 0.273 give a correlation of 0.4 between repeats.
"""

import argparse
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.analysis.comparison import differences, pair
from otel_cpt.analysis.gate import Rules, Verdict, decide
from otel_cpt.analysis.sample import Sample
from otel_cpt.analysis.summary import summarise

LOG_VARIANCE = math.log(1 + 1.2**2)
TASK_SHARE = 0.8
SUCCESS = 0.64
TRUE_CPT = 1 / SUCCESS


@dataclass(frozen=True)
class Suite:
    """Tasks, each with its typical cost and its chance of being solved."""

    log_cost: np.ndarray
    chance: np.ndarray
    first_id: int = 0

    @classmethod
    def draw(cls, rng, tasks, correlation=0.4, first_id=0):
        log_cost = rng.normal(-LOG_VARIANCE / 2, math.sqrt(LOG_VARIANCE * TASK_SHARE), tasks)
        if not correlation:
            return cls(log_cost, np.full(tasks, SUCCESS), first_id)
        size = 1 / correlation - 1
        return cls(log_cost, rng.beta(SUCCESS * size, (1 - SUCCESS) * size, tasks), first_id)

    def run(self, rng, repeats, factor=1.0):
        task = np.repeat(np.arange(len(self.chance)), repeats)
        noise = rng.normal(0, math.sqrt(LOG_VARIANCE * (1 - TASK_SHARE)), len(task))
        ones = np.ones(len(task))
        return Sample(
            task=task + self.first_id,
            repeat=np.tile(np.arange(repeats), len(self.chance)),
            attempt=ones,
            passed=rng.random(len(task)) < self.chance[task],
            graded=ones > 0,
            costed=ones > 0,
            cost=factor * np.exp(self.log_cost[task] + noise),
            weight=ones,
            outcome_weight=ones,
        )


def covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def coverage(rng, suites, tasks, repeats, resampling):
    """The share of suites in which each interval holds the true value. The candidate costs 30% more."""
    hits = Counter()
    for _ in range(suites):
        suite = Suite.draw(rng, tasks)
        before, after = suite.run(rng, repeats), suite.run(rng, repeats, 1.3)
        others = Suite.draw(rng, tasks, first_id=tasks).run(rng, repeats, 1.3)
        alone = summarise(before, resampling)
        paired = differences(pair(before, after), resampling)
        hits.update(
            {
                "CPT": covers(alone.cpt_ci, TRUE_CPT),
                "success": covers(alone.success_rate_ci, SUCCESS),
                "CPT change": covers(paired.cpt_change_ci, 0.3),
                "CPT difference": covers(paired.cpt_difference_ci, 0.3 * TRUE_CPT),
                "success difference": covers(paired.success_difference_ci, 0),
                "unpaired change": covers(differences(pair(before, others), resampling).cpt_change_ci, 0.3),
            }
        )
    return {name: count / suites for name, count in hits.items()}


def stopped(rng, suites, tasks, repeats, factor, resampling, correlation=0.4):
    """The share of builds that the gate stops, and that it would stop with the bands alone."""
    stops = Counter()
    for _ in range(suites):
        suite = Suite.draw(rng, tasks, correlation)
        sides = pair(suite.run(rng, repeats), suite.run(rng, repeats, factor))
        moved = differences(sides, resampling)
        for strict in (False, True):
            verdict = decide(sides, moved, Rules(strict=strict)).verdict
            stops[strict] += verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE)
    return stops[False] / suites, stops[True] / suites


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suites", type=int, default=2000)
    parser.add_argument("--resamples", type=int, default=1000)
    args = parser.parse_args()
    suites, resampling = args.suites, Resampling(args.resamples)
    rng = np.random.default_rng(2027)
    print(f"Coverage of 95% intervals, {suites:,} suites each")
    for tasks, repeats in ((30, 4), (400, 1)):
        shares = coverage(rng, suites, tasks, repeats, resampling)
        print(
            f"  {tasks} x {repeats}: " + ", ".join(f"{name} {share:.1%}" for name, share in shares.items()),
            flush=True,
        )
    print("Builds stopped at 90 tasks x 2 (with --strict)")
    for correlation in (0.4, 0.8, 0.0):
        cells = [
            "{} {:.1%} ({:.1%})".format(name, *stopped(rng, suites, 90, 2, factor, resampling, correlation))
            for name, factor in (("identical", 1), ("+30%", 1.3))
        ]
        print(f"  outcomes of a task correlated {correlation}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
