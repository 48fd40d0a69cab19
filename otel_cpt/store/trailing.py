"""Each stratum's sums over a trailing window, in memory that does not grow with the window."""

from datetime import datetime

import pyarrow as pa

from otel_cpt.store import Ledger, Selection

_QUERY = """
WITH settled AS (
    SELECT task_type, max(window_end) AS settled_until FROM windows WHERE NOT provisional GROUP BY ALL),
recent AS NOT MATERIALIZED (
    SELECT *, outcome = 'pass' AS pass, hash(task_type, config, environment) AS stratum
    FROM attempts WHERE NOT control AND {where}),
totals AS (
    SELECT stratum, task_type, config, environment, count(*) AS attempts, count(*) OVER () AS strata,
           count(*) FILTER (pass) AS pass,
           count(*) FILTER (outcome = 'fail') AS fail,
           count(*) FILTER (outcome = 'unverified') AS unverified,
           count(*) FILTER (outcome = 'unverified' AND coalesce(started_at >= settled_until, true))
               AS provisional,
           count(*) FILTER (NOT costed) AS uncosted,
           sum(agent_cost_usd)::DOUBLE AS agent,
           coalesce(sum(judge_cost_usd), 0)::DOUBLE AS judge,
           coalesce(sum(simulator_cost_usd), 0)::DOUBLE AS simulator,
           coalesce(fsum(cost_usd::DOUBLE * weight), 0) AS costed_cost,
           coalesce(fsum(weight) FILTER (costed AND pass), 0) AS costed_passed,
           coalesce(fsum(agent_cost_usd::DOUBLE * outcome_weight), 0) AS floor_cost,
           coalesce(fsum(outcome_weight) FILTER (pass), 0) AS weighted_passed,
           fsum(outcome_weight) AS weighted_attempts
    FROM recent LEFT JOIN settled USING (task_type) GROUP BY stratum, task_type, config, environment
    ORDER BY agent DESC NULLS LAST, attempts DESC, stratum LIMIT {strata}),
tails AS (
    SELECT stratum, list(cost_usd::DOUBLE) AS costs, list(chain_cost_usd::DOUBLE) AS chains,
           list(weight) AS weights
    FROM recent JOIN totals USING (stratum)
    WHERE costed AND hash(attempt_id) % ceil(attempts * least(strata, {strata}) / {rows})::UBIGINT = 0
    GROUP BY stratum)
FROM totals LEFT JOIN tails USING (stratum) ORDER BY task_type, config, environment"""


def trailing_sums(ledger: Ledger, since: datetime, until: datetime, strata: int, rows: int) -> pa.Table:
    """A row for each of the costliest `strata`; the column `strata` counts them all.

    The lists `costs`, `chains` and `weights` describe the costed attempts. They hold `rows` attempts at most,
    shared equally among the strata: one that has more than its share is sampled. The sums are never sampled.
    """
    where, params = Selection(since=since, until=until).where()
    return ledger.query(_QUERY.format(where=where, strata=strata, rows=rows), params)
