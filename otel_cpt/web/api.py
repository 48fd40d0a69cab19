"""The documents of the JSON API. Every figure in them comes from the code behind the commands."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import groupby

from otel_cpt.alerting.actions import current
from otel_cpt.alerting.alert import Alert
from otel_cpt.errors import InputError, UsageError
from otel_cpt.reports import compare as comparing
from otel_cpt.reports import distribution as distributions
from otel_cpt.reports.anatomy import anatomies
from otel_cpt.reports.attempt_calls import attempt_calls, dearest_attempts, find_attempts
from otel_cpt.reports.breakdown import breakdowns
from otel_cpt.reports.doctor import diagnose
from otel_cpt.reports.groups import Document
from otel_cpt.reports.report import Request, groups, interval_method, prices
from otel_cpt.reports.tool_output import context_use
from otel_cpt.store import Selection
from otel_cpt.store.alerts import strata
from otel_cpt.store.catalogue import Slice, configs_seen
from otel_cpt.store.views import Views
from otel_cpt.web.question import Question, question_of
from otel_cpt.web.series import series

MAX_CALLS = 2_000
SAMPLED_CALLS = 50_000
"""Fewer than `explain` reads for its estimates, as a page has less time."""
_OF_ANY_ENVIRONMENT = ("budget", "price_change")
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


def catalogue(question: Question) -> Document:
    request = question.request
    seen = configs_seen(question.views.ledger, request.selection)
    return {
        "now": question.now,
        "prices": prices(question.views, question.now),
        "interval": interval_method(request.resampling),
        "strata": [
            {"task_type": task_type, "environment": environment, "configs": [_unlabelled(r) for r in rows]}
            for (task_type, environment), rows in groupby(seen, lambda r: (r["task_type"], r["environment"]))
        ],
    }


def _unlabelled(row: Document) -> Document:
    return {name: value for name, value in row.items() if name not in ("task_type", "environment")}


def summary(question: Question) -> Document:
    request = replace(question.request, selection=question.stratum(), by=(), detail=False)
    return {"groups": groups(question.views, request, question.now)}


def alerts(question: Question) -> Document:
    stratum, ledger = question.stratum(), question.views.ledger
    labels = stratum.task_type, stratum.environment

    def concerns(alert: Alert) -> bool:
        anywhere = alert.environment is None and alert.kind in _OF_ANY_ENVIRONMENT
        return (
            alert.task_type in (None, stratum.task_type)
            and (anywhere or alert.environment == stratum.environment)
            and (stratum.config is None or alert.config in (None, stratum.config))
            and (stratum.until is None or alert.started_at < stratum.until)
        )

    fired = [alert for alert in current(ledger, stratum.since or _EVER) if alert.fired_at and concerns(alert)]
    watched = [row for row in strata(ledger) if (row["task_type"], row["environment"]) == labels]
    return {
        "alerts": [
            alert.to_json() | {"title": alert.title, "severity": alert.severity} for alert in reversed(fired)
        ],
        "watched": [{"config": row["config"], "status": row["status"]} for row in watched],
    }


def doctor(question: Question) -> Document:
    return diagnose(question.views.ledger, question.request.selection, question.now)


def frontier(question: Question) -> Document:
    fronts = comparing.frontier(question.views, question.stratum(), question.now, question.request.resampling)
    return {"configs": fronts[0]["configs"] if fronts else []}


def compare(question: Question) -> Document:
    stratum, request = question.stratum(), question.request
    names = question.needed("baseline"), question.needed("candidate")
    if names[0] == names[1]:
        raise UsageError("the baseline and the candidate are the same config")
    stated = {name: rate for name, rate in request.assumptions.leak_rates.items() if name in (None, *names)}
    baseline, candidate = (replace(stratum, config=name) for name in names)
    return comparing.compare(
        question.views,
        baseline,
        candidate,
        question.now,
        resampling=request.resampling,
        assumptions=replace(request.assumptions, leak_rates=stated),
        with_frontier=False,
    )


def spend(question: Question) -> Document:
    return vars(breakdowns(question.views, question.stratum()))


def savings(question: Question) -> Document:
    chosen = replace(question.stratum(), config=question.needed("config"))
    found = anatomies(question.views, chosen, context_use(question.views, chosen, SAMPLED_CALLS))
    return {"groups": [asdict(anatomy) for anatomy in found]}


def distribution(question: Question) -> Document:
    return distributions.distribution(question.views, question.stratum())


def attempts(question: Question) -> Document:
    asked = question.params
    chosen = Slice(
        **vars(question.stratum()),
        task_id=asked.task,
        outcome=asked.outcome,
        min_cost=asked.min_cost,
        max_cost=asked.max_cost,
    )
    found = dearest_attempts(question.views, chosen, asked.limit + 1)
    return {"attempts": found[: asked.limit], "more": len(found) > asked.limit}


def attempt(question: Question) -> Document:
    found = find_attempts(question.views, Selection(), attempt=question.needed("id"))
    detail = attempt_calls(question.views, found[0])
    return detail.attempt | {
        "calls": detail.calls[:MAX_CALLS],
        "calls_left_out": len(detail.calls[MAX_CALLS:]),
        "tools": [asdict(tool) for tool in detail.tools],
        "others_in_trace": [other["id"] for other in found[1:]],
    }


_PERIOD = ("since", "until", "timezone")
_STRATUM = ("task_type", "environment", *_PERIOD)
_CONFIG = (*_STRATUM, "config")

DOCUMENTS: dict[str, tuple[Callable[[Question], Document], tuple[str, ...]]] = {
    "catalogue": (catalogue, ()),
    "summary": (summary, _CONFIG),
    "series": (series, (*_CONFIG, "by")),
    "alerts": (alerts, _CONFIG),
    "doctor": (doctor, _PERIOD),
    "frontier": (frontier, _STRATUM),
    "compare": (compare, (*_STRATUM, "baseline", "candidate")),
    "spend": (spend, _CONFIG),
    "savings": (savings, _CONFIG),
    "distribution": (distribution, _CONFIG),
    "attempts": (attempts, (*_CONFIG, "task", "outcome", "min_cost", "max_cost", "limit")),
    "attempt": (attempt, ("id",)),
}
"""Each document's name, its function and its parameters."""


def answer(
    name: str, params: Sequence[tuple[str, str]], views: Views, base: Request, now: datetime
) -> Document:
    if name not in DOCUMENTS:
        raise InputError(f"there is no document {name!r}; there are: {', '.join(DOCUMENTS)}")
    compute, accepted = DOCUMENTS[name]
    return compute(question_of(params, accepted, views, base, now))
