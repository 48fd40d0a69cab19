"""From the provider and model names in telemetry to an entry of the table, or to nothing."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from otel_cpt.pricing.document import Document, Entry, Term
from otel_cpt.pricing.names import LONGEST, Name, parse, spellings

_PREFIX = re.compile(r"([\w.-]+)[/:](?:(?:converse|invoke|responses)/)?(.+)")


@dataclass(frozen=True)
class Match:
    provider: str | None  # who sends the bill
    model: str
    entry: Entry | None  # None for a model that only the price file knows
    names: tuple[str, ...]  # what a price file may call it
    region: str | None = None
    resold: bool = False
    assumed: frozenset[str] = frozenset()

    def assuming(self, what: str) -> "Match":
        return replace(self, assumed=self.assumed | {what})


@dataclass(frozen=True)
class _Index:
    names: dict[str, str]
    stems: dict[str, str]


class Matcher:
    def __init__(self, document: Document) -> None:
        self._providers = document["providers"]
        self._naming = document["naming"]
        self._indexes: dict[str, _Index] = {}
        self._terms: dict[tuple[str, str], list[Term]] = defaultdict(list)
        if custom := document.get("custom"):
            for kind in "models", "aliases":
                for term in custom[kind]:
                    self._terms[kind, term["name"].lower()].append(term)

    def provider(self, sent: str | None) -> str | None:
        """The table's id for a provider, else the name as sent. None for a framework."""
        name = (sent or "")[:LONGEST].strip().lower()
        if name in self._providers or re.search(self._naming["self_hosted"], name):
            return name
        if re.search(self._naming["frameworks"], name):
            return None
        first = name.partition(".")[0]
        return first if first in self._providers else _first_match(self._naming["providers"], name) or name

    def match(self, provider: str | None, model: str | None, request_model: str | None) -> Match | None:
        served, asked = ((name or "").strip().lower() for name in (model, request_model))
        if max(len(served), len(asked)) > LONGEST:
            return None
        provider = self.provider(provider)
        if not served or not asked or served == asked:
            return self._named(provider, served or asked)
        request = self._named(provider, asked)
        if request and (request.entry is None or asked.startswith(f"{served}:")):
            return request
        # The request says where the call went; the response says which model answered.
        route, name = self._route(provider, asked)
        if route != provider or name.region:
            rerouted = self._named(route, served, name.region)
            if rerouted or (route and re.search(self._naming["self_hosted"], route)):
                return rerouted
        response = self._named(provider, served)
        if response is None and request and self.terms("aliases", request.provider, (asked,)):
            return request
        return response or (request if request and served in request.names else None)

    def terms(self, kind: str, provider: str | None, names: tuple[str, ...]) -> list[Term]:
        """The price file's blocks for the first of these names that has any."""
        for name in names:
            named = self._terms.get((kind, name), ())
            if found := [term for term in named if term.get("provider", provider) == provider]:
                return sorted(found, key=lambda term: ("provider" in term, term.get("since", "")))
        return []

    def known_names(self, provider: str | None) -> dict[str, str]:
        """Every name that this provider, or any maker if it is unknown, might have meant, with its id."""
        makers = [maker for _, maker in self._naming["makers"]]
        sellers = self._sellers(provider) if provider in self._providers else makers
        return {name: id for seller in reversed(sellers) for name, id in self._index(seller).names.items()}

    def _named(self, provider: str | None, text: str, region: str | None = None) -> Match | None:
        route, name = self._route(provider, text)
        name = replace(name, region=name.region or region)
        names = (text, *(spelling for spelling, versionless in spellings(name.text) if not versionless))
        if aliases := self.terms("aliases", route, names) or self.terms("aliases", provider, names):
            found = self.listed(route, aliases[-1]["model"].lower(), name.region, trusted=True)
            return found and replace(found, names=(text, *found.names))
        return self.listed(provider, text, region)

    def listed(
        self, provider: str | None, text: str, region: str | None = None, *, trusted: bool = False
    ) -> Match | None:
        """As `match`, without aliases. A `trusted` name is the user's own choice, so never a guess."""
        route, name = self._route(provider, text)
        name = replace(name, region=name.region or region)
        names = (text, *(spelling for spelling, versionless in spellings(name.text) if not versionless))
        found = self._sold_by(provider, Name(text, region=region)) if route != provider else None
        found = found or self._inferred(provider, route, name, text, trusted)
        if found and (found.provider in (provider, route) or not self.terms("models", route, names)):
            return replace(found, names=(*names, *found.names))
        for owner in route, provider:
            if own := self.terms("models", owner, names):
                return Match(owner, own[-1]["name"], None, names)
        return None

    def _route(self, provider: str | None, text: str) -> tuple[str | None, Name]:
        """Prefixes such as `bedrock/` name the host, unless the provider already does so reliably."""
        open_to_change = provider not in self._providers or provider in self._naming["protocols"]
        if provider and re.search(self._naming["self_hosted"], provider):
            open_to_change = False
        if prefixed := _PREFIX.fullmatch(text):
            prefix = self.provider(prefixed[1])
            is_host = prefix in self._providers or re.search(self._naming["self_hosted"], prefix or "")
            # Bedrock ids and Ollama tags end in `:0` or `:8b`, which is no prefix.
            if (is_host or prefix is None) and not prefixed[2][0].isdigit() and not parse(text).host:
                if prefix in (None, provider):
                    return self._route(provider, prefixed[2])
                if open_to_change:
                    return self._route(prefix, prefixed[2])
        name = parse(text)
        return (name.host if name.host and open_to_change else provider), name

    def _inferred(
        self, provider: str | None, route: str | None, name: Name, text: str, trusted: bool
    ) -> Match | None:
        """The entry at the host, else at the model's maker where that is no guess."""
        open_weights = not trusted and re.search(self._naming["open_weights"], name.text)
        if found := self._sold_by(route, name):
            if route == provider or not open_weights or route != self._maker(name.text):
                return found
            # `deepseek/…` is as likely to name the weights as the host.
            return found.assuming("provider") if provider is None else None
        if route and not trusted and re.search(self._naming["self_hosted"], route):
            return None
        relays = route not in self._providers or route in self._naming["protocols"] + self._naming["routers"]
        if not trusted and (not relays or (open_weights and route is not None)):
            return self._resold(route, name)
        maker, bare = self._route(None, name.text)
        found = self._sold_by(maker or self._maker(bare.text), replace(bare, region=name.region))
        for router in self._naming["routers"]:
            if found is None and "/" in text and not open_weights:
                found = self._sold_by(router, Name(text))
                found = found and found.assuming("provider")
        return found.assuming("provider") if found and not trusted and (route or open_weights) else found

    def _resold(self, provider: str | None, name: Name) -> Match | None:
        """`anthropic/claude-…` at a host that resells Anthropic's models."""
        maker, bare = self._route(None, name.text)
        if provider in self._providers and maker in self._sellers(provider) and bare.text != name.text:
            return self._sold_by(provider, replace(bare, region=name.region))
        return None

    def _maker(self, name: str) -> str | None:
        return _first_match(self._naming["makers"], name)

    def _sellers(self, provider: str) -> list[str]:
        resold = self._providers[provider].get("resells", [])
        return [provider, *(seller for seller in resold if seller in self._providers)]

    def _sold_by(self, provider: str | None, name: Name) -> Match | None:
        if provider is None or provider not in self._providers:
            return None
        if provider == "aws":
            return self._on_bedrock(name)
        for seller in self._sellers(provider):
            if model := self._find(seller, name.text) or self._find(seller, f"{seller}/{name.text}"):
                entry = self._providers[seller]["models"][model]
                return Match(provider, model, entry, (model.lower(),), name.region, seller != provider)
        return None

    def _on_bedrock(self, name: Name) -> Match | None:
        everywhere, regional = self._find("aws", f"global.{name.text}"), self._find("aws", name.text)
        model = (everywhere or regional) if name.region == "global" else regional
        if model is None:
            return None
        found = Match("aws", model, self._providers["aws"]["models"][model], (model.lower(),))
        # A bare name in a response does not say which profile was called, and GovCloud has its own rates.
        unsure = {None: everywhere and not name.host, "global": not everywhere, "us-gov": True}
        return found.assuming("region") if unsure.get(name.region) else found

    def _find(self, provider: str, name: str) -> str | None:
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


def _first_match(patterns: list[list[str]], name: str) -> str | None:
    return next((result for pattern, result in patterns if re.search(pattern, name)), None)
