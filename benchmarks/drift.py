"""How often alerts are false, how soon true ones come, and whether they name the right cause.

`python -m benchmarks.drift [--scale 0.1] [--only WORD]`. Every run is seeded. Each has 7 days of history
first; a quiet month is the 30 days after them, and a change is planted on day 7.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.drift_traffic import START, Traffic, alerts_of, traffic
from otel_cpt.alerting.histories import micros
from otel_cpt.analysis.drift.split import PARTS

ONSET = 7 * 24
PUBLIC_RUNS = Path(__file__).parents[2] / "shared" / "public" / "runs" / "openhands_index.csv"


def after(run: Traffic) -> np.ndarray:
    return run.hour >= ONSET


def last(run: Traffic, hours: float) -> np.ndarray:
    return run.hour >= run.hour[-1] - hours


def late_verdicts(run: Traffic) -> None:
    """Failures are known at once, while passes wait up to half a day for their verifier."""
    run.unverified = run.passed & last(run, run.rng.uniform(0, 12, len(run.hour)))
    run.verdict_hours = 12


def still_running(run: Traffic) -> None:
    run.unverified = last(run, run.calls / 2)
    run.verdict_hours = np.quantile(run.calls / 2, 0.99)
    run.price = np.where(run.unverified, run.rng.random(len(run.hour)), 1)


def daytime(hour: np.ndarray) -> np.ndarray:
    return (0.5 - 0.48 * np.cos(hour * 2 * np.pi / 24)) * np.where(hour // 24 % 7 < 5, 1, 0.3)


def office_hours(hour: np.ndarray) -> np.ndarray:
    return (hour % 24 >= 9) & (hour % 24 < 17) & (hour // 24 % 7 < 5)


def cost_cycle(run: Traffic) -> None:
    run.price *= 1 + 0.2 * np.sin(run.hour * 2 * np.pi / 24)


def one_runaway(run: Traffic) -> None:
    run.calls[run.rng.choice(np.flatnonzero(after(run)))] = 20_000


def daily_configs(run: Traffic) -> None:
    run.config = ((run.hour + 14) // 24).astype(np.int64)


def retries(run: Traffic) -> None:
    """Tasks of three attempts, which share their size and mostly their outcome."""
    first = np.arange(len(run.hour)) // 3 * 3
    run.task, run.calls = first, run.calls[first]
    run.passed = np.where(run.chance(0.7), run.passed[first], run.passed)


@cache
def public_strata() -> list[tuple[np.ndarray, np.ndarray]]:
    """The costs and outcomes of each benchmark and model with 100 attempts, a fifth of them passing."""
    table = (
        pyarrow.csv.read_csv(PUBLIC_RUNS).select(["task_type", "config", "cost_usd", "outcome"]).drop_null()
    )
    lists = table.group_by(["task_type", "config"], use_threads=False).aggregate(
        [("cost_usd", "list"), ("outcome", "list")]
    )
    strata = [
        (np.array(r["cost_usd_list"]), np.array(r["outcome_list"]) == "pass") for r in lists.to_pylist()
    ]
    return [(cost, passed) for cost, passed in strata if len(cost) >= 100 and passed.mean() >= 0.2]


def public_costs(run: Traffic) -> None:
    cost, passed = public_strata()[run.rng.integers(len(public_strata()))]
    drawn = run.rng.integers(len(cost), size=len(run.hour))
    run.cost, run.passed = cost[drawn], passed[drawn]


def dearer(rise: float) -> Callable[[Traffic], None]:
    def edit(run: Traffic) -> None:
        (run.price if run.cost is None else run.cost)[after(run)] *= 1 + rise

    return edit


def planted(cause: str, rise: float = 0.2) -> Callable[[Traffic], None]:
    return lambda run: run.plant(cause, rise, after(run))


def creep(daily: float) -> Callable[[Traffic], None]:
    def edit(run: Traffic) -> None:
        run.price *= 1 + daily * np.maximum(run.hour - ONSET, 0) / 24

    return edit


def no_passes(run: Traffic) -> None:
    run.passed &= ~after(run)


def runaways(run: Traffic) -> None:
    run.calls[after(run) & run.chance(0.01)] *= 50


@dataclass(frozen=True)
class Scenario:
    name: str
    runs: int
    edits: tuple[Callable[[Traffic], None], ...] = ()
    hourly: float = 100
    days: float = 37
    busy: Callable[[np.ndarray], np.ndarray] | None = None
    strata: int = 1
    """The edits apply to the first; the others are quiet."""
    kind: str = "cpt"

    def alerts(self, seed: int) -> list:
        runs = [traffic([seed, index], self.days, self.hourly, self.busy) for index in range(self.strata)]
        for edit in self.edits:
            edit(runs[0])
        return [alert for index, run in enumerate(runs) for alert in alerts_of(run, f"type-{index}")]


QUIET = [
    Scenario("100 an hour", 300),
    Scenario("5 an hour", 200, hourly=5),
    Scenario("5,000 an hour", 2, hourly=5000),
    Scenario("late verdicts", 40, (late_verdicts,)),
    Scenario("long attempts still running", 40, (still_running,)),
    Scenario("daily and weekly traffic cycle", 40, hourly=250, busy=daytime),
    Scenario("daily cycle in cost, ±20%", 40, (cost_cycle,)),
    Scenario("quiet stratum, office hours", 200, hourly=4, busy=office_hours),
    Scenario("one runaway attempt", 40, (one_runaway,)),
    Scenario("correlated retries", 40, (retries,)),
    Scenario("daily config changes", 40, (daily_configs,)),
    Scenario("public costs", 60, (public_costs,)),
    Scenario("20 strata at once", 10, strata=20),
    Scenario("+5%, under the minimum effect", 40, (dearer(0.05),)),
    Scenario("+5%, 5,000 an hour", 2, (dearer(0.05),), hourly=5000, days=17),
]
CHANGES = [
    Scenario("+20% in cost", 200, (dearer(0.2),), days=10),
    Scenario("+20% through success rate", 200, (planted("success_rate"),), days=10),
    Scenario("+50% in cost", 40, (dearer(0.5),), days=8),
    Scenario("+20%, 5 an hour", 100, (dearer(0.2),), hourly=5),
    Scenario("+50%, 5 an hour", 100, (dearer(0.5),), hourly=5, days=20),
    Scenario("+20%, 5,000 an hour", 5, (dearer(0.2),), hourly=5000, days=7.25),
    Scenario("+20%, traffic cycle", 40, (dearer(0.2),), hourly=250, busy=daytime, days=11),
    Scenario("+20%, daily cycle in cost", 40, (cost_cycle, dearer(0.2)), days=11),
    Scenario("+20%, daily config changes", 40, (daily_configs, dearer(0.2)), days=11),
    Scenario("+20%, public costs", 100, (public_costs, dearer(0.2)), days=14),
    Scenario("+20% in one of 20 strata", 10, (dearer(0.2),), strata=20, days=9),
    Scenario("creep of 1% a day", 20, (creep(0.01),)),
    Scenario("creep of 0.2% a day", 10, (creep(0.002),), days=120),
    Scenario("fall to zero passes", 40, (no_passes,), days=8),
    Scenario("1% of attempts run away", 40, (runaways,), days=10, kind="runaway"),
]
CAUSES = [Scenario(part, 40, (planted(part),), days=9) for part in PARTS if part != "other_costs"]


def hours_after_onset(alert) -> float:
    return (micros(alert.fired_at) - START.astype(np.int64)) / 3600e6 - ONSET


def first_true(scenario: Scenario, seed: int):
    wanted = (scenario.kind, "type-0")
    alerts = (alert for alert in scenario.alerts(seed) if (alert.kind, alert.task_type) == wanted)
    return next((alert for alert in alerts if hours_after_onset(alert) > 0), None)


def quiet(scenario: Scenario) -> str:
    kinds = [{alert.kind for alert in scenario.alerts(seed)} for seed in range(scenario.runs)]
    shares = np.mean([(bool(found), "cpt" in found) for found in kinds], axis=0)
    return f"{shares[0]:9.1%}{shares[1]:9.1%}  {' '.join(sorted(set().union(*kinds)))}"


def change(scenario: Scenario) -> str:
    alerts = [first_true(scenario, seed) for seed in range(scenario.runs)]
    delays = np.array([hours_after_onset(alert) if alert else math.inf for alert in alerts])
    median, slow = np.quantile(delays, [0.5, 0.9], method="higher")
    return f"{np.isfinite(delays).mean():9.0%}{median:9.1f}{slow:9.1f}"


def cause(scenario: Scenario) -> str:
    alerts = filter(None, (first_true(scenario, seed) for seed in range(scenario.runs)))
    return f"{np.mean([alert.largest_part == scenario.name for alert in alerts]):9.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    parser.add_argument("--only", default="", help="the scenarios with this in their name")
    args = parser.parse_args()
    for title, columns, scenarios, measure in (
        ("Quiet months with a false alert", ("any kind", "cpt"), QUIET, quiet),
        ("Hours to find a change", ("found", "median", "P90"), CHANGES, change),
        ("Cause named, of +20%", ("right",), CAUSES, cause),
    ):
        print(f"\n{title:34}{'runs':>5}{''.join(f'{name:>9}' for name in columns)}")
        for scenario in (each for each in scenarios if args.only in each.name):
            scaled = replace(scenario, runs=math.ceil(scenario.runs * args.scale))
            absent = public_costs in scenario.edits and not PUBLIC_RUNS.exists()
            result = f"  skipped: no {PUBLIC_RUNS.name}" if absent else measure(scaled)
            print(f"{scenario.name:34}{scaled.runs:5}{result}", flush=True)


if __name__ == "__main__":
    main()
