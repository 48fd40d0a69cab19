"""The content of a price table, as it is pinned: plain JSON, with amounts as decimal text."""

import json
from decimal import Decimal
from typing import NotRequired, TypedDict

FORMAT = 1
LARGEST_RATE = 100_000

Rate = str | dict[str, str]
"""An amount, or amounts by the input size above which each applies: {"0": "5", "272000": "10"}."""

TOKEN_RATES = {
    "input": None,
    "output": None,
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
    "reasoning": "output",
    "audio_input": "input",
    "audio_cache_read": "cache_read",
    "audio_output": "output",
    "image_input": "input",
    "image_cache_read": "cache_read",
    "image_output": "output",
}
"""In USD per million tokens, each with the rate that stands in when it is absent."""

FEES = ("web_search", "file_search", "request")
"""In USD per thousand. The one other rate, `hour`, is per hour of a call's duration."""

RATES = (*TOKEN_RATES, *FEES, "hour")


class Price(TypedDict):
    rates: dict[str, Rate]
    since: NotRequired[str]
    until: NotRequired[str]
    minutes: NotRequired[list[int]]  # of the UTC day: [start, end)


class Entry(TypedDict):
    names: NotRequired[list[str]]  # beside its id; each may carry a date
    stems: NotRequired[list[str]]  # names that may carry a version too
    prices: list[Price]  # the last one in force applies
    tiers: NotRequired[dict[str, list[Price]]]  # the first in force applies, rate by rate


class Uplift(TypedDict):
    regions: str
    factor: str
    models: NotRequired[str]
    assumed: NotRequired[bool]


class Provider(TypedDict):
    models: dict[str, Entry]
    resells: NotRequired[list[str]]
    tier_factors: NotRequired[dict[str, str]]
    tier_synonyms: NotRequired[dict[str, str]]
    uplift: NotRequired[Uplift]


class Naming(TypedDict):
    """Regular expressions, searched for in lower-case names. Lists are tried in order."""

    frameworks: str
    self_hosted: str
    open_weights: str
    providers: list[list[str]]
    makers: list[list[str]]
    protocols: list[str]
    publishers: list[str]
    routers: list[str]


class Term(TypedDict, total=False):
    """One block of a price file."""

    provider: str
    name: str
    model: str
    since: str
    until: str
    percent: str
    rates: dict[str, Rate]


class Custom(TypedDict):
    name: str
    models: list[Term]
    discounts: list[Term]
    aliases: list[Term]


class Document(TypedDict):
    format: int
    source: str
    date: str
    credit: str
    naming: Naming
    providers: dict[str, Provider]
    custom: NotRequired[Custom]


def amount(value: object) -> str:
    """Twelve places drop the noise of rates that were once floats, such as 0.39999999999999997."""
    if isinstance(value, bool) or not isinstance(value, Decimal | int) or not Decimal(value).is_finite():
        raise ValueError(f"must be a number, not {value!r}" if isinstance(value, str) else "must be a number")
    if not 0 <= value <= LARGEST_RATE:
        raise ValueError(f"must be between 0 and {LARGEST_RATE:,}, not {value}")
    return f"{abs(round(Decimal(value), 12)).normalize():f}"


def serialise(document: Document) -> bytes:
    """Equal tables give equal bytes, with one entry to a line so that a change can be reviewed."""
    text = json.dumps(document, separators=(",", ":"))
    return text.replace(']},"', ']},\n"').replace(']}},"', ']}},\n"').encode() + b"\n"
