import json

import pyarrow as pa
import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.traffic import REQUESTS, Traffic
from otel_cpt.arrays import hash_texts
from otel_cpt.errors import InputError
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.decode import decode
from otel_cpt.receiver.wire import parse_attributes, parse_protobuf
from otel_cpt.store import temporary_ledger
from tests.support import DATA, attempt, chat, rows, span, traces

ALLOWED = AllowList(Rules())
SCALARS = st.one_of(
    st.text(max_size=8), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False)
)
FIELDS = {
    "string_value": "stringValue",
    "bool_value": "boolValue",
    "int_value": "intValue",
    "double_value": "doubleValue",
}


def parsed_pairs(encoded):
    return pa.table(parse_attributes(pa.array(encoded, pa.binary())), names=["key", "value"]).to_pylist()


@settings(max_examples=60)
@given(st.lists(st.dictionaries(st.text(max_size=5), SCALARS, max_size=5), max_size=4))
def test_the_arrow_parser_agrees_with_protobuf(attributes):
    body = traces([span(pairs) for pairs in attributes])
    expected = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    parsed = parse_protobuf("traces", [body]).to_pylist()[0][0]["scopeSpans"][0]["spans"]
    for ours, theirs in zip(parsed, expected, strict=True):
        assert (ours["spanId"], ours["endTimeUnixNano"]) == (theirs.span_id, theirs.end_time_unix_nano)
        for pair, sent in zip(parsed_pairs(ours["attributes"]), theirs.attributes, strict=True):
            kind = sent.value.WhichOneof("value")
            value = getattr(sent.value, kind)
            present = {name: found for name, found in pair["value"].items() if found is not None}
            assert pair["key"].decode() == sent.key
            assert present == {FIELDS[kind]: value.encode() if kind == "string_value" else value}


@given(st.lists(st.text(max_size=20), min_size=1, max_size=12))
def test_text_hashes_depend_on_the_text_alone(texts):
    together = hash_texts(pa.array(["before", *texts])[1:]).tolist()
    assert together == [hash_texts(pa.array([text]).dictionary_encode())[0] for text in texts]
    assert len(set(together)) == len(set(texts))


@pytest.mark.parametrize(
    "capture", ["claude-code", "google-adk", "litellm-openai", "openinference-anthropic"]
)
def test_json_and_protobuf_give_the_same_ledger(capture):
    ledgers = []
    for as_json in (False, True):
        with temporary_ledger() as ledger:
            for file in sorted((DATA / "captures" / capture).glob("*.pb")):
                traffic = Traffic(file.name.split(".")[1], [file.read_bytes()], 0, 0, 0)
                bodies = (traffic.as_json() if as_json else traffic).bodies
                ledger.append([decode(traffic.signal, bodies, ALLOWED, json=as_json).observations])
            ledgers.append(rows(ledger, "SELECT * EXCLUDE (attempt_id) FROM costs ORDER BY ALL"))
    assert ledgers[0] == ledgers[1] != []


def test_json_as_generic_printers_and_other_languages_write_it():
    body = traces([chat(failed=True)])
    printed = json_format.MessageToDict(REQUESTS["traces"].FromString(body))
    upper = json.loads(json.dumps(printed))
    sent = upper["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    original = REQUESTS["traces"].FromString(body).resource_spans[0].scope_spans[0].spans[0]
    sent |= {
        "traceId": original.trace_id.hex().upper(),
        "spanId": original.span_id.hex().upper(),
        "future": {},
    }
    sent |= {"endTimeUnixNano": original.end_time_unix_nano, "parentSpanId": None, "status": {"code": 2}}
    expected = decode("traces", [body], ALLOWED).observations.table
    for document in (printed, upper):
        assert (
            decode("traces", [json.dumps(document).encode()], ALLOWED, json=True).observations.table
            == expected
        )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b"[]", "Expected `object`"),
        (b'{"resourceSpans": {}}', r"got `object` - at `\$.resourceSpans`"),
        (b'{"resource_spans": []}', "lowerCamelCase"),
        (
            b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"endTimeUnixNano": "a secret"}]}]}]}',
            "endTimeUnixNano",
        ),
        (b'{"deep": ' + b"[" * 100_000, "not valid JSON"),
    ],
    ids=range(6),
)
def test_damaged_json_names_its_cause_and_quotes_nothing(body, cause):
    with pytest.raises(InputError, match=cause) as raised:
        decode("traces", [body], ALLOWED, json=True)
    assert "secret" not in str(raised.value)


def test_bad_records_are_rejected_one_by_one_in_their_own_requests_receipt():
    short, unnamed, timeless, long = chat(), chat(), chat(), span({"cpt.task.id": "x" * 1025})
    short.trace_id, unnamed.span_id = b"123", bytes(8)
    timeless.start_time_unix_nano = timeless.end_time_unix_nano = 0
    decoded = decode(
        "traces", [traces(attempt("a")), traces([short, chat(), unnamed, timeless, long])], ALLOWED
    )
    assert [(receipt.accepted, receipt.rejected) for receipt in decoded.receipts] == [(2, 0), (1, 4)]
    assert len(decoded.observations) == 3
    assert all(
        cause in decoded.receipts[1].message for cause in ("trace id", "span id", "time", "1024 bytes")
    )


@pytest.mark.parametrize("damage", [rb"\ud83d", rb"\uDE00 \ud83d\ude00 \\ud83d", b"\xff"])
def test_half_a_character_in_a_json_prompt_spoils_nothing(damage):
    body = traces(attempt("t", "pass", {"gen_ai.input.messages": "QQ"}))
    damaged = Traffic("traces", [body], 0, 0, 0).as_json().bodies[0].replace(b"QQ", damage)
    found = decode("traces", [damaged], ALLOWED, json=True).observations
    assert found.table == decode("traces", [body], ALLOWED).observations.table


def test_text_that_is_not_utf8_spoils_nothing():
    body = traces(attempt("t-QQ", "pass", {"gen_ai.input.messages": "QQ"})).replace(b"QQ", b"\xff\xfe")
    with temporary_ledger() as ledger:
        ledger.append([decode("traces", [body], ALLOWED).observations])
        assert rows(ledger, "SELECT task_id, cost_usd FROM attempts") == [("t-\ufffd\ufffd", 0.03)]
