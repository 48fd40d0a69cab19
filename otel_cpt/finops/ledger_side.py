"""The ledger in a bill's terms: by UTC time, provider, model, token class and rate variant."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from otel_cpt.finops.bills import wording
from otel_cpt.finops.bills.charge import SEARCHES
from otel_cpt.finops.gap import ZERO, Variant
from otel_cpt.store import Selection
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.views import INPUT_CLASSES, PROCESSED, TOKEN_CLASSES, Row, Views, money_of, sums

OTHER = "other"
"""The class of a cost that was reported with no tokens."""

_LINES = f"""
SELECT date_trunc('{{unit}}', started_at) AS time, coalesce(priced_provider, provider) AS provider,
       coalesce(priced_model, model) AS model, model AS sent, service_tier, speed, billing, has_usage,
       cost_source, {PROCESSED} > if(priced_provider = 'openai', 272000, 200000) * requests AS long,
       sum(if(has_usage OR failed, 0, coalesce(requests, 1)))::BIGINT AS calls_without_usage,
       {sums([*TOKEN_CLASSES, *money_of(TOKEN_CLASSES), "cost_usd", "fees_usd"])},
       {sums(["cache_write_1h", "web_searches", "file_searches"])}
FROM lines WHERE counted AND kind = 'model' AND {{where}} GROUP BY ALL"""


@dataclass(frozen=True)
class Entry:
    time: datetime
    provider: str | None
    model: str | None
    sent: str | None
    subscription: bool
    token_class: str
    variant: Variant
    tokens: Decimal
    cost: Decimal | None
    excess: bool = False
    calls_without_usage: int = 0


def entries(views: Views, selection: Selection, unit: str) -> Iterator[Entry]:
    """`unit` is day, hour or minute: as fine as the edges of the bills need."""
    where, params = selection.where()
    provider_of = views.prices().matcher.provider
    for row in views.query(_LINES.format(unit=unit, where=where), params, selection).to_pylist():
        provider = provider_of(row["provider"])
        hints = row["service_tier"], row["speed"], "long" if row["long"] else None
        variant = wording.variant(provider or "", *hints, (row["model"] or "").partition(".")[0])
        labels = row["time"], provider, row["model"], row["sent"], row["billing"] == "subscription"
        if not row["has_usage"]:
            yield Entry(*labels, OTHER, variant, ZERO, row["cost_usd"], False, row["calls_without_usage"])
            continue
        for name, extra, tokens, cost in _classes(row):
            if tokens or cost:
                yield Entry(*labels, name, frozenset() if name == SEARCHES else variant | extra, tokens, cost)
    for row in metered_excess(views, selection):
        labels = (
            row["hour"],
            provider_of(row["provider"]),
            row["model"],
            None,
            row["billing"] == "subscription",
        )
        yield Entry(*labels, _billed_as(row["token_class"]), frozenset(), row["tokens"], row["cost"], True)


def _billed_as(token_class: str) -> str:
    """Bills do not tell reasoning from other output."""
    return token_class if token_class in INPUT_CLASSES else "output"


def _classes(row: Row) -> Iterator[tuple[str, set[str], Decimal, Decimal | None]]:
    for name in TOKEN_CLASSES:
        tokens, cost = Decimal(row[name]), row[f"{name}_usd"]
        if row["cost_source"] == "reported":
            cost = row["cost_usd"] * tokens / max(sum(row[each] for each in TOKEN_CLASSES), 1)
        hour_long = Decimal(row["cache_write_1h"] or 0) if name == "cache_write" else ZERO
        yield _billed_as(name), set(), tokens - hour_long, cost
        yield _billed_as(name), {"1h"}, hour_long, None if cost is None else ZERO
    searches = Decimal((row["web_searches"] or 0) + (row["file_searches"] or 0))
    yield SEARCHES, set(), searches, ZERO if row["cost_source"] == "reported" else row["fees_usd"]
