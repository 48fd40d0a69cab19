"""What the user says about files, and what the import says back. No heavy imports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path


@dataclass(frozen=True)
class Notation:
    """What a table may leave unclear. When None, its own cells must settle it."""

    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    timezone: tzinfo = UTC  # of times that have no offset


@dataclass(frozen=True)
class Choices:
    labels: Mapping[str, str] = field(default_factory=dict)
    """Any of task_id, task_type, config, run_id, repeat and environment."""
    outcome: str | None = None
    model: str | None = None
    judge_model: str | None = None
    started_at: datetime | None = None
    scorer: str | None = None
    pass_score: float | None = None
    exact_labels: bool = False
    notation: Notation = Notation()


@dataclass
class Imported:
    """What one file held. The counts are None for OTLP, where attempts span files."""

    path: Path
    format: str
    attempts: int | None = None
    verdicts: int | None = None
    ignored_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
