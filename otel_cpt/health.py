"""The server's own counters, since it started."""

from collections import Counter
from dataclasses import dataclass, field

DERIVATION = "derivation"
"""Among the failing jobs while some telemetry is set aside because it could not be derived."""


@dataclass
class Health:
    accepted: Counter[str] = field(default_factory=Counter)
    """Records acknowledged, by signal: traces, metrics or logs."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Single bad records, by signal."""
    refused: Counter[str] = field(default_factory=Counter)
    """Whole requests, by reason: damaged, too_large, busy, slow, storage or unauthorized."""
    queued_bytes: int = 0
    """Received and not yet acknowledged."""
    failing_jobs: set[str] = field(default_factory=set)
    """The scheduled jobs whose last run failed."""
    storage_error: str | None = None
    """Why writes fail now; None while they work."""
    logged_at: dict[str, float] = field(default_factory=dict)
    """When each kind of refusal was last logged."""
