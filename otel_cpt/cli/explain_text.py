"""`explain` for people."""

from collections.abc import Callable, Iterator
from typing import Any

from otel_cpt.cli.blocks import Block, Bullets, Heading, Table
from otel_cpt.wording import counted, dollars, percent

Document = dict[str, Any]

_MOST_ROWS = 12
_MOST_TOOLS = 5


def explanation_blocks(document: Document) -> Iterator[Block]:
    yield from _spend(document)
    for attempt in document.get("attempts", ()):
        yield from _attempt(attempt)
    yield from _tools(document.get("tools", []), sampled=document.get("tools_sampled", False))
    yield from _dearest(document.get("dearest_attempts", []))
    for group in document.get("groups", ()):
        yield from _group(group)
    if "what_if" in document:
        yield from _what_if(document["what_if"])
    for group in document.get("groups", ()):
        yield from _savings(group)


def _count(number: float | None) -> str:
    return "-" if number is None else f"{number:,.0f}"


def _words(name: str) -> str:
    return name if name.startswith("dim.") else name.replace("_", " ")


def _name(group: Document) -> str:
    return " / ".join(group[label] for label in ("task_type", "config", "environment") if group[label])


def _spend(document: Document) -> Iterator[Block]:
    if not document["rows"] and not document["calls"]:
        yield "No cost was recorded."
        return
    calls, version = counted(document["calls"], "model call"), document["prices"]["version"]
    yield f"{dollars(document['total'])} spent, with {calls} at the prices of {version}."
    for name, fault in {"unpriced_calls": "no price", "calls_without_usage": "no usage"}.items():
        if document[name]:
            calls = counted(document[name], "call")
            yield f"Not included: {calls} with {fault}; `otel-cpt doctor` has the fix."
    if len(document["tables"]) == 1:
        yield _table(document["by"], document["rows"])
        return
    for label, rows in document["tables"].items():
        if any(row[label] not in (None, "model") and row["cost"] != 0 for row in rows):
            yield _table([label], rows[:_MOST_ROWS])
            yield f"--by {label} lists {len(rows) - _MOST_ROWS:,} more." if len(rows) > _MOST_ROWS else ""


def _table(labels: list[str], rows: list[Document]) -> Table:
    optional: dict[str, tuple[str, Callable[[Any], str]]] = {
        "calls": ("calls", _count),
        "of it judge": ("judge_cost", dollars),
        "of it simulator": ("simulator_cost", dollars),
        "reading (estimate)": ("reading_cost", dollars),
    }
    shown = {title: one for title, one in optional.items() if any(row.get(one[0]) for row in rows)}

    def cells(row: Document) -> list[str]:
        nameless = "(metered excess)" if "metered_excess" in row else "(none)"
        figures = [dollars(row["cost"]), percent(row["share"]), _count(sum(row["tokens"].values()) or None)]
        name = " / ".join(row[label] or nameless for label in labels)
        return [name, *figures, *(show(row[key]) for key, show in shown.values())]

    return Table([" / ".join(map(_words, labels)), "cost", "share", "tokens", *shown], [*map(cells, rows)])


def _tools(tools: list[Document], *, sampled: bool = False) -> Iterator[Block]:
    if any(tool["output_tokens"] for tool in tools):
        source = "a sample of attempts" if sampled else "the growth of input"
        counts = ("results", "output_tokens", "reread_tokens")
        yield Heading(f"Tool output, most re-read first (estimated from {source})")
        yield Table(
            ["tool", "results", "output tokens", "tokens re-read", "cost of reading"],
            [
                [t["tool"], *(_count(t[name]) for name in counts), dollars(t["cost"])]
                for t in tools[:_MOST_TOOLS]
            ],
        )


def _dearest(attempts: list[Document]) -> Iterator[Block]:
    if attempts:
        yield Heading("Dearest attempts (--attempt ID shows one call by call)")
        yield Table(
            ["task / config", "id", "outcome", "cost"],
            [
                [f"{a['task_id']} / {a['config']}", a["id"], a["outcome"], dollars(a["agent_cost"])]
                for a in attempts
            ],
        )


def _group(group: Document) -> Iterator[Block]:
    cpt = "no CPT" if group["cpt"] is None else f"{dollars(group['cpt'])} per solved task"
    uncosted = f", {group['uncosted']:,} uncosted" if group["uncosted"] else ""
    passed = f"{group['passed']:,} of {counted(group['attempts'], 'attempt')} passed"
    yield Heading(f"{_name(group)}: {cpt}; {passed}{uncosted}")
    yield Bullets(list(_findings(group)))
    yield from _conditions(group["conditions"])


def _findings(group: Document) -> Iterator[str]:
    if floor := group["floor"]:
        bound = f", so savings elsewhere cannot take CPT below {dollars(floor['per_solved_task'])}"
        known = floor["per_solved_task"] is not None
        yield f"Floor: {floor['stage']} is {percent(floor['share'])} of agent cost{bound if known else ''}."
    for name in ("failures", "unverified", "retries"):
        if (part := group[name])["attempts"]:
            attempts = counted(part["attempts"], "attempt")
            yield f"{name.title()}: {dollars(part['cost'])} ({percent(part['share'])}) on {attempts}."
    if group["retries"]["attempts"] and group["retry_amplification"]:
        yield f"Retry amplification: {group['retry_amplification']:.2f}× the tokens of last attempts."
    if (group["fanout_amplification"] or 1) > 1:
        elapsed = f", in a median {group['median_seconds']:,.1f} s" if group["median_seconds"] else ""
        yield f"Fan-out amplification: {group['fanout_amplification']:.2f}× the root agent's tokens{elapsed}."
    if context := group["context"]:
        least, most = context["control_range"]
        controls = counted(context["control_attempts"], "control attempt")
        yield f"Context tax: {_count(context['tax'])} tokens ({least:,} to {most:,} in {controls})."
        median = _count(context["median_processed_input"])
        yield f"Useful-work ratio: {percent(context['useful_ratio'])} of a median {median} input tokens."


def _conditions(conditions: list[Document]) -> Iterator[Block]:
    figures: dict[str, Callable[[Any], object]] = {
        **dict.fromkeys(("attempts", "passed", "median_processed_input"), _count),
        **dict.fromkeys(("median_cached_input", "median_output"), _count),
        "median_seconds": lambda seconds: seconds and f"{seconds:,.1f}",
        "median_cost": dollars,
        "useful_ratio": percent,
        "cpt": dollars,
    }
    if conditions:
        yield Table(
            ["condition", *(one["condition"] or "(none)" for one in conditions)],
            [
                ["CPT" if name == "cpt" else _words(name), *(show(one[name]) for one in conditions)]
                for name, show in figures.items()
            ],
        )


def _what_if(result: Document) -> Iterator[Block]:
    yield Heading(f"What if (an estimate: {result['assumes']})")
    lines = [
        f"{swap['label'].title()} {swap['value']} at the rates of {swap['to']}: {dollars(swap['cost'])} "
        f"becomes {dollars(swap['cost_after'])} on {counted(swap['calls'], 'call')}"
        + (f", leaving out {swap['unpriced_calls']:,} unpriced." if swap["unpriced_calls"] else ".")
        for swap in result["swaps"]
    ]
    lines += [
        f"{_name(group)}: CPT {dollars(group['cpt'])} becomes {dollars(group['cpt_after'])}."
        for group in result["groups"]
        if group["cpt"] is not None
    ]
    yield Bullets(lines)


def _savings(group: Document) -> Iterator[Block]:
    if group["savings"]:
        yield Heading(f"Largest savings for {_name(group)}, per solved task (they overlap)")
        yield Bullets(
            [
                f"{dollars(one['per_solved_task'])} (estimate): {one['action']}, "
                f"assuming that {one['assumes']}."
                for one in group["savings"]
            ]
        )


def _attempt(attempt: Document) -> Iterator[Block]:
    cost = (
        dollars(attempt["cost"])
        if attempt["costed"]
        else f"uncosted ({dollars(attempt['agent_cost'])} known)"
    )
    yield Heading(
        f"{attempt['task_id']}, attempt {attempt['attempt']} ({_name(attempt)}, id {attempt['id']}): "
        f"{attempt['outcome']}, {cost}"
    )
    rows = [row for call in attempt["calls"] for row in _call(call)]
    yield Table(["call", "tokens", "× $/M", "= cost"], rows)
    yield from _tools(attempt["tools"])


def _call(call: Document) -> Iterator[list[object]]:
    about = [call["model"] or ("model call" if call["kind"] == "model" else f"{call['kind']} cost")]
    about += [f"{name} {call[name]}" for name in ("stage", "agent", "tool") if call[name]]
    about += [call["role"]] * (call["role"] != "agent") + ["failed"] * bool(call["failed"])
    about += ["cost as reported"] * (call["kind"] == "model" and call["cost_source"] == "reported")
    unknown = "unpriced" if call["has_usage"] else "no usage"
    cost = unknown if call["cost"] is None else dollars(call["cost"])
    yield [f"{call['number']}. {call['started_at']:%H:%M:%S} {', '.join(about)}", "", "", cost]
    for charge in call["charges"]:
        rate = None if charge["cost"] is None else f"{float(charge['usd_per_million']):.6g}"
        yield [
            f"    {_words(charge['token_class'])}",
            _count(charge["tokens"]),
            rate,
            dollars(charge["cost"]),
        ]
    if call["fees"]:
        searches = f" (searches: {call['searches']:,})" if call["searches"] else ""
        yield [f"    fees{searches}", "", "", dollars(call["fees"])]
    if call["added_input"]:
        source = f" after {call['after_tool']}" if call["after_tool"] else ""
        yield [
            f"    ({call['added_input']:,} new{source}; {counted(call['rereads'], 're-read')})",
            "",
            "",
            "",
        ]
    if call["assumptions"]:
        yield [f"    (assumed: {_words(call['assumptions'].replace(',', ', '))})", "", "", ""]
