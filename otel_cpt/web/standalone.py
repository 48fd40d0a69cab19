"""The page as one file, holding the answers that it would ask a server for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import permutations, zip_longest

import pyarrow as pa

from otel_cpt.cli.blocks import Block
from otel_cpt.cli.output import to_json
from otel_cpt.reports.groups import Document
from otel_cpt.reports.report import Request
from otel_cpt.store import Selection
from otel_cpt.store.catalogue import OneAttempt
from otel_cpt.store.views import Views
from otel_cpt.web.api import answer
from otel_cpt.web.page import page

MAX_STRATA = 24
"""Task types and environments with charts: the busiest. The report in the file has all of them."""
MAX_CONFIGS = 4
"""In each of those, the configs that are compared and have views of their own: the last to be active."""
MAX_ATTEMPTS = 40
"""Attempts that are shown call by call."""
_MOVERS = 5


@dataclass(frozen=True)
class _ViewsOf(Views):
    """For queries that read only these rows, so that the rest of the ledger is not repriced for each."""

    only: Selection | None = None

    def query(self, sql: str, params: Sequence[object] = (), within: Selection | None = None) -> pa.Table:
        return super().query(sql, params, self.only)


@dataclass
class _Answers:
    views: Views
    request: Request
    now: datetime
    kept: list[tuple[str, dict[str, str], Document]] = field(default_factory=list)

    def keep(self, name: str, **params: str) -> Document:
        found = answer(name, list(params.items()), self.views, self.request, self.now)
        self.kept.append((name, params, found))
        return found


def render(views: Views, request: Request, now: datetime, report: Iterable[Block] = ()) -> str:
    """`report` is the command's own text, which becomes a view beside the charts."""
    answers = _Answers(views, request, now)
    catalogue = answers.keep("catalogue")
    answers.keep("doctor")
    busiest = sorted(catalogue["strata"], key=lambda each: -sum(c["attempts"] for c in each["configs"]))
    catalogue["strata"] = [each for each in catalogue["strata"] if each in busiest[:MAX_STRATA]]
    lists = [found for each in busiest[:MAX_STRATA] for found in _keep_stratum(answers, each)]
    # The dearest of every list comes before the second of any.
    ids = dict.fromkeys(row["id"] for rank in zip_longest(*lists) for row in rank if row)
    for attempt in list(ids)[:MAX_ATTEMPTS]:
        own = _ViewsOf(views.ledger, views.repricing, OneAttempt(attempt_id=int(attempt, 16)))
        replace(answers, views=own).keep("attempt", id=attempt)
    within = request.selection
    file = {
        "since": within.since,
        "until": within.until,
        "run": within.run_id,
        "timezone": str(request.zone),
        "cleanup_cost": request.assumptions.cleanup_cost,
        "strata_left_out": len(busiest[MAX_STRATA:]),
        "report": [_block(block) for block in report],
        "answers": answers.kept,
    }
    return page(to_json(file, indent=None)).html


def _keep_stratum(answers: _Answers, stratum: Document) -> list[Sequence[Document]]:
    """Returns its lists of attempts."""
    labels = {"task_type": stratum["task_type"], "environment": stratum["environment"] or ""}
    latest = sorted(stratum["configs"], key=lambda each: each["last_at"] or datetime.min, reverse=True)
    configs = [each["config"] for each in stratum["configs"] if each in latest[:MAX_CONFIGS]]
    for name in ("summary", "series", "alerts", "frontier"):
        answers.keep(name, **labels)
    lists = []
    for chosen in [labels, *(labels | {"config": config} for config in configs if len(configs) > 1)]:
        answers.keep("spend", **chosen)
        answers.keep("distribution", **chosen)
        lists.append(answers.keep("attempts", **chosen)["attempts"])
    for config in configs:
        answers.keep("savings", **labels, config=config)
    movers: list[Document] = []
    for baseline, candidate in permutations(configs, 2):
        (group,) = answers.keep("compare", **labels, baseline=baseline, candidate=candidate)["groups"]
        if [baseline, candidate] == configs[-2:]:
            movers = group["movers"][:_MOVERS]
    return lists + [answers.keep("attempts", **labels, task=task["task_id"])["attempts"] for task in movers]


def _block(block: Block) -> Document:
    return (
        {"kind": "text", "text": block}
        if isinstance(block, str)
        else {"kind": type(block).__name__.lower(), **vars(block)}
    )
