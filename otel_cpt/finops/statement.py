"""Several bills as one statement, in which nothing is counted twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations

from otel_cpt.errors import InputError
from otel_cpt.finops.bills.charge import DAY, Bill, Charge, Period

Span = tuple[datetime, datetime]


@dataclass
class Statement:
    charges: list[Charge] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def spans(self, provider: str, *, cost: bool | None = None) -> list[Span]:
        """The times that its bills speak for: all, or only the cost or the usage reports."""
        return merged(
            (period.start, period.end)
            for period in self.periods
            if period.provider == provider
            and (cost is None or (period.series is None and not cost) or cost == (period.series == "cost"))
        )


def merged(spans: Iterable[Span], *, touching: bool = True) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and (start < joined[-1][1] or (touching and start == joined[-1][1])):
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def covers(spans: Sequence[Span], start: datetime, end: datetime | None = None) -> bool:
    return any(since <= start < until and (end is None or end <= until) for since, until in spans)


def statement_of(bills: Sequence[Bill]) -> Statement:
    statement = Statement(periods=[period for bill in bills for period in bill.periods])
    days: dict[tuple[str, str, datetime], dict[int, list[Charge]]] = defaultdict(lambda: defaultdict(list))
    for index, bill in enumerate(bills):
        for charge in bill.charges:
            days[charge.provider, charge.series, charge.day][index].append(charge)
    for versions in days.values():
        kept = _once([(bills[index], charges) for index, charges in versions.items()], statement.notes)
        statement.charges += [charge for _, charges in kept for charge in charges]
    statement.notes += _unfinished(bills)
    _drop_partial_usage(statement)
    statement.notes = list(dict.fromkeys(statement.notes))
    return statement


def _once(versions: list[tuple[Bill, list[Charge]]], notes: list[str]) -> list[tuple[Bill, list[Charge]]]:
    """One day of one report, as several bills give it: repeats are dropped, and contradictions refused."""
    kept: list[tuple[Bill, list[Charge]]] = []
    for bill, charges in versions:
        if earlier := next((other for other, same in kept if Counter(same) == Counter(charges)), None):
            notes.append(f"{bill.name} repeats days of {earlier.name}; they are counted once.")
        else:
            kept.append((bill, charges))
    for (first, these), (second, those) in combinations(kept, 2):
        if min(c.start for c in these) >= max(c.end for c in those):
            continue
        if min(c.start for c in those) >= max(c.end for c in these):
            continue
        alike = (first.format, first.grouping) == (second.format, second.grouping)
        if alike and first.in_parts:
            notes.append(f"{first.name} and {second.name} share days, and are added as parts of one export.")
        elif not alike or {(c.start, c.account) for c in these} & {(c.start, c.account) for c in those}:
            raise InputError(
                f"{first.name} and {second.name} both cover {these[0].day:%Y-%m-%d}, and differ; "
                "adding them would count that day twice, so give only one"
            )
    return kept


def _unfinished(bills: Sequence[Bill]) -> list[str]:
    """Pages that promise more, where no other page carries on."""
    notes = []
    for bill in bills:
        if bill.has_more and bill.periods:
            last = max(bill.periods, key=lambda period: period.end)
            if not any(
                period.provider == last.provider
                and period.series in (last.series or period.series, None)
                and period.start <= last.end <= period.end
                for other in bills
                if other is not bill and other.periods != bill.periods
                for period in other.periods
            ):
                notes.append(
                    f"{bill.name} says has_more, but the page from {last.end:%Y-%m-%d %H:%M} on is missing; "
                    "fetch it by sending next_page as page."
                )
    return notes


def _drop_partial_usage(statement: Statement) -> None:
    """Some hours' tokens against a whole day's cost would give a false rate."""
    for provider in {charge.provider for charge in statement.charges}:
        costed, counted = statement.spans(provider, cost=True), statement.spans(provider, cost=False)
        days = {c.day for c in statement.charges if c.provider == provider and c.series != "cost"}
        for day in sorted(days):
            if covers(costed, day) and not covers(counted, day, day + DAY):
                statement.notes.append(
                    f"The usage report covers only part of {day:%Y-%m-%d}, so it is not used."
                )
                statement.charges = [
                    c
                    for c in statement.charges
                    if c.series == "cost" or (c.provider, c.day) != (provider, day)
                ]
