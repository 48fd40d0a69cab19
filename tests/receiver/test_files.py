import gzip
import json

import pyarrow as pa
import pytest

from benchmarks.traffic import Traffic
from tests.support import attempt, cli, log, logs, metrics, point, traces

BODIES = [traces(attempt("a", "pass")), traces(attempt("b", "fail"))]
LINES = Traffic("traces", BODIES, 0, 0, 0).as_json().bodies
PRETTY = json.dumps({"resourceSpans": [json.loads(line)["resourceSpans"][0] for line in LINES]}, indent=2)


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def zstd(message):
    return pa.compress(message, "zstd", asbytes=True)


FORMS = {
    "one protobuf message": b"".join(BODIES),
    "gzip": gzip.compress(b"".join(BODIES)),
    "the Collector's proto": framed(BODIES),
    "the Collector's zstd proto": framed(map(zstd, BODIES)),
    "the Collector's zstd JSON": framed(map(zstd, LINES)),
    "JSON lines": b"\n".join(LINES),
    "JSON lines from Windows": b"\xef\xbb\xbf" + b"\r\n\r\n".join(LINES) + b"\r\n",
    "zstd JSON lines": zstd(b"\n".join(LINES)),
    "indented JSON": b"\n" + PRETTY.encode(),
}


def report(tmp_path, content):
    (tmp_path / "export").write_bytes(content)
    return cli("report", tmp_path / "export", "--format", "json")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_is_known_by_its_content(tmp_path, form):
    assert report(tmp_path, FORMS[form]).json()["groups"][0]["cpt"] == pytest.approx(0.06)


def test_the_signal_of_a_protobuf_file_needs_no_name(tmp_path):
    messages = [
        logs([log({"cpt.task.id": "a", "cpt.outcome": "pass"}, 20)]),
        metrics([point("gen_ai.client.inference.usage.input_tokens", 5000, 60)], {"service.name": "other"}),
        traces(attempt("a")),
    ]
    found = report(tmp_path, framed(messages)).json()
    assert (found["totals"]["spend"]["total"], found["groups"][0]["cpt"]) == pytest.approx((0.04, 0.03))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINES[0] + b"\n" + LINES[1][:-20], "line 2: not valid JSON"),
        (framed(BODIES)[:-3], "message 2 is cut short"),
        (BODIES[0][:-3], "not an OTLP request"),
    ],
    ids=range(3),
)
def test_a_damaged_file_is_named_with_its_cause(tmp_path, content, cause):
    result = report(tmp_path, content)
    assert result.code != 0
    assert "export" in result.err
    assert cause in result.err
