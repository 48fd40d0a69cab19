"""The results in Anthropic's and OpenAI's usage and cost reports, from their APIs or their consoles."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from otel_cpt.errors import InputError
from otel_cpt.finops.bills import wording
from otel_cpt.finops.bills.charge import SEARCHES, TOTAL, Charge

Result = Mapping[str, Any]

GROUPINGS = (
    *("model", "line_item", "description", "cost_type", "token_type", "service_tier", "usage_type", "batch"),
    *("context_window", "inference_geo", "speed", "completion_window", "model_family", "api_source"),
    *("workspace_id", "workspace", "api_key_id", "api_key", "project_id", "user_id", "account_id"),
    "organization_id",
)
ANTHROPIC_COUNTS = {
    "uncached_input_tokens": ("fresh_input", ()),
    "cache_read_input_tokens": ("cache_read", ()),
    "ephemeral_5m_input_tokens": ("cache_write", ()),
    "ephemeral_1h_input_tokens": ("cache_write", ("1h",)),
    "output_tokens": ("output", ()),
    "web_search_requests": (SEARCHES, ()),
}


def number(result: Result, name: str) -> Decimal | None:
    value = result.get(name)
    try:
        if value is None or ((parsed := Decimal(str(value))).is_finite() and abs(parsed) < 10**18):
            return None if value is None else parsed
    except ArithmeticError:
        pass
    raise InputError(f"{name} {str(value)[:40]!r} is not a number")


def groupings(result: Result) -> dict[str, str]:
    """The consoles write `--` for none."""
    return {name: str(result[name]) for name in GROUPINGS if result.get(name) not in (None, "", "--")}


def _described(bucket: Charge, result: Result) -> Charge:
    labels = groupings(result)
    hints = [labels.get(name) for name in ("service_tier", "usage_type", "context_window", "speed")]
    hints += [labels.get("token_type"), labels.get("line_item"), labels.get("batch", "").lower()]
    return replace(
        bucket,
        description=labels.get("description")
        or labels.get("line_item")
        or " ".join(labels[name] for name in ("model", "cost_type", "token_type") if name in labels),
        model=labels.get("model"),
        variant=wording.variant(bucket.provider, *("batch" if hint == "true" else hint for hint in hints)),
        account=tuple(f"{name}={value}" for name, value in labels.items()),
    )


def _usage(charge: Charge, token_class: str, tokens: Decimal | None, *variant: str) -> Iterator[Charge]:
    if not tokens:
        return
    if token_class == SEARCHES:
        yield replace(charge, model=None, token_class=SEARCHES, variant=frozenset(), tokens=tokens)
    elif charge.model is None:
        raise InputError("the usage report is not grouped by model; fetch it again with group_by[]=model")
    else:
        yield replace(charge, token_class=token_class, variant=charge.variant.union(variant), tokens=tokens)


def anthropic_usage(bucket: Charge, result: Result) -> Iterator[Charge]:
    charge = _described(replace(bucket, series="messages"), result)
    counts = {**result, **(result.get("cache_creation") or {}), **(result.get("server_tool_use") or {})}
    for name, (token_class, variant) in ANTHROPIC_COUNTS.items():
        yield from _usage(charge, token_class, number(counts, name), *variant)


def openai_usage(bucket: Charge, result: Result) -> Iterator[Charge]:
    series = str(result.get("object", "completions")).removeprefix("organization.usage.").partition(".")[0]
    charge = _described(replace(bucket, series=series), result)
    if series.endswith("searches"):
        yield from _usage(charge, SEARCHES, number(result, "num_requests"))
    elif series not in ("completions", "embeddings"):
        yield replace(charge, description=f"{series} {charge.description}", problem="not billed by the token")
    else:
        # Input includes both kinds of cached token.
        total, read, written = (
            number(result, f"input_{n}tokens") or 0 for n in ("", "cached_", "cache_write_")
        )
        if read + written > total:
            raise InputError(f"{read + written} cached tokens are more than the {total} of input_tokens")
        yield from _usage(charge, "fresh_input", Decimal(total - read - written))
        yield from _usage(charge, "cache_read", Decimal(read))
        long_lived = min(number(result, "input_cache_write_12h_tokens") or 0, written)
        yield from _usage(charge, "cache_write", Decimal(written - long_lived))
        yield from _usage(charge, "cache_write", Decimal(long_lived), "1h")
        yield from _usage(charge, "output", number(result, "output_tokens"))


def anthropic_cost(bucket: Charge, result: Result, dollars: Decimal) -> Charge:
    charge, labels = _described(bucket, result), groupings(result)
    token_class = wording.token_class(labels.get("token_type"), labels.get("cost_type"), charge.description)
    model = charge.model or wording.model_named(charge.description)
    return classified(replace(charge, cost=dollars), model, token_class)


def openai_cost(bucket: Charge, result: Result, dollars: Decimal) -> Charge:
    """A line item reads `gpt-5.4, cached input`, perhaps after `batch api |` or with a modality."""
    charge, labels = _described(bucket, result), groupings(result)
    named, comma, kind = labels.get("line_item", "").rpartition("|")[2].partition(",")
    named = re.sub(r" (text|audio|image)$", "", named.strip())
    embedding = "input" if "embedding" in named else None
    if wording.token_class(charge.description) is None and not (embedding or labels.get("token_type")):
        return classified(replace(charge, cost=dollars), None, None)
    token_class = wording.token_class(labels.get("token_type"), kind or None, embedding)
    if wording.token_class(charge.description) == SEARCHES and not comma:
        token_class = SEARCHES
    quantity, size = number(result, "quantity"), wording.unit_size(result.get("quantity_unit") or "tokens")
    tokens = quantity * size if quantity is not None and size else None
    return classified(replace(charge, cost=dollars, tokens=tokens), charge.model or named, token_class)


def classified(charge: Charge, model: str | None, token_class: str | None) -> Charge:
    if not charge.description:
        return replace(charge, description="the day's total", token_class=TOTAL, tokens=None)
    if token_class == SEARCHES:
        return replace(charge, model=None, token_class=SEARCHES, variant=frozenset())
    if token_class and model:
        return replace(charge, model=model, token_class=token_class)
    return replace(charge, problem="not a charge for a model's tokens")
