"""Quantities times rates, for a table of calls at once, in whole picodollars."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import values_of
from otel_cpt.money import LIMIT, PICO, to_pico, to_usd
from otel_cpt.pricing.document import FEES, RATES, TOKEN_RATES
from otel_cpt.pricing.grouping import Groups
from otel_cpt.pricing.tariff import Card, Tariff
from otel_cpt.pricing.usage import Flags, Integers, Usage

NAMES = ("provider", "model", "request_model", "service_tier", "speed", "region")
PARTS = {
    "fresh_input_usd": ("input", "audio_input", "image_input"),
    "cache_read_usd": ("cache_read", "audio_cache_read", "image_cache_read"),
    "cache_write_usd": ("cache_write", "cache_write_1h"),
    "reasoning_usd": ("reasoning",),
    "visible_output_usd": ("output", "audio_output", "image_output"),
    "fees_usd": (*FEES, "hour"),
}
ASSUMPTIONS = {
    "provider": "the host is unknown, so the maker's rates were used",
    "region": "the region or its uplift is unknown",
    "service_tier": "the table has no rates for that tier on that day",
    "context_length": "metrics do not give the size of each request",
    "cache_lifetime": "no cache lifetime was sent, so the shorter one was used",
    "cached_modality": "cached audio or images were not sent apart from cached text",
    "token_rate": "the table has no rate for one class of these tokens",
    "tool_fee": "the table has no fee for these searches, so none was added",
}
ROLLED_UP = "rolled_up"
"""The flag of a line that sums only calls on one side of every size at which rates change."""
_BIT = {name: np.uint8(1 << place) for place, name in enumerate(ASSUMPTIONS)}
_LISTS = pa.array(
    [",".join(name for name, bit in _BIT.items() if bits & bit) for bits in range(1 << len(_BIT))]
)
_SOURCES = pa.array(["table", "reported"])
# Reasoning and images are normally billed as output and input, so their stand-ins are no assumption.
_WHEN_ABSENT = {
    **dict.fromkeys(("input", "output", "cache_read", "cache_write", "cache_write_1h"), "token_rate"),
    **dict.fromkeys(("audio_input", "audio_output", "image_output"), "token_rate"),
    **dict.fromkeys(("web_search", "file_search"), "tool_fee"),
}

_MINUTE = 60 * 10**6
_DAY = 1440 * _MINUTE
_UNITS = {**dict.fromkeys(TOKEN_RATES, 10**6), **dict.fromkeys(FEES, 10**3), "hour": 60 * _MINUTE}
# Rates are whole picodollars plus a fraction over this. The 9 makes hourly rates exact per microsecond.
_DENOMINATOR = 9 * 10**6
_COLUMN = {name: place for place, name in enumerate(RATES)}


def price(calls: pa.Table, tariff_of: Callable[..., Tariff | None], at: int | None) -> pa.Table:
    """`at` is a time in microseconds whose date stands in for that of every call."""
    usage = Usage(calls)
    kinds, names = Groups.of(calls, NAMES)
    tariffs = [tariff_of(*each) for each in names]
    sheet, card = _choose_cards(usage, kinds, tariffs, at)

    priced = sheet.priced[card] & _add_calls_and_hours(calls, usage, sheet, card)
    priced &= _in_range(usage, sheet, card)
    parts = _multiply(usage, sheet, card)
    total = reduce(np.add, parts.values())
    priced &= total < LIMIT
    reported = ~priced & _has_reported_cost(calls, usage)
    if reported.any():
        total = np.where(reported, to_pico(calls["reported_cost_usd"]), total)

    bits = _assumptions(calls, usage, sheet, card, kinds, tariffs)
    known = priced | reported
    return pa.table(
        {
            "priced_provider": kinds.column(
                [tariff.match.provider if tariff else None for tariff in tariffs]
            ),
            "priced_model": kinds.column([tariff.match.model if tariff else None for tariff in tariffs]),
            "cost_source": _coded(reported, known, _SOURCES),
            "assumptions": _coded(bits, priced & (bits > 0), _LISTS),
            "cost_usd": to_usd(total, known),
            **{name: to_usd(part, priced) for name, part in parts.items()},
        }
    )


@dataclass(frozen=True)
class _Sheet:
    """Cards as arrays: one row for each card, one column for each rate."""

    whole: Integers
    fraction: Integers
    doubts: Integers  # what is assumed if a call uses this rate
    assumed: Integers
    priced: Flags
    has_lifetimes: Flags
    needs_usage: Flags

    @classmethod
    def of(cls, cards: Sequence[Card | None]) -> "_Sheet":
        rows = np.array([_row(card) for card in cards], np.int64).reshape(len(cards), 3 * len(RATES) + 4)
        whole, fraction, doubts = (rows[:, start : start + len(RATES)] for start in _STARTS)
        return cls(whole, fraction, doubts, rows[:, -4], *rows[:, -3:].T.astype(np.bool_))


_STARTS = 0, len(RATES), 2 * len(RATES)


@lru_cache(maxsize=16384)
def _row(card: Card | None) -> Integers:
    if card is None:
        return np.zeros(3 * len(RATES) + 4, np.int64)
    exact = [_split(*card.rate(name).as_integer_ratio(), _UNITS[name]) for name in RATES]
    by_token = bool(card.rates.keys() & TOKEN_RATES)
    doubts = [
        _BIT[_WHEN_ABSENT[name]] if by_token and name in _WHEN_ABSENT and name not in card.rates else 0
        for name in RATES
    ]
    facts = sum(_BIT[name] for name in card.assumed), True, "cache_write_1h" in card.rates, by_token
    return np.array([*(whole for whole, _ in exact), *(part for _, part in exact), *doubts, *facts], np.int64)


def _split(numerator: int, denominator: int, units: int) -> tuple[int, int]:
    divisor = denominator * units
    return divmod((numerator * PICO * _DENOMINATOR + divisor // 2) // divisor, _DENOMINATOR)


def _choose_cards(
    usage: Usage, kinds: Groups, tariffs: Sequence[Tariff | None], at: int | None
) -> tuple[_Sheet, Integers]:
    """Split each kind of call wherever its rates change, and look up one call of each group."""
    time = usage.count("started_at")
    day = time // _DAY if at is None else np.full(len(time), at // _DAY)
    size = usage.input
    if (usage.requests != 1).any():
        size = np.where(usage.requests > 0, -(-size // np.maximum(usage.requests, 1)), 0)
    groups = kinds.split(kinds, day, [tariff.days if tariff else [] for tariff in tariffs])
    groups = groups.split(kinds, size - 1, [tariff.sizes if tariff else [] for tariff in tariffs])
    if any(tariff and tariff.minutes for tariff in tariffs):
        minutes = [tariff.minutes if tariff else [] for tariff in tariffs]
        groups = groups.split(kinds, time % _DAY // _MINUTE, minutes)
    rows = groups.examples()
    examples = np.stack([kinds.codes[rows], day[rows], time[rows] % _DAY // _MINUTE, size[rows]], axis=1)
    cards = [(tariff := tariffs[kind]) and tariff.card(*when) for kind, *when in examples.tolist()]
    return _Sheet.of(cards), groups.codes


def _add_calls_and_hours(calls: pa.Table, usage: Usage, sheet: _Sheet, card: Integers) -> Flags:
    """Add the quantities that few cards charge for. Returns where every needed quantity is known."""
    known: Flags = values_of(calls["has_usage"], False)
    if sheet.whole[:, _COLUMN["request"]].any():
        usage.quantities["request"] = np.maximum(usage.requests, 1)
    hourly = (sheet.whole[:, _COLUMN["hour"]] > 0) | (sheet.fraction[:, _COLUMN["hour"]] > 0)
    if hourly.any():
        duration = usage.count("ended_at") - usage.count("started_at")
        timed = ~usage.missing("ended_at") & (duration > 0) & (usage.requests == 1)
        usage.quantities["hour"] = np.where(timed, duration, 0)
        known = np.where(hourly[card], timed & (known | ~sheet.needs_usage[card]), known)
    return known


def _in_range(usage: Usage, sheet: _Sheet, card: Integers) -> Flags | bool:
    """Where no count is negative and the sum cannot overflow. Rows are looked at only if one might."""
    ceilings = {name: sheet.whole[:, _COLUMN[name]] + 1.0 for name in usage.quantities}
    counts = usage.quantities.items()
    worst = sum(float(count.max(initial=0)) * ceilings[name].max(initial=0) for name, count in counts)
    if worst < LIMIT and all(count.min(initial=0) >= 0 for _, count in counts):
        return True
    estimate = sum(np.where(count < 0, np.inf, count * ceilings[name][card]) for name, count in counts)
    return np.asarray(estimate < 2 * LIMIT)


def _multiply(usage: Usage, sheet: _Sheet, card: Integers) -> dict[str, Integers]:
    """Fractions of a picodollar are carried from part to part, so the total is rounded only once."""
    parts = {}
    carry: Integers | int = _DENOMINATOR // 2
    for part, names in PARTS.items():
        cost = np.zeros(len(card), np.int64)
        for name in usage.quantities.keys() & names:
            count, column = usage.quantities[name], _COLUMN[name]
            cost += count * sheet.whole[:, column].take(card)
            if sheet.fraction[:, column].any():
                fraction = sheet.fraction[:, column].take(card)
                high, low = np.divmod(count, _DENOMINATOR)
                extra, carry = np.divmod(low * fraction + carry, _DENOMINATOR)
                cost += high * fraction + extra
        parts[part] = cost
    return parts


def _has_reported_cost(calls: pa.Table, usage: Usage) -> Flags:
    sent = ~usage.missing("reported_cost_usd")
    if not sent.any():
        return sent
    # Libraries write 0 for a model that they cannot price. Only a provider can say that a call was free.
    free = to_pico(calls["reported_cost_usd"]) == 0
    groups, values = Groups.of(calls, ("model", "reported_by"))
    believed = np.array([model is None or author == "provider" for model, author in values])
    return np.asarray(sent & (~free | believed[groups.codes]))


def _assumptions(
    calls: pa.Table,
    usage: Usage,
    sheet: _Sheet,
    card: Integers,
    kinds: Groups,
    tariffs: Sequence[Tariff | None],
) -> Integers:
    bits = sheet.assumed.astype(np.uint8).take(card)
    for name, count in usage.quantities.items():
        if (doubts := sheet.doubts[:, _COLUMN[name]].astype(np.uint8)).any():
            bits |= doubts.take(card) * (count > 0)
    if sheet.has_lifetimes.any():
        unsaid = usage.missing("cache_write_1h") & (usage.quantities["cache_write"] > 0)
        bits |= _BIT["cache_lifetime"] * (unsaid & sheet.has_lifetimes.take(card))
    if usage.cached_modality is not None:
        bits |= _BIT["cached_modality"] * usage.cached_modality
    if (several := usage.requests != 1).any():
        lines, values = Groups.of(calls, ("flags", "source"))
        alike = np.array([ROLLED_UP in (flags or "") and source != "metric" for flags, source in values])
        several &= ~alike[lines.codes] | (usage.requests < 1)
        flat_until = np.array([tariff.sizes[0] if tariff and tariff.sizes else LIMIT for tariff in tariffs])
        bits |= _BIT["context_length"] * (several & (usage.input > flat_until[kinds.codes]))
    return bits.astype(np.int64)


def _coded(codes: Integers | Flags, known: Flags, values: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(codes.astype(np.int32), mask=~known), values, safe=False)
