"""Spend by stage, model, token class or any other label. The rows always sum to the total."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from otel_cpt.errors import UsageError
from otel_cpt.store import Selection
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views, money_of, sums

_OF_LINE = {
    "stage": "stage",
    "model": "coalesce(priced_model, model)",
    "provider": "coalesce(priced_provider, provider)",
    "agent": "agent",
    "tool": "tool",
    "kind": "kind",
    "role": "role",
    "service": "service",
}
_OF_ATTEMPT = {
    "task_type": "task_type",
    "config": "config",
    "run": "run_id",
    "environment": "environment",
    "outcome": "outcome",
}
LABELS = (*_OF_LINE, "token_class", *_OF_ATTEMPT)
STANDARD = (("stage",), ("model",), ("token_class",), ("agent",), ("tool",), ("kind",))
ROLES = ("agent", "judge", "simulator")

_COUNTS = ("calls", "unpriced_calls", "calls_without_usage")
_CALL = "sum(coalesce(requests, 1)) FILTER (kind = 'model'"
_AMOUNTS = f"""
    {_CALL})::BIGINT AS calls,
    {_CALL} AND has_usage AND cost_usd IS NULL)::BIGINT AS unpriced_calls,
    {_CALL} AND NOT has_usage AND NOT failed AND cost_usd IS NULL)::BIGINT AS calls_without_usage,
    {sums(["cost_usd", "fees_usd", *TOKEN_CLASSES, *money_of(TOKEN_CLASSES)])}"""


@dataclass
class _Part:
    cost: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    priced: bool = False

    def add(self, row: Row) -> None:
        self.priced |= row["cost_usd"] is not None
        self.cost[row["role"]] += row["cost_usd"] or 0
        for name in (*_COUNTS, *TOKEN_CLASSES):
            self.counts[name] += row.get(name) or 0


@dataclass(frozen=True)
class Breakdowns:
    total: Decimal
    """All known spend, of every role."""
    calls: int
    unpriced_calls: int
    calls_without_usage: int
    tables: dict[str, list[Row]]
    """By the labels joined with commas. Dearest first, and rows that lack a label last."""


def label_named(name: str) -> str:
    if name.removeprefix("cpt.").startswith("dim.") and not name.endswith("dim."):
        return name.removeprefix("cpt.")
    label = name.strip().lower().replace("-", "_").replace(" ", "_")
    label = {"class": "token_class", "cost_kind": "kind", "run_id": "run"}.get(label, label)
    if label not in LABELS:
        raise UsageError(f"cannot explain by {name!r}; choose from {', '.join(LABELS)} or dim.NAME")
    return label


def breakdowns(
    views: Views,
    selection: Selection,
    tables: Sequence[Sequence[str]] = STANDARD,
    attempt_ids: Sequence[int] = (),
) -> Breakdowns:
    """Several tables from one pass over the ledger, for the selection or for some attempts in it.

    A table by `dim.NAME` is showback, so it also carries the metered excess of sampled traces, as a
    row of its own on top of `total`.
    """
    labels = list(dict.fromkeys(label for table in tables for label in table if label != "token_class"))
    cells = _cells(views, selection, labels, attempt_ids)
    whole = _Part()
    for cell in cells:
        whole.add(cell)
    made = {}
    for table in tables:
        rows = _rows(cells, table)
        if not attempt_ids and any(label.startswith("dim.") for label in table):
            rows += _excess_rows(views, selection, table)
        total = sum(row["cost"] or 0 for row in rows)
        for row in rows:
            row["share"] = float(row["cost"] / total) if total and row["cost"] is not None else None
        made[",".join(table)] = rows
    return Breakdowns(
        Decimal(sum(whole.cost.values())), **{name: whole.counts[name] for name in _COUNTS}, tables=made
    )


def _cells(views: Views, selection: Selection, labels: list[str], attempt_ids: Sequence[int]) -> list[Row]:
    where, params = selection.where()
    if attempt_ids:
        where += f" AND attempt_id IN ({', '.join(f'{int(one)}::UBIGINT' for one in attempt_ids)})"
    known = _OF_LINE | _OF_ATTEMPT
    pointers = [
        "/" + label.removeprefix("dim.").replace("~", "~0").replace("/", "~1")
        for label in labels
        if label not in known
    ]
    columns = "".join(f"{known.get(label, '(dims->>?)')} AS label{i}, " for i, label in enumerate(labels))
    # Joining each line to its attempt takes most of the time, and is often not needed.
    labelled = selection.task_type or selection.config or selection.run_id or selection.environment
    joined = labelled or attempt_ids or not set(labels) <= set(_OF_LINE)
    source = "costs WHERE" if joined else "lines WHERE counted AND"
    sql = f"SELECT {columns} role, {_AMOUNTS} FROM {source} {where} GROUP BY ALL"
    cells = views.query(sql, [*pointers, *params], selection).to_pylist()
    return [cell | {label: cell[f"label{i}"] for i, label in enumerate(labels)} for cell in cells]


def _by_class(cell: Row) -> Iterator[Row]:
    """`fees` are for searches, requests and hours; `other` is all that has no token price."""
    labels = {key: value for key, value in cell.items() if key not in (*_COUNTS, *TOKEN_CLASSES)}
    rest = cell["cost_usd"] or 0
    for name in (*TOKEN_CLASSES, "fees"):
        cost, tokens = cell[f"{name}_usd"], cell.get(name)
        rest -= cost or 0
        if cost or tokens:
            yield labels | {"token_class": name, "cost_usd": cost, name: tokens}
    if rest:
        yield labels | {"token_class": "other", "cost_usd": rest}


def _rows(cells: list[Row], table: Sequence[str]) -> list[Row]:
    by_class = "token_class" in table
    parts: dict[tuple[str | None, ...], _Part] = defaultdict(_Part)
    for cell in cells:
        for piece in _by_class(cell) if by_class else [cell]:
            parts[tuple(piece[label] for label in table)].add(piece)
    rows = [
        {
            **dict(zip(table, key, strict=True)),
            "cost": Decimal(sum(part.cost.values())) if part.priced else None,
            "share": None,
            **{f"{role}_cost": part.cost[role] if part.priced else None for role in ROLES},
            **{name: None if by_class else part.counts[name] for name in _COUNTS},
            "tokens": {name: part.counts[name] for name in TOKEN_CLASSES},
        }
        for key, part in parts.items()
    ]

    def order(row: Row) -> tuple[object, ...]:
        names = [row[label] for label in table]
        return None in names, -(row["cost"] or 0), [name or "" for name in names]

    return sorted(rows, key=order)


def _excess_rows(views: Views, selection: Selection, table: Sequence[str]) -> list[Row]:
    excess = metered_excess(views, selection)
    if not excess:
        return []
    costs = [row["cost"] for row in excess if row["cost"] is not None]
    tokens = {
        name: round(sum(row["tokens"] for row in excess if row["token_class"] == name))
        for name in TOKEN_CLASSES
    }
    unknown = dict.fromkeys([*table, "cost", "share", *(f"{role}_cost" for role in ROLES), *_COUNTS])
    return [unknown | {"cost": sum(costs) if costs else None, "tokens": tokens, "metered_excess": True}]
