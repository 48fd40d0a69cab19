"""Sums of cost lines: the totals of a report, showback, and what the metrics measured."""

from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from otel_cpt.store import Ledger, Selection
from otel_cpt.store.repricing import repriced_sums
from otel_cpt.store.samples import label_of
from otel_cpt.store.views import TOKEN_CLASSES, TOKENS, Row, Views, scratch_database, sums

PARTS = {
    "agent": "role = 'agent' AND attributed",
    "judge": "role = 'judge'",
    "simulator": "role = 'simulator'",
    "unattributed": "role = 'agent' AND NOT attributed",
}

_KINDS = ("kind", "role", "source", "model", "has_usage", "failed", "billing", "cost_source", "assumptions")


def needs_attempts(selection: Selection) -> bool:
    return selection != Selection(since=selection.since, until=selection.until)


def counted_lines(selection: Selection, amounts: Sequence[str], *keys: str) -> tuple[str, list[object]]:
    """A subquery of the counted lines, to be summed, with `attributed`, `unknown` (no cost) and `keys`."""
    where, params = selection.where()
    marks = ", ".join(["cost_usd IS NULL AS unknown", *keys])
    if needs_attempts(selection):
        return f"SELECT *, {marks} FROM costs WHERE {where}", params
    # Lines are summed before they meet their profiles, so that no text is touched once per line.
    summed = f"""SELECT profile, part IS NOT NULL AS attributed, {marks},
                        sum(coalesce(requests, 1)) AS requests, {sums(amounts)}
                 FROM cost_lines WHERE counted AND {where} GROUP BY ALL"""
    return f"SELECT * FROM ({summed}) JOIN profiles USING (profile)", params


def spend_by_kind(views: Views, selection: Selection) -> list[Row]:
    """Calls, tokens and money for each kind of line. `unknown` is true where there is no cost."""
    amounts = [*TOKEN_CLASSES, "cost_usd"]
    part = " ".join(f"WHEN {condition} THEN '{name}'" for name, condition in PARTS.items())
    query = f"""SELECT {", ".join(_KINDS)}, unknown, CASE {part} END AS spend_part,
                       sum(coalesce(requests, 1))::BIGINT AS calls, {sums(amounts)}
                FROM ({{}}) GROUP BY ALL ORDER BY ALL"""
    if views.repricing and views.reprices and not needs_attempts(selection):
        with scratch_database() as scratch:
            scratch.register("alike", repriced_sums(views.ledger, _KINDS, selection, views.repricing))
            found = scratch.sql(query.format("FROM alike")).to_arrow_table()
    else:
        lines, params = counted_lines(selection, amounts)
        found = views.query(query.format(lines), params, selection)
    rows: list[Row] = found.to_pylist()
    return rows


def spend_by_label(views: Views, labels: Sequence[str], timed: bool, selection: Selection) -> pa.Table:
    """The `PARTS` by `label_0`, `label_1`... and, if `timed`, by the quarter of an hour `slot`."""
    where, params = selection.where()
    named = [label_of(name) for name in labels]
    keys = [f"{sql} AS label_{index}" for index, (sql, _) in enumerate(named)]
    slot = ", make_timestamp(epoch_us(started_at) // 900000000 * 900000000) AS slot" if timed else ""
    parts = ", ".join(f"sum(cost_usd) FILTER ({condition}) AS {name}" for name, condition in PARTS.items())
    # Summing by the whole of `dims` first means that its JSON is parsed once, not once per line.
    return views.query(
        f"""SELECT {", ".join(keys)}{", slot" * timed}, {parts},
                   sum(calls) FILTER (unpriced)::BIGINT AS unpriced_calls
            FROM (SELECT dims{slot}, role, attributed, has_usage AND costs.cost_usd IS NULL AS unpriced,
                         sum(cost_usd) AS cost_usd, sum(coalesce(requests, 1)) AS calls
                  FROM costs WHERE {where} GROUP BY ALL)
            GROUP BY ALL""",
        [*(param for _, own in named for param in own), *params],
        selection,
    )


def unattributed_spend(ledger: Ledger, selection: Selection) -> Decimal | None:
    where, params = selection.where()
    spend: Decimal | None = ledger.query(
        f"""SELECT sum(cost_usd) AS spend FROM lines
            WHERE counted AND part IS NULL AND role = 'agent' AND {where}""",
        params,
    )["spend"][0].as_py()
    return spend


def measured(views: Views, selection: Selection) -> Row | None:
    """What token metrics measured: `spend`, `tokens`, and the tokens that they `alone` know of.

    None with no metrics, or for a selection of tasks.
    """
    if selection.task_type or selection.config or selection.run_id:
        return None
    if not views.ledger.query("SELECT 1 FROM profiles WHERE source = 'metric' LIMIT 1").num_rows:
        return None
    where, params = selection.where()
    # Two libraries in one service may meter the same traffic, and one of them may name no model, so
    # their sums are not added.
    row: Row = views.query(
        f"""WITH scopes AS (
                SELECT environment, service, coalesce(priced_model, model) AS name, scope,
                       sum(cost_usd) AS spend, sum(cost_usd) FILTER (counted) AS spend_alone,
                       sum({TOKENS}) AS tokens, sum({TOKENS}) FILTER (counted) AS alone
                FROM metered WHERE {where} GROUP BY ALL),
            models AS (
                SELECT environment, service, name, greatest(max(spend), sum(spend_alone)) AS spend,
                       greatest(max(tokens), sum(alone)) AS tokens, sum(alone) AS alone
                FROM scopes GROUP BY ALL),
            services AS (
                SELECT sum(spend) AS spend, sum(alone) AS alone,
                       greatest(sum(tokens) FILTER (name NOTNULL), sum(tokens) FILTER (name ISNULL)) AS tokens
                FROM models GROUP BY environment, service)
            SELECT sum(spend) AS spend, sum(tokens) AS tokens, coalesce(sum(alone), 0) AS alone
            FROM services""",
        params,
        selection,
    ).to_pylist()[0]
    return row if row["tokens"] else None
