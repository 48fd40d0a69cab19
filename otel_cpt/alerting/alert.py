"""An alert, its states, and its JSON and table forms."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

KINDS = {
    "cpt": "Cost per solved task rose",
    "cpt_p90": "P90 cost per solved task rose",
    "attempt_cost_p90": "P90 attempt cost rose",
    "runaway": "Runaway attempts",
    "success_rate": "Success rate fell",
    "judge_spend": "Judge spend rose",
    "budget": "Budget is burning too fast",
    "no_data": "No data",
    "unpriced": "More attempts are unpriced",
    "unverified": "More attempts are unverified",
    "price_change": "List prices changed",
}
"""Each kind and its title."""

NOTICES = frozenset({"price_change"})
"""Kinds that inform and need nobody woken."""

_TIMES = ("started_at", "updated_at", "fired_at", "resolved_at", "acknowledged_at")


def known_kinds(kinds: frozenset[str]) -> frozenset[str]:
    if unknown := kinds - KINDS.keys():
        raise ValueError(f"{min(unknown)!r} is not a kind of alert; the kinds are {', '.join(KINDS)}")
    return kinds


class State(StrEnum):
    PENDING = "pending"
    """Evidence is building. Hooks are not told."""
    FIRING = "firing"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class Alert:
    """One episode. Its id, kind and labels never change once it fires; its figures may."""

    id: str
    kind: str
    state: State
    started_at: datetime
    """When the change is estimated to have begun. All times are aware and in UTC."""
    updated_at: datetime
    task_type: str | None = None
    config: str | None = None
    """None when the alert is about a whole task type, a budget or the prices."""
    environment: str | None = None
    fired_at: datetime | None = None
    resolved_at: datetime | None = None
    resolution: str | None = None
    """recovered, retired, rebaselined, withdrawn (late data undid the evidence) or expired."""
    acknowledged_at: datetime | None = None
    summary: str = ""
    """What moved and by how much, in one sentence."""
    cause: str = ""
    """Why, in one sentence. Like the labels, it can quote names from telemetry."""
    baseline: float | None = None
    value: float | None = None
    """The watched figure, before and now: dollars, a share, or hours for no_data."""
    extra_usd_per_day: float | None = None
    parts: Mapping[str, float] = field(default_factory=dict)
    """The change in CPT, in dollars per solved task, split into parts that sum to it."""
    largest_part: str | None = None
    example_traces: tuple[str, ...] = ()
    price_version: str | None = None

    @property
    def title(self) -> str:
        return KINDS[self.kind]

    @property
    def severity(self) -> str:
        return "info" if self.kind in NOTICES else "warning"

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values, with times in RFC 3339."""
        document: dict[str, Any] = asdict(self) | {
            "state": str(self.state),
            "example_traces": list(self.example_traces),
        }
        for name in _TIMES:
            document[name] = document[name] and document[name].isoformat().replace("+00:00", "Z")
        return document

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        times = {name: document[name] and datetime.fromisoformat(document[name]) for name in _TIMES}
        return cls.from_row({**document, **times, "parts": json.dumps(document["parts"])})

    def to_row(self) -> dict[str, Any]:
        """A row of the table `alerts`."""
        times = {name: (time := getattr(self, name)) and time.replace(tzinfo=None) for name in _TIMES}
        return self.to_json() | times | {"parts": json.dumps(dict(self.parts))}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        values = {**row, **{name: row[name] and row[name].replace(tzinfo=UTC) for name in _TIMES}}
        values |= {"state": State(row["state"]), "parts": json.loads(row["parts"])}
        values["example_traces"] = tuple(row["example_traces"])
        return cls(**values)
