"""Which task types, environments and configs a ledger holds, and selections within one of them."""

from dataclasses import dataclass

from otel_cpt.store import Ledger, Selection
from otel_cpt.store.views import Row


@dataclass(frozen=True)
class Stratum(Selection):
    """Here no environment means the attempts that name none, not those of every environment."""

    def where(self, time: str = "started_at") -> tuple[str, list[object]]:
        condition, params = super().where(time)
        return condition + " AND environment IS NULL" * (self.environment is None), params


@dataclass(frozen=True)
class Slice(Stratum):
    """For the view `attempts` only. A range of cost includes its start and not its end."""

    task_id: str | None = None
    outcome: str | None = None
    min_cost: float | None = None
    max_cost: float | None = None

    def where(self, time: str = "started_at") -> tuple[str, list[object]]:
        condition, params = super().where(time)
        tests = {
            "task_id = ?": self.task_id,
            "outcome = ?": self.outcome,
            "cost_usd::DOUBLE >= ?::DOUBLE": self.min_cost,
            "cost_usd::DOUBLE < ?::DOUBLE": self.max_cost,
        }
        wanted = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join([condition, *wanted]), [*params, *wanted.values()]


@dataclass(frozen=True)
class OneAttempt(Selection):
    """For the views `attempts` and `costs`."""

    attempt_id: int = 0

    def where(self, time: str = "started_at") -> tuple[str, list[object]]:
        return "attempt_id = ?::UBIGINT", [str(self.attempt_id)]


def configs_seen(ledger: Ledger, selection: Selection) -> list[Row]:
    """By task type and environment, then in order of first appearance."""
    where, params = selection.where()
    rows: list[Row] = ledger.query(
        f"""SELECT task_type, environment, config, count(*) AS attempts,
                   min(nullif(started_at, TIMESTAMP 'epoch')) AS first_at,
                   max(nullif(started_at, TIMESTAMP 'epoch')) AS last_at
            FROM attempts WHERE NOT control AND {where} GROUP BY ALL
            ORDER BY task_type, environment NULLS FIRST, first_at, config""",
        params,
    ).to_pylist()
    return rows
