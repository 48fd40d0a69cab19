"""A request to the API: its parameters, checked, and the attempts that they select."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, ValidationError

from otel_cpt.cli.options import instant
from otel_cpt.errors import UsageError
from otel_cpt.reports.report import Request
from otel_cpt.store.catalogue import Stratum, configs_seen
from otel_cpt.store.views import Views
from otel_cpt.wording import listed


class Params(BaseModel, frozen=True, allow_inf_nan=False):
    since: str | None = None
    until: str | None = None
    timezone: ZoneInfo | None = None
    task_type: str | None = None
    environment: str | None = None
    """Empty for attempts that name no environment."""
    config: str | None = None
    by: Literal["hour", "day", "week", "month"] | None = None
    baseline: str | None = None
    candidate: str | None = None
    task: str | None = None
    outcome: Literal["pass", "fail", "unverified"] | None = None
    min_cost: float | None = Field(None, ge=0)
    max_cost: float | None = Field(None, ge=0)
    limit: int = Field(20, ge=1, le=1000)
    id: str | None = None


@dataclass(frozen=True)
class Question:
    views: Views
    request: Request
    """What the server or the command was given, narrowed to the period asked for."""
    params: Params
    now: datetime

    def stratum(self) -> Stratum:
        """One task type in one environment. Either may go unsaid where there is no other."""
        within, asked = self.request.selection, self.params
        task_type, environment = asked.task_type, asked.environment
        if task_type is None or environment is None:
            seen = configs_seen(self.views.ledger, replace(within, since=None, until=None))
            if task_type is None:
                task_type = _only("task_type", {row["task_type"] for row in seen}, "default")
            if environment is None:
                own = {row["environment"] or "" for row in seen if row["task_type"] == task_type}
                environment = _only("environment", own, "")
        config = within.config if asked.config is None else asked.config
        return Stratum(within.since, within.until, task_type, environment or None, config, within.run_id)

    def needed(self, name: str) -> str:
        value: str | None = getattr(self.params, name)
        if value is None:
            raise UsageError(f"give the parameter {name}")
        return value


def question_of(
    pairs: Sequence[tuple[str, str]], accepted: Collection[str], views: Views, base: Request, now: datetime
) -> Question:
    params = _checked(pairs, accepted)
    zone = params.timezone or base.zone
    since, until = (instant(text, Namespace(timezone=zone)) for text in (params.since, params.until))
    if since and until and since >= until:
        raise UsageError(f"since={params.since} is not before until={params.until}")
    within = base.selection
    within = replace(within, since=since or within.since, until=until or within.until)
    return Question(views, replace(base, selection=within, zone=zone), params, now)


def _checked(pairs: Sequence[tuple[str, str]], accepted: Collection[str]) -> Params:
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in accepted:
            raise UsageError(f"{name!r} is no parameter here; there are: {', '.join(accepted) or 'none'}")
        if name in given:
            raise UsageError(f"{name} is given twice")
        given[name] = value
    try:
        return Params.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{first['loc'][0]}={first['input']!r}: {first['msg']}") from None
    except OSError:
        raise UsageError(f"timezone={given['timezone']!r} is not a time zone") from None


def _only(name: str, values: set[str], otherwise: str) -> str:
    if len(values) > 1:
        choices = listed([repr(value) for value in sorted(values)], 8)
        raise UsageError(f"figures are never pooled across {name}s; give {name} as one of {choices}")
    return next(iter(values), otherwise)
