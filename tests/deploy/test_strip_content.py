"""The Collector's stripping step removes content and nothing that otel-cpt reads."""

import json

import pytest

from otel_cpt.observations import Shape
from otel_cpt.processor.rules import AMOUNT_KEYS, COUNTS, Rules
from otel_cpt.receiver.decode import decode
from tests.deploy.programs import backend, collector, free_addresses, spans_in, status
from tests.support import DATA, chat, key_values, log, logs, span, traces

SECRET = "confidential"
RULES = Rules()


def stripped(signal, bodies):
    """What tail-sampling.yaml sends to otel-cpt for these requests."""
    grpc, http = free_addresses(2)
    with backend() as (elsewhere, _), backend() as (cpt, got):
        env = {
            "COLLECTOR_GRPC": grpc,
            "COLLECTOR_HTTP": http,
            "CPT_ENDPOINT": cpt,
            "BACKEND_ENDPOINT": elsewhere,
        }
        with collector("collector_config/tail-sampling.yaml", env) as running:
            for body in bodies:
                assert status(f"http://{http}/v1/{signal}", body) == 200
            running.stop()
            assert "failed to execute statement" not in running.log()
    return got[signal]


def keys_read():
    keys = {*AMOUNT_KEYS.values(), *(key for keys in RULES.label_keys().values() for key in keys)}
    for dialect in RULES.dialects:
        if not dialect.metrics:
            keys |= {*dialect.when, *dialect.unless, *(key for keys in dialect.keys.values() for key in keys)}
    return keys


def facts(signal, bodies):
    """Every stored value, except the hash that stands for a log record's id and counts that no rule reads."""
    found, read, rows = decode(signal, bodies, RULES).observations, keys_read(), []
    for row in found.table.drop_columns(["span", "unit"]).to_pylist():
        shape = Shape.read(found.shapes[row.pop("shape")])
        texts = dict(zip(shape.texts, row.pop("texts"), strict=True))
        numbers = {key: n for key, n in zip(shape.numbers, row.pop("numbers"), strict=True) if key in read}
        rows.append(json.dumps(row | shape.fixed | texts | numbers, sort_keys=True))
    return sorted(rows)


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_every_capture_reads_the_same_without_its_content(signal):
    bodies = [file.read_bytes() for file in sorted(DATA.glob(f"captures/*/*.{signal}.pb"))]
    after = stripped(signal, bodies)
    assert facts(signal, after) == facts(signal, bodies) != []
    for content in (b"Paris", b"sunny"):
        assert content in b"".join(bodies)
        assert content not in b"".join(after)


def test_every_attribute_that_the_rules_name_is_kept():
    names = {key.partition("#")[0] for key in keys_read() if not key.startswith("otel.")}
    (after,) = spans_in(stripped("traces", [traces([span(dict.fromkeys(names, "LLM"))])]))
    missing = names - {attribute.key for attribute in after.attributes}
    assert not missing, "add these to collector_config/processors/strip-content.yaml"


def test_every_value_inside_a_string_is_kept():
    bodies = []
    for dialect in RULES.dialects:
        fitting = {key: patterns[0].replace("*", "x") for key, patterns in dialect.when.items()}
        scope = dialect.scopes[0].replace("*", "") if dialect.scopes else "test"
        for field, keys in dialect.keys.items():
            for attribute, path in (key.split("#") for key in keys if "#" in key):
                value = 77 if field in COUNTS else "mode-77"
                for name in reversed(path.split(".")):
                    value = {name: value}
                text = json.dumps({"text": "é" * 3000} | value, ensure_ascii=False)
                bodies.append(traces([span(fitting | {attribute: text})], scope=scope))
    before = facts("traces", bodies)
    assert before
    assert all("77.0" in fact or "mode-77" in fact for fact in before)
    assert facts("traces", stripped("traces", bodies)) == before


def test_a_count_that_was_cut_short_is_not_made_whole():
    output = '{"usage": {"thinking_tokens": 77, "web_search_requests": 1'
    call = span({"openinference.span.kind": "LLM", "llm.provider": "anthropic", "output.value": output})
    bodies = [traces([call], scope="openinference.instrumentation.anthropic")]
    (fact,) = facts("traces", stripped("traces", bodies))
    assert {key: value for key, value in json.loads(fact).items() if "#" in key} == {
        "output.value#usage.thinking_tokens": 77
    }


def test_content_is_removed_wherever_it_is():
    response = {"content": SECRET, "args": {"usage": {"note": SECRET}}, "usage": {"thinking_tokens": 3}}
    holders = ("output.value", "gcp.vertex.agent.llm_response", "ai.response.providerMetadata")
    texts = (SECRET, json.dumps(response), json.dumps(response)[:50], f"{SECRET}\n" * 1000)
    spans = [chat(None, dict.fromkeys(holders, text)) for text in texts]
    tool = {"openinference.span.kind": "TOOL", "output.value": json.dumps({"speed": SECRET})}
    other = span({"some.new.library.prompt": SECRET, **tool})
    other.name = other.status.message = SECRET
    other.events.add(name="exception", attributes=key_values({"exception.message": SECRET}))
    other.links.add(trace_id=other.trace_id, span_id=other.span_id, attributes=key_values({"why": SECRET}))
    other.attributes.add(key=holders[1]).value.array_value.values.add(string_value=SECRET)
    (after,) = stripped("traces", [traces([*spans, other])])
    assert SECRET.encode() not in after


def test_log_records_that_differ_only_in_content_stay_apart():
    records = [log({"cpt.cost.amount": 0.5, "query": f"{SECRET} {n}"}) for n in (1, 2, 2)]
    records[0].body.string_value = SECRET
    after = stripped("logs", [logs(records)])
    assert SECRET.encode() not in b"".join(after)
    assert len(set(decode("logs", after, RULES).observations.table["span"].to_pylist())) == 2
