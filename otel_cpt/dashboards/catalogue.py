"""The published metrics. Prometheus gets the same names, with underscores for dots."""

from collections.abc import Mapping
from dataclasses import dataclass

ATTRIBUTES = {
    "task_type": "cpt.task.type",
    "config": "cpt.config",
    "environment": "deployment.environment.name",
    "window": "cpt.window",
    "outcome": "cpt.outcome",
    "role": "cpt.role",
    "alert_id": "cpt.alert.id",
    "kind": "cpt.alert.kind",
    "severity": "cpt.alert.severity",
    "state": "cpt.alert.state",
    "largest_part": "cpt.alert.largest_part",
    "hook": "cpt.hook",
    "job_name": "cpt.job",
    "signal": "cpt.signal",
    "reason": "cpt.refusal.reason",
}
"""Each Prometheus label and its OTLP attribute."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    brief: str
    labels: tuple[str, ...] = ()
    counter: bool = False

    def __call__(self, value: float | None, labels: Mapping[str, object] | None = None) -> "Sample":
        """Takes the metric's labels from `labels`, and leaves out those that are None."""
        chosen = {name: (labels or {})[name] for name in self.labels}
        return Sample(self, value, {name: str(label) for name, label in chosen.items() if label is not None})


@dataclass(frozen=True)
class Sample:
    metric: Metric
    value: float | None
    """None when unknown, and then not published."""
    labels: Mapping[str, str]


_STRATUM = ("task_type", "config", "environment", "window")
_ALERT = ("alert_id", "kind", "severity", "task_type", "config", "environment")

CPT = Metric("cpt.cost_per_solved_task_usd", "{USD}", "Cost per solved task.", _STRATUM)
CPT_P90 = Metric("cpt.cost_per_solved_task_p90_usd", "{USD}", "P90 cost per solved task.", _STRATUM)
CPT_FLOOR = Metric(
    "cpt.cost_per_solved_task_floor_usd", "{USD}", "All known spend over all passes.", _STRATUM
)
ATTEMPT_COST_P90 = Metric("cpt.attempt_cost_p90_usd", "{USD}", "P90 cost of a costed attempt.", _STRATUM)
SUCCESS = Metric("cpt.success_ratio", "1", "Passes over attempts, unverified ones included.", _STRATUM)
ATTEMPTS = Metric("cpt.attempts", "{attempt}", "Attempts started in the window.", (*_STRATUM, "outcome"))
UNCOSTED = Metric("cpt.uncosted_attempts", "{attempt}", "Attempts whose cost is not fully known.", _STRATUM)
PROVISIONAL = Metric(
    "cpt.provisional_attempts", "{attempt}", "Unverified attempts whose verdict may yet come.", _STRATUM
)
COSTED_COST = Metric("cpt.costed_cost_usd", "{USD}", "The numerator of CPT.", _STRATUM)
COSTED_PASSED = Metric("cpt.costed_passed", "{attempt}", "The denominator of CPT.", _STRATUM)
SPEND = Metric("cpt.spend_usd", "{USD}", "Known spend on the window's attempts.", (*_STRATUM, "role"))
STRATA_OMITTED = Metric("cpt.strata_omitted", "{stratum}", "Strata left out by max_strata.", ("window",))
FIGURES_AGE = Metric("cpt.figures.age_seconds", "s", "How long ago the figures were computed.")

ALERTS = Metric("cpt.alerts", "{alert}", "Alerts that are pending or firing.", ("state",))
ALERT_FIRING = Metric("cpt.alert.firing", "{alert}", "1 while an alert fires, then 0 for a day.", _ALERT)
ALERT_EXTRA = Metric(
    "cpt.alert.extra_usd_per_day", "{USD}", "What a firing alert costs a day.", (*_ALERT, "largest_part")
)
OUTBOX = Metric("cpt.outbox.messages", "{message}", "Messages that a hook has yet to accept.", ("hook",))
OUTBOX_AGE = Metric("cpt.outbox.oldest_age_seconds", "s", "The longest wait of a message.", ("hook",))

ACCEPTED = Metric("cpt.receiver.accepted", "{record}", "Records acknowledged.", ("signal",), counter=True)
REJECTED = Metric("cpt.receiver.rejected", "{record}", "Single bad records.", ("signal",), counter=True)
REFUSED = Metric("cpt.receiver.refused", "{request}", "Whole requests refused.", ("reason",), counter=True)
QUEUED = Metric("cpt.receiver.queued_bytes", "By", "Received and not yet acknowledged.")
WRITABLE = Metric("cpt.store.writable", "{store}", "1 while writes to the store work, else 0.")
READABLE = Metric("cpt.store.readable", "{store}", "1 while reads from the store work, else 0.")
JOB_FAILING = Metric(
    "cpt.job.failing", "{job}", "1 for a scheduled job whose last run failed.", ("job_name",)
)

METRICS = tuple(metric for metric in list(globals().values()) if isinstance(metric, Metric))
