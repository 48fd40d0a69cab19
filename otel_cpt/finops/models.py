"""One name for a model, however a bill or the ledger spells it."""

import re
from functools import cache

from otel_cpt.pricing import PriceTable
from otel_cpt.pricing.names import BEDROCK_VENDOR, DATE, parse

_AFFIXES = re.compile(r"[- ]v[12](:\w+)*$|-\d+:\d+$|[-@]00\d$|[- @](latest|preview|instruct)\b")

Spelling = tuple[str, tuple[str, ...]]


class ModelNames:
    def __init__(self, table: PriceTable) -> None:
        self._matcher = table.matcher
        self._names: dict[Spelling, str] = {}
        self._listed = cache(self._listed_at)
        self._entry = cache(self._entry_of)

    def learn(self, model: str, sent: str | None) -> str:
        """For a model in the ledger, which the price table calls `model`, and the telemetry `sent`."""
        name = self._names.setdefault(_spelling(model), _bare(model))
        self._names.setdefault(_spelling(sent or model), name)
        return name

    def find(self, provider: str, billed: str) -> str | None:
        """For a model on a bill. None if neither the ledger nor the price table has it."""
        entry = self.entry(provider, billed)
        if entry is None:
            return self._names.get(_spelling(billed))
        return (
            self._names.get(_spelling(entry)) or self._names.get(_spelling(billed)) or self.learn(entry, None)
        )

    def entry(self, provider: str, name: str) -> str | None:
        """The price table's entry."""
        return self._entry(provider, name)

    def _entry_of(self, provider: str, name: str) -> str | None:
        match = self._matcher.match(provider, name, None)
        return match.model if match else self._listed(provider).get(_spelling(name))

    def _listed_at(self, provider: str) -> dict[Spelling, str]:
        names = self._matcher.catalogue.known_names(provider)
        return {_spelling(name): entry for name, entry in [*names.items(), *((e, e) for e in names.values())]}


def _bare(name: str) -> str:
    """Without region, vendor, date and version, which bills mostly leave out."""
    return _AFFIXES.sub("", DATE.sub("", BEDROCK_VENDOR.sub("", parse(name.lower()).text)))


def _spelling(name: str) -> Spelling:
    """Equal for `Claude4.6Sonnet` and `claude-sonnet-4-6`: the letters in order, then the numbers."""
    bare = re.sub(r"(?<=\d)[-. ]0(?!\d)", "", _bare(name))
    return "".join(re.findall("[a-z]", bare)), tuple(re.findall(r"\d+", bare))
