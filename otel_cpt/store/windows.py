"""Keeping the table `windows` up to date, a changed day at a time, and reading it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from otel_cpt.analysis.arrays import quantile
from otel_cpt.analysis.cpt import p90_cpt
from otel_cpt.analysis.windows import VERDICT_SHARE, settling_time
from otel_cpt.store.changes import COUNTED, Mark, mark_of, marking, touched_since
from otel_cpt.store.ledger import Ledger, Statement

_DAYS_AT_ONCE = 31

# Percentiles are taken here, where memory is bounded, unless sampling has weighted the attempts.
_WINDOWS = f"""
WITH chosen AS NOT MATERIALIZED (
    SELECT *, outcome = 'pass' AS pass, cost_usd::DOUBLE AS cost,
           CASE WHEN costed AND outcome = 'pass' THEN chain_cost_usd::DOUBLE END AS chain,
           date_trunc('hour', started_at) AS hour, date_trunc('day', started_at)::TIMESTAMP AS day
    FROM attempts WHERE {COUNTED} AND started_at >= $since AND started_at < $until),
sums AS (
    SELECT if(hour IS NULL, 'day', 'hour') AS period, coalesce(hour, day) AS window_start,
           environment, task_type, config, count(*) AS attempts, count(*) FILTER (pass) AS passed,
           count(*) FILTER (outcome = 'fail') AS failed,
           count(*) FILTER (outcome = 'unverified') AS unverified, count(*) FILTER (NOT costed) AS uncosted,
           sum(agent_cost_usd)::DOUBLE AS agent_cost, coalesce(sum(judge_cost_usd), 0)::DOUBLE AS judge_cost,
           coalesce(fsum(cost * weight), 0) AS costed_cost,
           coalesce(fsum(weight) FILTER (costed AND pass), 0) AS costed_passed,
           coalesce(fsum(agent_cost_usd::DOUBLE * outcome_weight), 0) AS floor_cost,
           coalesce(fsum(outcome_weight) FILTER (pass), 0) AS weighted_passed,
           fsum(outcome_weight) AS weighted_attempts,
           quantile_cont(chain, 0.9) - avg(chain) AS above_cpt, quantile_cont(cost, 0.9) AS attempt_cost_p90,
           quantile_disc(epoch(verdict_at - started_at), {VERDICT_SHARE}) FILTER (outcome <> 'unverified')
               AS verdict_delay_s,
           CASE WHEN bool_or(weight <> 1) THEN {{sampled}} END AS sampled
    FROM chosen GROUP BY environment, task_type, config, GROUPING SETS (day, hour))
SELECT * EXCLUDE (above_cpt), window_start + if(period = 'day', 24, 1) * INTERVAL 1 HOUR AS window_end,
       CASE WHEN costed_passed > 0 THEN greatest(costed_cost / costed_passed, floor_cost / weighted_passed)
       END AS cpt,
       cpt + above_cpt AS cpt_p90
FROM sums"""
_SAMPLED = "coalesce(list([cost, coalesce(chain, -1), weight]) FILTER (costed), [])"

_MISCOUNTED = f"""
SELECT DISTINCT day FROM (
    SELECT environment, task_type, config, date_trunc('day', started_at)::TIMESTAMP AS day,
           count(*) AS attempts
    FROM attempts WHERE {COUNTED} GROUP BY ALL
    UNION ALL
    SELECT environment, task_type, config, window_start, -attempts FROM windows WHERE period = 'day')
GROUP BY environment, task_type, config, day HAVING sum(attempts) <> 0"""

_VERDICT_DELAYS = """
SELECT task_type, max(verdict_delay_s) AS delay FROM (
    FROM windows WHERE period = 'day'
    QUALIFY window_start > max(window_start) OVER (PARTITION BY task_type) - INTERVAL 14 DAY)
GROUP BY task_type"""

_WRONGLY_MARKED = """
(SELECT unnest(?::VARCHAR[]) AS kind, ?::TIMESTAMP - to_seconds(unnest(?::DOUBLE[])) AS settled)
WHERE task_type = kind AND provisional <> (window_end > settled)"""


def refresh(ledger: Ledger, now: datetime, *, recount: bool = False) -> None:
    """`recount` also finds the rare day that only lost attempts, at the price of reading every start."""
    mark = mark_of(ledger, "windows")
    touched = touched_since(ledger, mark)
    days = {each.day for each in touched}
    if recount and mark.ran_at:
        days.update(ledger.query(_MISCOUNTED)["day"].to_pylist())
    for since, until in _ranges(sorted(days)):
        statements: list[Statement] = [
            ("DELETE FROM windows WHERE window_start >= ? AND window_start < ?", [since, until]),
            (
                "INSERT INTO windows BY NAME SELECT *, true AS provisional, ? AS price_version FROM fresh",
                [ledger.prices().version],
            ),
        ]
        ledger.write(statements, {"fresh": _windows(ledger, since, until)})
    if touched:
        ledger.write(marking("windows", Mark(max(each.batch for each in touched), ran_at=now)))
    _mark_provisional(ledger, now)


def recent_verdict_delays(ledger: Ledger) -> dict[str, float | None]:
    """By task type, the seconds that verdicts took on the slowest of its last two weeks' days."""
    return {row["task_type"]: row["delay"] for row in ledger.query(_VERDICT_DELAYS).to_pylist()}


def hourly_counts(ledger: Ledger) -> list[dict[str, Any]]:
    """By environment and task type: the `hours` since 1970 with attempts, their `counts` and `unverified`."""
    rows: list[dict[str, Any]] = ledger.query(
        """SELECT environment, task_type, list(hour ORDER BY hour) AS hours,
                  list(attempts ORDER BY hour) AS counts, list(unverified ORDER BY hour) AS unverified
           FROM (SELECT environment, task_type, (epoch(window_start) / 3600)::BIGINT AS hour,
                        sum(attempts)::BIGINT AS attempts, sum(unverified)::BIGINT AS unverified
                 FROM windows WHERE period = 'hour' GROUP BY ALL)
           GROUP BY environment, task_type ORDER BY task_type, environment""",
    ).to_pylist()
    return rows


def _ranges(days: Sequence[datetime]) -> list[tuple[datetime, datetime]]:
    ranges: list[tuple[datetime, datetime]] = []
    for day in days:
        joins = ranges and ranges[-1][1] == day and (day - ranges[-1][0]).days < _DAYS_AT_ONCE
        ranges.append((ranges.pop()[0] if joins else day, day + timedelta(days=1)))
    return ranges


def _windows(ledger: Ledger, since: datetime, until: datetime) -> pa.Table:
    days = {"since": since, "until": until}
    windows = ledger.query(_WINDOWS.format(sampled="true"), days)
    if windows["sampled"].null_count < len(windows):
        windows = _weighted(ledger.query(_WINDOWS.format(sampled=_SAMPLED), days))
    return windows.drop_columns("sampled")


def _weighted(windows: pa.Table) -> pa.Table:
    figures = {name: windows[name].to_pylist() for name in ("cpt_p90", "attempt_cost_p90")}
    for row, (sampled, cpt) in enumerate(zip(windows["sampled"], windows["cpt"], strict=True)):
        if sampled.is_valid:
            costs, chains, weights = np.reshape(sampled.values.flatten().to_numpy(), (-1, 3)).T
            figures["cpt_p90"][row] = p90_cpt(chains[chains >= 0], cpt.as_py(), weights[chains >= 0])
            figures["attempt_cost_p90"][row] = quantile(costs, 0.9, weights)
    for name, values in figures.items():
        windows = windows.drop_columns(name).append_column(name, pa.array(values, pa.float64()))
    return windows


def _mark_provisional(ledger: Ledger, now: datetime) -> None:
    delays = recent_verdict_delays(ledger)
    params = [list(delays), now, [settling_time(delay).total_seconds() for delay in delays.values()]]
    if ledger.query(f"SELECT 1 FROM windows, {_WRONGLY_MARKED} LIMIT 1", params):
        ledger.write([(f"UPDATE windows SET provisional = NOT provisional FROM {_WRONGLY_MARKED}", params)])
