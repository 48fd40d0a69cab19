"""Which attempts have changed since a job last looked."""

from dataclasses import dataclass
from datetime import UTC, datetime

from otel_cpt.store.ledger import Ledger, Statement

COUNTED = "NOT control AND started_at IS NOT NULL"
"""The attempts that windows and alerts are about."""


@dataclass(frozen=True)
class Mark:
    batch: int = -1
    basis: str = ""
    """Whatever else the job's results depend on."""
    ran_at: datetime | None = None


@dataclass(frozen=True)
class Touched:
    """A task type with new or changed attempts on one UTC day."""

    environment: str | None
    task_type: str
    day: datetime
    earliest: datetime
    batch: int


def mark_of(ledger: Ledger, job: str) -> Mark:
    rows = ledger.query("SELECT batch, basis, ran_at FROM job_marks WHERE job = ?", [job]).to_pylist()
    return Mark(**rows[0] | {"ran_at": rows[0]["ran_at"].replace(tzinfo=UTC)}) if rows else Mark()


def marking(job: str, mark: Mark) -> list[Statement]:
    return [
        ("DELETE FROM job_marks WHERE job = ?", [job]),
        ("INSERT INTO job_marks VALUES (?, ?, ?, ?)", [job, mark.batch, mark.basis, mark.ran_at]),
    ]


def touched_since(ledger: Ledger, mark: Mark) -> list[Touched]:
    """Reads only the new rows, as a changed attempt is written again in a later batch."""
    rows = ledger.query(
        f"""SELECT environment, task_type, date_trunc('day', started_at)::TIMESTAMP AS day,
                   min(started_at) AS earliest, max(batch) AS batch
            FROM attempt_rows WHERE batch > ? AND NOT held AND {COUNTED} GROUP BY ALL""",
        [mark.batch],
    )
    return [Touched(**row) for row in rows.to_pylist()]
