"""Agreement with genai-prices on random calls over its whole table, apart from the listed differences."""

import random
import re
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.metadata import version

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from otel_cpt.pricing import PriceTable, build, builtin_table
from tests.pricing.calls import CLASSES, calls

SIZES = (0, 1, 900, 31_000, 99_000, 190_000, 300_000, 600_000)
PARTS = ("fresh_input", "cache_read", "cache_write", "reasoning", "visible_output", "fees")


@pytest.fixture(scope="module")
def table():
    return PriceTable(build.from_package())


def random_call(rng, provider, model):
    call = {name: rng.randint(0, rng.choice(SIZES) // 2) for name in CLASSES}
    if rng.random() < 0.2:
        edge = rng.choice((32_000, 100_000, 128_000, 199_999, 200_000, 272_000)) + rng.randint(0, 1)
        call |= {"fresh_input": edge - 3_000, "cache_read": 2_000, "cache_write": 1_000}
    call["cache_write_1h"] = rng.choice((0, rng.randint(0, call["cache_write"])))
    for modality in "audio", "image":
        fresh, cached, output = (
            rng.randint(0, call[name] // 2) for name in ("fresh_input", "cache_read", "visible_output")
        )
        call |= {f"{modality}_input": fresh + cached, f"{modality}_cache_read": cached}
        call[f"{modality}_output"] = output
    call |= {"web_searches": rng.randint(0, 3), "file_searches": rng.randint(0, 3)}
    days = rng.choice((rng.randint(0, 900), rng.randint(700, 900)))
    call["started_at"] = datetime(2024, 11, 1) + timedelta(days, minutes=rng.choice((0, rng.randrange(1440))))
    if variant := rng.choice([None, *(model.price_variants or ())]):
        ((key, value),) = variant.when.items()
        if key in ("service_tier", "processing", "speed"):
            call |= {"speed" if key == "speed" else "service_tier": value, "context": variant.when}
    return call | {"provider": provider.id, "model": model.id}


def theirs(call, provider, model):
    usage = Usage(
        input_tokens=call["fresh_input"] + call["cache_read"] + call["cache_write"],
        output_tokens=call["reasoning"] + call["visible_output"],
        cache_read_tokens=call["cache_read"],
        cache_write_tokens=call["cache_write"],
        cache_write_1h_tokens=call["cache_write_1h"],
        output_reasoning_tokens=call["reasoning"],
        input_audio_tokens=call["audio_input"],
        cache_audio_read_tokens=call["audio_cache_read"],
        output_audio_tokens=call["audio_output"],
        input_image_tokens=call["image_input"],
        cache_image_read_tokens=call["image_cache_read"],
        output_image_tokens=call["image_output"],
        web_searches=call["web_searches"],
        storage_searches=call["file_searches"],
    )
    when = {"genai_request_timestamp": call["started_at"], "price_context": call.get("context")}
    try:
        found = calc_price(usage, model.id, provider_id=provider.id, **when)
    except LookupError:
        found = None  # Some ids, such as Bedrock's `regional.` ones, are not names that it matches.
    return found if found and found.model is model else model.calc_price(usage, provider, **when)


def deliberate_difference(call, ours, their):
    """Why the two may differ on this call. docs/prices.md has the same list."""
    rates, day = their.model_price, call["started_at"].date().isoformat()
    if ours["cost_usd"] is None:
        return "no token rates is unpriced, not free" if not (rates.input_mtok or rates.output_mtok) else None
    if call["model"] == "claude-opus-4-8" and call.get("speed") and day >= "2026-11-30":
        return "a withdrawn tier has standard rates"
    if "service_tier" in (ours["assumptions"] or ""):
        return "a tier keeps its proportion before its first listed date"
    long_lived = call["provider"] == "openai" or "claude" in call["model"]
    if long_lived and call["cache_write_1h"] and rates.cache_write_mtok and not rates.cache_write_1h_mtok:
        return "long-lived cache writes cost twice the input rate"
    if (
        call["provider"] == "google"
        and day >= "2027-01-12"
        and re.search("hydrogen|neon|helium", call["model"])
    ):
        return "Vertex AI charges for cache writes"
    return None


def test_random_calls_cost_what_genai_prices_says(table):
    rng = random.Random(1)
    entries = [(provider, model) for provider in providers for model in provider.models]
    intricate = [(p, model) for p, model in entries if model.price_variants or isinstance(model.prices, list)]
    chosen = entries + intricate * 8
    sample = [random_call(rng, *entry) for entry in chosen]
    outcomes = Counter()
    for call, entry, ours in zip(sample, chosen, table.price(calls(sample)).to_pylist(), strict=True):
        their = theirs(call, *entry)
        assert (ours["priced_provider"], ours["priced_model"]) == (call["provider"], call["model"])
        if ours["cost_usd"] is not None and abs(ours["cost_usd"] - their.total_price) <= Decimal("1e-12"):
            assert sum(ours[f"{part}_usd"] for part in PARTS) == ours["cost_usd"]
            outcomes["equal"] += 1
            continue
        reason = deliberate_difference(call, ours, their)
        assert reason, (call, ours, their)
        outcomes[reason] += 1
    assert outcomes["equal"] > max(4_000, 0.8 * len(sample)), outcomes


def exact_names(match):
    parts = getattr(match, "or_", None)
    if parts is None:
        return [match.equals] if hasattr(match, "equals") else []
    return [name for part in parts for name in exact_names(part)]


def test_every_name_that_genai_prices_spells_out_finds_the_same_entry(table):
    for provider in providers:
        for model in provider.models:
            for name in exact_names(model.match):
                found = table.matcher.match(provider.id, name)
                assert found, (provider.id, name)
                assert found.model == model.id or found.model == provider.find_model(name).id, (name, found)


def test_the_shipped_table_is_what_its_release_of_genai_prices_builds(table):
    if builtin_table().version != f"genai-prices-{version('genai-prices')}":
        pytest.skip("another release of genai-prices is installed")
    assert builtin_table().sha256 == table.sha256, "run python -m otel_cpt.pricing.build"
