# ruff: noqa: E501 (one case to a line)
import csv
import pickle
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from otel_cpt.pricing import PriceTable, builtin_table
from tests.pricing.calls import DECEMBER, TEXT, calls, priced
from tests.support import public

SONNET = "anthropic", "claude-sonnet-5"
SOL = "openai", "gpt-5.6-sol"
FLASH = "gcp.gemini", "gemini-2.5-flash"
NOVEMBER = {"started_at": datetime(2026, 11, 10)}
INSTANT = timedelta(microseconds=1)

RULES = {
    "cache reads": (SONNET, {"cache_read": 100_000}, "0.05", None),
    "both cache lifetimes": (SONNET, {"cache_write": 9_000, "cache_write_1h": 6_000}, "0.0615", None),
    "short writes, stated": (SONNET, {"cache_write": 4_000, "cache_write_1h": 0}, "0.04", None),
    "no lifetime sent": (SONNET, {"cache_write": 4_000}, "0.04", "cache_lifetime"),
    "a part above its whole": (SONNET, {"cache_write": 1_000, "cache_write_1h": 5_000}, "0.034", None),
    "twelve-hour writes": (SOL, {"cache_write": 1_000, "cache_write_1h": 1_000}, "0.09", None),
    "no write rate": (("xai", "grok-4.6"), {"cache_write": 1_000}, "0.028", "token_rate"),
    "reasoning": (SONNET, {"reasoning": 2_000}, "0.05", None),
    "audio": (FLASH, {"audio_input": 4_000, **NOVEMBER}, "0.0083", None),
    "cached audio": (FLASH, {"cache_read": 5_000, "audio_input": 4_000, "audio_cache_read": 1_000, **NOVEMBER}, "0.00782", None),
    "audio that must be cached": (FLASH, {"cache_read": 5_000, "audio_input": 12_000, **NOVEMBER}, "0.01279", "cached_modality"),
    "images as input": (SONNET, {"image_input": 4_000}, "0.03", None),
    "at the threshold": (SOL, {"fresh_input": 72_000, "cache_read": 200_000}, "0.49", None),
    "one token past it": (SOL, {"fresh_input": 72_001, "cache_read": 200_000}, "0.96501", None),
    "xAI below its threshold": (("xai", "grok-4.6"), {"fresh_input": 199_999}, "0.405998", None),
    "xAI at its threshold": (("xai", "grok-4.6"), {"fresh_input": 200_000}, "0.812", None),
    "metrics of short requests": (SOL, {"fresh_input": 1_000_000, "requests": 10}, "5.03", "context_length"),
    "metrics of long requests": (SOL, {"fresh_input": 1_000_000, "requests": 2}, "10.045", "context_length"),
    "metrics with no count": (SOL, {"fresh_input": 1_000_000, "requests": None}, "5.03", "context_length"),
    "metrics too small to matter": (SOL, {"requests": None}, "0.08", None),
    "default tier": (SOL, {"service_tier": "default", "speed": "normal"}, "0.08", None),
    "flex": (SOL, {"service_tier": "flex"}, "0.04", None),
    "priority": (SOL, {"service_tier": "Priority"}, "0.16", None),
    "priority, renamed": (SOL, {"service_tier": "priority", "speed": "fast"}, "0.16", None),
    "Vertex traffic type": (("vertex_ai", "gemini-4-neon"), {"service_tier": "ON_DEMAND_FLEX"}, "0.0225", None),
    "flex before its record": (SOL, {"service_tier": "flex", "started_at": datetime(2026, 8, 1)}, "0.04", "service_tier"),
    "an unknown tier": (SOL, {"service_tier": "scale"}, "0.08", "service_tier"),
    "batch with cache and a fee": (SONNET, {"service_tier": "batch", "cache_read": 100_000, "web_searches": 1}, "0.035", None),
    "fast": (("anthropic", "claude-opus-5"), {"speed": "fast", "service_tier": "standard"}, "0.15", None),
    "fast, last day": (("anthropic", "claude-opus-4-8"), {"speed": "fast", "started_at": datetime(2026, 11, 29)}, "0.15", None),
    "fast, withdrawn": (("anthropic", "claude-opus-4-8"), {"speed": "fast"}, "0.075", "service_tier"),
    "Azure priority": (("azure", "gpt-5.6-sol"), {"service_tier": "priority"}, "0.16", "service_tier"),
    "Bedrock priority": (("aws", "global.anthropic.claude-sonnet-5"), {"service_tier": "priority"}, "0.0525", "service_tier"),
    "US inference, not its fees": (SONNET, {"region": "us", "web_searches": 1}, "0.043", None),
    "global inference": (SONNET, {"region": "global"}, "0.03", None),
    "an application's region": (SONNET, {"region": "us-east-1"}, "0.03", None),
    "EU residency": (SOL, {"region": "eu.api.openai.com"}, "0.088", None),
    "residency of an older model": (("openai", "gpt-5"), {"region": "eu"}, "0.0225", None),
    "a Vertex region": (("vertex_ai", "claude-sonnet-5"), {"region": "us-east5"}, "0.033", None),
    "a Vertex path": ((None, "projects/p/locations/europe-west1/publishers/anthropic/models/claude-sonnet-5"), {}, "0.033", None),
    "an older model on Vertex": (("vertex_ai", "gemini-2.5-flash"), {"region": "us-central1"}, "0.0055", None),
    "Bedrock's uplift, once": (("aws", "us.anthropic.claude-sonnet-5"), {"region": "us"}, "0.033", None),
    "an Azure data zone": ((None, "azure/eu/gpt-5.6-sol"), {}, "0.088", "region"),
    "Vertex writes": (("vertex_ai", "gemini-4-neon"), {"cache_write": 4_000, "started_at": datetime(2027, 1, 12)}, "0.06", None),
    "searches": (SOL, {"web_searches": 2, "file_searches": 4}, "0.11", None),
    "a search with no fee": (("xai", "grok-4.6"), {"web_searches": 2}, "0.026", "tool_fee"),
    "just before a change": (SOL, {"started_at": datetime(2026, 8, 21) - INSTANT}, "0.08", None),
    "on the change": (SOL, {"started_at": datetime(2026, 8, 21)}, "0.06", None),
    "off peak": (("deepseek", "deepseek-v4-pro"), {"started_at": datetime(2026, 9, 1, 4)}, "0.00858", None),
    "peak": (("deepseek", "deepseek-v4-pro"), {"started_at": datetime(2026, 9, 1, 4) - INSTANT}, "0.01716", None),
    "a free model": (("openrouter", "deepseek/deepseek-r1:free"), {}, "0", None),
}  # fmt: skip
ROWS = [{"provider": name[0], "model": name[1], **columns} for name, columns, *_ in RULES.values()]


@pytest.mark.parametrize(("name", "columns", "cost", "assumed"), RULES.values(), ids=RULES)
def test_billing_rule(name, columns, cost, assumed):
    row = priced(*name, **columns)
    assert (row["cost_usd"], row["assumptions"], row["cost_source"]) == (Decimal(cost), assumed, "table")


def test_a_call_costs_the_same_in_any_company_and_encoding():
    alone = [builtin_table().price(calls([row])).to_pylist()[0] for row in ROWS]
    order = random.Random(1).choices(range(len(ROWS)), k=270_000)
    mixed = calls(ROWS).take(order)
    for name in TEXT:
        narrow = (
            mixed[name]
            .cast(pa.dictionary(pa.int32(), pa.string()))
            .cast(pa.dictionary(pa.uint8(), pa.string()))
        )
        mixed = mixed.set_column(mixed.schema.get_field_index(name), name, narrow)
    result = builtin_table().price(pa.concat_tables([mixed.slice(0, 7), mixed.slice(7)]))
    assert len(result) == len(order)
    for start in 0, 261_900:
        assert result.slice(start, 600).to_pylist() == [alone[index] for index in order[start : start + 600]]


def test_each_class_has_its_own_part_of_the_cost():
    row = priced(*SONNET, cache_read=10_000, cache_write=2_000, reasoning=300, web_searches=4)
    parts = {name.removesuffix("_usd"): float(cost) for name, cost in row.items() if name.endswith("_usd")}
    assert parts == {
        "cost": 0.08,
        "fresh_input": 0.02,
        "cache_read": 0.002,
        "cache_write": 0.005,
        "reasoning": 0.003,
        "visible_output": 0.01,
        "fees": 0.04,
    }


def test_no_calls_give_no_rows():
    assert builtin_table().price(calls([])).schema == builtin_table().price(calls(ROWS)).schema


def test_repricing_at_a_date_keeps_each_calls_time_of_day():
    peak = {"provider": "deepseek", "model": "deepseek-v4-pro", "started_at": datetime(2026, 9, 9, 2)}
    result = builtin_table().price(calls([{"model": SOL[1]}, peak]), at=datetime(2026, 9, 1, tzinfo=UTC))
    assert result["cost_usd"].to_pylist() == [Decimal("0.06"), Decimal("0.01716")]


@pytest.mark.parametrize("tokens", [5 * 10**11, 2**64 // (2 * 10**6) + 1, 2**63 - 1, -1])
def test_a_count_out_of_range_is_unpriced_and_spoils_no_other(tokens):
    rows = [
        {"model": SONNET[1], "fresh_input": count, "visible_output": 0} for count in (tokens, 5 * 10**11 - 1)
    ]
    assert builtin_table().price(calls(rows))["cost_usd"].to_pylist() == [None, Decimal("999999.999998")]


@pytest.mark.parametrize(
    ("model", "columns", "cost", "source"),
    [
        ("claude-sonnet-5", {"reported_cost_usd": Decimal(9)}, Decimal("0.03"), "table"),
        ("private", {"reported_cost_usd": Decimal(9)}, 9, "reported"),
        ("claude-sonnet-5", {"has_usage": False, "reported_cost_usd": Decimal(9)}, 9, "reported"),
        ("claude-sonnet-5", {"has_usage": False}, None, None),
        ("private", {"reported_cost_usd": Decimal(0), "reported_by": "library"}, None, None),
        ("private", {"reported_cost_usd": Decimal(0), "reported_by": "provider"}, 0, "reported"),
        (None, {"has_usage": False, "reported_cost_usd": Decimal(0)}, 0, "reported"),
    ],
)
def test_a_reported_cost_is_used_only_when_the_table_has_none(model, columns, cost, source):
    row = priced(None, model, **columns)
    assert (row["cost_usd"], row["cost_source"]) == (cost, source)
    assert (row["fresh_input_usd"] is None) == (source != "table")


def test_a_table_survives_storage_and_pickling():
    for copy in PriceTable.loads(builtin_table().dumps()), pickle.loads(pickle.dumps(builtin_table())):
        assert (copy.version, copy.sha256) == (builtin_table().version, builtin_table().sha256)
        assert copy.price(calls(ROWS)) == builtin_table().price(calls(ROWS))


def test_rates_and_their_changes():
    table = builtin_table()
    assert table.rates(*SOL, datetime(2026, 9, 1))["output"] == 20
    assert table.rates(*SOL, DECEMBER, input_tokens=300_000, service_tier="flex")["cache_read"] == 0.5
    assert table.rates("openai", "private", DECEMBER) is None
    assert table.rate_changes(*SOL) == [date(2026, 8, 21), date(2026, 12, 1)]
    assert table.rate_changes(*SONNET) == []


def test_a_table_is_stale_when_old_or_behind_the_installed_package():
    def table(source):
        return PriceTable(builtin_table().document | {"source": source, "date": "2026-12-01"})

    assert table("genai-prices-99.0").staleness(DECEMBER) is None
    assert "61 days old" in table("genai-prices-99.0").staleness(datetime(2027, 1, 31))
    assert "is installed" in table("genai-prices-0.3.10").staleness(DECEMBER)


def recorded(name):
    with public(f"usage/{name}").open() as file:
        return list(csv.DictReader(file))


def test_the_recorded_cost_of_every_tau2_call():
    rows = recorded("tau2_airline_sonnet45_calls.csv")
    usage = [
        {
            "model": r["model"],
            "fresh_input": int(r["fresh_input_tokens"]),
            "visible_output": int(r["output_tokens"]),
        }
        for r in rows
    ]
    costs = builtin_table().price(calls(usage))["cost_usd"].to_pylist()
    assert len(costs) == 467
    assert costs == [round(Decimal(row["cost_usd"]), 12) for row in rows]


def test_what_openrouter_billed():
    differing = []
    for row in recorded("openrouter_billed_calls.csv"):
        count = {key.removesuffix("_tokens"): int(row[key] or 0) for key in row if key.endswith("_tokens")}
        ours = priced(
            "openrouter",
            row["model"],
            started_at=datetime(2026, 6, 1),
            fresh_input=count["input"] - count["cache_read"] - count["cache_write"],
            cache_read=count["cache_read"],
            cache_write=count["cache_write"],
            visible_output=count["output"],
        )
        billed = Decimal(row["upstream_cost_usd" if row["is_byok"] == "True" else "cost_usd"])
        if ours["cost_usd"] != round(billed, 12):
            differing.append((row["model"], billed - ours["cost_usd"]))
    # The first two bills hold more than their tokens. Open weights cost what the chosen host asks.
    assert differing == [
        ("openai/gpt-4o-mini", Decimal("0.015885")),
        ("openai/gpt-5.1-codex-mini", Decimal("0.002")),
        ("z-ai/glm-4.6", Decimal("0.00000364")),
    ]
