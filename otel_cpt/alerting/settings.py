"""The `[alerts]` section of otel-cpt.toml."""

from pydantic import Field, field_validator

from otel_cpt.alerting.alert import known_kinds
from otel_cpt.settings import Section


class Budget(Section):
    """A limit on all spend, judges and simulators included, in each calendar month of UTC."""

    usd_per_month: float = Field(gt=0)
    task_type: str | None = None
    environment: str | None = None


class AlertSettings(Section):
    interval_s: float = Field(60, gt=0)
    """How often `serve` runs the rules."""
    min_effect: float = Field(0.10, ge=0.01, le=10)
    """The smallest relative change that matters."""
    baseline_days: float = Field(7, ge=2, le=90)
    false_alerts: float = Field(0.02, ge=1e-6, le=0.5)
    """The accepted chance of a false alert, for one task type and config in 30 days."""
    disabled: frozenset[str] = frozenset()
    """Kinds that are never raised."""
    budgets: tuple[Budget, ...] = ()

    @field_validator("disabled")
    @classmethod
    def _known_kinds(cls, kinds: frozenset[str]) -> frozenset[str]:
        return known_kinds(kinds)

    @field_validator("budgets")
    @classmethod
    def _distinct(cls, budgets: tuple[Budget, ...]) -> tuple[Budget, ...]:
        if len({(budget.task_type, budget.environment) for budget in budgets}) < len(budgets):
            raise ValueError("two budgets have the same task_type and environment")
        return budgets
