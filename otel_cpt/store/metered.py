"""The metered excess: traffic that token metrics measured and sampled traces do not show.

Tokens are compared, not dollars. Many metrics do not tell cached input from fresh, so their dollars
exceed those of the very same calls.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from otel_cpt.store import Selection
from otel_cpt.store.views import (
    INPUT_CLASSES,
    OUTPUT_CLASSES,
    TOKEN_CLASSES,
    TOKENS,
    Row,
    Views,
    money_of,
    sums,
)

_AMOUNTS = sums([*TOKEN_CLASSES, *money_of(TOKEN_CLASSES)])
_LABELS = ("environment", "provider", "model", "billing", "service", "dims")
_MODEL = "coalesce(priced_provider, provider) AS provider, coalesce(priced_model, model) AS model"

# Two libraries can meter one service's traffic, so only its fullest scope counts. Metrics from a service
# with no calls of its own are a gateway's, and stand for every service's calls. A call starts before
# the metric interval in which it ends, hence the lead.
_HOURS = f"""
WITH selected AS NOT MATERIALIZED (
    SELECT environment, {_MODEL}, billing, dims, coalesce(service, '') AS service, scope,
           source = 'metric' AS metered, started_at, ended_at,
           {", ".join([*TOKEN_CLASSES, *money_of(TOKEN_CLASSES)])}
    FROM lines WHERE kind = 'model' AND has_usage AND (source = 'metric') <> counted AND {{where}}),
scopes AS (
    SELECT model, service, scope, sum({TOKENS}) AS tokens,
           min(started_at) - INTERVAL 10 MINUTE AS since, max(ended_at) AS until,
           service NOT IN (SELECT service FROM selected WHERE NOT metered) AS gateway
    FROM selected WHERE metered GROUP BY model, service, scope),
meters AS (
    SELECT model, list(service) AS services, list((service, scope)) AS scopes, min(since) AS since,
           max(until) AS until, bool_or(gateway) AS gateway
    FROM (FROM scopes QUALIFY row_number() OVER (PARTITION BY model, service ORDER BY tokens DESC, scope) = 1
          AND gateway = arg_max(gateway, tokens) OVER (PARTITION BY model))
    GROUP BY model)
SELECT environment, provider, s.model, billing, service, CASE WHEN metered THEN dims END AS dims, metered,
       date_trunc('hour', started_at) AS hour, {_AMOUNTS}
FROM selected s JOIN meters m ON s.model IS NOT DISTINCT FROM m.model
WHERE CASE WHEN metered THEN list_contains(scopes, (service, scope))
           ELSE started_at BETWEEN since AND until AND (gateway OR service IN services) END
GROUP BY ALL"""


def metered_excess(views: Views, selection: Selection) -> list[Row]:
    """Rows of `hour`, the metrics' labels, `token_class`, and `tokens` and `cost` as decimals.

    The cost is None for an unpriced model. The excess belongs to no task, so a selection of task
    types, configs or runs has none.
    """
    if selection.task_type or selection.config or selection.run_id:
        return []
    if not views.ledger.query("SELECT 1 FROM profiles WHERE source = 'metric' LIMIT 1").num_rows:
        return []
    where, params = selection.where()
    by_model = defaultdict(list)
    for row in views.rows(_HOURS.format(where=where), params):
        by_model[row["model"]].append(row)
    return [
        excess
        for hours in by_model.values()
        for classes in (INPUT_CLASSES, OUTPUT_CLASSES)
        for excess in _excess(hours, classes)
    ]


def _excess(hours: list[Row], classes: Sequence[str]) -> Iterator[Row]:
    """One model's excess over the whole period, shared among the hours in which metrics ran ahead."""
    metered = [row for row in hours if row["metered"]]
    seen = [row for row in hours if not row["metered"]]
    missing = _tokens(metered, classes) - _tokens(seen, classes)
    if missing <= 0:
        return
    mix = {name: max(_tokens(metered, [name]) - _tokens(seen, [name]), 0) for name in classes}
    detail = [name for name in classes if name not in ("fresh_input", "visible_output")]
    if _tokens(seen, detail) and not _tokens(metered, detail):
        mix = {name: _tokens(seen, [name]) for name in classes}
    ahead: dict[object, int] = defaultdict(int)
    measured: dict[object, int] = defaultdict(int)
    for row in hours:
        ahead[row["hour"]] += _tokens([row], classes) * (1 if row["metered"] else -1)
        measured[row["hour"]] += _tokens([row], classes) * row["metered"]
    all_ahead = sum(max(tokens, 0) for tokens in ahead.values())
    for name, weight in mix.items():
        rate = _rate(seen, name) or _rate(metered, name)
        for row in metered:
            if weight and ahead[row["hour"]] > 0 and (own := _tokens([row], classes)):
                tokens = Decimal(missing * weight * ahead[row["hour"]] * own) / (
                    sum(mix.values()) * all_ahead * measured[row["hour"]]
                )
                yield {
                    **{label: row[label] for label in ("hour", *_LABELS)},
                    "token_class": name,
                    "tokens": tokens,
                    "cost": None if rate is None else tokens * rate,
                }


def _tokens(rows: list[Row], classes: Sequence[str]) -> int:
    return sum(row[name] for row in rows for name in classes)


def _rate(rows: list[Row], name: str) -> Decimal | None:
    priced = [row for row in rows if row[f"{name}_usd"] is not None]
    tokens = _tokens(priced, [name])
    return Decimal(sum(row[f"{name}_usd"] for row in priced)) / tokens if tokens else None
