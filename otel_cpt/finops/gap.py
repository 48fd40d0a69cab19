"""Why a bill differs from the ledger on one day, model and token class. Pure and exact."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

ZERO = Decimal(0)
CAUSES = ("metered_excess", "unseen", "rate_difference", "unpriced", "unexplained")

Variant = frozenset[str]
ByVariant = dict[Variant, Decimal]


def by_variant() -> ByVariant:
    return defaultdict(Decimal)


@dataclass
class Known:
    """What telemetry accounts for: the ledger's calls, and the metered excess of sampled traces."""

    tokens: ByVariant = field(default_factory=by_variant)
    cost: Decimal = ZERO
    unpriced_tokens: Decimal = ZERO
    excess_tokens: Decimal = ZERO
    """The part of `tokens` that is metered excess."""
    excess_cost: Decimal = ZERO
    """Beside `cost`, not within it."""

    def count(self) -> Decimal:
        return sum(self.tokens.values(), ZERO)

    def rate(self) -> Decimal | None:
        priced = self.count() - self.unpriced_tokens
        return (self.cost + self.excess_cost) / priced if priced > 0 else None


@dataclass
class Billed:
    """`tokens` has the same variants as `cost`, or is None when the bill gives no quantity."""

    cost: ByVariant
    tokens: ByVariant | None


def split(billed: Billed, known: Known) -> dict[str, Decimal]:
    """The causes, which sum to the bill less the ledger's cost."""
    invoice, seen = sum(billed.cost.values(), ZERO), known.count()
    expected = known.cost + known.excess_cost
    causes = dict.fromkeys(CAUSES, ZERO) | {"metered_excess": known.excess_cost}
    if billed.tokens is None:
        # With no quantity, more traffic and a higher rate look the same, unless we saw or priced none.
        cause = (
            "unexplained" if expected or invoice < 0 else "unpriced" if known.unpriced_tokens else "unseen"
        )
        return causes | {cause: invoice - expected}
    count = sum(billed.tokens.values(), ZERO)
    if count <= 0 or not seen:
        return causes | {"unseen" if count > 0 else "unexplained": invoice - expected}
    # Tokens that only the ledger has were not billed at any rate.
    shared = min(count / seen, Decimal(1))
    value = invoice if count <= seen else _value_of_seen(billed.cost, billed.tokens, known.tokens)
    unpriced = value * known.unpriced_tokens / seen
    return causes | {
        "unseen": invoice - value,
        "unpriced": unpriced,
        "rate_difference": value - unpriced - expected * shared,
        "unexplained": expected * (shared - 1),
    }


def _value_of_seen(cost: ByVariant, tokens: ByVariant, seen: ByVariant) -> Decimal:
    """What the bill charged for the tokens we saw. Like is matched with like first, so that unseen
    batch traffic at half price does not pass for a discount on the rest."""
    matched = {variant: min(seen.get(variant, ZERO), count) for variant, count in tokens.items() if count > 0}
    value = sum((cost[variant] * count / tokens[variant] for variant, count in matched.items()), ZERO)
    done = sum(matched.values(), ZERO)
    rest = (sum(seen.values(), ZERO) - done) / (sum(tokens.values(), ZERO) - done)
    return value + (sum(cost.values(), ZERO) - value) * rest
