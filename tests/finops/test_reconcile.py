"""The ledger has, on each of two days, 1M fresh input tokens ($2) and 100K output ($1) of Sonnet 5."""

import csv
import io
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from otel_cpt.finops.gap import CAUSES, Billed, Known, split
from tests.finops.bills import anthropic_cost as cost
from tests.finops.bills import anthropic_fee, iso, openai_cost, openai_page, write
from tests.finops.bills import anthropic_page as page
from tests.finops.bills import anthropic_usage as usage
from tests.finops.builders import CACHE_READ, CACHE_WRITE, DAY, store, token_metrics
from tests.support import chat, cli, traces

INPUT, OUTPUT = "uncached_input_tokens", "output_tokens"
USED = [usage(1_000_000, 100_000)]
BILLED = [cost("200", INPUT), cost("100", OUTPUT)]


def day_of_calls(day):
    return [chat(tokens=(100_000, 10_000), at=day * DAY + minute * 60) for minute in range(10)]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return store(tmp_path_factory.mktemp("ledger"), day_of_calls(0) + day_of_calls(1))


def reconcile(data, folder, *files, more=()):
    paths = [write(folder / f"bill{number}.json", file) for number, file in enumerate(files)]
    document = cli("reconcile", *paths, *data, *more, "--format", "json").json()
    totals = document["totals"]
    assert totals["invoice"] == approx(totals["ledger"] + sum(totals[name] for name in (*CAUSES, "unmapped")))
    return document


def causes(document):
    return {name: cost for name in (*CAUSES, "unmapped") if (cost := document["totals"][name])}


def test_planted_gaps_are_explained_to_the_cent(ledger, tmp_path):
    used = {
        0: [usage(1_250_000, 100_000), usage(0, 49_360, model="claude-opus-5")],
        1: [usage(1_000_000, 93_000)],
    }
    billed = {
        0: [cost("250", INPUT), cost("100", OUTPUT), cost("123.4", OUTPUT, model="claude-opus-5")],
        1: [
            cost("170", INPUT),
            cost("93", OUTPUT),
            anthropic_fee("45", "Code Execution Usage", "code_execution"),
        ],
    }
    document = reconcile(ledger, tmp_path, page(used), page(billed))
    assert (document["totals"]["invoice"], document["totals"]["ledger"]) == (7.814, 6)
    assert causes(document) == {
        "unseen": 1.734,
        "rate_difference": -0.3,
        "unexplained": -0.07,
        "unmapped": 0.45,
    }
    assert [(r["day"], r["model"], r["token_class"], r["gap"]) for r in document["rows"] if r["gap"]] == [
        ("2026-12-10", "claude-opus-5", "output", 1.234),
        ("2026-12-10", "claude-sonnet-5", "fresh_input", 0.5),
        ("2026-12-11", "claude-sonnet-5", "fresh_input", -0.3),
        ("2026-12-11", "claude-sonnet-5", "output", -0.07),
    ]
    assert [(line["description"], line["cost"]) for line in document["unmapped"]] == [
        ("Code Execution Usage", 0.45)
    ]
    text = cli("reconcile", *tmp_path.glob("bill*"), *ledger).out
    assert "traffic we did not see" in text
    assert "Code Execution Usage" in text
    rows = csv.DictReader(
        io.StringIO(cli("reconcile", *tmp_path.glob("bill*"), *ledger, "--format", "csv").out)
    )
    assert sum(float(row["invoice"]) for row in rows) == approx(7.814)


def test_unseen_batch_traffic_is_no_discount_on_the_rest(ledger, tmp_path):
    used = page({0: [*USED, usage(3_000_000, tier="batch")]})
    billed = page({0: [*BILLED, cost("300", INPUT, tier="batch")]})
    assert causes(reconcile(ledger, tmp_path, used, billed)) == {"unseen": 3}


def test_a_cache_lifetime_that_was_not_sent_is_a_rate_difference(tmp_path):
    data = store(tmp_path, [chat(attributes={CACHE_WRITE: 100_000}, tokens=(100_000, 0))])
    billed = page({0: [cost("40", "cache_creation.ephemeral_1h_input_tokens")]})
    used = page({0: [usage(written_1h=100_000)]})
    assert causes(reconcile(data, tmp_path, used, billed)) == {"rate_difference": 0.15}


def test_cached_tokens_that_telemetry_called_fresh_are_a_rate_difference(ledger, tmp_path):
    used = page({0: [usage(100_000, 100_000, read=900_000)]})
    billed = page({0: [cost("20", INPUT), cost("18", "cache_read_input_tokens"), cost("100", OUTPUT)]})
    assert causes(reconcile(ledger, tmp_path, used, billed)) == {"rate_difference": -1.62}


def test_searches_belong_to_no_model(ledger, tmp_path):
    used = page({0: [usage(1_000_000, 100_000, searches=30)]})
    billed = page({0: [*BILLED, anthropic_fee("30", "Web Search Usage", "web_search")]})
    for files in (used, billed), (used,):
        assert causes(reconcile(ledger, tmp_path, *files)) == {"unseen": 0.3}


def test_cost_alone_cannot_tell_traffic_from_rate(ledger, tmp_path):
    billed = [cost("260", INPUT), cost("100", OUTPUT), cost("5", OUTPUT, model="claude-opus-5")]
    document = reconcile(ledger, tmp_path, page({0: billed}))
    assert causes(document) == {"unseen": 0.05, "unexplained": 0.6}
    assert "add the usage report" in document["notes"][0]


def test_usage_alone_is_valued_at_the_price_table_and_says_so(ledger, tmp_path):
    document = reconcile(ledger, tmp_path, page({0: [usage(1_500_000, 100_000), usage(10**6, tier="batch")]}))
    assert (causes(document), document["totals"]["estimated"]) == ({"unseen": 2}, 5)


def test_priority_tier_is_missing_from_the_cost_report_and_not_free(ledger, tmp_path):
    used = page({0: [*USED, usage(0, 10_000, tier="priority")]})
    document = reconcile(ledger, tmp_path, used, page({0: BILLED}))
    assert set(causes(document)) == {"unseen"}
    assert document["totals"]["estimated"] == document["totals"]["unseen"] >= 0.1


def test_a_cost_report_with_only_daily_totals_is_not_added_to_the_usage(ledger, tmp_path):
    total = page({0: [{"currency": "USD", "amount": "425", "description": None, "model": None}]})
    assert causes(reconcile(ledger, tmp_path, total)) == {"unexplained": 1.25}
    document = reconcile(ledger, tmp_path, total, page({0: [usage(1_500_000, 100_000)]}))
    assert causes(document) == {"unseen": 1, "unexplained": 0.25}
    assert (document["totals"]["invoice"], document["totals"]["estimated"]) == (4.25, 0)


def test_only_the_days_of_the_bill_are_compared_including_empty_ones(ledger, tmp_path):
    assert reconcile(ledger, tmp_path, page({0: BILLED}))["totals"]["gap"] == 0
    assert causes(reconcile(ledger, tmp_path, page({0: BILLED, 1: []}))) == {"unexplained": -3}
    second = reconcile(ledger, tmp_path, page({0: [], 1: BILLED}), more=["--since", "2026-12-11"])
    assert (second["totals"]["ledger"], causes(second)) == (3, {})


def test_hourly_usage_is_set_beside_the_same_hours(tmp_path):
    data = store(tmp_path, [chat(), chat(at=3_600)])
    hour = {"data": [{"starting_at": iso(0, 11), "ending_at": iso(0, 12), "results": [usage(10_000, 1_000)]}]}
    document = reconcile(data, tmp_path, hour)
    assert (document["totals"]["ledger"], causes(document)) == (0.03, {})
    with_cost = reconcile(data, tmp_path, hour, page({0: [cost("4", INPUT), cost("2", OUTPUT)]}))
    assert (causes(with_cost), "only part of 2026-12-10" in with_cost["notes"][0]) == ({}, True)


def test_pages_may_come_in_any_wrapping_and_are_counted_once(ledger, tmp_path):
    first, second = page({0: BILLED}, has_more=True), page({1: BILLED})
    (pretty := tmp_path / "pretty.json").write_text(
        "\ufeff" + json.dumps(first, indent=2) + json.dumps(second)
    )
    documents = [
        reconcile(ledger, tmp_path, second, first),
        reconcile(ledger, tmp_path, [first, second]),
        reconcile(ledger, tmp_path, first["data"] + second["data"]),
        reconcile(ledger, tmp_path, first, second, first),
        reconcile((pretty, *ledger), tmp_path),
    ]
    assert [(document["totals"]["invoice"], causes(document)) for document in documents] == [(6, {})] * 5
    assert documents[0]["notes"] == []
    assert "page from 2026-12-11 00:00 on is missing" in reconcile(ledger, tmp_path, first)["notes"][0]


def test_two_workspaces_add_up(ledger, tmp_path):
    halves = (page({0: [usage(500_000, 50_000, workspace=name)]}) for name in "ab")
    assert causes(reconcile(ledger, tmp_path, *halves)) == {}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([page({0: USED}), page({0: [usage(7)]})], "both cover 2026-12-10, and differ"),
        ([page({0: USED}), page({0: [usage(1_000_000, 100_000, workspace="w")]})], "both cover 2026-12-10"),
        ([page({0: [cost("12,5", INPUT)]})], "2026-12-10: amount '12,5' is not a number"),
        ([page({0: [cost("NaN", INPUT)]})], "is not a number"),
        ([page({0: [cost("1", INPUT) | {"currency": "EUR"}]})], "--exchange-rate EUR=1.08"),
        ([{"data": [{"starting_at": "soon", "results": []}]}], "not a usage or cost report"),
        ([page({0: [usage(5, model=None)]})], "not grouped by model"),
        ([{"data": [], "has_more": False}], "have no lines"),
        ([{"type": "error", "error": {"message": "invalid x-api-key"}}], "not an Anthropic or OpenAI usage"),
    ],
)
def test_a_bad_bill_is_refused_with_its_cause(ledger, tmp_path, files, message):
    result = cli("reconcile", *(write(tmp_path / f"{n}.json", file) for n, file in enumerate(files)), *ledger)
    assert (result.code, message in result.err) == (1, True), result.err


def test_subscription_use_and_other_providers_are_left_out(tmp_path):
    others = [chat(attributes={"cpt.billing": "subscription"})]
    others += [chat(attributes={"gen_ai.provider.name": "openai"}, model="gpt-5.6-terra")]
    document = reconcile(store(tmp_path, day_of_calls(0) + others), tmp_path, page({0: BILLED}))
    assert causes(document) == {}
    assert document["left_out"] == {"subscription": 0.03, "other_providers": 0.032, "other_times": 0}


def test_sampled_traces_leave_a_metered_excess_and_not_unseen_traffic(tmp_path):
    data = store(tmp_path, [chat(tokens=(100_000, 10_000))], [token_metrics((900_000, 100_000))])
    document = reconcile(data, tmp_path, page({0: USED}), page({0: BILLED}))
    assert causes(document) == {"metered_excess": 2.5, "unseen": 0.2}


def test_an_unpriced_model_is_neither_unseen_nor_a_rate_difference(tmp_path):
    data = store(tmp_path, [chat(model="claude-zeta-9")])
    billed = [cost("7", INPUT, model="claude-zeta-9"), cost("3", OUTPUT, model="claude-zeta-9")]
    billed += [cost("1", INPUT, model="claude-omega-1")]
    used = [usage(10_000, 1_000, model="claude-zeta-9")]
    assert causes(reconcile(data, tmp_path, page({0: used}), page({0: billed}))) == {
        "unpriced": 0.1,
        "unmapped": 0.01,
    }


def test_openai_bills_in_dollars_and_counts_cached_tokens_within_input(tmp_path):
    labels = {
        "gen_ai.provider.name": "openai",
        CACHE_READ: 60_000,
        "gen_ai.usage.reasoning.output_tokens": 4_000,
    }
    data = store(tmp_path, [chat(attributes=labels, tokens=(100_000, 10_000), model="gpt-5-2025-08-07")])
    used = {"object": "organization.usage.completions.result", "model": "gpt-5-2025-08-07"}
    used |= {"input_tokens": 180_000, "input_cached_tokens": 60_000, "output_tokens": 10_000}
    billed = [
        openai_cost(0.15, "gpt-5-2025-08-07, input"),
        openai_cost(0.0075, "gpt-5-2025-08-07, cached input"),
        openai_cost(0.08, "gpt-5-2025-08-07, output"),
        openai_cost(0.02, "text-embedding-3-small", quantity=1e6, quantity_unit="tokens"),
        openai_cost(0.3, "batch api | gpt-4.1-2025-04-14, input"),
        openai_cost(0.4, "whisper"),
    ]
    document = reconcile(data, tmp_path, openai_page({0: [used]}), openai_page({0: billed}))
    assert causes(document) == {"unseen": 0.42, "rate_difference": -0.02, "unmapped": 0.4}


def test_telemetry_files_stand_in_for_a_store(tmp_path):
    (telemetry := tmp_path / "traces.pb").write_bytes(traces(day_of_calls(0)))
    assert reconcile([telemetry], tmp_path, page({0: BILLED}))["totals"]["ledger"] == 3


amounts = st.dictionaries(
    st.sampled_from([frozenset(), frozenset({"batch"}), frozenset({"1h"})]),
    st.tuples(st.integers(0, 10**9).map(Decimal), st.decimals(-10, 10**4, places=4)),
)


@given(amounts, amounts, st.booleans(), st.decimals(0, 1, places=2))
def test_the_causes_always_sum_to_the_gap(billed, seen, counted, unpriced):
    tokens, ledger_cost = (
        {v: t for v, (t, _) in seen.items()},
        abs(sum((c for _, c in seen.values()), Decimal(0))),
    )
    bill = Billed(
        {v: c for v, (_, c) in billed.items()}, {v: t for v, (t, _) in billed.items()} if counted else None
    )
    known = Known(tokens, ledger_cost, sum(tokens.values()) * unpriced, excess_cost=ledger_cost / 4)
    assert abs(sum(split(bill, known).values()) - (sum(bill.cost.values()) - ledger_cost)) < 1e-15
