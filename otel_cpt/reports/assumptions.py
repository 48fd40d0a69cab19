"""What telemetry cannot know, and the user may state."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from otel_cpt.analysis.ranges import require
from otel_cpt.analysis.risk import Leak
from otel_cpt.errors import UsageError


@dataclass(frozen=True)
class Assumptions:
    """Money is in USD."""

    retry_cap: int = 3
    cleanup_cost: float | None = None
    leak_rates: Mapping[str | None, float] = field(default_factory=dict)
    """By config, in place of an audit. The key None stands for every other config."""
    value: float | None = None
    cost_cap: float | None = None
    hourly_value: float | None = None

    def __post_init__(self) -> None:
        require("the retry cap", self.retry_cap, 1, 10_000)
        require("the cleanup cost", self.cleanup_cost, 0)
        require("the value of a task", self.value, 0)
        require("the cost cap", self.cost_cap, 0)
        require("the value of an hour", self.hourly_value, 0)
        for rate in self.leak_rates.values():
            require("a leak rate", rate, 0, 1)

    def leak(self, config: str | None, audited: Leak | None) -> Leak | None:
        stated = self.leak_rates.get(config, self.leak_rates.get(None))
        return audited if stated is None else Leak(stated)

    def check_configs(self, configs: Collection[str]) -> None:
        """A misspelt name would otherwise leave its config with no leak rate, or with another's."""
        for name in self.leak_rates:
            if configs and name is not None and name not in configs:
                raise UsageError(f"a leak rate is given for the config {name!r}, which has no attempts here")


NO_ASSUMPTIONS = Assumptions()
