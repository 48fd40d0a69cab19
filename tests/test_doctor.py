import tomllib

import pytest

from tests.support import DATA, attempt, chat, cli, log, logs, metrics, point, span, traces


def findings(tmp_path, *bodies):
    for number, body in enumerate(bodies):
        (tmp_path / f"{number}.pb").write_bytes(body)
    assert cli("import", *tmp_path.glob("*.pb"), "--data", tmp_path / "store").code == 0
    return cli("doctor", "--data", tmp_path / "store", "--format", "json").json()["findings"]


def stakes(found):
    return [
        (f["kind"], f["dollars"] and round(f["dollars"], 9)) for f in found if f["kind"] != "stale_prices"
    ]


def test_sound_telemetry_has_no_findings(tmp_path):
    assert stakes(findings(tmp_path, traces(attempt("t", "pass")))) == []


def test_findings_are_ordered_by_the_dollars_at_stake(tmp_path):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"})
    cut = chat(root, tokens=None)
    cut.dropped_attributes_count = 9
    streams = [chat(root, {"gen_ai.request.stream": True}, tokens=None) for _ in range(2)]
    spans = [root, cut, *streams, *attempt("ungraded", calls=4), *(chat() for _ in range(3))]
    assert stakes(findings(tmp_path, traces(spans))) == [
        ("missing_verdicts", 0.12),
        ("unattributed_spend", 0.09),
        ("streamed_usage", 0.06),
        ("attribute_limit", 0.03),
    ]


def test_the_fix_for_a_near_miss_prices_it(tmp_path):
    root = span({"cpt.task.id": "t", "cpt.outcome": "pass"})
    found = findings(tmp_path, traces([root, chat(root, model='claude-sonnet-5-"ours"')]))
    assert stakes(found) == [("unpriced_model", 0.03)]
    (tmp_path / "prices.toml").write_text(found[0]["snippet"])
    assert cli("prices", "pin", tmp_path / "prices.toml", "--data", tmp_path / "store").code == 0
    assert cli("report", "--data", tmp_path / "store", "--format", "json").json()["groups"][0]["cpt"] == 0.03


def test_the_fix_for_spend_with_no_task_attributes_it(tmp_path):
    (found,) = findings(
        tmp_path, traces([chat(None, {"session.id": "s", "user.id": "u", "langgraph.thread_id": "1"})])
    )[:1]
    assert "history too. Other candidates: langgraph.thread_id." in found["fix"]
    (tmp_path / "store" / "otel-cpt.toml").write_text(found["snippet"])
    assert cli("rebuild", "--data", tmp_path / "store", "--format", "json").json()["after"]["attempts"] == 1


def test_an_attribute_that_was_not_kept_serves_from_now_on(tmp_path):
    found = findings(tmp_path, traces([chat(None, {"acme.ticketId": "T-1", "session.id": "s"})]))[0]
    assert tomllib.loads(found["snippet"]) == {"labels": {"task_id": ["acme.ticketId"]}}
    assert "new telemetry only" in found["fix"]


def test_missing_verdicts_name_what_came_instead(tmp_path):
    spans = attempt("t", "resolved")
    evaluation = log(
        {"gen_ai.evaluation.name": "correctness", "gen_ai.evaluation.score.label": "pass"}, 9, spans[1]
    )
    found = findings(tmp_path, traces(spans), logs([evaluation]))[0]
    assert ("resolved" in found["fix"], found["snippet"]) == (True, '[evaluations."correctness"]')


def test_low_span_coverage(tmp_path):
    usage = [
        point(f"gen_ai.client.inference.usage.{side}_tokens", n, 60)
        for side, n in (("input", 40_000), ("output", 4000))
    ]
    assert stakes(findings(tmp_path, traces(attempt("t", "pass")), metrics(usage))) == [
        ("low_span_coverage", 0.09)
    ]


def test_counts_that_no_dialect_reads_are_named(tmp_path):
    found = findings(tmp_path, traces([span({"acme.tokens.in": 5})]))[0]
    assert (found["kind"], found["dollars"], "acme.tokens.in" in found["title"]) == (
        "unknown_dialect",
        None,
        True,
    )


@pytest.mark.parametrize(
    ("capture", "kind"),
    [
        ("litellm-openai", "litellm_overwrites_span"),
        ("double-openllmetry-anthropic-sdk", "double_instrumentation"),
        ("openllmetry-2025-openai", "streamed_usage"),
        ("openllmetry-langchain-anthropic", "cache_writes_lost"),
        ("otel-google-genai-auto-function-calling", "tool_rounds_lost"),
        ("otel-genai-anthropic", "assumed_cache_lifetime"),
        ("strands-2025-bedrock", "unattributed_spend"),
    ],
)
def test_real_libraries(capture, kind):
    files = sorted((DATA / "captures" / capture).glob("[0-9]*"))
    assert kind in [found["kind"] for found in cli("doctor", *files, "--format", "json").json()["findings"]]
    assert max(map(len, cli("doctor", *files).out.splitlines())) <= 80
