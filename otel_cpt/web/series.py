"""Each config's figures over time."""

from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.analysis.windows import Window, window_at
from otel_cpt.errors import UsageError
from otel_cpt.reports.groups import Document
from otel_cpt.reports.report import headlines, interval_method
from otel_cpt.store.catalogue import configs_seen
from otel_cpt.web.question import Question

MAX_POINTS = 2_000
_ENOUGH_POINTS = 120
_LENGTHS = {
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(days=7),
    "month": timedelta(days=30),
}
_HOURLY_UP_TO = timedelta(days=2)
_INSTANT = Resampling(0)
"""A bootstrap for each of a few hundred points would take seconds."""

_FIGURES = (
    "config", "attempts", "passed", "unverified", "uncosted", "cpt", "cpt_ci", "cpt_p90", "success_rate",
    "success_rate_ci", "agent_cost", "judge_cost", "provisional",
)  # fmt: skip


def series(question: Question) -> Document:
    stratum, zone = question.stratum(), question.request.zone
    dated = [row for row in configs_seen(question.views.ledger, stratum) if row["first_at"]]
    units = [unit for unit in _LENGTHS if unit == "month" or _points(dated, unit) <= MAX_POINTS]
    preferred = [question.params.by, *(name for name in question.request.by if name in units)]
    unit = next(filter(None, preferred), _fitting(dated, units))
    if unit not in units:
        raise UsageError(
            f"by {unit} could make over {MAX_POINTS:,} points; choose a shorter period, or by={units[0]}"
        )
    request = replace(question.request, selection=stratum, by=(unit,), resampling=_INSTANT)
    rows = headlines(question.views, request, question.now)
    return {
        "by": unit,
        "units": units,
        "interval": interval_method(_INSTANT),
        "undated": sum(row["attempts"] for row in rows if row[unit] is None),
        "points": [
            vars(_window(row[unit], unit, zone)) | {name: row[name] for name in _FIGURES}
            for row in rows
            if row[unit] is not None
        ],
    }


def _points(configs: list[Document], unit: str) -> float:
    """About as many as there can be."""
    return sum(min((row["last_at"] - row["first_at"]) / _LENGTHS[unit], row["attempts"]) for row in configs)


def _fitting(configs: list[Document], units: list[str]) -> str:
    times = [row[end] for row in configs for end in ("first_at", "last_at")]
    span = max(times) - min(times) if times else timedelta(0)
    longest = {unit: length * _ENOUGH_POINTS for unit, length in _LENGTHS.items()} | {"hour": _HOURLY_UP_TO}
    return next((unit for unit in units if span <= longest[unit]), "month")


def _window(label: str, unit: str, zone: tzinfo) -> Window:
    start = datetime.fromisoformat(f"{label}-01" if unit == "month" else label)
    return window_at(start.replace(tzinfo=start.tzinfo or zone), unit, zone)
