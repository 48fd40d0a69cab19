"""A price table: immutable, self-contained, and identified by the hash of its content."""

import hashlib
import json
import re
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from pathlib import Path

import pyarrow as pa

from otel_cpt.errors import InputError
from otel_cpt.pricing import billing
from otel_cpt.pricing.document import FORMAT, Custom, Document, serialise
from otel_cpt.pricing.matching import Matcher
from otel_cpt.pricing.names import LONGEST, parse
from otel_cpt.pricing.tariff import EPOCH, Tariff, since_epoch, sizes_in

STALE_AFTER = timedelta(days=60)
_ROWS_AT_ONCE = 1 << 18


class PriceTable:
    def __init__(self, document: Document, content: bytes | None = None) -> None:
        self.document = document
        self._content = content or serialise(document)
        self.sha256 = hashlib.sha256(self._content).hexdigest()
        custom = document.get("custom")
        self.version = document["source"] + (f"+{custom['name']}" if custom else "")
        self.date = date.fromisoformat(document["date"])
        self.matcher = Matcher(document)
        self.tariff = lru_cache(maxsize=8192)(self._tariff)

    def dumps(self) -> bytes:
        return self._content

    @classmethod
    def loads(cls, content: bytes) -> "PriceTable":
        """Read what `dumps` wrote. Files from users go through `sources.read`, which checks them."""
        document = json.loads(content)
        if document["format"] != FORMAT:
            raise InputError(f"this price table has format {document['format']}; upgrade otel-cpt to read it")
        return cls(document, content)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return PriceTable.loads, (self._content,)

    def with_terms(self, custom: Custom | None) -> "PriceTable":
        """The same list prices under these terms from a price file, or under none."""
        document = self.document.copy()
        document.pop("custom", None)
        if custom:
            document["custom"] = custom
        return PriceTable(document)

    def price(self, calls: pa.Table, at: datetime | None = None) -> pa.Table:
        """The cost of each call, row for row, at the rates of its start or of the date `at`."""
        time = None if at is None else since_epoch(at) // timedelta(microseconds=1)
        starts = range(0, max(len(calls), 1), _ROWS_AT_ONCE)
        return pa.concat_tables(
            billing.price(calls.slice(start, _ROWS_AT_ONCE), self.tariff, time) for start in starts
        )

    def charges_as(self, other: "PriceTable", kinds: pa.Table) -> bool:
        """Whether the two price alike all calls of these kinds, given by their `billing.NAMES`."""
        names = zip(*kinds.select(billing.NAMES).to_pydict().values(), strict=True)
        pairs = ((self.tariff(*kind), other.tariff(*kind)) for kind in names)
        return self.sha256 == other.sha256 or all(
            (one and (one.match, one.definition)) == (two and (two.match, two.definition))
            for one, two in pairs
        )

    def rates(
        self,
        provider: str | None,
        model: str | None,
        at: datetime,
        *,
        input_tokens: int = 0,
        service_tier: str | None = None,
        speed: str | None = None,
        region: str | None = None,
    ) -> dict[str, float] | None:
        """USD per million tokens of every class, then any fees per thousand and rate per hour."""
        tariff = self.tariff(provider, model, None, service_tier, speed, region)
        card = tariff and tariff.card_at(at, input_tokens)
        return card.listing() if card else None

    @cached_property
    def sizes(self) -> set[int]:
        """The input sizes above which any model's rates change."""
        return set(sizes_in(self.document))

    def rate_changes(self, provider: str | None, model: str | None) -> list[date]:
        """The UTC dates, past and announced, on which a model's standard rates change."""
        tariff = self.tariff(provider, model)
        if tariff is None:
            return []

        def rates_on(day: int) -> list[object]:
            sizes = [0, *(size + 1 for size in tariff.sizes)]
            cards = (tariff.card(day, minute, size) for minute in (0, *tariff.minutes) for size in sizes)
            return [card and card.rates for card in cards]

        return [EPOCH.date() + timedelta(day) for day in tariff.days if rates_on(day) != rates_on(day - 1)]

    def suggest(self, provider: str | None, model: str | None) -> str | None:
        """The entry that an unpriced name most resembles. For people to confirm; never used to price."""
        name, host = parse((model or "")[:LONGEST].strip().lower()).text, self.matcher.provider(provider)
        if self.matcher.self_hosted(host):
            return None
        for names in map(self.matcher.catalogue.known_names, (host, None)):
            contained = [known for known in names if len(known) > 4 and known in name]
            close = get_close_matches(name.rpartition("/")[2], names, n=1, cutoff=0.8)
            if best := max(contained, key=len, default=None) or next(iter(close), None):
                return names[best]
        return None

    def staleness(self, now: datetime) -> str | None:
        """Why this table should be updated and how, or None if it is current."""
        from importlib.metadata import version

        source, installed = self.document["source"], f"genai-prices-{version('genai-prices')}"
        if _release(source) and _release(installed) > _release(source):
            return f"prices are from {source}, but {installed} is installed; run `otel-cpt prices update`"
        if (age := now.date() - self.date) > STALE_AFTER:
            return f"prices are {age.days} days old; upgrade genai-prices and run `otel-cpt prices update`"
        return None

    def _tariff(
        self,
        provider: str | None,
        model: str | None,
        request_model: str | None = None,
        service_tier: str | None = None,
        speed: str | None = None,
        region: str | None = None,
    ) -> Tariff | None:
        match = self.matcher.match(provider, model, request_model, region)
        if match is None:
            return None
        custom = self.document.get("custom")
        discounts = [
            term
            for term in (custom["discounts"] if custom and match.entry else ())
            if term.get("provider", match.provider) == match.provider
            and term.get("model", match.model).lower() in match.names
        ]
        discounts.sort(key=lambda term: ("model" in term, "provider" in term, term.get("since", "")))
        return Tariff(
            match,
            self.document["providers"].get(match.provider or "", {"models": {}}),
            (self.matcher.terms("models", match.provider, match.names), discounts),
            (service_tier, speed, region),
        )


@cache
def builtin_table() -> PriceTable:
    """The table that ships with otel-cpt, which a new store pins."""
    return PriceTable.loads(Path(__file__).with_name("builtin.json").read_bytes())


def _release(source: str) -> list[int]:
    release = re.match(r"genai-prices-(\d+(?:\.\d+)+)", source)
    return [int(part) for part in release[1].split(".")] if release else []
