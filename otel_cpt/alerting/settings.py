"""The `[alerts]` section of otel-cpt.toml."""

from pydantic import Field, field_validator

from otel_cpt.alerting.alert import KINDS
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
    baseline_days: float = Field(7, ge=1, le=90)
    disabled: frozenset[str] = frozenset()
    """Kinds that are never raised."""
    budgets: tuple[Budget, ...] = ()

    @field_validator("disabled")
    @classmethod
    def _known_kinds(cls, kinds: frozenset[str]) -> frozenset[str]:
        if unknown := kinds - KINDS.keys():
            raise ValueError(f"{min(unknown)!r} is not a kind of alert; the kinds are {', '.join(KINDS)}")
        return kinds
