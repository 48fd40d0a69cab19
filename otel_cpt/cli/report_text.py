"""A report as headings, tables and sentences."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from otel_cpt.analysis import MAX_UNCOSTED
from otel_cpt.cli.blocks import Block, Bullets, Heading, Table
from otel_cpt.cli.report_checklist import checklist
from otel_cpt.wording import counted, dollars, listed, percent

Document = dict[str, Any]
Columns = dict[str, Callable[[Document], object]]

DOCTOR = "Some figures are weakened: `otel-cpt doctor` gives the fix for each."
NOTES_PER_KIND = 5
"""Beyond this many different notes of one kind in a table, the rest are only counted."""


def report_blocks(report: Document, everything: bool = False, retries: bool = False) -> Iterator[Block]:
    strata = defaultdict(list)
    for group in report["groups"]:
        strata[group["task_type"], group["environment"]].append(group)
    if not strata:
        yield "No attempts. A task is a span with cpt.task.id; `otel-cpt doctor` shows what arrived."
    for (task_type, environment), groups in strata.items():
        yield Heading(title(task_type, environment))
        yield from _tables(groups, report["disclosure"], everything, retries)
        yield Bullets(list(_notes(groups)))
    yield from _spend(report)
    warnings = [*report["warnings"], *(each for group in report["groups"] for each in group["warnings"])]
    if any(warning["doctor"] for warning in warnings):
        yield DOCTOR
    if strata:
        yield Heading("Disclosure")
        yield Bullets(checklist(report))


def title(task_type: str, environment: str | None, config: str | None = None) -> str:
    return (
        f"Task type {task_type}"
        + f", in {environment}" * bool(environment)
        + f", config {config}" * bool(config)
    )


def between(interval: Sequence[float] | None, show: Callable[[float], str], joint: str = "–") -> str:
    return "-" if interval is None else joint.join(map(show, interval))


def dollar_range(interval: Sequence[float] | None) -> str:
    return between(interval, dollars).replace("–$", "–")


def _labels(group: Document) -> list[str]:
    return [name for name in takewhile(lambda key: key != "tasks", group) if name not in _IN_TITLE]


_IN_TITLE = ("task_type", "environment")


def _name(group: Document) -> str:
    return " ".join("(none)" if group[name] is None else str(group[name]) for name in _labels(group))


def _table(groups: list[Document], columns: Columns) -> Table:
    rows = [[_name(group), *(cell(group) for cell in columns.values())] for group in groups]
    return Table([", ".join(_labels(groups[0])) if groups else "", *columns], rows)


def _tables(groups: list[Document], stated: Document, everything: bool, retries: bool) -> Iterator[Table]:
    floors = any(
        group["uncosted"] > MAX_UNCOSTED * group["attempts"] and group["cpt_floor"] for group in groups
    )
    yield _table(groups, {name: cell for name, cell in _COST.items() if name != "floor" or floors})
    yield _table(groups, _OUTCOMES | _consistency(groups))
    if "retries" not in groups[0]:
        return
    if everything or retries or any(group["retries"]["later"] for group in groups):
        yield _table(groups, _retries(groups[0]["retries"]["max_attempts"]))
    yield _table([group for group in groups if group["leak"] or group["value"]], _RISK)
    levels = [group | level for group in groups for level in group["cpct"]]
    asked = stated["cost_cap"] is not None or stated["hourly_value"] is not None
    if everything or asked or any(row["level"] > 1 or row["qcpct"] for row in levels):
        yield _table(levels, _CPCT)
    if everything:
        measures = [
            {**group, "measure": name, "spread": spread}
            for group in groups
            for name, spread in group["quartiles"].items()
            if spread
        ]
        yield _table(measures, _QUARTILES)


_COST: Columns = {
    "CPT": lambda group: dollars(group["cpt"]),
    "floor": lambda group: dollars(group["cpt_floor"]),
    "95% interval": lambda group: dollar_range(group["cpt_ci"]),
    "P90 CPT": lambda group: dollars(group["cpt_p90"]),
    "P90 try": lambda group: dollars(group["attempt_cost_p90"]),
    "spend": lambda group: dollars(
        group["agent_cost"] if group["agent_cost"] or not group["uncosted"] else None
    ),
    "judge": lambda group: dollars(group["judge_cost"]),
}
_OUTCOMES: Columns = {
    "tasks": lambda group: f"{group['tasks']:,}",
    "attempts": lambda group: f"{group['attempts']:,}",
    "passed": lambda group: f"{group['passed']:,}",
    "success": lambda group: percent(group["success_rate"]),
    "95% interval": lambda group: between(group["success_rate_ci"], percent).replace("%–", "–"),
}
_RISK: Columns = {
    "leak rate": lambda group: group["leak"] and percent(group["leak"]["rate"]),
    "95% interval": lambda group: group["leak"] and between(group["leak"]["ci"], percent).replace("%–", "–"),
    "risk CPT": lambda group: dollars(group["risk_adjusted_cpt"]),
    "net value": lambda group: group["value"] and dollars(group["value"]["net"]),
    "value/cost": lambda group: f"{v['ratio']:,.1f}" if (v := group["value"]) and v["ratio"] else None,
}
_CPCT: Columns = {
    "level": lambda row: row["level"],
    "accepted": lambda row: percent(row["acceptance_rate"]),
    "CPCT": lambda row: dollars(row["cpct"]),
    "QCPCT": lambda row: dollars(row["qcpct"]),
    "TCPCT": lambda row: dollars(row["tcpct"]),
    "capped": lambda row: dollars(row["capped_cost"]),
    "actual": lambda row: dollars(row["actual_cost"]),
}


def _quartile(name: str) -> Callable[[Document], str]:
    def cell(row: Document) -> str:
        value = row["spread"][name]
        return dollars(value) if row["measure"] == "attempt_cost" else f"{value:,.1f}".removesuffix(".0")

    return cell


_QUARTILES: Columns = {
    "of": lambda row: row["measure"],
    **{name: _quartile(name) for name in ("min", "q1", "median", "q3", "max")},
}


def _consistency(groups: list[Document]) -> Columns:
    """pass^k at the most repeats that every group has for half of its tasks."""
    k = min(min(group["repeats"], len(group["pass_k"])) for group in groups)
    return {f"pass^{k}": lambda group: percent(group["pass_k"][str(k)])} if k > 1 else {}


def _retries(cap: int) -> Columns:
    def observed(tries: Document | None) -> str | None:
        return f"{tries['success_rate']:.0%} at {dollars(tries['attempt_cost_mean'])}" if tries else None

    return {
        "first tries": lambda group: observed(group["retries"]["first"]),
        "retries": lambda group: observed(group["retries"]["later"]),
        f"in {cap} tries": lambda group: percent(group["retries"]["success_rate"]),
        "tries": lambda group: f"{group['retries']['expected_attempts']:.2f}",
        "per task": lambda group: dollars(group["retries"]["cost_per_task_attempted"]),
    }


def _notes(groups: list[Document]) -> Iterator[str]:
    """Each sentence once, with the rows it is true of."""
    kinds: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        for warning in group["warnings"]:
            kinds[warning["code"]][warning["message"]].append(_name(group))
    for code, sentences in kinds.items():
        for sentence, names in list(sentences.items())[:NOTES_PER_KIND]:
            yield sentence if len(names) == len(groups) else f"{listed(names)}: {sentence}"
        if others := sum(map(len, list(sentences.values())[NOTES_PER_KIND:])):
            yield f"{code.replace('_', ' ')} in {counted(others, 'more row')}; --format json has them all"


def _spend(report: Document) -> Iterator[Block]:
    totals = report["totals"]
    spend = totals["spend"]
    parts = ", ".join(f"{name} {dollars(spend[name])}" for name in spend if name != "total" and spend[name])
    yield Heading("Spend")
    calls = f" on {counted(totals['model_calls'], 'model call')}" if totals["model_calls"] else ""
    facts = [dollars(spend["total"]) + calls + (f": {parts}" if parts else "")]
    if totals["metered_spend"] is not None:
        facts.append(
            f"metrics measured {dollars(totals['metered_spend'])}; spans cover "
            f"{percent(totals['span_coverage'])}, "
            f"and the metered excess is {dollars(totals['metered_excess'])}"
        )
    yield Bullets([*facts, *(warning["message"] for warning in report["warnings"])])
    if showback := report.get("showback"):
        rows = [
            [
                " ".join(line[name] or "(none)" for name in showback["by"]),
                *map(dollars, line["spend"].values()),
            ]
            for line in showback["rows"]
        ]
        for name, amount in (("(metered excess)", showback["metered_excess"]), ("(all)", showback["total"])):
            rows.append([name, dollars(amount), *[""] * (len(spend) - 1)])
        yield Table([", ".join(showback["by"]), *spend], rows)
