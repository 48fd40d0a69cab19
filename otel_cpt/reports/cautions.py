"""What weakens a report's figures, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

from otel_cpt.analysis import MAX_UNCOSTED
from otel_cpt.reports.groups import Document
from otel_cpt.store.samples import DIMENSION
from otel_cpt.wording import counted, dollars, listed

FEW_TASKS, FEW_REPEATS = 30, 4
LOW_COVERAGE = 0.95


@dataclass(frozen=True)
class Caution:
    code: str
    message: str
    doctor: bool = False
    """Whether the telemetry is at fault, so that `otel-cpt doctor` can name a fix."""


def group_cautions(group: Document) -> Iterator[Caution]:
    attempts = group["attempts"]
    if group["uncosted"]:
        floor = group["cpt_floor"] if group["uncosted"] > MAX_UNCOSTED * attempts else None
        yield Caution(
            "uncosted",
            f"{group['uncosted']:,} of {counted(attempts, 'attempt')} uncosted and left out of CPT"
            + (f"; all known spend over all passes, the floor, is {dollars(floor)}" if floor else ""),
            doctor=True,
        )
    if group["unverified"]:
        graded = group["graded_cpt"]
        yield Caution(
            "unverified",
            f"{group['unverified']:,} of {counted(attempts, 'attempt')} unverified and counted as not solved"
            + (
                f"; over the {group['verdict_coverage']:.0%} graded, CPT is {dollars(graded)}"
                if graded
                else ""
            ),
            doctor=True,
        )
    if group["sunk_cost"] is not None:
        sunk = f"; {dollars(group['sunk_cost'])} is sunk" if group["sunk_cost"] else ""
        yield Caution("nothing_solved", f"nothing passed, so CPT is undefined{sunk}")
    if group["provisional"]:
        yield Caution("provisional", "provisional: verdicts may still arrive")
    if group["sampled"]:
        yield Caution(
            "sampled", "traces are sampled: rates and CPT are weighted, counts and spend are as seen"
        )
    if group["tasks"] < FEW_TASKS:
        yield Caution("few_tasks", f"under {FEW_TASKS} tasks: the figures are rough")
    if group["repeats"] < FEW_REPEATS:
        yield Caution("few_repeats", f"under {FEW_REPEATS} repeats of a task: consistency is barely measured")
    if (leak := group.get("leak")) and leak.audited and not leak.trusted:
        yield Caution(
            "untrusted_leak", "the leak rate is not trusted: it needs two raters and kappa of 0.6 or more"
        )


def total_cautions(totals: Document, stale_prices: str | None) -> Iterator[Caution]:
    if calls := totals["unpriced_calls"]:
        names = listed(list(totals["unpriced_models"]))
        yield Caution("unpriced", f"{counted(calls, 'call')} unpriced and not in spend: {names}", doctor=True)
    if calls := totals["calls_missing_usage"]:
        yield Caution("no_usage", f"{counted(calls, 'call')} without usage and not in spend", doctor=True)
    if spend := totals["spend"]["unattributed"]:
        yield Caution(
            "unattributed", f"{dollars(spend)} of agent spend has no task and is in no CPT", doctor=True
        )
    if held := totals["held_verdicts"]:
        message = f"{counted(held, 'verdict')} held, for fitting more than one config or task type"
        yield Caution("held", message, doctor=True)
    if (coverage := totals["span_coverage"]) is not None and coverage < LOW_COVERAGE:
        yield Caution("span_coverage", f"spans cover {coverage:.0%} of the metered tokens", doctor=True)
    if assumed := totals["assumed_rates"]:
        names = ", ".join(f"{name} ({counted(calls, 'call')})" for name, calls in assumed.items())
        yield Caution("assumed_rates", f"rates were assumed for: {names}", doctor=True)
    if spend := totals["reported_cost"]["spend"]:
        yield Caution("reported_cost", f"{dollars(spend)} is cost as reported, not priced from the table")
    if spend := totals["subscription_spend"]:
        yield Caution("subscription", f"{dollars(spend)} is subscription usage at its list-price equivalent")
    if (control := totals["control"])["attempts"]:
        attempts = counted(control["attempts"], "control attempt")
        yield Caution("control", f"{attempts}, at {dollars(control['agent_cost'])}, in spend but in no group")
    if stale_prices:
        yield Caution("stale_prices", stale_prices)


def showback_cautions(showback: Document) -> Iterator[Caution]:
    for name in showback["by"]:
        if name.startswith(DIMENSION) and all(row[name] is None for row in showback["rows"]):
            yield Caution("no_dimension", f"no spend here carries cpt.{name}")
