import pytest

from tests.support import chat, log, logs, rows, send, span, traces

CLASSES = "SELECT fresh_input, cache_read, cache_write, reasoning, visible_output FROM calls"
TOTAL = "SELECT count(*), sum(cost_usd) FROM calls"
READ, REASONING = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.reasoning.output_tokens"
SUM = "gen_ai.usage.total_tokens"


@pytest.mark.parametrize(
    ("more", "scope", "expected"),
    [
        ({READ: 400}, "any", (600, 400, 0, 0, 100)),
        ({READ: 400}, "opentelemetry.instrumentation.genai.bedrock", (1000, 400, 0, 0, 100)),
        ({READ: 400, SUM: 1500}, "any", (1000, 400, 0, 0, 100)),
        ({READ: 4000, SUM: 1100}, "any", (1000, 4000, 0, 0, 100)),
        ({REASONING: 30}, "any", (1000, 0, 0, 30, 70)),
        ({REASONING: 30, SUM: 1130}, "any", (1000, 0, 0, 30, 100)),
        ({REASONING: 300}, "any", (1000, 0, 0, 300, 100)),
        ({READ: 400, REASONING: 30, SUM: 1530}, "any", (1000, 400, 0, 30, 100)),
        ({READ: 400, REASONING: 400, SUM: 1500}, "any", (600, 400, 0, 400, 100)),
        ({SUM: 1150}, "any", (1000, 0, 0, 50, 100)),
        ({SUM: 1150}, "strands.telemetry.tracer", (1050, 0, 0, 0, 100)),
    ],
)
def test_overlapping_counts_become_exclusive_classes(ledger, more, scope, expected):
    send(ledger, traces=traces([chat(None, more, tokens=(1000, 100))], scope=scope))
    assert rows(ledger, CLASSES) == [expected]


@pytest.mark.parametrize("count", [-5, "many", float("nan"), float("inf"), 2**62])
def test_an_impossible_count_makes_the_usage_unknown(ledger, count):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"})
    send(ledger, traces=traces([root, chat(root), chat(root, tokens=(count, 10))]))
    assert rows(ledger, "SELECT costed, agent_cost_usd, calls_without_usage FROM attempts") == [
        (False, 0.03, 1)
    ]


def test_parallel_identical_requests_seen_by_two_libraries_pair_one_to_one(ledger):
    root = span()
    send(ledger, traces=traces([chat(root, at=n / 10, seconds=5) for n in range(3)], scope="outer"))
    send(ledger, traces=traces([chat(root, at=1 + n / 10) for n in range(4)], scope="inner"))
    assert rows(ledger, TOTAL) == [(4, 0.12)]


def test_one_librarys_nested_requests_stay_apart_without_a_shared_id(ledger):
    outer = chat(seconds=5)
    send(ledger, traces=traces([outer, chat(outer, at=1)]))
    assert rows(ledger, TOTAL) == [(2, 0.06)]


def test_a_record_that_lost_its_usage_merges_with_the_one_that_has_it(ledger):
    root = span({"cpt.task.id": "t"})
    send(ledger, traces=traces([root, chat(root, tokens=None, at=1)], scope="loses streams"))
    send(ledger, traces=traces([chat(root, seconds=5)], scope="sdk"))
    assert rows(ledger, "SELECT model_calls, cost_usd FROM attempts") == [(1, 0.03)]


def test_a_call_inside_a_tool_does_not_hide_that_its_caller_lost_its_usage(ledger):
    root = span({"cpt.task.id": "t"})
    outer = chat(root, tokens=None, seconds=5)
    tool = span({"gen_ai.operation.name": "execute_tool"}, outer, at=1, seconds=3)
    send(ledger, traces=traces([root, outer, tool], scope="framework"))
    send(ledger, traces=traces([chat(tool, at=2)], scope="sdk"))
    assert rows(ledger, "SELECT model_calls, costed FROM attempts") == [(2, False)]


def test_log_events_are_calls_only_until_their_service_sends_call_spans_in_that_hour(ledger):
    usage = {"gen_ai.request.model": "claude-sonnet-5", "gen_ai.usage.input_tokens": 5000}
    send(ledger, logs=logs([log(usage, at=10), log(usage, at=7200)]))
    send(ledger, traces=traces([chat()], {"service.name": "another"}))
    assert rows(ledger, TOTAL) == [(3, 0.05)]
    send(ledger, traces=traces([chat()]))
    assert rows(ledger, TOTAL) == [(3, 0.07)]


def test_a_reported_cost_is_used_only_where_the_table_has_no_price(ledger):
    reported = {"gen_ai.usage.cost.amount": 0.5, "gen_ai.usage.cost.source": "provider"}
    spans = [chat(None, reported), chat(None, reported, model="ours", at=1)]
    send(ledger, traces=traces([*spans, chat(None, {"gen_ai.usage.cost": 0}, model="ours", at=2)]))
    assert rows(ledger, "SELECT cost_usd, cost_source, reported_by FROM calls ORDER BY started_at") == [
        (0.03, "table", "provider"),
        (0.5, "reported", "provider"),
        (None, None, None),
    ]


def test_a_regional_endpoint_is_kept_and_other_addresses_are_not(ledger):
    hosts = ("eu.api.openai.com", "intranet.example")
    send(
        ledger, traces=traces([chat(None, {"server.address": host}, at=at) for at, host in enumerate(hosts)])
    )
    assert rows(ledger, "SELECT region FROM calls ORDER BY started_at") == [("eu.api.openai.com",), (None,)]


def test_calls_know_their_agent_their_tool_and_the_tool_before_them(ledger):
    lead = span({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "lead"}, seconds=9)
    tool = span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ask"}, lead, at=1, seconds=4)
    sub = span({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "sub"}, tool, at=2)
    send(
        ledger,
        traces=traces([lead, tool, sub, chat(lead), chat(sub, at=2), chat(lead, at=5), chat(lead, at=7)]),
    )
    assert rows(ledger, "SELECT agent, agent_depth, tool, after_tool FROM calls ORDER BY started_at") == [
        ("lead", 0, None, None),
        ("sub", 1, "ask", None),
        ("lead", 0, None, "ask"),
        ("lead", 0, None, None),
    ]


def summing_agent(parent=None, **timing):
    """With the usage of two default calls."""
    usage = {"gen_ai.usage.input_tokens": 20_000, "gen_ai.usage.output_tokens": 2_000}
    return chat(parent, usage | {"gen_ai.operation.name": "invoke_agent"}, **timing)


@pytest.mark.parametrize("caller", [None, span()])
def test_an_agents_sum_is_not_added_to_its_calls_when_the_spans_between_them_are_lost(ledger, caller):
    agent = summing_agent(caller, seconds=10)
    calls = [chat(span(parent=agent, at=at), at=at) for at in (2, 5)]
    sibling = [chat(caller, at=1)] if caller else []
    send(ledger, traces=traces([agent, *calls, *sibling]))
    assert rows(ledger, TOTAL) == [(2 + len(sibling), 0.06 + 0.03 * len(sibling))]


@pytest.mark.parametrize(
    ("case", "at", "service"),
    [("sibling", 2, "a"), ("branch", 20, "a"), ("branch", 9.5, "a"), ("branch", 2, "b")],
)
def test_an_agents_sum_counts_beside_a_call_that_cannot_be_its_own(ledger, case, at, service):
    caller = span()
    call = chat(caller if case == "sibling" else span(parent=caller), at=at)
    send(ledger, traces=traces([summing_agent(caller, seconds=10)], {"service.name": "a"}))
    send(ledger, traces=traces([call], {"service.name": service}))
    assert rows(ledger, TOTAL) == [(2, 0.09)]
