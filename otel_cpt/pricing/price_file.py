"""The price file: a user's own rates, discounts and aliases, in TOML, laid over a table."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from otel_cpt.errors import InputError
from otel_cpt.pricing.document import RATES, Custom, Rate, Term, amount
from otel_cpt.pricing.names import BEDROCK_PROFILE, LONGEST, parse
from otel_cpt.pricing.table import PriceTable

# For each kind of block: its required keys, then its optional ones.
_KEYS = {
    "model": (("name",), ("provider", "since", "until", *RATES)),
    "discount": (("percent",), ("provider", "model", "since", "until")),
    "alias": (("name", "model"), ("provider",)),
}


class _RefusedError(ValueError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(reason)
        self.key = key


def apply(text: str, path: Path, base: PriceTable) -> PriceTable:
    """`base` with this file's terms in place of any that it had."""
    try:
        content = tomllib.loads(text, parse_float=Decimal)
    except ValueError as error:
        place = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        line = (place and place[2]) or len(text.splitlines())
        raise InputError(f"{path}, line {line}: {place[1] if place else error}") from error

    @contextmanager
    def reading(kind: str | None = None, index: int = 0) -> Iterator[None]:
        try:
            yield
        except _RefusedError as error:
            raise InputError(f"{path}, line {_line(text, kind, index, error.key)}: {error}") from None

    with reading():
        name = _check_top_level(content, path)
    custom: Custom = {"name": name, "models": [], "discounts": [], "aliases": []}
    table = base.with_terms(None)
    # Models come first, since discounts and aliases may refer to them.
    for kind, terms in (
        ("model", custom["models"]),
        ("discount", custom["discounts"]),
        ("alias", custom["aliases"]),
    ):
        seen: set[tuple[str, ...]] = set()
        for index, block in enumerate(content.get(kind, ())):
            with reading(kind, index):
                terms.append(_resolved(kind, _term(kind, block, table), table))
                _check_unique(kind, terms[-1], seen)
        if kind == "model":
            table = base.with_terms(custom)
    return base.with_terms(custom if content.keys() & _KEYS.keys() else None)


def _check_top_level(content: dict[str, Any], path: Path) -> str:
    _check_keys(content, (), ("name", *_KEYS))
    for kind in content.keys() & _KEYS.keys():
        if not isinstance(content[kind], list) or not all(isinstance(each, dict) for each in content[kind]):
            raise _RefusedError(kind, f"start each {kind} with [[{kind}]]")
    name = content.get("name", re.sub(r"[^\w.-]", "-", path.stem)[:64])
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,64}", name):
        raise _RefusedError("name", "name must be up to 64 letters, digits, dots and dashes")
    return name


def _check_keys(block: dict[str, Any], required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    allowed = (*required, *optional)
    for key in block:
        if key not in allowed:
            close = get_close_matches(key[:64], allowed, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(allowed)}"
            raise _RefusedError(key, f"unknown key {key!r}; {hint}")
    for key in required:
        if key not in block:
            raise _RefusedError(key, f"{key} is missing")


def _term(kind: str, block: dict[str, Any], table: PriceTable) -> Term:
    _check_keys(block, *_KEYS[kind])
    term: Any = {}
    for key in sorted(block):
        try:
            if key in RATES:
                term.setdefault("rates", {})[key] = _rate(block[key])
            else:
                term[key] = {"since": _day, "until": _day, "percent": _percent}.get(key, _text)(block[key])
        except ValueError as error:
            raise _RefusedError(key, f"{key} {error}") from error
    if term.get("since", "") >= term.get("until", "~"):
        raise _RefusedError("until", "until must be after since")
    if "provider" in term:
        term["provider"] = _provider(term["provider"], table)
    return cast(Term, term)


def _provider(sent: str, table: PriceTable) -> str:
    provider = table.matcher.provider(sent)
    if provider is None:
        raise _RefusedError("provider", f"{sent!r} is a framework; name the host or omit it")
    close = get_close_matches(provider, table.document["providers"], n=1, cutoff=0.85)
    if close and close != [provider]:
        raise _RefusedError("provider", f"unknown provider {sent!r}; did you mean {close[0]}?")
    return provider


def _text(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= LONGEST or not value.isprintable():
        raise ValueError(f"must be quoted text of up to {LONGEST} characters")
    return value.strip()


def _day(value: object) -> str:
    if type(value) is not date:
        raise ValueError("must be a date without quotes, such as 2027-01-31")
    return value.isoformat()


def _percent(value: object) -> str:
    percent = amount(value)
    if Decimal(percent) > 100:
        raise ValueError(f"must be between 0 and 100, not {percent}")
    return percent


def _rate(value: object) -> Rate:
    if not isinstance(value, dict):
        return amount(value)
    if "0" not in value or not all(re.fullmatch(r"0|[1-9][0-9]{0,11}", size) for size in value):
        raise ValueError("must give rates by input size from 0, such as { 0 = 2, 200000 = 4 }")
    return {size: amount(value[size]) for size in sorted(value, key=int)}


def _resolved(kind: str, term: Term, table: PriceTable) -> Term:
    """Refuse a term that could never apply, and tie the rest to the table's own names."""
    provider = term.get("provider")
    if kind == "alias":
        if not table.matcher.chosen(provider, term["model"]):
            raise _unknown_model(term, table)
    elif kind == "model":
        term = _model(term, table)
    elif provider and provider not in table.matcher.catalogue:
        raise _RefusedError("provider", f"the table has no list prices for the provider {provider!r}")
    elif "model" in term:
        if not (listed := _listed(provider, term["model"], "model", table)):
            raise _unknown_model(term, table)
        term["provider"], term["model"] = listed
    return term


def _model(term: Term, table: PriceTable) -> Term:
    rates = term.get("rates", {})
    if listed := _listed(term.get("provider"), term["name"], "name", table):
        term["provider"], term["name"] = listed
        if rates:
            return term
    if "hour" not in rates and not rates.keys() >= {"input", "output"}:
        why = "no rate is given" if listed else f"{term['name']!r} has no list price to fall back on"
        raise _RefusedError("name", f"{why}; give both input and output, or hour")
    return term


def _listed(provider: str | None, name: str, key: str, table: PriceTable) -> tuple[str, str] | None:
    """The provider and id of the entry that a name stands for. A snapshot or variant keeps its own name."""
    match = table.matcher.match(provider, name)
    if not match or not match.entry or not match.provider or provider not in (None, match.provider):
        return None
    bare = parse(name.lower()).text
    if match.provider == "aws" and not BEDROCK_PROFILE.match(name.lower()) and not bare.startswith("arn:"):
        everywhere = table.matcher.match("aws", name, f"global.{match.model.removeprefix('regional.')}")
        if everywhere and everywhere.model != match.model:
            raise _RefusedError(key, f"Bedrock has two prices; name {everywhere.model} or {match.model}")
    return match.provider, match.model if bare.rpartition("/")[2] in match.model.lower() else name


def _unknown_model(term: Term, table: PriceTable) -> _RefusedError:
    close = table.suggest(term.get("provider"), term["model"])
    hint = f"did you mean {close}?" if close else "see `otel-cpt prices show --all`"
    return _RefusedError("model", f"the table has no model {term['model']!r}; {hint}")


def _check_unique(kind: str, term: Term, seen: set[tuple[str, ...]]) -> None:
    subject = term.get("name") or term.get("model", "")
    identity = term.get("provider", ""), subject.lower(), term.get("since", "")
    if identity in seen:
        raise _RefusedError("name", f"an earlier [[{kind}]] is for the same provider, model and date")
    seen.add(identity)


def _line(text: str, kind: str | None, index: int, key: str) -> int:
    """The line of a key, else of its block. tomllib keeps no positions."""
    lines = text.split("\n")
    key_pattern = re.compile(rf"""\s*\[*\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
    start, end = 0, len(lines)
    if kind:
        headers = [n for n, line in enumerate(lines) if re.match(rf"\s*\[\[\s*{kind}\s*\]\]", line)]
        if index >= len(headers):
            return _line(text, None, 0, kind)
        start = headers[index]
        end = next((n for n in range(start + 1, end) if lines[n].lstrip().startswith("[[")), end)
    first = start + 1 if kind else 0
    return 1 + next((n for n in range(first, end) if key_pattern.match(lines[n])), start)
