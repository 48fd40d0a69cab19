"""The report: totals, the figures of each group, and the disclosure checklist."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from functools import cache

import numpy as np

from otel_cpt.analysis.arrays import mean
from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling
from otel_cpt.analysis.cpct import completed
from otel_cpt.analysis.risk import Leak, risk_adjusted_cpt, value_of
from otel_cpt.analysis.sample import Sample
from otel_cpt.analysis.success import capped_retries
from otel_cpt.analysis.summary import Headline, Summary, first_and_later, headline, spread, summarise
from otel_cpt.analysis.windows import settling_time
from otel_cpt.reports.assumptions import Assumptions
from otel_cpt.reports.cautions import group_cautions, showback_cautions, total_cautions
from otel_cpt.reports.documents import document
from otel_cpt.reports.groups import Document, Group, dimensions, read_groups
from otel_cpt.reports.leaks import leaks
from otel_cpt.reports.setups import Provenance, Setup
from otel_cpt.reports.totals import showback, totals
from otel_cpt.store import Selection
from otel_cpt.store.samples import STRATUM, verdict_delays
from otel_cpt.store.views import Views

_BASIC = ("started_at", "judge_cost", "simulator_cost")
_SPREAD = ("processed_input", "cache_read", "output", "elapsed_s")
_DETAIL = ("acceptance_level", "quality", "value", *_SPREAD)


@dataclass(frozen=True)
class Request:
    selection: Selection = field(default_factory=Selection)
    by: tuple[str, ...] = ()
    zone: tzinfo = UTC
    resampling: Resampling = DEFAULT_RESAMPLING
    assumptions: Assumptions = field(default_factory=Assumptions)
    detail: bool = True
    """False leaves out retries, risk, value, CPCT and quartiles, and takes half the time."""

    def __post_init__(self) -> None:
        dimensions(self.by)


def report(views: Views, request: Request, now: datetime) -> Document:
    """Everything. `groups`, `totals` and `prices` give its parts alone."""
    selection = request.selection

    def spend() -> Document:
        summed = totals(views, selection)
        lines = showback(views, selection, dimensions(request.by), summed["metered_excess"], request.zone)
        return {"totals": summed} | ({"showback": lines} if lines else {})

    # The queries that scan every call run while NumPy works on the attempts.
    with ThreadPoolExecutor(1) as background:
        spending = background.submit(spend)
        recorded = background.submit(Provenance.read, views.ledger, selection)
        figures, priced = groups(views, request, now), prices(views, now)
    spent = spending.result()
    warnings = list(total_cautions(spent["totals"], priced["stale"]))
    if "showback" in spent:
        warnings += showback_cautions(spent["showback"])
    rest = {"disclosure": _disclosure(request, figures, recorded.result()), "warnings": warnings}
    return {**document({"prices": priced, **spent}), "groups": figures, **document(rest)}


def prices(views: Views, now: datetime) -> Document:
    table = views.prices()
    return {
        "version": table.version,
        "sha256": table.sha256,
        "date": table.date,
        "repriced": views.repricing is not None,
        "at": views.repricing.at if views.repricing else None,
        "stale": None if views.repricing else table.staleness(now),
    }


def groups(views: Views, request: Request, now: datetime) -> list[Document]:
    names = dimensions(request.by)
    found = read_groups(views, request.selection, names, _BASIC + _DETAIL * request.detail, request.zone)
    request.assumptions.check_configs({group.labels["config"] for group in found})
    audited = leaks(views.ledger, request.selection, names, request.zone) if request.detail else {}
    labelled = _labelling(views, now)

    def figures(group: Group) -> Document:
        # A copy, so that the sums it caches are freed with it.
        sample = replace(group.sample)
        summary = summarise(sample, request.resampling)
        row = labelled(group, summary)
        if request.detail:
            leak = request.assumptions.leak(row["config"], audited.get(tuple(group.labels.values())))
            row |= _details(sample, summary, leak, request.assumptions)
        finished: Document = document({**row, "warnings": list(group_cautions(row))})
        return finished

    # Groups with as many tasks share one set of resamples, so they are taken together.
    by_size = sorted(range(len(found)), key=lambda index: len(found[index].sample.task_rows))
    rows = {index: figures(found[index]) for index in by_size}
    return [rows[index] for index in range(len(found))]


def headlines(views: Views, request: Request, now: datetime) -> list[Document]:
    """The figures of `groups` that a chart needs."""
    found = read_groups(views, request.selection, dimensions(request.by), _BASIC, request.zone)
    labelled = _labelling(views, now)
    return [document(labelled(group, headline(replace(group.sample), request.resampling))) for group in found]


def _labelling(views: Views, now: datetime) -> Callable[[Group, Headline], Document]:
    """Puts a group's labels before its figures, and after them other roles' spend and `provisional`."""
    delays = cache(lambda: verdict_delays(views.ledger))

    def labelled(group: Group, figures: Headline) -> Document:
        row = {**group.labels, **vars(figures)}
        for role in ("judge_cost", "simulator_cost"):
            row[role] = float(group.sample.more[role].sum())
        newest = _newest_unsettled(group)
        row["provisional"] = bool(newest and newest > now - settling_time(delays().get(row["task_type"])))
        return row

    return labelled


def _newest_unsettled(group: Group) -> datetime | None:
    """The end of a window, else the start of the latest attempt that has no verdict."""
    if group.window:
        return group.window.end
    waiting = group.sample.more["started_at"][~group.sample.graded]
    waiting = waiting[~np.isnat(waiting)]
    return waiting.max().item().replace(tzinfo=UTC) if len(waiting) else None


def _details(sample: Sample, summary: Summary, leak: Leak | None, assumed: Assumptions) -> Document:
    cpt = summary.cpt
    risk_adjusted = risk_adjusted_cpt(cpt, leak, assumed.cleanup_cost)
    worth = assumed.value
    if worth is None:
        worth = mean(sample.more["value"], sample.passed * sample.outcome_weight)
    first, later = first_and_later(sample)
    capped = capped_retries(summary.success_rate, summary.attempt_cost_mean, assumed.retry_cap)
    retries = np.diff(sample.repeat_rows, append=len(sample)) - 1.0
    return {
        "retries": {**vars(capped), "first": first, "later": later},
        "leak": leak,
        "risk_adjusted_cpt": risk_adjusted,
        "value": None if cpt is None or worth is None else value_of(worth, cpt, risk_adjusted),
        "cpct": completed(sample, assumed.cost_cap, assumed.hourly_value),
        "quartiles": {
            "attempt_cost": spread(sample.cost[sample.costed], sample.weight[sample.costed]),
            **{name: spread(sample.more[name], sample.weight) for name in _SPREAD},
            "retries": spread(retries, sample.outcome_weight[sample.repeat_rows]),
        },
    }


def _disclosure(request: Request, figures: list[Document], provenance: Provenance) -> Document:
    recorded = provenance.setups(STRATUM)
    strata = dict.fromkeys(tuple(group[name] for name in STRATUM) for group in figures)
    assumed = request.assumptions
    return {
        "interval": interval_method(request.resampling),
        "cleanup_cost": assumed.cleanup_cost,
        "cost_cap": assumed.cost_cap,
        "hourly_value": assumed.hourly_value,
        "since": request.selection.since,
        "until": request.selection.until,
        "timezone": str(request.zone),
        "setups": [
            {**dict(zip(STRATUM, key, strict=True)), **disclosed(recorded.get(key, Setup()))}
            for key in strata
        ],
    }


def interval_method(resampling: Resampling) -> Document:
    return {"level": 0.95, "method": resampling.method, **vars(resampling)}


def disclosed(setup: Setup) -> Document:
    return {name: value for name, value in vars(setup).items() if name not in ("configs", "priced_as")}
