"""A comparison as headings, tables and sentences."""

from collections.abc import Callable, Iterator

from otel_cpt.cli.blocks import Block, Bullets, Heading, Table
from otel_cpt.cli.report_checklist import interval_line, prices_line
from otel_cpt.cli.report_text import DOCTOR, Document, between, dollar_range, title
from otel_cpt.wording import counted, dollars, listed, percent


def compare_blocks(result: Document) -> Iterator[Block]:
    if result["baseline"]:
        yield sides_line(result)
    elif not result["frontier"]:
        yield "No attempts."
    for group in result["groups"]:
        yield Heading(group_title(group))
        yield differences_table(group)
        yield Bullets([*_findings(group), group["break_even_sentence"], *cautions(group)])
        yield movers_table(group["movers"])
    yield Bullets(
        [f"{title(**_stratum(each))}: only the {each['only_in']} ran it" for each in result["unmatched"]]
    )
    for front in result["frontier"]:
        yield Heading(f"{title(front['task_type'], front['environment'])}: the frontier of configs")
        yield _frontier_table(front["configs"])
        if len({point["tasks"] for point in front["configs"]}) > 1:
            yield "The configs ran different numbers of tasks; each is shown over its own."
    yield from footer(result)


def sides_line(result: Document) -> str:
    return f"Baseline: {result['baseline'] or 'none'}. Candidate: {result['candidate'] or 'all attempts'}."


def _stratum(group: Document) -> Document:
    return {name: group.get(name) for name in ("task_type", "environment", "config")}


def group_title(group: Document) -> str:
    name = title(**_stratum(group))
    if "paired" not in group:
        return name
    return (
        f"{name}: paired on {counted(group['shared_tasks'], 'task')}"
        if group["paired"]
        else f"{name}: unpaired"
    )


def differences_table(group: Document) -> Table:
    def row(name: str, key: str, show: Callable[[float], str], *change: str) -> list[str]:
        both = (group[side].get(key) for side in ("baseline", "candidate"))
        return [name, *("-" if value is None else show(value) for value in both), *(change or ("", ""))]

    def moved(key: str, show: Callable[[float], str]) -> tuple[str, str]:
        return "-" if group[key] is None else show(group[key]), between(group[f"{key}_ci"], show, " to ")

    optional = [
        row("risk-adjusted CPT", "risk_adjusted_cpt", dollars),
        row("judge spend", "judge_cost", dollars),
    ]
    rows = [
        row("CPT", "cpt", dollars, *moved("cpt_difference", _signed)),
        ["CPT, relative", "", "", *moved("cpt_change", "{:+.1%}".format)],
        row(
            "success",
            "success_rate",
            percent,
            *moved("success_difference", lambda share: f"{share * 100:+.1f} pt"),
        ),
        row("attempts", "attempts", "{:,}".format),
        *(cells for cells in optional if not set(cells[1:3]) <= {"-", dollars(0)}),
    ]
    return Table(["", "baseline", "candidate", "change", "95% interval"], rows)


def _signed(amount: float) -> str:
    return "+" * (amount > 0) + dollars(amount)


def _findings(group: Document) -> Iterator[str]:
    for name, interval in (
        ("CPT", group["cpt_change_ci"] or group["cpt_difference_ci"]),
        ("success rate", group["success_difference_ci"]),
    ):
        if interval is None:
            yield f"Too few tasks {'passed with a cost ' * (name == 'CPT')}to compare the {name}."
        elif interval[0] <= 0 <= interval[1]:
            yield f"No clear difference in {name}."
        else:
            yield f"The candidate's {name} is {'higher' if interval[0] > 0 else 'lower'}."


def cautions(group: Document) -> Iterator[str]:
    for side, left in group["left_out"].items():
        if left["count"]:
            yield f"left out, as only the {side} ran them: {listed(left['tasks'], 10, left['count'])}"
    yield from (warning["message"] for warning in group["warnings"])


def movers_table(movers: list[Document]) -> Table:
    def fared(side: Document) -> str:
        return f"{side['passed']}/{side['attempts']} at {dollars(side['attempt_cost_mean'])}"

    rows = [
        [
            task["task_id"],
            fared(task["baseline"]),
            fared(task["candidate"]),
            None if task["cpt_difference"] is None else _signed(task["cpt_difference"]),
        ]
        for task in movers[:5]
    ]
    return Table(["moved most", "baseline", "candidate", "effect on CPT"], rows)


def _frontier_table(points: list[Document]) -> Table:
    rows = [
        [
            point["config"],
            dollars(point["cpt"]),
            dollar_range(point["cpt_ci"]),
            percent(point["success_rate"]),
            "-" if point["cpt"] is None else "yes" if point["on_frontier"] else "no",
        ]
        for point in points
    ]
    return Table(["config", "CPT", "95% interval", "success", "on frontier"], rows)


def footer(result: Document) -> Iterator[Block]:
    notes = [warning["message"] for warning in result["warnings"]]
    if "prices" in result:
        notes += [
            f"prices: {prices_line(result['prices'])}",
            f"intervals: {interval_line(result['interval'])}",
        ]
    yield Bullets(notes)
    if any(warning["doctor"] for part in (result, *result["groups"]) for warning in part.get("warnings", ())):
        yield DOCTOR
