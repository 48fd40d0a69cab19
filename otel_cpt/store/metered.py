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
# with no calls of its own are a gateway's, and stand for every service's calls; those that name no model
# stand for every model's. A call starts before the metric interval in which it ends, hence the lead.
_HOURS = f"""
WITH selected AS NOT MATERIALIZED (
    SELECT environment, {_MODEL}, billing, dims, coalesce(service, '') AS service, scope,
           source = 'metric' AS metered, started_at, ended_at, requests,
           {", ".join([*TOKEN_CLASSES, *money_of(TOKEN_CLASSES)])}
    FROM lines WHERE kind = 'model' AND has_usage AND (source = 'metric') <> counted AND {{where}}),
scopes AS (
    SELECT model, service, scope, sum({TOKENS}) AS tokens,
           min(started_at) - INTERVAL 10 MINUTE AS since, max(ended_at) AS until,
           service NOT IN (SELECT service FROM selected WHERE NOT metered) AS gateway
    FROM selected WHERE metered GROUP BY model, service, scope
    QUALIFY model NOTNULL OR count(model) OVER (PARTITION BY service) = 0),
meters AS (
    SELECT model, list(service) AS services, list((service, scope)) AS scopes, min(since) AS since,
           max(until) AS until, bool_or(gateway) AS gateway
    FROM (FROM scopes QUALIFY row_number() OVER (PARTITION BY model, service ORDER BY tokens DESC, scope) = 1
          AND gateway = arg_max(gateway, tokens) OVER (PARTITION BY model))
    GROUP BY model),
pairs AS (SELECT DISTINCT model, unnest([model, NULL]) AS meter FROM (SELECT DISTINCT model FROM selected))
SELECT m.model AS meter, environment, provider, s.model, billing, service, metered,
       CASE WHEN metered THEN dims END AS dims, date_trunc('hour', started_at) AS hour,
       CASE WHEN bool_and(requests NOTNULL) THEN sum(requests)::BIGINT END AS requests, {_AMOUNTS}
FROM selected s JOIN pairs ON s.model IS NOT DISTINCT FROM pairs.model
JOIN meters m ON pairs.meter IS NOT DISTINCT FROM m.model
WHERE CASE WHEN metered THEN s.model IS NOT DISTINCT FROM m.model AND list_contains(scopes, (service, scope))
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
    by_meter = defaultdict(list)
    for row in views.rows(_HOURS.format(where=where), params):
        by_meter[row["meter"]].append(row)
    found: list[Row] = []
    for hours in by_meter.values():
        metered, seen = ([row for row in hours if row["metered"] == side] for side in (True, False))
        if _calls_are_missing(metered, seen):
            found += [*_excess(metered, seen, INPUT_CLASSES), *_excess(metered, seen, OUTPUT_CLASSES)]
    return found


def _calls_are_missing(metered: list[Row], seen: list[Row]) -> bool:
    """Libraries miscount: one adds a few output tokens to a stream, another meters streams twice and leaves
    out cached input. Missing calls show as more requests, with more input or over twice the output."""
    requests = [[row["requests"] for row in rows] for rows in (metered, seen)]
    if None not in requests[0] + requests[1] and sum(requests[0]) <= sum(requests[1]):
        return False
    more_input = _tokens(metered, INPUT_CLASSES) > _tokens(seen, INPUT_CLASSES)
    return more_input or _tokens(metered, OUTPUT_CLASSES) > 2 * _tokens(seen, OUTPUT_CLASSES)


def _excess(metered: list[Row], seen: list[Row], classes: Sequence[str]) -> Iterator[Row]:
    """The excess over the whole period, shared among classes, models and hours."""
    missing = _tokens(metered, classes) - _tokens(seen, classes)
    if missing <= 0:
        return
    mix = {name: max(_tokens(metered, [name]) - _tokens(seen, [name]), 0) for name in classes}
    detail = [name for name in classes if name not in ("fresh_input", "visible_output")]
    if _tokens(seen, detail) and not _tokens(metered, detail):
        mix = {name: _tokens(seen, [name]) for name in classes}
    hours = _shares_by_hour(metered, seen, classes)
    for name in filter(mix.get, classes):
        for model, calls, share in _models(metered, seen, name):
            rate = _rate(calls, name) or _rate(metered, name)
            for row, part in hours:
                tokens = missing * mix[name] * share * part / sum(mix.values())
                labels = {label: row[label] for label in ("hour", *_LABELS)} | model
                yield labels | {"token_class": name, "tokens": tokens, "cost": rate and tokens * rate}


def _shares_by_hour(metered: list[Row], seen: list[Row], classes: Sequence[str]) -> list[tuple[Row, Decimal]]:
    """The metered rows of the hours in which metrics ran ahead of the calls, each with its share."""
    ahead: dict[object, int] = defaultdict(int)
    for row in metered:
        ahead[row["hour"]] += _tokens([row], classes)
    measured = dict(ahead)
    for row in seen:
        ahead[row["hour"]] -= _tokens([row], classes)
    total = sum(max(tokens, 0) for tokens in ahead.values())
    return [
        (row, Decimal(ahead[row["hour"]] * own) / (total * measured[row["hour"]]))
        for row in metered
        if ahead[row["hour"]] > 0 and (own := _tokens([row], classes))
    ]


def _models(metered: list[Row], seen: list[Row], name: str) -> list[tuple[Row, list[Row], Decimal]]:
    """Metrics that name no model are shared among the models of the calls."""
    total = _tokens(seen, [name])
    if metered[0]["model"] is not None or not total:
        return [({}, seen, Decimal(1))]
    calls = defaultdict(list)
    for row in seen:
        calls[row["provider"], row["model"]].append(row)
    return [
        ({"provider": provider, "model": model}, rows, Decimal(own) / total)
        for (provider, model), rows in calls.items()
        if (own := _tokens(rows, [name]))
    ]


def _tokens(rows: list[Row], classes: Sequence[str]) -> int:
    return sum(row[name] for row in rows for name in classes)


def _rate(rows: list[Row], name: str) -> Decimal | None:
    priced = [row for row in rows if row[f"{name}_usd"] is not None]
    tokens = _tokens(priced, [name])
    return Decimal(sum(row[f"{name}_usd"] for row in priced)) / tokens if tokens else None
