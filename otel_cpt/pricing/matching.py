"""From the provider and model names in telemetry to an entry of the table, or to nothing."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from otel_cpt.pricing.catalogue import Catalogue, Match
from otel_cpt.pricing.document import Document, Term
from otel_cpt.pricing.names import LONGEST, Name, parse, spellings

# Some libraries strip these from a Bedrock model id.
_BEDROCK_VENDORS = ("amazon", "anthropic", "meta", "mistral", "cohere", "ai21", "deepseek")
# Bedrock ids and Ollama tags end in `:0` or `:8b`, and what comes before those is no prefix.
_PREFIX = re.compile(r"([\w.-]+)(?:/(?:converse/|invoke/|responses/)?|:(?=[a-z]))(.+)")
_PLACEHOLDERS = ("", "unknown", "none", "null")


@dataclass(frozen=True)
class _Call:
    provider: str | None  # from the provider attribute
    text: str
    host: str | None  # the provider, once prefixes and the form of the name are taken into account
    name: Name

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.text, *(each for each, versionless in spellings(self.name.text) if not versionless)


class Matcher:
    def __init__(self, document: Document) -> None:
        self.catalogue = Catalogue(document)
        self._naming = document["naming"]
        self._terms: dict[tuple[str, str], list[Term]] = defaultdict(list)
        if custom := document.get("custom"):
            for kind, terms in ("models", custom["models"]), ("aliases", custom["aliases"]):
                for term in terms:
                    self._terms[kind, term["name"].lower()].append(term)

    def provider(self, sent: str | None) -> str | None:
        """The table's id for a provider, else the name as sent. None for a framework."""
        name = (sent or "")[:LONGEST].strip().lower()
        if name in self.catalogue or self.self_hosted(name):
            return name
        if re.search(self._naming["frameworks"], name):
            return None
        if (known := _first_match(self._naming["providers"], name)) is not None:
            return known
        first = name.partition(".")[0]
        return first if first in self.catalogue else name

    def match(
        self,
        provider: str | None,
        model: str | None,
        request_model: str | None = None,
        region: str | None = None,
    ) -> Match | None:
        served, asked = ((name or "").strip().lower() for name in (model, request_model))
        if max(len(served), len(asked)) > LONGEST:
            return None
        provider = self.provider(provider)
        request = self._call(provider, asked or served, region if region == "global" else None)
        requested = self._resolve(request)
        if served in (request.text, *_PLACEHOLDERS):
            return requested
        if requested and (requested.entry is None or asked.startswith(f"{served}:")):
            return requested
        aliased = self._alias(request)
        if requested and aliased:
            request = self._call(requested.provider, requested.model.lower(), requested.region)
        # The request says where the call went; the response says which model answered.
        if found := self._resolve(self._call(request.host, served, request.name.region)):
            return found
        if requested and (served in requested.names or aliased):
            return requested
        return None

    def chosen(self, provider: str | None, text: str, region: str | None = None) -> Match | None:
        """What a name in the price file means. It is the user's own choice, so any host may answer."""
        text = text.lower()
        for host in provider, None:
            if found := self._known(self._call(host, text, region)):
                return replace(found, assumed=found.assumed - {"provider"})
        return None

    def terms(self, kind: str, provider: str | None, names: tuple[str, ...]) -> list[Term]:
        """The price file's blocks for any of these names, the most specific and latest last."""
        found: list[Term] = []
        for name in reversed(dict.fromkeys(names)):
            named = [t for t in self._terms.get((kind, name), ()) if t.get("provider", provider) == provider]
            found += sorted(named, key=lambda term: ("provider" in term, term.get("since", "")))
        return found

    def _call(self, provider: str | None, text: str, region: str | None = None) -> _Call:
        host, name = self._route(provider, text)
        return _Call(provider, text, host, replace(name, region=name.region or region))

    def _route(self, provider: str | None, text: str) -> tuple[str | None, Name]:
        """Prefixes such as `bedrock/` name the host, unless the provider already does so reliably."""
        name, relays = parse(text), self._relays(provider)
        while not name.host and (prefixed := _PREFIX.fullmatch(name.text)):
            prefix = self.provider(prefixed[1])
            if relays and (prefix in self.catalogue or self.self_hosted(prefix)):
                provider, relays = prefix, self._relays(prefix)
            elif prefix not in (None, provider):
                break
            name = parse(prefixed[2])
            if name.text.startswith(f"{prefixed[1]}/"):
                break  # the repeat is part of the model's id
        return (name.host if name.host and relays else provider), name

    def _resolve(self, call: _Call) -> Match | None:
        if alias := self._alias(call):
            found = self.chosen(call.host, alias["model"], call.name.region)
            return found and found.also_called((call.text,))
        return self._known(call)

    def _alias(self, call: _Call) -> Term | None:
        aliases = self.terms("aliases", call.host, call.names) or self.terms(
            "aliases", call.provider, call.names
        )
        return aliases[-1] if aliases else None

    def _known(self, call: _Call) -> Match | None:
        """The host's entry, else the user's own model, else the maker's entry."""
        if found := self._at_host(call):
            return found.also_called(call.names)
        maker = self._maker(call.name.text) if call.host is None else None
        for owner in call.host, call.provider:
            if own := self.terms("models", owner, call.names):
                listed = self.catalogue.find(maker, call.name)
                return (
                    listed.also_called(call.names)
                    if listed
                    else Match(owner, own[-1]["name"], None, call.names)
                )
        if found := self._at_maker(call):
            return found.also_called(call.names)
        own = self.terms("models", maker, call.names)
        return Match(maker, own[-1]["name"], None, call.names) if own else None

    def _at_host(self, call: _Call) -> Match | None:
        # What looks like a prefix may be part of the provider's own id for the model.
        whole = parse(call.text)
        found = self.catalogue.find(call.provider, whole) if whole.text != call.name.text else None
        if found or (found := self.catalogue.find(call.host, call.name)):
            return self._with_doubts(call, found)
        publisher, bare = self._route(None, call.name.text)
        if publisher in self.catalogue.sellers(call.host) + self._naming["publishers"]:
            found = self.catalogue.find(call.host, replace(bare, region=call.name.region))
        if not found and call.host == "aws":
            with_vendor = (
                replace(call.name, text=f"{vendor}.{call.name.text}") for vendor in _BEDROCK_VENDORS
            )
            found = next(filter(None, (self.catalogue.find("aws", name) for name in with_vendor)), None)
        return found and self._with_doubts(call, found)

    def _with_doubts(self, call: _Call, found: Match) -> Match | None:
        """Refuse or mark an entry whose provider may not be the one that served the call."""
        stated = found.provider == call.provider
        if not self._is_open(call):
            unknown_host = call.provider is not None and call.provider not in self.catalogue
            return found.assuming("provider") if unknown_host else found
        if stated or found.provider not in self._naming["publishers"]:
            return found.assuming("provider") if found.resold or self._relays(found.provider) else found
        return found.assuming("provider") if call.provider is None and not _is_free(found) else None

    def _at_maker(self, call: _Call) -> Match | None:
        """Only a model that nobody else can host has its maker's price whoever passes the call on."""
        relayed = self._relays(call.host) or call.host in self._naming["routers"]
        if not relayed or (call.host and self._is_open(call)):
            return None
        maker, bare = self._route(None, call.name.text)
        found = self.catalogue.find(maker or self._maker(bare.text), replace(bare, region=call.name.region))
        if found and not call.host:
            return self._with_doubts(call, found)
        if not found and "/" in call.text and not self._is_open(call):
            offers = (self.catalogue.find(router, Name(call.text)) for router in self._naming["routers"])
            found = next(filter(None, offers), None)
        return found and found.assuming("provider")

    def _relays(self, provider: str | None) -> bool:
        """Whether a call with this provider may well have been served by another."""
        unknown = provider not in self.catalogue and not self.self_hosted(provider)
        return unknown or provider in self._naming["protocols"]

    def self_hosted(self, provider: str | None) -> bool:
        return re.search(self._naming["self_hosted"], provider or "") is not None

    def _is_open(self, call: _Call) -> bool:
        return re.search(self._naming["open_weights"], call.name.text) is not None

    def _maker(self, name: str) -> str | None:
        return _first_match(self._naming["makers"], name)


def _is_free(match: Match) -> bool:
    return match.entry is not None and match.entry["prices"][-1]["rates"].get("input") == "0"


def _first_match(patterns: list[list[str]], name: str) -> str | None:
    return next((result for pattern, result in patterns if re.search(pattern, name)), None)
