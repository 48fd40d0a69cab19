"""What a log says, whichever program wrote it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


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
