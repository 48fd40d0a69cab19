"""Findings about tasks: spend with no task, and attempts with no verdict or no cost."""

import re
from collections.abc import Iterator

from otel_cpt import attributes as cpt
from otel_cpt.observations import RESOURCE
from otel_cpt.processor.reading import OUTCOMES
from otel_cpt.reports.doctor.finding import Finding, toml_text
from otel_cpt.store import Ledger, symptoms
from otel_cpt.store.views import Row
from otel_cpt.wording import counted, listed

# Most telling first.
_WORK = ("task", "ticket", "issue", "case", "job", "order", "session", "conversation", "thread", "workflow")
_OF_SOMETHING_ELSE = re.compile(
    r"^(service|process|host|os|telemetry|k8s|container|rpc|thread)\.|user|tool|checkpoint"
)


def findings(ledger: Ledger, lines: list[Row], gaps: Row) -> Iterator[Finding]:
    if not lines and not gaps["attempts"]:
        yield _nothing(ledger)
    if loose := [line for line in lines if line["role"] == "agent" and not line["attributed"]]:
        yield _unattributed(ledger, loose)
    if gaps["unverified"]:
        yield _unverified(ledger, gaps)
    if gaps["without_calls"]:
        yield Finding(
            "attempts_without_calls",
            f"No cost came for {counted(gaps['without_calls'], 'attempt')}, which CPT leaves out.",
            gaps["mean_usd"] and gaps["mean_usd"] * gaps["without_calls"],
            "Make the model calls inside the task's span, with an instrumented client. A verdict from "
            "elsewhere "
            "must carry the same task id and labels, and be later than the attempt's start. Under trace "
            "sampling this is expected.",
            estimated=True,
        )
    if gaps["held"]:
        yield Finding(
            "held_verdicts",
            f"More than one config, task type or environment fits {counted(gaps['held'], 'verdict')}.",
            gaps["mean_usd"] and gaps["mean_usd"] * gaps["held"],
            f"Send them again with {cpt.CONFIG} and {cpt.TASK_TYPE}. The table held_verdicts lists them.",
            estimated=True,
        )
    if gaps["review_minutes"] and ledger.rules().costs.review_hourly_usd is None:
        yield Finding(
            "unpriced_review",
            f"{gaps['review_minutes']:,.0f} minutes of review have no rate, so they are in no cost.",
            None,
            "Add the rate to otel-cpt.toml, then run `otel-cpt rebuild`.",
            "[costs]\nreview_hourly_usd = ...",
        )


def _nothing(ledger: Ledger) -> Finding:
    counts = [
        key for key in (*symptoms.kept_keys(ledger), *symptoms.unkept_keys(ledger)) if "token" in key.lower()
    ]
    if counts:
        fix = "Describe them in a [[dialects]] entry of otel-cpt.toml, then run `otel-cpt rebuild`."
        return Finding(
            "unknown_dialect", f"No dialect reads a call from {listed(sorted(counts))}.", None, fix
        )
    fix = "Instrument the model client, and point OTEL_EXPORTER_OTLP_ENDPOINT at `otel-cpt serve`."
    return Finding("no_data", "No model call and no task has arrived.", None, fix)


def _task_likeness(key: str) -> int | None:
    words = re.split(r"[._\-/]", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
    if words[-1] not in ("id", "key", "number") or key.startswith("cpt.") or _OF_SOMETHING_ELSE.search(key):
        return None
    return next((rank for rank, word in enumerate(_WORK) if word in words), None)


def _unattributed(ledger: Ledger, lines: list[Row]) -> Finding:
    kept = symptoms.kept_keys(ledger)
    seen = dict.fromkeys([*sorted(kept), *symptoms.unkept_keys(ledger)])
    ranks = {key: rank for key in seen if (rank := _task_likeness(key.removeprefix(RESOURCE))) is not None}
    candidates = sorted(
        ranks.keys() - set(ledger.rules().label_keys()["task_id"]), key=lambda key: (ranks[key], key)
    )
    services = listed(sorted({line["service"] or "an unnamed service" for line in lines}), 3)
    fix, snippet = (
        f"Set {cpt.TASK_ID} on the span around each task",
        'with otel_cpt.task("ticket-1"):\n    ...',
    )
    if candidates:
        reach = (
            "history too" if candidates[0] in kept else "new telemetry only, since its values were not kept"
        )
        others = f" Other candidates: {listed(candidates[1:], 4)}." if candidates[1:] else ""
        fix += f", or add this to otel-cpt.toml and run `otel-cpt rebuild`, which covers {reach}.{others}"
        snippet = f"[labels]\ntask_id = [{toml_text(candidates[0])}]"
    return Finding(
        "unattributed_spend",
        f"No task owns {counted(sum(line['calls'] for line in lines), 'call')} from {services}.",
        None if all(line["unknown"] for line in lines) else sum(line["cost_usd"] for line in lines),
        fix if candidates else f"{fix}.",
        snippet,
    )


def _unverified(ledger: Ledger, gaps: Row) -> Finding:
    fix, snippet = (
        f"Set {cpt.OUTCOME} to pass or fail from a check of the result.",
        "task.verify(check_passed)",
    )
    if gaps["claimed"]:
        fix += f" The agent's own claim, which {gaps['claimed']:,} have, never counts."
    if symptoms.values_of_key(ledger, RESOURCE + cpt.OUTCOME):
        fix += " It is not read from the resource: put it on a span or a log record."
    values = symptoms.values_of_key(ledger, cpt.OUTCOME)
    if unread := [value for value in values if value.strip().lower() not in (*OUTCOMES, "unverified")]:
        fix += f" These values are neither: {listed(unread)}."
    evaluations = symptoms.values_of_key(ledger, "gen_ai.evaluation.name")
    if unnamed := [name for name in evaluations if name not in ledger.rules().evaluations]:
        fix += (
            f" If one of the evaluations {listed(unnamed)} decides success, name it in otel-cpt.toml and "
            "rebuild."
        )
        snippet = f"[evaluations.{toml_text(unnamed[0])}]"
    title = (
        f"No verdict came for {gaps['unverified']:,} of {counted(gaps['attempts'], 'attempt')}: spend, but "
        "no passes."
    )
    return Finding("missing_verdicts", title, gaps["unverified_usd"], fix, snippet)
