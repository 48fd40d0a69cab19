"""The release gate: a verdict over all task types, and the baseline that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from otel_cpt.analysis.bootstrap import DEFAULT_RESAMPLING, Resampling
from otel_cpt.analysis.comparison import differences, pair
from otel_cpt.analysis.gate import Rules, Verdict, across_repeats, decide
from otel_cpt.errors import UsageError
from otel_cpt.reports import gate_checks as checks
from otel_cpt.reports.baseline import Baseline, read_baseline, write_baseline
from otel_cpt.reports.compare import comparison, heading, side_figures
from otel_cpt.reports.documents import document
from otel_cpt.reports.gate_checks import Reason
from otel_cpt.reports.groups import Document
from otel_cpt.reports.sides import Side, Sides, read_sides, why_empty
from otel_cpt.store import Selection
from otel_cpt.store.views import Row, Views

EXIT_CODES = {
    Verdict.PASS: 0,
    Verdict.INCONCLUSIVE: 0,
    Verdict.FAIL: 1,
    Verdict.NEEDS_DECISION: 3,
    Verdict.BAD_DATA: 4,
}


@dataclass(frozen=True)
class Gate:
    baseline: Selection | Baseline | None
    """None makes the candidate the first baseline, if its data is sound."""
    candidate: Selection
    rules: Rules
    resampling: Resampling = DEFAULT_RESAMPLING
    accept: str | None = None
    """The reason for taking a trade-off between cost and success."""
    save_to: Path | None = None
    """Where to write the baseline that stands afterwards."""

    def __post_init__(self) -> None:
        if self.accept is not None and not self.accept.strip():
            raise UsageError("--accept needs a reason, which is kept with the baseline")
        if self.baseline is None and self.save_to is None:
            raise UsageError("give --baseline, or --save-baseline FILE to write a first one")


def gate(views: Views, request: Gate, now: datetime) -> Document:
    rules = request.rules
    sides = read_sides(views, request.baseline, request.candidate, now, same_rates=True)
    candidates = list(sides.candidate.values())
    problem = why_empty(sides if request.baseline is not None else replace(sides, baseline=sides.candidate))
    if problem:
        groups, reasons = [], [Reason(Verdict.BAD_DATA, "missing_cases", problem)]
    else:
        groups = [labels | _judged(before, after, request, sides.views) for labels, before, after in sides]
        reasons = [
            *checks.unmatched(candidates, rules.critical),
            *checks.judge_overspent(candidates, sides.views, request.candidate, rules),
        ]
    verdict = _worst([*(group["verdict"] for group in groups), *(reason.verdict for reason in reasons)])
    moving = [group for group in groups if group["moves_baseline"] and not EXIT_CODES[verdict]]
    saved = not EXIT_CODES[verdict] and _save(sides, request, moving, now)
    result: Document = document(
        {
            "verdict": verdict.value,
            "reasons": reasons,
            "accepted": request.accept if any(group["accepted"] for group in moving) else None,
            "baseline_moved": saved and bool(moving),
            "saved_to": str(request.save_to) if saved else None,
            "rules": rules,
            **heading(sides, request.baseline, request.resampling, now),
            "groups": [group | {"moves_baseline": group in moving} for group in groups],
        }
    )
    return result


def refusal(message: str) -> Document:
    """The result when the input cannot even be read."""
    reasons = [Reason(Verdict.BAD_DATA, "unreadable", message)]
    result: Document = document(
        {"verdict": Verdict.BAD_DATA.value, "reasons": reasons, "accepted": None, "baseline_moved": False}
        | {"saved_to": None, "warnings": [], "groups": []}
    )
    return result


def _judged(before: Side | None, after: Side | None, request: Gate, views: Views) -> Document:
    rules, figures, moves, accepted = request.rules, {}, False, False
    if after is None:
        reasons = [Reason(Verdict.BAD_DATA, "missing_cases", "the candidate ran none of these tasks")]
    elif before is None:
        reasons = list(checks.data_faults("candidate", after, rules)) or list(
            checks.limits_broken(after, rules)
        )
        reasons = reasons or [Reason(Verdict.PASS, "new", "there is no baseline for these tasks yet")]
        figures, moves = {"candidate": side_figures(after, after.sample)}, True
    else:
        both = pair(before.sample, after.sample, None if rules.paired else False)
        moved = differences(both, request.resampling)
        decision = decide(both, moved, rules)
        outcome = checks.explained(decision, rules)
        if accepted := decision.verdict == Verdict.NEEDS_DECISION and request.accept is not None:
            outcome = Reason(Verdict.PASS, "accepted", f"accepted {outcome.message.rpartition(';')[0]}")
        reasons = [
            *checks.data_faults("baseline", before, rules),
            *checks.data_faults("candidate", after, rules),
            *checks.missing_cases(before, both, rules),
        ] or _with_limits(outcome, list(checks.limits_broken(after, rules)))
        figures = comparison(before, after, both, moved, views) | vars(decision)
        for name, side in zip(("baseline", "candidate"), both.sides, strict=True):
            figures[name]["cpt_across_repeats"] = across_repeats(side, rules.budget_percentile)
        moves = accepted or decision.improved
    verdict = _worst(reason.verdict for reason in reasons)
    figures.pop("verdict", None)
    return {"verdict": verdict, "reasons": reasons, "accepted": accepted, "moves_baseline": moves, **figures}


def _with_limits(outcome: Reason, broken: list[Reason]) -> list[Reason]:
    """A broken limit is a failure on a suite of any size, and no decision can accept it."""
    return [*broken, outcome] if not broken or outcome.verdict == Verdict.FAIL else broken


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


def _save(sides: Sides, request: Gate, moving: list[Document], now: datetime) -> bool:
    path, old = request.save_to, request.baseline
    if path is None:
        return False
    # Reading first also refuses to overwrite a file that is something else.
    replaced = read_baseline(path) if path.exists() else None
    if not moving and replaced is not None and replaced == old:
        return False
    new = Baseline.of(sides.views, request.candidate)
    if old is not None:
        keys = {tuple(group[name] for name in sides.names) for group in moving}

        def moves(row: Row) -> bool:
            return tuple(row[name] for name in sides.names) in keys

        new = (old if isinstance(old, Baseline) else Baseline.of(sides.views, old)).moved(new, moves)
    history = new.decisions or (replaced.decisions if replaced else [])
    decisions = [_decision(group, sides, request, now) for group in moving]
    write_baseline(replace(new, decisions=[*history, *decisions]), path)
    return True


def _decision(group: Document, sides: Sides, request: Gate, now: datetime) -> Document:
    figures = ("configs", "tasks", "repeats", "success_rate", "cpt")
    return {
        "at": now.replace(microsecond=0),
        **{name: group[name] for name in sides.names},
        "kind": group["reasons"][0].code,
        "reason": request.accept if group["accepted"] else None,
        "percentile": request.rules.budget_percentile,
        **{
            label: {name: group[side][name] for name in figures}
            for label, side in (("from", "baseline"), ("to", "candidate"))
            if side in group
        },
    }
