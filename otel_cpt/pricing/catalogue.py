"""Looking a name up among the models that one provider sells."""

from dataclasses import dataclass, replace
from typing import Self

from otel_cpt.pricing.document import Document, Entry
from otel_cpt.pricing.names import Name, spellings


@dataclass(frozen=True)
class Match:
    provider: str | None  # who sends the bill
    model: str
    entry: Entry | None  # None for a model that only the price file knows
    names: tuple[str, ...]  # what a price file may call it, the most specific first
    region: str | None = None
    resold: bool = False
    assumed: frozenset[str] = frozenset()

    def assuming(self, what: str) -> Self:
        return replace(self, assumed=self.assumed | {what})

    def also_called(self, names: tuple[str, ...]) -> Self:
        return replace(self, names=(*names, *self.names))


@dataclass(frozen=True)
class _Index:
    names: dict[str, str]
    stems: dict[str, str]


class Catalogue:
    def __init__(self, document: Document) -> None:
        self._providers = document["providers"]
        self._makers = list(dict.fromkeys(maker for _, maker in document["naming"]["makers"]))
        self._indexes: dict[str, _Index] = {}

    def __contains__(self, provider: str | None) -> bool:
        return provider in self._providers

    def sellers(self, provider: str | None) -> list[str]:
        """The provider, then those whose models it sells at their prices."""
        if provider is None or provider not in self:
            return []
        return [provider, *(each for each in self._providers[provider].get("resells", ()) if each in self)]

    def find(self, provider: str | None, name: Name) -> Match | None:
        if provider == "aws" and provider in self:
            return self._on_bedrock(name)
        for seller in self.sellers(provider):
            if model := self._id(seller, name.text) or self._id(seller, f"{seller}/{name.text}"):
                entry = self._providers[seller]["models"][model]
                return Match(provider, model, entry, (model.lower(),), name.region, seller != provider)
        return None

    def known_names(self, provider: str | None) -> dict[str, str]:
        """The id for every name at this provider, or at any maker if the provider is unknown."""
        sellers = self.sellers(provider) or [maker for maker in self._makers if maker in self]
        return {name: id for seller in reversed(sellers) for name, id in self._index(seller).names.items()}

    def _on_bedrock(self, name: Name) -> Match | None:
        everywhere, regional = self._id("aws", f"global.{name.text}"), self._id("aws", name.text)
        model = (everywhere or regional) if name.region == "global" else regional
        if model is None:
            return None
        found = Match("aws", model, self._providers["aws"]["models"][model], (model.lower(),))
        if name.region is None:
            # A bare name in a response does not say which profile was called.
            unsure = bool(everywhere) and not name.host
        elif name.region == "global":
            unsure = not everywhere
        else:
            # GovCloud has rates of its own, and an entry with no regional price holds those of the US.
            unsure = name.region == "us-gov" or (name.region != "us" and not model.startswith("regional."))
        return found.assuming("region") if unsure else found

    def _id(self, provider: str, name: str) -> str | None:
        index = self._index(provider)
        for spelling, versionless in spellings(name):
            if model := (index.stems if versionless else index.names).get(spelling):
                return model
        return None

    def _index(self, provider: str) -> _Index:
        if provider not in self._indexes:
            # Reversed, so that the first entry to claim a name keeps it.
            entries = list(reversed(self._providers[provider]["models"].items()))
            stems = {stem: model for model, entry in entries for stem in entry.get("stems", ())}
            names = {name: model for model, entry in entries for name in entry.get("names", ())}
            ids = {model.lower(): model for model, _ in entries}
            self._indexes[provider] = _Index(stems | names | ids, stems)
        return self._indexes[provider]
