"""What every command may ask of a store, whether it holds the files itself or `serve` does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules

Params = Sequence[object] | Mapping[str, object] | None
Statement = tuple[str, Params]
Results = Iterator[Iterator[pa.Table]]


class Ledger(ABC):
    """Thread-safe. Every read sees all that was acknowledged before it began, but see `priority`."""

    def query(self, sql: str, params: Params = None) -> pa.Table:
        """One read-only statement, with no access to files."""
        return self.queries([(sql, params)])[0]

    def queries(self, statements: Sequence[Statement]) -> list[pa.Table]:
        """Several read-only statements that all see one state of the ledger."""
        with self.streams(statements) as results:
            return [pa.concat_tables(pieces) for pieces in results]

    @abstractmethod
    def streams(self, statements: Sequence[Statement]) -> AbstractContextManager[Results]:
        """The same, with each result in pieces. Read one to its end before the next."""

    @abstractmethod
    def write(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        """One transaction on tables that are not derived. The statements see `tables` by name."""

    @abstractmethod
    def append(self, batches: Iterable[Observations]) -> None:
        """All of them or none. Repeats change nothing."""

    @abstractmethod
    def prices(self) -> PriceTable:
        """The pinned table."""

    @abstractmethod
    def pin(self, table: PriceTable) -> None:
        """Record the pin, and price every call again."""

    @abstractmethod
    def rules(self) -> Rules:
        """The pinned dialects and mappings."""

    @abstractmethod
    def rebuild(self, rules: Rules) -> None:
        """Pin these rules, and derive the ledger again from its observations."""

    @abstractmethod
    def generation(self) -> int:
        """Grows whenever the derived tables change."""


@dataclass(frozen=True)
class Selection:
    since: datetime | None = None
    until: datetime | None = None
    task_type: str | None = None
    environment: str | None = None
    config: str | None = None
    run_id: str | None = None

    def where(self, time: str = "started_at") -> tuple[str, list[object]]:
        """An SQL condition and its parameters."""
        tests = {f"{time} >= ?": self.since, f"{time} < ?": self.until}
        labels = {
            f"{name} = ?": getattr(self, name) for name in ("task_type", "environment", "config", "run_id")
        }
        wanted = {test: in_utc(value) for test, value in (tests | labels).items() if value is not None}
        return " AND ".join(wanted) or "true", list(wanted.values())


def in_utc(value: object) -> object:
    """A parameter as the ledger holds it: times are UTC, with no zone."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value
