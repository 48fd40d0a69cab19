"""What a result depends on: the disclosure checklist, and the fairness of a comparison, read it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from otel_cpt.analysis.arrays import ratio
from otel_cpt.store import Ledger, Selection, provenance
from otel_cpt.store.views import Row


@dataclass(frozen=True)
class Setup:
    """An empty list, like None, means not recorded."""

    configs: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    judge_models: list[str] = field(default_factory=list)
    simulator_models: list[str] = field(default_factory=list)
    effort: list[str] = field(default_factory=list)
    harness_version: list[str] = field(default_factory=list)
    prompt_version: list[str] = field(default_factory=list)
    verifier: list[str] = field(default_factory=list)
    graded_by: list[str] = field(default_factory=list)
    cost_sources: list[str] = field(default_factory=list)
    """`table`, `reported` or both."""
    priced_as: list[tuple[str, str]] = field(default_factory=list)
    """The price table's provider and model, for the agent's calls."""
    cache_hit_rate: float | None = None
    first_at: datetime | None = None
    last_at: datetime | None = None


@dataclass(frozen=True)
class Provenance:
    """The rows of `store.provenance`, which a baseline file keeps too."""

    versions: list[Row]
    models: list[Row]

    @classmethod
    def read(cls, ledger: Ledger, selection: Selection) -> "Provenance":
        return cls(provenance.versions(ledger, selection), *provenance.models(ledger, selection))

    def setups(self, names: Sequence[str]) -> dict[tuple[object, ...], Setup]:
        """By the values of `names`, which are any of task type, config and environment."""
        rows: dict[tuple[object, ...], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
        for kind, recorded in enumerate((self.versions, self.models)):
            for row in recorded:
                rows[tuple(row[name] for name in names)][kind].append(row)
        return {key: _setup(versions, models) for key, (versions, models) in rows.items()}


def _setup(versions: list[Row], models: list[Row]) -> Setup:
    agent, judge, simulator = (
        [row for row in models if row["role"] == role] for role in ("agent", "judge", "simulator")
    )
    times = [row[end].replace(tzinfo=UTC) for row in versions for end in ("first_at", "last_at") if row[end]]
    priced = [row for row in agent if row["cost_source"] == "table" and row["priced_model"]]
    return Setup(
        configs=_values(versions, "config"),
        models=_values(agent, "model"),
        judge_models=_values(judge, "model"),
        simulator_models=_values(simulator, "model"),
        effort=_values(agent, "effort"),
        harness_version=_values(versions, "harness_version"),
        prompt_version=_values(versions, "prompt_version"),
        verifier=_values(versions, "verifier"),
        graded_by=[name for name in _values(versions, "graded_by") if name != "self"],
        cost_sources=_values(agent, "cost_source"),
        priced_as=sorted({(row["priced_provider"] or "", row["priced_model"]) for row in priced}),
        cache_hit_rate=ratio(*(sum(row[name] or 0 for row in versions) for name in _CACHE_SIDES)),
        first_at=min(times, default=None),
        last_at=max(times, default=None),
    )


_CACHE_SIDES = ("cache_read", "processed_input")


def _values(rows: list[Row], name: str) -> list[str]:
    return sorted({row[name] for row in rows if row[name]})
