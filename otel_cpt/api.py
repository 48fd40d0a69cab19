"""The figures of `report`, `compare` and `gate`, from Python.

    with otel_cpt.api.read_files("runs.csv") as results:
        print(results.report().groups)

Money is in USD, shares are from 0 to 1, and None means unknown or undefined.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling
from otel_cpt.analysis.comparison import Differences
from otel_cpt.analysis.gate import Rules as GateRules
from otel_cpt.analysis.gate import Verdict
from otel_cpt.analysis.risk import Leak, break_even, cohens_kappa, leak_rate
from otel_cpt.analysis.success import capped_retries, wilson
from otel_cpt.analysis.summary import Tally
from otel_cpt.config import load_config
from otel_cpt.importers import import_files
from otel_cpt.reports import compare, gate, report
from otel_cpt.reports.assumptions import NO_ASSUMPTIONS, Assumptions
from otel_cpt.reports.choices import baseline_of, candidate_of
from otel_cpt.reports.flat import groups_table
from otel_cpt.store import Repricing, Selection, open_ledger, read_attempts, temporary_ledger
from otel_cpt.store.pins import find_table
from otel_cpt.store.views import Views

__all__ = [
    "Assumptions",
    "Comparison",
    "GateResult",
    "GateRules",
    "Leak",
    "Report",
    "Resampling",
    "Results",
    "Selection",
    "Tally",
    "Verdict",
    "break_even",
    "capped_retries",
    "cohens_kappa",
    "leak_rate",
    "open_store",
    "read_files",
    "wilson",
]

_EVERYTHING = Selection()
_DEFAULT_RULES = GateRules()


@dataclass(frozen=True)
class Report:
    spend: float
    warnings: list[str]
    document: dict[str, Any]
    """What `--format json` prints."""

    @cached_property
    def groups(self) -> pa.Table:
        """One row per group, with the columns of `--format csv`."""
        return groups_table(self.document["groups"])


@dataclass(frozen=True)
class Comparison(Differences):
    """One task type in one environment. Differences are candidate minus baseline."""

    task_type: str
    environment: str | None
    paired: bool
    shared_tasks: int
    baseline: Tally
    candidate: Tally
    break_even: float | None
    break_even_sentence: str
    warnings: list[str]
    document: dict[str, Any]


@dataclass(frozen=True)
class GateResult:
    verdict: Verdict
    reasons: list[str]
    baseline_moved: bool
    document: dict[str, Any]

    @property
    def exit_code(self) -> int:
        return gate.EXIT_CODES[self.verdict]


@dataclass(frozen=True)
class Results:
    """A ledger, from `open_store` or `read_files`. It is valid inside their `with` block."""

    _views: Views

    def repriced(self, prices: str | Path | None = None, at: datetime | None = None) -> "Results":
        """Under a price file or an earlier pin, or at the rates of one date."""
        ledger = self._views.ledger
        table = ledger.prices() if prices is None else find_table(ledger, str(prices))
        return Results(replace(self._views, repricing=Repricing(table, at and _aware(at))))

    def attempts(self, where: Selection = _EVERYTHING) -> pa.Table:
        """The view `attempts`, with money as floats."""
        views = self._views
        return read_attempts(views.ledger, views.columns("attempts"), where, views.repricing)

    def report(
        self,
        where: Selection = _EVERYTHING,
        *,
        by: str | Sequence[str] = (),
        timezone: tzinfo = UTC,
        assumptions: Assumptions = NO_ASSUMPTIONS,
        resampling: Resampling = DEFAULT_RESAMPLING,
    ) -> Report:
        names = (by,) if isinstance(by, str) else tuple(by)
        request = report.Request(where, names, timezone, resampling, assumptions)
        result = report.report(self._views, request, datetime.now(UTC))
        return Report(result["totals"]["spend"]["total"], _messages(result["warnings"]), result)

    def compare(
        self,
        baseline: str | Path,
        candidate: str | None = None,
        where: Selection = _EVERYTHING,
        *,
        paired: bool | None = None,
        assumptions: Assumptions = NO_ASSUMPTIONS,
        resampling: Resampling = DEFAULT_RESAMPLING,
    ) -> list[Comparison]:
        """Each side is a selector such as "config=A"; the baseline may be a file."""
        result = compare.compare(
            self._views,
            baseline_of(baseline, where),
            candidate_of(candidate, where, self._views.ledger),
            datetime.now(UTC),
            paired=paired,
            resampling=resampling,
            assumptions=assumptions,
            with_frontier=False,
        )
        return [
            _typed(
                Comparison,
                group
                | {side: _typed(Tally, group[side]) for side in ("baseline", "candidate")}
                | {name: tuple(ends) for name, ends in group.items() if name.endswith("_ci") and ends}
                | {"warnings": _messages([*group["warnings"], *result["warnings"]]), "document": group},
            )
            for group in result["groups"]
        ]

    def frontier(
        self, where: Selection = _EVERYTHING, resampling: Resampling = DEFAULT_RESAMPLING
    ) -> pa.Table:
        """One row per task type and config, with `on_frontier` and `dominated_by`."""
        fronts = compare.frontier(self._views, where, datetime.now(UTC), resampling)
        stratum = ("task_type", "environment")
        return groups_table(
            [
                {name: front[name] for name in stratum} | point
                for front in fronts
                for point in front["configs"]
            ]
        )

    def gate(
        self,
        baseline: str | Path | None,
        candidate: str | None = None,
        where: Selection = _EVERYTHING,
        *,
        rules: GateRules = _DEFAULT_RULES,
        accept: str | None = None,
        save_to: str | Path | None = None,
        resampling: Resampling = DEFAULT_RESAMPLING,
    ) -> GateResult:
        """Writes no file but `save_to`, which gets the baseline that stands afterwards."""
        request = gate.Gate(
            None if baseline is None else baseline_of(baseline, where),
            candidate_of(candidate, where, self._views.ledger),
            rules,
            resampling,
            accept,
            None if save_to is None else Path(save_to),
        )
        result = gate.gate(self._views, request, datetime.now(UTC))
        reasons = [*result["reasons"], *(reason for group in result["groups"] for reason in group["reasons"])]
        return GateResult(Verdict(result["verdict"]), _messages(reasons), result["baseline_moved"], result)


@contextmanager
def open_store(path: str | Path) -> Iterator[Results]:
    """A store on disk, whether or not `serve` is running on it."""
    with open_ledger(Path(path)) as ledger:
        yield Results(Views(ledger))


@contextmanager
def read_files(*paths: str | Path, settings: str | Path | None = None) -> Iterator[Results]:
    """Anything that `otel-cpt import` reads, in a temporary store."""
    with temporary_ledger(load_config(None if settings is None else Path(settings)).rules()) as ledger:
        import_files(ledger, [Path(path) for path in paths])
        yield Results(Views(ledger))


_Result = TypeVar("_Result", Tally, Comparison)


def _typed(kind: type[_Result], document: dict[str, Any]) -> _Result:
    return kind(**{field.name: document[field.name] for field in fields(kind)})


def _messages(notes: list[dict[str, Any]]) -> list[str]:
    return [note["message"] for note in notes]


def _aware(time: datetime) -> datetime:
    return time.replace(tzinfo=time.tzinfo or UTC)
