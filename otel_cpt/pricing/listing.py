"""A table as people read it: its models, the rates of one, and what differs from another table."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from otel_cpt.pricing.document import RATES
from otel_cpt.pricing.table import PriceTable

Model = tuple[str | None, str]
Kind = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class Change:
    """`before` and `after` are the standard rates on one day. They are equal if something else changed."""

    provider: str | None
    model: str
    change: Kind
    before: dict[str, float] | None
    after: dict[str, float] | None


@dataclass(frozen=True)
class Quote:
    provider: str | None
    model: str
    rates: dict[str, float]
    own_rates: list[str]  # the other rates are stand-ins
    variants: dict[str, dict[str, float]]  # by long-context size and by service tier
    changes: list[date]
    assumptions: list[str]


def quote(table: PriceTable, provider: str | None, model: str, at: datetime) -> Quote | None:
    """How a name is priced on one day, or None if it is not."""
    tariff = table.tariff(provider, model)
    card = tariff and tariff.card_at(at)
    if not tariff or not card:
        return None
    variants = {f">{size:,}": tariff.card_at(at, size + 1) for size in tariff.sizes}
    for tier in tariff.tiers:
        in_tier = table.tariff(provider, model, service_tier=tier)
        variants[tier] = in_tier.card_at(at) if in_tier else None
    return Quote(
        tariff.match.provider,
        tariff.match.model,
        card.listing(),
        [name for name in RATES if name in card.rates],
        {name: each.listing() for name, each in variants.items() if each and each.rates != card.rates},
        table.rate_changes(provider, model),
        sorted(card.assumed),
    )


def models(table: PriceTable) -> list[Model]:
    """The provider and name of every entry, and of the user's own models and aliases."""
    providers, custom = table.document["providers"], table.document.get("custom")
    found: set[Model] = {
        (name, model) for name, provider in providers.items() for model in provider["models"]
    }
    if custom:
        found |= {(term.get("provider"), term["name"]) for term in custom["models"] + custom["aliases"]}
        found |= {(term.get("provider"), term["model"]) for term in custom["discounts"] if "model" in term}
    return sorted(found, key=_order)


def between(old: PriceTable, new: PriceTable, at: datetime) -> list[Change]:
    if old.sha256 == new.sha256:
        return []
    changes = []
    for provider, model in sorted({*models(old), *models(new)}, key=_order):
        was, now = old.tariff(provider, model), new.tariff(provider, model)
        if (was and was.definition) != (now and now.definition):
            cards = (tariff.card_at(at) if tariff else None for tariff in (was, now))
            before, after = (card.listing() if card else None for card in cards)
            kind: Kind = "changed" if was and now else "added" if now else "removed"
            changes.append(Change(provider, model, kind, before, after))
    return changes


def _order(model: Model) -> tuple[str, str]:
    return model[0] or "", model[1]
