"""Small cases with known answers, and OTLP that real libraries sent against a mock provider."""

import json

import pytest

from otel_cpt.processor.tokens import CLASSES
from tests.support import DATA, cli, public

CASES = sorted((DATA / "cases").iterdir())
CAPTURES = sorted((DATA / "captures").iterdir())
# Their reasoning or cache writes stand only in a parent span's JSON, so count attributes are all we read.
COUNTS_ONLY = {"openllmetry-langchain-anthropic", "openllmetry-langchain-openai"}


def report_and_expected(folder):
    report = cli("report", *sorted(folder.glob("[0-9]*")), "--format", "json").json()
    return report, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder):
    report, expected = report_and_expected(folder)
    for path, wanted in expected["report"].items():
        found = report
        for step in path.split("."):
            found = found[int(step) if step.isdigit() else step]
        assert found == (pytest.approx(wanted, rel=1e-9) if isinstance(wanted, float) else wanted), path


@pytest.mark.parametrize("folder", CAPTURES, ids=lambda folder: folder.name)
def test_capture_gives_the_best_possible_reading(folder):
    report, expected = report_and_expected(folder)
    totals = report["totals"]
    best = expected["recoverable_numeric" if folder.name in COUNTS_ONLY else "recoverable"]
    assert totals["tokens"] == {name: best[name] for name in CLASSES}
    failed_requests = folder.name == "otel-genai-openai-error-and-no-usage"
    assert totals["model_calls"] == expected["totals"]["model_calls"] + failed_requests or (
        totals["model_calls"] == best["model_calls"]
    )
    assert totals["unpriced_calls"] == 0
    assert [group["attempts"] for group in report["groups"]] == [1]
    if expected["task_link"] != "none":
        assert totals["spend"]["unattributed"] == 0
    if "cost_usd" in expected:
        assert totals["spend"]["total"] in [pytest.approx(cost, rel=1e-9) for cost in expected["cost_usd"]]


@pytest.mark.parametrize(
    "name", ["openinference-anthropic", "claude-code-traceparent", "pydantic-ai-anthropic"]
)
def test_cache_lifetimes_and_searches_are_priced_wherever_they_are_sent(name):
    report, expected = report_and_expected(DATA / "captures" / name)
    assert report["totals"]["spend"]["total"] == pytest.approx(max(expected["cost_usd"]))


def test_a_tempo_export_files_three_libraries_under_one_scope():
    query = "SELECT provider, fresh_input, visible_output FROM calls ORDER BY started_at"
    rows = cli("sql", query, public("formats/otlp/tempo_genai_export.json"), "--format", "json").json()
    assert [tuple(row.values()) for row in rows] == [("openai", 2256, 13), ("openai", 2392, 116)]


@pytest.mark.parametrize("name", ["trace", "metrics", "logs", "events"])
def test_official_examples_without_genai_are_read_as_empty(name):
    result = cli("report", public(f"formats/otlp/{name}.json"), "--format", "json")
    assert (result.code, result.json()["totals"]["model_calls"], result.json()["groups"]) == (0, 0, [])
