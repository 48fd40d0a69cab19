import csv
import io
import json
from decimal import Decimal

import pyarrow.parquet
import pytest
from pytest import approx

from otel_cpt.finops import export, files
from otel_cpt.server import running
from tests.finops.builders import CACHE_READ, DAY, agent, store, task, token_metrics, tool
from tests.support import attempt, chat, cli, span

FORMULA = '=HYPERLINK("http://example.com","x")'


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    labels = {"cpt.run.id": "nightly", "cpt.repeat": "1", "cpt.dim.team": "@red", "cpt.condition": "warm"}
    root = task(FORMULA, attributes=labels)
    lead = agent(root, "lead")
    openai = {"gen_ai.provider.name": "openai", CACHE_READ: 4_000}
    spans = [root, lead, chat(lead, openai, model="gpt-5.6-terra"), chat(root, {"cpt.role": "judge"}, at=60)]
    spans += [tool(lead, "box", 5, {"cpt.cost.amount": 0.5, "cpt.cost.kind": "compute"})]
    spans += attempt("retried", "fail", at=DAY) + attempt("retried", "pass", at=DAY + 20, calls=2)
    spans += [silent := task("silent", None, at=2 * DAY), chat(silent, tokens=None, at=2 * DAY)]
    spans += [odd := task("odd", "fail", at=3 * DAY), chat(odd, model="mystery", at=3 * DAY)]
    return store(tmp_path_factory.mktemp("ledger"), spans)


def exported(*arguments):
    result = cli("export", *arguments)
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def test_empty_means_unknown(ledger):
    attempts = {row["task_id"]: row for row in exported(*ledger)}
    for name in "cost_usd", "agent_cost_usd", "fresh_input", "fresh_input_usd":
        assert attempts["silent"][name] == ""
    assert (attempts["odd"]["fresh_input"], attempts["odd"]["fresh_input_usd"]) == ("10000", "")
    assert (attempts["retried"]["cache_read"], attempts["retried"]["cache_read_usd"]) == ("0", "0")
    calls = {row["task_id"]: row for row in exported(*ledger, "--table", "calls")}
    assert (calls["silent"]["fresh_input"], calls["silent"]["cost_usd"], calls["odd"]["cost_usd"]) == (
        "",
        "",
        "",
    )


@pytest.mark.parametrize("table", ["attempts", "tasks", "calls", "costs", "focus", "runs", "run-calls"])
def test_every_table_has_the_same_rows_in_every_format_and_no_formula(ledger, tmp_path, table):
    rows = exported(*ledger, "--table", table)
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    assert cli("export", *ledger, "--table", table, "-o", tmp_path / "out.parquet").code == 0
    parquet = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    as_json = cli("export", *ledger, "--table", table, "--format", "json").json()["rows"]
    assert len(rows) == len(parquet) == len(as_json) > 0
    assert list(rows[0]) == parquet.column_names == list(as_json[0])
    assert exported(*ledger, "--table", table, "--until", "2020-01-01") == []


def test_parquet_keeps_text_and_money_exact(ledger, tmp_path):
    cli("export", *ledger, "--output", tmp_path / "attempts.parquet")
    first = pyarrow.parquet.read_table(tmp_path / "attempts.parquet").to_pylist()[0]
    assert (first["task_id"], first["cost_usd"]) == (FORMULA, Decimal("0.5248"))
    assert first["started_at"].isoformat() == "2026-12-10T11:00:00+00:00"


def test_slices_lose_and_repeat_nothing(ledger, monkeypatch):
    tables = ("attempts", "costs", "runs", "run-calls")
    whole = [exported(*ledger, "--table", table) for table in tables]
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 2)
    assert [exported(*ledger, "--table", table) for table in tables] == whole
    with running(ledger[1], jobs=False):
        assert [exported(*ledger, "--table", table) for table in tables] == whole


def test_an_empty_chunk_adds_nothing_to_a_file():
    rows = pyarrow.table({"a": [1]})
    batches = [rows, pyarrow.concat_tables([rows[:0], rows])]
    assert b"".join(files.csv_chunks(batches)) == b'"a"\n1\n1\n'


def test_other_prices(ledger):
    for table, column in [("calls", "cost_usd"), ("run-calls", "reported_cost")]:
        rows = exported(*ledger, "--table", table, "--prices-at", "2026-07-29", "--where", "run=nightly")
        assert float(rows[0][column]) == approx(0.031)


def test_the_run_and_call_schemas(ledger):
    runs, calls = exported(*ledger, "--table", "runs"), exported(*ledger, "--table", "run-calls")
    assert (len(runs[0]), len(calls[0])) == (47, 20)
    assert {name: cell for name, cell in runs[0].items() if cell} == {
        **{"experiment_id": "nightly", "run_id": "1", "configuration_id": "default", "vendor": "openai"},
        **{"model": "gpt-5.6-terra", "task_prompt_hash": f"'{FORMULA}", "condition": "warm"},
        **{"started_at_utc": "2026-12-10T11:00:00Z", "elapsed_seconds": "100", "root_agent_id": "lead"},
        **{"total_agent_branches": "1", "total_model_calls": "1", "top_level_retries": "0"},
        **{"raw_input_tokens": "10000", "raw_cache_read_tokens": "4000", "raw_cache_write_tokens": "0"},
        **{"raw_output_tokens": "1000", "raw_reasoning_tokens": "0", "normalized_output_tokens": "1000"},
        **{"normalized_processed_input_tokens": "10000", "reported_cost": "0.5248", "cost_currency": "USD"},
        **{
            "cost_authority": "rate_card_calculation",
            "verified_completion": "1",
            "notes": "task type default",
        },
    }
    assert [(run["verified_completion"], run["cost_authority"]) for run in runs[3:]] == [
        ("", "unavailable"),
        ("0", "unavailable"),
    ]
    assert [[call["run_id"] for call in calls].count(run["run_id"]) for run in runs] == [1, 1, 2, 1, 1]


def test_focus_sums_to_the_spend_and_marks_what_is_unknown(ledger):
    result = cli("export", *ledger, "--format", "focus")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    spend = cli("report", *ledger, "--format", "json").json()["totals"]["spend"]["total"]
    assert sum(float(row["BilledCost"] or 0) for row in rows) == approx(spend)
    assert [row["x_Model"] for row in rows if not row["BilledCost"]] == [
        "claude-sonnet-5",
        "mystery",
        "mystery",
    ]
    assert "unknown, and so empty, in 3 rows" in result.err
    [cached] = [row for row in rows if row["x_Meter"] == "cache_read"]
    assert (cached["ProviderName"], cached["ChargePeriodEnd"]) == ("OpenAI", "2026-12-11T00:00:00Z")
    assert (float(cached["PricingQuantity"]), json.loads(cached["Tags"])) == (0.004, {"team": "@red"})


def test_focus_bills_the_metered_excess_and_not_a_subscription(tmp_path):
    plan = chat(attributes={"cpt.billing": "subscription"}, model="claude-opus-5")
    data = store(tmp_path, [chat(), plan, span()], [token_metrics((40_000, 4_000))])
    cli("export", *data, "--format", "focus", "-o", focus := tmp_path / "focus.csv")
    rows = list(csv.DictReader(focus.open()))
    assert [sum(float(row[name]) for row in rows) for name in ("BilledCost", "ListCost")] == approx(
        [0.12, 0.195]
    )
    totals = cli("reconcile", focus, *data, "--format", "json").json()["totals"]
    assert (totals["gap"], totals["metered_excess"]) == (0.09, 0.09)


def test_a_failed_export_leaves_the_earlier_file(ledger, tmp_path):
    (path := tmp_path / "tasks.csv").write_text("earlier")
    assert cli("export", *ledger, "--table", "tasks", "--prices-at", "2026-07-29", "-o", path).code == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    assert "cannot write" in cli("export", *ledger, "-o", tmp_path / "absent" / "out.csv").err
    assert "also an input" in cli("export", path, "-o", path).err
