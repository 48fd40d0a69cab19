# ruff: noqa: E501 (one case to a line)
import pytest

from otel_cpt.pricing import builtin_table
from tests.pricing.calls import priced

SONNET = "claude-sonnet-4-5-20250929"
REGIONAL = f"regional.anthropic.{SONNET}-v1:0"
GLOBAL = f"global.anthropic.{SONNET}-v1:0"
ARN = "arn:aws:bedrock:us-east-1:123456789012"


def entry(provider, model, request_model=None):
    row = priced(provider, model, request_model=request_model)
    found = row["priced_provider"], row["priced_model"], row["assumptions"]
    return tuple(filter(None, found)) if row["cost_usd"] is not None else None


@pytest.mark.parametrize(
    "provider",
    [None, "", "anthropic", " Anthropic", "anthropic.messages", "firstParty", "strands-agents", "LangChain", "langgraph", "litellm", "gcp.vertex.agent", "_OTHER"],
)  # fmt: skip
def test_claude_is_anthropics_under_its_own_name_or_a_frameworks(provider):
    assert entry(provider, SONNET) == ("anthropic", "claude-sonnet-4-5")


@pytest.mark.parametrize(
    ("provider", "model", "expected"),
    [
        ("openai.responses", "gpt-5-2025-08-07", ("openai", "gpt-5")),
        ("OpenAI", "GPT-5", ("openai", "gpt-5")),
        ("openai", "gpt-4o-2024-05-13", ("openai", "gpt-4o-2024-05-13")),
        ("openai", "gpt-4o-20240513", ("openai", "gpt-4o-2024-05-13")),
        ("openai", "ft:gpt-4o-mini-2024-07-18:acme::9xQ", ("openai", "ft:gpt-4o-mini")),
        ("azure.ai.openai", "gpt-5", ("azure", "gpt-5")),
        ("az.ai.inference", "claude-sonnet-5", ("azure", "claude-sonnet-5")),
        ("anthropic", "claude-opus-5[1m]", ("anthropic", "claude-opus-5")),
        ("anthropic", "claude-3-5-haiku-20241022", ("anthropic", "claude-3-5-haiku-latest")),
        ("anthropic", "claude-sonnet-4-5-latest", ("anthropic", "claude-sonnet-4-5")),
        ("anthropic", "claude-opus-4-20250514", ("anthropic", "claude-opus-4-0")),
        ("x_ai", "grok-4.6", ("x-ai", "grok-4.6")),
        ("xai.chat", "grok-4.6", ("x-ai", "grok-4.6")),
        ("mistral_ai", "mistral-large-2512", ("mistral", "mistral-large-2512")),
        ("moonshot_ai", "kimi-k3", ("moonshotai", "kimi-k3")),
        ("groq.chat", "openai/gpt-oss-120b", ("groq", "openai/gpt-oss-120b")),
        ("gcp.gen_ai", "models/gemini-2.5-pro", ("google", "gemini-2.5-pro")),
        ("gcp.vertex.agent", "gemini-2.0-flash-001", ("google", "gemini-2.0-flash")),
        ("openai", "computer-use-preview-2025-03-11", ("openai", "computer-use")),
        ("gemini", "gemini-2.5-pro-preview-05-06", ("google", "gemini-2.5-pro")),
        (
            None,
            "projects/p/locations/global/publishers/google/models/gemini-2.5-pro",
            ("google", "gemini-2.5-pro"),
        ),
        ("anthropic", "claude-sonnet-4-5@20250929", ("google", "claude-sonnet-4-5")),
        ("gcp.vertex_ai", "claude-3-5-sonnet-v2@20241022", ("google", "claude-3-5-sonnet")),
        ("vertex_ai", "claude-opus-5@default", ("google", "claude-opus-5")),
        ("vertex_ai", "xai/grok-4.6", ("google", "grok-4.6")),
        ("litellm", f"anthropic/{SONNET}", ("anthropic", "claude-sonnet-4-5")),
        (None, "openai:gpt-5", ("openai", "gpt-5")),
        (None, "litellm_proxy/azure/gpt-5", ("azure", "gpt-5")),
        (None, "gemini/gemini-2.5-flash", ("google", "gemini-2.5-flash")),
        (None, "openrouter/anthropic/claude-sonnet-5", ("openrouter", "anthropic/claude-sonnet-5")),
        ("openrouter", "anthropic/claude-4.5-sonnet-20250929", ("openrouter", "anthropic/claude-sonnet-4.5")),
        ("openai", "anthropic/claude-sonnet-5", ("anthropic", "claude-sonnet-5")),
        ("perplexity", "perplexity/perplexity/sonar", ("perplexity", "perplexity/sonar")),
        ("aws.bedrock", f"us.anthropic.{SONNET}-v1:0", ("aws", REGIONAL)),
        ("strands-agents", f"global.anthropic.{SONNET}-v1:0", ("aws", GLOBAL)),
        ("anthropic", f"eu.anthropic.{SONNET}-v1:0[1m]", ("aws", REGIONAL)),
        ("amazon-bedrock", f"anthropic.{SONNET}-v1:0:200k", ("aws", REGIONAL)),
        (None, f"bedrock/converse/apac.anthropic.{SONNET}-v1:0", ("aws", REGIONAL)),
        (None, f"bedrock/us-east-1/anthropic.{SONNET}-v1:0", ("aws", REGIONAL)),
        ("AWS", f"{ARN}:inference-profile/global.anthropic.{SONNET}-v1:0", ("aws", GLOBAL)),
        (None, f"arn:aws:bedrock:us-east-1::foundation-model/anthropic.{SONNET}-v1:0", ("aws", REGIONAL)),
        ("bedrock", "us.amazon.nova-pro-v1:0", ("aws", "amazon.nova-pro-v1:0")),
    ],
)
def test_names_as_they_arrive(provider, model, expected):
    assert entry(provider, model) == expected


@pytest.mark.parametrize(
    ("provider", "model", "expected"),
    [
        ("openai", "claude-sonnet-5", ("anthropic", "claude-sonnet-5", "provider")),
        ("openai", "deepseek-chat", ("deepseek", "deepseek-chat", "provider")),
        ("acme-proxy", "gpt-5", ("openai", "gpt-5", "provider")),
        ("deepinfra", "anthropic/claude-sonnet-5", ("anthropic", "claude-sonnet-5", "provider")),
        ("openrouter", "anthropic/claude-sonnet-4-5", ("anthropic", "claude-sonnet-4-5", "provider")),
        (None, "kimi-k3", ("moonshotai", "kimi-k3", "provider")),
        ("azure", "deepseek-r1", ("azure", "deepseek-r1", "provider")),
        ("aws.bedrock", SONNET, ("aws", REGIONAL, "region")),
        ("aws.bedrock", f"us-gov.anthropic.{SONNET}-v1:0", ("aws", REGIONAL, "region")),
        ("aws.bedrock", "eu.amazon.nova-pro-v1:0", ("aws", "amazon.nova-pro-v1:0", "region")),
    ],
)
def test_an_inferred_host_or_region_is_recorded(provider, model, expected):
    assert entry(provider, model) == expected


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("anthropic", "claude-sonnet-4-5-turbo-mini"),
        ("anthropic", "claude-sonnet-4-55"),
        ("anthropic", "claude-sonnet-4-9"),
        ("anthropic", "claude-opus-5-7"),
        ("anthropic", "claude-sonnet-4-5-preview"),
        ("anthropic", "claude-sonnet-5-v2"),
        ("anthropic", "my-claude-sonnet-5"),
        ("anthropic", "acme/claude-sonnet-5"),
        ("openai", "gpt-5-nano-turbo"),
        ("openai", "gpt-5-2025-13-45"),
        ("openai", "gpt-5-v2"),
        ("openai", "ft:gpt-4.1-2025-04-14:acme::9xQ"),
        ("gemini", "gemini-2.5-pro-ultra"),
        ("gemini", "gemini-1.5-flash-8b"),
        ("mistral", "mistral-large-2799"),
        ("azure.ai.openai", "team-prod"),
        ("azure.ai.openai", "prod-o4-mini"),
        ("aws.bedrock", "us.anthropic.claude-opus-4-5-turbo"),
        ("aws.bedrock", "amazon.titan-embed-text-v3:0"),
        ("aws.bedrock", f"{ARN}:application-inference-profile/a1b2c3"),
        ("groq", "gpt-5"),
        ("openai", "whisper-1"),
        ("openai", None),
        ("openai", "openai/" * 100 + "gpt-5"),
    ],
)
def test_a_near_miss_is_unpriced(provider, model):
    assert entry(provider, model) is None


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("ollama", "gpt-oss-120b"),
        ("ollama", "deepseek-r1:8b"),
        ("vllm", "openai/gpt-oss-120b"),
        ("hosted_vllm", "gpt-5"),
        (None, "ollama_chat/deepseek-r1"),
        ("langchain", "deepseek-r1:70b"),
        ("openai", "deepseek-r1"),
        ("openai", "moonshotai/kimi-k3"),
        ("openai", "google/gemma-4-31b-it"),
        (None, "google/gemma-4-31b-it"),
        ("deepinfra", "zai-org/GLM-5.3"),
    ],
)
def test_weights_served_elsewhere_get_no_hosted_price(provider, model):
    assert entry(provider, model) is None


@pytest.mark.parametrize(
    ("provider", "response", "request_model", "expected"),
    [
        ("aws.bedrock", SONNET, f"global.anthropic.{SONNET}-v1:0", ("aws", GLOBAL)),
        ("aws.bedrock", f"anthropic.{SONNET}-v1:0", f"global.anthropic.{SONNET}-v1:0", ("aws", GLOBAL)),
        ("anthropic", SONNET, f"us.anthropic.{SONNET}-v1:0", ("aws", REGIONAL)),
        ("anthropic", SONNET, f"{ARN}:application-inference-profile/a1b2c3", ("aws", REGIONAL, "region")),
        ("anthropic", SONNET, "claude-sonnet-4-5@20250929", ("google", "claude-sonnet-4-5")),
        ("azure.ai.openai", "gpt-5-2025-08-07", "team-prod", ("azure", "gpt-5")),
        ("openai", "gpt-4o-2024-05-13", "gpt-4o", ("openai", "gpt-4o-2024-05-13")),
        ("openai", "gpt-5", "anthropic/claude-sonnet-5", ("openai", "gpt-5", "provider")),
        ("openai", None, "gpt-5", ("openai", "gpt-5")),
        ("langchain", "unknown", "gpt-5", ("openai", "gpt-5")),
        ("openrouter", "anthropic/claude-sonnet-5", "anthropic/claude-sonnet-5:batch", ("openrouter", "anthropic/claude-sonnet-5:batch")),
        ("openai", "llama-3.3-70b", "gpt-5", None),
        ("litellm", "gpt-oss-120b", "hosted_vllm/gpt-oss-120b", None),
    ],
)  # fmt: skip
def test_the_request_names_the_route_and_the_response_the_model(provider, response, request_model, expected):
    assert entry(provider, response, request_model) == expected


@pytest.mark.parametrize(
    ("provider", "model", "suggestion"),
    [
        ("anthropic", "claude-sonnet-4-5-turbo-mini", "claude-sonnet-4-5"),
        ("anthropic", "claude-sonet-5", "claude-sonnet-5"),
        ("azure.ai.openai", "prod-gpt-5-mini-eu", "gpt-5-mini"),
        ("aws.bedrock", "us.anthropic.claude-opus-4-5-turbo", "regional.anthropic.claude-opus-4-5-v1:0"),
        ("azure.ai.openai", "team-prod", None),
        ("ollama", "gpt-oss-120b", None),
        (None, None, None),
    ],
)
def test_suggestions(provider, model, suggestion):
    assert builtin_table().suggest(provider, model) == suggestion
