import json
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from pytest import approx

from otel_cpt.importers import import_files
from otel_cpt.reports.baseline import Baseline, read_baseline, write_baseline
from otel_cpt.store import Repricing, Selection, temporary_ledger
from otel_cpt.store.views import Views
from tests.statistics.samples import codes, rows, run_json, store, write_table
from tests.support import DATA, cli

TOKENS = {"model": "claude-sonnet-5", "input_tokens": 10_000, "output_tokens": 1_000}


def build(config, passes, tasks=60, scale=1.0, **changes):
    """Attempts at $0.03 times `scale`, priced from their tokens."""
    tokens = {name: round(count * scale) for name, count in TOKENS.items() if name != "model"}
    return rows(config, passes, tasks, None, **TOKENS | tokens | changes)


def altered(records, count, **changes):
    return [row | changes for row in records[:count]] + records[count:]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    records = [
        *build("base", 45),
        *build("same", 45, scale=1.05),
        *build("cheaper", 45, scale=0.5),
        *build("dearer", 45, scale=1.5),
        *build("trade", 60, scale=2),
        *altered(build("noisy", 51), 10, outcome="fail"),
        *build("short", 45, 58),
        *altered(build("unpriced", 45), 1, model="private-deployment"),
        *altered(build("uncosted", 45), 6, **dict.fromkeys(TOKENS)),
        *altered(build("ungraded", 45)[::-1], 7, outcome="unverified"),
        *build("canary", 45, first=100),
        *build("judged", 45),
        *rows("judged", 60, 60, 0.01, role="judge", outcome=None),
        *rows("judged", 1, 1, None, role="judge", outcome=None, **TOKENS | {"model": "private-judge"}),
        *(row for kind in "xy" for row in build("two", 45, task_type=kind)),
        *build("mixed", 45, scale=0.5, task_type="x"),
        *build("mixed", 45, scale=1.08, task_type="y"),
    ]
    return store(folder, write_table(folder / "runs.csv", records))


def gate(data, candidate, *arguments, baseline="config=base"):
    sides = ["--candidate", f"config={candidate}", *(["--baseline", baseline] if baseline else [])]
    return cli("gate", "--data", data, *sides, "--resamples", 1000, "--format", "json", *arguments)


def reasons(result):
    return [code for part in (result.json(), *result.json()["groups"]) for code in codes(part, "reasons")]


@pytest.mark.parametrize(
    ("candidate", "arguments", "verdict", "code", "why"),
    [
        ("same", [], "pass", 0, ["unchanged"]),
        ("dearer", ["--accept", "no trade-off to accept"], "fail", 1, ["dominated"]),
        ("trade", [], "needs_decision", 3, ["trade_off"]),
        ("noisy", [], "inconclusive", 0, ["unconfirmed"]),
        ("noisy", ["--strict"], "fail", 1, ["dominated"]),
        ("noisy", ["--floor", "70%"], "fail", 1, ["floor"]),
        ("same", ["--floor", "0.75", "--critical", "t0", "--critical", "t1*"], "pass", 0, ["unchanged"]),
        ("same", ["--critical", "t5*"], "fail", 1, ["critical"]),
        ("same", ["--critical", "t_"], "bad_data", 4, ["missing_cases", "unchanged"]),
        ("trade", ["--accept", "worth it", "--budget", "0.05"], "fail", 1, ["budget"]),
        ("judged", ["--judge-budget", "0.5"], "fail", 1, ["judge_budget", "unchanged"]),
        ("judged", ["--judge-budget", "5"], "bad_data", 4, ["missing_prices", "unchanged"]),
        ("short", [], "bad_data", 4, ["missing_cases"]),
        ("unpriced", [], "bad_data", 4, ["missing_prices"]),
        ("uncosted", [], "bad_data", 4, ["missing_costs"]),
        ("ungraded", ["--strict"], "bad_data", 4, ["missing_verdicts"]),
        ("canary", [], "bad_data", 4, ["missing_cases"]),
        ("canary", ["--unpaired"], "pass", 0, ["unchanged"]),
        ("two", [], "bad_data", 4, ["missing_cases", "new", "new"]),
        ("absent", [], "bad_data", 4, ["missing_cases"]),
    ],
)
def test_verdicts_and_exit_codes(data, candidate, arguments, verdict, code, why):
    result = gate(data, candidate, *arguments)
    assert (result.json()["verdict"], result.code, reasons(result)) == (verdict, code, why)


@pytest.fixture(scope="module")
def first_baseline(data):
    path = data.parent / "first.json"
    assert gate(data, "base", "--save-baseline", path, baseline=None).json()["baseline_moved"]
    return path.read_text()


@pytest.fixture
def saved(first_baseline, tmp_path):
    (tmp_path / "baseline.json").write_text(first_baseline)
    return tmp_path / "baseline.json"


@pytest.mark.parametrize("arguments", [["noisy"], ["trade"], ["cheaper", "--keep-baseline"]], ids=str)
def test_the_baseline_stays(data, saved, first_baseline, arguments):
    result = gate(data, *arguments, baseline=saved).json()
    assert (result["groups"][0]["baseline"]["cpt"], result["baseline_moved"]) == (0.04, False)
    assert saved.read_text() == first_baseline


def test_an_accepted_trade_off_is_recorded_and_moves_the_baseline(data, saved):
    result = gate(data, "trade", "--accept", "refunds matter more", baseline=saved)
    assert (result.code, result.json()["verdict"], result.json()["baseline_moved"]) == (0, "pass", True)
    first, accepted = json.loads(saved.read_text())["decisions"]
    assert (first["kind"], accepted["reason"]) == ("new", "refunds matter more")
    assert (accepted["from"]["cpt"], accepted["to"]["cpt"]) == (0.04, 0.06)
    assert reasons(gate(data, "trade", baseline=saved)) == ["unchanged"]


def test_only_the_task_type_that_improved_moves(data, tmp_path):
    path = tmp_path / "ci" / "baseline.json"
    assert gate(data, "mixed", "--save-baseline", path, baseline="config=two").json()["baseline_moved"]
    kept = {(row["task_type"], row["config"]) for row in json.loads(path.read_text())["attempts"]}
    assert kept == {("x", "mixed"), ("y", "two")}


def test_the_baseline_is_repriced_from_its_tokens(data, saved, tmp_path):
    prices = tmp_path / "double.toml"
    prices.write_text('[[model]]\nprovider = "anthropic"\nname = "claude-sonnet-5"\ninput = 4\noutput = 20\n')
    result = gate(data, "same", "--prices", prices, baseline=saved).json()
    assert (result["verdict"], result["groups"][0]["baseline"]["cpt"]) == ("pass", 0.08)
    assert "prices_differ" in codes(result)
    (group,) = run_json("compare", "--data", data, "--baseline", saved, "--candidate", "config=dearer")[
        "groups"
    ]
    assert group["cpt_change"] == approx(0.5)


def test_a_baseline_keeps_all_that_prices_a_call(tmp_path):
    cases = ("audio-input", "bedrock-regions", "long-context", "one-hour-cache-write", "served-tier")
    at = datetime(2026, 11, 15, tzinfo=UTC)
    with temporary_ledger() as ledger:
        for case in cases:
            request = json.loads(next((DATA / "cases" / case).glob("0*")).read_text())
            for resource in request["resourceSpans"]:
                task = {"key": "cpt.task.id", "value": {"stringValue": case}}
                resource["resource"]["attributes"].append(task)
            (tmp_path / f"{case}.json").write_text(json.dumps(request))
        import_files(ledger, sorted(tmp_path.iterdir()))
        views = Views(ledger, Repricing(ledger.prices(), at))
        write_baseline(Baseline.of(views, Selection()), tmp_path / "baseline.json")
        expected = views.query("SELECT agent_cost_usd::DOUBLE AS cost FROM attempts ORDER BY cost")["cost"]
        priced = read_baseline(tmp_path / "baseline.json").priced(ledger.prices(), at)
    assert len(expected) >= len(cases)
    assert sorted(priced["agent_cost_usd"].to_pylist()) == approx(expected.to_pylist(), abs=1e-12)


def test_stated_costs_survive_in_a_baseline_and_files_need_no_selector(tmp_path):
    runs, path = write_table(tmp_path / "runs.csv", rows("a", 20, 30, 0.25)), tmp_path / "baseline.json"
    assert cli("gate", runs, "--save-baseline", path).code == 0
    (group,) = run_json("gate", runs, "--baseline", path)["groups"]
    assert (group["verdict"], group["baseline"]["cpt"], group["cpt_change"]) == ("pass", 0.375, 0)


def test_unsound_data_never_becomes_a_baseline_nor_is_another_file_overwritten(data, tmp_path):
    path = tmp_path / "notes.txt"
    assert gate(data, "unpriced", "--save-baseline", path, baseline=None).code == 4
    assert not path.exists()
    path.write_text("mine")
    assert gate(data, "base", "--save-baseline", path, baseline=None).code == 4
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("baseline 1", "baseline 2", "format"),
        ('"attempts": [', '"attempts": [<<<<<<< HEAD', "line"),
        ('"fresh_input": 10000', '"fresh_input": -1', "fresh_input is out of range"),
        ('"fresh_input": 10000', '"fresh_input": "many"', "many"),
        ('"outcome": "pass"', '"outcome": "ok"', "'ok' is not an outcome"),
        ('"task_id": "t0", ', "", "no task_id"),
        ('"versions"', '"other"', "lacks 'versions'"),
    ],
)
def test_a_damaged_baseline_is_bad_data(data, saved, old, new, cause):
    saved.write_text(saved.read_text().replace(old, new, 1))
    result = gate(data, "same", baseline=saved)
    assert result.code == 4
    assert cause in result.json()["reasons"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--baseline", "absent.json"], "neither a selector"),
        (["--baseline", "config=base"], "several configs"),
        (["--candidate", "config=base"], "give --baseline"),
        (["--baseline", "config=base", "--candidate", "config=trade", "--accept", " "], "needs a reason"),
        (["--cost-band", "10"], "write 5% as 0.05"),
    ],
)
def test_usage_errors(data, arguments, cause):
    result = cli("gate", "--data", data, *arguments)
    assert (result.code, cause in result.err) == (2, True)


def test_markdown_for_a_pull_request_and_junit_beside_it(data, tmp_path):
    result = gate(data, "dearer", "--format", "markdown", "--junit", tmp_path / "gate.xml")
    assert result.out.startswith("### Cost gate: fail\n")
    assert r"| CPT | \$0.0400 | \$0.0600 | +\$0.0200 |" in result.out
    (suite,) = ElementTree.parse(tmp_path / "gate.xml").getroot()
    assert [suite.get(total) for total in ("tests", "failures", "errors")] == ["1", "1", "0"]
    assert "CPT rose 50.0%" in suite.find("testcase/failure").get("message")


def test_text_says_what_would_settle_it(data):
    text = gate(data, "noisy", "--format", "text").out
    assert max(map(len, text.splitlines())) <= 80
    assert "more repeats of each task on both sides" in " ".join(text.split())
