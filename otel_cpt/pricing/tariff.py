"""The rates for one kind of call: a model at a provider, in one tier and region."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from functools import lru_cache

from otel_cpt.pricing.catalogue import Match
from otel_cpt.pricing.document import RATES, TOKEN_RATES, Price, Provider, Rate, Term

Rates = dict[str, Fraction]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STANDARD = {"", "default", "standard", "standard_only", "auto", "normal", "on_demand", "unspecified", "none"}


@dataclass(frozen=True, eq=False)
class Card:
    """The rates in force for one call. A rate that is absent has no price of its own."""

    rates: Rates
    assumed: frozenset[str]

    def rate(self, name: str) -> Fraction:
        return _effective(self.rates, name)

    def listing(self) -> dict[str, float]:
        """For display: every token rate, then any fees."""
        return {name: float(self.rate(name)) for name in RATES if name in TOKEN_RATES or name in self.rates}


class Tariff:
    """Its rates change only at `days` (since 1970), at `minutes` of the day and above `sizes` of input."""

    def __init__(
        self,
        match: Match,
        provider: Provider,
        terms: tuple[Sequence[Term], Sequence[Term]],
        served: tuple[str | None, str | None, str | None],
    ) -> None:
        self.match, self._provider = match, provider
        self._negotiated, self._discounts = terms
        tier, speed, region = ((value or "").strip().lower() for value in served)
        self._prices = match.entry["prices"] if match.entry else []
        # A reseller has the maker's standard rates, but tiers of its own.
        self.tiers = match.entry.get("tiers", {}) if match.entry and not match.resold else {}
        self._assumed = set(match.assumed)
        self._tier = self._choose_tier(tier, speed)
        self._uplift = self._choose_uplift(match.region or region)

        prices = [*self._prices, *self.tiers.get(self._tier, ())]
        dated: list[Price | Term] = [*prices, *self._negotiated, *self._discounts]
        dates = [day for each in dated for day in (each.get("since"), each.get("until"))]
        rates = [*(price["rates"] for price in prices), *(term["rates"] for term in self._negotiated)]
        self.days = sorted({day_number(day) for day in dates if day})
        self.minutes = sorted({minute for price in prices for minute in price.get("minutes", ())})
        self.sizes = sorted({size for each in rates for size in _sizes(each.values())})
        self._cards: dict[tuple[int, int, int], Card | None] = {}

    @property
    def definition(self) -> object:
        """Everything that the rates are worked out from, for comparing two tables."""
        rules = {key: value for key, value in self._provider.items() if key not in ("models", "resells")}
        return self._prices, self.tiers, self._negotiated, self._discounts, rules

    def card(self, day: int, minute: int, size: int) -> Card | None:
        """None when the table has no token or hourly rate for that day."""
        key = bisect_right(self.days, day), bisect_right(self.minutes, minute), bisect_left(self.sizes, size)
        if key not in self._cards:
            self._cards[key] = self._card(day, minute, size)
        return self._cards[key]

    def card_at(self, at: datetime, size: int = 0) -> Card | None:
        elapsed = since_epoch(at)
        return self.card(elapsed.days, elapsed.seconds // 60, size)

    def _choose_tier(self, tier: str, speed: str) -> str:
        tier = tier.removeprefix("service_tier_").removeprefix("on_demand_")
        asked = [name for name in dict.fromkeys((tier, speed)) if name not in _STANDARD]
        synonyms = self._provider.get("tier_synonyms", {})
        if len({frozenset((name, synonyms.get(name))) for name in asked}) > 1:
            self._assumed.add("service_tier")
        candidates = [*asked, *(synonyms[name] for name in asked if name in synonyms)]
        return next((name for name in candidates if name in self.tiers), asked[0] if asked else "")

    def _choose_uplift(self, region: str) -> Fraction:
        uplift = self._provider.get("uplift")
        if not uplift or not re.search(uplift["regions"], region):
            return Fraction(1)
        if not re.search(uplift.get("models", ""), self.match.model):
            return Fraction(1)
        if uplift.get("assumed"):
            self._assumed.add("region")
        return Fraction(uplift["factor"])

    def _card(self, day: int, minute: int, size: int) -> Card | None:
        standard = self._standard(day, minute, size)
        rates, listed = self._in_tier(standard, day, minute, size)
        if own := _in_force(self._negotiated, day):
            rates = self._negotiate(rates, own["rates"], (day, minute, size))
        elif discount := _in_force(self._discounts, day):
            rates = {name: rate * (1 - Fraction(discount["percent"]) / 100) for name, rate in rates.items()}
        if not rates.keys() & {"input", "output", "hour"}:
            return None
        assumed = self._assumed if listed else self._assumed | {"service_tier"}
        return Card(_scale_tokens(rates, self._uplift), frozenset(assumed))

    def _standard(self, day: int, minute: int, size: int) -> Rates:
        current = [price for price in self._prices if _applies(price, day, minute)] or self._prices[:1]
        return _at_size(current[-1]["rates"], size) if current else {}

    def _in_tier(self, standard: Rates, day: int, minute: int, size: int) -> tuple[Rates, bool]:
        """The tier's rates, and whether the table lists them."""
        if not self._tier:
            return standard, True
        prices = self.tiers.get(self._tier, [])
        if current := [price for price in prices if _applies(price, day, minute)]:
            rates = dict(standard)
            for price in reversed(current):
                rates |= _at_size(price["rates"], size)
            return rates, True
        starts = [day_number(price["since"]) for price in prices if "since" in price]
        if starts and day < (first := min(starts)):
            # Tiers are older than the table's record of them: keep the earliest known proportions.
            then = self._standard(first, minute, size)
            in_tier, _ = self._in_tier(then, first, minute, size)
            return {name: rate * _ratio(in_tier, then, name) for name, rate in standard.items()}, False
        return _scale_tokens(standard, self._tier_factor()), False

    def _tier_factor(self) -> Fraction:
        return Fraction(self._provider.get("tier_factors", {}).get(self._tier, "1"))

    def _negotiate(self, listed: Rates, own: Mapping[str, Rate], when: tuple[int, int, int]) -> Rates:
        """The user's rates replace the standard ones. All others keep their proportion to those."""
        day, minute, size = when
        agreed = _at_size(own, size)
        if not listed or "hour" in own:
            return _scale_tokens(agreed, self._tier_factor())
        rates = {}
        for name in listed | agreed:
            given: str | None = name
            while given and given not in agreed:
                given = TOKEN_RATES.get(given)
            if given is None:
                rates[name] = listed[name]
                continue
            standard = _effective(
                self._standard(day, minute, 0 if isinstance(own[given], str) else size), given
            )
            rates[name] = agreed[given] * (_effective(listed, name) / standard if standard else 1)
        return rates


def since_epoch(time: datetime) -> timedelta:
    """A time with no zone is in UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC) - EPOCH


@lru_cache(maxsize=4096)
def day_number(day: str) -> int:
    return (date.fromisoformat(day) - EPOCH.date()).days


def _applies(price: Price, day: int, minute: int) -> bool:
    if "minutes" in price:
        start, end = price["minutes"]
        return (minute - start) % 1440 < (end - start) % 1440
    return _covers(price, day)


def _covers(dated: Price | Term, day: int) -> bool:
    return day_number(dated.get("since", "0001-01-01")) <= day < day_number(dated.get("until", "9999-12-31"))


def _in_force(terms: Sequence[Term], day: int) -> Term | None:
    return next((term for term in reversed(terms) if _covers(term, day)), None)


def sizes_in(part: object) -> Iterable[int]:
    """Of all the rates anywhere in a part of a document."""
    if isinstance(part, dict) and "rates" in part:
        yield from _sizes(part["rates"].values())
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from sizes_in(inner)


def _sizes(rates: Iterable[Rate]) -> set[int]:
    return {int(size) for rate in rates if isinstance(rate, dict) for size in rate} - {0}


def _at_size(rates: Mapping[str, Rate], size: int) -> Rates:
    def amount(rate: Rate) -> str:
        if isinstance(rate, str):
            return rate
        return rate[max((above for above in rate if size > int(above)), key=int, default="0")]

    return {name: Fraction(amount(rate)) for name, rate in rates.items()}


def _effective(rates: Rates, name: str) -> Fraction:
    if name in rates:
        return rates[name]
    if name in ("audio_cache_read", "image_cache_read") and "cache_read" not in rates:
        return _effective(rates, name.replace("cache_read", "input"))
    stand_in = TOKEN_RATES.get(name)
    return _effective(rates, stand_in) if stand_in else Fraction(0)


def _ratio(new: Rates, old: Rates, name: str) -> Fraction:
    before = _effective(old, name)
    return _effective(new, name) / before if before else Fraction(1)


def _scale_tokens(rates: Rates, factor: Fraction) -> Rates:
    """Tiers and regions leave tool fees alone."""
    if factor == 1:
        return rates
    return {name: rate * factor if name in TOKEN_RATES else rate for name, rate in rates.items()}
