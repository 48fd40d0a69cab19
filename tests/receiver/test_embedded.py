"""Usage that a library sends only inside a JSON or repr string."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_cpt.processor.frame import Frame
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.decode import decode
from tests.support import span, traces

ALLOWED = AllowList(Rules())
TRICKY = st.lists(
    st.sampled_from(['"usage": {', '"web_search_requests": 9', '"service_tier":', '"x"', ":", "\\", "é"])
).map("".join)
USAGE = st.fixed_dictionaries(
    {},
    optional={
        "server_tool_use": st.none() | st.fixed_dictionaries({"web_search_requests": st.integers(1, 999)}),
        "service_tier": st.sampled_from([None, "batch", "priority"]),
    },
)


def read(outputs):
    """The searches and the tier in each of these responses."""
    call = {"openinference.span.kind": "LLM", "llm.provider": "anthropic", "llm.token_count.prompt": 5}
    spans = [span(call | {"output.value": output}) for output in outputs]
    body = traces(spans, scope="openinference.instrumentation.anthropic")
    frame = Frame(decode("traces", [body], ALLOWED).observations, ALLOWED.reader)
    searches = [int(count) if count > 0 else None for count in frame.number("web_searches")]
    return list(zip(searches, frame.strings(frame.text("service_tier")).to_pylist(), strict=True))


@given(st.lists(st.tuples(TRICKY, USAGE, st.sampled_from([(",", ":"), (", ", ": ")])), min_size=1))
def test_the_values_are_those_that_a_json_parser_finds(responses):
    outputs = [json.dumps({"text": text, "usage": usage}, separators=s) for text, usage, s in responses]
    assert read(outputs) == [
        ((usage.get("server_tool_use") or {}).get("web_search_requests"), usage.get("service_tier"))
        for _, usage, _ in responses
    ]


def test_json_and_repr_in_one_request():
    response = {"text": "x" * 9000, "usage": {"web_search_requests": 3, "service_tier": "batch"}}
    assert read([repr(response), json.dumps(response), repr(response)]) == [(3, "batch")] * 3


@pytest.mark.parametrize(
    "outputs",
    [
        ['{"usage": {"web_search_requests": 12', "3}}"],
        ['{"usage": {"web_search_requests":', " 3}}"],
        ['{"usage": {"web_search', '_requests": 3}}'],
        ['{"usage": {', '"web_search_requests": 3}}'],
        ['{"web_search_requests": 3, "usage": {}}', ":"],
    ],
)
def test_a_cut_response_gives_no_count_and_borrows_none_from_the_next(outputs):
    assert read(outputs) == [(None, None)] * 2


def test_a_null_does_not_hide_a_later_value():
    output = '{"usage": {"web_search_requests": null, "server_tool_use": {"web_search_requests": 2}}}'
    assert read([output]) == [(2, None)]
