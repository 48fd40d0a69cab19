"""What differs between two sides, besides the thing being compared."""

from collections.abc import Iterator
from datetime import timedelta

from otel_cpt.analysis.comparison import Pair
from otel_cpt.reports.cautions import FEW_TASKS, Caution
from otel_cpt.reports.setups import Setup
from otel_cpt.reports.sides import Sides
from otel_cpt.store import Selection
from otel_cpt.store.spend import unattributed_spend
from otel_cpt.store.views import Views
from otel_cpt.wording import counted, dollars, listed

_HELD_FIXED = {
    "judge_models": ("judge_differs", "the judge differs"),
    "verifier": ("judge_differs", "the verifier differs"),
    "graded_by": ("judge_differs", "who grades differs"),
    "harness_version": ("harness_differs", "the harness differs"),
    "prompt_version": ("prompt_differs", "the prompt differs"),
    "simulator_models": ("simulator_differs", "the user simulator differs"),
    "cost_sources": ("prices_differ", "the source of prices differs"),
}


def setup_cautions(before: Setup, after: Setup, views: Views) -> Iterator[Caution]:
    for name, (code, sentence) in _HELD_FIXED.items():
        earlier, later = getattr(before, name), getattr(after, name)
        if earlier != later:
            names = (listed(values) or "not recorded" for values in (earlier, later))
            yield Caution(code, f"{sentence}: {' against '.join(names)}")
    if changes := _rate_changes(before, after, views):
        fix = "--prices-at DATE prices both sides alike"
        yield Caution("prices_differ", f"prices changed while the sides ran ({listed(changes)}); {fix}")
    for side, setup in (("baseline", before), ("candidate", after)):
        if len(setup.configs) > 1:
            yield Caution("pooled_configs", f"the {side} pools the configs {listed(setup.configs)}")


def _rate_changes(before: Setup, after: Setup, views: Views) -> list[str]:
    days = [time.date() for setup in (before, after) for time in (setup.first_at, setup.last_at) if time]
    if len(set(days)) < 2 or (views.repricing and views.repricing.at):
        return []
    table = views.prices()
    return [
        f"{model} on {day}"
        for provider, model in sorted({*before.priced_as, *after.priced_as})
        for day in table.rate_changes(provider or None, model)
        if min(days) < day <= max(days)
    ]


def stray_spend(sides: Sides) -> Iterator[Caution]:
    """Calls that lose their task make a build look cheap."""
    setups = [side.setup for side in sides.candidate.values()]
    if times := [time for setup in setups for time in (setup.first_at, setup.last_at) if time]:
        during = Selection(since=min(times), until=max(times) + timedelta(hours=1))
        if spend := unattributed_spend(sides.views.ledger, during):
            message = (
                f"{dollars(spend)} of agent spend while the candidate ran has no task, and is on neither side"
            )
            yield Caution("unattributed", message, doctor=True)


def pair_cautions(sides: Pair) -> Iterator[Caution]:
    if not sides.paired:
        shared = counted(sides.shared_tasks, "task")
        yield Caution(
            "unpaired", f"unpaired: the sides share {shared}, so a different mix of tasks moves it too"
        )
    for name, side in zip(("baseline", "candidate"), sides.sides, strict=True):
        attempts = f"of the {name}'s {counted(len(side), 'attempt')}"
        if uncosted := int((~side.costed).sum()):
            yield Caution("uncosted", f"{uncosted:,} {attempts} uncosted and left out of CPT", doctor=True)
        if unverified := int((~side.graded).sum()):
            message = f"{unverified:,} {attempts} unverified and counted as not solved"
            yield Caution("unverified", message, doctor=True)
    if min(len(side.tasks) for side in sides.sides) < FEW_TASKS:
        yield Caution("few_tasks", f"under {FEW_TASKS} tasks: the figures are rough")
