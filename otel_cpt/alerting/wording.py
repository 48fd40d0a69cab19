"""The two sentences of a regression: what moved, and why."""

import numpy as np

from otel_cpt.analysis.drift.change import Change
from otel_cpt.analysis.drift.split import Usage, factors
from otel_cpt.analysis.drift.watch import Episode
from otel_cpt.wording import dollars

_FIGURES = {
    "cpt": "Cost per solved task",
    "cpt_p90": "P90 cost per solved task",
    "attempt_cost_p90": "P90 attempt cost",
    "runaway": "Mean attempt cost",
    "judge_spend": "Judge spend per attempt",
    "success_rate": "The success rate",
    "unpriced": "The share of attempts with no known cost",
    "unverified": "The share of attempts with no verdict",
}
_SHARES = ("success_rate", "unpriced", "unverified")
_ADVICE = {
    "unpriced": "A model has no price or calls carry no usage; `otel-cpt doctor` names them.",
    "unverified": "Verdicts are late or have stopped, which raises CPT and can hide a regression.",
}
_COUNTS = {
    "calls_per_attempt": ("Calls per attempt", ",.1f"),
    "input_tokens": ("Input tokens per call", ",.0f"),
    "reasoning_tokens": ("Reasoning tokens per call", ",.0f"),
    "output_tokens": ("Output tokens per call", ",.0f"),
}


def summary(episode: Episode, change: Change) -> str:
    kind, old, new = episode.kind, change.baseline, change.value
    count = f"{len(change.after):,} attempts"
    if old is None or (new is None and not change.after.costed.any()):
        return f"{_FIGURES[kind]} rose, and can no longer be measured."
    if new is None:
        spent = dollars(float(change.after.cost.sum()))
        return f"{_FIGURES[kind]} was {dollars(old)}, and now {count} costing {spent} have solved nothing."
    if kind in _SHARES:
        text = f"{_FIGURES[kind]} {_moved(old, new, '.1%')} over {count}"
    else:
        text = f"{_FIGURES[kind]} {_moved(old, new)}{f' ({new / old - 1:+.0%})' if old else ''} over {count}"
    if kind == "runaway":
        mark = episode.baseline.marks.threshold
        runaways, usual = np.count_nonzero(change.after.cost > mark), np.mean(change.before.cost > mark)
        text += f", of which {runaways:,} cost over {dollars(mark)} against {usual:.2%} before"
    if change.assumes_verdicts:
        text += ", if those with overdue verdicts pass as often as usual"
    if change.omits_runaways:
        text += ", leaving out runaway attempts in the baseline"
    return f"{text}."


def cause(kind: str, change: Change, model: str | None = None) -> str:
    """`model` is the one that gained most, if known."""
    part = change.largest_part
    if kind == "judge_spend":
        return _judging(change)
    if part is None:
        return _ADVICE.get(kind, "Attempts cost more, and there are no passes to split the change by.")
    text = _part(part, *change.usage, model)
    if kind == "success_rate" and change.baseline is not None and change.value is not None:
        text = f"The success rate {_moved(change.baseline, change.value, '.0%')}"
    if change.parts:
        text += f", which adds {dollars(change.parts[part])} per solved task"
    if change.extra_per_day and change.extra_per_day > 0:
        text += f"; in all, the change costs {dollars(change.extra_per_day)} more a day"
    return f"{text}."


def _part(part: str, old: Usage, new: Usage, model: str | None) -> str:
    if not old.attempts or not new.attempts:
        return "Fewer attempts pass"
    before, after = factors(old, new)[part], factors(new, old)[part]
    if part in _COUNTS:
        name, form = _COUNTS[part]
        return f"{name} {_moved(before[0], after[0], form)}"
    if part == "success_rate":
        return f"The success rate {_moved(before[0], after[0], '.0%')}"
    if part == "cache_hits":
        # More cache writes cost money too, even when no fewer reads hit.
        index, name = (1, "hits") if before[1] - after[1] > (after[2] - before[2]) / 4 else (2, "writes")
        return f"Cache {name} {_moved(before[index], after[index], '.0%')} of input"
    if part == "model_mix":
        return f"The model mix moved to {model or 'dearer models or tiers'}"
    name = "Tool, compute and reported costs" if new.token_costs.any() else "Cost"
    each = [(side.cost - side.token_costs.sum()) / side.attempts for side in (old, new)]
    return f"{name} per attempt {_moved(each[0], each[1])}"


def _judging(change: Change) -> str:
    sides = [side.judge_cost for side in (change.before, change.after)]
    shares = [float(np.mean(costs > 0)) for costs in sides]
    each = [float(costs.sum() / max(np.count_nonzero(costs), 1)) for costs in sides]
    if shares[1] * each[0] > shares[0] * each[1]:
        text = f"The share of attempts that are judged {_moved(shares[0], shares[1], '.0%')}"
    else:
        text = f"The cost of judging one attempt {_moved(each[0], each[1])}"
    return f"{text}, which costs {dollars(change.extra_per_day)} more a day."


def _moved(old: float, new: float, form: str | None = None) -> str:
    """In dollars, unless a format is given."""
    before, after = (format(value, form) if form else dollars(value) for value in (old, new))
    return f"{'rose' if new >= old else 'fell'} from {before} to {after}"
