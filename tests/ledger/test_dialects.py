"""Libraries and versions of which there is no capture, as their sources and documents describe them."""

import json

import pytest

from tests.ledger.reports import classes
from tests.support import chat, nanos, traces


def test_openllmetry_gemini_thoughts_equal_cache(report):
    call = chat(
        None,
        {
            "gen_ai.provider.name": "gcp.gen_ai",
            "gen_ai.usage.cache_read.input_tokens": 1024,
            "gen_ai.usage.total_tokens": 6124,
        },
        model="gemini-2.5-flash",
        tokens=(5000, 100),
    )
    assert classes(report(traces([call], scope="opentelemetry.instrumentation.google_generativeai"))) == [
        3976,
        1024,
        0,
        1024,
        100,
    ]


def test_vercel_6_anthropic_with_only_the_listed_keys(report):
    call = chat(
        None,
        {
            "gen_ai.operation.name": None,
            "gen_ai.provider.name": None,
            "gen_ai.system": "anthropic.messages",
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.model.provider": "anthropic.messages",
            "ai.usage.inputTokenDetails.cacheReadTokens": 8000,
            "ai.usage.inputTokenDetails.cacheWriteTokens": 1000,
        },
    )
    assert classes(report(traces([call], scope="ai"))) == [1000, 8000, 1000, 0, 1000]


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("aws.bedrock", "claude-sonnet-4-5-20250929-v1:0"),
        ("AWS", "claude-sonnet-4-5-20250929-v1:0"),
        ("aws.bedrock", "claude-sonnet-4-5"),
        ("aws.bedrock", "claude-sonnet-5"),
        ("aws.bedrock", "nova-pro-v1:0"),
        ("google.generative-ai", "gemini-2.5-flash"),
        ("gemini", "models/gemini-2.5-flash"),
        ("strands-agents", "gpt-5"),
        ("amazon-bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("google.vertex.chat", "gemini-2.5-flash"),
    ],
)
def test_names_are_priced(report, provider, model):
    r = report(
        traces(
            [chat(None, {"gen_ai.provider.name": provider}, model=model)],
            scope="opentelemetry.instrumentation.bedrock",
        )
    )
    assert r["totals"]["unpriced_calls"] == 0


def as_json(extra):
    def one(n, more):
        attrs = [
            {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
            {"key": "gen_ai.request.model", "value": {"stringValue": "claude-sonnet-5"}},
            {"key": "gen_ai.usage.input_tokens", "value": {"intValue": 10000}},
            {"key": "gen_ai.usage.output_tokens", "value": {"intValue": 1000}},
        ]
        return {
            "traceId": f"{n:032x}",
            "spanId": f"{n:016x}",
            "startTimeUnixNano": str(nanos(0)),
            "endTimeUnixNano": str(nanos(1)),
            "attributes": attrs + more,
        }

    return json.dumps(
        {
            "resourceSpans": [
                {"scopeSpans": [{"spans": [one(1, []), one(2, [{"key": "ai.prompt", "value": extra}])]}]}
            ]
        }
    ).encode()


@pytest.mark.parametrize(
    "value",
    [
        {"stringValue": "cut \ud83d"},
        {"intValue": 1e21},
        {"intValue": "18446744073709551615"},
        {"doubleValue": "NaN"},
        {"doubleValue": "Infinity"},
        {"doubleValue": None},
    ],
    ids=["half_emoji", "js_big_number", "uint64", "nan", "inf", "null"],
)
def test_one_odd_json_attribute_does_not_poison_the_batch(report, value):
    assert report(as_json(value))["totals"]["model_calls"] == 2


def test_openllmetry_bedrock_global_profile(report):
    """It turns us.anthropic.X into X, and global.anthropic.X into anthropic.X."""
    call = chat(
        None, {"gen_ai.provider.name": "aws.bedrock"}, model="anthropic.claude-sonnet-4-5-20250929-v1:0"
    )
    assert report(traces([call], scope="opentelemetry.instrumentation.bedrock"))["totals"]["spend"][
        "total"
    ] == pytest.approx(0.045)
