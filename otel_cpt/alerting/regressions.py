"""A monitor's episodes as findings, and its configs as rows of `strata`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from otel_cpt.alerting import wording
from otel_cpt.alerting.findings import Finding, sighting
from otel_cpt.alerting.histories import Scope, instant, micros
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.analysis.drift.attempts import HOUR
from otel_cpt.analysis.drift.baseline import Tuning
from otel_cpt.analysis.drift.change import Change, measure
from otel_cpt.analysis.drift.monitor import Monitor, Rebaseline
from otel_cpt.analysis.drift.track import Context
from otel_cpt.analysis.drift.watch import Episode
from otel_cpt.analysis.windows import settling_time
from otel_cpt.store import Ledger, Selection
from otel_cpt.store import alerts as tables

ModelNamer = Callable[[Scope, Change], str | None]


def tuning_of(settings: AlertSettings) -> Tuning:
    return Tuning(settings.min_effect, settings.baseline_days, settings.false_alerts)


def settled(now: int, verdict_delay_s: float | None) -> int:
    """The time before which a missing verdict is overdue. A delay of 0 means that verdicts are undated."""
    return now - max(settling_time(verdict_delay_s or None) // timedelta(microseconds=1), HOUR)


def decisions_of(ledger: Ledger) -> dict[Scope, list[Rebaseline]]:
    decisions: dict[Scope, list[Rebaseline]] = {}
    for row in tables.rebaselines(ledger):
        decision = Rebaseline(micros(row["since"]), row["until"] and micros(row["until"]), row["config"])
        decisions.setdefault(Scope(row["environment"], row["task_type"]), []).append(decision)
    return decisions


def findings(
    scope: Scope, episodes: Iterable[Episode], context: Context, name_model: ModelNamer, *, current: bool
) -> list[Finding]:
    """Figures are those at firing, or with `current` the latest of an episode that goes on."""
    found = []
    for episode in episodes:
        key = episode.kind, *scope, episode.config
        alert = sighting(key, episode.onset, episode.fired, episode.ended, resolution=episode.resolution)
        if episode.fired is None:
            found.append(Finding(replace(alert, summary="Evidence is building, but is not yet enough.")))
            continue
        last = (
            context.tracks[episode.config].last_seen if current and episode.ended is None else episode.fired
        )
        found.append(Finding(alert, partial(_explain, scope, episode, last + 1, context, name_model)))
    return found


def strata(scope: Scope, monitor: Monitor) -> list[dict[str, Any]]:
    rows = []
    for config, track in sorted(monitor.tracks.items()):
        baselines = [watch.baseline for watch in track.watches.values() if watch.baseline]
        status = "retired" if monitor.retired(track) else "watching" if baselines else "warming_up"
        rows.append(
            {
                **scope._asdict(),
                "config": config,
                "status": status,
                "attempts": monitor.traffic[config].attempts,
                "last_seen": instant(track.last_seen),
                "baseline_since": instant(baselines[0].since) if baselines else None,
                "baseline_until": instant(baselines[0].until) if baselines else None,
                "pinned": track.pinned,
            }
        )
    return rows


def gaining_model(ledger: Ledger, scope: Scope, change: Change) -> str | None:
    """The model whose share of calls rose most, among those that cost more than the usual call."""
    before, after = (
        tables.calls_by_model(
            ledger,
            Selection(
                instant(int(side.start[0])),
                instant(int(side.start[-1]) + 1),
                scope.task_type,
                scope.environment,
            ),
        )
        for side in (change.before, change.after)
    )
    calls_before, calls_after = (sum(row["calls"] for row in side) for side in (before, after))
    if not calls_before:
        return None
    shares = {row["model"]: row["calls"] / calls_before for row in before}
    usual = sum(row["cost"] for row in before) / calls_before
    gains = {
        row["model"]: row["calls"] / calls_after - shares.get(row["model"], 0)
        for row in after
        if row["cost"] / row["calls"] > usual
    }
    return max((model for model in gains if gains[model] > 0.02), key=gains.__getitem__, default=None)


def _explain(
    scope: Scope, episode: Episode, until: int, context: Context, name_model: ModelNamer
) -> dict[str, Any]:
    change = measure(episode, until, context)
    if change is None:
        return {}
    model = name_model(scope, change) if change.largest_part == "model_mix" else None
    return {
        "summary": wording.summary(episode, change),
        "cause": wording.cause(episode.kind, change, model),
        "baseline": change.baseline,
        "value": change.value,
        "extra_usd_per_day": change.extra_per_day,
        "parts": change.parts,
        "largest_part": change.largest_part,
        "example_traces": change.examples,
    }
