"""Where a new table can come from: the installed genai-prices, its data.json, or a price file."""

import json
from decimal import Decimal
from pathlib import Path

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.pricing import build, price_file
from otel_cpt.pricing.document import Document
from otel_cpt.pricing.table import PriceTable

LARGEST_FILE = 32 << 20


def installed(base: PriceTable) -> PriceTable:
    """The list prices of the installed package, under the user's terms from `base`."""
    return _keeping_terms(build.from_package(), base)


def read(path: Path, base: PriceTable) -> PriceTable:
    """A .json file replaces the list prices of `base`, and any other file replaces the user's terms."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if len(text) > LARGEST_FILE:
        raise TooLargeError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, too large for a price file")
    try:
        if path.suffix.lower() == ".json":
            return _keeping_terms(_feed(text, path), base)
        return price_file.apply(text, path, base)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a price file") from None


def _feed(text: str, path: Path) -> Document:
    try:
        content = json.loads(text, parse_float=Decimal, object_hook=_without_nulls)
        providers = content["providers"] if isinstance(content, dict) else content
        document = build.from_feed(providers, "genai-prices-file")
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    except build.BadModelError as error:
        place = text.find(json.dumps(error.model), max(text.find(json.dumps(error.provider)), 0))
        line = text.count("\n", 0, max(place, 0)) + 1
        raise InputError(f"{path}, line {line}: {error}") from error
    except build.MALFORMED as error:
        raise InputError(f"{path} is not a genai-prices data.json: {build.reason(error)}") from error
    if not any(provider["models"] for provider in document["providers"].values()):
        raise InputError(f"{path} lists no models")
    document["source"] += f"-{document['date']}"
    return document


def _without_nulls(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def _keeping_terms(document: Document, base: PriceTable) -> PriceTable:
    custom = base.document.get("custom")
    table = PriceTable(document).with_terms(custom)
    for alias in custom["aliases"] if custom else ():
        if not table.matcher.chosen(alias.get("provider"), alias["model"]):
            raise InputError(
                f"your alias {alias['name']!r} means {alias['model']!r}, which the new prices lack; "
                "pin a price file without that alias first"
            )
    return table
