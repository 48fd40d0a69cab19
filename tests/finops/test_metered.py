import pytest
from pytest import approx

from otel_cpt.importers import import_files
from otel_cpt.store import Selection, temporary_ledger
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.views import Views
from tests.finops.builders import CACHE_READ, token_metrics
from tests.support import DATA, chat, send, traces


def excess(calls, *metered):
    """Dollars by model. `calls` are the spans of each service."""
    with temporary_ledger() as ledger:
        for service, spans in calls.items():
            send(ledger, traces=traces(spans, {"service.name": service}))
        for body in metered:
            send(ledger, metrics=body)
        rows = metered_excess(Views(ledger), Selection())
    return {row["model"]: float(sum(r["cost"] for r in rows if r["model"] == row["model"])) for row in rows}


@pytest.mark.parametrize(
    "case", ["openlit-anthropic", "double-openllmetry-anthropic-sdk", "strands-anthropic"]
)
def test_libraries_whose_metrics_differ_from_their_spans_have_no_excess(case):
    with temporary_ledger() as ledger:
        import_files(ledger, sorted((DATA / "captures" / case).glob("0*")))
        assert ledger.query("FROM metered").num_rows
        assert metered_excess(Views(ledger), Selection()) == []


def test_the_excess_has_the_cache_mix_of_the_calls_that_were_kept():
    calls = {"agent": [chat(attributes={CACHE_READ: 9_000})]}
    assert excess(calls, token_metrics((40_000, 4_000))) == {"claude-sonnet-5": approx(3 * 0.0138)}


def test_calls_of_a_service_with_no_metrics_do_not_hide_the_excess():
    calls = {"agent": [chat()], "other": [chat(), chat()]}
    assert excess(calls, token_metrics((40_000, 4_000))) == {"claude-sonnet-5": approx(0.09)}


def test_metrics_that_name_no_model_are_shared_among_the_models_seen():
    nameless = token_metrics((40_000, 4_000), {"gen_ai.request.model": None})
    found = excess({"agent": [chat(), chat(model="claude-opus-5")]}, nameless)
    assert found == approx({"claude-sonnet-5": 0.03, "claude-opus-5": 0.075})
