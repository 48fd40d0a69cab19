"""What a log says, whichever program wrote it."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from otel_cpt.errors import InputError
from otel_cpt.importers.spans import EARLIEST, LATEST


def _plausible(moment: datetime) -> datetime:
    if not EARLIEST.year <= moment.year < LATEST.year:
        raise ValueError(f"the year is not between {EARLIEST.year} and {LATEST.year}")
    return moment


Count = Annotated[int, BeforeValidator(lambda count: count or 0), Field(ge=0, le=10**15)]
Dollars = Annotated[float, Field(ge=0, lt=1e6)]
Time = Annotated[datetime, AfterValidator(_plausible)]


class Shape(BaseModel):
    """The part of a JSON object that is read. Everything else, prompts included, is dropped."""

    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)


AnyShape = TypeVar("AnyShape", bound=Shape)


def parse(shape: type[AnyShape], document: object, place: str) -> AnyShape:
    """From JSON text or its value. The error does not quote the input, which may be a prompt."""
    try:
        return (
            shape.model_validate_json(document)
            if isinstance(document, bytes)
            else shape.model_validate(document)
        )
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {where + ': ' if where else ''}{first['msg']}") from None


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def dig(value: Any, *keys: str) -> Any:
    """What lies at these keys of free-form JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class Usage:
    """Input includes the cache, and output the reasoning."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cache_write_1h: int = 0
    web_searches: int = 0

    @classmethod
    def by_total(cls, total: int, given: int, output: int, read: int, write: int, reasoning: int) -> "Usage":
        """For harnesses whose counts overlap with one provider or version and not with another."""
        cache, excess = read + write, total - given - output
        cache_apart = cache > given or excess in (cache, cache + reasoning)
        reasoning_apart = reasoning > output or excess - cache * cache_apart == reasoning
        return cls(given + cache * cache_apart, output + reasoning * reasoning_apart, read, write, reasoning)


@dataclass
class Call:
    name: str
    """Unique in its attempt, and the same whenever the log is read."""
    model: str | None
    usage: Usage | None
    requests: int = 1
    """How many requests the usage sums up; 0 if unknown."""
    cost: float | None = None
    """The harness's estimate, used only for a model that has no price."""
    start: datetime | None = None
    end: datetime | None = None
    failed: bool = False
    running_total: bool = False
    """The usage of the whole attempt so far, which a later log of it replaces."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further columns of spans.py: role, provider, service_tier and so on."""


@dataclass
class Attempt:
    name: str
    """Unique among all attempts. Files that name the same one are put together."""
    labels: dict[str, Any]
    calls: list[Call]
    outcome: str | None = None
    graded_by: str = "verifier"
    start: datetime | None = None
    end: datetime | None = None
    seconds: float = 0
    """Its duration, when the log has no times."""
    helpers: list[str] = field(default_factory=list)
    """The names of its sub-agents' logs, which are no attempts of their own."""
