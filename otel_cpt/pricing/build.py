"""Building a table from genai-prices: the installed package, or the data.json that it publishes.

`python -m otel_cpt.pricing.build` writes the table that ships with otel-cpt.
"""

import re
import tomllib
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from otel_cpt.pricing.document import FORMAT, Document, Entry, Price, Provider, Rate, amount, serialise
from otel_cpt.pricing.names import BEDROCK_PROFILE, BEDROCK_VENDOR, DATE

CREDIT = "Rates from genai-prices, Copyright (c) Pydantic Services Inc., under the MIT License."
_RATE_NAMES = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "cache_write_1h",
    "output_reasoning_mtok": "reasoning",
    "input_audio_mtok": "audio_input",
    "cache_audio_read_mtok": "audio_cache_read",
    "output_audio_mtok": "audio_output",
    "input_image_mtok": "image_input",
    "cache_image_read_mtok": "image_cache_read",
    "output_image_mtok": "image_output",
    "web_searches_kcount": "web_search",
    "storage_searches_kcount": "file_search",
    "requests_kcount": "request",
}
_CLAUSES = {"equals": "^{}$", "starts_with": "^{}", "ends_with": "{}$", "contains": "{}"}
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error)
"""What data of the wrong shape raises."""


class BadModelError(ValueError):
    def __init__(self, provider: str, model: str, cause: Exception) -> None:
        super().__init__(f"{provider} model {model}: {reason(cause)}")
        self.provider, self.model = provider, model


def reason(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def from_package() -> Document:
    from genai_prices.data import providers

    return from_feed(as_json(providers), f"genai-prices-{version('genai-prices')}")


def from_feed(providers: list[Any], source: str) -> Document:
    rules = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))
    built = {provider["id"]: _provider(provider, rules) for provider in providers}
    naming = rules["naming"]
    for patterns, key in ("providers", "provider_match"), ("makers", "model_match"):
        naming[patterns] += [[_pattern(each[key]), each["id"]] for each in providers if key in each]
    return {
        "format": FORMAT,
        "source": source,
        "date": _latest_date(providers),
        "credit": CREDIT,
        "naming": naming,
        "providers": built,
    }


def as_json(value: Any) -> Any:
    """The package's objects in the shape of its published JSON."""
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if hasattr(value, "__dict__"):
        return {key.rstrip("_"): as_json(item) for key, item in vars(value).items() if item is not None}
    return value


def _latest_date(providers: list[Any]) -> str:
    """The data carries no date of its own, but it is no older than its last check or model snapshot."""
    models = [model for provider in providers for model in provider["models"]]
    comments = " ".join(model.get("price_comments", "") for model in models)
    names = (name for model in models for _, name in _literals(model["match"]))
    checks = re.findall(r"(?:checked|verified)(?: on)? (20\d\d-\d\d-\d\d)", comments)
    snapshots = ["-".join(found.groups()) for name in names if (found := DATE.search(name))]
    return date.fromisoformat(max([*checks, *snapshots], default="1970-01-01")).isoformat()


def _provider(provider: Any, rules: Any) -> Provider:
    name = provider["id"]
    withdrawn, added = rules["withdrawn"].get(name, {}), rules["added"].get(name, {})
    built: Provider = {"models": {}}
    for model in provider["models"]:
        try:
            entry = built["models"][model["id"]] = _entry(name, model)
        except MALFORMED as error:
            raise BadModelError(name, model["id"], error) from error
        for tier, day in withdrawn.get(model["id"], {}).items():
            for price in entry.get("tiers", {}).get(tier, ()):
                price["until"] = day
        if model["id"] in added:
            _add_rates(entry, added[model["id"]])
    if "fallback_model_providers" in provider:
        built["resells"] = [str(each) for each in provider["fallback_model_providers"]]
    built.update(rules["providers"].get(name, {}))
    return built


def _add_rates(entry: Entry, added: Price) -> None:
    """From the day they begin, wherever genai-prices gives none of its own."""
    earlier = [price for price in entry["prices"] if price.get("since", "") < added["since"]]
    later = entry["prices"][len(earlier) :]
    bridge: list[Price] = [{"rates": price["rates"], "since": added["since"]} for price in earlier[-1:]]
    entry["prices"] = earlier + [
        {"rates": added["rates"] | price["rates"], "since": price["since"]} for price in bridge + later
    ]


def _entry(provider: str, model: Any) -> Entry:
    listed = model["prices"] if isinstance(model["prices"], list) else [{"prices": model["prices"]}]
    if not listed:
        raise ValueError("it has no prices")
    entry: Entry = {**_names(provider, model), "prices": [_price(price) for price in listed]}
    # genai-prices writes both "free" and "not known" as no rates at all.
    if re.search(
        r"\bfree\b|zero token cost", f"{model['id']} {model.get('price_comments', '')}", re.IGNORECASE
    ):
        for price, given in zip(entry["prices"], listed, strict=True):
            if not given["prices"]:
                price["rates"] = {"input": "0", "output": "0"}
    for variant in model.get("price_variants", ()):
        (key, tier), *others = variant["when"].items()
        if key in ("service_tier", "processing", "speed") and tier != "default" and not others:
            entry.setdefault("tiers", {}).setdefault(tier, []).append(_price(variant))
    if provider == "openai" or "claude" in model["id"]:
        _add_long_cache_writes(entry)
    return entry


def _add_long_cache_writes(entry: Entry) -> None:
    """Anthropic's one-hour and OpenAI's twelve-hour writes both cost twice the input rate."""
    for prices in entry["prices"], *entry.get("tiers", {}).values():
        for rates in (price["rates"] for price in prices):
            if "cache_write" in rates and "input" in rates:
                rates.setdefault("cache_write_1h", _doubled(rates["input"]))


def _doubled(rate: Rate) -> Rate:
    if isinstance(rate, str):
        return amount(Decimal(rate) * 2)
    return {above: amount(Decimal(each) * 2) for above, each in rate.items()}


def _price(conditional: Any) -> Price:
    given, constraint = conditional["prices"], conditional.get("constraint", {})
    price: Price = {"rates": {}}
    for key, ours in _RATE_NAMES.items():
        if key in given:
            try:
                price["rates"][ours] = _rate(given[key])
            except ValueError as error:
                raise ValueError(f"{key} {error}") from error
    if "start_date" in constraint:
        price["since"] = date.fromisoformat(str(constraint["start_date"])).isoformat()
    elif constraint:
        price["minutes"] = [_utc_minute(constraint[key]) for key in ("start_time", "end_time")]
    return price


def _utc_minute(value: object) -> int:
    clock = time.fromisoformat(str(value))
    offset = clock.utcoffset()
    return (clock.hour * 60 + clock.minute - (int(offset.total_seconds()) // 60 if offset else 0)) % 1440


def _rate(value: Any) -> Rate:
    if isinstance(value, dict):
        return {"0": amount(value["base"])} | {f"{t['start']:d}": amount(t["price"]) for t in value["tiers"]}
    return amount(value)


def _names(provider: str, model: Any) -> Entry:
    """Loose rules become stems, which take a version suffix and nothing else."""
    found: dict[str, set[str]] = {"names": set(), "stems": set()}
    for clause, literal in [*_literals(model["match"]), ("equals", model["id"].lower())]:
        exact = clause in ("equals", "ends_with") or literal.endswith("@")
        name = literal.strip("/-@:") if clause != "equals" else literal
        found["names" if exact else "stems"].update(_bedrock_names(name) if provider == "aws" else [name])
    found["names"] -= {*found["stems"], model["id"].lower()}
    return cast(Entry, {kind: sorted(names) for kind, names in found.items() if names})


def _bedrock_names(name: str) -> set[str]:
    """Every profile but `global.` has one price. A response may leave out the vendor, a user the date."""
    scope = "global." if name.startswith("global.") else ""
    name = BEDROCK_PROFILE.sub("", name)
    names = {name}
    if re.search("claude|gpt-", name):
        names = {each for full in (name, BEDROCK_VENDOR.sub("", name)) for each in (full, DATE.sub("", full))}
    return {scope + each for each in names}


def _literals(match: Any) -> Iterator[tuple[str, str]]:
    ((clause, value),) = match.items()
    if clause in ("or", "and"):
        for part in value:
            yield from _literals(part)
    elif clause != "regex":
        yield clause, value.lower()
    elif literal := re.fullmatch(r"\^((?:[\w/:=-]|\\\W)+)\$", value.replace(r"-\d{8}", "")):
        yield "equals", literal[1].replace("\\", "")


def _pattern(match: Any) -> str:
    ((clause, value),) = match.items()
    if clause == "or":
        return "|".join(_pattern(part) for part in value)
    if clause == "and":
        return "^" + "".join(f"(?=.*(?:{_pattern(part)}))" for part in value)
    return (
        str(re.compile(value).pattern)
        if clause == "regex"
        else _CLAUSES[clause].format(re.escape(value.lower()))
    )


if __name__ == "__main__":
    Path(__file__).with_name("builtin.json").write_bytes(serialise(from_package()))
