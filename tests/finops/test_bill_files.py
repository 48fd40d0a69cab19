"""Console downloads and cloud billing files."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from otel_cpt.finops.bills import wording
from otel_cpt.finops.models import ModelNames
from otel_cpt.pricing import builtin_table
from tests.finops.bills import at, iso, write
from tests.finops.builders import DAY, store
from tests.support import chat, cli


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """At each provider, 100K input and 10K output tokens. Bedrock has the same on a second day."""
    models = {
        "anthropic": "claude-sonnet-5",
        "openai": "gpt-5",
        "aws.bedrock": "global.anthropic.claude-sonnet-4-6",
        "gcp.vertex_ai": "gemini-2.5-flash",
    }
    spans = [
        chat(
            attributes={"gen_ai.provider.name": provider}, model=model, tokens=(100_000, 10_000), at=day * DAY
        )
        for provider, model in models.items()
        for day in ([0, 5] if provider == "aws.bedrock" else [0])
    ]
    return store(tmp_path_factory.mktemp("ledger"), spans)


def totals(ledger, *arguments):
    found = cli("reconcile", *arguments, *ledger, "--format", "json").json()["totals"]
    return {name: amount for name, amount in found.items() if amount and name not in ("gap", "invoice")}


def cur_line(usage_type, amount, cost, product="Claude Sonnet 4.6 (Amazon Bedrock Edition)", **more):
    return {
        "line_item_usage_start_date": iso(0, 11),
        "line_item_usage_end_date": iso(0, 12),
        "line_item_line_item_type": "Usage",
        "line_item_usage_type": usage_type,
        "line_item_usage_amount": amount,
        "pricing_unit": "1M tokens",
        "line_item_unblended_cost": cost,
        "line_item_currency_code": "USD",
        "product": json.dumps({"product_name": product}),
    } | more


CUR = [
    cur_line("USE1-MP:USE1_InputTokenCount_Global-Units", 0.1, 0.3),
    cur_line("USE1-MP:USE1_InputTokenCount-Units", 1, 3.3),
    cur_line("USE1-Claude4.6Sonnet-output-tokens-cross-region-global", 10, 0.15, "Amazon Bedrock")
    | {"pricing_unit": "1K tokens"},
    cur_line(
        "USE1-MP:USE1_OutputTokenCount_Global-Units", 0.01, -0.03, line_item_line_item_type="EdpDiscount"
    ),
    cur_line("BoxUsage:m7i.large", 1, 20, "Amazon Elastic Compute Cloud", pricing_unit="Hrs"),
    cur_line("", 1, 2, line_item_line_item_type="Tax", line_item_usage_end_date=iso(22)),
]
CUR_TOTALS = {"ledger": 0.45, "unseen": 3.3, "rate_difference": -0.03, "unmapped": 22}


def test_a_cur_as_csv_gzip_parquet_and_with_its_old_column_names(ledger, tmp_path):
    plain = write(tmp_path / "cur.csv", *CUR)
    (packed := tmp_path / "cur.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    table = pa.Table.from_pylist(CUR)
    products = [list(json.loads(line["product"]).items()) for line in CUR]
    table = table.drop_columns("product").append_column(
        "product", pa.array(products, pa.map_(pa.utf8(), pa.utf8()))
    )
    pyarrow.parquet.write_table(table, parquet := tmp_path / "cur.parquet")
    old = [
        {
            name.replace("line_item_", "lineItem/", 1).replace("_", ""): line[name]
            for name in line
            if name != "product"
        }
        | {"product/ProductName": json.loads(line["product"])["product_name"]}
        for line in CUR
    ]
    for path in plain, packed, parquet, write(tmp_path / "old.csv", *old):
        assert totals(ledger, path) == CUR_TOTALS


def test_the_parts_of_a_cur_add_up_and_a_copy_does_not(ledger, tmp_path):
    first, second = write(tmp_path / "1.csv", *CUR[:2]), write(tmp_path / "2.csv", *CUR[2:])
    assert totals(ledger, first, second, first) == CUR_TOTALS


def test_every_unmapped_line_is_listed_with_its_reason(ledger, tmp_path):
    lines = cli("reconcile", write(tmp_path / "cur.csv", *CUR), *ledger, "--format", "json").json()[
        "unmapped"
    ]
    assert [(line["description"], line["reason"], line["cost"]) for line in lines] == [
        ("Amazon Elastic Compute Cloud", "another service", 20),
        ("Claude Sonnet 4.6 (Amazon Bedrock Edition)", "not usage but tax", 2),
    ]


def test_a_unit_of_unknown_size_is_not_guessed(ledger, tmp_path):
    lines = [CUR[0] | {"pricing_unit": "Units", "line_item_unblended_cost": 0.5}, CUR[2]]
    assert totals(ledger, write(tmp_path / "cur.csv", *lines)) == {"ledger": 0.45, "unexplained": 0.2}


def test_a_bad_cell_is_named_by_its_line(ledger, tmp_path):
    path = write(tmp_path / "cur.csv", CUR[0], CUR[1] | {"line_item_unblended_cost": "much"})
    assert "cur.csv, line 3: line_item_unblended_cost 'much'" in cli("reconcile", path, *ledger).err


def gcp_line(sku, tokens, cost, credit=0):
    return {
        "service": {"id": "C7E2", "description": "Vertex AI"},
        "sku": {"id": "A", "description": sku},
        "usage_start_time": "2026-12-10 11:00:00 UTC",
        "usage_end_time": "2026-12-10 12:00:00 UTC",
        "usage": {
            "amount": tokens,
            "unit": "requests",
            "amount_in_pricing_units": tokens,
            "pricing_unit": "count",
        },
        "cost": cost,
        "currency": "EUR",
        "currency_conversion_rate": 0.8,
        "credits": [{"name": "Discount", "amount": credit}] if credit else [],
        "cost_type": "regular",
    }


def test_google_cloud_nested_or_flat_net_of_credits_and_in_euros(ledger, tmp_path):
    lines = [
        gcp_line("Gemini 2.5 Flash GA Text Input - Predictions", 100_000, 0.024, credit=-0.008),
        gcp_line("Gemini 2.5 Flash GA Thinking Text Output - Predictions", 4_000, 0.008),
        gcp_line("Gemini 2.5 Flash GA Text Output (Thinking On) - Predictions", 6_000, 0.012),
        gcp_line("Gemini 2.5 Flash Lite Text Input - Predictions", 1_000_000, 0.08),
    ]
    flat = [
        {name: value for name, value in line.items() if not isinstance(value, dict)}
        | {f"{name}.{key}": line[name][key] for name in ("service", "sku", "usage") for key in line[name]}
        | {"credits": sum(credit["amount"] for credit in line["credits"])}
        for line in lines
    ]
    pyarrow.parquet.write_table(pa.Table.from_pylist(lines), parquet := tmp_path / "gcp.parquet")
    for path in write(tmp_path / "gcp.jsonl", *lines), write(tmp_path / "gcp.csv", *flat), parquet:
        assert totals(ledger, path) == {"ledger": 0.055, "unseen": 0.1, "rate_difference": -0.01}


def focus_line(kind, thousands, cost, days=1):
    return {
        "BilledCost": cost,
        "BillingCurrency": "GBP",
        "ChargePeriodStart": iso(0),
        "ChargePeriodEnd": iso(days),
        "ChargeCategory": "Usage",
        "ChargeDescription": f"$0.003 per 1K {kind} tokens for Claude4.6Sonnet in US East (N. Virginia)",
        "ProviderName": "AWS",
        "ServiceName": "Amazon Bedrock",
        "PricingQuantity": thousands,
        "PricingUnit": "1K Tokens",
    }


def test_focus_by_the_day_or_for_a_longer_period(ledger, tmp_path):
    daily = write(tmp_path / "day.csv", focus_line("input", 200, 0.3), focus_line("output", 10, 0.075))
    assert totals(ledger, daily, "--exchange-rate", "GBP=2") == {"ledger": 0.45, "unseen": 0.3}
    weekly = write(tmp_path / "week.csv", focus_line("input", 200, 0.3, 7), focus_line("output", 20, 0.15, 7))
    assert totals(ledger, weekly, "--exchange-rate", "GBP=2") == {"ledger": 0.9}


def test_the_same_day_as_cur_and_as_focus_is_refused(ledger, tmp_path):
    files = write(tmp_path / "cur.csv", *CUR), write(tmp_path / "focus.csv", focus_line("input", 200, 0.3))
    assert "count that day twice" in cli("reconcile", *files, *ledger, "--exchange-rate", "GBP=2").err


def test_anthropics_console_writes_dollars_and_display_names(ledger, tmp_path):
    day = {"usage_date_utc": "2026-12-10", "workspace": "Default", "context_window": "≤ 200k"}
    used = day | {"model_version": "claude-sonnet-5", "usage_type": "standard"}
    used |= {"usage_input_tokens_no_cache": 150_000, "usage_output_tokens": 10_000}
    billed = [
        day | {"model": "Claude Sonnet 5", "token_type": kind, "cost_usd": cost, "cost_type": "token"}
        for kind, cost in [("input_no_cache", "0.30"), ("output", "0.09")]
    ]
    files = write(tmp_path / "usage.csv", used), write(tmp_path / "cost.csv", *billed)
    assert totals(ledger, *files) == {"ledger": 0.3, "unseen": 0.1, "rate_difference": -0.01}


def test_openais_console_has_a_bare_row_for_an_idle_day(ledger, tmp_path):
    days = [{"start_time": int(at(d).timestamp()), "end_time": int(at(d + 1).timestamp())} for d in (0, 1)]
    used = {"model": "gpt-5-2025-08-07", "num_model_requests": 2.0, "input_tokens": 2e5, "output_tokens": 1e4}
    billed = [
        days[0] | {"amount_value": cost, "amount_currency": "usd", "line_item": f"gpt-5-2025-08-07, {kind}"}
        for kind, cost in [("input", "0.25"), ("cached input", "0E-6176"), ("output", "0.1")]
    ]
    files = (
        write(tmp_path / "usage.csv", days[0] | used, days[1]),
        write(tmp_path / "cost.csv", *billed, days[1]),
    )
    assert totals(ledger, *files) == {"ledger": 0.225, "unseen": 0.125}


@pytest.mark.parametrize(
    ("provider", "text", "model", "token_class", "variant"),
    [
        ("aws", "USE1-Claude4.5Haiku-cache-read-input-token-count", "claude-haiku-4-5", "cache_read", ""),
        ("aws", "EU-Claude4Sonnet-input-tokens-batch", "claude-sonnet-4", "fresh_input", "batch"),
        ("aws", "USE1-NovaPro-output-tokens", "nova-pro", "output", ""),
        (
            "aws",
            "Claude Opus 5 (Amazon) CacheWrite1hInputTokenCount_Global",
            "claude-opus-5",
            "cache_write",
            "1h global",
        ),
        ("aws", "USE1-Claude4Sonnet-ProvisionedThroughput-input", "claude-sonnet-4", None, ""),
        ("google", " Gemini 2.5 Flash Lite Input Text Caching", "gemini-2.5-flash-lite", "cache_read", ""),
        ("google", "Gemini 2.5 Pro Input Text Caching Storage", "gemini-2.5-pro", None, ""),
        ("google", "Gemini 3.0 Pro Text Output (Long) - Predictions", "gemini-3-pro", "output", "long"),
        (
            "google",
            "Generate content input token count gemini 3.5 flash text",
            "gemini-3.5-flash",
            "fresh_input",
            "",
        ),
        (
            "google",
            "Claude Opus 5 5 — Input Cache Write Tokens (TTL 3600 seconds)",
            "claude-opus-5-5",
            "cache_write",
            "1h",
        ),
        ("google", "Claude Opus 7 — Input Tokens — global", None, "fresh_input", ""),
    ],
)
def test_the_words_of_a_bill(provider, text, model, token_class, variant):
    assert ModelNames(builtin_table()).find(provider, wording.model_named(text)) == model
    assert (wording.token_class(text), wording.variant(provider, text)) == (token_class, set(variant.split()))
