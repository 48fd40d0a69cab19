# ruff: noqa: E501 (one case to a line)
import json
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from genai_prices.data import providers

from otel_cpt.errors import InputError
from otel_cpt.pricing import PriceTable, build, builtin_table, sources
from tests.pricing.calls import DECEMBER, priced
from tests.support import ROOT

TERMS = """
name = "acme"

[[model]]
name = "gpt-5.6-sol"
since = 2026-12-05
until = 2027-06-01
input = 4
output = 27

[[model]]
provider = "aws.bedrock"
name = "us.anthropic.claude-sonnet-5"
output = 5.5

[[model]]
provider = "openai"
name = "ft:gpt-4o-2024-08-06:acme::abc"
input = 1
output = 1

[[model]]
provider = "anthropic"
name = "claude-next"
input = { 0 = 2, 200000 = 4 }
output = 10

[[model]]
provider = "vllm"
name = "gpt-oss-120b"
hour = 2

[[model]]
name = "house-model"
input = 0.1
output = 0.2

[[discount]]
provider = "openai"
percent = 10

[[discount]]
model = "gpt-5-mini"
percent = 50

[[discount]]
provider = "anthropic"
percent = 20

[[alias]]
provider = "azure.ai.openai"
name = "Team-Prod"
model = "gpt-5"

[[alias]]
name = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1"
model = "global.anthropic.claude-sonnet-5"

[[alias]]
name = "smart"
model = "gpt-5.6-sol"

[[alias]]
name = "house"
model = "house-model"

[[alias]]
provider = "openai"
name = "kimi-k3"
model = "kimi-k3"
"""
HOUR = {"ended_at": DECEMBER + timedelta(hours=1)}


def read(tmp_path, text, base=None, name="prices.toml"):
    (tmp_path / name).write_text(text)
    return sources.read(tmp_path / name, base or builtin_table())


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return PriceTable.loads(read(tmp_path_factory.mktemp("terms"), TERMS).dumps())


CASES = {
    "negotiated, with no discount on top": ("openai", "gpt-5.6-sol", {}, "0.067"),
    "under another of its names": ("langchain", "gpt-5.6-sol-2026-07-09", {}, "0.067"),
    "cache rates keep their proportion": ("openai", "gpt-5.6-sol", {"cache_read": 100_000}, "0.107"),
    "so do tiers": ("openai", "gpt-5.6-sol", {"service_tier": "flex"}, "0.0335"),
    "and long context": ("openai", "gpt-5.6-sol", {"fresh_input": 300_000}, "2.4405"),
    "but not fees": ("openai", "gpt-5.6-sol", {"web_searches": 1}, "0.077"),
    "before the deal": ("openai", "gpt-5.6-sol", {"started_at": datetime(2026, 12, 4)}, "0.072"),
    "after the deal": ("openai", "gpt-5.6-sol", {"started_at": datetime(2027, 6, 1)}, "0.072"),
    "at another provider": ("azure", "gpt-5.6-sol", {}, "0.08"),
    "one rate, for every regional profile": ("aws", "eu.anthropic.claude-sonnet-5", {}, "0.0275"),
    "not the global profile": ("aws", "global.anthropic.claude-sonnet-5", {}, "0.03"),
    "one fine-tune": ("openai", "ft:gpt-4o-2024-08-06:acme::abc", {}, "0.011"),
    "not another fine-tune": ("openai", "ft:gpt-4o-2024-08-06:acme::xyz", {}, "0.04725"),
    "a new model": ("anthropic", "claude-next-20270101", {}, "0.03"),
    "under a framework": ("strands-agents", "claude-next", {"fresh_input": 200_001}, "0.810004"),
    "by the hour": ("vllm", "gpt-oss-120b", HOUR, "2"),
    "by the hour, with no usage": (None, "vllm/gpt-oss-120b", {**HOUR, "has_usage": False}, "2"),
    "by the hour, with no end": ("vllm", "gpt-oss-120b", {}, None),
    "at any provider": ("ollama", "house-model", {}, "0.0012"),
    "named only in the request": ("openai", "/weights/v7", {"request_model": "house-model"}, "0.0012"),
    "a provider's discount": ("openai", "gpt-5", {}, "0.02025"),
    "a model's discount, alone": ("openai", "gpt-5-mini", {}, "0.00225"),
    "a deployment": ("azure", "team-prod", {}, "0.0225"),
    "a deployment, by prefix": (None, "azure/team-prod", {}, "0.0225"),
    "the same name elsewhere": ("openai", "team-prod", {}, None),
    "the response outranks an alias": ("azure", "gpt-5-mini", {"request_model": "team-prod"}, "0.0045"),
    "an alias for an unknown response": ("azure", "x1", {"request_model": "team-prod"}, "0.0225"),
    "an application profile": ("anthropic", "claude-sonnet-5", {"request_model": "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1"}, "0.03"),
    "an alias of a negotiated model": (None, "smart", {}, "0.067"),
    "an alias of an own model": ("ollama", "house", {}, "0.0012"),
    "open weights at their maker": ("openai", "kimi-k3", {}, "0.045"),
}  # fmt: skip


@pytest.mark.parametrize(("provider", "model", "columns", "cost"), CASES.values(), ids=CASES)
def test_terms(table, provider, model, columns, cost):
    row = priced(provider, model, table, **columns)
    assert (row["cost_usd"], row["assumptions"]) == (cost and Decimal(cost), None)


def test_a_deal_is_a_rate_change(table):
    assert table.version == f"{builtin_table().version}+acme"
    assert table.rate_changes("openai", "gpt-5.6-sol")[-2:] == [date(2026, 12, 5), date(2027, 6, 1)]


def test_a_file_replaces_earlier_terms(table, tmp_path):
    assert read(tmp_path, "# The same again\n" + TERMS, table).sha256 == table.sha256
    assert read(tmp_path, "", table).sha256 == builtin_table().sha256


def test_a_cost_is_rounded_once(tmp_path):
    rates = "".join(f"{name} = 0.0000004\n" for name in ("input", "output", "cache_read", "cache_write"))
    table = read(tmp_path, f'[[model]]\nname = "tiny"\n{rates}')
    one_each = dict.fromkeys(("fresh_input", "cache_read", "cache_write", "reasoning", "visible_output"), 1)
    assert priced(None, "tiny", table, **one_each)["cost_usd"] == Decimal("2e-12")
    assert priced(None, "tiny", table, fresh_input=10**15, visible_output=0)["cost_usd"] == 400


def test_the_example_in_the_manual_is_valid(tmp_path):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/prices.md").read_text(), re.DOTALL)[1]
    assert priced("azure", "team-prod", read(tmp_path, example))["priced_model"] == "gpt-5"


GOOD = '[[model]]\nname = "gpt-5"\ninput = 1\n\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[model]]\nname = gpt-5", "line 6: Invalid value"),
        ('[[model]]\nname = "o3', "line 6: Unterminated string"),
        ('[[model]]\nname = "o3"\ninput = -1', "line 7: input must be between 0 and 100,000, not -1"),
        ('[[model]]\nname = "o3"\ninput = 1e400', "line 7: input must be between"),
        ('[[model]]\nname = "o3"\ninput = nan', "line 7: input must be a number"),
        ('[[model]]\nname = "o3"\ninput = true', "line 7: input must be a number"),
        ('[[model]]\nname = "o3"\ninput = "$2"', "line 7: input must be a number, not '$2'"),
        ('[[model]]\nname = "o3"\ninput = { 1000 = 2 }', "line 7: input must give rates by input size from 0"),
        ('[[model]]\nname = "o3"\nouput = 2', "line 7: unknown key 'ouput'; did you mean output?"),
        ('[[model]]\nname = "o3"', "line 6: no rate is given"),
        ("[[model]]\ninput = 1", "line 5: name is missing"),
        ('[[model]]\nname = "mine"\ninput = 1', "line 6: 'mine' has no list price to fall back on"),
        ('[[model]]\nname = "GPT-5"\ninput = 2', "line 6: an earlier [[model]] is for the same"),
        ('[[model]]\nname = "o3"\ninput = 1\nsince = "May"', "line 8: since must be a date"),
        ('[[model]]\nname = "o3"\ninput = 1\nsince = 2027-02-01\nuntil = 2027-01-01', "line 9: until must be after"),
        ('[[model]]\nprovider = "aws"\nname = "claude-sonnet-5"\ninput = 1', "line 7: Bedrock has two prices"),
        ('[[model]]\nprovider = "langchain"\nname = "o3"\ninput = 1', "line 6: 'langchain' is a framework"),
        ('[[model]]\nprovider = "antropic"\nname = "claude-sonnet-5"\ninput = 1\noutput = 2', "line 6: unknown provider 'antropic'; did you mean anthropic?"),
        ("[[discount]]\npercent = 110", "line 6: percent must be between 0 and 100"),
        ('[[discount]]\nprovider = "vllm"\npercent = 5', "line 6: the table has no list prices"),
        ('[[discount]]\nmodel = "gpt-55"\npercent = 5', "line 6: the table has no model 'gpt-55'"),
        ('[[alias]]\nname = "a"\nmodel = "claude-sonet-5"', "line 7: the table has no model 'claude-sonet-5'; did you mean claude-sonnet-5?"),
        ('[[aliases]]\nname = "a"', "line 5: unknown key 'aliases'; did you mean alias?"),
        ('[alias]\nname = "a"', "line 5: start each alias with [[alias]]"),
        ("x = " + "[" * 2_000, "nested too deeply"),
    ],
)  # fmt: skip
def test_a_bad_file_is_refused_with_its_line_and_reason(tmp_path, text, message):
    with pytest.raises(InputError, match=f"prices.toml.*{re.escape(message)}"):
        read(tmp_path, GOOD + text)


def feed(**changes):
    model = {"id": "gpt-5", "match": {"equals": "gpt-5"}, "prices": {"input_mtok": 2, "output_mtok": 8.5}}
    return json.dumps([{"id": "openai", "model_match": None, "models": [model | changes]}], indent=1)


def test_the_published_json_gives_the_same_rates_as_the_package(tmp_path):
    def encode(value):
        return float(value) if isinstance(value, Decimal) else value.isoformat()

    published = json.dumps({"units": {}, "providers": build.as_json(providers)}, default=encode)
    table = read(tmp_path, published, name="data.json")
    assert table.document["providers"] == build.from_package()["providers"]


def test_new_list_prices_keep_the_users_terms(tmp_path):
    discounted = read(tmp_path, "[[discount]]\npercent = 10")
    assert priced("openai", "gpt-5", read(tmp_path, feed(), discounted, "data.json"))["cost_usd"] == Decimal(
        "0.02565"
    )


def test_new_list_prices_may_not_orphan_an_alias(table, tmp_path):
    with pytest.raises(InputError, match=r"your alias .* which the new prices lack"):
        read(tmp_path, feed(), table, "data.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (feed(prices={"input_mtok": -2}), "line 7: openai model gpt-5: input_mtok must be between"),
        (feed(match=None), "line 7: openai model gpt-5: 'match' is missing"),
        (
            feed(prices=[{"constraint": {"start_date": "soon"}, "prices": {}}]),
            "line 7: openai model gpt-5: Invalid",
        ),
        (feed(prices=[]), "line 7: openai model gpt-5: it has no prices"),
        ('[\n{"id": }]', "line 2: Expecting value"),
        ('{"gpt-5": {"input_cost_per_token": 1e-6}}', "is not a genai-prices data.json"),
        ("[]", "lists no models"),
    ],
)
def test_bad_json_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, text, name="data.json")
