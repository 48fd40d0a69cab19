"""Simulated attempts, as the ledger's view `attempts` would hold them.

By default costs have a coefficient of variation of 1.2 and 64% of attempts pass.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from otel_cpt.alerting.histories import by_scope
from otel_cpt.alerting.replay import fired, replay_scope
from otel_cpt.alerting.settings import AlertSettings

START = np.datetime64("2026-03-02", "us")
HOUR = np.timedelta64(3600 * 10**6, "us")
RATES = {
    "fresh_input": 3e-6,
    "cache_read": 0.3e-6,
    "cache_write": 3.75e-6,
    "reasoning": 15e-6,
    "visible_output": 15e-6,
}
PASSING = 0.64


@dataclass
class Traffic:
    """Arrays with one entry for each attempt, which a scenario edits in place."""

    rng: np.random.Generator
    hour: np.ndarray
    calls: np.ndarray
    tokens: dict[str, np.ndarray]
    """Per call."""
    price: np.ndarray
    """The model's rates, as a multiple of `RATES`."""
    passed: np.ndarray
    unverified: np.ndarray
    config: np.ndarray
    task: np.ndarray
    judge: np.ndarray
    verdict_hours: float = 0.1
    """How long the ledger has seen 99% of verdicts take."""
    cost: np.ndarray | None = None
    """Takes the place of tokens; NaN is unknown."""

    def chance(self, share):
        return self.rng.random(len(self.hour)) < share

    def token_costs(self):
        return {name: self.calls * tokens * RATES[name] * self.price for name, tokens in self.tokens.items()}

    def plant(self, cause, rise, rows):
        """Raise the CPT of these rows by `rise`, through one of the parts that an alert names."""
        costs = {name: cost.sum() for name, cost in self.token_costs().items()}
        extra = rise * sum(costs.values())
        if cause == "success_rate":
            self.passed &= ~(rows & self.chance(1 - 1 / (1 + rise)))
        elif cause == "calls_per_attempt":
            self.calls = np.floor(self.calls * (1 + rise * rows) + self.rng.random(len(rows)))
        elif cause == "model_mix":
            self.price[rows & self.chance(rise / (2 / 3))] *= 5 / 3
        elif cause == "cache_hits":
            missed = extra / (costs["cache_read"] * (RATES["fresh_input"] / RATES["cache_read"] - 1))
            self.tokens["fresh_input"] += self.tokens["cache_read"] * missed * rows
            self.tokens["cache_read"] *= 1 - missed * rows
        else:
            classes = {
                "input_tokens": ["fresh_input", "cache_read", "cache_write"],
                "reasoning_tokens": ["reasoning"],
                "output_tokens": ["visible_output"],
            }[cause]
            for name in classes:
                self.tokens[name] *= 1 + rows * extra / sum(costs[name] for name in classes)

    def table(self, task_type="support"):
        size = len(self.hour)
        known = self.cost is None
        costs = {f"{name}_usd": cost * known for name, cost in self.token_costs().items()}
        cost = sum(costs.values()) if known else self.cost
        passed = self.passed & ~self.unverified
        return pa.table(
            {
                "environment": pa.nulls(size, pa.string()),
                "task_type": pa.repeat(task_type, size),
                "config": _named(self.config, [f"v{index}" for index in range(self.config.max() + 1)]),
                "task_id": self.task,
                "attempt_id": np.arange(size),
                "trace_id": pa.nulls(size, pa.string()),
                "started_at": START + (self.hour * HOUR).astype("timedelta64[us]"),
                "outcome": _named(np.where(self.unverified, 2, passed), ["fail", "pass", "unverified"]),
                "control": np.zeros(size, bool),
                "cost_usd": pa.array(cost, from_pandas=True),
                "chain_cost_usd": np.nan_to_num(cost) * passed,
                "judge_cost_usd": self.judge,
                "weight": np.ones(size),
                "outcome_weight": np.ones(size),
                "model_calls": self.calls * known,
                **{name: self.calls * tokens * known for name, tokens in self.tokens.items()},
                **costs,
            }
        )


def traffic(seed, days, hourly=100, busy=None):
    """`busy` gives, from the hour, the chance that an attempt is made."""
    rng = np.random.default_rng(seed)
    hour = np.sort(rng.uniform(0, 24 * days, rng.poisson(24 * days * hourly)))
    if busy:
        hour = hour[rng.random(len(hour)) < busy(hour)]
    size = len(hour)
    context = rng.lognormal(0, 0.62, size)
    output = context * rng.lognormal(0, 0.4, size)
    return Traffic(
        rng,
        hour,
        calls=np.ceil(rng.lognormal(1.8, 0.73, size)),
        tokens={
            "fresh_input": 1500 * context,
            "cache_read": 12_000 * context,
            "cache_write": 500 * context,
            "reasoning": 200 * output,
            "visible_output": 250 * output,
        },
        price=np.ones(size),
        passed=rng.random(size) < PASSING,
        unverified=np.zeros(size, bool),
        config=np.zeros(size, np.int64),
        task=np.arange(size),
        judge=rng.lognormal(-5, 0.5, size),
    )


def alerts_of(run, task_type="support", decisions=(), **settings):
    """What `drift --replay` finds in these attempts."""
    ((scope, attempts),) = by_scope(run.table(task_type))
    now, chosen = int(attempts.start[-1]), AlertSettings(**settings)
    found, _ = replay_scope(
        scope, attempts, chosen, now=now, verdict_delay_s=3600 * run.verdict_hours, decisions=decisions
    )
    return fired(found, chosen)


def _named(codes, names):
    return pa.array(names).take(codes.astype(np.int64))
