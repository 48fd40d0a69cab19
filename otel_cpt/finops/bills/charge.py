"""What every billing format is read into."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from otel_cpt.errors import InputError

DAY = timedelta(days=1)
SEARCHES = "searches"
"""The class of web and file searches, which are counted like tokens and belong to no model."""
TOTAL = "total"
"""The class of a day's cost that the report does not break down."""


@dataclass(frozen=True)
class Charge:
    provider: str
    series: str
    """`cost`, or the name of a usage report, which has quantities and no money."""
    start: datetime
    end: datetime
    description: str
    model: str | None = None
    token_class: str | None = None
    """fresh_input, cache_read, cache_write, output, SEARCHES or TOTAL. None when it cannot be mapped."""
    variant: frozenset[str] = frozenset()
    """What sets its rate apart within the class: a tier, a cache lifetime, long context."""
    tokens: Decimal | None = None
    cost: Decimal | None = None
    account: tuple[str, ...] = ()
    """The workspace, key and other groupings, which tell a repeated line from a second one."""
    problem: str | None = None
    """Why it cannot be mapped."""

    @property
    def day(self) -> datetime:
        return midnight(self.start)


@dataclass(frozen=True)
class Period:
    provider: str
    series: str | None
    start: datetime
    end: datetime


@dataclass
class Bill:
    """One file, or one page of an API's answer."""

    name: str
    format: str
    charges: list[Charge] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    """The times it speaks for, including those with no charge."""
    grouping: frozenset[str] = frozenset()
    in_parts: bool = False
    """Whether the format spreads one day's lines over several files."""
    has_more: bool = False


@dataclass(frozen=True)
class Currencies:
    """Dollars per unit of each other currency."""

    rates: dict[str, Decimal] = field(default_factory=dict)

    def dollars(self, amount: Decimal, currency: str | None) -> Decimal:
        code = (currency or "USD").upper()
        if code == "USD" or not amount:
            return amount
        if code not in self.rates:
            raise InputError(
                f"amounts are in {code[:12]!r} and the ledger is in USD; "
                "give the dollars per unit, such as --exchange-rate EUR=1.08"
            )
        return amount * self.rates[code]


def midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)


def whole_days(charges: list[Charge]) -> list[Period]:
    """A table has no rows for idle hours, so it speaks for every day from its first charge to its last."""
    periods = []
    for provider, series in {(charge.provider, charge.series) for charge in charges}:
        own = [charge for charge in charges if (charge.provider, charge.series) == (provider, series)]
        # Tax and support are dated to the whole month, even in a file that stops on the 10th.
        own = [charge for charge in own if charge.token_class] or own
        start, end = min(charge.start for charge in own), max(charge.end for charge in own)
        if all(charge.end <= charge.day + DAY for charge in own):
            start, end = midnight(start), midnight(end - timedelta.resolution) + DAY
        periods.append(Period(provider, series, start, end))
    return periods
