"""The value of each metric."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from otel_cpt.alerting.alert import Alert, State
from otel_cpt.analysis.arrays import Floats, quantile, ratio
from otel_cpt.analysis.cpt import cpt, p90_cpt
from otel_cpt.dashboards import catalogue
from otel_cpt.dashboards.catalogue import Sample
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.health import Health
from otel_cpt.store import Ledger, outbox
from otel_cpt.store.priority import Priority, running_as
from otel_cpt.store.trailing import trailing_sums

MAX_ALERTS = 1000
PERCENTILE_ROWS = 2_000_000
_CLOCK_SKEW = timedelta(minutes=5)
_RESOLVED_SHOWN = timedelta(days=1)
"""deploy/prometheus/rules.yml looks back this far for an alert's last value."""
_LISTS = ("costs", "chains", "weights")


def figures(ledger: Ledger, settings: PublishSettings, now: datetime) -> list[Sample]:
    samples: list[Sample] = []
    for hours in sorted(set(settings.window_hours)):
        window = {"window": f"{hours}h"}
        since, until = now - timedelta(hours=hours), now + _CLOCK_SKEW
        table = trailing_sums(ledger, since, until, settings.max_strata, PERCENTILE_ROWS)
        rows = table.drop_columns(list(_LISTS)).to_pylist()
        for index, row in enumerate(rows):
            samples += _stratum(row | window, *(_floats(table[name][index]) for name in _LISTS))
        samples.append(catalogue.STRATA_OMITTED(rows[0]["strata"] - len(rows) if rows else 0, window))
    return samples


def _stratum(row: dict[str, Any], costs: Floats, chains: Floats, weights: Floats) -> Iterator[Sample]:
    floor_sides = row["floor_cost"], row["weighted_passed"]
    estimate = cpt(row["costed_cost"], row["costed_passed"], *floor_sides)
    passed = ~np.isnan(chains)
    cost_is_known = row["uncosted"] < row["attempts"] or row["agent"]
    yield catalogue.CPT(estimate, row)
    yield catalogue.CPT_P90(p90_cpt(chains[passed], estimate, weights[passed]), row)
    yield catalogue.CPT_FLOOR(ratio(*floor_sides) if cost_is_known else None, row)
    yield catalogue.ATTEMPT_COST_P90(quantile(costs, 0.9, weights), row)
    yield catalogue.SUCCESS(ratio(row["weighted_passed"], row["weighted_attempts"]), row)
    yield catalogue.UNCOSTED(row["uncosted"], row)
    yield catalogue.PROVISIONAL(row["provisional"], row)
    yield catalogue.COSTED_COST(row["costed_cost"], row)
    yield catalogue.COSTED_PASSED(row["costed_passed"], row)
    for outcome in ("pass", "fail", "unverified"):
        yield catalogue.ATTEMPTS(row[outcome], row | {"outcome": outcome})
    yield catalogue.SPEND(row["agent"] if cost_is_known else None, row | {"role": "agent"})
    for role in ("judge", "simulator"):
        yield catalogue.SPEND(row[role], row | {"role": role})


def _floats(cell: pa.ListScalar) -> Floats:
    """Nulls become NaN."""
    return np.asarray(cell.values.to_numpy(zero_copy_only=False) if cell.is_valid else [], float)


@running_as(Priority.SCHEDULED)
def alerts(ledger: Ledger, now: datetime) -> list[Sample]:
    counts = outbox.alert_counts(ledger)
    samples = [
        catalogue.ALERTS(counts.get(state, 0), {"state": state}) for state in (State.PENDING, State.FIRING)
    ]
    for row in outbox.announced_alerts(ledger, now - _RESOLVED_SHOWN)[:MAX_ALERTS]:
        alert = Alert.from_row(row)
        labels = row | {"alert_id": alert.id, "severity": alert.severity}
        samples.append(catalogue.ALERT_FIRING(alert.state is State.FIRING, labels))
        if alert.state is State.FIRING:
            samples.append(catalogue.ALERT_EXTRA(alert.extra_usd_per_day, labels))
    for row in outbox.backlog(ledger):
        samples.append(catalogue.OUTBOX(row["messages"], row))
        samples.append(catalogue.OUTBOX_AGE(max(0, (now - row["oldest"]).total_seconds()), row))
    return samples


def health(state: Health) -> Iterator[Sample]:
    # Counters start at 0, or rate() would miss their first step.
    for signal in ("traces", "metrics", "logs"):
        yield catalogue.ACCEPTED(state.accepted[signal], {"signal": signal})
        yield catalogue.REJECTED(state.rejected[signal], {"signal": signal})
    reasons = dict.fromkeys(("damaged", "too_large", "busy", "storage", "unauthorized"), 0) | dict(
        state.refused
    )
    for reason, count in reasons.items():
        yield catalogue.REFUSED(count, {"reason": reason})
    yield catalogue.QUEUED(state.queued_bytes)
    yield catalogue.WRITABLE(state.storage_error is None)
    for name in sorted(state.failing_jobs.copy()):
        yield catalogue.JOB_FAILING(1, {"job_name": name})
