"""Bills and ledger side by side, in cells of one period, provider, model and token class."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from otel_cpt.finops.bills.charge import DAY, SEARCHES, TOTAL, Charge, midnight
from otel_cpt.finops.gap import CAUSES, ZERO, Billed, ByVariant, Known, Variant, by_variant, split
from otel_cpt.finops.ledger_side import OTHER, Entry
from otel_cpt.finops.models import ModelNames
from otel_cpt.finops.statement import Span, Statement, covers, merged
from otel_cpt.pricing import PriceTable
from otel_cpt.store.views import Row

_ORDER = ("fresh_input", "cache_read", "cache_write", "output", SEARCHES, OTHER, TOTAL)
_RATES = {"fresh_input": "input", SEARCHES: "web_search"}


class Key(NamedTuple):
    start: datetime
    end: datetime
    provider: str
    model: str | None
    token_class: str


@dataclass
class Cell:
    charges: list[Charge] = field(default_factory=list)
    known: Known = field(default_factory=Known)


class Sheet:
    """Both sides, collected into cells. The ledger comes first, because it names the models."""

    def __init__(self, statement: Statement, prices: PriceTable) -> None:
        self.prices, self.names = prices, ModelNames(prices)
        providers = {period.provider for period in statement.periods}
        self.spans = {provider: statement.spans(provider) for provider in providers}
        self.costed = {provider: statement.spans(provider, cost=True) for provider in providers}
        long_lines = [c for c in statement.charges if c.token_class and c.end > c.day + DAY]
        self.longer = {
            provider: merged(((c.start, c.end) for c in long_lines if c.provider == provider), touching=False)
            for provider in providers
        }
        self.cells: dict[Key, Cell] = defaultdict(Cell)
        self.unmapped: list[Charge] = []
        self.left_out = dict.fromkeys(("subscription", "other_providers", "other_times"), ZERO)
        self.calls_without_usage = 0

    def add_entry(self, entry: Entry) -> None:
        provider = entry.provider or ""
        if entry.subscription or not covers(self.spans.get(provider, []), entry.time):
            reason = "other_times" if provider in self.spans else "other_providers"
            self.left_out["subscription" if entry.subscription else reason] += entry.cost or 0
            return
        self.calls_without_usage += entry.calls_without_usage
        if not entry.tokens and not entry.cost:
            return
        named = entry.model and entry.token_class != SEARCHES
        model = self.names.learn(entry.model, entry.sent) if named and entry.model else None
        known = self.cells[Key(*self._period(provider, entry.time), provider, model, entry.token_class)].known
        known.tokens[entry.variant] += entry.tokens
        known.unpriced_tokens += entry.tokens if entry.cost is None else 0
        if entry.excess:
            known.excess_tokens += entry.tokens
            known.excess_cost += entry.cost or 0
        else:
            known.cost += entry.cost or 0

    def add_charge(self, charge: Charge) -> None:
        model = self.names.find(charge.provider, charge.model) if charge.model else None
        if charge.token_class is None:
            self.unmapped.append(charge)
        elif charge.model and model is None:
            self.unmapped.append(
                replace(charge, problem="neither the ledger nor the price table has this model")
            )
        elif charge.tokens or charge.cost:
            period = self._period(charge.provider, charge.start)
            self.cells[Key(*period, charge.provider, model, charge.token_class)].charges.append(charge)

    def _period(self, provider: str, time: datetime) -> Span:
        """The UTC day, unless a line of the bill spans more, as a monthly one does."""
        day = midnight(time)
        return next((span for span in self.longer[provider] if covers([span], time)), (day, day + DAY))

    def rows(self) -> list[Row]:
        keys = sorted(
            self.cells, key=lambda k: (*k[:3], k.model is None, k.model, _ORDER.index(k.token_class))
        )
        rows = {key: self._row(key) for key in keys}
        for key, row in rows.items():
            if key.token_class == TOTAL:
                _take_estimates_from(
                    row, [rows[other] for other in keys if other[:3] == key[:3] and other != key]
                )
            elif key.token_class == "fresh_input":
                cached = (key._replace(token_class=name) for name in ("cache_read", "cache_write"))
                _recognise_cached(row, [rows[other] for other in cached if other in rows])
        return list(rows.values())

    def _row(self, key: Key) -> Row:
        known = self.cells[key].known
        billed, estimated = self._billed(key)
        causes = split(billed, known) if estimated is not None else dict.fromkeys(CAUSES)
        if key.token_class == TOTAL:
            causes = dict.fromkeys(CAUSES, ZERO) | {"unexplained": sum(billed.cost.values(), ZERO)}
        invoice = None if estimated is None else sum(billed.cost.values(), ZERO)
        return {
            "day": key.start.date(),
            "until": key.end,
            "provider": key.provider,
            "model": key.model,
            "token_class": key.token_class,
            "invoice_tokens": None if billed.tokens is None else round(sum(billed.tokens.values())),
            "ledger_tokens": round(known.count() - known.excess_tokens),
            "metered_excess_tokens": round(known.excess_tokens),
            "invoice": invoice,
            "ledger": known.cost,
            "gap": None if invoice is None else invoice - known.cost,
            **causes,
            "estimated": estimated or ZERO,
        }

    def _billed(self, key: Key) -> tuple[Billed, Decimal | None]:
        """What the bills say, and how much of it is our own estimate. None: a usage that we cannot price."""
        cost, counted, used = by_variant(), by_variant(), by_variant()
        costs = [charge for charge in self.cells[key].charges if charge.series == "cost"]
        for charge in self.cells[key].charges:
            (counted if charge.series == "cost" else used)[charge.variant] += charge.tokens or 0
        for charge in costs:
            cost[charge.variant] += charge.cost or 0
        if costs and all(charge.tokens is not None for charge in costs):
            return Billed(cost, counted), ZERO
        if costs and not used:
            return Billed(cost, None), ZERO
        itemised = covers(self.costed[key.provider], key.start) and (
            key._replace(model=None, token_class=TOTAL) not in self.cells
        )
        # Anthropic's cost report leaves out its Priority Tier.
        absent = [v for v in used if not itemised or ("priority" in v and key.provider == "anthropic")]
        rates = {variant: self._rate(key, variant, alone=len(used) == 1) for variant in absent}
        if None in rates.values():
            return Billed(cost, used), None
        estimates = {
            variant: used[variant] * (rate or 0) for variant, rate in rates.items() if variant not in cost
        }
        return _paired(cost | estimates, used), sum(estimates.values(), ZERO)

    def _rate(self, key: Key, variant: Variant, *, alone: bool) -> Decimal | None:
        """Dollars for one token. The ledger's own average already has its tiers and regions."""
        known = self.cells[key].known
        if known.rate() is not None and (set(known.tokens) == {variant} or (alone and not variant)):
            return known.rate()
        models = [key.model] if key.model else [k.model for k in self.cells if k.provider == key.provider]
        name = "cache_write_1h" if "1h" in variant else _RATES.get(key.token_class, key.token_class)
        for model in filter(None, models):
            rates = self.prices.rates(
                key.provider,
                self.names.entry(key.provider, model),
                key.start,
                input_tokens=300_000 * ("long" in variant),
                service_tier=min(variant & {"batch", "flex", "priority"}, default=None),
                speed="fast" if "fast" in variant else None,
            )
            if rates and name in rates:
                return Decimal(str(rates[name])) / (1000 if key.token_class == SEARCHES else 1_000_000)
        return known.rate()


def _paired(cost: ByVariant, tokens: ByVariant) -> Billed:
    """Two reports that are grouped differently can be compared only in total."""
    if set(cost) == set(tokens):
        return Billed(cost, tokens)
    pooled: Variant = frozenset()
    return Billed({pooled: sum(cost.values(), ZERO)}, {pooled: sum(tokens.values(), ZERO)})


def _take_estimates_from(total: Row, others: list[Row]) -> None:
    """A day's total already holds the usage that its other rows estimate."""
    for name in ("invoice", "gap", "unexplained", "estimated"):
        total[name] -= sum(row["estimated"] for row in others)


def _recognise_cached(fresh: Row, cached: list[Row]) -> None:
    """Telemetry with no cache counts calls all input fresh. Those tokens were seen, but at another rate."""
    rows = [fresh, *cached]
    if any(None in (row["invoice"], row["invoice_tokens"]) for row in rows) or any(map(_seen, cached)):
        return
    surplus, lacking = _seen(fresh) - fresh["invoice_tokens"], sum(row["invoice_tokens"] for row in cached)
    if (same := min(surplus, lacking)) > 0:
        for row, cause, tokens in [
            (fresh, "unexplained", surplus),
            *((row, "unseen", lacking) for row in cached),
        ]:
            moved = row[cause] * same / tokens
            row[cause] -= moved
            row["rate_difference"] += moved


def _seen(row: Row) -> int:
    return int(row["ledger_tokens"] + row["metered_excess_tokens"])
